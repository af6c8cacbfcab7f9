import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { LocalClock } from '../../lib/adapters/local/clock.ts';
import { createLocalFixture, DAY, HOUR, MINUTE, waitUntilIdleNoop } from './local-fixture.ts';

const START = Date.parse('2031-06-02T08:00:10Z');
const neverResolve = () => new Promise<void>(() => {});

/** Starts `host` and records the message bodies and tick times that it delivers. */
function startRecording(host, handle = async (_delivery) => {}) {
  const received: string[] = [];
  host.start({
    deliver: (delivery) => received.push(delivery.body) && handle(delivery),
    handleTick: async ({ scheduledAt }) => void received.push(new Date(scheduledAt).toISOString().slice(5, 16)),
  });
  return received;
}

describe('the clock', () => {
  test('fires the timers that were not cancelled, in order and never early', async () => {
    const timers = fc.array(fc.record({ day: fc.integer({ min: 1, max: 40 }), cancelled: fc.boolean() }), {
      size: 'medium',
    });
    await fc.assert(
      fc.property(timers, async (timerSpecs) => {
        const clock = new LocalClock(0);
        const numbered = timerSpecs.map((timer, number) => ({ ...timer, number }));
        const fired: unknown[] = [];
        const cancels = numbered.map((timer) =>
          clock.scheduleAt(timer.day * DAY, () => fired.push({ ...timer, day: Math.floor(clock.now() / DAY) })),
        );
        for (const { cancelled, number } of [...numbered, ...numbered]) if (cancelled) cancels[number]!();
        await clock.skip(30 * DAY, waitUntilIdleNoop);
        clock.stop();
        expect(fired).toEqual(
          numbered.filter(({ day, cancelled }) => !cancelled && day <= 30).sort((a, b) => a.day - b.day),
        );
      }),
      { seed: 3, numRuns: 50 },
    );
  });

  test('fires in real time, but not what lies beyond the range of setTimeout', async () => {
    const { clock } = await createLocalFixture().open();
    const distantAction = vi.fn();
    clock.scheduleAt(clock.now() + 60 * DAY, distantAction);
    onTestFinished(clock.scheduleAfter(60 * DAY, distantAction));
    await new Promise<void>((fire) => clock.scheduleAt(clock.now() + 20, fire));
    expect(distantAction).not.toHaveBeenCalled();
  });

  test('adds up concurrent skips, and rejects a negative skip', async () => {
    const host = await createLocalFixture().open({ now: 0 });
    await expect(host.skip(-1, waitUntilIdleNoop)).rejects.toThrow(RangeError);
    const ends = [1, 2].map(() => host.skip(DAY, () => sleep(1)).then(() => Math.floor(host.clock.now() / DAY)));
    expect(await Promise.all(ends)).toEqual([1, 2]);
  });

  test('skips through work that sends more work and sleeps on the clock', async () => {
    const host = await createLocalFixture().open({ now: 0 });
    const minutes: number[] = [];
    let activeCount = 0;
    startRecording(host, async () => {
      await new Promise<void>((wake) =>
        host.clock.scheduleAt(host.clock.now() + MINUTE, () => wake(void activeCount++)),
      );
      await sleep(5);
      minutes.push(Math.floor(host.clock.now() / MINUTE));
      await host.queue.send('q', { body: '1', delayMs: 9 * MINUTE });
      activeCount--;
    });
    await host.queue.send('q', { body: '1' });
    await host.skip(35 * MINUTE, async () => {
      while (activeCount > 0) await sleep(1);
    });
    expect(minutes).toEqual([1, 11, 21, 31]);
    expect(Math.floor(host.getNextDueTime()! / MINUTE)).toBe(40);
  });

  test('times out on work that never finishes', async () => {
    const host = await createLocalFixture().open({ now: 0 });
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const skipped = host.skip(DAY, neverResolve);
    await vi.advanceTimersByTimeAsync(30_000);
    await skipped;
    expect(host.clock.now()).toBeGreaterThanOrEqual(DAY);
  });
});

