import type { Host } from '../../ports/host.ts';
import type { Row } from '../../ports/table.ts';
import { sleep } from '../../util/sleep.ts';

const BATCH_WINDOW_MS = 4;

const windowsByHost = new WeakMap<Host, Promise<unknown>>();

/**
 * Creates a row that has a new random key, and that no client waits for. The rows of one short window are written
 * together, so they share a flush.
 */
export function putDeferredRow(host: Host, row: Row): Promise<unknown> {
  const windowEnd = windowsByHost.getOrInsertComputed(host, () =>
    sleep(host, BATCH_WINDOW_MS).then(() => windowsByHost.delete(host)),
  );
  const write = windowEnd.then(() => host.table.put(row));
  // The write may fail before its caller awaits it, and an unhandled rejection ends the process.
  write.catch(() => {});
  return write;
}
