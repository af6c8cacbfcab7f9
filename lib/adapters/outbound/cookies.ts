/** A cookie that a redirect has set. It lasts for one call, and is sent only to the origin that set it. */
export interface RedirectCookie {
  origin: string;
  name: string;
  /** Undefined if the server deleted the cookie. */
  value: string | undefined;
  path: string;
}

function splitPair(text: string): [name: string, value: string] {
  const [name = '', ...rest] = text.split('=');
  return [name.trim(), rest.join('=').trim()];
}

export function parseSetCookie(header: string, { origin }: URL): RedirectCookie {
  const [pair = '', ...attributeTexts] = header.split(';');
  const [name, value] = splitPair(pair);
  const attributes = new Map(attributeTexts.map(splitPair).map(([key, text]) => [key.toLowerCase(), text]));
  const maxAge = attributes.get('max-age');
  const isExpired = maxAge ? Number(maxAge) <= 0 : Date.parse(attributes.get('expires') ?? '') <= Date.now();
  return { origin, name, value: isExpired ? undefined : value, path: attributes.get('path') ?? '/' };
}

/** Returns `headers` with the `cookies` that apply to `url`. Each replaces an earlier cookie of its name. */
export function addCookies(
  headers: Record<string, string>,
  cookies: RedirectCookie[],
  url: URL,
): Record<string, string> {
  if (cookies.length === 0) return headers;
  const applicable = cookies.filter(
    ({ origin, name, path }) =>
      name && origin === url.origin && `${url.pathname}/`.startsWith(path.replace(/\/?$/, '/')),
  );
  if (applicable.length === 0) return headers;
  const { cookie: ownCookies, ...otherHeaders } = headers;
  const valuesByName = new Map(ownCookies?.split(';').map(splitPair));
  for (const { name, value } of applicable) {
    if (value === undefined) valuesByName.delete(name);
    else valuesByName.set(name, value);
  }
  const cookie = [...valuesByName].map((pair) => pair.join('=')).join('; ');
  return cookie ? { ...otherHeaders, cookie } : otherHeaders;
}
