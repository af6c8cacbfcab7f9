import type { Token } from '../../engine/entities.ts';
import { completeIfIdle, enforceDeadline } from '../../engine/lifecycle.ts';
import type { Run } from '../../engine/run.ts';
import { END_STATUSES, isEndedState } from '../../engine/run-state.ts';
import { resumeDueTokens } from '../../engine/suspension.ts';
import type { Clock } from '../../ports/clock.ts';
import { advanceAdmission, tryClaimGrantedPermit } from '../admission/admit-run.ts';
import { getPermitWaitEnd } from '../admission/in-memory-wait.ts';
import { findPausingFlow } from '../admission/pause.ts';
import { archiveSignalsIfDue } from '../journal/signal-archive.ts';
import { createLogMasker } from '../queries/run-maskers.ts';
import type { LoadedRun } from '../state/loaded-run.ts';
import type { RunStatus } from '../status.ts';
import { CheckpointManager, StaleRunError } from './checkpoint-manager.ts';
import { DeadlineTracker } from './deadline-tracker.ts';
import type { FinalizationDeps } from './finalization.ts';
import type { IdleTracker } from './idle-tracker.ts';
import { canOverlapCheckpoint, followsSideEffect, InFlightOperations, isRead } from './in-flight-operations.ts';
import type { Lease } from './lease.ts';
import { getNextPhase, type LoopPhase, type PhaseOutcome } from './loop-phases.ts';
import type { NodeContextDeps } from './node-context.ts';
import type { ResultWaiter } from './result-waiter.ts';
import { tryCompensateOnTimeLimit, tryHaltOnTimeLimit } from './time-limit.ts';

export interface RunLoopDeps extends FinalizationDeps, NodeContextDeps {
  readonly idleTracker: IdleTracker;
}

/**
 * Pure work yields to other runs at this interval, and checks the clock at least every MAX_MOVES_PER_CLOCK_CHECK moves.
 */
const TIME_SLICE_MS = 4;
const MAX_MOVES_PER_CLOCK_CHECK = 32;
/**
 * If control messages come from other processes, an executor that is waiting in memory polls for them at this interval.
 */
const MESSAGE_POLL_INTERVAL_MS = 250;

/** A phase returns a promise only if it has to wait, so that a run of pure nodes costs few microtasks. */
type PhaseResult<Phase extends LoopPhase> = PhaseOutcome<Phase> | Promise<PhaseOutcome<Phase>>;

/** Executes one loaded run until it is released. `loop-phases.ts` defines the order of the phases implemented here. */
export class RunLoop {
  private static readonly PHASE_HANDLERS: { [Phase in LoopPhase]: (loop: RunLoop) => PhaseResult<Phase> } = {
    receiving: (loop) => loop.receiveEvents(),
    executing: (loop) => loop.executeTokens(),
    yielding: (loop) => loop.yieldToOtherRuns(),
    awaitingResults: (loop) => loop.awaitResults(loop.loadedRun.engine.launchCalls()),
    draining: (loop) => loop.awaitResults([]),
    idle: (loop) => loop.handleIdle(),
    sleeping: (loop) => loop.waitInMemory(),
    timingOut: (loop) => loop.haltOnTimeLimit(),
    queueing: (loop) => loop.releaseRun('queued'),
    suspending: (loop) => loop.releaseRun(getSuspendedStatus(loop.run)),
    handingOff: (loop) => loop.handOffRun(),
  };

  /** While true, `notifyNewMessages` is certain to make the loop read its messages and request its permit again. */
  isAwaitingPermit = false;
  private readonly deps: RunLoopDeps;
  private readonly clock: Clock;
  private readonly loadedRun: LoadedRun;
  private readonly lease: Lease;
  readonly waiter: ResultWaiter;
  private readonly checkpoints: CheckpointManager;
  readonly inFlight: InFlightOperations;
  readonly deadlines: DeadlineTracker;
  private interruptSleep: (() => void) | undefined;
  /** Set by `notifyNewMessages`, in any phase. */
  private mayHaveMessages = false;

  constructor(deps: RunLoopDeps, loadedRun: LoadedRun, lease: Lease, waiter: ResultWaiter) {
    this.deps = deps;
    this.clock = deps.host.clock;
    this.loadedRun = loadedRun;
    this.lease = lease;
    this.waiter = waiter;
    this.checkpoints = new CheckpointManager(deps, loadedRun, lease, () => this.notifyNewMessages());
    // Results that arrive in the same event loop iteration share a checkpoint.
    this.inFlight = new InFlightOperations(deps, loadedRun, lease, () =>
      this.clock.scheduleAfter(0, () => this.interruptSleep?.()),
    );
    this.deadlines = new DeadlineTracker(deps.host, waiter, loadedRun.journal.head.metadata.createdAt);
  }

