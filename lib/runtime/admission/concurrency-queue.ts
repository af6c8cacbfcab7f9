import type { Host } from '../../ports/host.ts';
import { backOff, scanRows } from '../../storage/records.ts';
import { settleAllOrThrow } from '../../util/concurrency.ts';
import { createGroupCommit } from '../../util/group-commit.ts';
import { requestWakeUp, type WakeUpDeps } from '../control/wake-ups.ts';
import { getQueueSnapshot, type QueueSnapshot, removeQueueSnapshot, saveQueueSnapshot } from './queue-cache.ts';
import {
  createPermitsRecord,
  getPermitsKey,
  getVerificationTime,
  getWaiterKey,
  isSameEntry,
  MIN_REVERIFICATION_INTERVAL_MS,
  PERMITS_SORT_KEY,
  type PermitHolder,
  type Permits,
  permitsStore,
  type QueueEntry,
  waiterStore,
} from './queue-rows.ts';

// Every change to a queue is one conditional write of its permit row, which also grants the free permits to the front
// of the wait list. A waiter's row is written or deleted between reading and writing the permit row, so a concurrent
// writer that missed that change fails its own write. Each operation is idempotent.

/** With `ownsStorage`, a read of the wait list includes this many rows for later commits. */
const PREFETCHED_WAITERS = 16;

interface RunOperation {
  entry: QueueEntry;
  limit: number;
  /** The run may have a row in the wait list. */
  mayBeWaiting: boolean;
}

type AcquireOperation = RunOperation & {
  type: 'acquire';
  canWait: boolean;
  /** An attempt that did not complete may have written the run's row again after a grant had deleted it. */
  wasInterrupted: boolean;
  /** The run is not stored yet, and requests its permit again once it is. */
  isTentative?: boolean;
};
type ReleaseOperation = RunOperation & { type: 'release' };
/** Replaces each holder that has not changed since it was read as `before`, or removes it if `after` is unset. */
type VerifyOperation = { type: 'verify'; changes: { before: PermitHolder; after?: PermitHolder }[] };
type QueueOperation = AcquireOperation | ReleaseOperation | VerifyOperation;

/** Keyed by run id. */
type Holders = Map<string, PermitHolder>;

interface QueueUpdate {
  permits: Permits;
  /** The waiters that were granted a permit, and must be woken. */
  admitted: QueueEntry[];
  /** The entries whose rows no longer belong in the wait list. */
  dequeued: QueueEntry[];
  /** The new front of the wait list, as far as it is known. */
  firstWaiters: QueueEntry[];
}

function hasPermit(holders: Holders, entry: QueueEntry): boolean {
  const holder = holders.get(entry.run);
  return holder !== undefined && isSameEntry(holder, entry);
}

function indexHolders(holders: PermitHolder[]): Holders {
  return new Map(holders.map((holder) => [holder.run, holder]));
}

function applyToHolders(holders: Holders, operation: QueueOperation): void {
  if (operation.type !== 'verify') {
    // A reopened run may still hold the permit of its previous generation.
    const { run, generation, creationKey } = operation.entry;
    const holder = holders.get(run);
    const lastReleasedGeneration = operation.type === 'release' ? generation : generation - 1;
    // After a crash between a tentative request and storing the run, a redelivery creates that run again.
    const isRecreated = operation.type === 'acquire' && holder?.creationKey !== creationKey;
    if (holder && (holder.generation <= lastReleasedGeneration || isRecreated)) holders.delete(run);
    return;
  }
  for (const { before, after } of operation.changes) {
    if (!hasPermit(holders, before) || holders.get(before.run)?.verifyAt !== before.verifyAt) continue;
    if (after) holders.set(after.run, after);
    else holders.delete(before.run);
  }
}

/** Reads the first `count` waiters. `obsolete` are the rows among them that a crash left behind. */
async function readFirstWaiters(
  host: Host,
  partition: string,
  count: number,
  isObsolete: (entry: QueueEntry) => boolean,
): Promise<{ waiters: QueueEntry[]; obsolete: QueueEntry[] }> {
  const waiters: QueueEntry[] = [];
  const obsolete: QueueEntry[] = [];
  for await (const row of scanRows(host, partition, { before: PERMITS_SORT_KEY, limit: count })) {
    const { value } = await waiterStore.decode(row);
    (isObsolete(value) ? obsolete : waiters).push(value);
    if (waiters.length >= count) break;
  }
  return { waiters, obsolete };
}

