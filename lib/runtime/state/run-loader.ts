import type { Token } from '../../engine/entities.ts';
import { createRun, haltRun } from '../../engine/lifecycle.ts';
import { restoreRun } from '../../engine/restore.ts';
import { Run } from '../../engine/run.ts';
import type { EndpointResponse } from '../../flow/commands.ts';
import type { Resources } from '../../flow/context.ts';
import type { ErrorValue } from '../../flow/errors.ts';
import type { JsonObject } from '../../flow/json.ts';
import { resolveDeferred } from '../../flow/scope.ts';
import type { CatalogDeps } from '../catalog/catalog.ts';
import { isReopened } from '../control/messages.ts';
import { CheckpointEncoder } from '../journal/checkpoint-encoder.ts';
import { CredentialTracker } from '../journal/credential-tracker.ts';
import { deserializeGraph, fetchGraph } from '../journal/entity-graph.ts';
import type { Checkpoint, RuntimeState, Sequenced } from '../journal/format.ts';
import type { RunHead, RunMetadata } from '../journal/head-format.ts';
import { Journal } from '../journal/journal.ts';
import type { ControlMessage } from '../journal/message-format.ts';
import { LenientValueReader, ValueReader } from '../journal/value-reader.ts';
import { RunEnvironment } from './engine-environment.ts';
import { LoadedRun } from './loaded-run.ts';
import type { NewRun, RunIdentity } from './new-run.ts';

/** Stores nothing: the run's first checkpoint does that. */
export function initializeNewRun(
  deps: CatalogDeps & Resources,
  { id, createdAt, creationKey }: RunIdentity,
  newRun: NewRun,
): LoadedRun {
  const { published, instance, indexNames, labels, concurrencyQueue, parent } = newRun;
  const metadata: RunMetadata = {
    flow: published.flow.name,
    instance,
    createdAt,
    creationKey,
    retentionMs: Math.max(deps.settings.retention, newRun.minRetentionMs ?? 0),
    trigger: null,
    config: undefined,
    indexNames: indexNames,
    labels,
    searchLabels: newRun.searchLabels,
    concurrencyQueue,
    throttle: newRun.throttle,
    traceparent: deps.host.tracing?.getTraceparent(),
    parent,
    caller: newRun.caller,
    test: newRun.test,
  };
  const journal = new Journal(deps.host, id, { metadata: metadata } as RunHead);
  newRun.onJournal?.(journal);
  const encoder = new CheckpointEncoder(journal, newRun.serializer);
  metadata.trigger = encoder.values.toRef(newRun.trigger);
  metadata.config = newRun.config && encoder.values.toRef(newRun.config);
  const runtimeState: RuntimeState = { release: published.release, hasBlobs: newRun.hasBlobs };
  const environment = new RunEnvironment(deps, journal, published.flow, runtimeState, newRun.trigger, newRun.config);
  const run = createRun(environment, newRun.payload, newRun.startAt);
  if (newRun.failureCause) haltRun(run, newRun.failureCause.code, newRun.failureCause.message);
  return new LoadedRun({
    journal,
    encoder,
    credentials: new CredentialTracker(deps.settings.redact),
    environment,
    runtimeState: runtimeState,
    version: published.version,
    run,
  });
}

export type VersionUpgrade = NonNullable<Extract<ControlMessage, { type: 'retry' }>['upgrade']>;

/**
 * Loads a run as of its last checkpoint. Throws an IncompatibleVersionError if it cannot continue with `upgrade`, or
 * with an upgrade that a control message requests.
 */
export async function loadStoredRun(
  deps: CatalogDeps & Resources,
  journal: Journal,
  upgrade?: VersionUpgrade,
): Promise<LoadedRun> {
  const checkpoints: Sequenced<Checkpoint>[] = [];
  let tail = await journal.readTail(checkpoints);
  const lastCheckpoint = tail.checkpoint;
  const skipsPlaceholder = lastCheckpoint.content.summary.placeholderFirstId && (upgrade || isReopened(tail));
  if (skipsPlaceholder) {
    checkpoints.length = 0;
    tail = await journal.readTail(checkpoints, true);
  }
  const { seq, content: checkpoint } = tail.checkpoint;
  const pendingMessages = tail.messages.map(({ content }) => content);
  const effectiveUpgrade =
    upgrade ?? pendingMessages.flatMap((message) => (message.type === 'retry' && message.upgrade) || []).at(-1);
  const version = effectiveUpgrade?.version ?? checkpoint.summary.version;
  // A placeholder's runtime state may be an estimate, so these two fields come from the run's own checkpoint.
  const { release, signalToken } = checkpoint.runtimeState;
  const runtimeState = {
    ...lastCheckpoint.content.runtimeState,
    signalToken,
    release: effectiveUpgrade?.release ?? release,
  };

  const encoder = new CheckpointEncoder(journal);
  // A terminal run executes nothing, and must release its permit even if its output is unreadable.
  const Reader = checkpoint.graph ? ValueReader : LenientValueReader;
  const values = new Reader(journal, (value, valueSeq, index) =>
    encoder.values.registerLocation(value, valueSeq, index),
  );
  for (const storedCheckpoint of checkpoints) values.cacheCheckpoint(storedCheckpoint);
  const { metadata } = journal.head;
  // The trigger and config may be the values that no executor can load.
  const isResumable = checkpoint.graph && !checkpoint.summary.placeholderFirstId;
  const [flow, graph, trigger, config, output, error, reply] = await Promise.all([
    deps.catalog.versions.loadFlow(version),
    checkpoint.graph && fetchGraph(checkpoints, values),
    isResumable ? values.read(metadata.trigger, 0) : {},
    isResumable ? values.read(metadata.config, 0) : undefined,
    values.read(checkpoint.summary.output, seq),
    values.read(checkpoint.summary.error, seq),
    values.read(checkpoint.summary.reply, seq),
  ]);

  const environment = new RunEnvironment(
    deps,
    journal,
    flow,
    runtimeState,
    trigger as JsonObject,
    config as JsonObject | undefined,
  );
  await environment.loadSecretsIfNeeded(flow);
  const run = new Run(environment);
  Object.assign(run, {
    progress: checkpoint.progress,
    output,
    error: error as ErrorValue | undefined,
    reply: reply as EndpointResponse | undefined,
  });
  // Only a snapshot can follow the checkpoints of a placeholder run.
  encoder.run = skipsPlaceholder ? undefined : run;
  encoder.entriesSinceSnapshot = checkpoints.length;
  let interruptedCalls: Token[] = [];
  if (graph) {
    const { frame, roots } = await resolveDeferred(() => deserializeGraph(graph, environment, encoder.epoch));
    run.frame = frame;
    interruptedCalls = restoreRun(run, roots);
  }
  const loadedRun = new LoadedRun({
    journal,
    encoder,
    credentials: new CredentialTracker(deps.settings.redact, values.credentials),
    environment,
    runtimeState: runtimeState,
    version,
    run,
    summary: { seq: lastCheckpoint.seq, content: lastCheckpoint.content.summary },
    pendingMessages,
    interruptedCalls,
    placeholderFirstId: checkpoint.summary.placeholderFirstId,
  });
  if (skipsPlaceholder) loadedRun.restoreAfterPlaceholder(lastCheckpoint.content.progress.nextId);
  return loadedRun;
}
