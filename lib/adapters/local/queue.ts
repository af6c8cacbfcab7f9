import { randomUUID } from 'node:crypto';
import type { Clock } from '../../ports/clock.ts';
import { checkMessage } from '../../ports/limits.ts';
import type { Logger } from '../../ports/log.ts';
import type { OutgoingMessage, Queue, QueueDelivery } from '../../ports/queue.ts';
import { ReschedulableTimer } from './clock.ts';
import type { LocalStore, WriteBatch } from './store.ts';
import { encodeTimeKey, getPrefixRange, KEY_PREFIX, splitTimeKey } from './store-keys.ts';

const MAX_HANDLERS = 256;
/** Up to this backlog, a queue keeps new messages in memory too, so that they need not be read back. */
const MAX_READY_CHARS = 1_000_000;
const MESSAGE_OVERHEAD_CHARS = 200;
const FIRST_BACKOFF_MS = 1000;
const MAX_BACKOFF_MS = 60_000;
const LAST_TIME_KEY = `${KEY_PREFIX.setting}queue-time`;

interface StoredMessage extends Omit<QueueDelivery, 'queue'> {
  failures: number;
  isOrdered?: boolean;
}

/** What is kept in memory for a queue that has messages. */
interface QueueState {
  name: string;
  /** Key prefix of the queue's messages, followed by the due time and the sequence number. */
  prefix: string;
  /** Every message with a lower key has been claimed. */
  cursor: string;
  /** Keys of messages that were claimed and are still stored. */
  claimedKeys: Set<string>;
  /** The claimed messages that wait for a handler, by key and in order. */
  readyMessages: Map<string, StoredMessage>;
  readyChars: number;
  activeHandlerCount: number;
  /** For each group of ordered messages, the handling of the last one claimed. */
  groupTails: Map<string | undefined, Promise<void>>;
  /** Due time of the first unclaimed message. */
  nextDueAt: number;
}

function getBackoffMs(failures: number): number {
  return Math.min(FIRST_BACKOFF_MS * 2 ** failures, MAX_BACKOFF_MS);
}

/** Whether a handler is left once the claimed messages have theirs. */
function hasFreeHandler({ activeHandlerCount, readyMessages }: QueueState): boolean {
  return activeHandlerCount + readyMessages.size < MAX_HANDLERS;
}

function getMessageSize({ body, attributes }: StoredMessage): number {
  return MESSAGE_OVERHEAD_CHARS + body.length + (attributes ? JSON.stringify(attributes).length : 0);
}

export class LocalQueue implements Queue {
  readonly #store: LocalStore;
  readonly #clock: Clock;
  readonly #log: Logger;
  readonly #timer: ReschedulableTimer;
  readonly #statesByQueue = new Map<string, QueueState>();
  /** How far the queue's time is ahead of the clock. */
  readonly #clockOffsetMs: number = 0;
  #savedTime = 0;
  #sequence = 0;
  #deliver: ((delivery: QueueDelivery) => Promise<void>) | undefined;
  #isDispatchScheduled = false;

  constructor(store: LocalStore, clock: Clock, log: Logger) {
    this.#store = store;
    this.#clock = clock;
    this.#log = log;
    this.#timer = new ReschedulableTimer(clock, () => this.#dispatchDueMessages());
    const range = getPrefixRange(KEY_PREFIX.message);
    for (let [key] = store.scanKeys(range); key; [key] = store.scanKeys(range)) {
      range.start = getPrefixRange(this.#getQueueState(key.slice(1, key.indexOf('\0'))).prefix).end;
    }
    // A restart may set the clock back. The queue resumes from its saved time, or its messages would be delayed by
    // the difference.
    if (this.#statesByQueue.size > 0)
      this.#clockOffsetMs = Math.max(Number(store.get(LAST_TIME_KEY) ?? 0) - clock.now(), 0);
  }

  async send(queue: string, message: OutgoingMessage): Promise<string> {
    checkMessage(message);
    return await this.#store.write((batch) => this.sendInBatch(batch, queue, message));
  }

  /** Sends a message together with the other changes of a batch. */
  sendInBatch(batch: WriteBatch, queue: string, { delayMs = 0, ...message }: OutgoingMessage): string {
    const id = randomUUID();
    this.#addMessage(batch, this.#getQueueState(queue), { id, ...message, failures: 0 }, delayMs);
    return id;
  }

  start(deliver: (delivery: QueueDelivery) => Promise<void>): void {
    this.#deliver = deliver;
    this.#scheduleDispatch();
  }

  /** In-flight messages stay stored and are redelivered after the next start. */
  stop(): void {
    this.#deliver = undefined;
    this.#timer.set(undefined);
  }

  #now(): number {
    return this.#clock.now() + this.#clockOffsetMs;
  }

  #getQueueState(name: string): QueueState {
    let state = this.#statesByQueue.get(name);
    if (!state) {
      const prefix = `${KEY_PREFIX.message}${name}\0`;
      state = {
        name,
        prefix,
        cursor: prefix,
        claimedKeys: new Set(),
        readyMessages: new Map(),
        readyChars: 0,
        activeHandlerCount: 0,
        groupTails: new Map(),
        nextDueAt: 0,
      };
      this.#statesByQueue.set(name, state);
    }
    return state;
  }

