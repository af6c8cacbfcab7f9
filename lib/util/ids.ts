import { hash, randomBytes, randomInt, randomUUID } from 'node:crypto';

/** Unlike `+` and `slice`, this gives a flat string. Any other kind makes `JSON.stringify` take its slow path. */
export function joinFlat(...parts: string[]): string {
  return parts.join('');
}

/** 68 random bits, which nobody can guess. */
export function createRandomName(): string {
  const random = randomUUID();
  return random.slice(0, 5) + random.slice(24);
}

function createRandomDigits(): string {
  return Math.floor(Math.random() * 32 ** 6)
    .toString(32)
    .padStart(6, '0');
}

/** 60 random bits, which makes it unique among the writes of one row, or the leases of one run. It is no secret. */
export function createEtag(): string {
  return createRandomDigits() + createRandomDigits();
}

/** Encodes epoch milliseconds or a counter as a string that sorts in numeric order. */
export function toSortableString(number: number): string {
  return Math.floor(number).toString(36).padStart(9, '0');
}

/** Ids made later sort later, which keeps writes to an ordered store close together. */
export function createId(now: number): string {
  return joinFlat(toSortableString(now), createRandomName());
}

/** A 15-digit safe integer that increases with time. Collisions are possible, so store it with a conditional write. */
export function createNumericId(now: number): number {
  return Math.floor(now) * 100 + randomInt(100);
}

/** Returns the first `length` hexadecimal digits of the SHA-256 of `text`. */
export function hashText(text: string, length: number): string {
  const digest = hash('sha256', text);
  return joinFlat(digest.charAt(0), digest.slice(1, length));
}

/** The same id for the same parts. */
export function deriveId(...parts: (string | number | undefined)[]): string {
  return hashText(JSON.stringify(parts), 26);
}

const MAX_CACHED_IDS = 1000;
const MAX_CACHED_TEXT_LENGTH = 200;
const cachedIds = new Map<string, string>();

/** `deriveId` for a text that recurs, such as the name of a collection. */
export function deriveCachedId(text: string): string {
  if (text.length > MAX_CACHED_TEXT_LENGTH) return deriveId(text);
  if (cachedIds.size >= MAX_CACHED_IDS) cachedIds.clear();
  return cachedIds.getOrInsertComputed(text, deriveId);
}

/** Unguessable, and safe in a URL. */
export function createSecret(): string {
  return randomBytes(24).toString('base64url');
}
