import { isInBackoff } from '../../engine/end-backoff.ts';
import type { Resources } from '../../flow/context.ts';
import type { CatalogDeps } from '../catalog/catalog.ts';
import { getCancellationCause, isRunEnded } from '../control/messages.ts';
import { isCancellable, requestCancel } from '../control/request-cancel.ts';
import { hasPendingRetryNow, retryRunNow } from '../control/retry-now.ts';
import type { WakeUpDeps } from '../control/wake-ups.ts';
import { findJournal, type JournalLookupDeps } from '../journal/lookup.ts';
import { loadStoredRun } from '../state/run-loader.ts';
import { dropTrashItem, findTrashItem, retryTrashItem } from '../trash/commands.ts';
import type { BulkAction, BulkOperation } from './rows.ts';

export type BulkDeps = CatalogDeps & JournalLookupDeps & Resources & WakeUpDeps;

interface ActionHandler {
  /**
   * Resolves to null if the action does not apply to the item, and otherwise to a number that `apply` changes. After a
   * crash, that shows whether the item has been handled.
   */
  readState(deps: BulkDeps, id: string): Promise<number | null>;
  /** An action that could apply to its item a second time calls `assertLeaseHeld`, in case of a takeover. */
  apply(deps: BulkDeps, id: string, operation: BulkOperation, assertLeaseHeld: () => void): Promise<unknown>;
}

/** A step that fails again becomes a new item, so an item's existence is its whole state. */
async function readTrashItemState(deps: BulkDeps, id: string): Promise<number | null> {
  return (await findTrashItem(deps, id)) ? 0 : null;
}

export const ACTION_HANDLERS: Record<BulkAction, ActionHandler> = {
  'trash.retry': {
    readState: readTrashItemState,
    apply: (deps, id, { usesLatestVersion = false }) => retryTrashItem(deps, id, { latest: usesLatestVersion }),
  },
  'trash.drop': { readState: readTrashItemState, apply: dropTrashItem },
  'runs.cancel': {
    async readState(deps, id) {
      const tail = await (await findJournal(deps, id))?.readTail();
      return !tail || !isCancellable(tail) || getCancellationCause(tail) ? null : 0;
    },
    apply: (deps, id) => requestCancel(deps, id),
  },
  'runs.retry-now': {
    async readState(deps, id) {
      const journal = await findJournal(deps, id);
      const tail = await journal?.readTail();
      // A message that is still unapplied has not changed `nodeCount` yet.
      if (!journal || !tail || isRunEnded(tail) || hasPendingRetryNow(tail)) return null;
      const { run } = (await loadStoredRun(deps, journal)).engine;
      return isInBackoff(run) ? run.progress.nodeCount : null;
    },
    apply: (deps, id, _operation, assertLeaseHeld) => retryRunNow(deps, id, assertLeaseHeld),
  },
};
