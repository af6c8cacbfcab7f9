import { mergeSmallBatches } from '../../engine/accumulators.ts';
import { getStrandedJoins, hasUncompensatedSteps, isCompensated } from '../../engine/lifecycle.ts';
import type { Run, Step } from '../../engine/run.ts';
import { isEndedState } from '../../engine/run-state.ts';
import { type Json, stringifyStoredJson } from '../../flow/json.ts';
import type { ValueSerializer } from '../../flow/value-serializer.ts';
import { encodeGraph } from './entity-graph.ts';
import {
  APPENDED_KEYS,
  appendJsonMember,
  encodeCheckpointFields,
  type RunSummary,
  type RuntimeState,
  type StepRecord,
  type ValueRef,
} from './format.ts';
import type { Journal } from './journal.ts';
import { ValueWriter } from './value-writer.ts';

/**
 * A snapshot is taken after this many entries, or twice the run's root count if that is larger, so that its amortized
 * cost per entry is constant.
 */
const SNAPSHOT_INTERVAL_ENTRIES = 200;
/** A run that suspends will be loaded again, and loading reads back to the last snapshot. */
const SNAPSHOT_INTERVAL_ON_SUSPEND = 16;
const SNAPSHOT_INTERVAL_CHARS = 16 * 1024 * 1024;
/** Above this size in one entry, large values that only the history of pure steps refers to are omitted. */
const MAX_HISTORY_CHARS = 16 * 1024 * 1024;
export const OMITTED_VALUE = '(too large to keep)';

export interface EncodedCheckpoint {
  summary: RunSummary;
  text: string;
  /** The part of `text` that holds the run's values. */
  valuesText: string;
  blobs: { key: string; text: string }[];
  /** This entry has blobs, or an earlier entry was stored as a blob. */
  hasBlobs: boolean;
}

/** Encodes a run's changes since its last checkpoint as the next journal entry. */
export class CheckpointEncoder {
  readonly values: ValueWriter;
  epoch = 1;
  entriesSinceSnapshot = 0;
  charsSinceSnapshot = 0;
  /** The `Run` from which the last checkpoint was encoded. A different `Run` requires a snapshot. */
  run: Run | undefined;
  private readonly journal: Journal;

  constructor(journal: Journal, serializer?: ValueSerializer) {
    this.journal = journal;
    this.values = new ValueWriter(`${journal.blobPrefix}values/`, serializer);
  }

  /** Throws a RangeError if a value is too large or too deep to store. */
  encodeCheckpoint(
    run: Run,
    runtimeState: Readonly<RuntimeState>,
    summaryFields: Pick<RunSummary, 'status' | 'version' | 'resumesAt' | 'unlisted' | 'placeholderFirstId'>,
  ): EncodedCheckpoint {
    const { values, journal } = this;
    const { progress } = run;
    const isTerminal = run.hasEnded && run.trash.size === 0 && !hasUncompensatedSteps(run);
    const isSnapshot =
      isTerminal ||
      this.beginSnapshotIfDue(
        run,
        summaryFields.status === 'running' ? SNAPSHOT_INTERVAL_ENTRIES : SNAPSHOT_INTERVAL_ON_SUSPEND,
      );
    const graph = isTerminal ? undefined : encodeGraph(run, values, this.epoch, isSnapshot);
    const stranded = getStrandedJoins(run);
    if (isTerminal && stranded.length > 0) progress.stranded = stranded;
    const toRef = (value: Json | undefined): ValueRef | undefined =>
      value === undefined ? undefined : values.toRef(value);
    const summary: RunSummary = {
      status: summaryFields.status,
      version: summaryFields.version,
      at: run.environment.now(),
      nodeCount: progress.nodeCount,
      resumesAt: summaryFields.resumesAt,
      endedAt: isEndedState(run.state) ? run.state.endedAt : undefined,
      output: toRef(run.output),
      error: toRef(run.error),
      reply: toRef(run.reply),
      responseStatus: progress.responseStatus,
      stranded: stranded.length > 0 ? stranded : undefined,
      unlisted: summaryFields.unlisted,
      isCompensated: isCompensated(run) || undefined,
      placeholderFirstId: summaryFields.placeholderFirstId,
    };
    const steps = run.steps.map((step) => this.encodeStep(step, run, summary.at));
    run.steps = [];

    const { entryValues } = values;
    const hasBlobs = entryValues.blobs.length > 0 || journal.hasSpilled;
    const fields = encodeCheckpointFields({
      summary,
      runtimeState: hasBlobs ? { ...runtimeState, hasBlobs } : runtimeState,
      lastReadSeq: journal.seq,
      progress,
      snapshot: isSnapshot || undefined,
      graph,
      steps,
    });
    const valuesText = entryValues.text;
    let text = appendJsonMember(stringifyStoredJson(fields), APPENDED_KEYS.values, valuesText);
    const secrets = findSecrets([text, ...entryValues.blobs.map((blob) => blob.text)], run.environment.secrets);
    if (secrets.length > 0) text = appendJsonMember(text, APPENDED_KEYS.secrets, stringifyStoredJson(secrets));
    this.entriesSinceSnapshot++;
    this.charsSinceSnapshot += text.length + entryValues.largeValueChars;
    return { summary, text, valuesText, blobs: entryValues.blobs, hasBlobs };
  }

  private beginSnapshotIfDue(run: Run, intervalEntries: number): boolean {
    const isIntervalReached = this.entriesSinceSnapshot >= Math.max(intervalEntries, 2 * run.roots.size);
    if (run === this.run && !isIntervalReached && this.charsSinceSnapshot < SNAPSHOT_INTERVAL_CHARS) return false;
    if (this.run) this.values.rotateLocations();
    this.run = run;
    this.epoch++;
    this.entriesSinceSnapshot = this.charsSinceSnapshot = 0;
    mergeSmallBatches(run);
    return true;
  }

  private encodeStep(step: Step, { environment }: Run, now: number): StepRecord {
    const { values } = this;
    const omitsLargeValues = values.entryValues.largeValueChars > MAX_HISTORY_CHARS && !step.isAlwaysRecorded;
    const toRef = (value: Json): ValueRef =>
      values.toRef(omitsLargeValues && values.isNewAndLarge(value) ? OMITTED_VALUE : value);
    const record: StepRecord = [
      step.node,
      toRef(step.input),
      toRef(step.output),
      now - step.startedAt,
      step.durationMs,
    ];
    const flow = step.flow === environment.flow.name ? undefined : step.flow;
    const port = step.port === 'out' ? undefined : step.port;
    if (
      flow ||
      port ||
      step.attempt > 1 ||
      step.index !== undefined ||
      step.error ||
      step.logs ||
      step.isCancelled ||
      step.assignment
    ) {
      const attempt = step.attempt > 1 ? step.attempt : undefined;
      record.push({
        flow,
        attempt,
        index: step.index,
        port,
        error: step.error && values.toRef(step.error),
        logs: step.logs && values.toRef(step.logs),
        cancelled: step.isCancelled,
        vars: step.assignment && toRef(step.assignment.vars),
      });
    }
    return record;
  }
}

function findSecrets(texts: string[], secrets: Run['environment']['secrets']): string[] {
  return (Object.values(secrets) as string[]).filter((secret) => {
    const escaped = JSON.stringify(secret).slice(1, -1);
    return texts.some((text) => text.includes(escaped) || text.includes(encodeURIComponent(secret)));
  });
}
