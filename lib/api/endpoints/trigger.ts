import { storeRunFile } from '../../data/files.ts';
import type { EndpointTrigger } from '../../flow/compiled.ts';
import type { JsonObject } from '../../flow/json.ts';
import { type FlowRead, isPathRead } from '../../flow/reads.ts';
import type { Host } from '../../ports/host.ts';
import { decodeLosslessly } from '../../util/charset.ts';
import { DEFAULT_CONTENT_TYPE } from '../../util/http.ts';
import { createRandomName } from '../../util/ids.ts';
import { groupByName, parseUrlEncoded, type Upload } from '../forms.ts';
import type { PlainRequest } from './messages.ts';

const CREDENTIAL_HEADERS = { key: 'authorization', session: 'session' };

/**
 * API keys, session tokens and JWTs are never stored, so the credential header is masked unless `flow` may read the
 * headers.
 */
export function getTriggerHeaders(
  { headers }: PlainRequest,
  reads: readonly FlowRead[],
  { auth }: EndpointTrigger,
): Record<string, string> {
  const credentialHeader =
    typeof auth === 'object' ? 'jwt' in auth && 'authorization' : auth !== 'none' && CREDENTIAL_HEADERS[auth];
  if (!credentialHeader) return headers;
  const explicitReads = reads.filter(({ isAssumed }) => !isAssumed);
  return isPathRead(explicitReads, 'trigger', 'headers', credentialHeader)
    ? headers
    : { ...headers, [credentialHeader]: '***' };
}

function getRawQuery(url: string): string {
  const queryIndex = url.indexOf('?');
  return queryIndex < 0 ? '' : url.slice(queryIndex + 1);
}

/** `rawBody` and `rawQuery` are second copies, so each is stored only if `reads` covers it. */
export function addRawFields(
  trigger: JsonObject,
  reads: readonly FlowRead[],
  { target }: PlainRequest,
  bytes: Buffer,
): void {
  if (isPathRead(reads, 'trigger', 'rawBody')) trigger.rawBody = decodeLosslessly(bytes);
  if (isPathRead(reads, 'trigger', 'rawQuery')) trigger.rawQuery = getRawQuery(target);
}

export function parseQueryString(url: string): JsonObject {
  const rawQuery = getRawQuery(url);
  return rawQuery ? parseUrlEncoded(Buffer.from(rawQuery).toString('latin1')) : {};
}

export async function storeUploads(host: Host, runId: string, uploads: Upload[]): Promise<JsonObject> {
  const files: [string, JsonObject][] = [];
  for (const { field, name, contentType, bytes } of uploads) {
    const metadata = { name, contentType: contentType || DEFAULT_CONTENT_TYPE };
    files.push([field, await storeRunFile(host, `runs/${runId}/files/${createRandomName()}`, bytes, metadata)]);
  }
  return groupByName(files);
}
