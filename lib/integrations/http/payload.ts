import { Readable } from 'node:stream';
import { createFileMissingError, type FileObject, getFileBlobKey, isFile, openFile } from '../../data/files.ts';
import type { HttpRequest } from '../../flow/context.ts';
import { isObject, type Json, type JsonObject, stringifyJson, stringifyValue } from '../../flow/json.ts';
import type { Host } from '../../ports/host.ts';
import { createSecret } from '../../util/ids.ts';
import { encodeFormFields, FORM_TYPE, toFormFields, toSingleLine } from './request.ts';

/** The body of a request. */
export interface RequestPayload {
  contentType: string;
  /** A function is called once per transmission. */
  content: string | Uint8Array | (() => Readable | Promise<Readable>);
  /** Byte length of the function's stream, if known. */
  length?: number;
  /** It cannot be sent a second time. */
  isSingleUse?: boolean;
}

/** A field of a multipart body: text, or a file. */
export type MultipartField = { name: string } & (
  | { text: string; contentType?: string }
  | { fileName: string; payload: RequestPayload }
);

/** An object with more properties than a file object is data, and is sent as JSON. */
function isExactFileObject(value: Json): value is FileObject {
  return isFile(value) && Object.keys(value).length === 4;
}

async function createFilePayload(host: Host, file: FileObject): Promise<RequestPayload> {
  // The file may have been replaced since the object was made, so its size is looked up.
  const stored = await host.blobs.getInfo(getFileBlobKey(file.path));
  if (!stored) throw createFileMissingError(file.path);
  return { contentType: toSingleLine(file.contentType), content: () => openFile(host, file), length: stored.size };
}

/** As browsers escape the names in a multipart body. */
function quoteFieldName(name: string): string {
  return `"${name.replace(/["\r\n]/g, encodeURIComponent)}"`;
}

function getContentLength({ content, length }: Pick<RequestPayload, 'content' | 'length'>): number {
  return typeof content === 'function' ? (length ?? Number.NaN) : Buffer.byteLength(content);
}

/** Streams file parts. FormData would buffer each file. */
export function createMultipartPayload(parts: MultipartField[]): RequestPayload {
  const boundary = `millrace-${createSecret()}`;
  const segments = parts.flatMap((part): Omit<RequestPayload, 'contentType'>[] => {
    const disposition = `--${boundary}\r\nContent-Disposition: form-data; name=${quoteFieldName(part.name)}`;
    if ('text' in part) {
      const typeHeader = part.contentType ? `\r\nContent-Type: ${part.contentType}` : '';
      return [{ content: `${disposition}${typeHeader}\r\n\r\n${part.text}\r\n` }];
    }
    const head = `${disposition}; filename=${quoteFieldName(part.fileName)}\r\nContent-Type: ${part.payload.contentType}\r\n\r\n`;
    return [{ content: head }, part.payload, { content: '\r\n' }];
  });
  segments.push({ content: `--${boundary}--\r\n` });

  async function* generateBytes(): AsyncGenerator<string | Uint8Array> {
    for (const { content } of segments) yield* typeof content === 'function' ? await content() : [content];
  }
  return {
    contentType: `multipart/form-data; boundary=${boundary}`,
    content: () => Readable.from(generateBytes(), { objectMode: false }),
    length: segments.reduce((sum, segment) => sum + getContentLength(segment), 0) || undefined,
    isSingleUse: segments.some(({ isSingleUse }) => isSingleUse),
  };
}

export function createMultipartFields(host: Host, form: JsonObject): Promise<MultipartField[]> {
  return Promise.all(
    toFormFields(form).map(async ([name, value]) =>
      isExactFileObject(value)
        ? { name, fileName: value.name, payload: await createFilePayload(host, value) }
        : { name, text: stringifyValue(value) },
    ),
  );
}

/** `{ items: [{ id: 7 }] }` yields the field `items[0][id]`. */
function flattenToBrackets(name: string, value: Json): [string, Json][] {
  if (typeof value !== 'object' || value === null || isExactFileObject(value)) return [[name, value]];
  return Object.entries(value).flatMap(([key, member]) => flattenToBrackets(`${name}[${key}]`, member));
}

/** `declaredType` is the caller's own Content-Type header, or empty. */
export async function createFormPayload(
  host: Host,
  fields: JsonObject,
  declaredType: string,
  formStyle?: HttpRequest['formStyle'],
): Promise<RequestPayload> {
  const form =
    formStyle === 'brackets'
      ? Object.fromEntries(Object.entries(fields).flatMap(([name, value]) => flattenToBrackets(name, value)))
      : fields;
  const isMultipart =
    /^multipart\/form-data/i.test(declaredType) || toFormFields(form).some(([, value]) => isExactFileObject(value));
  if (isMultipart) return createMultipartPayload(await createMultipartFields(host, form));
  return { contentType: declaredType || FORM_TYPE, content: encodeFormFields(form) };
}

export function createBodyPayload(
  host: Host,
  body: Json,
  declaredType: string,
  formStyle?: HttpRequest['formStyle'],
): RequestPayload | Promise<RequestPayload> {
  if (typeof body === 'string') return { contentType: declaredType || 'text/plain; charset=utf-8', content: body };
  if (isExactFileObject(body))
    return createFilePayload(host, body).then((file) => ({ ...file, contentType: declaredType || file.contentType }));
  const isForm = /^(application\/x-www-form-urlencoded|multipart\/form-data)/i.test(declaredType);
  if (isForm && isObject(body)) return createFormPayload(host, body, declaredType, formStyle);
  return { contentType: declaredType || 'application/json', content: stringifyJson(body) };
}
