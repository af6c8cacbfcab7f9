import type { NodeContext } from '../../flow/context.ts';
import type { StoredRecord } from '../../storage/records.ts';
import { createEtag } from '../../util/ids.ts';
import { getCachedIndexes, openRowWithIndexes } from './indexes.ts';
import {
  type Collection,
  type CollectionIndex,
  createEarlyBase,
  type DataRecord,
  GRACE_MS,
  getRecordKey,
  type Pointers,
  type RecordRow,
  readRecordRow,
  recordRowStore,
  type StepIdentity,
} from './layout.ts';
import { readReceipt } from './receipts.ts';
import { computePointers, deleteEarlyPointers, putPointers } from './record-rows.ts';

export interface RecordWriter extends StepIdentity {
  attempt: Pick<NodeContext, 'signal' | 'isOnlyAttempt' | 'waitForCheckpoint'>;
}

export interface RecordWrite {
  collection: Collection;
  id: string;
  /** Returns the record to store, null to delete it, or undefined if the write's condition fails. */
  updater(current: DataRecord | undefined): DataRecord | null | undefined;
  /** The row probably does not exist, so it is created without being read first. */
  expectsNoRow?: boolean;
}

interface OpenRow {
  row: StoredRecord<RecordRow> | undefined;
  /** Set if this writer created `row`: the result of `updater`, and the early pointers that were put for it. */
  creation?: { record: DataRecord | null; pointers: Pointers };
}

/** A write, with what was read for it. `priorWrite` is set if an earlier attempt of the step applied it. */
export interface OpenWrite extends RecordWrite, OpenRow {
  step: StepIdentity;
  indexes: CollectionIndex[];
  priorWrite: Pick<RecordRow, 'record'> | undefined;
}

/**
 * A record is only written over an empty row. The condition "no row exists" would be too weak: it is true again after
 * another attempt of the same step created the record and another writer deleted it.
 */
async function createEmptyRow(
  { collection, id }: RecordWrite,
  record: DataRecord | null,
): Promise<OpenRow | undefined> {
  const { host } = collection;
  const etag = createEtag();
  const startedAt = host.clock.now();
  const pointers = computePointers(getCachedIndexes(collection), record ?? undefined, createEarlyBase(etag, startedAt));
  const draft = { value: { pointers: {} }, expiresAt: startedAt + GRACE_MS };
  const [row] = await Promise.all([
    recordRowStore.put(host, getRecordKey(collection, id), draft, null, etag),
    putPointers(host, pointers),
  ]);
  // Half of the grace period is left for clock skew.
  if (row && host.clock.now() - startedAt < GRACE_MS / 2) return { row, creation: { record, pointers } };
  await deleteEarlyPointers(host, pointers);
  return undefined;
}

async function readOrCreateRow(write: RecordWrite): Promise<OpenRow | undefined> {
  const row = write.expectsNoRow ? undefined : await readRecordRow(write.collection, write.id);
  const record = row ? undefined : write.updater(undefined);
  return record === undefined ? { row } : createEmptyRow(write, record);
}

/**
 * Changes nothing that a reader can see. Undefined if the row could not be created. `hasTriedCommit` means that this
 * attempt itself may have applied the write.
 */
export async function openWrite(
  write: RecordWrite,
  { attempt, key, runId }: RecordWriter,
  hasTriedCommit: boolean,
): Promise<OpenWrite | undefined> {
  const { collection, id, updater } = write;
  const step = { key, runId };
  const [opened, indexes] = await openRowWithIndexes(collection, attempt.signal, () => readOrCreateRow(write));
  if (!opened) return undefined;
  const stored = opened.row?.value;
  // An attempt that starts later than this check changes the row's etag if it applies the write.
  const mayHaveReceipt = hasTriedCommit || !attempt.isOnlyAttempt();
  let priorWrite: OpenWrite['priorWrite'];
  if (stored?.writer?.key === step.key) priorWrite = stored;
  else if (mayHaveReceipt) priorWrite = await readReceipt(collection.host, step);
  return { collection, id, updater, row: opened.row, creation: opened.creation, step, indexes, priorWrite };
}
