import { createLocalJWKSet, type JSONWebKeySet } from 'jose';
import { getErrorMessage } from '../flow/errors.ts';
import { isObject, type JsonObject } from '../flow/json.ts';
import type { Host } from '../ports/host.ts';

export type KeySet = ReturnType<typeof createLocalJWKSet>;
export type KeySource = { issuer: string; jwksUrl?: string };

/** The provider's keys could not be loaded, so a token is neither valid nor invalid. */
export class KeySetUnavailableError extends Error {}

const MAX_AGE_MS = 600_000;
/** How long the last keys stay in use while the provider is unreachable. */
const MAX_STALE_MS = 3_600_000;
/** Anyone can send an unknown key id, so reloads are limited. */
const MAX_RELOADS_PER_WINDOW = 3;
const RELOAD_WINDOW_MS = 30_000;
const REQUEST_TIMEOUT_MS = 5000;
const MAX_DOCUMENT_BYTES = 1_000_000;
const MAX_CACHED_SOURCES = 1000;

async function fetchDocument({ outbound }: Host, url: string): Promise<JsonObject> {
  const request = {
    method: 'GET',
    url: new URL(url),
    headers: { accept: 'application/json', 'user-agent': 'millrace' },
    timeoutMs: REQUEST_TIMEOUT_MS,
  };
  const { status, body } = await outbound.fetch(request, MAX_DOCUMENT_BYTES);
  const document = status === 200 && JSON.parse(new TextDecoder().decode(body));
  if (isObject(document)) return document;
  throw new Error(`${url} responded with status ${status} and no JSON object`);
}

/** OpenID Connect Discovery 1.0, section 4. */
async function discoverJwksUrl(host: Host, issuer: string): Promise<string> {
  const url = `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`;
  const { issuer: declaredIssuer = issuer, jwks_uri: jwksUrl } = await fetchDocument(host, url);
  if (declaredIssuer !== issuer) throw new Error(`${url} is for the issuer ${JSON.stringify(declaredIssuer)}`);
  if (typeof jwksUrl !== 'string') throw new Error(`${url} has no jwks_uri`);
  return jwksUrl;
}

/** One provider's keys, shared by the requests of this process. */
class KeySetCache {
  readonly #host: Host;
  readonly #source: KeySource;
  #loaded: { keySet: KeySet; at: number } | undefined;
  #pendingLoad: Promise<void> | undefined;
  #reloadTimes: number[] = [];

  constructor(host: Host, source: KeySource) {
    this.#host = host;
    this.#source = source;
  }

  /** Reloads the keys if they are old, or if they are `outdatedKeySet`, which lacks a token's key. */
  async getKeySet(outdatedKeySet?: KeySet): Promise<KeySet> {
    const now = this.#host.clock.now();
    const loaded = this.#loaded;
    if (loaded && loaded.keySet !== outdatedKeySet && now - loaded.at < MAX_AGE_MS) return loaded.keySet;
    this.#reloadTimes = this.#reloadTimes.filter((time) => now - time < RELOAD_WINDOW_MS);
    if (!this.#pendingLoad && this.#reloadTimes.length < MAX_RELOADS_PER_WINDOW) {
      this.#reloadTimes.push(now);
      this.#pendingLoad = this.#load().finally(() => {
        this.#pendingLoad = undefined;
      });
    }
    await this.#pendingLoad;
    if (this.#loaded && now - this.#loaded.at < MAX_STALE_MS) return this.#loaded.keySet;
    throw new KeySetUnavailableError();
  }

  async #load(): Promise<void> {
    const host = this.#host;
    const { issuer, jwksUrl } = this.#source;
    try {
      const document = await fetchDocument(host, jwksUrl ?? (await discoverJwksUrl(host, issuer)));
      // The first load is no reload.
      if (!this.#loaded) this.#reloadTimes = [];
      this.#loaded = { keySet: createLocalJWKSet(document as unknown as JSONWebKeySet), at: host.clock.now() };
    } catch (error) {
      host.log.write('error', `auth.jwt: cannot load the keys of the issuer ${issuer}: ${getErrorMessage(error)}`);
    }
  }
}

const cachesByHost = new WeakMap<Host, Map<string, KeySetCache>>();

export function getKeySetCache(host: Host, { issuer, jwksUrl }: KeySource): Pick<KeySetCache, 'getKeySet'> {
  const caches = cachesByHost.getOrInsertComputed(host, () => new Map());
  // An expression can make the issuer depend on the request.
  if (caches.size > MAX_CACHED_SOURCES) caches.delete(caches.keys().next().value as string);
  return caches.getOrInsertComputed(
    JSON.stringify([issuer, jwksUrl]),
    () => new KeySetCache(host, { issuer, jwksUrl }),
  );
}
