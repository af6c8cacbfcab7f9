import { lookup as lookupInDns } from 'node:dns/promises';
import type { Dispatcher } from 'undici';
import type { Outbound, OutboundRequest } from '../../ports/outbound.ts';
import { type AgentFactory, createAgentFactory, KEEP_ALIVE_MS } from './agent.ts';
import { OutboundCall, type ResponseReceiver } from './call.ts';
import type { AddressGuard, DnsLookup } from './guard.ts';
import { BufferingReceiver, StreamReceiver } from './receivers.ts';

export interface OutboundOptions {
  /** Returns the current `network.allow`. */
  allow(): readonly string[];
  /** Reject every address that is not public. Otherwise only link-local ones are rejected. */
  blocksPrivate: boolean;
  /** Default: the system's resolver. */
  lookup?: DnsLookup;
}

async function lookUpWithSystemResolver(host: string): Promise<string[]> {
  return (await lookupInDns(host, { all: true })).map(({ address }) => address);
}

export function createOutbound({ allow, blocksPrivate, lookup = lookUpWithSystemResolver }: OutboundOptions): Outbound {
  let pool: { agents: Promise<AgentFactory>; allowed: string; usedAt: number } | undefined;

  async function loadGuard(): Promise<AddressGuard> {
    const { AddressGuard } = await import('./guard.ts');
    return new AddressGuard(allow(), blocksPrivate, lookup);
  }

  /**
   * Replaces the socket pool when the allow list changes, and after `KEEP_ALIVE_MS` of wall-clock idle time: a frozen
   * Lambda runs no idle timers, and resumes with sockets that the server has already closed.
   */
  function getAgents(): Promise<AgentFactory> {
    const allowed = allow().join();
    const now = Date.now();
    if (!pool || pool.allowed !== allowed || now - pool.usedAt > KEEP_ALIVE_MS) {
      const agents = Promise.all([import('undici'), loadGuard()]).then((dependencies) =>
        createAgentFactory(...dependencies),
      );
      pool = { agents, allowed, usedAt: now };
    }
    pool.usedAt = now;
    return pool.agents;
  }

  function startCall(request: OutboundRequest, receiver: ResponseReceiver): void {
    getAgents()
      .then((getAgent) => {
        const { tls, url } = request;
        const getDispatcher = (target: URL): Dispatcher =>
          getAgent(tls && target.origin === url.origin ? tls : undefined);
        new OutboundCall(getDispatcher, request, receiver).start();
      })
      .catch((error) => receiver.fail(error));
  }

  return {
    fetch: (request, maxBytes) =>
      new Promise((resolve, reject) => startCall(request, new BufferingReceiver(maxBytes, resolve, reject))),
    open: (request) => new Promise((resolve, reject) => startCall(request, new StreamReceiver(resolve, reject))),
    async resolve(host) {
      const addresses = await (await loadGuard()).resolve(host);
      // Only one can be tried, and Lambda has no IPv6 route by default.
      return addresses.find((address) => !address.includes(':')) ?? addresses[0];
    },
  };
}
