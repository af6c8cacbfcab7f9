import { unescape as percentDecode } from 'node:querystring';
import type { Readable } from 'node:stream';
import type { HttpRequest, Resources } from '../../flow/context.ts';
import { createNonRetryableError } from '../../flow/errors.ts';
import { MAX_VALUE_BYTES } from '../../flow/json.ts';
import type { Host } from '../../ports/host.ts';
import type { OutboundRequest, OutboundResponse } from '../../ports/outbound.ts';
import {
  type Credentials,
  createBasicCredentials,
  interpolateConnection,
  resolveCredentials,
} from '../connections/credentials.ts';
import { withRateLimit } from '../connections/rate-limit.ts';
import { type Connection, type ConnectionId, findConnection } from '../connections/store.ts';
import { createInvalidRequestError, toOutboundFlowError } from './errors.ts';
import { maskHeaders, maskResponse } from './masking.ts';
import { createBodyPayload, createFormPayload, type RequestPayload } from './payload.ts';
import {
  appendQuery,
  normalizeHeaders,
  normalizeMethod,
  parseHttpUrl,
  resolveUrlUnderBase,
  USER_AGENT,
} from './request.ts';

export interface CallRequest extends Omit<HttpRequest, 'connection'> {
  connection?: ConnectionId;
  /** Bytes or a stream to send verbatim, instead of `body` or `form`. */
  payload?: RequestPayload;
}

export interface CallOptions {
  timeoutMs: number;
  signal?: AbortSignal;
  /** Sent with a POST or a PATCH that has none of its own. */
  idempotencyKey?: string;
  /**
   * Key of the step to suspend, by throwing `RescheduleRequest`, if the connection's rate limit is exhausted. Without
   * it the call waits up to half of `timeoutMs`, and then fails with `rate_limited`.
   */
  suspendKey?: string;
  unfollowedStatuses?: readonly number[];
}

export interface CallResponse<Body> extends OutboundResponse<Body> {
  /** The requested URL, before any redirect. It may contain secrets. */
  url: URL;
  /** Names the call in a message, without the path or the query, where keys are often put. */
  subject: string;
  /** The credentials that were used. They are masked in the headers, and in a body that is not a stream. */
  secrets: string[];
  /** Whether the request counted towards a rate limit. */
  usedPermit: boolean;
}

/** A request that has been checked, and is ready to be sent. */
interface PreparedRequest {
  method: string;
  url: URL;
  subject: string;
  headers: Record<string, string>;
  payload: RequestPayload | undefined;
  connection: Connection | undefined;
  credentials: Credentials | undefined;
}

/** How a response body is read: buffered or streamed. */
interface ResponseMode<Body> {
  send(host: Host, request: OutboundRequest): Promise<OutboundResponse<Body>>;
  mask(response: OutboundResponse<Body>, secrets: string[]): OutboundResponse<Body>;
  discard?(body: Body): void;
}

/** A `traceparent` that the flow sets takes precedence. */
function addTraceparent(tracing: Host['tracing'], request: OutboundRequest): OutboundRequest {
  const traceparent = tracing?.getTraceparent();
  return traceparent ? { ...request, headers: { traceparent, ...request.headers } } : request;
}

const BUFFERED: ResponseMode<Uint8Array> = {
  send: ({ outbound, tracing }, request) => outbound.fetch(addTraceparent(tracing, request), MAX_VALUE_BYTES),
  mask: maskResponse,
};

const STREAMED: ResponseMode<Readable> = {
  send: ({ outbound, tracing }, request) => outbound.open(addTraceparent(tracing, request)),
  mask: (response, secrets) => ({ ...response, headers: maskHeaders(response.headers, secrets) }),
  discard: (body) => body.destroy(),
};

/** Sends `request` and buffers the response, whatever its status. Throws a FlowError if there is no response. */
export function fetchBuffered(
  resources: Resources,
  request: CallRequest,
  options: CallOptions,
): Promise<CallResponse<Uint8Array>> {
  return executeRequest(resources, request, options, BUFFERED);
}

/** Like `fetchBuffered`, for a body of any size. The caller must consume or destroy the stream. */
export function fetchStream(
  resources: Resources,
  request: CallRequest,
  options: CallOptions,
): Promise<CallResponse<Readable>> {
  return executeRequest(resources, request, options, STREAMED);
}

async function resolveConnection(resources: Resources, idOrName: ConnectionId): Promise<Connection> {
  const connection = await findConnection(resources, idOrName);
  if (connection) return interpolateConnection(resources, connection);
  throw createNonRetryableError('unknown_connection', `No connection has the id or name "${idOrName}".`);
}

