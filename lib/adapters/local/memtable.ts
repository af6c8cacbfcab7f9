import sortedBtree from 'sorted-btree';

/** The keys from `start` up to, and not including, `end`. With `reverse`, `start` is the higher key. */
export interface KeyRange {
  start?: string;
  end?: string;
  exclusiveStart?: boolean;
  reverse?: boolean;
}

export interface MemtableEntry {
  key: string;
  /** Null for a tombstone, which hides the key's value in the store's file. */
  value: Buffer | null;
  /** The log record that holds this change. */
  sequence: number;
}

/** Returns a string whose code units sort as the UTF-8 bytes of `key` do. */
function toSortKey(key: string): string {
  return /[^\0-\x7f]/.test(key) ? Buffer.from(key).toString('latin1') : key;
}

function compareSortKeys(left: string, right: string): number {
  return left < right ? -1 : left === right ? 0 : 1;
}

/** Negative if `left` comes first in `range`. */
export function compareKeys(left: string, right: string, { reverse }: KeyRange): number {
  return compareSortKeys(toSortKey(left), toSortKey(right)) * (reverse ? -1 : 1);
}

const MIN_TREE_UPDATES = 100;

type SortedEntries = InstanceType<typeof sortedBtree.default<string, MemtableEntry>>;

/**
 * The latest change to each key that the write-ahead log holds and the store's file does not. The log and the file store
 * a lone surrogate as U+FFFD, so keys are made well-formed here too.
 */
export class Memtable {
  #entries = new Map<string, MemtableEntry>();
  /** Has no tombstones. Built by a scan, and discarded when updating it has cost more than building it again would. */
  #sortedEntries: SortedEntries | undefined;
  #remainingTreeUpdates = 0;

  get(key: string): MemtableEntry | undefined {
    return this.#entries.get(key.toWellFormed());
  }

  set(entry: MemtableEntry): void {
    const key = entry.key.toWellFormed();
    const wellFormedEntry = key === entry.key ? entry : { ...entry, key };
    this.#entries.set(key, wellFormedEntry);
    if (--this.#remainingTreeUpdates < 0) this.#sortedEntries = undefined;
    if (entry.value) this.#sortedEntries?.set(toSortKey(key), wellFormedEntry);
    else this.#sortedEntries?.delete(toSortKey(key));
  }

  delete(key: string): void {
    this.#entries.delete(key.toWellFormed());
    this.#sortedEntries?.delete(toSortKey(key));
  }

  listEntries(): MemtableEntry[] {
    return [...this.#entries.values()];
  }

  /** Omits tombstones. */
  *scanEntries(range: KeyRange): Generator<MemtableEntry, undefined> {
    const { start, end, exclusiveStart, reverse } = range;
    const startSortKey = start && toSortKey(start);
    this.#sortedEntries ??= new sortedBtree.default(
      this.listEntries()
        .filter(({ value }) => value)
        .map((entry): [string, MemtableEntry] => [toSortKey(entry.key), entry]),
      compareSortKeys,
    );
    const tree = this.#sortedEntries;
    this.#remainingTreeUpdates = Math.max(this.#entries.size, MIN_TREE_UPDATES);
    for (const [, entry] of reverse ? tree.entriesReversed(startSortKey) : tree.entries(startSortKey)) {
      if (end !== undefined && compareKeys(entry.key, end, range) >= 0) return;
      if (!exclusiveStart || entry.key !== start?.toWellFormed()) yield entry;
    }
  }

  deleteUpTo(sequence: number): void {
    this.#entries = new Map(this.#entries.entries().filter(([, entry]) => entry.sequence > sequence));
    this.#sortedEntries = undefined;
  }
}
