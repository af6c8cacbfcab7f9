import type { Host } from '../../ports/host.ts';
import { forEachInBatches } from '../../util/concurrency.ts';
import { isRunEnded, isTerminal } from '../control/messages.ts';
import { requestWakeUp, type WakeUpDeps } from '../control/wake-ups.ts';
import { Journal } from '../journal/journal.ts';
import { getCreationTime } from '../journal/layout.ts';
import type { JournalLookupDeps } from '../journal/lookup.ts';
import { isExpired } from '../journal/retention.ts';
import { recoverUnreadable } from '../journal/unreadable.ts';
import { updateQueue } from './concurrency-queue.ts';
import { getVerificationTime, MIN_REVERIFICATION_INTERVAL_MS, type PermitHolder, readHolders } from './queue-rows.ts';

const MAX_REVERIFICATION_INTERVAL_MS = 86_400_000;

/** A `recorded` permit is in the run's journal, so the run will release it. No run will release a `leaked` one. */
async function getPermitState(
  host: Host,
  { run, generation }: PermitHolder,
): Promise<'recorded' | 'unclaimed' | 'leaked'> {
  const journal = await Journal.open(host, run).catch(recoverUnreadable(null));
  if (journal === null)
    host.log.write('error', "The run's concurrency permit is released, because its head row is corrupt.", {
      runId: run,
    });
  if (!journal || isExpired(journal)) return 'leaked';
  const tail = await journal.readTail();
  const { queueGeneration = 0, hasPermit } = tail.checkpoint.content.runtimeState;
  const { owner, summary, metadata, trashExpiresAt } = journal.head;
  if (queueGeneration > generation) return 'leaked';
  if (queueGeneration < generation) return 'unclaimed';
  if (!isRunEnded(tail))
    return hasPermit && tail.checkpoint.content.summary.endedAt === undefined ? 'recorded' : 'unclaimed';
  const isFinalized = owner === undefined && summary.seq === journal.seq;
  if (!isFinalized) return 'unclaimed';
  // An ordered run has `trashExpiresAt` only if its trash is empty.
  const hasTrashItems = !isTerminal(tail) && trashExpiresAt === undefined;
  return metadata.concurrencyQueue?.ordered && hasPermit && hasTrashItems ? 'recorded' : 'leaked';
}

/** The interval is the run's age, so a holder costs few verifications however long it blocks its queue. */
function getReverificationTime({ creationKey }: PermitHolder, now: number): number {
  const ageMs = now - getCreationTime(creationKey);
  return now + Math.min(Math.max(ageMs, MIN_REVERIFICATION_INTERVAL_MS), MAX_REVERIFICATION_INTERVAL_MS);
}

/**
 * Repairs what a failure can leave in a queue: a holder whose wake-up was lost, a holder whose head is corrupt or deleted,
 * and a permit granted to a run that had already left, by an executor that had lost its lease or through an obsolete row
 * in the wait list.
 */
export async function verifyHolders(deps: JournalLookupDeps & WakeUpDeps, partition: string): Promise<void> {
  const { host } = deps;
  const now = host.clock.now();
  const dueHolders = (await readHolders(host, partition)).filter(({ verifyAt }) => verifyAt <= now);
  const changes: { before: PermitHolder; after?: PermitHolder }[] = [];
  await forEachInBatches(dueHolders, async (holder) => {
    // An executing run may not be stored yet, so it has no state to read. Its permit is not marked as recorded, and
    // stays due, since the run may seal its head before it releases the permit.
    const isExecuting = host.ownsStorage && deps.executors.has(holder.run);
    const state = isExecuting ? undefined : await getPermitState(host, holder);
    if (state === 'unclaimed') await requestWakeUp(deps, holder.run);
    const isRecorded = state === 'recorded' || undefined;
    const verifyAt = isRecorded ? getReverificationTime(holder, now) : getVerificationTime(host);
    changes.push({ before: holder, after: state === 'leaked' ? undefined : { ...holder, verifyAt, isRecorded } });
  });
  await updateQueue(deps, partition, { type: 'verify', changes });
}
