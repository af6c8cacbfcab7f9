import type { EndpointResponse, Spool, SpooledItem } from '../../flow/commands.ts';
import type { ErrorValue } from '../../flow/errors.ts';
import { addFileMarks, type Json, stringifyJson, stringifyStoredJson } from '../../flow/json.ts';
import { getShareableMembers, isLargeValue, joinJsonTexts, type ValueSerializer } from '../../flow/value-serializer.ts';
import { checkDepth } from '../../flow/values.ts';
import { assertStoredKeys } from '../../storage/shape-codec.ts';
import { createRandomName } from '../../util/ids.ts';
import { ArrayPrefixIndex } from './array-prefixes.ts';
import type { StoredValue, ValueRef } from './format.ts';

// These are stored as run values, which are shared by identity, so no codec may copy them.
assertStoredKeys<EndpointResponse>({
  status: 'status',
  headers: 'headers',
  cookies: 'cookies',
  body: 'body',
  html: 'html',
  file: 'file',
});
assertStoredKeys<ErrorValue>({ code: 'code', message: 'message', node: 'node', details: 'details' });
assertStoredKeys<Spool>({ prefix: 'prefix', chunks: 'chunks' });
assertStoredKeys<SpooledItem>({ value: 'value', error: 'error' });

const MAX_INLINE_CHARS = 32;
/** The engine wraps values, as in a trigger or a gathered list. */
const EXTRA_DEPTH = 100;
const MIN_BLOB_CHARS = 256 * 1024;

/** A value that was serialized to measure its size, retained to avoid serializing it twice. */
class SerializedValue {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** The values of the entry being written. */
class EntryValues {
  readonly values: (StoredValue | SerializedValue)[] = [];
  readonly blobs: { key: string; text: string }[] = [];
  largeValueChars = 0;

  /** The JSON of an entry's `values`. */
  get text(): string {
    if (this.largeValueChars === 0) return stringifyStoredJson(this.values);
    return `[${joinJsonTexts(this.values.map((value) => (value instanceof SerializedValue ? `[${value.text}]` : stringifyStoredJson(value))))}]`;
  }
}

interface ValueLocation {
  /** An entry's sequence number is known only once it has been appended. */
  entry: { seq?: number };
  index: number;
}

function toLocationRef({ entry, index }: ValueLocation): ValueRef {
  return entry.seq === undefined ? [index] : [index, entry.seq];
}

function isLargeArray(value: Json): value is Json[] {
  return Array.isArray(value) && isLargeValue(value);
}

/** Stores each value once. Values are immutable, so they are deduplicated by identity. */
export class ValueWriter {
  private readonly blobPrefix: string;
  private readonly serializer: ValueSerializer | undefined;
  entryValues = new EntryValues();
  private entry: ValueLocation['entry'] = {};
  private locations = new Map<Json, ValueLocation>();
  private previousLocations: Map<Json, ValueLocation> | undefined;
  private arrays: ArrayPrefixIndex<ValueLocation> | undefined;

  constructor(blobPrefix: string, serializer?: ValueSerializer) {
    this.serializer = serializer;
    this.blobPrefix = blobPrefix;
  }

  /** Starts a new entry, after the current one has been appended as `appendedSeq`. */
  beginEntry(appendedSeq: number): void {
    this.entry.seq = appendedSeq;
    this.entry = {};
    this.entryValues = new EntryValues();
  }

  /**
   * Evicts the values not referenced since the previous call. A snapshot references every value that the run still
   * holds.
   */
  rotateLocations(): void {
    this.previousLocations = this.locations;
    this.locations = new Map();
  }

  registerLocation(value: Json, seq: number, index: number): void {
    const location = { entry: { seq }, index };
    this.locations.set(value, location);
    if (!isLargeArray(value)) return;
    this.arrays ??= new ArrayPrefixIndex();
    this.arrays.addLoaded(value, location);
  }

  /** Whether `value` is not stored yet and is large. */
  isNewAndLarge(value: Json): boolean {
    return !this.locations.has(value) && !this.previousLocations?.has(value) && isLargeValue(value);
  }

  toRef(value: Json | undefined, depth: number = 0): ValueRef {
    if (value === undefined) return [];
    const isSmall =
      typeof value === 'string' ? value.length <= MAX_INLINE_CHARS : typeof value !== 'object' || value === null;
    if (isSmall && typeof value !== 'bigint') return value as ValueRef;
    let location = this.locations.get(value);
    if (!location) {
      location =
        this.previousLocations?.get(value) ??
        (isLargeArray(value) ? this.appendArray(value) : this.appendValue(value, depth));
      this.locations.set(value, location);
    }
    return toLocationRef(location);
  }

  private appendStored(stored: StoredValue | SerializedValue): ValueLocation {
    return { entry: this.entry, index: this.entryValues.values.push(stored) - 1 };
  }

  private appendValue(value: Json, depth: number = 0): ValueLocation {
    return this.appendStored(this.storeValue(value, depth));
  }

  private appendArray(array: Json[]): ValueLocation {
    this.arrays ??= new ArrayPrefixIndex();
    const prefix = this.arrays.findPrefix(array);
    const location = prefix
      ? this.appendStored([toLocationRef(prefix.location), toLocationRef(this.appendValue(array.slice(prefix.length)))])
      : this.appendValue(array);
    this.arrays.addStored(array, location, prefix);
    return location;
  }

  private storeValue(value: Json, depth: number): StoredValue | SerializedValue {
    if (!isLargeValue(value)) return [value];
    const members = getShareableMembers(value, depth);
    if (members) return Object.fromEntries(members.map(([key, member]) => [key, this.toRef(member, depth + 1)]));
    // JSON.stringify accepts any depth, but the code that reads values is recursive. A small value cannot be this deep.
    checkDepth(value, EXTRA_DEPTH);
    const text = addFileMarks(value, this.serializer?.stringifyAndCache(value) ?? stringifyJson(value));
    this.entryValues.largeValueChars += text.length;
    if (text.length < MIN_BLOB_CHARS) return new SerializedValue(text);
    const key = this.blobPrefix + createRandomName();
    this.entryValues.blobs.push({ key, text });
    return key;
  }
}