describe('the local queue', () => {
  test('starts deliveries in the order of sending, and then has nothing due', async () => {
    const host = await createLocalFixture().open();
    const bodies = Array.from({ length: 1500 }, (_, number) => String(number));
    const received = startRecording(host);
    await Promise.all(bodies.map((body) => host.queue.send('q', { body })));
    await host.skip(0, waitUntilIdleNoop);
    expect(received).toEqual(bodies);
    expect(host.getNextDueTime()).toBeUndefined();
  });

  test('limits a queue to 256 concurrent handlers, without blocking another queue', async () => {
    const host = await createLocalFixture().open();
    const resolvers: (() => void)[] = [];
    const received = startRecording(host, async ({ queue }) =>
      queue === 'slow' ? new Promise((end) => resolvers.push(end)) : undefined,
    );
    await Promise.all(Array.from({ length: 300 }, () => host.queue.send('slow', { body: '0' })));
    await host.queue.send('quick', { body: '"quick"' });
    await host.skip(0, waitUntilIdleNoop);
    expect([resolvers.length, received.at(-1)]).toEqual([256, '"quick"']);
    for (const end of resolvers.splice(0)) end();
    await host.skip(0, waitUntilIdleNoop);
    expect(resolvers).toHaveLength(44);
  });

  test('delivers a backlog once and in order, also beyond what it keeps in memory', async () => {
    const host = await createLocalFixture().open();
    const handlers = Promise.withResolvers<void>();
    const received = startRecording(host, () => handlers.promise);
    const bodies = Array.from({ length: 600 }, (_, index) => String(index).padEnd(10_000));
    for (const body of bodies.slice(0, 500)) await host.queue.send('orders', { body });
    handlers.resolve();
    for (const body of bodies.slice(500)) await host.queue.send('orders', { body });
    await host.skip(0, waitUntilIdleNoop);
    expect(received.map(Number)).toEqual(bodies.map(Number));
  });

  test('redelivers a rejected message with exponential backoff, under the same id', async () => {
    const app = createLocalFixture();
    const host = await app.open();
    const attempts: { id: string; time: number }[] = [];
    startRecording(host, async ({ id }) => {
      if (attempts.push({ id, time: host.clock.now() }) < 9) throw new Error('not yet');
    });
    const id = await host.queue.send('q', { body: '1' });
    await host.skip(HOUR, waitUntilIdleNoop);
    expect(attempts.map((attempt) => attempt.id)).toEqual(Array(9).fill(id));
    [1, 2, 4, 8, 16, 32, 60, 60].forEach((seconds, index) => {
      expect(attempts[index + 1]!.time - attempts[index]!.time).toBeGreaterThanOrEqual(seconds * 1000);
    });
    await host.close();
    expect(app.logged.join('')).toContain('not yet');
  });

  test('delivers what was not acknowledged right after a restart, though the clock had skipped', async () => {
    const app = createLocalFixture();
    const first = await app.open();
    startRecording(first, async ({ body }) => (body === '"done"' ? undefined : neverResolve()));
    await first.skip(DAY, waitUntilIdleNoop);
    await first.queue.send('a', { body: '"done"' });
    await first.queue.send('a', { body: '"later"', delayMs: 15 * MINUTE });
    await first.queue.send('b', { body: '"cut off"', delayMs: 5 * MINUTE });
    await first.skip(6 * MINUTE, waitUntilIdleNoop);
    await first.close();

    const second = await app.open();
    const received = startRecording(second);
    await second.skip(0, waitUntilIdleNoop);
    expect(received).toEqual(['"cut off"']);
    await second.skip(11 * MINUTE, waitUntilIdleNoop);
    expect(received).toEqual(['"cut off"', '"later"']);
  });
});

describe('the local scheduler after a restart', () => {
  async function getTicksAfterRestart(timing, now, ms) {
    const app = createLocalFixture();
    const first = await app.open({ now: START });
    await first.scheduler.put({ name: 'job', timezone: 'UTC', payload: '', ...timing });
    await first.close();
    const second = await app.open({ now });
    const received = startRecording(second);
    await second.skip(ms, waitUntilIdleNoop);
    return received;
  }
  const cron = { expression: 'cron(30 * * * ? *)' };
  const rate = { expression: 'rate(1 hour)', startAt: START + 80 * MINUTE };
  const once = { expression: 'at(2031-06-02T09:00:00)' };

  test.each([
    ['skips the ticks of a cron that it missed', cron, START + DAY, ['06-03T08:30', '06-03T09:30']],
    ['skips the ticks of a rate that it missed', rate, START + DAY, ['06-03T08:20', '06-03T09:20']],
    ['fires a one-time schedule that it missed', once, START + DAY, ['06-02T09:00']],
    ['follows an earlier clock with a cron', cron, START - DAY, ['06-01T08:30', '06-01T09:30']],
    ['follows an earlier clock with a rate', rate, START - DAY, ['06-01T08:20', '06-01T09:20']],
    ['keeps a one-time schedule for its time', once, START - DAY, []],
  ])('%s', async (_, timing, now, expected) => {
    expect(await getTicksAfterRestart(timing, now, 2 * HOUR)).toEqual(expected);
  });

  test('delivers a tick again whose handler had not finished', async () => {
    const app = createLocalFixture();
    const first = await app.open({ now: START });
    first.start({ deliver: neverResolve, handleTick: neverResolve });
    await first.scheduler.put({ name: 'job', timezone: 'UTC', payload: '', ...cron });
    await first.skip(HOUR, waitUntilIdleNoop);
    await first.close();
    const second = await app.open({ now: START + HOUR });
    const received = startRecording(second);
    await second.skip(0, waitUntilIdleNoop);
    expect(received).toEqual(['06-02T08:30']);
  });
});
