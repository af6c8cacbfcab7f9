import { type ErrorValue, RescheduleRequest } from '../../flow/errors.ts';
import { acquirePermitOrSuspend } from '../../integrations/rate-limit/limiter.ts';
import type { Host } from '../../ports/host.ts';
import { forEachInBatches } from '../../util/concurrency.ts';
import type { CatalogDeps } from '../catalog/catalog.ts';
import { appendControlMessage, createCancelMessage, isCompensable, isRunEnded } from '../control/messages.ts';
import { requestWakeUp, type WakeUpDeps } from '../control/wake-ups.ts';
import type { ConcurrencyQueue, Throttle } from '../journal/head-format.ts';
import { Journal } from '../journal/journal.ts';
import { getHeadKey } from '../journal/layout.ts';
import { recoverUnreadable } from '../journal/unreadable.ts';
import type { LoadedRun } from '../state/loaded-run.ts';
import type { NewRun, RunIdentity } from '../state/new-run.ts';
import { updateQueue } from './concurrency-queue.ts';
import { findPausingFlow } from './pause.ts';
import { joinPauseWaitList } from './paused-runs.ts';
import { removePendingRun, requestPermitInOrder } from './pending-runs.ts';
import { getQueueSnapshot } from './queue-cache.ts';
import {
  getQueuePartition,
  isSameEntry,
  PERMITS_SORT_KEY,
  type QueueEntry,
  readHolders,
  waiterStore,
} from './queue-rows.ts';

function createCancelReason(code: string, message: string): ErrorValue {
  return { code, message, node: 'start', details: null };
}

const OVERLAP_SKIPPED = createCancelReason(
  'overlap_skipped',
  'This tick was skipped, because the run of an earlier tick had not ended.',
);
const CONFLICT_SKIPPED = createCancelReason(
  'concurrency_skipped',
  'This run was skipped, because its key was at concurrency.limit and concurrency.onConflict is "skip".',
);

function getQueueEntry({ journal, runtimeState }: LoadedRun): QueueEntry {
  const { concurrencyQueue, creationKey } = journal.head.metadata;
  const generation = runtimeState.queueGeneration ?? 0;
  return { run: journal.id, generation, priority: concurrencyQueue?.priority ?? 0, creationKey };
}

/** Resolves to the runs that `entry` replaces, or to undefined if `limit` newer runs replace `entry` itself. */
async function findReplacedRuns(host: Host, queue: ConcurrencyQueue, entry: QueueEntry): Promise<string[] | undefined> {
  const partition = getQueuePartition(queue);
  const range = { before: PERMITS_SORT_KEY, descending: true, limit: queue.limit };
  const newestWaiters = await waiterStore.query(host, partition, range);
  if ((newestWaiters[queue.limit - 1]?.value.creationKey ?? '') > entry.creationKey) return undefined;
  // A run moves from the wait list to the holders, so reading them in that order misses none.
  const waiters = (await waiterStore.readAll(host, partition, { before: PERMITS_SORT_KEY })).map(({ value }) => value);
  const entries = new Map([...waiters, ...(await readHolders(host, partition))].map((each) => [each.run, each]));
  const excess = [...entries.values()]
    .sort((left, right) => (left.creationKey < right.creationKey ? 1 : -1))
    .slice(queue.limit)
    .map(({ run }) => run);
  return excess.includes(entry.run) ? undefined : excess;
}

async function cancelReplacedRun(deps: WakeUpDeps, runId: string): Promise<void> {
  // A holder whose head is corrupt loses its permit when it is next verified.
  const journal = await Journal.open(deps.host, runId).catch(recoverUnreadable(undefined));
  if (!journal) return;
  let isCompensating = false;
  const isAppended = await appendControlMessage(journal, (tail) => {
    isCompensating = isCompensable(tail);
    return isRunEnded(tail) ? undefined : createCancelMessage(tail, isCompensating);
  });
  if (isAppended && isCompensating) await requestWakeUp(deps, runId);
  else if (isAppended) {
    // The run's executor may be blocked in a slow call, so this process writes the final checkpoint.
    const wakeUp = deps.wakeRun(runId, { force: true });
    if (!deps.host.continuesAfterResponse) await wakeUp;
  }
}

