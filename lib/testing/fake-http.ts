import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { stringifyJson } from '../flow/json.ts';
import type { Outbound, OutboundRequest, OutboundResponse } from '../ports/outbound.ts';
import { parseMessageBody } from '../runtime/trigger-client.ts';

export interface RecordedCall {
  method: string;
  url: string;
  path: string;
  query: Record<string, string>;
  headers: Record<string, string>;
  /** Parsed if it is JSON. */
  // biome-ignore lint/suspicious/noExplicitAny: a test reads it freely
  body: any;
}

export interface FakeAnswer {
  /** Default: 200. */
  status?: number;
  headers?: Record<string, string>;
  /** Strings and bytes are sent unchanged; any other value is sent as JSON. */
  body?: unknown;
}

/**
 * `count` is the number of calls that this handler has received, starting at 1. If it throws, the call fails without a
 * response.
 */
export type FakeHandler = (
  call: RecordedCall,
  count: number,
) => FakeAnswer | undefined | Promise<FakeAnswer | undefined>;

function matchesPattern(pattern: string, { method, url, path }: RecordedCall): boolean {
  const [target = '', expectedMethod = method] = pattern.split(' ').reverse();
  const actual = target.startsWith('/') ? path : (url.split('?')[0] as string);
  return (
    expectedMethod.toUpperCase() === method &&
    (target.endsWith('*') ? actual.startsWith(target.slice(0, -1)) : actual === target)
  );
}

/** Fakes outbound HTTP. A call that matches no handler fails, so a test never reaches the network. */
export class FakeHttp {
  private readonly recordedCalls: RecordedCall[] = [];
  private readonly handlers: { pattern: string; response: FakeAnswer | FakeHandler; count: number }[] = [];

  /**
   * Registers a handler. `pattern` is a URL or a path, optionally preceded by a method and followed by `*`. The last
   * matching handler wins.
   */
  on(pattern: string, response: FakeAnswer | FakeHandler = {}): this {
    this.handlers.unshift({ pattern, response, count: 0 });
    return this;
  }

  /** The calls made so far, oldest first. */
  calls(pattern: string = '*'): RecordedCall[] {
    return this.recordedCalls.filter((call) => matchesPattern(pattern, call));
  }

  readonly outbound: Outbound = {
    fetch: (request) => this.handleRequest(request),
    open: async (request) => {
      const response = await this.handleRequest(request);
      return { ...response, body: Readable.from([response.body]) };
    },
    resolve: (host) => Promise.reject(new Error(`A test has no network access, so it cannot reach ${host}.`)),
  };

  private async handleRequest({
    method,
    url: { href: url, pathname: path, searchParams },
    headers,
    credentials,
    body: requestBody,
  }: OutboundRequest): Promise<OutboundResponse<Buffer>> {
    const bytes = requestBody instanceof Readable ? await buffer(requestBody) : Buffer.from(requestBody ?? '');
    const body = bytes.length > 0 ? parseMessageBody(bytes.toString()) : undefined;
    const call = {
      method,
      url,
      path,
      query: Object.fromEntries(searchParams),
      headers: { ...headers, ...credentials },
      body,
    };
    this.recordedCalls.push(call);
    const handler = this.handlers.find(({ pattern }) => matchesPattern(pattern, call));
    if (!handler)
      throw new Error(`no handler matches it. Add one with app.http.on('${method} ${url.split('?')[0]}', ...)`);
    const response =
      (typeof handler.response === 'function' ? await handler.response(call, ++handler.count) : handler.response) ?? {};
    const content = response.body ?? {};
    const isRaw = typeof content === 'string' || content instanceof Uint8Array;
    const type =
      (typeof content === 'string' && 'text/plain') || (isRaw ? 'application/octet-stream' : 'application/json');
    return {
      status: response.status ?? 200,
      headers: lowercaseHeaderNames({ 'content-type': type, ...response.headers }),
      body: Buffer.from(isRaw ? content : stringifyJson(content)),
    };
  }
}

function lowercaseHeaderNames(headers: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
}
