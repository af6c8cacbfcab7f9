interface PendingOperation<Operation, Result> extends PromiseWithResolvers<Result> {
  operation: Operation;
}

/**
 * Returns a function that passes one operation to `commit`. Operations for the same `owner` and `key` that arrive during
 * a commit share the next one, so only processes contend for a row. `commit` resolves to one result for each operation.
 */
export function createGroupCommit<Owner extends object, Operation, Result>(
  commit: (owner: Owner, key: string, operations: Operation[]) => Promise<Result[]>,
): (owner: Owner, key: string, operation: Operation) => Promise<Result> {
  const queuesByOwner = new WeakMap<Owner, Map<string, PendingOperation<Operation, Result>[]>>();

  async function commitBatch(owner: Owner, key: string, batch: PendingOperation<Operation, Result>[]): Promise<void> {
    try {
      const operations = batch.map(({ operation }) => operation);
      const results = await commit(owner, key, operations);
      for (const [index, { resolve }] of batch.entries()) resolve(results[index] as Result);
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
  }

  return (owner, key, operation) => {
    const queues = queuesByOwner.getOrInsertComputed(owner, () => new Map());
    const pending = { ...Promise.withResolvers<Result>(), operation };
    if (queues.get(key)?.push(pending)) return pending.promise;
    const queue = [pending];
    queues.set(key, queue);
    void (async (): Promise<void> => {
      // Operations that are submitted in one synchronous call share the first commit.
      await undefined;
      while (queue.length > 0) await commitBatch(owner, key, queue.splice(0));
      queues.delete(key);
    })();
    return pending.promise;
  };
}
