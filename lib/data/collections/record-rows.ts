import type { Host } from '../../ports/host.ts';
import type { Key } from '../../ports/table.ts';
import { pointerStore, type StoredRecord } from '../../storage/records.ts';
import {
  type CollectionIndex,
  createPointer,
  type DataRecord,
  isSamePointer,
  type Pointers,
  parsePointer,
  type RecordRow,
  recordRowStore,
} from './layout.ts';

/** Returns the record's pointer in each index: the one in `existing` if its position is unchanged, or else one with `base`. */
export function computePointers(
  indexes: CollectionIndex[],
  record: DataRecord | undefined,
  base: string,
  existing: Pointers = {},
): Pointers {
  const pointers: Pointers = {};
  if (!record) return pointers;
  for (const index of indexes) {
    const old = existing[index.id];
    const isUnchanged = old && isSamePointer(old, createPointer(record, index, parsePointer(old).base));
    pointers[index.id] = isUnchanged ? old : createPointer(record, index, base);
  }
  return pointers;
}

function subtractPointers(pointers: Pointers, others: Pointers): Key[] {
  const difference: Key[] = [];
  for (const index in pointers) {
    const pointer = pointers[index];
    if (pointer && !isSamePointer(pointer, others[index])) difference.push(pointer);
  }
  return difference;
}

export function isPointerLive(pointer: Key, row: StoredRecord<RecordRow> | undefined): boolean {
  return Object.values(row?.value.pointers ?? {}).some((listed) => isSamePointer(listed, pointer));
}

/** `row` must have been read after `pointer`, and not before `readAt`. */
export async function deletePointerIfDead(
  { table }: Host,
  pointer: Key,
  row: StoredRecord<RecordRow> | undefined,
  readAt: number,
): Promise<void> {
  if (isPointerLive(pointer, row)) return;
  const { baseEtag, graceEndsAt } = parsePointer(pointer);
  if (row?.etag !== baseEtag && readAt >= graceEndsAt) await table.delete(pointer);
}

/** Puts those of `pointers` that are not in `existing`. This is the first step of replacing a record row. */
export function putPointers(host: Host, pointers: Pointers, existing: Pointers = {}): Promise<unknown> {
  return Promise.all(
    subtractPointers(pointers, existing).map((pointer) => pointerStore.put(host, pointer, { value: null })),
  );
}

/** Deletes the caller's own early `pointers`, except those in `retained`. No other writer can make them live. */
export function deleteEarlyPointers(
  { table }: Host,
  pointers: Pointers = {},
  retained: Pointers = {},
): Promise<unknown> {
  return Promise.all(subtractPointers(pointers, retained).map((pointer) => table.delete(pointer)));
}

/** The last step of replacing `row` with `next`. `written` is undefined if that write failed. */
export async function deleteDeadPointers(
  host: Host,
  row: StoredRecord<RecordRow>,
  next: RecordRow,
  written: StoredRecord<RecordRow> | undefined,
): Promise<void> {
  const { pointers } = row.value;
  const possiblyDead = [...subtractPointers(next.pointers, pointers), ...subtractPointers(pointers, next.pointers)];
  if (possiblyDead.length === 0) return;
  const latest = written ?? (await recordRowStore.get(host, { partition: row.partition, sort: row.sort }));
  // The base row of each of these has existed, so no grace period applies.
  await Promise.all(possiblyDead.map((pointer) => deletePointerIfDead(host, pointer, latest, Infinity)));
}

/** Gives `row` a new etag, so that its pending pointers are dead and their writers retry. Undefined if it has changed. */
export function fenceRecordRow(host: Host, row: StoredRecord<RecordRow>): Promise<StoredRecord<RecordRow> | undefined> {
  return recordRowStore.put(host, row, row, row.etag);
}

/** Undefined if `row` has changed since it was read. */
export async function replaceRecordRow(
  host: Host,
  row: StoredRecord<RecordRow>,
  next: RecordRow,
  expiresAt?: number,
): Promise<StoredRecord<RecordRow> | undefined> {
  await putPointers(host, next.pointers, row.value.pointers);
  const written = await recordRowStore.put(host, row, { value: next, expiresAt }, row.etag);
  await deleteDeadPointers(host, row, next, written);
  return written;
}