/** Resolves to true if the run is among the holders, as a woken run usually is. It waits for no pending write. */
export async function tryClaimGrantedPermit(host: Host, loadedRun: LoadedRun): Promise<boolean> {
  const entry = getQueueEntry(loadedRun);
  const queue = loadedRun.journal.head.metadata.concurrencyQueue as ConcurrencyQueue;
  const partition = getQueuePartition(queue);
  const holders = getQueueSnapshot(host, partition)?.permits?.value.holders ?? (await readHolders(host, partition));
  const isHolder = holders.some((holder) => isSameEntry(holder, entry));
  if (isHolder) loadedRun.grantPermit();
  return isHolder;
}

/** Whether `newRun` may request its concurrency permit before it is stored. See `pending-runs.ts`. */
export function canAcquireBeforeStoring(
  host: Host,
  { concurrencyQueue: queue, startAt, failureCause }: NewRun,
): boolean {
  const isDue = !failureCause && (startAt ?? 0) <= host.clock.now();
  return host.ownsStorage && isDue && queue !== undefined && !queue.skip && !queue.cancelsOlder;
}

/** Resolves to true if the run has its permit. Call `removePendingRun` either way. */
export async function acquirePermitBeforeStoring(
  deps: WakeUpDeps,
  { id: runId, creationKey }: RunIdentity,
  queue: ConcurrencyQueue,
  canWaitInMemory: boolean,
): Promise<boolean> {
  // The run of a duplicate event must not replace the stored run in the queue.
  if (await deps.host.table.get(getHeadKey(runId))) return false;
  const requestPermit = (): Promise<boolean> =>
    updateQueue(deps, getQueuePartition(queue), {
      type: 'acquire',
      entry: { run: runId, generation: 0, priority: queue.priority ?? 0, creationKey },
      limit: queue.limit,
      mayBeWaiting: false,
      canWait: false,
      wasInterrupted: false,
      isTentative: true,
    });
  return await requestPermitInOrder(deps.host, { runId, queue, canWaitInMemory, requestPermit });
}

/** Resolves to false if the run must wait. Otherwise the run has a permit, or is cancelled. */
async function acquireConcurrencyPermit(
  deps: WakeUpDeps,
  loadedRun: LoadedRun,
  queue: ConcurrencyQueue,
  isNewRun: boolean,
): Promise<boolean> {
  const entry = getQueueEntry(loadedRun);
  // A retry from the trash is never skipped, and replaces no run.
  const isFirstGeneration = entry.generation === 0;
  const canWait = !(queue.skip && isFirstGeneration);
  const wasInterrupted = loadedRun.journal.head.crashes !== undefined;
  const operation = {
    type: 'acquire',
    entry,
    limit: queue.limit,
    mayBeWaiting: !isNewRun,
    canWait,
    wasInterrupted,
  } as const;
  if (!isNewRun && !wasInterrupted && (await tryClaimGrantedPermit(deps.host, loadedRun))) return true;
  const hasPermit = await updateQueue(deps, getQueuePartition(queue), operation);
  removePendingRun(deps.host, queue, entry.run);
  if (hasPermit) loadedRun.grantPermit();
  else if (!canWait)
    loadedRun.applyCancel(
      loadedRun.environment.flow.concurrency?.onConflict === 'skip' ? CONFLICT_SKIPPED : OVERLAP_SKIPPED,
    );
  else if (queue.cancelsOlder && isFirstGeneration) {
    const replacedRuns = await findReplacedRuns(deps.host, queue, entry);
    if (replacedRuns) {
      await forEachInBatches(replacedRuns, (runId) => cancelReplacedRun(deps, runId));
      return false;
    }
    loadedRun.applyCancel();
  } else return false;
  return true;
}

/**
 * Joins an `ordered` queue for a stored run whose executor may have stopped before it did so. Call before the run's
 * source event is acknowledged, since the run of the next event would otherwise overtake it.
 */
