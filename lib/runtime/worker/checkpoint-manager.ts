import type { Run } from '../../engine/run.ts';
import { getNextTimerTime, limitToDeadline } from '../../engine/suspension.ts';
import { forEachInBatches, settleAllOrThrow } from '../../util/concurrency.ts';
import { sleep } from '../../util/sleep.ts';
import { leaveConcurrencyQueue } from '../admission/admit-run.ts';
import { sendWakeUp } from '../control/wake-ups.ts';
import type { EncodedCheckpoint } from '../journal/checkpoint-encoder.ts';
import { isControlMessage, type RunSummary, type Sequenced } from '../journal/format.ts';
import type { RunHead } from '../journal/head-format.ts';
import { Journal } from '../journal/journal.ts';
import { writeLabelRows } from '../journal/label-index.ts';
import type { LoadedRun } from '../state/loaded-run.ts';
import type { RunStatus } from '../status.ts';
import { readIndexedItemIds, syncTrashIndex, unlistRemovedItems } from '../trash/index-rows.ts';
import type { FinalizationDeps } from './finalization.ts';
import { canSealHead, finalizeRun, needsFinalization } from './finalization.ts';
import { type Lease, LeaseLostError } from './lease.ts';
import { logRunEnd } from './log-run-end.ts';
import { createReleasedHead, getResumeTime } from './released-head.ts';

/** The run in memory no longer matches its journal. */
export class StaleRunError extends Error {}
/** Another request with the same source event has created the run. */
export class DuplicateRunError extends Error {}
/** A value is too large or too deeply nested to store. */
export class SerializationError extends Error {}

const CHECKPOINT_INTERVAL_MS = 3000;
const CHECKPOINT_INTERVAL_STEPS = 5000;
const TRASH_SYNC_INTERVAL_MS = 1000;
const YIELD_CHECK_INTERVAL = 16;
/** Long enough to read the journal's tail and append to it. */
const YIELD_DURATION_MS = { ownedStorage: 30, sharedStorage: 250 };

/** Writes an executor's checkpoints, and the run's head when the executor releases the run. */
export class CheckpointManager {
  private readonly deps: FinalizationDeps;
  private readonly loadedRun: LoadedRun;
  private readonly lease: Lease;
  private readonly onMessage: () => void;
  private isDirty = false;
  /** In `clock.getElapsedMs()` time. */
  private lastCheckpointAt: number;
  private checkpointCount = 0;
  private yieldRequest: string | undefined;
  private indexedTrash: { items: Set<number>; at: number } | undefined;

  constructor(deps: FinalizationDeps, loadedRun: LoadedRun, lease: Lease, onMessage: () => void) {
    this.deps = deps;
    this.loadedRun = loadedRun;
    this.lease = lease;
    this.onMessage = onMessage;
    this.lastCheckpointAt = deps.host.clock.getElapsedMs();
  }

  /** Records a change that must be checkpointed immediately. */
  markDirty(): void {
    this.isDirty = true;
  }

  /** Whether a run that keeps executing needs a checkpoint now. */
  get isCheckpointDue(): boolean {
    const isIntervalReached =
      this.deps.host.clock.getElapsedMs() - this.lastCheckpointAt > CHECKPOINT_INTERVAL_MS ||
      this.loadedRun.engine.run.steps.length > CHECKPOINT_INTERVAL_STEPS;
    return this.isDirty || (isIntervalReached && this.hasChanges);
  }

  get hasChanges(): boolean {
    const { dirtyRoots, removedRoots, steps, ready } = this.loadedRun.engine.run;
    return (
      this.isDirty ||
      !this.loadedRun.summary ||
      dirtyRoots.size + removedRoots.length + steps.length > 0 ||
      ready.first?.isTracked === false
    );
  }

  /** Writes a checkpoint for a run that keeps executing. */
  async writeCheckpoint(): Promise<void> {
    if (++this.checkpointCount % YIELD_CHECK_INTERVAL === 0) await this.yieldIfRequested();
    const { journal } = this.loadedRun;
    const append = this.appendCheckpoint(this.encodeCheckpoint('running', undefined), false);
    const status = this.loadedRun.engine.run.scope ? 'compensating' : 'running';
    const isHeadStale =
      journal.head.status === 'queued' || (status === 'compensating' && journal.head.status === 'running');
    if (!isHeadStale) return await append;
    // The run was admitted, or began to compensate, without being released.
    const markRunning = (head: RunHead): RunHead | undefined =>
      head.owner === this.lease.owner ? { ...head, status } : undefined;
    await settleAllOrThrow([append, journal.updateHead(markRunning)]);
  }

