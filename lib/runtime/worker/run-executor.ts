import { getErrorMessage } from '../../flow/errors.ts';
import { UnreadableDataError } from '../../storage/codec.ts';
import { acquirePermitBeforeStoring, canAcquireBeforeStoring, ensureQueued } from '../admission/admit-run.ts';
import { removePendingRun } from '../admission/pending-runs.ts';
import { isReopened } from '../control/messages.ts';
import { MAX_CRASHES, MAX_LOAD_ATTEMPTS } from '../journal/crash-limits.ts';
import type { ConcurrencyQueue, RunHead } from '../journal/head-format.ts';
import { Journal } from '../journal/journal.ts';
import { CLEAR_TTL_AGE_MS, generateCreationKey } from '../journal/layout.ts';
import type { ExecutorHandle } from '../journal/lookup.ts';
import { clearEntryTtls, getSafeExpiryTime, isExpired, purgeRun } from '../journal/retention.ts';
import { UNREADABLE_CODE } from '../journal/unreadable.ts';
import type { LoadedRun } from '../state/loaded-run.ts';
import type { FailureCause, NewRun, RunIdentity } from '../state/new-run.ts';
import { loadPlaceholderRun } from '../state/placeholder-run.ts';
import { initializeNewRun, loadStoredRun } from '../state/run-loader.ts';
import { unlistRunItems } from '../trash/index-rows.ts';
import { DuplicateRunError, SerializationError, StaleRunError } from './checkpoint-manager.ts';
import { Lease, LeaseLostError } from './lease.ts';
import type { ResultWaiter, ShutdownPhase } from './result-waiter.ts';
import type { RunLoopDeps } from './run-loop.ts';
import { RunLoop } from './run-loop.ts';

const CRASH_LOOP_FAILURE: FailureCause = {
  code: 'worker_crashed',
  message: `${MAX_CRASHES} consecutive workers crashed at this node, so the run may be the cause.`,
};
const LOAD_FAILURE: FailureCause = {
  code: 'worker_crashed',
  message: `${MAX_LOAD_ATTEMPTS} consecutive workers crashed or failed while loading the run. It may need more memory than they have.`,
};

function createTooLargeFailure({ message }: SerializationError): FailureCause {
  return {
    code: 'value_too_large',
    message: `A value created after this node is too large or too deeply nested to store (${message}).`,
  };
}

/** Owns one run, from creating it or acquiring its lease to releasing it. */
export class RunExecutor implements ExecutorHandle {
  readonly finished: Promise<void>;
  /** Set if the run responded and was released before its only row was stored. */
  deferredWrite: Promise<unknown> | undefined;
  private readonly deps: RunLoopDeps;
  private readonly runId: string;
  private readonly waiter: ResultWaiter;
  private readonly lease: Lease;
  private readonly stored: Promise<void>;
  private readonly resolveFinished: (lastWork?: Promise<void>) => void;
  private runLoop: RunLoop | undefined;
  private isTakeover = false;

  constructor(deps: RunLoopDeps, runId: string, waiter: ResultWaiter) {
    this.deps = deps;
    this.runId = runId;
    this.waiter = waiter;
    this.lease = new Lease(deps.host);
    ({ promise: this.stored, resolve: waiter.onStored } = Promise.withResolvers<void>());
    ({ promise: this.finished, resolve: this.resolveFinished } = Promise.withResolvers<void>());
  }

  /**
   * Call once the executor has been removed from `executors`. `finished` then waits for `lastWork`. This is a method
   * because V8 allocates a closure that is assigned to a property in the old generation, where it would keep the run's
   * values alive until the next full collection.
   */
  markFinished(lastWork?: Promise<void>): void {
    this.waiter.onStored?.();
    this.resolveFinished(lastWork);
  }

  waitUntilConsistent(): Promise<void> {
    return this.waiter.isFinishing ? Promise.race([this.finished, this.waiter.waitUntilContinued()]) : this.stored;
  }

  getInlineDeadline(): number | undefined {
    return this.lease.isHeld && !this.isTakeover ? (this.waiter.deadline ?? Number.POSITIVE_INFINITY) : undefined;
  }

  get isAwaitingPermit(): boolean {
    return this.runLoop?.isAwaitingPermit ?? false;
  }

  notifyNewMessages(): void {
    this.runLoop?.notifyNewMessages();
  }

  setShutdownPhase(phase: ShutdownPhase): void {
    this.waiter.shutdownPhase = phase;
    this.notifyNewMessages();
  }