export async function ensureQueued(deps: WakeUpDeps, { id, concurrencyQueue }: NewRun): Promise<void> {
  if (id === undefined || !concurrencyQueue?.ordered || concurrencyQueue.skip) return;
  const journal = await Journal.open(deps.host, id);
  const { concurrencyQueue: queue, creationKey = '' } = journal?.head.metadata ?? {};
  // A run is released only after it has joined.
  if (!queue || !journal?.head.owner) return;
  const tail = await journal.readTail();
  const { summary, runtimeState } = tail.checkpoint.content;
  if (summary.status !== 'queued' || runtimeState.hasPermit || runtimeState.queueGeneration || isRunEnded(tail)) return;
  await updateQueue(deps, getQueuePartition(queue), {
    type: 'acquire',
    entry: { run: id, generation: 0, priority: queue.priority ?? 0, creationKey },
    limit: queue.limit,
    mayBeWaiting: true,
    canWait: true,
    wasInterrupted: true,
  });
}

/** Resolves to false if the run's stored state already says how long it must wait. */
async function acquireThrottlePermit(
  host: Host,
  loadedRun: LoadedRun,
  throttle: Throttle,
  onAcquired: () => void,
): Promise<boolean> {
  if ((loadedRun.runtimeState.throttledUntil ?? 0) > host.clock.now()) return false;
  try {
    await acquirePermitOrSuspend(host, throttle.key, throttle, loadedRun.journal.id);
    onAcquired();
  } catch (error) {
    if (!(error instanceof RescheduleRequest)) throw error;
    loadedRun.throttleUntil(error.until);
  }
  return true;
}

/**
 * Takes the next step of admitting a stored run. Resolves to true if that changed the run, and to false if the run must
 * be released to wait. A pause follows the concurrency queue, which therefore keeps its order. The throttle comes last,
 * so that runs start at its rate even when many permits become free at once, or the flow is resumed.
 */
export async function advanceAdmission(
  deps: CatalogDeps & WakeUpDeps,
  loadedRun: LoadedRun,
  isNewRun: boolean,
): Promise<boolean> {
  const { journal, runtimeState } = loadedRun;
  const { concurrencyQueue, throttle } = journal.head.metadata;
  const pausingFlow = findPausingFlow(deps.catalog, loadedRun);
  const needsConcurrencyPermit = concurrencyQueue && !runtimeState.hasPermit;
  const isPaused = pausingFlow?.pausedAt !== undefined;
  // These two waits have no end time, and an obsolete one would keep the run due.
  if ((needsConcurrencyPermit || isPaused) && runtimeState.throttledUntil !== undefined) {
    loadedRun.throttleUntil(undefined);
    return true;
  }
  if (needsConcurrencyPermit) return acquireConcurrencyPermit(deps, loadedRun, concurrencyQueue, isNewRun);
  if (isPaused) return !(await joinPauseWaitList(deps, pausingFlow.name, journal));
  if (pausingFlow?.resumeRate) {
    const { count, per, resumedAt } = pausingFlow.resumeRate;
    const rate = { key: `resume ${pausingFlow.name} ${resumedAt}`, count, per };
    return acquireThrottlePermit(deps.host, loadedRun, rate, () => loadedRun.passResumeRate(resumedAt));
  }
  if (!throttle || runtimeState.hasPassedThrottle) return true;
  return acquireThrottlePermit(deps.host, loadedRun, throttle, () => loadedRun.passThrottle());
}

/** Releases an ended run's permit or its row in the wait list, unless the run keeps an `ordered` key blocked. */
export async function leaveConcurrencyQueue(deps: WakeUpDeps, loadedRun: LoadedRun): Promise<void> {
  const queue = loadedRun.journal.head.metadata.concurrencyQueue;
  if (!queue || loadedRun.blocksOrderedKey) return;
  const release = updateQueue(deps, getQueuePartition(queue), {
    type: 'release',
    entry: getQueueEntry(loadedRun),
    limit: queue.limit,
    mayBeWaiting: !loadedRun.runtimeState.hasPermit,
  });
  removePendingRun(deps.host, queue, loadedRun.journal.id);
  await release;
}
