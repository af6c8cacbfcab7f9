import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { constants, deflateRaw, deflateRawSync, inflateRaw, inflateRawSync } from 'node:zlib';
import { findFileShapes, markFileReference, mayHoldFile } from '../flow/file-reference.ts';
import { parseStoredJson } from '../flow/json.ts';
import type { BlobStore } from '../ports/blobs.ts';

/** The first byte of everything stored. Raise it with any change that older code would misread. */
export const FORMAT_VERSION = 2;

const PLAIN = 0;
const DEFLATED = 1;
const HEADER_BYTES = 2;
const PLAIN_HEADER = String.fromCharCode(FORMAT_VERSION, PLAIN);
/** Longer text is compressed for speed, and shorter text for size. */
const MAX_COMPACT_CHARS = 32_768;
/** Below these sizes, the thread pool costs more than it saves: the caller's values stay alive while it waits. */
const MAX_SYNC_DEFLATE_CHARS = 262_144;
const MAX_SYNC_INFLATE_BYTES = 32_768;

export class UnsupportedFormatError extends Error {}
/** Stored data is missing or corrupt. Unlike after a failed request to the store, reading it again will not help. */
export class UnreadableDataError extends Error {}

const UNREADABLE_FILE_CODES = new Set<string | undefined>(['ENOENT', 'EIO', 'EISDIR', 'EACCES']);

function addDeflatedHeader(deflated: Uint8Array): Uint8Array {
  return Buffer.concat([Uint8Array.of(FORMAT_VERSION, DEFLATED), deflated]);
}

/** Returns a promise only for text that is compressed on the thread pool. */
export function encodeStored(text: string, compressAbove: number): Uint8Array | Promise<Uint8Array> {
  if (text.length <= compressAbove) return Buffer.from(PLAIN_HEADER + text);
  const options = { level: text.length < MAX_COMPACT_CHARS ? constants.Z_DEFAULT_COMPRESSION : constants.Z_BEST_SPEED };
  return text.length < MAX_SYNC_DEFLATE_CHARS
    ? addDeflatedHeader(deflateRawSync(text, options))
    : promisify(deflateRaw)(text, options).then(addDeflatedHeader);
}

export async function decodeStoredJson<Value>(bytes: Uint8Array): Promise<Value> {
  const version = bytes[0] ?? 0;
  if (version > FORMAT_VERSION) {
    throw new UnsupportedFormatError(
      `This data has format version ${version}, and this Millrace reads up to ${FORMAT_VERSION}. Upgrade Millrace.`,
    );
  }
  let body: Buffer = Buffer.from(bytes.buffer, bytes.byteOffset + HEADER_BYTES, bytes.byteLength - HEADER_BYTES);
  if (bytes[1] !== PLAIN)
    body = body.length < MAX_SYNC_INFLATE_BYTES ? inflateRawSync(body) : await promisify(inflateRaw)(body);
  const text = body.toString();
  const value = parseStoredJson(text);
  // Format 1 has no marks: every object with the shape of a file reference was one.
  if (version === 1 && mayHoldFile(text)) findFileShapes(value).forEach(markFileReference);
  return value as Value;
}

/** Throws UnreadableDataError, which names `subject`, if `bytes` is corrupt or `decode` rejects its value. */
export async function decodeStoredRow<Value>(
  bytes: Uint8Array,
  decode: (stored: unknown) => Value,
  subject: string,
): Promise<Value> {
  try {
    return decode(await decodeStoredJson(bytes));
  } catch (cause) {
    const hasValidHeader = bytes[1] === PLAIN || bytes[1] === DEFLATED;
    if (cause instanceof UnsupportedFormatError && hasValidHeader) throw cause;
    throw new UnreadableDataError(`${subject} is corrupt.`, { cause });
  }
}

/** `decodeStoredJson` for the rows that format 1 stored as a bare JSON object or array, with no header. */
export async function decodeStoredOrBareJson(bytes: Uint8Array): Promise<unknown> {
  const isBare = '{['.includes(String.fromCharCode(bytes[0] ?? 0));
  return isBare ? JSON.parse(Buffer.from(bytes).toString()) : decodeStoredJson(bytes);
}

/** Throws if the blob `key` does not exist. */
export async function readJsonBlob<Value>(blobs: BlobStore, key: string): Promise<Value> {
  const createError = (cause: unknown): Error => new UnreadableDataError(`The blob ${key} is unreadable.`, { cause });
  const bytes = await blobs
    .read(key)
    .then((stream) => stream && buffer(stream))
    .catch((error: NodeJS.ErrnoException) => {
      throw UNREADABLE_FILE_CODES.has(error.code) ? createError(error) : error;
    });
  if (!bytes) throw new UnreadableDataError(`The blob ${key} is missing.`);
  // A blob is no newer than the row that refers to it, so a higher format version is corruption too.
  return decodeStoredJson<Value>(bytes).catch((error) => Promise.reject(createError(error)));
}
