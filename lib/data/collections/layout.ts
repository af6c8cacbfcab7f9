/*
 * Storage layout of a collection. Only a `db.transaction` writes several rows at once.
 *
 * A record is stored in one row of the collection's partition, the source of truth. Each index consists of ordinary
 * rows, pointers, since the table's own indexes are eventually consistent. A writer reads the record row, puts the
 * pointers for its version, and then replaces the row on condition that its etag is unchanged. A pointer's
 * key ends in that etag, its base etag. Etags never recur, so reading a pointer and then the record row classifies the
 * pointer as:
 *
 *   pending  the row still has the base etag: the writer may still finish
 *   live     the row lists the pointer
 *   dead     neither, permanently: any reader may delete it
 *
 * The pointers of a new record are early: they are put together with its empty row, whose etag the writer chooses. That
 * row may arrive after them, so their keys also hold the time, and only their writer may delete them during a grace period.
 */

import { toCanonicalJson } from '../../flow/canonical-json.ts';
import type { Resources } from '../../flow/context.ts';
import type { DataRecord } from '../../flow/database.ts';
import { createNonRetryableError } from '../../flow/errors.ts';
import type { Json } from '../../flow/json.ts';
import type { Host } from '../../ports/host.ts';
import type { Key } from '../../ports/table.ts';
import { keyCodec, RecordStore, type StoredRecord } from '../../storage/records.ts';
import {
  createDictionaryCodec,
  createIdentityCodec,
  createNullableCodec,
  defineCodec,
} from '../../storage/shape-codec.ts';
import { deriveCachedId, deriveId, toSortableString } from '../../util/ids.ts';
import { encodeSortKey, getField } from './order.ts';

export interface Collection {
  host: Host;
  name: string;
  /** The fields that millrace.yaml indexes. */
  indexed: string[];
  /** The lists of fields whose values no two records may share. */
  unique: string[][];
}

export type { DataRecord };

/** Identifies one step of a run across all its attempts. */
export type StepIdentity = { key: string; runId: string };

/** Keyed by index id. Null if the index does not contain the record. */
export type Pointers = Record<string, Key | null>;

export interface RecordRow {
  /** Absent just before a record is created and just after it is deleted. */
  record?: DataRecord;
  writer?: StepIdentity;
  pointers: Pointers;
}

export const recordRowCodec = defineCodec<RecordRow>({
  record: 'record',
  writer: ['writer', defineCodec({ key: 'key', runId: 'runId' })],
  pointers: ['pointers', createDictionaryCodec(createNullableCodec(keyCodec))],
});
export const recordRowStore = new RecordStore(recordRowCodec);

export const tombstoneStore = new RecordStore(createIdentityCodec<DataRecord>());

/** Records with the same value of `equal` are contiguous, ordered by `sort` and then by id. A unique index has only `unique`. */
export type IndexDefinition = { equal?: string; sort?: string; descending?: boolean; unique?: string[] };
export type CollectionIndex = IndexDefinition & { id: string };

const MAX_ID_BYTES = 256;
/** Sorts before every character that an id may hold. */
const SEPARATOR = '\x01';
/** Sorts after a pointer's key up to its id, and before that of any later id. */
export const AFTER_SEPARATOR = '\x02';

/** Far longer than an abandoned attempt can remain in flight. */
export const GRACE_MS = 3_600_000;

export function getCollection({ host, settings }: Resources, name: string): Collection {
  const declared = Object.hasOwn(settings.collections, name) ? settings.collections[name] : undefined;
  return { host, name, indexed: declared?.indexes ?? [], unique: declared?.unique ?? [] };
}

export function isRecordId(id: Json): id is string {
  return typeof id === 'string' && /^[^\p{Cc}\p{Cs}]+$/u.test(id) && Buffer.byteLength(id) <= MAX_ID_BYTES;
}

export function assertRecordId(id: string): void {
  const quotedId = JSON.stringify(id.slice(0, 60));
  if (isRecordId(id)) return;
  throw createNonRetryableError(
    'invalid_id',
    `${quotedId} cannot be an id: use 1 to ${MAX_ID_BYTES} bytes of text with no control characters.`,
  );
}

export function getRecordPartition({ name }: Collection): string {
  return `records#${deriveCachedId(name)}`;
}

export function getRecordKey(collection: Collection, id: string): Key {
  return { partition: getRecordPartition(collection), sort: id };
}

export async function readRecordRow(collection: Collection, id: string): Promise<StoredRecord<RecordRow> | undefined> {
  return isRecordId(id) ? recordRowStore.get(collection.host, getRecordKey(collection, id)) : undefined;
}

/** Key of a deleted record's temporary tombstone, for a `db.list` whose `after` is that record. */
export function getTombstoneKey({ name }: Collection, id: string): Key {
  return { partition: `deleted#${deriveId(name, id)}`, sort: 'record' };
}

export function getPointerPartition(index: CollectionIndex, equalValue: Json): string {
  return `pointers#${deriveId(index.id, toCanonicalJson(equalValue))}`;
}

/** The key prefix of all pointers whose records sort as `value`. The record id follows the prefix. */
export function getGroupPrefix(index: IndexDefinition, value: Json | undefined): string {
  return `${index.sort === undefined ? '' : encodeSortKey(value, index.descending ?? false)}:`;
}

/** Undefined if the index does not contain the record. As in SQL, a unique index omits a record with a null field. */
function getEqualValue(record: DataRecord, { equal, unique }: IndexDefinition): Json | undefined {
  if (!unique) return equal === undefined ? null : getField(record, equal);
  const values = unique.map((field) => getField(record, field) ?? null);
  return values.includes(null) ? undefined : values;
}

/** Returns the `base` of an early pointer that is put at `time`. */
export function createEarlyBase(baseEtag: string, time: number): string {
  return baseEtag + SEPARATOR + toSortableString(time);
}

/** `base` is the base etag, or the result of `createEarlyBase`. */
export function createPointer(record: DataRecord, index: CollectionIndex, base: string): Key | null {
  const equalValue = getEqualValue(record, index);
  if (equalValue === undefined) return null;
  const group = getGroupPrefix(index, index.sort === undefined ? undefined : getField(record, index.sort));
  return { partition: getPointerPartition(index, equalValue), sort: group + record.id + SEPARATOR + base };
}

interface PointerParts {
  group: string;
  id: string;
  base: string;
  baseEtag: string;
  /** The time until which the row of an early pointer may still arrive. */
  graceEndsAt: number;
}

export function parsePointer({ sort }: Key): PointerParts {
  const idStart = sort.indexOf(':') + 1;
  const idEnd = sort.indexOf(SEPARATOR);
  const base = sort.slice(idEnd + 1);
  const [baseEtag = '', time] = base.split(SEPARATOR);
  const graceEndsAt = time ? Number.parseInt(time, 36) + GRACE_MS : 0;
  return { group: sort.slice(0, idStart), id: sort.slice(idStart, idEnd), base, baseEtag, graceEndsAt };
}

export function isSamePointer(left: Key | null | undefined, right: Key | null | undefined): boolean {
  return left?.partition === right?.partition && left?.sort === right?.sort;
}
