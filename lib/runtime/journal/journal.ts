import { parseStoredJson, stringifyStoredJson } from '../../flow/json.ts';
import type { Host } from '../../ports/host.ts';
import { type ExpectedEtag, type Key, MAX_ROW_BYTES, type Row, type SortKeyRange } from '../../ports/table.ts';
import {
  decodeStoredJson,
  decodeStoredRow,
  encodeStored,
  readJsonBlob,
  UnreadableDataError,
} from '../../storage/codec.ts';
import { scanRows } from '../../storage/records.ts';
import { createEtag, createRandomName, toSortableString } from '../../util/ids.ts';
import { putDeferredRow } from './deferred-writes.ts';
import {
  APPENDED_KEYS,
  appendJsonMember,
  type Checkpoint,
  entryCodec,
  isControlMessage,
  type JournalEntry,
  type Sequenced,
} from './format.ts';
import { headCodec, type RunHead } from './head-format.ts';
import { getEntryExpiry, getHeadExpiry, getHeadIndexKeys, getHeadKey, getRunBlobPrefix } from './layout.ts';
import type { ControlMessage } from './message-format.ts';
import { createPlaceholderCheckpoint, estimateLastCheckpoint, isPlaceholderCheckpoint } from './unreadable.ts';

/** If rows are billed per kilobyte, data larger than this is cheaper to store in a blob. */
const MAX_BILLED_ROW_BYTES = 32 * 1024;
/** A head is rewritten whenever the run suspends, so entry 0 is moved out of a head larger than this. */
const MAX_INLINE_HEAD_BYTES = 1500;
/** The head of a run that has ended is not written again, so moving entry 0 would only make lists cheaper. */
const MAX_FINAL_INLINE_HEAD_BYTES = 4096;

/** The last checkpoint, and the control messages that it has not applied. */
export interface JournalTail {
  checkpoint: Sequenced<Checkpoint>;
  messages: Sequenced<ControlMessage>[];
}

interface ReadOptions {
  /** Yields a placeholder checkpoint for an unreadable entry, in place of throwing. */
  isLenient?: boolean;
}

function decodeHead({ data, partition }: Row): Promise<RunHead> {
  return decodeStoredRow(data, headCodec.decode, `The head row of ${partition}`);
}

/** One run's rows and blobs. */
export class Journal {
  readonly host: Host;
  readonly id: string;
  head: RunHead;
  /** The last entry known to exist: -1 for a run that is not stored yet. */
  seq = -1;
  /** Whether any entry that this object has read or written is stored in a blob. */
  hasSpilled = false;
  /** The write that `create` did not await. It refers to the encoded row only. */
  deferredWrite: Promise<unknown> | undefined;
  private headRow: Pick<Row, 'etag' | 'data'> | undefined;
  /** Entry 0, while `headRow` holds it: decoded if the row was read, and as text if it was written. */
  private inlineEntry: { decoded?: JournalEntry | string; text?: string } = {};
  private isCreator = false;
  /** The JSON of the last entry, if this object has sealed the head. */
  private lastEntryText: string | undefined;

  constructor(host: Host, id: string, head: RunHead) {
    this.host = host;
    this.id = id;
    this.head = head;
  }

  static async open(host: Host, id: string): Promise<Journal | undefined> {
    const row = await host.table.get(getHeadKey(id));
    if (!row) return undefined;
    const journal = new Journal(host, id, await decodeHead(row));
    journal.headRow = row;
    journal.inlineEntry = { decoded: journal.head.firstEntry };
    journal.seq = 0;
    return journal;
  }

  /** Reading advances `seq`, so a reader that shared an executor's journal would make it skip entries and messages. */
  copyForReading(): Journal {
    return Object.assign(new Journal(this.host, this.id, this.head), this);
  }

  /** Whether the head holds the run's last entry. Neither the head nor the journal is written again. */
  get isSealed(): boolean {
    return this.lastEntryText !== undefined || this.head.lastEntry !== undefined;
  }