  private get run(): Run {
    return this.loadedRun.engine.run;
  }

  /** A run that is not stored yet has no journal to read. */
  private get shouldReadMessages(): boolean {
    return this.mayHaveMessages && this.loadedRun.summary !== undefined;
  }

  notifyNewMessages(): void {
    this.mayHaveMessages = true;
    this.interruptSleep?.();
  }

  /** Resolves once the executor has released the run. */
  async runUntilReleased(): Promise<void> {
    try {
      for (let phase: LoopPhase | 'released' = 'receiving'; phase !== 'released';) {
        const result: unknown = RunLoop.PHASE_HANDLERS[phase](this);
        phase = getNextPhase(phase, (result instanceof Promise ? await result : result) as PhaseOutcome<LoopPhase>);
      }
    } finally {
      this.inFlight.abortAll();
      if (this.inFlight.runRequests.size > 0) await Promise.allSettled(this.inFlight.runRequests);
    }
  }

  private receiveEvents(): PhaseResult<'receiving'> {
    if (this.waiter.isFinishing) this.waiter.onContinued();
    const archiving = archiveSignalsIfDue(this.loadedRun.journal, this.loadedRun.encoder.values, this.run);
    if (archiving) return archiving.then(() => this.receiveEvents());
    // Finding a cancel only when the next checkpoint conflicts with it would discard these results and repeat their calls.
    if (this.run.progress.isCompensable && this.inFlight.hasResults && !this.deps.host.ownsStorage)
      this.mayHaveMessages = true;
    if (!this.shouldReadMessages) return this.applyEvents();
    this.mayHaveMessages = false;
    return this.checkpoints.readControlMessages().then(() => this.applyEvents());
  }

  private applyEvents(): PhaseOutcome<'receiving'> {
    const { loadedRun, inFlight } = this;
    // A message may reopen the run, and only a reload restarts the operations that were aborted.
    if (loadedRun.hasPendingMessages && inFlight.isAborted) throw new StaleRunError();
    if (inFlight.applyResults() || loadedRun.hasPendingMessages) this.checkpoints.markDirty();
    loadedRun.applyPendingMessages();
    if (loadedRun.environment.deadlineAt !== undefined && !inFlight.isAborted && !loadedRun.placeholderFirstId)
      enforceDeadline(this.run, this.clock.now());
    const { state } = this.run;
    if (state.name === 'restarting' && inFlight.count === 0) this.restartIfDue(state.restartAt);
    const { run } = this;
    if (run.timers.length > 0 && run.isExecuting) resumeDueTokens(run, this.clock.now());
    if (loadedRun.needsPermit) return 'needsPermit';
    loadedRun.recoverInterruptedWork();
    const isStarting = run.progress.nodeCount === 0 && run.ready.first && inFlight.count === 0;
    return isStarting && this.isPaused ? 'needsPermit' : 'ready';
  }

  /** Whether the run may neither start nor make a call, because of a pause or the rate of a resume. */
  private get isPaused(): boolean {
    return findPausingFlow(this.deps.catalog, this.loadedRun) !== undefined && this.run.isExecuting;
  }

  /** An endpoint's client cannot wait for `restartAt`, so its run restarts early and fails with `time_limit`. */
  private restartIfDue(restartAt: number): void {
    const isDue = restartAt <= this.clock.now();
    if (!isDue && !this.waiter.isAwaitingResponse(this.run)) return;
    this.loadedRun.beginNextAttempt();
    if (!isDue) tryHaltOnTimeLimit(this.run, this);
  }

  private executeTokens(): PhaseResult<'executing'> {
    const isPreempted = this.runTimeSlice();
    const { catalog } = this.deps;
    // Only a fresh catalog shows whether a call's flow has been paused.
    const needsCatalog = this.run.calls.length > 0 && !catalog.isCacheFresh;
    const hasLogs = this.run.logs.length > 0;
    if (!hasLogs && !needsCatalog) return this.scheduleWork(isPreempted);
    return Promise.all([hasLogs && this.writeLogs(), needsCatalog && catalog.refresh()]).then(() =>
      this.scheduleWork(isPreempted),
    );
  }

  /** Returns true if the time slice ended before the pure work did. */
  private runTimeSlice(): boolean {
    const { clock, run } = this;
    if (!run.isExecuting) return false;
    const sliceEnd = clock.getElapsedMs() + TIME_SLICE_MS;
    // One move may be a script that outlasts the whole slice, so the clock checks start close together.
    for (let moves = 1; this.loadedRun.engine.advance(moves); moves = Math.min(moves * 2, MAX_MOVES_PER_CLOCK_CHECK))
      if (clock.getElapsedMs() >= sliceEnd) return run.isExecuting;
    return false;
  }

