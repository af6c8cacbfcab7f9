import type { Host } from '../../ports/host.ts';
import type { EndedRun } from '../../ports/log.ts';
import { RecordStore } from '../../storage/records.ts';
import { defineCodec } from '../../storage/shape-codec.ts';
import { toSortableString } from '../../util/ids.ts';
import type { OutcomeError, RunMetadata } from '../journal/head-format.ts';
import { ALL_RUNS_INDEX, getRunIndexPartition, isOutcomeIndexable, parseOutcomeKey } from '../journal/layout.ts';

// Most outcomes cost no write: the run's key in the list of all runs has its duration, flow and error. That list is
// ordered by creation, so a run that ends late would appear behind the rollup's cursor. It writes an outcome row, ordered
// by end, as does a failed run that can be reopened.

export const END_STATUSES = ['success', 'failed', 'cancelled'] as const;
export type EndStatus = (typeof END_STATUSES)[number];

export const STATISTICS_RETENTION_MS = 31 * 24 * 3_600_000;
const OUTCOMES_PARTITION = 'stats/outcomes';
const MAX_ERROR_CODE_CHARS = 100;
/** What a sort key has left after the creation key, the duration and the longest flow name. */
const MAX_INDEXED_ERROR_BYTES = 300;

/** One ending of a run. It has no error message, which could outlast the run's retention. */
export interface RunOutcome {
  flow: string;
  status: string;
  endedAt: number;
  durationMs: number;
  errorCode?: string;
  errorNode?: string;
}

export type KeyedOutcome = RunOutcome & { sort: string };

const outcomeStore = new RecordStore(
  defineCodec<RunOutcome>({
    flow: 'flow',
    status: 'status',
    endedAt: 'endedAt',
    durationMs: 'ms',
    errorCode: 'code',
    errorNode: 'node',
  }),
);

function getMaxIndexedDurationMs({ billsPerRequest }: Host): number {
  return billsPerRequest ? 120_000 : 2000;
}

/** Every outcome whose sort key is older than this is readable. On AWS it allows for a takeover and for index lag. */
export function getSettleMs(host: Host): number {
  return getMaxIndexedDurationMs(host) + (host.billsPerRequest ? 180_000 : 5000);
}

/** Returns undefined if `error` does not fit in an index key. */
export function toOutcomeError({ code, node = '' }: NonNullable<EndedRun['error']>): OutcomeError | undefined {
  const outcomeError: OutcomeError = [code.slice(0, MAX_ERROR_CODE_CHARS), node];
  return Buffer.byteLength(JSON.stringify(outcomeError)) <= MAX_INDEXED_ERROR_BYTES ? outcomeError : undefined;
}

/** False if the statistics leave the run out, or its index key holds its outcome. */
export function needsOutcomeRow(
  host: Host,
  metadata: RunMetadata,
  { status, durationMs }: Pick<EndedRun, 'status' | 'durationMs'>,
  isFinalFailure: boolean,
): boolean {
  if (metadata.indexNames && metadata.indexNames[0] !== ALL_RUNS_INDEX.name) return false;
  return !isOutcomeIndexable(host, metadata, status, isFinalFailure) || durationMs > getMaxIndexedDurationMs(host);
}

/** Idempotent. Returns undefined, and writes nothing, unless the run `needsOutcomeRow`. */
export function recordOutcome(
  host: Host,
  metadata: RunMetadata,
  { runId, flow, status, durationMs, error }: EndedRun,
  isFinalFailure: boolean,
): Promise<unknown> | undefined {
  if (!needsOutcomeRow(host, metadata, { status, durationMs }, isFinalFailure)) return undefined;
  const endedAt = metadata.createdAt + durationMs;
  const errorCode = error?.code.slice(0, MAX_ERROR_CODE_CHARS);
  return outcomeStore.put(
    host,
    { partition: OUTCOMES_PARTITION, sort: toSortableString(endedAt) + runId },
    {
      value: { flow, status, endedAt, durationMs, errorCode, errorNode: error?.node },
      expiresAt: endedAt + STATISTICS_RETENTION_MS,
    },
  );
}

/**
 * Reads at most `limit` entries from each source. If a source has more, `lastSort` is set, and the outcomes are all of
 * those up to that sort key.
 */
export async function readOutcomes(
  host: Host,
  range: { after: string; before?: string; limit: number },
): Promise<{ outcomes: KeyedOutcome[]; lastSort: string | undefined }> {
  const [records, ...indexPages] = await Promise.all([
    outcomeStore.query(host, OUTCOMES_PARTITION, range),
    ...END_STATUSES.map((status) => {
      const { index, partition } = getRunIndexPartition(ALL_RUNS_INDEX, status);
      return host.table.list(index, partition, range);
    }),
  ]);
  const outcomes: KeyedOutcome[] = records.map(({ sort, value }) => ({ ...value, sort }));
  const maxDurationMs = getMaxIndexedDurationMs(host);
  for (const [statusIndex, status] of END_STATUSES.entries())
    for (const { sort } of indexPages[statusIndex] ?? []) {
      const parsed = parseOutcomeKey(sort);
      if (!parsed || parsed.durationMs > maxDurationMs) continue;
      const { flow, createdAt, durationMs, error: [errorCode, errorNode] = [] } = parsed;
      outcomes.push({ flow, status, endedAt: createdAt + durationMs, durationMs, errorCode, errorNode, sort });
    }
  const [lastSort] = [records, ...indexPages].flatMap((page) => page[range.limit - 1]?.sort ?? []).sort();
  return { outcomes: lastSort ? outcomes.filter(({ sort }) => sort <= lastSort) : outcomes, lastSort };
}