/** Writes the rows of the runs that must wait, and returns the permit row that `operations` lead to. */
async function prepareUpdate(
  host: Host,
  partition: string,
  snapshot: QueueSnapshot,
  operations: QueueOperation[],
): Promise<QueueUpdate> {
  const stored = snapshot.permits?.value;
  const holders = indexHolders(stored?.holders ?? []);
  for (const operation of operations) applyToHolders(holders, operation);
  const limit = operations.findLast((operation) => operation.type !== 'verify')?.limit ?? stored?.limit ?? 1;
  const releases = operations.filter((operation) => operation.type === 'release');
  const joins = operations
    .filter((operation) => operation.type === 'acquire')
    .filter(({ entry }) => !hasPermit(holders, entry));
  const getSortKey = (entry: QueueEntry): string => getWaiterKey(partition, entry).sort;

  const freeCount = limit - holders.size;
  let hasWaiters = Boolean(stored?.hasWaiters) || joins.some(({ mayBeWaiting }) => mayBeWaiting);
  const changesExistingRows = operations.some((operation) => operation.type === 'verify' || operation.mayBeWaiting);
  let waiters = changesExistingRows ? [] : snapshot.firstWaiters;
  let obsolete: QueueEntry[] = [];
  if (hasWaiters && freeCount > waiters.length) {
    const releasedKeys = new Set(releases.map(({ entry }) => getSortKey(entry)));
    const isObsolete = (entry: QueueEntry): boolean => hasPermit(holders, entry) || releasedKeys.has(getSortKey(entry));
    const count = freeCount + (host.ownsStorage ? PREFETCHED_WAITERS : 0);
    ({ waiters, obsolete } = await readFirstWaiters(host, partition, count, isObsolete));
    // These rows are deleted only after the write, so the flag stays set until a later read finds none.
    hasWaiters = waiters.length + obsolete.length > 0;
  }

  const candidates = new Map(
    [...waiters.slice(0, Math.max(freeCount, 0)), ...joins.map(({ entry }) => entry)].map((entry) => [
      getSortKey(entry),
      entry,
    ]),
  );
  const verifyAt = getVerificationTime(host);
  for (const sortKey of [...candidates.keys()].sort()) {
    if (holders.size >= limit) break;
    const entry = candidates.get(sortKey) as QueueEntry;
    if ((holders.get(entry.run)?.generation ?? -1) < entry.generation) holders.set(entry.run, { ...entry, verifyAt });
    else obsolete.push(entry);
  }

  const deniedJoins = joins.filter(({ entry }) => !hasPermit(holders, entry));
  if (deniedJoins.length > 0)
    for (const holder of holders.values())
      holder.verifyAt = Math.min(holder.verifyAt, host.clock.now() + MIN_REVERIFICATION_INTERVAL_MS);
  const blockedJoins = deniedJoins.filter(({ canWait }) => canWait);
  const leavingWaiters = releases.filter(({ mayBeWaiting }) => mayBeWaiting);
  await settleAllOrThrow([
    ...leavingWaiters.map(({ entry }) => host.table.delete(getWaiterKey(partition, entry))),
    ...blockedJoins.map((join) => {
      join.mayBeWaiting = join.wasInterrupted = true;
      return waiterStore.put(host, getWaiterKey(partition, join.entry), { value: join.entry });
    }),
  ]);
  const isVerified = operations.some(({ type }) => type === 'verify');
  const hasSkippedRun = deniedJoins.length > blockedJoins.length || (stored?.hasSkippedRun && !isVerified) || undefined;
  const grantedWaiters = waiters.filter((entry) => hasPermit(holders, entry));
  const lastWaiter = waiters.at(-1);
  const isFrontKnown =
    obsolete.length === 0 &&
    lastWaiter &&
    blockedJoins.every(({ entry }) => getSortKey(entry) > getSortKey(lastWaiter));
  const joiningRuns = new Set(joins.map(({ entry }) => entry.run));
  return {
    permits: {
      holders: [...holders.values()],
      hasWaiters: hasWaiters || blockedJoins.length > 0,
      hasSkippedRun,
      limit,
    },
    admitted: grantedWaiters.filter(({ run }) => !joiningRuns.has(run)),
    dequeued: [...grantedWaiters, ...obsolete],
    firstWaiters: isFrontKnown ? waiters.slice(grantedWaiters.length) : [],
  };
}

async function commitOperations(deps: WakeUpDeps, partition: string, operations: QueueOperation[]): Promise<boolean[]> {
  const { host } = deps;
  const key = getPermitsKey(partition);
  const checkPermits = (permits: Permits | undefined): boolean[] => {
    const holders = indexHolders(permits?.holders ?? []);
    return operations.map((operation) => operation.type === 'acquire' && hasPermit(holders, operation.entry));
  };
  for (let attempt = 1; ; attempt++) {
    const snapshot = getQueueSnapshot(host, partition) ?? {
      permits: await permitsStore.get(host, key),
      firstWaiters: [],
    };
    const stored = snapshot.permits;
    const results = checkPermits(stored?.value);
    const cleanups = operations.flatMap((operation, index) =>
      results[index] && operation.type === 'acquire' && operation.wasInterrupted
        ? host.table.delete(getWaiterKey(partition, operation.entry))
        : [],
    );
    if (cleanups.length > 0) await settleAllOrThrow(cleanups);
    const holderCount = stored?.value.holders.length ?? 0;
    const needsNoWrite = (operation: QueueOperation, index: number): boolean | undefined =>
      results[index] || (operation.type === 'acquire' && operation.isTentative && holderCount >= operation.limit);
    if (operations.every(needsNoWrite)) return results;
    removeQueueSnapshot(host, partition);
    const { permits, admitted, dequeued, firstWaiters } = await prepareUpdate(host, partition, snapshot, operations);
    const record = createPermitsRecord(host, partition, permits);
    const written = await permitsStore.put(host, key, record, stored?.etag ?? null);
    if (written) {
      saveQueueSnapshot(host, partition, { permits: written, firstWaiters });
      if (dequeued.length > 0)
        await settleAllOrThrow([
          ...admitted.map(({ run }) => requestWakeUp(deps, run)),
          ...dequeued.map((entry) => host.table.delete(getWaiterKey(partition, entry))),
        ]);
      return checkPermits(permits);
    }
    await backOff(host, attempt);
  }
}

/** Applies an operation to the queue in a partition. Resolves to true for an `acquire` whose run now holds a permit. */
export const updateQueue = createGroupCommit(commitOperations);
