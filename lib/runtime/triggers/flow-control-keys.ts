import type { CompiledFlow } from '../../flow/compiled.ts';
import { stringifyValue } from '../../flow/json.ts';
import type { Template } from '../../flow/scope.ts';
import { deriveCachedId } from '../../util/ids.ts';
import type { CatalogDeps } from '../catalog/catalog.ts';
import type { ConcurrencyQueue } from '../journal/head-format.ts';
import { evaluateForRequest, type StartRequest } from './start-request.ts';

/** Names the group of runs that share the value of a flow control `key`. Each instance has its own groups. */
export async function resolveGroup(
  deps: CatalogDeps,
  flow: CompiledFlow,
  request: StartRequest,
  key?: Template,
): Promise<string> {
  const value = key && (await evaluateForRequest(deps, flow, key, request));
  const owner = `${request.catalogEntry.variantOf ?? flow.name} ${request.instance?.id ?? ''}`;
  return `flow ${owner} ${value === undefined || value === null ? null : deriveCachedId(stringifyValue(value))}`;
}

export async function resolveConcurrencyQueue(
  deps: CatalogDeps,
  flow: CompiledFlow,
  request: StartRequest,
): Promise<ConcurrencyQueue | undefined> {
  const { trigger, concurrency } = flow;
  // These runs conflict only because they could not execute earlier, so none of them is skipped.
  const mustWait = request.isBackfill || deps.catalog.isPaused(flow.name);
  const overlap = trigger.type === 'schedule' && request.trigger.type === 'schedule' ? trigger.overlap : 'allow';
  if (overlap !== 'allow' || (request.isBackfill && !concurrency))
    return { key: await resolveGroup(deps, flow, request), limit: 1, skip: overlap === 'skip' && !mustWait };
  if (!concurrency) return undefined;
  const { key, limit, ordered, onConflict } = concurrency;
  return {
    key: await resolveGroup(deps, flow, request, key),
    limit,
    ordered,
    skip: (onConflict === 'skip' && !mustWait) || undefined,
    cancelsOlder: (onConflict === 'cancel' && !request.isBackfill) || undefined,
  };
}
