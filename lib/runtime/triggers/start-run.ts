import { FlowError } from '../../flow/errors.ts';
import { createId, deriveId } from '../../util/ids.ts';
import { bufferMessage, createBatchInput } from '../admission/buffer.ts';
import { BUFFER_PARTITION_PREFIX, type BufferPolicy } from '../admission/buffer-rows.ts';
import type { CatalogDeps, PublishedFlow } from '../catalog/catalog.ts';
import { DEDUPLICATION_WINDOW_MS } from '../journal/layout.ts';
import type { JournalLookupDeps } from '../journal/lookup.ts';
import type { RunResult } from '../queries/results.ts';
import type { NewRun } from '../state/new-run.ts';
import { getDeduplicationKey, getSourceEventRunId, reserveRunId } from './deduplication.ts';
import { evaluateLabels } from './evaluate-labels.ts';
import { resolveConcurrencyQueue, resolveGroup } from './flow-control-keys.ts';
import type { StartRequest } from './start-request.ts';

export interface WaitOptions {
  /**
   * The condition to wait for: the run is `stored`, it has a response for an endpoint's client (`response`), or it has
   * ended or suspended (`release`).
   */
  waitFor: 'stored' | 'response' | 'release';
  /** The clock time at which this process will be frozen. */
  deadline?: number;
}

export interface StartResult {
  id: string;
  /** Set if the run responded or ended while this call was waiting. */
  result?: RunResult;
}

export interface StartRunDeps extends CatalogDeps, JournalLookupDeps {
  createRun(newRun: NewRun, waitOptions: WaitOptions): Promise<StartResult>;
}

async function prepareRun(deps: StartRunDeps, published: PublishedFlow, request: StartRequest): Promise<NewRun> {
  const { flow } = published;
  const { id, trigger, payload, instance, sourceEventId, principal, startAt, parent, labels } = request;
  const newRun: NewRun = {
    id: sourceEventId === undefined ? id : getSourceEventRunId(flow.name, request),
    published,
    trigger,
    payload,
    startAt,
    parent,
    labels: instance?.name ? { ...labels, instance: { name: instance.name, ...instance.labels } } : labels,
    instance: instance?.id,
    config: instance?.config,
    serializer: request.serializer,
  };
  if (flow.labels) newRun.searchLabels = await evaluateLabels(deps, flow, request);
  // The run is the only record of its source event, so a short retention must not let a redelivery start another run.
  // Nor may it remove the result before the parent run has read it.
  if (sourceEventId !== undefined || parent) newRun.minRetentionMs = DEDUPLICATION_WINDOW_MS;
  try {
    if (flow.concurrency || flow.trigger.type === 'schedule')
      newRun.concurrencyQueue = await resolveConcurrencyQueue(deps, flow, request);
    if (flow.throttle)
      newRun.throttle = { ...flow.throttle, key: await resolveGroup(deps, flow, request, flow.throttle.key) };
    const deduplicationKey =
      (flow.trigger.dedupe || request.idempotencyKey) && (await getDeduplicationKey(deps, flow, request));
    if (deduplicationKey) {
      newRun.id = await reserveRunId(
        deps,
        deriveId(flow.name, instance?.id, principal, deduplicationKey),
        request.canReplaceRun,
      );
      newRun.minRetentionMs = DEDUPLICATION_WINDOW_MS;
    }
  } catch (error) {
    if (!(error instanceof FlowError)) throw error;
    newRun.failureCause = { code: error.code, message: error.message };
  }
  if (request.storeFiles) {
    newRun.id ??= createId(deps.host.clock.now());
    newRun.trigger = await request.storeFiles(newRun.id);
    newRun.hasBlobs = true;
  }
  return newRun;
}

/** Adds the request to its `batch` or `debounce` buffer. Resolves to false if it must be stored as a failed run instead. */
async function bufferRequest(
  deps: StartRunDeps,
  request: StartRequest,
  newRun: NewRun & { id: string },
): Promise<boolean> {
  const { flow } = newRun.published;
  const { batch, debounce } = flow;
  const { key, timeout } = batch ?? debounce ?? {};
  const group = await resolveGroup(deps, flow, request, key).catch((error) => {
    if (!(error instanceof FlowError)) throw error;
    newRun.failureCause = { code: error.code, message: error.message };
  });
  if (!group || newRun.failureCause) {
    if (batch) Object.assign(newRun, createBatchInput(newRun, [newRun.payload]));
    return false;
  }
  const partition = BUFFER_PARTITION_PREFIX + deriveId(group);
  const policy: BufferPolicy = { partition, size: batch?.size, periodMs: debounce?.period, timeoutMs: timeout };
  await bufferMessage(deps, policy, newRun);
  return true;
}

/**
 * Starts the run for `request`, unless it has already been started. Under `batch` or `debounce`, a request from the
 * flow's own trigger is buffered, and the result's `id` then identifies the message and no run.
 */
export async function startRun(
  deps: StartRunDeps,
  request: StartRequest,
  waitOptions: WaitOptions,
  published?: PublishedFlow,
): Promise<StartResult> {
  const newRun = await prepareRun(deps, published ?? (await deps.catalog.loadFlow(request.catalogEntry)), request);
  const { batch, debounce, trigger } = newRun.published.flow;
  if ((batch || debounce) && request.trigger.type === trigger.type) {
    const identifiedRun = Object.assign(newRun, { id: newRun.id ?? createId(deps.host.clock.now()) });
    if (await bufferRequest(deps, request, identifiedRun)) return { id: identifiedRun.id };
  }
  return await deps.createRun(newRun, waitOptions);
}
