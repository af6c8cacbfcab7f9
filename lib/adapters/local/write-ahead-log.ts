import {
  closeSync,
  constants,
  fdatasync,
  fdatasyncSync,
  ftruncateSync,
  openSync,
  readFileSync,
  writevSync,
} from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { syncDirectory } from './fsync.ts';
import { type Changes, decodeLogRecords, encodeLogRecord, getChecksum, type LogRecord } from './log-record.ts';

const SEGMENT_NAMES = ['0.log', '1.log'];
const SEGMENT_BYTES = 4 * 2 ** 20;
const MAX_SEGMENT_BYTES = 4 * SEGMENT_BYTES;
/** A segment grows in steps, because a sync that changes the file's size takes nearly twice as long. */
const PADDING = Buffer.alloc(256 * 1024);

const syncData = promisify(fdatasync);

/** One file of the log. It is overwritten from its start once all of its records are released. */
class Segment {
  readonly path: string;
  readonly descriptor: number;
  /** Where the next record is written. */
  offset = 0;
  /** Includes a record whose write is pending. */
  lastSequence = 0;
  #lastChecksum = 0;
  #fileSize = 0;

  constructor(path: string) {
    this.path = path;
    this.descriptor = openSync(path, constants.O_RDWR | constants.O_CREAT, 0o600);
  }

  /** Reads the records, and positions the segment after them. */
  recoverRecords(): LogRecord[] {
    const content = readFileSync(this.descriptor);
    const records = decodeLogRecords(content);
    const lastRecord = records.at(-1);
    this.#fileSize = content.length;
    if (!lastRecord) return records;
    ({ endOffset: this.offset, sequence: this.lastSequence, checksum: this.#lastChecksum } = lastRecord);
    // The process that wrote the last record may have been killed before its sync.
    fdatasyncSync(this.descriptor);
    return records;
  }

  /** If this rejects, the next record overwrites whatever part was written. */
  async append(sequence: number, changes: Changes): Promise<void> {
    const record = encodeLogRecord(sequence, changes, this.offset === 0 ? 0 : this.#lastChecksum);
    const buffers = this.offset + record.length > this.#fileSize ? [record, PADDING] : [record];
    this.lastSequence = sequence;
    const writtenBytes = writevSync(this.descriptor, buffers, this.offset);
    if (writtenBytes < record.length) throw new Error(`Only ${writtenBytes} of ${record.length} bytes were written.`);
    this.#fileSize = Math.max(this.#fileSize, this.offset + writtenBytes);
    await syncData(this.descriptor);
    this.offset += record.length;
    this.#lastChecksum = getChecksum(record);
  }

  truncate(): void {
    if (this.#fileSize > 0) ftruncateSync(this.descriptor);
    this.offset = this.#fileSize = 0;
  }
}

/** Makes a batch of changes durable with one sequential write and one sync. It alternates between two segments. */
export class WriteAheadLog {
  #active: Segment;
  #inactive: Segment;
  #lastSequence: number;
  #releasedSequence: number;
  #directorySync: Promise<void> | undefined;

  /** Passes each record after `releasedSequence` to `replay`, oldest first. */
  constructor(directory: string, releasedSequence: number, replay: (sequence: number, changes: Changes) => void) {
    const segments = SEGMENT_NAMES.map((name) => new Segment(join(directory, name)));
    const records = segments.flatMap((segment) => segment.recoverRecords());
    [this.#inactive, this.#active] = segments.sort((left, right) => left.lastSequence - right.lastSequence) as [
      Segment,
      Segment,
    ];
    this.#lastSequence = this.#releasedSequence = releasedSequence;
    for (const { sequence, changes } of records.sort((left, right) => left.sequence - right.sequence)) {
      if (sequence <= releasedSequence) continue;
      if (sequence !== ++this.#lastSequence)
        throw new Error(`The write-ahead log in ${directory} is corrupt: record ${this.#lastSequence} is missing.`);
      replay(sequence, changes);
    }
    this.#directorySync = syncDirectory(directory);
    // The first append reports the failure.
    this.#directorySync.catch(() => {});
  }

  /** Whether the log can switch segments only after a release. */
  get needsRelease(): boolean {
    return this.#inactive.lastSequence > this.#releasedSequence;
  }

  /** Whether appends should wait for a release. */
  get isFull(): boolean {
    return this.#active.offset >= MAX_SEGMENT_BYTES && this.needsRelease;
  }

  /** Resolves to the sequence number of the record, once it is on disk. Calls must not overlap. */
  async append(changes: Changes): Promise<number> {
    const segment = this.#active;
    try {
      await segment.append(this.#lastSequence + 1, changes);
      if (this.#directorySync) await this.#directorySync;
      this.#directorySync = undefined;
    } catch (cause) {
      throw new Error(`Could not write to ${segment.path}. Is the disk full?`, { cause });
    }
    // Switching only after a success means that a failed record is always overwritten, so no sequence number repeats.
    if (segment.offset >= SEGMENT_BYTES && !this.needsRelease) {
      [this.#active, this.#inactive] = [this.#inactive, segment];
      this.#active.offset = 0;
    }
    return ++this.#lastSequence;
  }

  /** Allows the records up to `sequence` to be overwritten. */
  release(sequence: number): void {
    this.#releasedSequence = sequence;
  }

  /** Frees the disk space of each segment whose records are all released. */
  truncateReleasedSegments(): void {
    for (const segment of [this.#active, this.#inactive])
      if (segment.lastSequence <= this.#releasedSequence) segment.truncate();
  }

  close(): void {
    for (const { descriptor } of [this.#active, this.#inactive]) closeSync(descriptor);
  }
}
