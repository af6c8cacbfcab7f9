import { DurableMap, type StoreEntry } from './durable-map.ts';
import type { Changes } from './log-record.ts';
import type { KeyRange } from './memtable.ts';
import { ROW_INDEXES } from './row-indexes.ts';

const CLOSED_MESSAGE = 'The data directory has been closed.';

/** The writes that will share one flush. Reading through it sees them. */
export class WriteBatch {
  readonly changes: Changes = new Map();
  readonly flushListeners: (() => void)[] = [];
  readonly #map: DurableMap;

  constructor(map: DurableMap) {
    this.#map = map;
  }

  get(key: string): Buffer | undefined {
    const changed = this.changes.get(key);
    return changed === undefined ? this.#map.get(key) : (changed ?? undefined);
  }

  set(key: string, value: Buffer | string): void {
    this.changes.set(key, typeof value === 'string' ? Buffer.from(value) : value);
  }

  remove(key: string): void {
    this.changes.set(key, null);
  }

  afterFlush(listener: () => void): void {
    this.flushListeners.push(listener);
  }
}

interface PendingWrite {
  applyChange(batch: WriteBatch): unknown;
  endsBatch: boolean;
  result: unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/**
 * Adds group commit to a `DurableMap`. One batch is flushed at a time and writes that arrive meanwhile form the
 * next, so each change sees the result of all earlier ones, and a failed flush rejects only its own batch.
 */
export class LocalStore {
  /** How many batches have ended. */
  batchCount = 0;
  readonly #map: DurableMap;
  readonly #pendingWrites: PendingWrite[] = [];
  #flushing: Promise<void> | undefined;
  #isClosed = false;

  constructor(directory: string) {
    this.#map = new DurableMap(directory, ROW_INDEXES);
  }

  /** Reads see only what has been flushed. */
  get(key: string): Buffer | undefined {
    return this.#readable.get(key);
  }

  /** The caller must finish iterating before it awaits anything. */
  scanEntries(range: KeyRange): IteratorObject<StoreEntry, undefined> {
    return this.#readable.scanEntries(range);
  }

  scanKeys(range: KeyRange): IteratorObject<string, undefined> {
    return this.scanEntries(range).map(({ key }) => key);
  }

  /** Call before scanning an index. */
  updateIndexes(): void {
    this.#readable.updateDerivedEntries();
  }

  /**
   * Resolves to what `change` returned, once the batch is on disk. If it throws, it must not have written yet. With
   * `endsBatch`, later writes wait for the next batch.
   */
  write<Result>(
    change: (batch: WriteBatch) => Result,
    { endsBatch = false }: { endsBatch?: boolean } = {},
  ): Promise<Result> {
    if (this.#isClosed) return Promise.reject(new Error(CLOSED_MESSAGE));
    this.#flushing ??= this.#flushAll();
    return new Promise((resolve, reject) =>
      this.#pendingWrites.push({ applyChange: change, endsBatch, result: undefined, resolve, reject }),
    );
  }

  /** Undefined if no write is pending; otherwise resolves when all writes are flushed. */
  get pendingFlush(): Promise<void> | undefined {
    return this.#flushing;
  }

  async compact(): Promise<void> {
    if (!this.#isClosed) await this.#map.compact();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#flushing;
    await this.#map.close();
  }

  /** A read while lmdb is closing can crash the process. The last flush may still read. */
  get #readable(): DurableMap {
    if (this.#isClosed && !this.#flushing) throw new Error(CLOSED_MESSAGE);
    return this.#map;
  }

  async #flushAll(): Promise<void> {
    // Only the first batch waits for more writes. A later batch starts flushing before the previous batch's callers
    // resume.
    await new Promise(setImmediate);
    do {
      const lastIndex = this.#pendingWrites.findIndex(({ endsBatch }) => endsBatch);
      const writes = this.#pendingWrites.splice(0, lastIndex < 0 ? Infinity : lastIndex + 1);
      try {
        await this.#flush(writes);
        for (const write of writes) write.resolve(write.result);
      } catch (error) {
        for (const write of writes) write.reject(error);
      }
      this.batchCount++;
    } while (this.#pendingWrites.length > 0);
    this.#flushing = undefined;
  }

  async #flush(writes: PendingWrite[]): Promise<void> {
    const batch = new WriteBatch(this.#map);
    for (const write of writes) {
      try {
        write.result = write.applyChange(batch);
      } catch (error) {
        write.reject(error);
      }
    }
    if (batch.changes.size > 0) await this.#map.commit(batch.changes);
    for (const listener of batch.flushListeners) listener();
  }
}
