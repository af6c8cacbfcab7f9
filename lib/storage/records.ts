import { stringifyStoredJson } from '../flow/json.ts';
import type { Host } from '../ports/host.ts';
import type { ExpectedEtag, Key, Row, SortKeyRange } from '../ports/table.ts';
import { createEtag } from '../util/ids.ts';
import { sleep } from '../util/sleep.ts';
import { decodeStoredRow, encodeStored } from './codec.ts';
import { type Codec, createIdentityCodec, defineCodec } from './shape-codec.ts';

/** A JSON document to keep in one row. */
export interface RecordDraft<Value> extends Pick<Row, 'expiresAt' | 'indexes'> {
  value: Value;
}

export interface StoredRecord<Value> extends RecordDraft<Value>, Key {
  etag: string;
}

type TableHost = Pick<Host, 'table'>;

/** Reads and writes the records of one shape. */
export class RecordStore<Value> {
  readonly #codec: Codec<Value>;

  constructor(codec: Codec<Value>) {
    this.#codec = codec;
  }

  async decode({ partition, sort, etag, data, expiresAt, indexes }: Row): Promise<StoredRecord<Value>> {
    const value = await decodeStoredRow(data, this.#codec.decode, `A row of ${partition}`);
    return { partition, sort, etag, value, expiresAt, indexes };
  }

  /** The record may have expired: a caller that sets `expiresAt` must compare it with the clock. */
  async get({ table }: TableHost, key: Key): Promise<StoredRecord<Value> | undefined> {
    const row = await table.get(key);
    return row && (await this.decode(row));
  }

  async query({ table }: TableHost, partition: string, range: SortKeyRange): Promise<StoredRecord<Value>[]> {
    return Promise.all((await table.query(partition, range)).map((row) => this.decode(row)));
  }

  readAll(host: TableHost, partition: string, range?: Partial<SortKeyRange>): Promise<StoredRecord<Value>[]> {
    return Array.fromAsync(scanRows(host, partition, range), (row) => this.decode(row));
  }

  /** Resolves to the record as stored, or to undefined if the row's etag was not `expected`. */
  async put(
    { table }: TableHost,
    { partition, sort }: Key,
    { value, expiresAt, indexes }: RecordDraft<Value>,
    expected?: ExpectedEtag,
    etag: string = createEtag(),
  ): Promise<StoredRecord<Value> | undefined> {
    const data = await this.#encode(value, table.compressAbove);
    const written = await table.put({ partition, sort, etag, data, expiresAt, indexes }, expected);
    return written ? { partition, sort, etag, value, expiresAt, indexes } : undefined;
  }

  /** Replaces all of `records` in one transaction. Resolves to undefined, and writes none, if an `etag` is outdated. */
  async replaceAll({ table }: TableHost, records: StoredRecord<Value>[]): Promise<StoredRecord<Value>[] | undefined> {
    const etag = createEtag();
    const puts = records.map(async ({ value, ...row }) => ({
      row: { ...row, etag, data: await this.#encode(value, table.compressAbove) },
      expected: row.etag,
    }));
    return (await table.putAll(await Promise.all(puts))) ? records.map((record) => ({ ...record, etag })) : undefined;
  }

  #encode(value: Value, compressAbove: number): Uint8Array | Promise<Uint8Array> {
    return encodeStored(stringifyStoredJson(this.#codec.encode(value)), compressAbove);
  }

  /**
   * Read-modify-write that retries on a write conflict. If `change` returns undefined, nothing is written. Resolves to
   * the resulting record.
   */
  async update(
    host: Pick<Host, 'table' | 'clock'>,
    key: Key,
    change: (
      current: StoredRecord<Value> | undefined,
    ) => RecordDraft<Value> | undefined | Promise<RecordDraft<Value> | undefined>,
  ): Promise<StoredRecord<Value> | undefined> {
    for (let attempt = 1; ; attempt++) {
      const current = await this.get(host, key);
      const draft = await change(current);
      if (!draft) return current;
      const written = await this.put(host, key, draft, current?.etag ?? null);
      if (written) return written;
      await backOff(host, attempt);
    }
  }
}

/** For rows that hold no data, and exist only for their key or their index entries. */
export const pointerStore = new RecordStore(createIdentityCodec<null>());

const PAGE_ROWS = 500;

/** The rows of a partition within the range, a page at a time. `limit` is the size of the first page. */
export async function* scanPages(
  { table }: TableHost,
  partition: string,
  range: Partial<SortKeyRange> = {},
): AsyncGenerator<Row[]> {
  const page = { ...range, limit: Math.min(range.limit ?? PAGE_ROWS, PAGE_ROWS) };
  for (;;) {
    const rows = await table.query(partition, page);
    yield rows;
    const last = rows[page.limit - 1];
    if (!last) return;
    page[page.descending ? 'before' : 'after'] = last.sort;
    page.limit = Math.min(page.limit * 4, PAGE_ROWS);
  }
}

/** Every row of a partition within the range. */
export async function* scanRows(
  host: TableHost,
  partition: string,
  range?: Partial<SortKeyRange>,
): AsyncGenerator<Row> {
  for await (const rows of scanPages(host, partition, range)) yield* rows;
}

const IMMEDIATE_ATTEMPTS = 3;
const MAX_BACKOFF_MS = 200;

/** Sleeps for a random time to separate writers that conflict repeatedly. */
export async function backOff(host: Pick<Host, 'clock'>, attempt: number): Promise<void> {
  if (attempt >= IMMEDIATE_ATTEMPTS) await sleep(host, Math.random() * Math.min(attempt * 5, MAX_BACKOFF_MS));
}

/** For a record that refers to another row. */
export const keyCodec = defineCodec<Key>({ partition: 'partition', sort: 'sort' });
