import { timingSafeEqual } from 'node:crypto';
import { findApiKey } from '../auth/api-keys.ts';
import type { Role } from '../auth/roles.ts';
import type { Host } from '../ports/host.ts';
import { createHttpError, type HttpError } from './http-error.ts';

/** The owner of a key. */
export interface Caller {
  id: string;
  name: string;
  role: Role | undefined;
  /** Identifies the caller in stored jobs, rate limits and duplicate checks. */
  principal: string;
}

const ADMIN: Caller = { id: 'admin', name: 'admin', role: 'admin', principal: 'admin' };

export function createUnauthorizedError(detail: string): HttpError {
  return createHttpError('unauthorized', detail, { headers: { 'www-authenticate': 'Bearer' } });
}

export function parseBearerToken(authorization: string = ''): string | undefined {
  return /^Bearer +(\S.*)$/i.exec(authorization)?.[1];
}

/** Compares in constant time, also if the lengths differ. */
function isSameKey(presented: string, expected: string): boolean {
  const [presentedBytes, expectedBytes] = [Buffer.from(presented), Buffer.from(expected)];
  const hasSameLength = presentedBytes.length === expectedBytes.length;
  return timingSafeEqual(presentedBytes, hasSameLength ? expectedBytes : presentedBytes) && hasSameLength;
}

/** Returns the owner of the key in an Authorization header. */
export async function resolveCaller(host: Host, authorization: string = ''): Promise<Caller | undefined> {
  const bearerToken = parseBearerToken(authorization);
  if (!bearerToken) return undefined;
  const key = await findApiKey(host, bearerToken);
  if (key) return { id: key.id, name: key.name, role: key.role, principal: `key ${key.id}` };
  return isSameKey(bearerToken, await host.secrets.getAdminKey()) ? ADMIN : undefined;
}

/** Viewers and operators must not start work, as a call to an endpoint or a job does. */
export function requireWorkAccess({ role }: Caller): void {
  if (role === 'viewer' || role === 'operator')
    throw createHttpError('forbidden', `A key with the role "${role}" cannot start work. Use a key with no role.`);
}
