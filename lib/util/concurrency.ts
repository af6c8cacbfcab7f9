const BATCH_SIZE = 25;

/**
 * Calls `callback` for `BATCH_SIZE` items at a time, so that a long list is neither processed serially nor overloads
 * the store.
 */
export async function forEachInBatches<Item>(
  items: AsyncIterable<Item> | Iterable<Item>,
  callback: (item: Item) => Promise<unknown>,
): Promise<void> {
  let batch: Item[] = [];
  for await (const item of items) {
    if (batch.push(item) < BATCH_SIZE) continue;
    await settleAllOrThrow(batch.map(callback));
    batch = [];
  }
  await settleAllOrThrow(batch.map(callback));
}

/** Like Promise.all, but waits for every promise to settle before it throws the first rejection. */
export async function settleAllOrThrow(promises: Promise<unknown>[]): Promise<void> {
  if (promises.length <= 1) return void (await promises[0]);
  for (const result of await Promise.allSettled(promises)) if (result.status === 'rejected') throw result.reason;
}

const lockTailsByHost = new WeakMap<object, Map<string, Promise<unknown>>>();

/**
 * Serializes this process's calls of `work` for the same `host` and `key`. Conditional writes are correct without the lock, but
 * only one of N concurrent writers would succeed per round, which costs N² writes.
 */
export async function withLock<Result>(host: object, key: string, work: () => Promise<Result>): Promise<Result> {
  const tails = lockTailsByHost.getOrInsertComputed(host, () => new Map());
  const result = tails.get(key)?.then(work, work) ?? work();
  tails.set(key, result);
  try {
    return await result;
  } finally {
    if (tails.get(key) === result) tails.delete(key);
  }
}