  /**
   * Whether `seal` may succeed. Sealing leaves the next sequence number free, so it is limited to a run that has had no
   * other writer: another executor replaces `owner`, and the sender of a control message raises `seq` above 0.
   */
  canSeal(owner: string): boolean {
    return this.isCreator && this.head.owner === owner && this.head.seq === 0;
  }

  get blobPrefix(): string {
    return getRunBlobPrefix(this.id);
  }

  /** Includes the creation key, so that an id reused after expiry never collides with the old run's entries. */
  get partition(): string {
    return `journal/${this.id}/${this.head.metadata.creationKey}`;
  }

  /**
   * Stores the head and entry 0 as one row. `createHead` is called once it is known whether the entry spilled to a
   * blob. Resolves to false if a run with this id exists. With `defersWrite`, which requires a new id, it resolves
   * before the row is stored, and sets `deferredWrite`.
   */
  async create(text: string, createHead: () => RunHead, defersWrite: boolean = false): Promise<boolean> {
    let firstEntryText = text;
    this.head = createHead();
    let data = await this.encodeHead(this.head, firstEntryText);
    if (data.length > this.maxRowBytes) {
      firstEntryText = await this.spillToBlob(await encodeStored(text, this.host.table.compressAbove));
      this.head = createHead();
      data = await this.encodeHead(this.head, firstEntryText);
    }
    if (defersWrite) this.deferredWrite = putDeferredRow(this.host, this.createHeadRow(this.head, data, true));
    const created = defersWrite || (await this.putHead(this.head, data, firstEntryText, null));
    if (created) this.seq = 0;
    this.isCreator = created;
    return created;
  }

  /**
   * Appends after the last known entry. Resolves to false if that sequence number is taken, which is the fence against
   * every other writer.
   */
  async append(text: string): Promise<boolean> {
    const appended = await this.putEntry(this.seq + 1, text, null);
    if (appended) this.seq++;
    return appended;
  }

  /**
   * Stores the entry that ends the run inside its final `head`, in one write. Resolves to false if the head has changed,
   * or would be too large.
   */
  async seal(text: string, head: RunHead): Promise<boolean> {
    const { text: firstEntryText, decoded } = this.inlineEntry;
    // The creator reads its head only after a conflicting write.
    const hasReloadedHead = decoded !== undefined;
    if (hasReloadedHead) return false;
    const data = await this.encodeHead(head, firstEntryText, text);
    if (data.length > this.maxRowBytes || !(await this.putHead(head, data, firstEntryText, this.headRow?.etag)))
      return false;
    this.lastEntryText = text;
    this.seq = head.seq;
    return true;
  }

  /**
   * Writes the head that `update` returns, calling it again with the stored head after each conflicting write. Resolves
   * to false if `update` returns undefined, the head is sealed, or the run no longer exists.
   */
  async updateHead(update: (head: RunHead) => RunHead | undefined): Promise<boolean> {
    for (;;) {
      const updatedHead = !this.isSealed && update(this.head);
      if (!updatedHead) return false;
      const firstEntryText = await this.retainOrMoveFirstEntry(updatedHead);
      const head = { ...updatedHead, firstEntry: undefined };
      if (await this.putHead(head, await this.encodeHead(head, firstEntryText), firstEntryText, this.headRow?.etag))
        return true;
      const stored = await Journal.open(this.host, this.id);
      if (stored?.head.metadata.creationKey !== this.head.metadata.creationKey) return false;
      this.head = stored.head;
      this.headRow = stored.headRow;
      this.inlineEntry = stored.inlineEntry;
    }
  }

  async deleteHead(): Promise<void> {
    await this.host.table.delete(getHeadKey(this.id), this.headRow?.etag);
  }

  async readEntry(seq: number): Promise<JournalEntry> {
    const firstEntry = seq === 0 && this.decodeInlineEntry();
    if (firstEntry) return this.resolveSpilledEntry(firstEntry);
    if (this.isSealed && seq === this.head.seq) return this.readSealedEntry().content;
    const row = await this.host.table.get(this.getEntryKey(seq));
    if (!row) throw new UnreadableDataError(`Entry ${seq} of run ${this.id} is missing.`);
    return this.decodeEntry(row);
  }

