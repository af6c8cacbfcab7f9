import type { Host } from '../../ports/host.ts';
import type { StoredRecord } from '../../storage/records.ts';
import type { Permits, QueueEntry } from './queue-rows.ts';

// With `ownsStorage`, a concurrency queue changes only through this process's commits, so each can start from what the
// previous one wrote. A commit removes the snapshot first, so that one that fails leaves none behind.

const MAX_CACHED_QUEUES = 1000;

export interface QueueSnapshot {
  permits: StoredRecord<Permits> | undefined;
  /** The front of the wait list, which may have more rows. */
  firstWaiters: QueueEntry[];
}

/** By partition. */
const snapshotsByHost = new WeakMap<Host, Map<string, QueueSnapshot>>();

export function getQueueSnapshot(host: Host, partition: string): QueueSnapshot | undefined {
  return snapshotsByHost.get(host)?.get(partition);
}

export function removeQueueSnapshot(host: Host, partition: string): void {
  snapshotsByHost.get(host)?.delete(partition);
}

export function saveQueueSnapshot(host: Host, partition: string, snapshot: QueueSnapshot): void {
  // The row of a queue with no holder may expire.
  if (!host.ownsStorage || !snapshot.permits?.value.holders.length) return;
  const snapshots = snapshotsByHost.getOrInsertComputed(host, () => new Map());
  if (snapshots.size >= MAX_CACHED_QUEUES) snapshots.clear();
  snapshots.set(partition, snapshot);
}
