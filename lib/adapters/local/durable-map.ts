import type { Changes } from './log-record.ts';
import { compareKeys, type KeyRange, Memtable, type MemtableEntry } from './memtable.ts';
import { StoreFile } from './store-file.ts';
import { WriteAheadLog } from './write-ahead-log.ts';

export interface StoreEntry {
  key: string;
  value: Buffer;
}

export interface EntryChange {
  key: string;
  before: Buffer | undefined;
  after: Buffer | undefined;
}

/** Computes the entries that follow from others, as an index does. */
export interface Derivation {
  /** The prefix of the keys that the derived entries follow from. */
  sourcePrefix: string;
  deriveChanges(sourceChanges: Iterable<EntryChange>): Changes;
}

/**
 * An ordered map on disk. A commit goes to the write-ahead log and the memtable, which is merged into the lmdb file in
 * the background. Most rows are rewritten or removed within milliseconds, so only their last state reaches that file.
 * For the same reason, derived entries are not logged, and are computed only for a merge or on request.
 */
export class DurableMap {
  readonly #memtable = new Memtable();
  readonly #log: WriteAheadLog;
  #file: StoreFile;
  /** The last log record in the memtable. */
  #appliedSequence: number;
  /** Merges and compactions run one at a time, and this is the last that was requested. */
  #fileTask: Promise<void> | undefined;
  readonly #derivation: Derivation;
  /** For each source key that has changed since the last derivation, its entry then. Undefined means the file's. */
  readonly #staleSources = new Map<string, MemtableEntry | undefined>();
  /**
   * By the start of a scan, the key up to which the memtable hides all entries of the file. Reading the front of a wait
   * list would otherwise skip the same removed entries again and again.
   */
  readonly #hiddenRangeEnds = new Map<string, string>();

  constructor(directory: string, derivation: Derivation) {
    this.#derivation = derivation;
    this.#file = StoreFile.openLatest(directory);
    this.#appliedSequence = this.#file.mergedSequence;
    this.#log = new WriteAheadLog(directory, this.#appliedSequence, (sequence, changes) => {
      this.#applyChanges(sequence, changes);
      // The record may have been followed by a derivation that later records rely on.
      this.updateDerivedEntries();
    });
  }

  get(key: string): Buffer | undefined {
    return this.#readValue(key, this.#memtable.get(key));
  }

  /** The caller must finish iterating before it awaits anything. */
  *scanEntries(range: KeyRange): Generator<StoreEntry, undefined> {
    const changes = this.#memtable.scanEntries(range);
    let change = changes.next().value;
    for (const stored of this.#scanFile(range)) {
      for (; change && compareKeys(change.key, stored.key, range) < 0; change = changes.next().value)
        yield change as StoreEntry;
      yield stored;
    }
    for (; change; change = changes.next().value) yield change as StoreEntry;
  }

  /** Call before reading derived entries. */
  updateDerivedEntries(): void {
    if (this.#staleSources.size === 0) return;
    const sourceChanges = this.#staleSources
      .entries()
      .map(([key, entry]) => ({ key, before: this.#readValue(key, entry), after: this.get(key) }));
    this.#applyChanges(this.#appliedSequence, this.#derivation.deriveChanges(sourceChanges));
    this.#staleSources.clear();
  }

  /** Resolves when `changes` are on disk, and visible from then on. Calls must not overlap. */
  async commit(changes: Changes): Promise<void> {
    if (this.#log.isFull) await this.#runFileTask(() => this.#mergeMemtable());
    this.#applyChanges(await this.#log.append(changes), changes);
    // After a failed merge the log keeps the changes, until it is full and a commit reports the error.
    if (this.#log.needsRelease && !this.#fileTask) this.#runFileTask(() => this.#mergeMemtable()).catch(() => {});
  }

  /** Reclaims the disk space of the log, and of the file if most of that is free. Reads and commits continue. */
  compact(): Promise<void> {
    return this.#runFileTask(async () => {
      await this.#mergeMemtable();
      this.#log.truncateReleasedSegments();
      if (!this.#file.needsCompaction) return;
      const oldFile = this.#file;
      this.#file = await oldFile.createCompactedCopy();
      await oldFile.remove();
    });
  }

  /** Call when no commit is pending. */
  async close(): Promise<void> {
    // Whatever cannot be merged is replayed from the log at the next start.
    await this.#runFileTask(() => this.#mergeMemtable()).catch(() => {});
    this.#log.truncateReleasedSegments();
    this.#log.close();
    await this.#file.database.close();
  }

  #readValue(key: string, entry: MemtableEntry | undefined): Buffer | undefined {
    return entry ? (entry.value ?? undefined) : this.#file.database.getBinary(key);
  }

  /** Yields the entries of the file that the memtable neither replaces nor removes. */
  *#scanFile(range: KeyRange): Generator<StoreEntry, undefined> {
    let start = range.exclusiveStart && !range.reverse ? range.start : undefined;
    const hiddenRangeEnd = start && this.#hiddenRangeEnds.get(start);
    for (const stored of this.#file.database.getRange(hiddenRangeEnd ? { ...range, start: hiddenRangeEnd } : range)) {
      if (!this.#memtable.get(stored.key)) {
        start = undefined;
        yield stored;
      } else if (start) this.#hiddenRangeEnds.set(start, stored.key);
    }
  }

  #applyChanges(sequence: number, changes: Changes): void {
    for (const [key, value] of changes) {
      if (key.startsWith(this.#derivation.sourcePrefix) && !this.#staleSources.has(key))
        this.#staleSources.set(key, this.#memtable.get(key));
      // A pending merge may be about to add the key to the file.
      if (value || this.#fileTask || this.#file.database.doesExist(key)) this.#memtable.set({ key, value, sequence });
      else this.#memtable.delete(key);
    }
    this.#appliedSequence = sequence;
  }

  #runFileTask(run: () => Promise<void>): Promise<void> {
    const task = Promise.allSettled([this.#fileTask])
      .then(run)
      .finally(() => {
        if (this.#fileTask === task) this.#fileTask = undefined;
      });
    this.#fileTask = task;
    return task;
  }

  async #mergeMemtable(): Promise<void> {
    const sequence = this.#appliedSequence;
    if (sequence === this.#file.mergedSequence) return;
    this.updateDerivedEntries();
    await this.#file.merge(this.#memtable.listEntries(), sequence);
    this.#memtable.deleteUpTo(sequence);
    this.#log.release(sequence);
    this.#hiddenRangeEnds.clear();
  }
}
