import type { CompiledFlow } from '../../flow/compiled.ts';
import type { Json, JsonObject } from '../../flow/json.ts';
import { resolveDeferred, type Template } from '../../flow/scope.ts';
import { createManualPayload } from '../../flow/trigger-payloads.ts';
import type { Host } from '../../ports/host.ts';
import type { CatalogDeps, CatalogEntry } from '../catalog/catalog.ts';
import { type FlowInstance, mergeConfig } from '../catalog/instances.ts';
import type { RunResult } from '../queries/results.ts';
import type { NewRun } from '../state/new-run.ts';

/** A request to start a run, from an HTTP request, a message, a tick, an event or a user. */
export interface StartRequest
  extends Pick<NewRun, 'id' | 'trigger' | 'payload' | 'startAt' | 'parent' | 'labels' | 'serializer'> {
  catalogEntry: CatalogEntry;
  instance?: Pick<FlowInstance, 'id' | 'config'> & Partial<FlowInstance>;
  /** Identifies the source event if it can be delivered twice: a message id, or a tick's time. */
  sourceEventId?: string;
  idempotencyKey?: string;
  /** Whether an earlier run with the same deduplication key and this `result` is replaced by a new run. */
  canReplaceRun?(result: RunResult): boolean;
  /** The tick is in the past, and its run must wait for those of earlier ticks. */
  isBackfill?: boolean;
  /** The API key or user that made the request. */
  principal?: string;
  /** Stores uploads under `runId`, and returns the trigger that refers to them. */
  storeFiles?(runId: string): Promise<JsonObject>;
}

/**
 * Creates the request for a manual start. A scheduled flow also gets `scheduledAt`, since it may use that as its
 * watermark.
 */
export function createManualRequest(
  { host }: { host: Host },
  catalogEntry: CatalogEntry,
  body: Json,
): Pick<StartRequest, 'catalogEntry' | 'trigger' | 'payload'> {
  const scheduleFields =
    catalogEntry.trigger.type === 'schedule'
      ? {
          scheduledAt: new Date(host.clock.now()).toISOString(),
        }
      : undefined;
  return { catalogEntry, ...createManualPayload(body, scheduleFields) };
}

/** Evaluates a flow-level expression for a start request. */
export async function evaluateForRequest(
  deps: CatalogDeps,
  flow: CompiledFlow,
  template: Template,
  { trigger, payload, instance }: RequestValues,
): Promise<Json | undefined> {
  const secrets = flow.readsSecrets ? await deps.host.secrets.getAll() : {};
  const empty: JsonObject = {};
  return await resolveDeferred((deferredResults) =>
    template({
      input: payload,
      trigger,
      secrets,
      config: mergeConfig(deps, instance?.config),
      now: () => deps.host.clock.now(),
      inputs: empty,
      steps: empty,
      vars: empty,
      run: { flow: flow.name, appUrl: deps.host.baseUrl },
      getStepOutput: () => undefined,
      log: () => {},
      deferredResults,
      index: undefined,
      result: undefined,
      item: undefined,
      timeoutMs: undefined,
    }),
  );
}

/** The parts of a request that expressions can read before its run exists. */
export type RequestValues = Pick<StartRequest, 'trigger' | 'payload'> & { instance?: { config?: JsonObject } };
