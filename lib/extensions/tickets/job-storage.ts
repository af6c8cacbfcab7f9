import { type Json, stringifyJson, stringifyStoredJson } from '../../flow/json.ts';
import type { Host } from '../../ports/host.ts';
import { getRunBlobPrefix } from '../../runtime/client.ts';
import { encodeStored, readJsonBlob } from '../../storage/codec.ts';
import { createRandomName } from '../../util/ids.ts';

// A run loads all its values each time it resumes, and a job may resume once per request. A long ticket and its
// requests are therefore stored in blobs, which the job fetches one page at a time.

export type InlineOrBlob<Value> = { value: Value } | { key: string };

const MAX_PAGE_CHARS = 32_768;

/** A value larger than `MAX_PAGE_CHARS` is stored as a blob, which is deleted with the job. */
export async function storeInlineOrBlob<Value extends Json>(
  host: Host,
  jobId: string,
  value: Value,
  forceBlob: boolean = false,
): Promise<InlineOrBlob<Value>> {
  const text = stringifyStoredJson(value);
  if (!forceBlob && text.length <= MAX_PAGE_CHARS) return { value };
  const key = `${getRunBlobPrefix(jobId)}ticket/${createRandomName()}`;
  await host.blobs.put(key, await encodeStored(text, host.table.compressAbove));
  return { key };
}

export async function readInlineOrBlob<Value>({ blobs }: Host, stored: InlineOrBlob<Value>): Promise<Value> {
  return 'key' in stored ? readJsonBlob<Value>(blobs, stored.key) : stored.value;
}

export function splitIntoPages<Member extends Json>(members: Member[]): Member[][] {
  const pages: Member[][] = [];
  let remainingChars = 0;
  for (const member of members) {
    const size = stringifyJson(member).length + 1;
    if (size > remainingChars) {
      pages.push([]);
      remainingChars = MAX_PAGE_CHARS;
    }
    pages.at(-1)?.push(member);
    remainingChars -= size;
  }
  return pages;
}