  /** Lets operators see and retry failed items while the rest of the run continues. Call right after a checkpoint. */
  async syncTrashIndexIfDue(): Promise<void> {
    const now = this.deps.host.clock.getElapsedMs();
    if (this.indexedTrash && now - this.indexedTrash.at < TRASH_SYNC_INTERVAL_MS) return;
    this.indexedTrash = { items: this.indexedTrash?.items ?? (await readIndexedItemIds(this.loadedRun)), at: now };
    await syncTrashIndex(this.loadedRun, this.indexedTrash.items);
  }

  /**
   * Writes the last checkpoint before the run is released. Resolves to true if that write also released the run, as a
   * first checkpoint or a sealed head can.
   */
  async writeFinalCheckpoint(status: RunStatus, hasResponded: boolean): Promise<boolean> {
    const { loadedRun } = this;
    const { run } = loadedRun.engine;
    const isSuspended = status === 'waiting' || status === 'retry' || status === 'compensating';
    const throttledUntil = status === 'queued' ? loadedRun.runtimeState.throttledUntil : undefined;
    const resumesAt = isSuspended
      ? getNextResumeTime(run)
      : status === 'queued'
        ? limitToDeadline(run, throttledUntil)
        : undefined;
    const lastSummary = loadedRun.summary?.content;
    const needsCheckpoint =
      lastSummary?.status !== status ||
      lastSummary.resumesAt !== resumesAt ||
      loadedRun.journal.head.seq > loadedRun.journal.seq;
    if (!needsCheckpoint && !this.hasChanges) return false;
    const checkpoint = this.encodeCheckpoint(status, resumesAt, getUnlistedSteps(run) ?? lastSummary?.unlisted);
    if (await this.trySealHead(checkpoint)) return true;
    const releasesRun = !loadedRun.summary && status !== 'queued' && !needsFinalization(loadedRun);
    await this.appendCheckpoint(checkpoint, releasesRun, releasesRun && hasResponded);
    if (releasesRun)
      await (checkpoint.summary.endedAt === undefined
        ? this.scheduleWakeUp(checkpoint.summary)
        : logRunEnd(this.deps, loadedRun));
    return releasesRun;
  }

  finalize(): Promise<void> {
    this.indexedTrash = undefined;
    return finalizeRun(this.deps, this.loadedRun, this.loadedRun.summary as Sequenced<RunSummary>);
  }

  /** Resolves to false if a control message has been appended or reserved, so that the executor must continue. */
  async releaseRun(): Promise<boolean> {
    const { loadedRun, lease } = this;
    const { journal } = loadedRun;
    const summary = loadedRun.summary as Sequenced<RunSummary>;
    await lease.stopRenewal();
    const isReleased = await journal.updateHead((head) =>
      head.owner === lease.owner && head.seq <= summary.seq ? createReleasedHead(head, loadedRun, summary) : undefined,
    );
    if (isReleased) {
      await this.scheduleWakeUp(summary.content);
      return true;
    }
    if (journal.head.owner !== lease.owner || journal.head.seq <= summary.seq) throw new LeaseLostError();
    lease.startRenewal(journal, this.onMessage);
    await this.readControlMessages();
    return false;
  }

  /** Reads the entries that other writers have appended. `isAppending` means that a checkpoint is already encoded. */
  async readControlMessages(isAppending: boolean = false): Promise<void> {
    const { journal, placeholderFirstId } = this.loadedRun;
    for await (const { content } of journal.readForward(journal.seq + 1)) {
      // Work done without knowledge of a cancel or an upgrade must not be stored.
      if (!isControlMessage(content) || content.type === 'cancel') throw new StaleRunError();
      if (content.type === 'compensate' && isAppending) throw new StaleRunError();
      if (content.type === 'retry' && (content.upgrade || placeholderFirstId)) throw new StaleRunError();
      this.loadedRun.enqueueMessage(content);
    }
  }