  /** Rejects if the run could not be stored. Resolves to false if another request had already stored it. */
  createRun(newRun: NewRun): Promise<boolean> {
    const { host } = this.deps;
    const createdAt = host.clock.now();
    const identity = { id: this.runId, createdAt, creationKey: generateCreationKey(this.runId, createdAt) };
    return canAcquireBeforeStoring(host, newRun)
      ? this.createRunWithPermit(identity, newRun)
      : this.executeNewRun(identity, newRun, false);
  }

  /** The run is initialized after its wait, so that its objects are not promoted to the old generation meanwhile. */
  private async createRunWithPermit(identity: RunIdentity, newRun: NewRun): Promise<boolean> {
    const { deps, waiter } = this;
    const queue = newRun.concurrencyQueue as ConcurrencyQueue;
    const canWaitInMemory = waiter.waitFor === 'release' && !waiter.shutdownPhase;
    try {
      return await this.executeNewRun(
        identity,
        newRun,
        await acquirePermitBeforeStoring(deps, identity, queue, canWaitInMemory),
      );
    } finally {
      removePendingRun(deps.host, queue, identity.id);
    }
  }

  private async executeNewRun(identity: RunIdentity, newRun: NewRun, hasPermit: boolean): Promise<boolean> {
    const loadedRun = initializeNewRun(this.deps, identity, newRun);
    if (hasPermit) loadedRun.grantPermit();
    try {
      await loadedRun.environment.loadSecretsIfNeeded(loadedRun.environment.flow);
      await this.executeRunLoop(loadedRun);
    } catch (error) {
      const isDuplicate = error instanceof DuplicateRunError;
      if ((isDuplicate || loadedRun.summary) && !this.waiter.isReleased) await ensureQueued(this.deps, newRun);
      if (isDuplicate) return false;
      if (loadedRun.summary) await this.recoverFromError(error);
      else if (error instanceof SerializationError && !newRun.failureCause)
        return this.executeNewRun(identity, { ...newRun, failureCause: createTooLargeFailure(error) }, hasPermit);
      else throw error;
    } finally {
      this.deferredWrite ??= loadedRun.journal.deferredWrite;
    }
    return true;
  }

  /** Never rejects: a run that could not be advanced stays due, and the sweep retries it. */
  async resumeRun(force: boolean, failureCause?: FailureCause): Promise<void> {
    this.waiter.onStored?.();
    let hasStoredFailure = (): boolean => false;
    try {
      const journal = await Journal.open(this.deps.host, this.runId);
      if (journal?.head.status === 'queued' && !this.lease.canAcquire(journal.head, force))
        await this.interruptQueueing(journal);
      if (!journal || !this.lease.canAcquire(journal.head, force)) return;
      if (isExpired(journal)) return await this.purgeIfSafe(journal);
      if (this.waiter.waitFor === 'release' && !this.waiter.acquireSlot(journal.head.metadata.flow)) return;
      const wasAbandoned = journal.head.owner !== undefined;
      this.isTakeover ||= wasAbandoned;
      if (!(await this.acquireLease(journal, force))) return;
      this.lease.startRenewal(journal, () => this.notifyNewMessages());
      const loadedRun = await this.loadRun(journal, failureCause).catch((error) =>
        this.replaceUnreadableRun(journal, error),
      );
      // The previous executor may have written blobs for a checkpoint that it never stored.
      if (wasAbandoned) loadedRun.markHasBlobs();
      const loadedSummary = loadedRun.summary;
      hasStoredFailure = () => loadedRun.summary !== loadedSummary;
      await this.executeRunLoop(loadedRun);
    } catch (error) {
      await this.lease.stopRenewal();
      // After the failure is stored, a retry from the trash may meet the same error again.
      await this.recoverFromError(error, hasStoredFailure() ? undefined : failureCause);
    }
  }

  /**
   * A permit can be granted to a run whose executor has joined the wait list and has yet to release the run. Reserving
   * the next sequence number prevents that release, so the executor requests its permit again.
   */
  private async interruptQueueing(journal: Journal): Promise<void> {
    await journal.readTail();
    await journal.updateHead((head) =>
      head.owner && head.status === 'queued' && head.seq <= journal.seq ? { ...head, seq: journal.seq + 1 } : undefined,
    );
  }

  /**
   * After long downtime, an overdue run may be about to repeat the `enqueue` that started this run, whose head is all
   * that prevents a duplicate. This run stays due meanwhile.
   */
  private async purgeIfSafe(journal: Journal): Promise<void> {
    const { deps } = this;
    const { retainUntil, trashExpiresAt } = journal.head;
    if (deps.host.ownsStorage && ((retainUntil ?? trashExpiresAt) as number) > (await getSafeExpiryTime(deps.host)))
      return;
    if (trashExpiresAt !== undefined) await unlistRunItems(journal);
    await purgeRun(journal);
  }