  /** Yields the entries from `startSeq` on. */
  async *readForward(startSeq: number, options: ReadOptions = {}): AsyncGenerator<Sequenced<JournalEntry>> {
    if (startSeq === 0) yield await this.addSequenceNumber(0, this.readEntry(0), options);
    yield* this.scanEntries({ after: toSortableString(Math.max(0, startSeq - 1)), limit: 16 }, options);
    if (this.isSealed && startSeq <= this.head.seq) yield this.readSealedEntry();
  }

  async *readBackward(options: ReadOptions = {}): AsyncGenerator<Sequenced<JournalEntry>> {
    if (this.isSealed) yield this.readSealedEntry();
    yield* this.scanEntries({ after: toSortableString(0), descending: true, limit: 2 }, options);
    yield await this.addSequenceNumber(0, this.readEntry(0), options);
  }

  /**
   * Reads back to the last checkpoint's `lastReadSeq`, and on to the last snapshot if `checkpoints` is given to fill.
   * Without `checkpoints`, an unreadable entry does not throw: the tail then has an estimate of the last checkpoint.
   */
  async readTail(checkpoints?: Sequenced<Checkpoint>[], skipsPlaceholders: boolean = false): Promise<JournalTail> {
    const messages: Sequenced<ControlMessage>[] = [];
    let checkpoint: Sequenced<Checkpoint> | undefined;
    let collected = checkpoints;
    let unreadable: Sequenced<Checkpoint> | undefined;
    for await (const { seq, content } of this.readBackward({ isLenient: !checkpoints })) {
      if (isPlaceholderCheckpoint(content)) {
        if (!checkpoint) unreadable ??= { seq, content };
      } else if (isControlMessage(content)) {
        if (!checkpoint || seq > checkpoint.content.lastReadSeq) messages.unshift({ seq, content });
      } else if (!skipsPlaceholders || !content.summary.placeholderFirstId) {
        checkpoint ??= { seq, content };
        collected?.push({ seq, content });
        if (content.snapshot) collected = undefined;
      }
      if (checkpoint && !collected && seq <= checkpoint.content.lastReadSeq + 1) break;
    }
    checkpoints?.reverse();
    if (unreadable) {
      const earlierMessages = messages.filter(({ seq }) => seq < unreadable.seq);
      return {
        checkpoint: estimateLastCheckpoint(this.head, unreadable.content, checkpoint, earlierMessages),
        // The unreadable entry has probably applied the messages before it, but a cancel is final either way.
        messages: messages.filter(({ seq, content }) => seq > unreadable.seq || content.type === 'cancel'),
      };
    }
    return { checkpoint: checkpoint as Sequenced<Checkpoint>, messages };
  }

  async writeBlob(key: string, text: string): Promise<void> {
    await this.host.blobs.put(key, await encodeStored(text, this.host.table.compressAbove));
  }

  private get maxRowBytes(): number {
    return this.host.billsPerRequest ? MAX_BILLED_ROW_BYTES : MAX_ROW_BYTES;
  }

  private getEntryKey(seq: number): Key {
    return { partition: this.partition, sort: toSortableString(seq) };
  }

  private readSealedEntry(): Sequenced<JournalEntry> {
    const { seq, lastEntry } = this.head;
    this.seq = seq;
    const content = lastEntry ?? entryCodec.decode(parseStoredJson(this.lastEntryText as string));
    return { seq, content: content as JournalEntry };
  }

  private async *scanEntries(
    range: Partial<SortKeyRange>,
    options: ReadOptions,
  ): AsyncGenerator<Sequenced<JournalEntry>> {
    for await (const row of scanRows(this.host, this.partition, range)) {
      const entry = await this.addSequenceNumber(Number.parseInt(row.sort, 36), this.decodeEntry(row), options);
      this.seq = Math.max(this.seq, entry.seq);
      yield entry;
    }
  }

