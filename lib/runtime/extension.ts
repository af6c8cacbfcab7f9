import type { Command } from '../flow/commands.ts';
import type { NodeContext, PureContext, Resources } from '../flow/context.ts';
import type { Json, JsonObject } from '../flow/json.ts';
import type { EffectNode, NodeDefinition } from '../flow/node.ts';
import type { QueueDelivery } from '../ports/queue.ts';
import type { Catalog } from './catalog/catalog.ts';
import type { FlowPublisher, InstanceClient } from './catalog-client.ts';
import type { RunClient, StoredRun } from './client.ts';
import type { RunStatus } from './status.ts';

/** A feature that is built on flows and runs. It is stateless: each callback receives the services of one runtime. */
export interface Extension {
  /** Added to every app's node registry. */
  nodes: NodeDefinition[];
  /** By the name of a built-in queue. A message may be delivered more than once. */
  queueConsumers?: Record<string, QueueConsumer>;
  /** By the name of a built-in flow. */
  runFinalizers?: Record<string, RunFinalizer>;
}

/** Everything that an extension may use. */
export interface ExtensionServices extends Resources {
  readonly runs: RunClient;
  readonly catalog: Catalog;
  readonly publisher: FlowPublisher;
  readonly instances: InstanceClient;
  /** Serves `request` in process, from the subset of the HTTP API that flows may call. */
  fetchInternalApi(request: Request): Promise<Response>;
}

export type QueueConsumer = (services: ExtensionServices, delivery: QueueDelivery) => Promise<void>;

export interface FinalizedRun {
  run: StoredRun;
  /** The status in the last checkpoint, which `run.status` may lag behind. */
  status: RunStatus;
  hasTrashItems: boolean;
}

export interface RunFinalizer {
  /**
   * Called at least once each time a run that has ended or has been in the trash stops executing. The run stays due, and
   * keeps its concurrency permit, until the call resolves. It may write blobs only for a run that has been in the trash.
   */
  finalize(services: ExtensionServices, finalizedRun: FinalizedRun): Promise<void>;
  /** If false, `finalize` may be skipped for a successful run with these `labels` that has never been in the trash. */
  isNeededOnSuccess(labels: JsonObject | undefined): boolean;
}

export interface ExtensionNodeContext<Params = unknown, Input = Json> extends NodeContext<Params, Input> {
  readonly services: ExtensionServices;
}

/** A node with side effects that uses the services. `Params` is the result of `compileParams`, or else of `params`. */
export interface ExtensionNode<Params, Input> extends Omit<EffectNode, 'compileParams' | 'run'> {
  compileParams?(rawParams: JsonObject): (ctx: PureContext) => Params | Command;
  run(ctx: ExtensionNodeContext<Params, Input>): unknown;
}

export function defineExtensionNode<Params extends JsonObject, Input extends Json = Json>(
  node: ExtensionNode<Params, Input>,
): NodeDefinition {
  return node;
}