  private async writeLogs(): Promise<void> {
    const { log } = this.deps.host;
    const masker = await createLogMasker(this.deps, this.loadedRun);
    const { runId, flow } = this.loadedRun.environment;
    for (const { level, message, node } of this.run.logs.splice(0))
      log.write(level, masker.maskText(message), { runId, flow: flow.name, node });
  }

  /** Starts the deferred tasks that the time slice queued, and decides what follows the slice. */
  private scheduleWork(isPreempted: boolean): PhaseOutcome<'executing'> {
    const { run, inFlight, deadlines } = this;
    if (run.hasCancelledCalls) inFlight.abortCancelledCalls();
    if (deadlines.updateRemainingTimeMs(run) <= 0 && (isPreempted || this.hasOperations)) return 'timeLimit';
    if (!deadlines.shouldHandOff(run)) {
      inFlight.startDeferredTasks();
      if (run.calls.length > 0 && this.isPaused) return inFlight.count > 0 ? 'mustDrain' : 'paused';
      if (isPreempted) return 'preempted';
      return this.hasOperations ? 'blocked' : 'outOfWork';
    }
    // A side effect's result is stored only once its `output` and `assign` have been evaluated.
    if (run.deferredTasks.some(followsSideEffect)) inFlight.startDeferredTasks();
    if (inFlight.hasSideEffects && !deadlines.mustAbortCalls) return 'mustDrain';
    return isPreempted || this.hasOperations ? 'mustHandOff' : 'outOfWork';
  }

  /** Whether a call or a deferred task is in flight, or is queued and may start. */
  private get hasOperations(): boolean {
    const { run } = this;
    return this.inFlight.count > 0 || (run.isExecuting && run.calls.length + run.deferredTasks.length > 0);
  }

  private async yieldToOtherRuns(): Promise<'done'> {
    const calls = this.loadedRun.engine.launchCalls();
    if (this.needsCheckpoint(calls)) await this.checkpointAndStartCalls(calls);
    else this.startCalls(calls);
    await new Promise<void>((resolve) => this.clock.scheduleAfter(0, resolve));
    return 'done';
  }

  private async awaitResults(calls: Token[]): Promise<'done'> {
    const { run, inFlight, deadlines } = this;
    if (this.needsCheckpoint(calls)) await this.checkpointAndStartCalls(calls);
    else this.startCalls(calls);
    const isBudgetPaused =
      inFlight.isOnlyQueued || (!run.environment.flow.limits.isTimeExplicit && inFlight.hasExplicitTimeout);
    const sleepMs = deadlines.getSleepMs(run, isBudgetPaused);
    if (!inFlight.hasResults && !this.loadedRun.hasPendingMessages && !this.shouldReadMessages)
      await this.sleepUntilInterrupted((resolve) => this.clock.scheduleAfter(sleepMs, resolve));
    if (isBudgetPaused) deadlines.excludeElapsedTime();
    return 'done';
  }

  private needsCheckpoint(calls: Token[]): boolean {
    return !calls.every(isRead) || this.waiter.isAwaitingCheckpoint(this.run) || this.checkpoints.isCheckpointDue;
  }

  private startCalls(calls: Token[]): void {
    for (const token of calls) this.inFlight.startCall(token);
  }

  /** A side effect happens only after the checkpoint that holds its parameters is stored. */
  private async checkpointAndStartCalls(calls: Token[]): Promise<void> {
    const { checkpoints, loadedRun, inFlight } = this;
    const checkpoint = checkpoints.writeCheckpoint();
    for (const token of calls) if (canOverlapCheckpoint(token)) inFlight.startCall(token, checkpoint);
    await checkpoint;
    this.lease.assertHeld();
    for (const token of calls) if (!canOverlapCheckpoint(token)) inFlight.startCall(token);
    this.waiter.onCheckpoint(loadedRun);
    if (loadedRun.runtimeState.hasTrashRows) await checkpoints.syncTrashIndexIfDue();
  }

  private handleIdle(): PhaseOutcome<'idle'> {
    const { run } = this;
    if (!completeIfIdle(run)) return 'unblocked';
    if (run.hasEnded) return 'ended';
    if (run.state.name === 'restarting') return this.waiter.isAwaitingResponse(run) ? 'unblocked' : 'longWait';
    // Only an operator can continue a run that waits for nothing but a failed compensation.
    if (run.timers.length === 0 && !run.isListening) return 'longWait';
    return this.deadlines.classifyWait(run);
  }

