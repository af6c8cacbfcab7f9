import { isInBackoff } from '../../engine/end-backoff.ts';
import type { Resources } from '../../flow/context.ts';
import { OperationError } from '../../flow/operation-error.ts';
import type { CatalogDeps } from '../catalog/catalog.ts';
import type { JournalTail } from '../journal/journal.ts';
import { type JournalLookupDeps, requireJournal } from '../journal/lookup.ts';
import { loadStoredRun } from '../state/run-loader.ts';
import { appendControlMessage, createRunEndedError, isRunEnded } from './messages.ts';
import { requestWakeUp, type WakeUpDeps } from './wake-ups.ts';

export function hasPendingRetryNow({ messages }: JournalTail): boolean {
  return messages.some(({ content }) => content.type === 'retryNow');
}

/**
 * Ends every backoff of the run. Throws `unknown_run`, `run_ended` or `not_in_backoff`. `assertCanSend` is called after
 * each read of the journal's tail, so the fence makes its check hold at the append.
 */
export async function retryRunNow(
  deps: CatalogDeps & JournalLookupDeps & Resources & WakeUpDeps,
  runId: string,
  assertCanSend?: () => void,
): Promise<void> {
  let hasBackoff = false;
  await appendControlMessage(await requireJournal(deps, runId), async (tail) => {
    assertCanSend?.();
    if (isRunEnded(tail)) throw createRunEndedError(runId);
    if (hasPendingRetryNow(tail)) return undefined;
    // Loading moves a journal to its newest entry, so it must not use the sender's, whose position is the fence.
    hasBackoff ||= isInBackoff((await loadStoredRun(deps, await requireJournal(deps, runId))).engine.run);
    if (!hasBackoff)
      throw new OperationError('not_in_backoff', `Run "${runId}" has no step that is waiting for a retry.`, { runId });
    return { type: 'retryNow' };
  });
  await requestWakeUp(deps, runId);
}
