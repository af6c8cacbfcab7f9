import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { LocalStore } from '../../lib/adapters/local/store.ts';
import { LocalTable } from '../../lib/adapters/local/table.ts';
import { createRow } from './local-fixture.ts';

/** Opens a new store, or a copy of the files of an open one, which are what a crash would leave. */
function openTable(crashedDirectory?: string) {
  const directory = mkdtempSync(join(tmpdir(), 'millrace-table-'));
  if (crashedDirectory)
    cpSync(crashedDirectory, directory, { recursive: true, filter: (path) => !path.endsWith('-lock') });
  const store = new LocalStore(directory);
  onTestFinished(async () => {
    await store.close();
    rmSync(directory, { recursive: true, force: true });
  });
  return { directory, store, table: new LocalTable(store) };
}

const RANGE = { limit: 100 };
const PARTITIONS = ['odd', 'even'];

test('indexes and expiry agree with the rows through writes, merges and crashes', async () => {
  const step = fc.record({
    sort: fc.constantFrom('a', 'b', 'c'),
    isDeleted: fc.nat(4).map((number) => number === 0),
    indexPartition: fc.option(fc.constantFrom(...PARTITIONS), { nil: undefined }),
    lifetime: fc.option(fc.integer({ min: 1, max: 6 }), { nil: undefined, freq: 3 }),
    // A list brings the indexes up to date, so most steps have none.
    event: fc.constantFrom('none', 'none', 'expire', 'expire', 'list', 'merge', 'concurrentMerge', 'crash'),
  });
  const property = fc.asyncProperty(fc.array(step, { minLength: 60, maxLength: 60 }), async (steps) => {
    let { directory, store, table } = openTable();
    const model = new Map<string, { indexPartition?: string; expiresAt?: number }>();
    const listModel = (partition?: string) =>
      [...model.keys()].filter((sort) => !partition || model.get(sort).indexPartition === partition).sort();
    for (const [index, { sort, isDeleted, indexPartition, lifetime, event }] of steps.entries()) {
      const now = index * 1000;
      const expiresAt = lifetime && now + lifetime * 1000;
      const indexes = indexPartition && { list1: { partition: indexPartition, sort } };
      const merging = event === 'concurrentMerge' && store.compact();
      if (isDeleted) await table.delete({ partition: 'p', sort });
      else await table.put(createRow('p', sort, { indexes, expiresAt }));
      if (isDeleted) model.delete(sort);
      else model.set(sort, { indexPartition, expiresAt });
      await merging;

      if (event === 'merge') await store.compact();
      if (event === 'crash') ({ directory, store, table } = openTable(directory));
      if (event === 'expire') {
        await table.removeExpired(now);
        for (const [key, row] of model) if (row.expiresAt <= now) model.delete(key);
      }
      for (const partition of event === 'list' ? PARTITIONS : [])
        expect((await table.list('list1', partition, RANGE)).map(({ row }) => row.sort)).toEqual(listModel(partition));
      expect((await table.query('p', RANGE)).map((row) => row.sort)).toEqual(listModel());
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 15, endOnFailure: true });
});

test.each([false, true])(
  'a row that is written again after it has expired expires again (crash: %s)',
  async (crashes) => {
    let { directory, store, table } = openTable();
    await table.put(createRow('p', 'a', { expiresAt: 1000 }));
    await store.compact();
    await Promise.all([table.removeExpired(1000), table.put(createRow('p', 'a', { expiresAt: 2000 }))]);
    if (crashes) ({ table } = openTable(directory));
    await table.removeExpired(2000);
    expect(await table.query('p', RANGE)).toEqual([]);
  },
);

test('reads the front of a partition while its merged rows are deleted and earlier ones are added', async () => {
  const { store, table } = openTable();
  const readFirst = async () => (await table.query('p', { limit: 1 }))[0]?.sort;
  for (const sort of ['b', 'c', 'd']) await table.put(createRow('p', sort));
  await store.compact();
  for (const sort of ['b', 'c']) await table.delete({ partition: 'p', sort });
  expect(await readFirst()).toBe('d');
  await table.put(createRow('p', 'a'));
  expect(await readFirst()).toBe('a');
  await store.compact();
  expect(await readFirst()).toBe('a');
});
