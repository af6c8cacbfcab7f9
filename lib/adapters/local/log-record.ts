import { crc32 } from 'node:zlib';

// A record of the write-ahead log is a checksum, the record's length and its sequence number, followed by each change:
// the key's length, the value's length, the key and the value. The checksum continues that of the previous record, so
// that no remainder of an overwritten record can pass for the next one.

/** By key. A null removes its key. */
export type Changes = Map<string, Buffer | null>;

export interface LogRecord {
  sequence: number;
  changes: Changes;
  checksum: number;
  endOffset: number;
}

const LENGTH_OFFSET = 4;
const SEQUENCE_OFFSET = 8;
const SEQUENCE_BYTES = 6;
const RECORD_HEADER_BYTES = SEQUENCE_OFFSET + SEQUENCE_BYTES;
const VALUE_LENGTH_OFFSET = 2;
const CHANGE_HEADER_BYTES = 6;
/** The value length of a removal. */
const REMOVED = -1;
/** The most UTF-8 bytes that one UTF-16 code unit takes. */
const MAX_BYTES_PER_CHAR = 3;

export function getChecksum(record: Buffer): number {
  return record.readUInt32LE();
}

export function encodeLogRecord(sequence: number, changes: Changes, previousChecksum: number): Buffer {
  let maxLength = RECORD_HEADER_BYTES;
  changes.forEach((value, key) => {
    maxLength += CHANGE_HEADER_BYTES + key.length * MAX_BYTES_PER_CHAR + (value?.length ?? 0);
  });
  const record = Buffer.allocUnsafe(maxLength);
  let length = RECORD_HEADER_BYTES;
  changes.forEach((value, key) => {
    const keyLength = record.write(key, length + CHANGE_HEADER_BYTES);
    record.writeUInt16LE(keyLength, length);
    record.writeInt32LE(value?.length ?? REMOVED, length + VALUE_LENGTH_OFFSET);
    length += CHANGE_HEADER_BYTES + keyLength;
    if (!value) return;
    record.set(value, length);
    length += value.length;
  });
  record.writeUInt32LE(length, LENGTH_OFFSET);
  record.writeUIntLE(sequence, SEQUENCE_OFFSET, SEQUENCE_BYTES);
  record.writeUInt32LE(crc32(record.subarray(LENGTH_OFFSET, length), previousChecksum));
  return record.subarray(0, length);
}

function decodeChanges(record: Buffer): Changes {
  const changes: Changes = new Map();
  for (let offset = RECORD_HEADER_BYTES; offset < record.length;) {
    const valueLength = record.readInt32LE(offset + VALUE_LENGTH_OFFSET);
    const keyOffset = offset + CHANGE_HEADER_BYTES;
    const valueOffset = keyOffset + record.readUInt16LE(offset);
    offset = valueOffset + Math.max(valueLength, 0);
    const value = valueLength === REMOVED ? null : record.subarray(valueOffset, offset);
    changes.set(record.toString('utf8', keyOffset, valueOffset), value);
  }
  return changes;
}

/** Returns the records up to the first that is incomplete or stale. */
export function decodeLogRecords(segment: Buffer): LogRecord[] {
  const records: LogRecord[] = [];
  for (let offset = 0, checksum = 0; offset + RECORD_HEADER_BYTES <= segment.length;) {
    const record = segment.subarray(offset, offset + segment.readUInt32LE(offset + LENGTH_OFFSET));
    checksum = crc32(record.subarray(LENGTH_OFFSET), checksum);
    if (record.length < RECORD_HEADER_BYTES || checksum !== getChecksum(record)) break;
    offset += record.length;
    const sequence = record.readUIntLE(SEQUENCE_OFFSET, SEQUENCE_BYTES);
    records.push({ sequence, changes: decodeChanges(record), checksum, endOffset: offset });
  }
  return records;
}