  /**
   * An executor that checkpoints continuously always wins the next sequence number, which would starve a cancel or a
   * signal.
   */
  private async yieldIfRequested(): Promise<void> {
    const { host } = this.deps;
    const yieldRequest = (await Journal.open(host, this.loadedRun.journal.id))?.head.yieldRequest;
    if (yieldRequest === this.yieldRequest) return;
    this.yieldRequest = yieldRequest;
    await sleep(host, YIELD_DURATION_MS[host.ownsStorage ? 'ownedStorage' : 'sharedStorage']);
  }

  /** Ends and releases the run in one write of its head. Resolves to false if `checkpoint` must be appended instead. */
  private async trySealHead({ summary, text, blobs }: EncodedCheckpoint): Promise<boolean> {
    const { loadedRun, lease } = this;
    const { journal } = loadedRun;
    if (blobs.length > 0 || !journal.canSeal(lease.owner) || !canSealHead(this.deps, loadedRun, summary)) return false;
    await lease.stopRenewal();
    const head = createReleasedHead(journal.head, loadedRun, { seq: journal.seq + 1, content: summary });
    // A renewal may have read another writer's head.
    if (!journal.canSeal(lease.owner) || !(await journal.seal(text, head))) {
      lease.startRenewal(journal, this.onMessage);
      return false;
    }
    loadedRun.recordCheckpoint(summary);
    await logRunEnd(this.deps, loadedRun);
    if (head.metadata.concurrencyQueue) await leaveConcurrencyQueue(this.deps, loadedRun);
    return true;
  }

  private async scheduleWakeUp(summary: RunSummary): Promise<void> {
    const resumeTime = getResumeTime(summary);
    if (resumeTime !== undefined)
      await sendWakeUp(this.deps.host, {
        run: this.loadedRun.journal.id,
        at: resumeTime,
        flow: this.loadedRun.environment.flow.name,
      });
  }

  private encodeCheckpoint(
    status: RunStatus,
    resumesAt: number | undefined,
    unlisted?: RunSummary['unlisted'],
  ): EncodedCheckpoint {
    try {
      return this.loadedRun.encodeCheckpoint(status, resumesAt, unlisted);
    } catch (error) {
      throw error instanceof RangeError ? new SerializationError(error.message) : error;
    }
  }

  private async appendCheckpoint(
    { summary, text, blobs }: EncodedCheckpoint,
    releasesRun: boolean,
    defersWrite: boolean = false,
  ): Promise<void> {
    const { loadedRun, lease } = this;
    const { journal } = loadedRun;
    this.isDirty = false;
    if (blobs.length > 0) await forEachInBatches(blobs, (blob) => journal.writeBlob(blob.key, blob.text));
    if (loadedRun.summary) {
      if (loadedRun.runtimeState.hasTrashRows) await unlistRemovedItems(journal, loadedRun.takeRemovedItemIds());
      // A control message that took the sequence number does not invalidate the checkpoint, which records the last
      // entry its writer had read.
      for (lease.assertHeld(); !(await journal.append(text)); lease.assertHeld()) await this.readControlMessages(true);
    } else {
      const { searchLabels, creationKey } = journal.head.metadata;
      if (searchLabels) await writeLabelRows(journal, creationKey);
      const firstSummary = { seq: 0, content: summary };
      const head: RunHead = { metadata: journal.head.metadata, seq: 0, status: summary.status, summary: firstSummary };
      const createHead = (): RunHead =>
        releasesRun ? createReleasedHead(head, loadedRun, firstSummary) : { ...head, ...lease.headFields };
      if (!(await journal.create(text, createHead, defersWrite))) throw new DuplicateRunError();
      if (!releasesRun) lease.startRenewal(journal, this.onMessage);
    }
    loadedRun.recordCheckpoint(summary);
    this.lastCheckpointAt = this.deps.host.clock.getElapsedMs();
  }
}

function getNextResumeTime(run: Run): number | undefined {
  return run.state.name === 'restarting' ? limitToDeadline(run, run.state.restartAt) : getNextTimerTime(run);
}

function getUnlistedSteps({ stepCounters }: Run): RunSummary['unlisted'] {
  return stepCounters.size > 0
    ? [...stepCounters.values()].map(({ flow, node, count }) => ({ flow, node, count }))
    : undefined;
}
