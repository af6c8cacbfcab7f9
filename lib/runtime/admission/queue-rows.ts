import type { Host } from '../../ports/host.ts';
import type { Key } from '../../ports/table.ts';
import { createDueIndexKey } from '../../storage/due-index.ts';
import { type RecordDraft, RecordStore } from '../../storage/records.ts';
import { type Codec, createArrayCodec, defineCodec } from '../../storage/shape-codec.ts';
import { deriveCachedId, toSortableString } from '../../util/ids.ts';
import type { ConcurrencyQueue } from '../journal/head-format.ts';

// A concurrency queue is one partition: a row for each waiting run, sorted by priority and creation key, and the permit
// row, which lists the holders.

export const QUEUE_PARTITION_PREFIX = 'lane/';
export const PERMITS_SORT_KEY = '~holders';
const IDLE_QUEUE_TTL_MS = 86_400_000;
/** Without `ownsStorage`, most holders release their permit within this time, and so never need verifying. */
const VERIFICATION_DELAY_MS = 60_000;

/** The shortest time between two verifications of a holder whose permit is recorded. */
export const MIN_REVERIFICATION_INTERVAL_MS = 600_000;

/** A run's entry in a concurrency queue. A run that is reopened from the trash queues again with the next generation. */
export interface QueueEntry {
  run: string;
  generation: number;
  priority: number;
  creationKey: string;
}

export interface PermitHolder extends QueueEntry {
  /** When to check that the run still uses its permit. */
  verifyAt: number;
  /** The run's journal is known to record the permit, so `verifyAt` applies only while the run blocks another. */
  isRecorded?: boolean;
}

export interface Permits {
  holders: PermitHolder[];
  /** If false, the wait list is empty and need not be read. */
  hasWaiters: boolean;
  /** A run that could not wait was refused a permit since the last verification. */
  hasSkippedRun?: boolean;
  /** The limit of the last run that joined or left. */
  limit?: number;
}

const ENTRY_FIELDS = { run: 'run', generation: 'turn', priority: 'priority', creationKey: 'arrival' };
export const queueEntryCodec = defineCodec<QueueEntry>(ENTRY_FIELDS);
const holdersCodec = createArrayCodec(
  defineCodec<PermitHolder>({ ...ENTRY_FIELDS, verifyAt: 'verifyAt', isRecorded: 'recorded' }),
);
const currentPermitsCodec = defineCodec<Permits>({
  holders: ['holders', holdersCodec],
  hasWaiters: 'hasWaiters',
  hasSkippedRun: 'hasSkipped',
  limit: 'limit',
});

/** Format 1 stored only the array of holders. */
const permitsCodec: Codec<Permits> = {
  encode: currentPermitsCodec.encode,
  decode: (stored) =>
    Array.isArray(stored)
      ? { holders: holdersCodec.decode(stored).map((holder) => ({ ...holder, verifyAt: 0 })), hasWaiters: true }
      : currentPermitsCodec.decode(stored),
};

export const waiterStore = new RecordStore(queueEntryCodec);
export const permitsStore = new RecordStore(permitsCodec);

export function isSameEntry(left: QueueEntry, right: QueueEntry): boolean {
  return left.run === right.run && left.generation === right.generation && left.creationKey === right.creationKey;
}

export function getQueuePartition({ key }: ConcurrencyQueue): string {
  return QUEUE_PARTITION_PREFIX + deriveCachedId(key);
}

export function getPermitsKey(partition: string): Key {
  return { partition, sort: PERMITS_SORT_KEY };
}

export function getWaiterKey(partition: string, { run, generation, priority, creationKey }: QueueEntry): Key {
  return { partition, sort: `${toSortableString(priority)} ${creationKey} ${run} ${generation}` };
}

export async function readHolders(host: Host, partition: string): Promise<PermitHolder[]> {
  return (await permitsStore.get(host, getPermitsKey(partition)))?.value.holders ?? [];
}

export function getVerificationTime({ clock, ownsStorage }: Host): number {
  return clock.now() + (ownsStorage ? 0 : VERIFICATION_DELAY_MS);
}

/** The row is due while it has a holder to verify, or has waiters and no holder whose release would admit them. */
export function createPermitsRecord(host: Host, partition: string, permits: Permits): RecordDraft<Permits> {
  const { holders, hasWaiters, hasSkippedRun } = permits;
  if (holders.length === 0 && !hasWaiters) return { value: permits, expiresAt: host.clock.now() + IDLE_QUEUE_TTL_MS };
  const holdersToVerify = hasWaiters || hasSkippedRun ? holders : holders.filter(({ isRecorded }) => !isRecorded);
  const dueAt =
    holders.length === 0 ? getVerificationTime(host) : Math.min(...holdersToVerify.map(({ verifyAt }) => verifyAt));
  return { value: permits, indexes: Number.isFinite(dueAt) ? { due: createDueIndexKey(dueAt, partition) } : undefined };
}
