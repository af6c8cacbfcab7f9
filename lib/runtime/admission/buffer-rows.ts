import { type Json, type JsonObject, stringifyStoredJson } from '../../flow/json.ts';
import type { Host } from '../../ports/host.ts';
import type { Key } from '../../ports/table.ts';
import { encodeStored, readJsonBlob } from '../../storage/codec.ts';
import { createDueIndexKey } from '../../storage/due-index.ts';
import { pointerStore, type RecordDraft, RecordStore } from '../../storage/records.ts';
import { createArrayCodec, defineCodec } from '../../storage/shape-codec.ts';
import { createRandomName } from '../../util/ids.ts';
import { concurrencyQueueCodec, throttleCodec } from '../journal/head-format.ts';
import { CLEAR_TTL_MARGIN_MS } from '../journal/layout.ts';
import type { NewRun } from '../state/new-run.ts';

// A buffer holds the messages of one `batch` or `debounce` key. It is one partition: a row for each message, and one row
// that lists the windows. Each window becomes one run.

export const BUFFER_PARTITION_PREFIX = 'buffer/';
const DAY_MS = 86_400_000;
/** A character takes up to three bytes of a row. */
const MAX_INLINE_MESSAGE_CHARS = 100_000;

export interface BufferPolicy {
  /** The partition of the key's buffer. */
  partition: string;
  /** Set for a batch. */
  size?: number;
  /** Set for a debounce. */
  periodMs?: number;
  timeoutMs?: number;
}

/** The run that a message would have started by itself. */
export interface BufferedMessage
  extends Pick<NewRun, 'instance' | 'config' | 'labels' | 'searchLabels' | 'concurrencyQueue' | 'throttle'> {
  /** The same for each delivery of the message. */
  id: string;
  policy: BufferPolicy;
  version: string;
  release: string;
  trigger: JsonObject;
  /** Unset if it is `trigger.body`. */
  payload?: Json;
}

/** Refers to a stored message. */
export interface WindowItem {
  id: string;
  /** Unique to one delivery. */
  storageKey: string;
  charCount: number;
}

export interface BufferWindow {
  runId: string;
  /** A `delay` window holds one message until it is due, and then adds it to its key's buffer. */
  type: 'batch' | 'debounce' | 'delay';
  openedAt: number;
  dueAt: number;
  /** The items are final. */
  isClosed?: boolean;
  items: WindowItem[];
}

const messageCodec = defineCodec<BufferedMessage>({
  id: 'id',
  policy: [
    'policy',
    defineCodec({ partition: 'partition', size: 'size', periodMs: 'periodMs', timeoutMs: 'timeoutMs' }),
  ],
  version: 'version',
  release: 'release',
  trigger: 'trigger',
  payload: 'payload',
  instance: 'instance',
  config: 'config',
  labels: 'labels',
  searchLabels: 'searchLabels',
  concurrencyQueue: ['concurrencyQueue', concurrencyQueueCodec],
  throttle: ['throttle', throttleCodec],
});
const messageStore = new RecordStore(messageCodec);

export const windowsStore = new RecordStore(
  createArrayCodec(
    defineCodec<BufferWindow>({
      runId: 'runId',
      type: 'type',
      openedAt: 'openedAt',
      dueAt: 'dueAt',
      isClosed: 'isClosed',
      items: ['items', createArrayCodec(defineCodec({ id: 'id', storageKey: 'key', charCount: 'chars' }))],
    }),
  ),
);

export function getWindowsKey(partition: string): Key {
  return { partition, sort: 'windows' };
}

/** An empty row outlives any stalled writer, whose write is conditional on the etag that it read. */
export function createWindowsRecord(
  host: Host,
  partition: string,
  windows: BufferWindow[],
): RecordDraft<BufferWindow[]> {
  if (windows.length === 0) return { value: windows, expiresAt: host.clock.now() + DAY_MS };
  const dueAt = Math.min(...windows.map((window) => window.dueAt));
  return { value: windows, indexes: { due: createDueIndexKey(dueAt, partition) } };
}

function getMessageKey(partition: string, { storageKey }: WindowItem): Key {
  return { partition, sort: `message ${storageKey}` };
}

function getBlobKey({ storageKey, charCount }: WindowItem): string | undefined {
  return charCount > MAX_INLINE_MESSAGE_CHARS ? `buffers/${storageKey}` : undefined;
}

/** `neededUntil` is the latest due time of the message's window. The TTL removes a row that no window came to list. */
export async function storeMessage(
  host: Host,
  partition: string,
  message: BufferedMessage,
  neededUntil: number,
): Promise<WindowItem> {
  const text = stringifyStoredJson(messageCodec.encode(message));
  const item = { id: message.id, storageKey: createRandomName(), charCount: text.length };
  const blobKey = getBlobKey(item);
  const expiresAt = neededUntil + CLEAR_TTL_MARGIN_MS + DAY_MS;
  if (blobKey) await host.blobs.put(blobKey, await encodeStored(text, host.table.compressAbove));
  else await messageStore.put(host, getMessageKey(partition, item), { value: message, expiresAt });
  return item;
}

/** Resolves to undefined if another process has flushed the item's window. */
export async function readMessage(
  host: Host,
  partition: string,
  item: WindowItem,
): Promise<BufferedMessage | undefined> {
  const blobKey = getBlobKey(item);
  if (!blobKey) return (await messageStore.get(host, getMessageKey(partition, item)))?.value;
  return (await host.blobs.getInfo(blobKey)) && messageCodec.decode(await readJsonBlob(host.blobs, blobKey));
}

export async function deleteMessage(host: Host, partition: string, item: WindowItem): Promise<void> {
  const blobKey = getBlobKey(item);
  await (blobKey ? host.blobs.delete(blobKey) : host.table.delete(getMessageKey(partition, item)));
}

function getReceiptKey({ id }: WindowItem): Key {
  return { partition: `dedupe/${id}`, sort: 'buffered' };
}

/** A receipt identifies a redelivery of a message that no window lists any more. */
export async function writeReceipt(host: Host, item: WindowItem, expiresAt: number): Promise<void> {
  await pointerStore.put(host, getReceiptKey(item), { value: null, expiresAt });
}

export async function hasReceipt(host: Host, item: WindowItem): Promise<boolean> {
  return (await host.table.get(getReceiptKey(item))) !== undefined;
}
