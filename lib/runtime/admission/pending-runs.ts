import type { Host } from '../../ports/host.ts';
import type { ConcurrencyQueue } from '../journal/head-format.ts';

// Storing a run as queued and adding it to a wait list costs more than most runs do. A process that owns its storage
// therefore lets a new run request its permit before it is stored. This file orders those requests, and grants nothing
// itself: only the permit row enforces the limit.

/** A waiting run occupies one of its queue's handlers, so this bounds how long one key can delay the others. */
const MAX_WAIT_MS = 500;

/** This process's new runs in one concurrency queue, by id. */
interface PendingRuns {
  /** These have requested a permit, or hold one. */
  requesting: Set<string>;
  /** These wait in memory, in order of arrival. Each callback receives whether its run may request a permit. */
  waiting: Map<string, (mayRequest: boolean) => void>;
  /** These are being stored to join the wait list. No later run may request a permit, since it would overtake them. */
  joining: Set<string>;
}

/** By the key of a concurrency queue. */
const pendingRunsByHost = new WeakMap<Host, Map<string, PendingRuns>>();

function getPendingRuns(host: Host, { key }: ConcurrencyQueue): PendingRuns {
  return pendingRunsByHost
    .getOrInsertComputed(host, () => new Map())
    .getOrInsertComputed(key, () => ({ requesting: new Set(), waiting: new Map(), joining: new Set() }));
}

/** Marks `runId` and every waiting run as joining. */
function moveToWaitList(host: Host, queue: ConcurrencyQueue, runId: string): void {
  const { requesting, waiting, joining } = getPendingRuns(host, queue);
  requesting.clear();
  joining.add(runId);
  for (const [waitingRunId, resume] of waiting) {
    joining.add(waitingRunId);
    resume(false);
  }
  waiting.clear();
}

interface PermitRequest {
  runId: string;
  queue: ConcurrencyQueue;
  /** False if a client waits for the run to be stored. */
  canWaitInMemory: boolean;
  /** Resolves to whether the permit row has granted a permit. */
  requestPermit(): Promise<boolean>;
}

/** Resolves to true if the run has a permit, and to false if it must join the wait list. Call `removePendingRun` either way. */
export async function requestPermitInOrder(
  host: Host,
  { runId, queue, canWaitInMemory, requestPermit }: PermitRequest,
): Promise<boolean> {
  const { requesting, waiting, joining } = getPendingRuns(host, queue);
  const mustWait = requesting.size >= queue.limit || waiting.size > 0;
  if (joining.size > 0 || (mustWait && !canWaitInMemory)) {
    moveToWaitList(host, queue, runId);
    return false;
  }
  const sendRequest = async (): Promise<boolean> => {
    requesting.add(runId);
    const hasPermit = await requestPermit();
    if (!hasPermit) moveToWaitList(host, queue, runId);
    return hasPermit;
  };
  if (!mustWait) return await sendRequest();
  return await new Promise((resolve) => {
    const cancelTimer = host.clock.scheduleAfter(MAX_WAIT_MS, () => moveToWaitList(host, queue, runId));
    waiting.set(runId, (mayRequest) => {
      cancelTimer();
      resolve(mayRequest && sendRequest());
    });
  });
}

/**
 * Call when the run has joined the wait list, releases its permit or stops executing. The next run requests its permit
 * before this returns, so that request shares its write with a release.
 */
export function removePendingRun(host: Host, { key }: ConcurrencyQueue, runId: string): void {
  const pendingRunsByKey = pendingRunsByHost.get(host);
  const pendingRuns = pendingRunsByKey?.get(key);
  if (!pendingRuns) return;
  const { requesting, waiting, joining } = pendingRuns;
  joining.delete(runId);
  const [nextRun] = requesting.delete(runId) ? waiting : [];
  if (nextRun) {
    const [nextRunId, resume] = nextRun;
    waiting.delete(nextRunId);
    resume(true);
  } else if (requesting.size + joining.size === 0) pendingRunsByKey?.delete(key);
}
