import { constants, type PerformanceEntry, PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';

/** The new space doubles as it grows and reports slightly less than its size, so this caps it at 32 MB. */
const MAX_YOUNG_BYTES = 24 * 1024 * 1024;
/** Buffers count toward this limit, so under a lower one every few dozen large requests cause a full collection. */
const MIN_OLD_LIMIT_BYTES = 96 * 1024 * 1024;
/** By default the old generation reaches four times its live size. */
const MIN_OLD_GROWTH_PERCENT = 50;

function measureHeap(): { youngBytes: number; oldBytes: number } {
  let youngBytes = 0;
  let oldBytes = 0;
  for (const { space_name, space_size, space_used_size } of getHeapSpaceStatistics()) {
    if (space_name === 'new_space') youngBytes = space_size;
    else oldBytes += space_used_size;
  }
  return { youngBytes, oldBytes };
}

function isFullCollection(entry: PerformanceEntry): boolean {
  return (entry as PerformanceEntry & { detail: { kind: number } }).detail.kind === constants.NODE_PERFORMANCE_GC_MAJOR;
}

/** V8 reads these flags afresh at each collection. The limits that they stand for can be set only on its command line. */
function getGrowthFlags(youngBytes: number, liveOldBytes: number): string {
  // On a large machine V8 lets the new space grow to 64 MB, all of which a busy run fills with garbage.
  const youngFactor = youngBytes >= MAX_YOUNG_BYTES ? 1 : 2;
  const oldPercent = Math.max(Math.round((100 * MIN_OLD_LIMIT_BYTES) / liveOldBytes) - 100, MIN_OLD_GROWTH_PERCENT);
  return `--semi-space-growth-factor=${youngFactor} --heap-growing-percent=${oldPercent}`;
}

/** Tunes V8's garbage collector for a process whose objects nearly all die with their run. */
export function tuneHeap(): void {
  // Tokens awaiting a flush during one collection would make V8 allocate all later tokens in the old generation.
  setFlagsFromString('--no-allocation-site-pretenuring');
  let appliedFlags = '';
  let liveOldBytes = 0;
  const applyGrowthFlags = (followsFullCollection: boolean): void => {
    const { youngBytes, oldBytes } = measureHeap();
    if (followsFullCollection) liveOldBytes = oldBytes;
    const flags = getGrowthFlags(youngBytes, liveOldBytes);
    if (flags !== appliedFlags) setFlagsFromString(flags);
    appliedFlags = flags;
  };
  applyGrowthFlags(true);
  new PerformanceObserver((entries) => applyGrowthFlags(entries.getEntries().some(isFullCollection))).observe({
    entryTypes: ['gc'],
  });
}

/**
 * A run passes through hundreds of functions, once each. By default V8 optimizes such a function after 400 calls, and
 * waits 500 more whenever its feedback changes, so the first thousands of runs are slow. These flags bring the fast
 * compiler forward, and postpone the slow one, which would compete with the first burst for the cores.
 */
export function tuneCompiler(): void {
  setFlagsFromString(
    '--invocation-count-for-maglev=20 --minimum-invocations-after-ic-update=10 --invocation-count-for-turbofan=20000',
  );
}
