import { describe, expect, test } from 'vitest';
import { createOutbound } from '../../../lib/adapters/outbound/index.ts';
import { AddressRefusedError } from '../../../lib/ports/outbound.ts';
import { startRecordingServer } from './fixtures.ts';

function createGuardedOutbound(blocksPrivate: boolean, allow: string[] = [], dns: Record<string, string[]> = {}) {
  return createOutbound({ allow: () => allow, blocksPrivate, lookup: async (host) => dns[host] ?? [] });
}

// `resolve` opens no socket, so these addresses are only validated.
describe('address validation', () => {
  test.each([
    '169.254.1.2',
    '2851995906',
    '0xa9fe0102',
    '0251.0376.1.2',
    '169.254.258',
    '[::ffff:169.254.1.2]',
    '::ffff:a9fe:102',
    '::a9fe:102',
    '64:ff9b::a9fe:102',
    '2002:a9fe:102::',
    'fe80::1',
    'fe80::1%eth0',
    'fd00:ec2::7',
  ])('%s is link-local, and always rejected', async (host) => {
    await expect(createGuardedOutbound(false).resolve(host)).rejects.toThrow(/link-local.*network\.allow/);
    await expect(createGuardedOutbound(true).resolve(host)).rejects.toThrow(AddressRefusedError);
  });

  test.each([
    '127.0.0.1',
    '127.1',
    '0.0.0.0',
    '[::1]',
    '::',
    '10.1.2.3',
    '172.16.0.1',
    '192.168.1.1',
    '100.64.0.1',
    'fc00::1',
    '::ffff:10.0.0.1',
    '64:ff9b::7f00:1',
    '224.0.0.1',
  ])('%s is rejected only where private addresses are', async (host) => {
    await expect(createGuardedOutbound(true).resolve(host)).rejects.toThrow(AddressRefusedError);
    await expect(createGuardedOutbound(false).resolve(host)).resolves.toBeTypeOf('string');
  });

  test.each(['93.184.216.34', '172.32.0.1', '2606:2800:220:1::1', '64:ff9b::5db8:d822'])(
    '%s is public',
    async (host) => {
      expect(await createGuardedOutbound(true).resolve(host)).toBe(host);
    },
  );

  test('a host name is validated by its addresses, and only allowed addresses are returned', async () => {
    const outbound = createGuardedOutbound(true, [], {
      'in.test': ['10.0.0.1'],
      'mixed.test': ['10.0.0.1', '93.184.216.34'],
    });
    await expect(outbound.resolve('in.test')).rejects.toThrow('in.test (10.0.0.1) is a private address');
    expect(await outbound.resolve('mixed.test')).toBe('93.184.216.34');
  });

  test('network.allow accepts names, wildcards, addresses and ranges', async () => {
    const dns = { 'db.test': ['10.9.9.9'], 'a.corp.test': ['10.9.9.9'], 'notcorp.test': ['10.9.9.9'] };
    const outbound = createGuardedOutbound(
      true,
      ['DB.test', '*.corp.test', '192.168.0.7', '10.1.0.0/16', '[::1]'],
      dns,
    );
    for (const host of ['db.test', 'a.corp.test', '192.168.0.7', '::ffff:192.168.0.7', '10.1.200.3', '::1']) {
      await expect(outbound.resolve(host)).resolves.toBeTypeOf('string');
    }
    for (const host of ['notcorp.test', '192.168.0.8', '10.2.0.1', '10.9.9.9']) {
      await expect(outbound.resolve(host)).rejects.toThrow(AddressRefusedError);
    }
  });
});

describe('calls', () => {
  const createGetRequest = (url: string) => ({ method: 'GET', url: new URL(url), headers: {}, timeoutMs: 5000 });

  test.each(['127.0.0.1', '2130706433', '0x7f.1', '[::ffff:127.0.0.1]', 'own.test'])(
    'no socket is opened to %s',
    async (host) => {
      const remote = await startRecordingServer();
      const outbound = createGuardedOutbound(true, [], { 'own.test': ['127.0.0.1'] });
      await expect(outbound.fetch(createGetRequest(`http://${host}:${remote.port}/`), 100)).rejects.toThrow(
        AddressRefusedError,
      );
      expect(remote.sockets).toBe(0);
    },
  );

  test('each redirect is validated', async () => {
    const inner = await startRecordingServer();
    const outer = await startRecordingServer(() => ({ status: 302, headers: { location: inner.url } }));
    const outbound = createGuardedOutbound(true, ['own.test'], { 'own.test': ['127.0.0.1'] });
    await expect(outbound.fetch(createGetRequest(`http://own.test:${outer.port}/`), 100)).rejects.toThrow(
      AddressRefusedError,
    );
    expect([outer.calls.length, inner.sockets]).toEqual([1, 0]);
  });

  test('an open socket is not reused after its host is removed from network.allow', async () => {
    const remote = await startRecordingServer();
    const allow = ['127.0.0.1'];
    const outbound = createGuardedOutbound(true, allow);
    await outbound.fetch(createGetRequest(remote.url), 100);
    allow.pop();
    await expect(outbound.fetch(createGetRequest(remote.url), 100)).rejects.toThrow(AddressRefusedError);
  });
});
