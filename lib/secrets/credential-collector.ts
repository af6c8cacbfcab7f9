import type { Json } from '../flow/json.ts';
import type { FieldMatcher } from './field-names.ts';

/** A shorter value occurs in unrelated text by chance, so only its field is masked. */
const MIN_CREDENTIAL_LENGTH = 6;
/** A cookie header also carries preferences, such as `theme=system`. */
const MIN_COOKIE_LENGTH = 8;
const MAX_CREDENTIAL_LENGTH = 8192;
/** Bounds the cost of masking in a run that handles a credential for each item. */
const MAX_CREDENTIAL_COUNT = 1000;
/** A container with more descendants than this is traversed only once. */
const MIN_MEMOIZED_SIZE = 64;

/** `text`, and the parts of it that are credentials by themselves in a cookie or an `Authorization` header. */
function splitCredential(name: string, text: string): string[] {
  if (/cookie/i.test(name)) {
    const pairs = text.split(';', /^set/i.test(name) ? 1 : undefined);
    const values = pairs.map((pair) => pair.slice(pair.indexOf('=') + 1).trim());
    return values.filter(({ length }) => length >= MIN_COOKIE_LENGTH);
  }
  const [, scheme = '', parameter] = (/authorization/i.test(name) && /^([\w-]+) +(\S.*)$/.exec(text)) || [];
  if (!parameter) return [text];
  if (scheme.toLowerCase() !== 'basic') return [parameter];
  const [username = '', ...rest] = Buffer.from(parameter, 'base64').toString().split(':');
  const password = rest.join(':');
  return [parameter, password.length > 1 ? password : username];
}

/** Collects the strings in credential fields, so that their copies under other names can be masked by value. */
export class CredentialCollector {
  /** Least recently collected first. */
  readonly credentials = new Set<string>();
  readonly fields: FieldMatcher;
  private visited: WeakSet<object> | undefined;

  constructor(fields: FieldMatcher) {
    this.fields = fields;
  }

  addCredential(credential: string): void {
    if (credential.length < MIN_CREDENTIAL_LENGTH || credential.length > MAX_CREDENTIAL_LENGTH) return;
    const { credentials } = this;
    credentials.delete(credential);
    credentials.add(credential);
    this.keepLatest(MAX_CREDENTIAL_COUNT);
  }

  keepLatest(count: number): void {
    const { credentials } = this;
    while (credentials.size > count) credentials.delete(credentials.values().next().value as string);
  }

  /** Returns the number of values traversed in `value`. */
  collectFrom(value: Json | undefined): number {
    if (typeof value !== 'object' || value === null || this.visited?.has(value)) return 1;
    let size = 1;
    if (Array.isArray(value)) for (const element of value) size += this.collectFrom(element);
    else for (const name in value) size += this.collectFromField(name, value[name] as Json);
    if (size > MIN_MEMOIZED_SIZE) {
      this.visited ??= new WeakSet();
      this.visited.add(value);
    }
    return size;
  }

  private collectFromField(name: string, value: Json): number {
    if ((typeof value === 'string' || Array.isArray(value)) && this.fields.matchesField(name, value)) {
      for (const text of Array.isArray(value) ? value : [value])
        if (typeof text === 'string') for (const part of splitCredential(name, text)) this.addCredential(part);
    }
    return this.collectFrom(value);
  }
}