  #addMessage(batch: WriteBatch, state: QueueState, message: StoredMessage, delayMs: number): void {
    const dueAt = Math.ceil(this.#now() + delayMs);
    const key = state.prefix + encodeTimeKey(dueAt) + encodeTimeKey(this.#sequence++) + message.id.slice(0, 8);
    batch.set(key, JSON.stringify(message));
    if (!batch.changes.has(LAST_TIME_KEY)) this.#saveTime(batch);
    batch.afterFlush(() => {
      // A dispatch may have run since the batch became visible.
      if (state.claimedKeys.has(key)) return;
      const now = this.#now();
      const isFirstUnclaimed = dueAt <= now && now < state.nextDueAt;
      if (isFirstUnclaimed && state.readyChars < MAX_READY_CHARS) this.#claimMessage(state, key, message);
      else {
        if (key < state.cursor) state.cursor = key;
        state.nextDueAt = Math.min(state.nextDueAt, dueAt);
      }
      this.#scheduleDispatch();
    });
  }

  #saveTime(batch: WriteBatch): void {
    this.#savedTime = this.#now();
    batch.set(LAST_TIME_KEY, String(this.#savedTime));
  }

  #scheduleDispatch(): void {
    if (this.#isDispatchScheduled) return;
    this.#isDispatchScheduled = true;
    queueMicrotask(() => {
      this.#isDispatchScheduled = false;
      this.#dispatchDueMessages();
    });
  }

  #dispatchDueMessages(): void {
    const deliver = this.#deliver;
    if (!deliver) return;
    const now = this.#now();
    let earliest = Infinity;
    for (const state of this.#statesByQueue.values()) {
      if (state.nextDueAt <= now && hasFreeHandler(state)) this.#claimDueMessages(state, now);
      for (const [key, message] of state.readyMessages) {
        if (state.activeHandlerCount >= MAX_HANDLERS) break;
        state.readyMessages.delete(key);
        state.readyChars -= getMessageSize(message);
        state.activeHandlerCount++;
        void this.#handleMessage(state, key, message, deliver);
      }
      // A queue at `MAX_HANDLERS` needs no timer: the next handler to finish dispatches again.
      if (state.activeHandlerCount < MAX_HANDLERS) earliest = Math.min(earliest, state.nextDueAt);
    }
    this.#timer.set(earliest === Infinity ? undefined : earliest - this.#clockOffsetMs);
  }

  #claimMessage(state: QueueState, key: string, message: StoredMessage): void {
    state.claimedKeys.add(key);
    state.readyMessages.set(key, message);
    state.readyChars += getMessageSize(message);
  }

  #claimDueMessages(state: QueueState, now: number): void {
    let latest = 0;
    state.nextDueAt = Infinity;
    for (const { key, value } of this.#store.scanEntries({
      start: state.cursor,
      end: getPrefixRange(state.prefix).end,
    })) {
      state.cursor = key;
      if (state.claimedKeys.has(key)) continue;
      const [dueAt] = splitTimeKey(key, state.prefix);
      if (dueAt > now || !hasFreeHandler(state)) {
        state.nextDueAt = dueAt;
        break;
      }
      this.#claimMessage(state, key, JSON.parse(value.toString()));
      latest = dueAt;
    }
    // If this write is lost, a crash only makes these messages wait for their delay again.
    if (latest > this.#savedTime) this.#store.write((batch) => this.#saveTime(batch)).catch(() => {});
  }

  async #handleMessage(
    state: QueueState,
    key: string,
    message: StoredMessage,
    deliver: (delivery: QueueDelivery) => unknown,
  ): Promise<void> {
    const { failures, isOrdered, ...delivery } = message;
    let backoffMs: number | undefined;
    try {
      const queueDelivery = { queue: state.name, ...delivery };
      await (isOrdered ? this.#deliverInOrder(state, queueDelivery) : deliver(queueDelivery));
    } catch (error) {
      if (isOrdered) return;
      backoffMs = getBackoffMs(failures);
      this.#logWarning(
        `Message processing failed. The message will be redelivered in ${backoffMs / 1000} s.`,
        state,
        error,
      );
    }
    if (state.activeHandlerCount-- === MAX_HANDLERS) this.#scheduleDispatch();
    try {
      await this.#store.write((batch) => {
        batch.remove(key);
        if (backoffMs) this.#addMessage(batch, state, { ...message, failures: failures + 1 }, backoffMs);
      });
      state.claimedKeys.delete(key);
    } catch (error) {
      this.#logWarning('A message could not be acknowledged, and will be redelivered.', state, error);
      this.#clock.scheduleAt(this.#clock.now() + MAX_BACKOFF_MS, () => {
        state.claimedKeys.delete(key);
        state.cursor = state.prefix;
        state.nextDueAt = 0;
        this.#dispatchDueMessages();
      });
    }
  }

  /** A failed message is retried in place, so that its group waits. Rejects only if the queue stops. */
  async #deliverInOrder(state: QueueState, delivery: QueueDelivery): Promise<void> {
    const previous = state.groupTails.get(delivery.groupId);
    const handling = (async (): Promise<void> => {
      await previous;
      for (let failures = 0; this.#deliver; failures++) {
        try {
          return await this.#deliver(delivery);
        } catch (error) {
          this.#logWarning('Message processing failed. Its group waits until a redelivery succeeds.', state, error);
          await new Promise<void>((resolve) =>
            this.#clock.scheduleAt(this.#clock.now() + getBackoffMs(failures), resolve),
          );
        }
      }
      throw new Error('The queue has stopped.');
    })();
    state.groupTails.set(delivery.groupId, handling);
    await handling;
    if (state.groupTails.get(delivery.groupId) === handling) state.groupTails.delete(delivery.groupId);
  }

  #logWarning(text: string, state: QueueState, error: unknown): void {
    if (this.#deliver) this.#log.write('warn', text, { queue: state.name, cause: String(error) });
  }
}
