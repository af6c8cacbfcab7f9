import { getEventListeners, once } from 'node:events';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createOutbound } from '../../../lib/adapters/outbound/index.ts';
import { startRecordingServer, startServer } from './fixtures.ts';

const outbound = createOutbound({ allow: () => [], blocksPrivate: false });
const createRequest = (url: string, overrides = {}) => ({
  method: 'GET',
  url: new URL(url),
  headers: {},
  timeoutMs: 5000,
  ...overrides,
});
const startRedirectingServer = (status: number) =>
  startRecordingServer(({ url }) => (url === '/' ? { status, headers: { location: '/next' } } : {}));

test.each([
  [301, 'POST', 'GET'],
  [302, 'POST', 'GET'],
  [302, 'PUT', 'PUT'],
  [303, 'PUT', 'GET'],
  [307, 'POST', 'POST'],
  [308, 'POST', 'POST'],
])('a %i after %s continues with %s', async (status, method, next) => {
  const remote = await startRedirectingServer(status);
  const requestOptions = {
    method,
    body: 'data',
    headers: { 'content-type': 'text/plain' },
    credentials: { 'x-own': 'key' },
  };
  expect((await outbound.fetch(createRequest(remote.url, requestOptions), 100)).status).toBe(200);
  const { method: actualMethod, text, headers } = remote.calls[1]!;
  const body = next === 'GET' ? ['', undefined] : ['data', 'text/plain'];
  expect([actualMethod, text, headers['content-type'], headers['x-own']]).toEqual([next, ...body, 'key']);
});

test('credentials are dropped when a redirect leaves their origin, even if it returns', async () => {
  const other = await startRecordingServer(() => ({ status: 307, headers: { location: `${originServer.url}/back` } }));
  const originServer: any = await startRecordingServer(({ url }) =>
    url === '/' ? { status: 307, headers: { location: other.url } } : {},
  );
  const headers = { authorization: 'a', cookie: 'b', 'x-api-key': 'c', 'idempotency-key': 'd', 'x-trace': 'e' };
  await outbound.fetch(createRequest(originServer.url, { headers, credentials: { 'x-own': 'f' } }), 100);
  for (const call of [other.calls[0], originServer.calls[1]]) {
    expect(Object.keys(call.headers).sort()).toEqual(['connection', 'host', 'idempotency-key', 'x-trace']);
  }
});

test('a redirect is returned if it is listed as unfollowed, or if the body cannot be sent again', async () => {
  const remote = await startRedirectingServer(307);
  expect((await outbound.fetch(createRequest(remote.url, { unfollowedStatuses: [307] }), 100)).status).toBe(307);
  const upload = { method: 'PUT', body: Readable.from([Buffer.from('once')]) };
  expect((await outbound.fetch(createRequest(remote.url, upload), 100)).status).toBe(307);
});

test.each([
  ['/', /limit of 20 redirects/],
  ['ftp://own.test/', /not an HTTP/],
])('redirecting to %s for ever fails', async (location, message) => {
  const remote = await startRecordingServer(() => ({ status: 302, headers: { location } }));
  await expect(outbound.fetch(createRequest(remote.url), 100)).rejects.toThrow(message);
});

test.each([
  ['gzip', gzipSync],
  ['deflate', deflateSync],
  ['br', brotliCompressSync],
])('%s is decoded, and the limit holds for the decoded bytes', async (encoding, compress) => {
  const plain = 'a'.repeat(100_000);
  const remote = await startRecordingServer(() => ({
    headers: { 'content-encoding': encoding },
    body: compress(plain),
  }));
  const { headers, body } = await outbound.fetch(createRequest(remote.url), 100_000);
  expect([String(body), headers['content-encoding']]).toEqual([plain, undefined]);
  expect(await text((await outbound.open(createRequest(remote.url))).body)).toBe(plain);
  await expect(outbound.fetch(createRequest(remote.url), 99_999)).rejects.toThrow(RangeError);
  expect((await outbound.fetch(createRequest(remote.url, { method: 'HEAD' }), 100)).body).toHaveLength(0);
});

test('a response over the limit is rejected', async () => {
  const remote = await startRecordingServer(() => ({ body: 'x'.repeat(101) }));
  await expect(outbound.fetch(createRequest(remote.url), 100)).rejects.toThrow(RangeError);
});

test('the timeout covers the body too', async () => {
  const remote = await startServer((_request, response) => response.write('never ends'));
  await expect(outbound.fetch(createRequest(remote.url, { timeoutMs: 50 }), 100)).rejects.toThrow('timed out');
  const read = outbound.open(createRequest(remote.url, { timeoutMs: 200 })).then(({ body }) => text(body));
  await expect(read).rejects.toThrow('timed out');
});

test('a call that timed out while it was connecting is not sent afterwards', async () => {
  const remote = await startRecordingServer();
  const slowDns = createOutbound({ allow: () => [], blocksPrivate: false, lookup: () => sleep(60, ['127.0.0.1']) });
  const url = `http://own.test:${remote.port}`;
  await expect(slowDns.fetch(createRequest(`${url}/late`, { timeoutMs: 10 }), 100)).rejects.toThrow('timed out');
  await slowDns.fetch(createRequest(`${url}/next`), 100);
  expect(remote.calls.map((call) => call.url)).toEqual(['/next']);
});

test('a signal cancels a call, and finished calls leave no listener on it', async () => {
  const controller = new AbortController();
  const { signal } = controller;
  const remote = await startRecordingServer(({ url }) => (url === '/hang' ? controller.abort() : {}));
  await outbound.fetch(createRequest(remote.url, { signal }), 100);
  expect(getEventListeners(signal, 'abort')).toEqual([]);
  await expect(outbound.fetch(createRequest(`${remote.url}/hang`, { signal }), 100)).rejects.toThrow('cancelled');
  await expect(outbound.fetch(createRequest(remote.url, { signal }), 100)).rejects.toThrow();
  expect(remote.calls).toHaveLength(2);
});

test('a request on a socket that closes is not sent again', async () => {
  const remote = await startRecordingServer(({ url }, response) => (url === '/drop' ? void response.destroy() : {}));
  await outbound.fetch(createRequest(remote.url), 100);
  await expect(outbound.fetch(createRequest(`${remote.url}/drop`, { method: 'POST' }), 100)).rejects.toThrow();
  expect(remote.calls).toHaveLength(2);
});

test('sockets are reused, but not after the process was frozen', async () => {
  const remote = await startRecordingServer();
  const callRemote = () => outbound.fetch(createRequest(remote.url), 100).then(() => sleep(5));
  await callRemote();
  await callRemote();
  expect(remote.sockets).toBe(1);
  const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 600_000);
  onTestFinished(() => clock.mockRestore());
  await callRemote();
  expect(remote.sockets).toBe(2);
});

test('destroying a streamed response closes its socket', async () => {
  let closed;
  const remote = await startServer((_request, response) => {
    closed = once(response, 'close');
    response.write('start');
  });
  (await outbound.open(createRequest(remote.url, { timeoutMs: 600_000 }))).body.destroy();
  await expect(closed).resolves.toEqual([]);
});
