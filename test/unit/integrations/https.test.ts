import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { constants, createSecureServer, type Http2ServerRequest, type Http2ServerResponse } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { getCACertificates, setDefaultCACertificates } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { createOutbound } from '../../../lib/adapters/outbound/index.ts';

const SELF_SIGNED =
  'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout - -subj /CN=secure.test -addext subjectAltName=DNS:secure.test';
const pem = execFileSync('openssl', SELF_SIGNED.split(' '), { encoding: 'utf8', stdio: 'pipe' });

const outbound = createOutbound({ allow: () => [], blocksPrivate: false, lookup: async () => ['127.0.0.1'] });
const sendPost = (url: string) =>
  outbound.fetch({ method: 'POST', url: new URL(url), headers: {}, body: 'data', timeoutMs: 5000 }, 100);

/** A server that prefers HTTP/2, as most public ones do. */
async function startTlsServer(listener: (request: Http2ServerRequest, response: Http2ServerResponse) => void) {
  const server = createSecureServer({ key: pem, cert: pem, allowHTTP1: true }, listener).listen(0, '127.0.0.1');
  server.on('secureConnection', (socket) => onTestFinished(() => void socket.destroy()));
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return `https://secure.test:${(server.address() as AddressInfo).port}`;
}

function trustServer(): void {
  const trusted = getCACertificates();
  setDefaultCACertificates([pem.slice(pem.indexOf('-----BEGIN CERTIFICATE'))]);
  onTestFinished(() => setDefaultCACertificates(trusted));
}

function abortStream(request: Http2ServerRequest, code: number): void {
  if (request.httpVersionMajor === 2) request.stream.close(code);
  else request.socket.destroy();
}

test('a server is called only if its certificate is trusted', async () => {
  const url = await startTlsServer((_request, response) => response.end('hello'));
  await expect(sendPost(url)).rejects.toThrow('self-signed');
  trustServer();
  expect(String((await sendPost(url)).body)).toBe('hello');
});

test('a response that the server aborts is a failure', async () => {
  trustServer();
  const url = await startTlsServer((request, response) =>
    response.write('half', () => abortStream(request, constants.NGHTTP2_CANCEL)),
  );
  await expect(sendPost(url)).rejects.toThrow('other side closed');
});

test('a request whose stream the server rejects is not sent again', async () => {
  trustServer();
  let callCount = 0;
  const url = await startTlsServer((request) => {
    callCount++;
    abortStream(request, constants.NGHTTP2_REFUSED_STREAM);
  });
  await expect(sendPost(url)).rejects.toThrow();
  expect(callCount).toBe(1);
});
