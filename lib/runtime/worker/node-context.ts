import { createDatabase } from '../../data/collections/database.ts';
import type { Token } from '../../engine/entities.ts';
import { getTokenInputs } from '../../engine/evaluation-context.ts';
import { type Command, createCommand, ResultCode, type Spool, type SpooledItem } from '../../flow/commands.ts';
import type { HttpRequest, HttpResponse, Resources } from '../../flow/context.ts';
import type { Database } from '../../flow/database.ts';
import { cloneWithFileMarks } from '../../flow/file-reference.ts';
import type { Json, JsonObject } from '../../flow/json.ts';
import type { MessageOptions } from '../../flow/message-options.ts';
import type { EffectNode } from '../../flow/node.ts';
import type { StatusRange } from '../../flow/retry.ts';
import type { Settings } from '../../flow/settings.ts';
import { sendHttpRequest } from '../../integrations/http/send.ts';
import type { Host } from '../../ports/host.ts';
import { createRandomName } from '../../util/ids.ts';
import type { ExtensionNodeContext, ExtensionServices } from '../extension.ts';
import { writeSpool } from '../journal/spool.ts';
import type { LoadedRun } from '../state/loaded-run.ts';
import { enqueueMessage } from '../triggers/queue.ts';
import type { StartRunDeps } from '../triggers/start-run.ts';
import type { Lease } from './lease.ts';

export interface NodeContextDeps extends Resources, StartRunDeps {
  readonly extensionServices: ExtensionServices;
}

interface RunRequestTracker {
  /** Keeps the executor from finishing before `request`, which may write to another run, has settled. */
  trackRunRequest(request: Promise<unknown>): Promise<unknown>;
}

const DEFAULT_TIMEOUT_MS = 10_000;
const MAX_LOG_LINES = 1000;
const MAX_LOG_CHARS = 10_000;

export function getTimeoutMs({ node, task }: Token): number {
  return (
    task?.computed?.timeout ?? node.timeoutMs ?? (node.definition as EffectNode).defaultTimeoutMs ?? DEFAULT_TIMEOUT_MS
  );
}

/** What the executor knows about a call that it starts. */
export interface CallLaunch {
  /** The write of the checkpoint that holds the call's parameters, if it is in flight. */
  checkpoint: Promise<void> | undefined;
  /** No executor has started this step before. */
  isFirst: boolean;
  lease: Lease;
}

/** The context passed to a node for one attempt of a side effect. */
export class CallContext implements ExtensionNodeContext<JsonObject> {
  readonly services: ExtensionServices;
  readonly host: Host;
  readonly settings: Settings;
  readonly params: JsonObject;
  readonly rawParams: JsonObject;
  readonly input: Json;
  readonly inputs: JsonObject;
  readonly runId: string;
  readonly idempotencyKey: string;
  readonly attempt: number;
  readonly timeoutMs: number;
  readonly controller = new AbortController();
  logs: string[] | undefined;
  private readonly deps: NodeContextDeps;
  private readonly loadedRun: LoadedRun;
  private readonly tracker: RunRequestTracker;
  private readonly launch: CallLaunch;
  private enqueueCount = 0;
  private database: Database | undefined;

  constructor(
    deps: NodeContextDeps,
    loadedRun: LoadedRun,
    token: Token,
    tracker: RunRequestTracker,
    launch: CallLaunch,
  ) {
    const { node, task } = token;
    const sharedValues = { params: task?.params ?? {}, input: token.value, inputs: getTokenInputs(token) };
    // Values are shared between branches, and a custom node may mutate its arguments.
    const nodeValues = (node.definition as EffectNode).returnsJson ? sharedValues : cloneWithFileMarks(sharedValues);
    this.deps = deps;
    this.services = deps.extensionServices;
    this.loadedRun = loadedRun;
    this.launch = launch;
    this.tracker = tracker;
    this.host = deps.host;
    this.settings = deps.settings;
    this.params = nodeValues.params;
    this.rawParams = node.rawParams;
    this.input = nodeValues.input;
    this.inputs = nodeValues.inputs;
    this.runId = loadedRun.journal.id;
    this.idempotencyKey = `${loadedRun.journal.id}-${token.id}`;
    this.attempt = (task?.failures ?? 0) + 1;
    this.timeoutMs = getTimeoutMs(token);
  }

  get db(): Database {
    this.database ??= createDatabase(this);
    return this.database;
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  get hasBeenInTrash(): boolean {
    return this.loadedRun.runtimeState.hasTrashRows ?? false;
  }

  /** Another attempt starts only after this one is aborted, or after its executor's lease has expired. */
  isOnlyAttempt(): boolean {
    return this.launch.isFirst && this.launch.lease.isHeld && !this.signal.aborted;
  }

  async waitForCheckpoint(): Promise<void> {
    if (!this.launch.checkpoint) return;
    await this.launch.checkpoint;
    this.launch.lease.assertHeld();
  }

  log(line: string): void {
    this.logs ??= [];
    if (this.logs.length < MAX_LOG_LINES) this.logs.push(String(line).slice(0, MAX_LOG_CHARS));
  }

  send(
    request: HttpRequest,
    codes?: (number | StatusRange)[],
    delay?: number,
    maxHops?: number,
  ): Promise<HttpResponse> {
    return sendHttpRequest(this, request, codes, delay, maxHops);
  }

  setStopProcess(code: ResultCode, reason: string = 'The node stopped this message.'): Command<never> {
    return createCommand({ do: 'stop', reason: String(reason), failed: code === ResultCode.STOP_AND_FAILED });
  }

  async enqueue(queue: string, body: Json, delayMs?: number, options?: MessageOptions): Promise<void> {
    const key = `${this.idempotencyKey}-${this.enqueueCount++}`;
    await this.tracker.trackRunRequest(enqueueMessage(this.deps, queue, body, { ...options, key, delayMs }));
  }

  createRunFileKey(): string {
    return this.createBlobKey('files');
  }

  spool(items: AsyncIterable<SpooledItem>): Promise<Spool> {
    return writeSpool(this.host, `${this.createBlobKey('items')}/`, items);
  }

  private createBlobKey(directory: string): string {
    this.loadedRun.markHasBlobs();
    return `${this.loadedRun.journal.blobPrefix}${directory}/${createRandomName()}`;
  }
}
