import { expect, onTestFinished, test, vi } from 'vitest';
import { LocalTable } from '../../lib/adapters/local/table.ts';
import { openApp } from '../support/app.ts';
import { createLinearFlow, createPostNode, createRange } from '../support/graphs.ts';

// Locally, a message's run requests its permit before it is stored.

function openQueueApp(concurrency: object) {
  const trigger = { type: 'queue', queue: 'work' };
  return openApp({ work: createLinearFlow({ send: createPostNode('/send') }, { trigger, concurrency }) });
}

/** Resolves once the messages are stored. */
async function sendMessages(app, bodies: unknown[]) {
  for (const body of bodies) await app.api('POST', '/queues/work/messages', body);
}

/** Passes each write of the table to `intercept`, with the function that performs it. */
function interceptWrites(intercept) {
  const { put } = LocalTable.prototype;
  const spy = vi.spyOn(LocalTable.prototype, 'put').mockImplementation(function (this: LocalTable, row, expected) {
    return intercept(row, () => put.call(this, row, expected));
  });
  onTestFinished(() => spy.mockRestore());
}

/** Holds each call until the returned function is called. */
function holdCalls(app, isHeld = (_body) => true) {
  const { promise, resolve } = Promise.withResolvers<object>();
  app.http.on('https://outside.test/send', ({ body }) => (isHeld(body.sent) ? promise : {}));
  return () => resolve({});
}

test('a run that finds a free permit is stored in two writes of its head', async () => {
  const app = await openQueueApp({ limit: 1 });
  // The sweep at start-up would verify the permit.
  await app.advance();
  const partitionTypes: string[] = [];
  interceptWrites(({ partition }, write) => {
    partitionTypes.push(partition.split('/')[0]);
    return write();
  });
  await app.enqueue('work', 1);
  expect(partitionTypes.filter((type) => type !== 'stats')).toEqual(['lane', 'run', 'run', 'lane']);
  expect(await app.runs('work')).toMatchObject([{ status: 'success', output: 1 }]);
});

test.each([1, 3])('a burst starts in order, and never exceeds a limit of %i', async (limit) => {
  const app = await openQueueApp({ limit });
  let [activeCount, maxActiveCount] = [0, 0];
  app.http.on('https://outside.test/send', async () => {
    maxActiveCount = Math.max(maxActiveCount, ++activeCount);
    await new Promise(setImmediate);
    activeCount--;
    return {};
  });
  await Promise.all(createRange(300).map((index) => app.api('POST', '/queues/work/messages', index)));
  await vi.waitFor(() => expect(app.sent('/send')).toHaveLength(300), 30_000);
  expect(maxActiveCount).toBeLessThanOrEqual(limit);
  if (limit === 1) expect(app.sent('/send')).toEqual(createRange(300));
});

test('behind a slow run, messages become queued runs in order and block no other key', async () => {
  const app = await openQueueApp({ key: '${input.key}' });
  const releaseCalls = holdCalls(app, ({ key }) => key === 'slow');
  // More than the queue handles at once.
  const slowBodies = createRange(300).map((index) => ({ key: 'slow', index }));
  await sendMessages(app, [...slowBodies, { key: 'other' }]);
  await vi.waitFor(async () => expect(await app.list('/runs?status=queued')).toHaveLength(299), 30_000);
  await vi.waitFor(() => expect(app.sent('/send')).toEqual([slowBodies[0], { key: 'other' }]), 30_000);
  releaseCalls();
  await app.advance();
  expect(app.sent('/send').filter(({ key }) => key === 'slow')).toEqual(slowBodies);
});

test('a manual run does not overtake the messages that wait for a permit', async () => {
  const app = await openQueueApp({ limit: 1 });
  const releaseCalls = holdCalls(app);
  await sendMessages(app, [0, 1, 2]);
  await app.api('POST', '/flows/work/runs', 3);
  releaseCalls();
  await app.advance();
  expect(app.sent('/send')).toEqual([0, 1, 2, 3]);
});

test.each([
  ['storing the run', ({ partition }) => partition.startsWith('run/'), 1],
  ['releasing the permit', ({ partition }) => partition.startsWith('lane/'), 2],
])('the key is not left blocked after a failure in %s', async (_, isCounted, failingWrite) => {
  const app = await openQueueApp({ limit: 1 });
  let writeCount = 0;
  interceptWrites((row, write) =>
    isCounted(row) && ++writeCount === failingWrite ? Promise.reject(new Error('The disk is full.')) : write(),
  );
  await app.enqueue('work', 'first');
  await app.enqueue('work', 'second');
  await app.advance('30s');
  expect(app.log).toContain('The disk is full.');
  expect(app.sent('/send').toSorted()).toEqual(['first', 'second']);
  expect(await app.runs('work')).toMatchObject([{ status: 'success' }, { status: 'success' }]);
});

test('a job that could not be stored starts no request', async () => {
  const trigger = { type: 'ticket', service: 'print', request: 'page' };
  const app = await openApp({ page: createLinearFlow({ send: createPostNode('/send') }, { trigger }) });
  interceptWrites((row, write) =>
    Buffer.from(row.data).includes('"flow":"(job)"') ? Promise.reject(new Error('The disk is full.')) : write(),
  );
  const ticket = '<print><request name="page"/></print>';
  expect((await app.api('POST', '/jobs', ticket, { 'content-type': 'application/xml' })).status).toBe(500);
  expect(await app.runs('page')).toEqual([]);
  expect(app.sent('/send')).toEqual([]);
});
