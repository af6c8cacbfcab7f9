// npm run bench [-- NAME...]: runs the named benchmarks in this directory, or the default ones, on the built product.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';

const DEFAULT_BENCHMARKS = ['compare', 'wide', 'scale', 'concurrency-queue', 'formulas', 'console', 'cloud'];
const ALL_BENCHMARKS = [
  ...DEFAULT_BENCHMARKS,
  'child-runs',
  'interfaces',
  'search',
  'statistics-cost',
  'stored-bytes',
  'soak',
];
const names = process.argv.length > 2 ? process.argv.slice(2) : DEFAULT_BENCHMARKS;
const unknownName = names.find((name) => !ALL_BENCHMARKS.includes(name));
if (unknownName) throw new Error(`There is no benchmark "${unknownName}". Choose from ${ALL_BENCHMARKS.join(', ')}.`);

for (const name of names) {
  console.log(`\n## ${name}\n`);
  if (spawnSync(process.execPath, [join(import.meta.dirname, `${name}.ts`)], { stdio: 'inherit' }).status !== 0)
    process.exitCode = 1;
}
