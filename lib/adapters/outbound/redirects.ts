import { Readable } from 'node:stream';
import { type OutboundRequest, REDIRECT_STATUSES, type ResponseHeaders } from '../../ports/outbound.ts';
import { parseSetCookie, type RedirectCookie } from './cookies.ts';

/** One request in a redirect chain. */
export interface Hop {
  url: URL;
  method: string;
  headers: Record<string, string>;
  body: OutboundRequest['body'];
  cookies: RedirectCookie[];
  /** Number of redirects followed so far. */
  redirects: number;
}

const MAX_REDIRECTS = 20;
const CREDENTIAL_NAME = /^host$|auth|cookie|session|token|secret|password|(?<!idempotency-)key$/i;
const BODY_HEADER_NAME = /^content-/i;

export function createFirstHop({ url, method, headers, credentials, body }: OutboundRequest): Hop {
  return {
    url,
    method,
    headers: credentials ? { ...headers, ...credentials } : headers,
    body,
    cookies: [],
    redirects: 0,
  };
}

/** Returns the redirect to follow, by browser rules. Undefined if the response is final. */
export function getNextHop(
  request: OutboundRequest,
  hop: Hop,
  status: number,
  { location, 'set-cookie': setCookies = [] }: ResponseHeaders,
): Hop | undefined {
  if (
    typeof location !== 'string' ||
    !REDIRECT_STATUSES.includes(status) ||
    request.unfollowedStatuses?.includes(status)
  )
    return;
  const becomesGet = status === 303 ? hop.method !== 'HEAD' : status < 303 && hop.method === 'POST';
  if (!becomesGet && hop.body instanceof Readable) return;
  if (hop.redirects === MAX_REDIRECTS) throw new Error(`the limit of ${MAX_REDIRECTS} redirects was exceeded`);

  // Header values arrive as Latin-1, and browsers read this one as UTF-8.
  const url = URL.parse(Buffer.from(location, 'latin1').toString(), hop.url.href);
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:')
    throw new Error('the redirect location is not an HTTP or HTTPS URL');
  const isCrossOrigin = url.origin !== hop.url.origin;
  const isDropped = (name: string): boolean =>
    (becomesGet && BODY_HEADER_NAME.test(name)) ||
    (isCrossOrigin && (CREDENTIAL_NAME.test(name) || Object.hasOwn(request.credentials ?? {}, name)));
  return {
    url,
    method: becomesGet ? 'GET' : hop.method,
    headers: Object.fromEntries(Object.entries(hop.headers).filter(([name]) => !isDropped(name))),
    body: becomesGet ? undefined : hop.body,
    cookies: [...hop.cookies, ...[setCookies].flat().map((header) => parseSetCookie(header, hop.url))],
    redirects: hop.redirects + 1,
  };
}
