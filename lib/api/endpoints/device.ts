import { memoizeImport } from '../../util/memoize-import.ts';

const importBowser = memoizeImport(() => import('bowser'));

const MAX_CACHE_ENTRIES = 1000;
const MAX_USER_AGENT_LENGTH = 512;
const deviceCache = new Map<string, string>();

async function classifyUserAgent(userAgent: string): Promise<string> {
  const { default: bowser } = await importBowser();
  const type = bowser.getParser(userAgent, true).getPlatformType();
  const device = type === 'desktop' || type === 'tablet' || type === 'mobile' ? type : 'unknown';
  if (deviceCache.size >= MAX_CACHE_ENTRIES) deviceCache.clear();
  deviceCache.set(userAgent, device);
  return device;
}

/** Cached, because parsing a User-Agent `header` costs more than a small run and few agents make most requests. */
export function getDeviceType(header: string | undefined): string | Promise<string> {
  // Every browser's User-Agent has a parenthesized comment, which tools such as curl lack.
  if (!header?.includes('(')) return 'unknown';
  const userAgent = header.slice(0, MAX_USER_AGENT_LENGTH);
  return deviceCache.get(userAgent) ?? classifyUserAgent(userAgent);
}
