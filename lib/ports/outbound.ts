import type { Readable } from 'node:stream';

/** The statuses whose `Location` is followed. */
export const REDIRECT_STATUSES = [301, 302, 303, 307, 308];

/** PEM texts. `ca` is trusted in addition to the system's certificates. */
export type TlsOptions = { ca?: string; cert?: string; key?: string };

export interface OutboundRequest {
  method: string;
  url: URL;
  headers: Record<string, string>;
  /** Headers sent only to the origin of `url`, and never on a cross-origin redirect. */
  credentials?: Record<string, string>;
  /** Applies only to the origin of `url`, as `credentials` do. */
  tls?: TlsOptions;
  body?: string | Uint8Array | Readable;
  /** Covers the whole request, including redirects and the response body. */
  timeoutMs: number;
  signal?: AbortSignal;
  /** Redirect statuses that are returned as the response instead of being followed. */
  unfollowedStatuses?: readonly number[];
}

/** Names are in lower case. */
export type ResponseHeaders = Record<string, string | string[]>;

export interface OutboundResponse<Body> {
  status: number;
  headers: ResponseHeaders;
  body: Body;
}

/** The outbound guard rejected an address. Not retryable. */
export class AddressRefusedError extends Error {}

/** Sends outbound requests through the guard, following redirects and decompressing responses. */
export interface Outbound {
  /** Buffers the whole response, and throws a RangeError if it exceeds `maxBytes`. */
  fetch(request: OutboundRequest, maxBytes: number): Promise<OutboundResponse<Uint8Array>>;
  open(request: OutboundRequest): Promise<OutboundResponse<Readable>>;
  /** An address of `host` that the guard allows, for protocols other than HTTP. */
  resolve(host: string): Promise<string>;
}