function createPayload(
  host: Host,
  request: CallRequest,
  method: string,
  declaredType: string,
): RequestPayload | Promise<RequestPayload> | undefined {
  const { body, form, formStyle } = request;
  if (form && body != null) throw createInvalidRequestError('A request may have a body or a form, not both.');
  if (form) return createFormPayload(host, form, declaredType, formStyle);
  if (body === undefined || (body === null && (method === 'GET' || method === 'HEAD'))) return undefined;
  return createBodyPayload(host, body, declaredType, formStyle);
}

async function prepareRequest(
  resources: Resources,
  request: CallRequest,
  { idempotencyKey }: CallOptions,
): Promise<PreparedRequest> {
  if ((request.url == null) === (request.connection == null)) {
    throw createInvalidRequestError('A request requires either a url, or a connection and a path.');
  }
  const method = normalizeMethod(request.method);
  const connection = request.connection == null ? undefined : await resolveConnection(resources, request.connection);
  const url = connection
    ? resolveUrlUnderBase(connection.baseUrl, request.path ?? '')
    : parseHttpUrl(request.url ?? '', 'url');
  if (request.query) appendQuery(url, request.query);

  const headers = normalizeHeaders(request.headers);
  // Another Host would take the credentials to another site behind the same address.
  if (connection) delete headers.host;
  headers['user-agent'] ??= USER_AGENT;
  if (idempotencyKey && (method === 'POST' || method === 'PATCH')) headers['idempotency-key'] ??= idempotencyKey;
  const payload =
    request.payload ?? (await createPayload(resources.host, request, method, headers['content-type'] ?? ''));
  if (payload) headers['content-type'] = payload.contentType;
  if (payload?.length !== undefined) headers['content-length'] = String(payload.length);

  let credentials = connection && (await resolveCredentials(resources, connection));
  if (url.username || url.password) {
    credentials ??= createBasicCredentials(percentDecode(url.username), percentDecode(url.password));
    url.username = url.password = '';
  }
  const subject = `${method} to ${connection ? `the connection "${connection.name}"` : url.origin}`;
  return { method, url, subject, headers, payload, connection, credentials };
}

/** A header that holds one of the app's secrets is a credential whatever its name, and must not follow a redirect elsewhere. */
async function findSecretHeaders(host: Host, headers: Record<string, string>): Promise<Record<string, string>> {
  const secrets = Object.values(await host.secrets.getAll()).filter(Boolean);
  return Object.fromEntries(
    Object.entries(headers).filter(([, value]) => secrets.some((secret) => value.includes(secret))),
  );
}

async function executeRequest<Body>(
  resources: Resources,
  request: CallRequest,
  options: CallOptions,
  responseMode: ResponseMode<Body>,
): Promise<CallResponse<Body>> {
  const { host } = resources;
  const deadline = host.clock.getElapsedMs() + options.timeoutMs;
  const prepared = await prepareRequest(resources, request, options);
  const { method, url, subject, headers, payload, connection } = prepared;
  let { credentials } = prepared;
  const secretHeaders = request.headers && (await findSecretHeaders(host, headers));

  async function sendOnce(): Promise<OutboundResponse<Body>> {
    const body = typeof payload?.content === 'function' ? await payload.content() : payload?.content;
    const { signal, unfollowedStatuses } = options;
    const timeoutMs = Math.max(1, Math.ceil(deadline - host.clock.getElapsedMs()));
    try {
      const outgoing: OutboundRequest = {
        method,
        url,
        headers,
        credentials: secretHeaders ? { ...secretHeaders, ...credentials?.headers } : credentials?.headers,
        tls: connection?.tls,
        body,
        timeoutMs,
        signal,
        unfollowedStatuses,
      };
      return await responseMode.send(host, outgoing);
    } catch (error) {
      if (typeof body === 'object' && 'destroy' in body) body.destroy();
      throw toOutboundFlowError(subject, error);
    }
  }

  let response = await withRateLimit(host, connection, options.suspendKey, deadline, sendOnce);
  if (response.status === 401 && credentials?.renew) {
    if (!payload?.isSingleUse) responseMode.discard?.(response.body);
    credentials = await credentials.renew();
    if (!payload?.isSingleUse) response = await withRateLimit(host, connection, undefined, deadline, sendOnce);
  }
  const secrets = credentials?.secrets ?? [];
  const { status, headers: responseHeaders, body } = credentials ? responseMode.mask(response, secrets) : response;
  return { status, headers: responseHeaders, body, url, subject, secrets, usedPermit: !!connection?.rateLimit };
}
