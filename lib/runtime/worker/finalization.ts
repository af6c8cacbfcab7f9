import type { Resources } from '../../flow/context.ts';
import type { ErrorValue } from '../../flow/errors.ts';
import { forEachInBatches } from '../../util/concurrency.ts';
import { deriveId } from '../../util/ids.ts';
import { leaveConcurrencyQueue } from '../admission/admit-run.ts';
import { sendChildResult } from '../control/child-results.ts';
import { cancelChildRun } from '../control/child-runs.ts';
import { isAwaitedInline } from '../control/inline-runs.ts';
import { sendInternalSignal } from '../control/send-signal.ts';
import type { WakeUpDeps } from '../control/wake-ups.ts';
import type { ExtensionServices, RunFinalizer } from '../extension.ts';
import type { RunSummary, Sequenced } from '../journal/format.ts';
import { createLogMasker } from '../queries/run-maskers.ts';
import { getRunView, type RunView } from '../queries/runs.ts';
import { StoredRun } from '../queries/stored-run.ts';
import type { LoadedRun } from '../state/loaded-run.ts';
import { needsOutcomeRow } from '../statistics/outcomes.ts';
import type { RunStatus } from '../status.ts';
import { readIndexedItemIds, syncTrashIndex } from '../trash/index-rows.ts';
import { type StartRunDeps, startRun } from '../triggers/start-run.ts';
import { logRunEnd, needsAttention } from './log-run-end.ts';

export interface FinalizationDeps extends Resources, StartRunDeps, WakeUpDeps {
  readonly extensionServices: ExtensionServices;
  /** By the name of a built-in flow. */
  readonly runFinalizers: ReadonlyMap<string, RunFinalizer>;
}

export function needsFinalization({ journal, runtimeState, engine, environment }: LoadedRun): boolean {
  if (environment.flow.finallyFlow !== undefined || needsAttention(engine.run)) return true;
  const { concurrencyQueue, throttle, caller } = journal.head.metadata;
  return Boolean(runtimeState.hasTrashRows || concurrencyQueue || throttle || caller);
}

/**
 * Whether the run has succeeded, and nothing has to be written after the checkpoint with `summary` but the release of
 * its concurrency permit. With `ownsStorage`, the next sweep releases a permit that a crash has left behind, and any
 * reader of a child run waits until it is sealed.
 */
export function canSealHead(deps: FinalizationDeps, loadedRun: LoadedRun, { status, at }: RunSummary): boolean {
  const { journal, runtimeState, environment } = loadedRun;
  const { metadata } = journal.head;
  const { flow, labels, parent, caller, concurrencyQueue, createdAt } = metadata;
  if (status !== 'success' || caller || runtimeState.hasTrashRows || runtimeState.abandonedChildren) return false;
  if (environment.flow.finallyFlow !== undefined || deps.runFinalizers.get(flow)?.isNeededOnSuccess(labels))
    return false;
  if ((parent || concurrencyQueue) && !deps.host.ownsStorage) return false;
  if (parent && !isAwaitedInline(deps, journal.id, parent)) return false;
  return !needsOutcomeRow(deps.host, metadata, { status, durationMs: at - createdAt }, false);
}

async function startHandlerFlow(deps: StartRunDeps, name: string, body: RunView, sourceEventId: string): Promise<void> {
  const catalogEntry = await deps.catalog.findByName(name);
  if (!catalogEntry) return;
  await startRun(
    deps,
    { catalogEntry, trigger: { type: 'manual', body }, payload: body, sourceEventId },
    { waitFor: 'stored' },
  );
}

