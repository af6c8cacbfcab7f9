import { FlowError } from '../../flow/errors.ts';
import type { Host } from '../../ports/host.ts';
import { acquirePermit, acquirePermitOrSuspend, delayPermits } from '../rate-limit/limiter.ts';
import type { Connection, ConnectionId } from './store.ts';

/** The rate-limited connections that this process has received a response from. */
const warmByHost = new WeakMap<Host, Set<ConnectionId>>();

/**
 * Runs `call` within the connection's rate limit. Over the limit, the step `suspendKey` is suspended. Without
 * `suspendKey`, waits up to half the time to `deadline`, which is on the `clock.getElapsedMs()` scale.
 */
export function withRateLimit<Result>(
  host: Host,
  connection: Connection | undefined,
  suspendKey: string | undefined,
  deadline: number,
  call: () => Promise<Result>,
): Promise<Result> {
  const rateLimit = connection?.rateLimit;
  return rateLimit ? callWithPermit(host, connection, rateLimit, suspendKey, deadline, call) : call();
}

async function callWithPermit<Result>(
  host: Host,
  { id, name }: Connection,
  rateLimit: NonNullable<Connection['rateLimit']>,
  suspendKey: string | undefined,
  deadline: number,
  call: () => Promise<Result>,
): Promise<Result> {
  const key = `connection/${id}`;
  const warm = warmByHost.getOrInsertComputed(host, () => new Set());
  const isCold = !warm.has(id);
  const since = host.clock.now();

  if (suspendKey) {
    await acquirePermitOrSuspend(host, key, rateLimit, suspendKey);
  } else {
    const afterMs = await acquirePermit(host, key, rateLimit, Math.max(0, deadline - host.clock.getElapsedMs()) / 2);
    const message = `The rateLimit of the connection "${name}" has no permit available within this call's timeout.`;
    if (afterMs > 0) throw new FlowError('rate_limited', message, { retryHints: { retryAfterMs: afterMs } });
  }

  const result = await call();
  if (isCold) {
    // First requests arrive late, after loading the HTTP client and a handshake, so the next window must start later
    // too.
    warm.add(id);
    // The request has been sent, so a failure to record the delay must not fail it.
    await delayPermits(host, key, rateLimit, since).catch(() => warm.delete(id));
  }
  return result;
}