  private async addSequenceNumber(
    seq: number,
    entry: Promise<JournalEntry>,
    { isLenient }: ReadOptions,
  ): Promise<Sequenced<JournalEntry>> {
    try {
      return { seq, content: await entry };
    } catch (error) {
      if (!isLenient || !(error instanceof UnreadableDataError)) throw error;
      return { seq, content: createPlaceholderCheckpoint(this.head) };
    }
  }

  private async decodeEntry({ data }: Row): Promise<JournalEntry> {
    return this.resolveSpilledEntry(entryCodec.decode(await decodeStoredJson(data)));
  }

  /** Returns the JSON to store instead of the entry: the blob's key. */
  private async spillToBlob(data: Uint8Array): Promise<string> {
    const key = `${this.blobPrefix}values/${createRandomName()}`;
    await this.host.blobs.put(key, data);
    this.hasSpilled = true;
    return JSON.stringify(key);
  }

  private async resolveSpilledEntry(stored: JournalEntry | string): Promise<JournalEntry> {
    if (typeof stored !== 'string') return stored;
    this.hasSpilled = true;
    return entryCodec.decode(await readJsonBlob(this.host.blobs, stored)) as JournalEntry;
  }

  private async putEntry(seq: number, text: string, expected?: ExpectedEtag): Promise<boolean> {
    const { table, clock } = this.host;
    let data = await encodeStored(text, table.compressAbove);
    if (data.length > this.maxRowBytes) data = await encodeStored(await this.spillToBlob(data), table.compressAbove);
    const expiresAt = getEntryExpiry(this.head.metadata, clock.now());
    return await table.put(
      { partition: this.partition, sort: toSortableString(seq), etag: createEtag(), data, expiresAt },
      expected,
    );
  }

  private createHeadRow(head: RunHead, data: Uint8Array, isNew: boolean): Row {
    const { partition, sort } = getHeadKey(this.id);
    return {
      partition,
      sort,
      etag: createEtag(),
      data,
      expiresAt: getHeadExpiry(this.host, head),
      indexes: getHeadIndexKeys(this.host, this.id, head, isNew),
    };
  }

  private async putHead(
    head: RunHead,
    data: Uint8Array,
    firstEntryText: string | undefined,
    expected: ExpectedEtag | undefined,
  ): Promise<boolean> {
    const row = this.createHeadRow(head, data, expected === null);
    if (!(await this.host.table.put(row, expected))) return false;
    this.head = head;
    this.headRow = row;
    this.inlineEntry = { text: firstEntryText };
    return true;
  }

  private encodeHead(
    head: RunHead,
    firstEntryText: string | undefined,
    lastEntryText?: string,
  ): Uint8Array | Promise<Uint8Array> {
    let text = stringifyStoredJson(headCodec.encode(head));
    if (firstEntryText !== undefined) text = appendJsonMember(text, APPENDED_KEYS.firstEntry, firstEntryText);
    if (lastEntryText !== undefined) text = appendJsonMember(text, APPENDED_KEYS.lastEntry, lastEntryText);
    return encodeStored(text, this.host.table.compressAbove);
  }

  private decodeInlineEntry(): JournalEntry | string | undefined {
    const { decoded, text } = this.inlineEntry;
    return decoded ?? (text && entryCodec.decode(parseStoredJson(text)));
  }

  /** Returns the JSON of entry 0 if it stays in `nextHead`. */
  private async retainOrMoveFirstEntry(nextHead: RunHead): Promise<string | undefined> {
    const { decoded, text = decoded && stringifyStoredJson(entryCodec.encode(decoded)) } = this.inlineEntry;
    const maxBytes = nextHead.retainUntil === undefined ? MAX_INLINE_HEAD_BYTES : MAX_FINAL_INLINE_HEAD_BYTES;
    if (!text || (this.headRow as Row).data.length <= maxBytes) return text;
    await this.putEntry(0, text, null);
    return undefined;
  }
}