  private async recoverFromError(error: unknown, failureCause?: FailureCause): Promise<void> {
    this.waiter.onContinued();
    if (error instanceof StaleRunError) return this.resumeRun(false);
    if (error instanceof SerializationError && !failureCause)
      return this.resumeRun(false, createTooLargeFailure(error));
    if (error instanceof LeaseLostError) return;
    this.deps.host.log.write(
      'error',
      `The run was interrupted by an error, and will be resumed: ${getErrorMessage(error)}`,
      {
        runId: this.runId,
      },
    );
  }

  private async acquireLease(journal: Journal, force: boolean): Promise<boolean> {
    const { lease } = this;
    const now = this.deps.host.clock.now();
    const isTtlCleared =
      journal.head.areTtlsCleared || now - journal.head.metadata.createdAt >= CLEAR_TTL_AGE_MS || undefined;
    if (isTtlCleared && !journal.head.areTtlsCleared) await clearEntryTtls(journal);
    const isTakeover = ![undefined, lease.owner].includes(journal.head.owner) && !force;
    const nodeCount = isTakeover ? (await journal.readTail()).checkpoint.content.summary.nodeCount : undefined;
    const getUpdatedCrashes = ({ crashes }: RunHead): RunHead['crashes'] =>
      nodeCount === undefined
        ? crashes
        : { count: crashes?.nodeCount === nodeCount ? crashes.count + 1 : 1, nodeCount };
    return journal.updateHead((head) => {
      if (!lease.canAcquire(head, force)) return undefined;
      const isResuming =
        head.status === 'queued' || (head.summary.content.resumesAt ?? Number.POSITIVE_INFINITY) <= now;
      return {
        ...head,
        ...lease.headFields,
        areTtlsCleared: isTtlCleared,
        crashes: getUpdatedCrashes(head),
        status: isResuming ? 'running' : head.status,
      };
    });
  }

  private async loadRun(journal: Journal, failureCause: FailureCause | undefined): Promise<LoadedRun> {
    const { catalog } = this.deps;
    const { crashes } = journal.head;
    if (crashes && crashes.count >= MAX_LOAD_ATTEMPTS) {
      const tail = await journal.readTail();
      const { graph, summary } = tail.checkpoint.content;
      const hasPlaceholder = summary.placeholderFirstId && !isReopened(tail);
      if (graph && !hasPlaceholder && crashes.nodeCount === summary.nodeCount)
        return loadPlaceholderRun(this.deps, journal, tail, LOAD_FAILURE);
    }
    const [loadedRun] = await Promise.all([
      loadStoredRun(this.deps, journal),
      catalog.isCacheFresh || catalog.refresh(),
    ]);
    const { run } = loadedRun.engine;
    const isCrashLooping = crashes && crashes.count >= MAX_CRASHES && crashes.nodeCount === run.progress.nodeCount;
    if (failureCause || isCrashLooping) loadedRun.scheduleFailure(failureCause ?? CRASH_LOOP_FAILURE);
    return loadedRun;
  }

  /** Rethrows any `error` that another attempt at loading might not meet. */
  private async replaceUnreadableRun(journal: Journal, error: unknown): Promise<LoadedRun> {
    if (!(error instanceof UnreadableDataError)) throw error;
    const message = `The run cannot be loaded. ${error.message} Restore the data and retry, or drop this item.`;
    return loadPlaceholderRun(this.deps, journal, await journal.readTail(), { code: UNREADABLE_CODE, message });
  }

  private async executeRunLoop(loadedRun: LoadedRun): Promise<void> {
    this.runLoop = new RunLoop(this.deps, loadedRun, this.lease, this.waiter);
    // A control message may have arrived while the run was being loaded.
    if (loadedRun.summary && this.deps.host.ownsStorage) this.runLoop.notifyNewMessages();
    const { runLoop } = this;
    const { tracing } = this.deps.host;
    try {
      // Whatever woke this run may belong to another trace.
      await (tracing?.runInContext(tracing.getRunTraceparent(loadedRun.tracedRun), () => runLoop.runUntilReleased()) ??
        runLoop.runUntilReleased());
    } finally {
      // The `executors` Map retains its old backing tables for a while, and with them everything that an executor still
      // references.
      this.runLoop = undefined;
      await this.lease.stopRenewal();
    }
  }
}
