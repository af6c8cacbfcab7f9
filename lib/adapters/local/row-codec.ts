import { INDEXES, type IndexName, type Key, type Row } from '../../ports/table.ts';

// A stored row is the header length, the header, and the data. The header is text with fields separated by U+0000,
// which no field can contain: the etag, the expiry time, and two fields for each of the row's index keys.

const LENGTH_BYTES = 2;
const SEPARATOR = '\0';

interface RowHeader {
  etag: string;
  expiresAt: number | undefined;
  /** The row's index entries, as keys of the store. */
  indexKeys: string[];
}

export function joinKey(keyPrefix: string | number, { partition, sort }: Key): string {
  return keyPrefix + partition + SEPARATOR + sort;
}

export function splitKey(stored: string): Key {
  const separatorIndex = stored.indexOf(SEPARATOR);
  return { partition: stored.slice(1, separatorIndex), sort: stored.slice(separatorIndex + 1) };
}

export function encodeRow({ etag, expiresAt, indexes, data }: Row): Buffer {
  let header = etag + SEPARATOR + (expiresAt ?? '');
  for (let keyPrefix = 0; indexes && keyPrefix < INDEXES.length; keyPrefix++) {
    const key = indexes[INDEXES[keyPrefix] as IndexName];
    if (key) header += SEPARATOR + joinKey(keyPrefix, key);
  }
  const headerBytes = Buffer.byteLength(header);
  const stored = Buffer.allocUnsafe(LENGTH_BYTES + headerBytes + data.length);
  stored.writeUInt16LE(headerBytes);
  stored.write(header, LENGTH_BYTES);
  stored.set(data, LENGTH_BYTES + headerBytes);
  return stored;
}

export function decodeEtag(stored: Buffer): string {
  return stored.toString('utf8', LENGTH_BYTES, stored.indexOf(0, LENGTH_BYTES));
}

export function decodeRowHeader(stored: Buffer): RowHeader {
  const fields = stored.toString('utf8', LENGTH_BYTES, getDataOffset(stored)).split(SEPARATOR);
  const indexKeys: string[] = [];
  for (let field = 2; field < fields.length; field += 2) indexKeys.push(fields[field] + SEPARATOR + fields[field + 1]);
  return { etag: fields[0] as string, expiresAt: fields[1] ? Number(fields[1]) : undefined, indexKeys };
}

export function decodeRow({ partition, sort }: Key, stored: Buffer): Row {
  const { etag, expiresAt, indexKeys } = decodeRowHeader(stored);
  const row: Row = { partition, sort, etag, data: stored.subarray(getDataOffset(stored)) };
  if (expiresAt !== undefined) row.expiresAt = expiresAt;
  for (const key of indexKeys) {
    row.indexes ??= {};
    row.indexes[INDEXES[Number(key[0])] as IndexName] = splitKey(key);
  }
  return row;
}

function getDataOffset(stored: Buffer): number {
  return LENGTH_BYTES + stored.readUInt16LE();
}
