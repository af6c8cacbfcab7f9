import { cpSync, mkdtempSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { DurableMap } from '../../lib/adapters/local/durable-map.ts';
import { ROW_INDEXES } from '../../lib/adapters/local/row-indexes.ts';

function createDirectory() {
  const directory = mkdtempSync(join(tmpdir(), 'millrace-map-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

function openMap(directory) {
  const map = new DurableMap(directory, ROW_INDEXES);
  onTestFinished(() => map.close());
  return map;
}

/** The files of an open map are what a crash would leave. */
function copyFiles(directory) {
  const copy = createDirectory();
  cpSync(directory, copy, { recursive: true, filter: (path) => !path.endsWith('-lock') });
  return copy;
}

const commitEntries = (map, entries) =>
  map.commit(new Map(entries.map(([key, value]) => [key, value === null ? null : Buffer.from(value)])));
const listEntries = (map, range = {}) =>
  Array.from(map.scanEntries(range), ({ key, value }) => [key, value.toString()]).filter(
    ([key]) => key !== 'mlog-sequence',
  );
const compareBytes = (left, right) => Buffer.compare(Buffer.from(left), Buffer.from(right));

test('agrees with a sorted map through commits, merges and crashes', async () => {
  // The last two characters sort in one order as UTF-16, and in the other as UTF-8.
  const unit = fc.constantFrom('a', 'b', '\0', 'é', '\uffee', '😀');
  const key = fc.string({ unit, maxLength: 2 }).map((suffix) => `k${suffix}`);
  const step = fc.record({
    entries: fc.array(fc.tuple(key, fc.option(fc.string(), { freq: 2 })), { minLength: 1 }),
    event: fc.constantFrom('none', 'none', 'merge', 'concurrentMerge', 'crash'),
    range: fc.record({ start: key, end: key, exclusiveStart: fc.boolean(), reverse: fc.boolean() }),
  });
  const property = fc.asyncProperty(fc.array(step, { minLength: 30, maxLength: 30 }), async (steps) => {
    let directory = createDirectory();
    let map = openMap(directory);
    const model = new Map();
    for (const { entries, event, range } of steps) {
      const merging = event === 'concurrentMerge' && map.compact();
      await commitEntries(map, entries);
      for (const [name, value] of entries) value === null ? model.delete(name) : model.set(name, value);
      if (event === 'merge') await map.compact();
      if (event === 'crash') {
        directory = copyFiles(directory);
        map = openMap(directory);
      }

      const sign = range.reverse ? -1 : 1;
      const expected = [...model]
        .filter(([name]) => sign * compareBytes(name, range.start) >= (range.exclusiveStart ? 1 : 0))
        .filter(([name]) => sign * compareBytes(name, range.end) < 0)
        .sort(([left], [right]) => sign * compareBytes(left, right));
      expect(listEntries(map, range)).toEqual(expected);
      expect(map.get(range.start)?.toString()).toBe(model.get(range.start));
      await merging;
      expect(new Map(listEntries(map))).toEqual(model);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 8, endOnFailure: true });
});

test('reuses its log, and replays no overwritten record', async () => {
  const directory = createDirectory();
  const map = openMap(directory);
  for (let index = 0; index < 300; index++)
    await commitEntries(map, [
      ['last', String(index)],
      ['padding', 'x'.repeat(200_000)],
    ]);
  expect(statSync(join(directory, '0.log')).size + statSync(join(directory, '1.log')).size).toBeLessThan(40_000_000);
  await map.compact();
  await commitEntries(map, [['padding', null]]);
  expect(listEntries(openMap(copyFiles(directory)))).toEqual([['last', '299']]);
});

test.each([
  ['cut short', (path, offset) => truncateSync(path, offset)],
  ['partly written', (path, offset) => writeFileSync(path, readFileSync(path).fill(0, offset, offset + 1))],
])('discards a last record that is %s, and continues after it', async (_, damageFile) => {
  const directory = createDirectory();
  const map = openMap(directory);
  await commitEntries(map, [['a', 'first']]);
  await commitEntries(map, [
    ['a', null],
    ['b', 'second'],
  ]);
  const copy = copyFiles(directory);
  const path = join(copy, '1.log');
  damageFile(path, readFileSync(path).indexOf('second'));
  await commitEntries(openMap(copy), [['c', 'third']]);
  expect(listEntries(openMap(copyFiles(copy)))).toEqual([
    ['a', 'first'],
    ['c', 'third'],
  ]);
});

test('replaces and removes a merged key that has a lone surrogate', async () => {
  const map = openMap(createDirectory());
  await commitEntries(map, [['a\ud83d', 'first']]);
  await map.compact();
  await commitEntries(map, [['a\ud83d', 'second']]);
  expect(listEntries(map)).toEqual([['a\ufffd', 'second']]);
  await commitEntries(map, [['a\ud83d', null]]);
  expect(listEntries(map)).toEqual([]);
});
