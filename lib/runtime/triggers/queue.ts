import { createNonRetryableError } from '../../flow/errors.ts';
import { findFileShapes, isFileReference, mayHoldFile } from '../../flow/file-reference.ts';
import { type Json, stringifyJson } from '../../flow/json.ts';
import { MAX_ATTRIBUTES, type MessageOptions } from '../../flow/message-options.ts';
import { createQueuePayload } from '../../flow/trigger-payloads.ts';
import { parseRunValue } from '../../flow/values.ts';
import { MAX_DELAY_MS, MAX_MESSAGE_BYTES } from '../../ports/queue.ts';
import { settleAllOrThrow } from '../../util/concurrency.ts';
import { createId } from '../../util/ids.ts';
import type { CatalogDeps, CatalogEntry } from '../catalog/catalog.ts';
import { listActiveInstances } from '../catalog/instances.ts';
import type { StartRunDeps, WaitOptions } from './start-run.ts';
import { startRun } from './start-run.ts';

/** The group of a FIFO message whose sender names none. */
const DEFAULT_GROUP_ID = 'default';

export interface QueueMessage extends MessageOptions {
  id: string;
  body: Json;
  /** Messages with the same key start one run. */
  key?: string;
  startAt?: number;
}

export function findConsumer({ catalog }: CatalogDeps, queue: string): Promise<CatalogEntry | undefined> {
  return catalog.find(({ trigger }) => trigger.type === 'queue' && trigger.queue === queue);
}

async function requireConsumer(deps: CatalogDeps, queue: string): Promise<CatalogEntry> {
  const catalogEntry = await findConsumer(deps, queue);
  if (!catalogEntry) throw createNonRetryableError('unknown_queue', `No flow consumes the queue "${queue}".`);
  return catalogEntry;
}

/** Returns `text` unchanged if it is not JSON, or is nested too deeply to be a value. */
export function parseMessageBody(text: string): Json {
  try {
    return parseRunValue(text.replace(/^\uFEFF/, ''));
  } catch {
    return text;
  }
}

/** Starts the queue's flow, or each active instance of it. */
export async function consumeMessage(
  deps: StartRunDeps,
  queue: string,
  { id, body, key, startAt, ...options }: QueueMessage,
  waitOptions: WaitOptions,
): Promise<void> {
  const catalogEntry = await requireConsumer(deps, queue);
  const instances = await listActiveInstances(deps, catalogEntry);
  // The message stays in its queue, and eventually the dead-letter queue, until an instance is active.
  if (instances.length === 0)
    throw createNonRetryableError(
      'no_instance',
      `The flow of the queue "${queue}" is a template with no active instance.`,
    );
  const request = {
    catalogEntry,
    ...createQueuePayload(body, id, options),
    sourceEventId: `message ${key ?? id}`,
    startAt,
  };
  // The next message of a group is delivered when this resolves, and only has to find this run in its queue.
  const wait =
    catalogEntry.trigger.fifo && deps.host.continuesAfterResponse ? ({ waitFor: 'stored' } as const) : waitOptions;
  await settleAllOrThrow(
    instances.map((instance) => startRun(deps, instance ? { ...request, instance } : request, wait)),
  );
}

/** Resolves to the message's id once it is stored. */
export async function enqueueMessage(
  deps: StartRunDeps,
  queue: string,
  body: Json,
  { key, delayMs = 0, groupId, attributes }: MessageOptions & { key?: string; delayMs?: number } = {},
): Promise<string> {
  const { host } = deps;
  const { fifo } = (await requireConsumer(deps, queue)).trigger;
  const traceparent = host.tracing?.getTraceparent();
  if (traceparent && Object.keys(attributes ?? {}).length < MAX_ATTRIBUTES) attributes = { traceparent, ...attributes };
  const text = stringifyJson(body);
  // A message is data, since outside producers send to the same queue, so it cannot carry a file reference.
  const holdsFile = mayHoldFile(text) && findFileShapes(body).some(isFileReference);
  const fitsQueue = !holdsFile && Buffer.byteLength(text) <= MAX_MESSAGE_BYTES;
  if (fifo) {
    if (!fitsQueue || delayMs > 0)
      throw createNonRetryableError(
        'invalid_message',
        `A message to the FIFO queue "${queue}" cannot have a delay, a file, or more than ${MAX_MESSAGE_BYTES} bytes.`,
      );
    return host.queue.send(queue, {
      body: text,
      key,
      groupId: groupId ?? DEFAULT_GROUP_ID,
      attributes,
      isOrdered: true,
    });
  }
  if (fitsQueue && delayMs <= MAX_DELAY_MS)
    return await host.queue.send(queue, { body: text, key, delayMs, groupId, attributes });
  // A message that exceeds the queue's size or delay limit is stored directly as its run.
  const now = host.clock.now();
  const id = key ?? createId(now);
  await consumeMessage(
    deps,
    queue,
    { id, body, key, groupId, attributes, startAt: now + delayMs },
    { waitFor: 'stored' },
  );
  return id;
}
