import { isUtf8 } from 'node:buffer';

const UTF8_BOM = 0xefbbbf;
const UTF16_ENCODINGS_BY_BOM = new Map([
  [0xfffe, 'utf-16le'],
  [0xfeff, 'utf-16be'],
]);
export const XML_ENCODING_DECLARATION = /^(<\?xml\s[^>]*?\bencoding\s*=\s*["'])([\w.-]+)/;

const ENCODINGS_BY_XML_START = new Map([
  [0x3c00, 'utf-16le'],
  [0x003c, 'utf-16be'],
]);
const LESS_THAN_SIGN = 0x3c;

function readPrefix(bytes: Buffer, length: number): number {
  return bytes.length < length ? -1 : bytes.readUIntBE(0, length);
}

export function getBomEncoding(bytes: Buffer): string | undefined {
  return readPrefix(bytes, 3) === UTF8_BOM ? 'utf-8' : UTF16_ENCODINGS_BY_BOM.get(readPrefix(bytes, 2));
}

/** The encoding that a byte order mark gives, or a `<` in UTF-16 at the start of XML that has none. */
export function detectEncodingByPrefix(bytes: Buffer): string | undefined {
  return getBomEncoding(bytes) ?? ENCODINGS_BY_XML_START.get(readPrefix(bytes, 2));
}

export function getXmlEncoding(bytes: Buffer): string | undefined {
  if (bytes[0] !== LESS_THAN_SIGN) return undefined;
  const declared = XML_ENCODING_DECLARATION.exec(bytes.toString('latin1', 0, 200))?.[2];
  // A declaration that is readable as ASCII is not in UTF-16, whatever it declares. .NET writes such declarations.
  return declared && !/^utf-?16/i.test(declared) ? declared : undefined;
}

export function getCharsetParameter(contentType: string): string | undefined {
  return /;\s*charset\s*=\s*["']?([^\s"';,]+)/i.exec(contentType)?.[1];
}

/** In the order of RFC 7303: the byte order mark, the `charset` parameter, the XML declaration. */
export function getDeclaredCharset(bytes: Buffer, contentType: string): string | undefined {
  return detectEncodingByPrefix(bytes) ?? getCharsetParameter(contentType) ?? getXmlEncoding(bytes);
}

/** Undefined if `charset` is unknown, or `bytes` is not valid in it. A byte order mark is removed. */
export function decodeStrictly(bytes: Buffer, charset: string = 'utf-8'): string | undefined {
  if (/^utf-?8/i.test(charset)) return isUtf8(bytes) ? bytes.toString().replace(/^\uFEFF/, '') : undefined;
  try {
    return new TextDecoder(charset, { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

/** `text` has one character per byte. A `%` that starts no escape is kept. */
export function percentDecodeBytes(text: string): Buffer {
  const decoded = text.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
  return Buffer.from(decoded, 'latin1');
}

/** Decodes a header parameter of RFC 8187, such as `iso-8859-1'de'K%F6ln`. Undefined if it is invalid. */
export function decodeExtendedParameter(value: string): string | undefined {
  const [, charset, encoded] = /^([^']*)'[^']*'(.*)$/.exec(value) ?? [];
  return encoded === undefined ? undefined : decodeStrictly(percentDecodeBytes(encoded), charset || undefined);
}

const BYTE_ESCAPE_BASE = 0xdc00;

/**
 * Converts `bytes` to a string from which `encodeLosslessly` restores them. Unless they are UTF-8, each byte above 0x7F
 * becomes a lone surrogate, which no valid text contains.
 */
export function decodeLosslessly(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  const codeUnits = new Uint16Array(bytes).map((byte) => (byte < 0x80 ? byte : BYTE_ESCAPE_BASE + byte));
  return Buffer.from(codeUnits.buffer).toString('utf16le');
}

/** Encodes `text` as UTF-8, restoring the bytes that `decodeLosslessly` escaped. */
export function encodeLosslessly(text: string): Buffer {
  if (text.isWellFormed()) return Buffer.from(text);
  const bytes = Buffer.alloc(Buffer.byteLength(text));
  let length = 0;
  for (const character of text) {
    const code = character.charCodeAt(0);
    const isEscape = code >= BYTE_ESCAPE_BASE + 0x80 && code <= BYTE_ESCAPE_BASE + 0xff;
    if (code < 0x80 || isEscape) bytes[length++] = code & 0xff;
    else length += bytes.write(character, length);
  }
  return bytes.subarray(0, length);
}
