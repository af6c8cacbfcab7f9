import { checkKey, checkKeyPart, checkRow, checkTransaction } from '../../ports/limits.ts';
import type {
  ConditionalPut,
  ExpectedEtag,
  IndexEntry,
  IndexName,
  Key,
  Row,
  SortKeyRange,
  Table,
} from '../../ports/table.ts';
import { INDEXES } from '../../ports/table.ts';
import type { KeyRange } from './memtable.ts';
import { decodeEtag, decodeRow, decodeRowHeader, encodeRow, joinKey, splitKey } from './row-codec.ts';
import { addExpiryEntries, type RowExpiry } from './row-indexes.ts';
import type { LocalStore, WriteBatch } from './store.ts';
import { encodeTimeKey, getPrefixRange, KEY_PREFIX } from './store-keys.ts';

const EXPIRED_ROWS_PER_BATCH = 1000;

export class LocalTable implements Table {
  readonly compressAbove = 65_536;
  readonly #store: LocalStore;

  constructor(store: LocalStore) {
    this.#store = store;
  }

  async get(key: Key): Promise<Row | undefined> {
    checkKey(key);
    const stored = this.#store.get(joinKey(KEY_PREFIX.row, key));
    return stored && decodeRow(key, stored);
  }

  put(row: Row, expected?: ExpectedEtag): Promise<boolean> {
    return this.#store.write((batch) => {
      checkRow(row);
      const rowKey = joinKey(KEY_PREFIX.row, row);
      const oldEtag = expected === undefined ? undefined : readEtag(batch, rowKey);
      if (oldEtag !== expected) return oldEtag === row.etag;
      batch.set(rowKey, encodeRow(row));
      return true;
    });
  }

  async putAll(puts: ConditionalPut[]): Promise<boolean> {
    checkTransaction(puts);
    const encodedPuts = puts.map(({ row, expected }) => ({
      rowKey: joinKey(KEY_PREFIX.row, row),
      stored: encodeRow(row),
      acceptedEtags: [expected, row.etag],
    }));
    return await this.#store.write((batch) => {
      if (encodedPuts.some(({ rowKey, acceptedEtags }) => !acceptedEtags.includes(readEtag(batch, rowKey))))
        return false;
      for (const { rowKey, stored } of encodedPuts) batch.set(rowKey, stored);
      return true;
    });
  }

  async delete(key: Key, expected?: string): Promise<boolean> {
    checkKey(key);
    const rowKey = joinKey(KEY_PREFIX.row, key);
    return await this.#store.write((batch) => {
      const oldEtag = readEtag(batch, rowKey);
      if (oldEtag === null) return true;
      if (expected !== undefined && oldEtag !== expected) return false;
      batch.remove(rowKey);
      return true;
    });
  }

  async query(partition: string, range: SortKeyRange): Promise<Row[]> {
    const entries = this.#store.scanEntries(toStoreRange(KEY_PREFIX.row, partition, range)).take(range.limit);
    return Array.from(entries, ({ key, value }) => decodeRow(splitKey(key), value));
  }

  async list(index: IndexName, partition: string, range: SortKeyRange): Promise<IndexEntry[]> {
    this.#store.updateIndexes();
    const entries = this.#store.scanEntries(toStoreRange(INDEXES.indexOf(index), partition, range)).take(range.limit);
    return Array.from(entries, ({ key, value }) => ({ sort: splitKey(key).sort, row: splitKey(value.toString()) }));
  }

  /** Works in batches, so that other writes are not starved. */
  async removeExpired(now: number): Promise<void> {
    while (await this.#store.write((batch) => this.#removeExpiredBatch(batch, now), { endsBatch: true }));
  }

  /** Returns true if more rows may have expired. */
  #removeExpiredBatch(batch: WriteBatch, now: number): boolean {
    const store = this.#store;
    const extendedRows: RowExpiry[] = [];
    let rowCount = 0;
    store.updateIndexes();
    const dueRange = { start: KEY_PREFIX.expiry, end: KEY_PREFIX.expiry + encodeTimeKey(now + 1) };
    for (const { key, value } of store.scanEntries(dueRange)) {
      const rowKeys: string[] = JSON.parse(value.toString());
      for (const rowKey of rowKeys) {
        const stored = batch.get(rowKey);
        const time = stored && decodeRowHeader(stored).expiresAt;
        if (time === undefined) continue;
        if (time <= now) batch.remove(rowKey);
        else extendedRows.push({ rowKey, time });
      }
      batch.remove(key);
      rowCount += rowKeys.length;
      if (rowCount >= EXPIRED_ROWS_PER_BATCH) break;
    }
    addExpiryEntries(batch.changes, extendedRows);
    // Otherwise the next write of one of these rows would count as extending an expiry whose entry is gone.
    batch.afterFlush(() => store.updateIndexes());
    return rowCount >= EXPIRED_ROWS_PER_BATCH;
  }
}

/** Null if the row does not exist. */
function readEtag(batch: WriteBatch, rowKey: string): ExpectedEtag {
  const stored = batch.get(rowKey);
  return stored ? decodeEtag(stored) : null;
}

function toStoreRange(keyPrefix: string | number, partition: string, range: SortKeyRange): KeyRange {
  checkKeyPart(partition);
  const { after = '', before, descending } = range;
  const partitionRange = getPrefixRange(joinKey(keyPrefix, { partition, sort: '' }));
  const low = partitionRange.start + after;
  const high = before === undefined ? partitionRange.end : partitionRange.start + before;
  const [start, end] = descending ? [high, low] : [low, high];
  return { start, end, exclusiveStart: true, reverse: descending };
}
