import type { Host } from '../../ports/host.ts';
import { getLeaseDurationMs } from '../../storage/due-index.ts';
import { createEtag } from '../../util/ids.ts';
import type { RunHead } from '../journal/head-format.ts';
import type { Journal } from '../journal/journal.ts';

const RENEWAL_INTERVAL_MS = 15_000;
/**
 * An executor stops this long before its lease expires, since the clock of the executor that takes over may be ahead.
 */
export const CLOCK_SKEW_MS = 5000;

/** Another executor holds the run's lease, or may hold it by now. */
export class LeaseLostError extends Error {}

/**
 * An executor's claim on a run. It prevents duplicate work; the journal's correctness comes from the fence on each
 * append. On a host with `ownsStorage`, any other lease belongs to a dead process.
 */
export class Lease {
  readonly owner = createEtag();
  private readonly host: Host;
  private heldUntil = Number.POSITIVE_INFINITY;
  private cancelTimer: (() => void) | undefined;
  private pendingRenewal: Promise<unknown> | undefined;

  constructor(host: Host) {
    this.host = host;
  }

  canAcquire({ owner, status, dueAt = Number.POSITIVE_INFINITY }: RunHead, force: boolean): boolean {
    return (
      dueAt <= this.host.clock.now() ||
      // Granting a permit does not write the run's head.
      (status === 'queued' && owner === undefined) ||
      (owner !== undefined && (force || this.host.ownsStorage || owner === this.owner))
    );
  }

  /** The head fields that record this lease. */
  get headFields(): Pick<RunHead, 'owner' | 'dueAt'> {
    return { owner: this.owner, dueAt: this.host.clock.now() + getLeaseDurationMs(this.host) };
  }

  /** Periodically renews the lease recorded in the journal's head, until `stopRenewal`. */
  startRenewal(journal: Journal, onRenewal: () => void): void {
    if (this.host.ownsStorage) return;
    this.heldUntil = journal.head.owner === this.owner ? (journal.head.dueAt as number) - CLOCK_SKEW_MS : 0;
    this.cancelTimer = this.host.clock.scheduleAfter(RENEWAL_INTERVAL_MS, () => {
      const renewal = journal.updateHead((head) =>
        head.owner === this.owner ? { ...head, ...this.headFields } : undefined,
      );
      // A failed renewal is retried at the next interval, for as long as the lease lasts.
      this.pendingRenewal = renewal
        .catch(() => {})
        .then(() => {
          this.startRenewal(journal, onRenewal);
          onRenewal();
        });
    });
  }

  get isHeld(): boolean {
    return this.host.clock.now() < this.heldUntil;
  }

  /** Call before each write and each side effect. */
  assertHeld(): void {
    if (!this.isHeld) throw new LeaseLostError();
  }

  /** If this returns a promise, it must be awaited before the head is written. */
  stopRenewal(): Promise<void> | undefined {
    this.cancelTimer?.();
    return this.pendingRenewal?.then(() => this.cancelTimer?.());
  }
}