/** A run that waits for a failed compensation does not end, so it is reported each time that it is released. */
async function reportFailedCompensations(
  deps: Resources & StartRunDeps,
  loadedRun: LoadedRun,
  summary: Sequenced<RunSummary>,
): Promise<void> {
  const { journal, engine } = loadedRun;
  const newestItem = [...engine.run.trash.values()].findLast(({ cause }) => cause === 'compensation');
  if (!newestItem) return;
  const { flow } = journal.head.metadata;
  const error = (await createLogMasker(deps, loadedRun)).maskValue(newestItem.error) as ErrorValue;
  const message = `A compensation failed, and its trash item must be retried or dropped: ${error.code}: ${error.message}`;
  deps.host.log.write('error', message, { runId: journal.id, flow, node: error.node });
  const { onFailure } = deps.settings;
  if (!onFailure || onFailure === flow || journal.head.metadata.test) return;
  const view = await getRunView(deps, journal, { status: summary.content.status, summary });
  await startHandlerFlow(deps, onFailure, { ...view, error }, deriveId('compensation', journal.id, newestItem.id));
}

async function notifyRunEnd(
  deps: Resources & StartRunDeps & WakeUpDeps,
  loadedRun: LoadedRun,
  summary: Sequenced<RunSummary>,
): Promise<void> {
  const { journal, engine } = loadedRun;
  const { flow, parent, test } = journal.head.metadata;
  const { status, endedAt } = summary.content;
  if (parent && summary.seq > 0 && !isAwaitedInline(deps, journal.id, parent))
    await sendInternalSignal(deps, parent.runId, parent.signal);
  const { abandonedChildren } = loadedRun.runtimeState;
  // A cancel that compensates has awaited every child, so a cancelled run abandons them only under `compensate=false`.
  if (abandonedChildren)
    await forEachInBatches(abandonedChildren, (child) =>
      cancelChildRun(deps, loadedRun, child, status !== 'cancelled'),
    );
  const { onFailure } = deps.settings;
  const startFlow = async (name: string, event: 'failure' | 'finally'): Promise<void> => {
    const view = await getRunView(deps, journal, { status, summary });
    await startHandlerFlow(deps, name, view, deriveId(event, journal.id, endedAt));
  };
  if (onFailure && onFailure !== flow && !test && needsAttention(engine.run)) await startFlow(onFailure, 'failure');
  const { finallyFlow } = loadedRun.environment.flow;
  if (finallyFlow !== undefined) await startFlow(finallyFlow, 'finally');
}

async function callRunFinalizer(deps: FinalizationDeps, loadedRun: LoadedRun, status: RunStatus): Promise<void> {
  const { journal, runtimeState, engine } = loadedRun;
  const finalizer = deps.runFinalizers.get(journal.head.metadata.flow);
  if (!finalizer) return;
  // An earlier call may have written blobs after the run's last checkpoint.
  if (runtimeState.hasTrashRows) loadedRun.markHasBlobs();
  const run = new StoredRun(deps, journal.copyForReading());
  await finalizer.finalize(deps.extensionServices, { run, status, hasTrashItems: engine.run.trash.size > 0 });
}

export async function finalizeRun(
  deps: FinalizationDeps,
  loadedRun: LoadedRun,
  summary: Sequenced<RunSummary>,
): Promise<void> {
  const { journal, runtimeState } = loadedRun;
  const { status, endedAt } = summary.content;
  if (runtimeState.hasTrashRows) await syncTrashIndex(loadedRun, await readIndexedItemIds(loadedRun));
  if (endedAt !== undefined || runtimeState.hasTrashRows) await callRunFinalizer(deps, loadedRun, status);
  if (endedAt === undefined) return reportFailedCompensations(deps, loadedRun, summary);
  await leaveConcurrencyQueue(deps, loadedRun);
  // Dropping a child's last trash item releases its result, and is no new ending.
  if (journal.head.notifiedEndedAt !== endedAt || runtimeState.hasTrashRows)
    await sendChildResult(deps, loadedRun, status);
  if (journal.head.notifiedEndedAt !== endedAt) {
    await notifyRunEnd(deps, loadedRun, summary);
    await logRunEnd(deps, loadedRun);
  }
}
