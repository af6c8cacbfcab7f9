import type { Host } from '../../ports/host.ts';
import type { IndexName, Key, Row } from '../../ports/table.ts';
import { createDueIndexKey, NEW_RUNS_PARTITION } from '../../storage/due-index.ts';
import { type IndexPartition, SORT_DATA_SEPARATOR } from '../../storage/pagination.ts';
import { joinFlat, toSortableString } from '../../util/ids.ts';
import type { RunStatus } from '../status.ts';
import type { OutcomeError, RunHead, RunMetadata } from './head-format.ts';

export const RUN_PARTITION_PREFIX = 'run/';

export function getHeadKey(id: string): Key {
  return { partition: RUN_PARTITION_PREFIX + id, sort: 'head' };
}

/** Every blob under this prefix is deleted with the run. */
export function getRunBlobPrefix(id: string): string {
  return `runs/${id}/`;
}

/** An index partition of runs. By default a run is in the three defined below. */
export interface RunIndex {
  /** The zero-based position among a run's indexes. */
  indexNumber: number;
  name: string;
}

export const ALL_RUNS_INDEX: RunIndex = { indexNumber: 0, name: 'runs' };
export const getFlowRunIndex = (flow: string): RunIndex => ({ indexNumber: 1, name: `flow ${flow}` });
export const getInstanceRunIndex = (instance: string): RunIndex => ({ indexNumber: 2, name: `instance ${instance}` });
/** A child run is in this index instead of its instance's. */
export const getChildRunIndex = (parentId: string): RunIndex => ({ indexNumber: 2, name: `parent ${parentId}` });

export const LIST_INDEX_NAMES: IndexName[] = ['list1', 'list2', 'list3'];

/** Each status has its own partition, so that a status filter reads only the rows that it returns. */
export function getRunIndexPartition({ indexNumber, name }: RunIndex, status: RunStatus): IndexPartition {
  return { index: LIST_INDEX_NAMES[indexNumber] as IndexName, partition: `${status} ${name}` };
}

/** The running runs, of `flow` if it is given, that are in no status partition yet. */
export function getNewRunsPartition(flow: string | undefined): IndexPartition {
  return { index: 'due', partition: NEW_RUNS_PARTITION, data: flow };
}

/** A head that is removed sooner after its run's end could be gone before its outcome is aggregated. */
export const MIN_INDEXED_OUTCOME_RETENTION_MS = 3_600_000;

type BillingHost = Pick<Host, 'billsPerRequest'>;

/** `isFinalFailure` means that no retry or compensation can reopen the run, which would remove its index key. */
export function isOutcomeIndexable(
  { billsPerRequest }: BillingHost,
  { retentionMs }: RunMetadata,
  status: string,
  isFinalFailure: boolean,
): boolean {
  return (
    (billsPerRequest || retentionMs >= MIN_INDEXED_OUTCOME_RETENTION_MS) &&
    (status === 'success' || status === 'cancelled' || (status === 'failed' && isFinalFailure))
  );
}

/** The sort key in the list of all runs. An ended run's includes its duration, flow and error, for statistics. */
function getOutcomeKey(host: BillingHost, { metadata, status, summary, retainUntil, outcomeError }: RunHead): string {
  const { creationKey, createdAt, flow } = metadata;
  const { endedAt } = summary.content;
  const isFinalFailure = outcomeError !== undefined || (summary.seq === 0 && retainUntil !== undefined);
  if (endedAt === undefined || !isOutcomeIndexable(host, metadata, status, isFinalFailure)) return creationKey;
  const key = `${creationKey}${SORT_DATA_SEPARATOR}${endedAt - createdAt}${SORT_DATA_SEPARATOR}${flow}`;
  return outcomeError ? key + SORT_DATA_SEPARATOR + JSON.stringify(outcomeError) : key;
}

export function parseOutcomeKey(
  sort: string,
): { flow: string; createdAt: number; durationMs: number; error?: OutcomeError } | undefined {
  const [, duration, flow, ...errorParts] = sort.split(SORT_DATA_SEPARATOR);
  if (flow === undefined) return undefined;
  const error = errorParts.length > 0 ? JSON.parse(errorParts.join(SORT_DATA_SEPARATOR)) : undefined;
  return { flow, createdAt: getCreationTime(sort), durationMs: Number(duration), error };
}

const SORTABLE_TIME_LENGTH = toSortableString(0).length;

