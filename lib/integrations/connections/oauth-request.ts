import * as z from 'zod';
import { FlowError } from '../../flow/errors.ts';
import { isObject, type JsonObject } from '../../flow/json.ts';
import type { Host } from '../../ports/host.ts';
import type { OutboundRequest, TlsOptions } from '../../ports/outbound.ts';
import { isRetryableStatus, toOutboundFlowError } from '../http/errors.ts';
import { encodeFormFields, FORM_TYPE, formatBasicAuthorization, parseHttpUrl, USER_AGENT } from '../http/request.ts';
import { parseResponseBody } from '../http/response.ts';

export interface OAuthClient {
  tokenUrl: string;
  clientId: string;
  clientSecret?: string;
  refreshToken?: string;
  scope?: string;
  parameters?: Record<string, string>;
  clientAuthentication?: 'basic' | 'basicUnencoded' | 'body';
  tls?: TlsOptions;
}

export interface TokenGrant {
  accessToken: string;
  refreshToken: string | undefined;
  lifetimeMs: number;
}

export const TOKEN_TIMEOUT_MS = 8000;
const MAX_RESPONSE_BYTES = 100_000;
const DEFAULT_LIFETIME_SECONDS = 3600;

const grantSchema = z.object({
  access_token: z.string().min(1),
  refresh_token: z.string().min(1).optional().catch(undefined),
  expires_in: z
    .union([z.number(), z.string().trim().min(1).transform(Number).pipe(z.number())])
    .transform((seconds) => Math.max(seconds, 0))
    .catch(DEFAULT_LIFETIME_SECONDS),
});

type TokenResponse = { status: number; body: JsonObject };

/** Takes no abort signal: an aborted response may contain the only copy of the next refresh token. */
async function postForm(
  { outbound }: Host,
  url: URL,
  tls: TlsOptions | undefined,
  form: JsonObject,
  authorization?: string,
): Promise<TokenResponse> {
  const request: OutboundRequest = {
    method: 'POST',
    url,
    headers: { 'content-type': FORM_TYPE, accept: 'application/json', 'user-agent': USER_AGENT },
    credentials: authorization ? { authorization } : undefined,
    tls,
    body: encodeFormFields(form),
    timeoutMs: TOKEN_TIMEOUT_MS,
    // These redirects would resend the body, with its secrets, to another URL.
    unfollowedStatuses: [307, 308],
  };
  const response = await outbound.fetch(request, MAX_RESPONSE_BYTES).catch((error) => {
    throw toOutboundFlowError(`The token request to ${url.origin}`, error);
  });
  const body = parseResponseBody({ ...response, headers: {} });
  return { status: response.status, body: isObject(body) ? body : {} };
}

/**
 * RFC 6749 specifies HTTP Basic client authentication, but many servers read only the form, and some reject a request
 * that has both. So by default this tries Basic first and falls back to form credentials.
 */
async function sendTokenRequest(host: Host, url: URL, client: OAuthClient): Promise<TokenResponse> {
  const { clientId, clientSecret, refreshToken, scope, parameters, clientAuthentication, tls } = client;
  const form: JsonObject = {
    grant_type: 'client_credentials',
    ...parameters,
    ...(refreshToken && { grant_type: 'refresh_token', refresh_token: refreshToken }),
    ...(scope !== undefined && { scope }),
  };
  if (clientAuthentication ? clientAuthentication !== 'body' : clientSecret) {
    const encode = clientAuthentication === 'basicUnencoded' ? String : encodeURIComponent;
    const authorization = formatBasicAuthorization(encode(clientId), encode(clientSecret ?? ''));
    const response = await postForm(host, url, tls, form, authorization);
    if (clientAuthentication || response.body.access_token || isRetryableStatus(response.status)) return response;
  }
  return postForm(host, url, tls, { ...form, client_id: clientId, client_secret: clientSecret ?? null });
}

export async function requestToken(host: Host, client: OAuthClient): Promise<TokenGrant> {
  const url = parseHttpUrl(client.tokenUrl, 'tokenUrl');
  const { status, body } = await sendTokenRequest(host, url, client);
  const { data } = grantSchema.safeParse(body);
  if (data)
    return { accessToken: data.access_token, refreshToken: data.refresh_token, lifetimeMs: data.expires_in * 1000 };

  // Only a standard error code is passed on: a description may quote the credentials.
  const isStandardErrorCode =
    typeof body.error === 'string' && /^(invalid|unauthorized|unsupported|access)_[a-z_]+$/.test(body.error);
  const message = `${url.origin} returned no access token: it responded with status ${status}${isStandardErrorCode ? ` (${body.error})` : ''}.`;
  throw new FlowError('connection_auth', message, {
    details: { status },
    retryHints: { isNonRetryable: !isRetryableStatus(status) },
  });
}