  /** The wait does not count as running time. */
  private async waitInMemory(): Promise<'done'> {
    const { clock, checkpoints, deps, loadedRun, run } = this;
    const waitEnd = clock.now() + this.deadlines.getInMemoryWaitMs(run);
    if (checkpoints.hasChanges) {
      await checkpoints.writeCheckpoint();
      this.waiter.onCheckpoint(loadedRun);
    }
    const pollsForMessages = !deps.host.ownsStorage && run.isListening;
    const wakeAt = pollsForMessages ? Math.min(waitEnd, clock.now() + MESSAGE_POLL_INTERVAL_MS) : waitEnd;
    if (!loadedRun.hasPendingMessages && !this.mayHaveMessages) await this.sleepUntil(wakeAt);
    this.mayHaveMessages ||= pollsForMessages;
    this.deadlines.excludeElapsedTime();
    return 'done';
  }

  /**
   * Between two chunks of a spool, a run has no token to put in the trash. Aborting the load would end the run as if
   * it had no more items, so the load is awaited.
   */
  private async haltOnTimeLimit(): Promise<PhaseOutcome<'timingOut'>> {
    const { inFlight } = this;
    if (tryCompensateOnTimeLimit(this.run, this) || tryHaltOnTimeLimit(this.run, this) || !this.hasOperations)
      return 'done';
    inFlight.startDeferredTasks();
    if (!inFlight.hasResults) await this.sleepUntilInterrupted(() => () => {});
    inFlight.applyResults();
    return 'noToken';
  }

  private async handOffRun(): Promise<'released'> {
    this.inFlight.abortAll();
    // Only a reload restarts the aborted operations.
    if ((await this.releaseRun('running')) === 'interrupted') throw new StaleRunError();
    return 'released';
  }

  /** Writes the final checkpoint, finalizes and releases the run, unless a control message or admission interrupts that. */
  private async releaseRun(status: RunStatus): Promise<PhaseOutcome<'suspending'>> {
    const { checkpoints, loadedRun, waiter } = this;
    const isNewRun = !loadedRun.summary;
    waiter.onSuspending(loadedRun, status);
    const isReleased = await checkpoints.writeFinalCheckpoint(status, waiter.isReleased);
    waiter.onCheckpoint(loadedRun);
    if (isReleased) return 'released';
    if (loadedRun.hasPendingMessages) return 'interrupted';
    await checkpoints.finalize();
    if (status === 'queued' && (await this.requestAdmission(isNewRun))) {
      this.deadlines.excludeElapsedTime();
      return 'interrupted';
    }
    waiter.onFinalized(loadedRun);
    return (await checkpoints.releaseRun()) ? 'released' : 'interrupted';
  }

  /** Resolves to false if the run must be released to wait. */
  private async requestAdmission(isNewRun: boolean): Promise<boolean> {
    const { deps, loadedRun, waiter } = this;
    if (await advanceAdmission(deps, loadedRun, isNewRun)) return true;
    const waitEnd = isNewRun && !waiter.shutdownPhase ? getPermitWaitEnd(deps, loadedRun) : undefined;
    if (waitEnd === undefined) return false;
    waiter.release();
    this.isAwaitingPermit = true;
    if (!this.mayHaveMessages) await this.sleepUntil(waitEnd);
    this.isAwaitingPermit = false;
    if (!this.mayHaveMessages) return false;
    // A grant is the usual cause of this wake-up. A message is found when the next checkpoint conflicts with it.
    this.mayHaveMessages = false;
    if (!(await tryClaimGrantedPermit(deps.host, loadedRun))) this.mayHaveMessages = true;
    return true;
  }

  /** The local clock may skip ahead during this sleep. */
  private sleepUntil(time: number): Promise<void> {
    const sleep = this.sleepUntilInterrupted((resolve) => this.clock.scheduleAt(time, resolve));
    return this.deps.idleTracker.runUntracked(sleep);
  }

  /** `startTimer` returns the function that cancels its timer. A result or a control message also ends the sleep. */
  private async sleepUntilInterrupted(startTimer: (resolve: () => void) => () => void): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    const cancelTimer = startTimer(resolve);
    this.interruptSleep = resolve;
    await promise;
    cancelTimer();
    this.interruptSleep = undefined;
  }
}

/** Returns the status of a run that has no work to do now. */
function getSuspendedStatus({ state, cancelledScopes }: Run): RunStatus {
  if (isEndedState(state)) return END_STATUSES[state.name];
  if (cancelledScopes.size > 0) return 'compensating';
  return state.name === 'restarting' ? 'retry' : 'waiting';
}
