import { type Command, emit } from '../../flow/commands.ts';
import { OperationError } from '../../flow/operation-error.ts';
import { createTicketPayload } from '../../flow/trigger-payloads.ts';
import { createCatalogEntry, type PublishedFlow } from '../../runtime/catalog-client.ts';
import type { RunClient, RunResult, StartResult, StoredRun } from '../../runtime/client.ts';
import type { ExtensionNodeContext, ExtensionServices, FinalizedRun } from '../../runtime/extension.ts';
import { hasEnded } from '../../runtime/status.ts';
import { Masker } from '../../secrets/masker.ts';
import {
  getRequestRunId,
  type JobContext,
  REQUEST_ENDED_SIGNAL,
  type RequestState,
  type TicketTrigger,
} from './job.ts';
import { indexByLabels } from './job-index.ts';
import { readJobProgress } from './progress.ts';
import { createRequestResult } from './request-results.ts';
import { backUpRequestResult, readResultBackup } from './result-backup.ts';

const INITIAL_POLL_INTERVAL_MS = 1000;
const MAX_POLL_INTERVAL_MS = 60_000;

const EXPIRED_RESULT: RunResult = {
  status: 'failed',
  error: {
    code: 'run_expired',
    message: 'The run of this request expired before the job read its results.',
    node: 'start',
    details: null,
  },
};

/** With `dedupe`, a request may be served by the run of another job. */
function belongsToJob(run: StoredRun | undefined, jobId: string): boolean {
  return run?.parentRunId === jobId;
}

async function cancelRequest(runs: RunClient, jobId: string, runId: string): Promise<void> {
  if (!belongsToJob(await runs.find(runId), jobId)) return;
  await runs.cancel(runId).catch((error) => {
    if (!(error instanceof OperationError && error.code === 'run_ended')) throw error;
  });
}

/** The process that cancelled the job may have looked up the request's run just before it was stored. */
async function cancelRequestIfJobCancelled(runs: RunClient, jobId: string, runId: string): Promise<void> {
  if (await (await runs.get(jobId)).isCancelled()) await cancelRequest(runs, jobId, runId);
}

function isEndedResult(result: RunResult | undefined): result is RunResult {
  return result !== undefined && hasEnded(result.status);
}

/** Returns the request's run, and starts it unless an earlier attempt or a crashed executor already has. */
async function findOrStartRequestRun(
  { host, services: { runs }, runId: jobId, hasBeenInTrash, signal, timeoutMs }: ExtensionNodeContext,
  job: JobContext,
  request: RequestState,
  published: PublishedFlow,
): Promise<StartResult> {
  const { index, params, version, runId = getRequestRunId(jobId, index) } = request;
  const startRequest = {
    id: runId,
    catalogEntry: createCatalogEntry(published.flow),
    instance: job.instances[version],
    ...createTicketPayload(params, { id: jobId, ...job.heading }),
    principal: job.owner,
    parent: { runId: jobId, signal: REQUEST_ENDED_SIGNAL },
  };
  // Under `dedupe`, a cancel of the job finds the request's run only once this node has returned its id.
  if (!request.runId && !hasBeenInTrash && !published.flow.trigger.dedupe) {
    const onSlow = (): Promise<void> => cancelRequestIfJobCancelled(runs, jobId, runId);
    const executed = await runs.executeInline(startRequest, published, { signal, timeoutMs, onSlow });
    if (executed) return { id: runId, result: executed.result ?? (await runs.findResult(runId)) };
  }
  const existingResult =
    (await runs.findResult(runId)) ?? (hasBeenInTrash && (await readResultBackup(host, jobId, runId)));
  if (existingResult) return { id: runId, result: existingResult };
  if (request.runId) return { id: runId, result: (await runs.find(runId)) ? undefined : EXPIRED_RESULT };
  const { id, result } = await runs.start(startRequest, { waitFor: 'stored' }, published);
  return { id, result: result ?? (await runs.findResult(id)) };
}

/** Starts a request or checks its status, and emits its result if its run has ended. Idempotent. */
export async function serveRequest(
  context: ExtensionNodeContext,
  job: JobContext,
  request: RequestState,
): Promise<Command> {
  const { host, services, runId: jobId } = context;
  const { runs, catalog } = services;
  const { index, version } = request;
  const flow = await catalog.versions.loadFlow(version);
  const { id: runId, result } = await findOrStartRequestRun(context, job, request, {
    flow,
    version,
    release: job.release,
  });
  if (isEndedResult(result)) {
    const masker = new Masker(Object.values(await host.secrets.getAll()));
    const requestResult = createRequestResult(result, (flow.trigger as TicketTrigger).results, masker);
    return emit(requestResult.failed ? 'failed' : 'succeeded', { index, runId, answer: requestResult });
  }
  await cancelRequestIfJobCancelled(runs, jobId, runId);
  const willSignal = !flow.trigger.dedupe || belongsToJob(await runs.find(runId), jobId);
  const pollIntervalMs = request.lookInMs
    ? Math.min(request.lookInMs * 2, MAX_POLL_INTERVAL_MS)
    : INITIAL_POLL_INTERVAL_MS;
  return emit('pending', { ...request, runId, ...(!willSignal && { lookInMs: pollIntervalMs }) });
}

/** A job keeps its concurrency permit, and stays due, until this has finished. */
export async function finalizeJob(
  { host, runs }: Pick<ExtensionServices, 'host' | 'runs'>,
  { run: job, status, hasTrashItems }: FinalizedRun,
): Promise<void> {
  if (status === 'queued' || hasTrashItems) return backUpRequestResult(runs, job);
  if (!hasEnded(status)) return;
  const currentRun = status === 'cancelled' && (await readJobProgress(runs, job)).currentRun;
  if (currentRun) await cancelRequest(runs, job.id, currentRun.id);
  await indexByLabels(host, job, true);
}