export function getCreationTime(creationKey: string): number {
  return Number.parseInt(creationKey.slice(0, SORTABLE_TIME_LENGTH), 36);
}

/**
 * Each index entry is billed as a write, when it is added and when it is removed. Most runs end in their second head, so
 * the first head of an executing run has a single entry, which serves both the sweep and the lists.
 */
export function getHeadIndexKeys(host: BillingHost, id: string, head: RunHead, isFirstHead: boolean): Row['indexes'] {
  const { metadata, status, dueAt } = head;
  const { flow, instance, indexNames, creationKey } = metadata;
  if (isFirstHead && status === 'running' && head.owner && !indexNames)
    return { due: { partition: NEW_RUNS_PARTITION, sort: creationKey + SORT_DATA_SEPARATOR + flow } };
  const names =
    indexNames ??
    [ALL_RUNS_INDEX, getFlowRunIndex(flow), ...(instance ? [getInstanceRunIndex(instance)] : [])].map(
      ({ name }) => name,
    );
  const indexes: Row['indexes'] = dueAt === undefined ? {} : { due: createDueIndexKey(dueAt, id) };
  for (const [indexNumber, name] of names.entries()) {
    const { index, partition } = getRunIndexPartition({ indexNumber, name }, status);
    indexes[index] = { partition, sort: name === ALL_RUNS_INDEX.name ? getOutcomeKey(host, head) : creationKey };
  }
  return indexes;
}

let creationCounter = 0;
let lastCreatedAt = 0;

/** Unique to the run, and ordered by creation, even within one millisecond in one process. */
export function generateCreationKey(id: string, now: number): string {
  creationCounter = now === lastCreatedAt ? creationCounter + 1 : 0;
  lastCreatedAt = now;
  return joinFlat(toSortableString(now), creationCounter.toString(36).padStart(2, '0'), id.slice(-10));
}

// Deleting a row costs as much as writing it, and TTL expiry is free. Most runs end early, so entries written within
// TTL_WINDOW_MS of creation get a TTL, and later entries get none. That TTL is createdAt + 1 day + max(retention,
// CLEAR_TTL_MARGIN_MS). A run that is still unfinished at CLEAR_TTL_AGE_MS is resumed to clear the TTLs, at least a
// week before they would expire, and is deleted row by row when its retention ends.
const HOUR_MS = 3_600_000;
const TTL_WINDOW_MS = 10 * HOUR_MS;
export const CLEAR_TTL_AGE_MS = 20 * HOUR_MS;
export const CLEAR_TTL_MARGIN_MS = 7 * 24 * HOUR_MS;
/**
 * However short the retention, an entry's sequence number stays taken until no executor can still believe that it holds
 * the lease.
 */
export const MIN_FENCE_RETENTION_MS = HOUR_MS;

/** How long a second delivery of a source event is recognized as a duplicate. */
export const DEDUPLICATION_WINDOW_MS = 7 * 24 * HOUR_MS;

export function getEntryExpiry({ createdAt, retentionMs }: RunMetadata, now: number): number | undefined {
  return now - createdAt < TTL_WINDOW_MS
    ? createdAt + 24 * HOUR_MS + Math.max(retentionMs, CLEAR_TTL_MARGIN_MS)
    : undefined;
}

/**
 * Whether the entries of a run that ends now can be left to TTL expiry. One hour is allowed for other writers' clock
 * skew.
 */
export function canExpireByTtl(
  { createdAt, retentionMs }: RunMetadata,
  lastSeq: number,
  { clock, billsPerRequest }: Host,
): boolean {
  // The entries would outlive a short retention by days, so they are deleted where deletes are free.
  if (!billsPerRequest && lastSeq > 0 && retentionMs < CLEAR_TTL_MARGIN_MS) return false;
  return clock.now() - createdAt < TTL_WINDOW_MS - HOUR_MS;
}

/**
 * A head that is due when its retention ends gets no TTL, because the run's other rows and blobs must be deleted first.
 * Where writes are billed, the row outlasts a short retention, so that its outcome needs no row. `isExpired` hides it.
 */
export function getHeadExpiry(
  { billsPerRequest }: BillingHost,
  { retainUntil, dueAt, summary }: RunHead,
): number | undefined {
  if (retainUntil === undefined || dueAt !== undefined) return undefined;
  return billsPerRequest ? Math.max(retainUntil, summary.content.at + MIN_INDEXED_OUTCOME_RETENTION_MS) : retainUntil;
}
