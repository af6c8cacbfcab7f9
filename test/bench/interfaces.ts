// Times the features that span a run or an app through each interface, at two sizes. An argument picks the features that
// mention it.
import { equal } from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { launchChromium } from '../browser/chromium.ts';
import { createEndpointTrigger, createFlow, createLinearFlow, createRange, createSetNode } from '../support/graphs.ts';
import {
  ADMIN_KEY,
  BIN,
  createAppDirectory,
  type DevServer,
  ECHO,
  startEchoServer,
  withDevServer,
} from './dev-server.ts';
import { formatNumber, measureMedianMs, printHeading, printRow, runConcurrently, waitUntil } from './measure.ts';
import { writeDirectory } from './processes.ts';
import { createOrder } from './wide/case.ts';

const SAMPLE_COUNT = 3;
const ITEM_COUNTS = [100, 1000];
const RUN_COUNTS = [2000, 20_000];

const post = { type: 'http', method: 'POST', url: ECHO, body: '${input}' };
const callItemFlow = { type: 'call', flow: 'item' };

/** `call` passes each order of a run to the flow `item`. */
const RUN_FEATURES = {
  'a race': {
    call: callItemFlow,
    item: createFlow(
      { decide: { type: 'race' }, post, expire: { type: 'wait', for: '1h' }, outcome: { type: 'first', of: 'decide' } },
      ['start -> decide -> post -> outcome -> end', 'decide -> expire -> outcome'],
    ),
  },
  'a compensation after a timeout': {
    call: { ...callItemFlow, timeout: '50ms' },
    item: createLinearFlow({
      hold: { type: 'set', value: '${input}', compensate: post },
      pause: { type: 'wait', for: '1h' },
    }),
  },
  'a transaction': {
    call: callItemFlow,
    item: createLinearFlow({
      save: {
        type: 'db.transaction',
        writes: [
          { create: 'orders', value: { lines: '${input.lines}' } },
          { create: 'events', value: { order: '${input.id}' } },
        ],
      },
    }),
  },
  'a child run with a label': {
    call: { ...callItemFlow, isolation: 'run' },
    item: createLinearFlow({ post }, { labels: { customer: '${input.customer}' } }),
  },
};

/** Each has a path of the API, the arguments of the command line, and a page of the console. */
const APP_FEATURES = {
  'runs by label': ['/runs?label=customer:7', ['runs', '--label', 'customer:7'], '/runs?label=customer:7'],
  'the trash by code': ['/trash?code=declined', ['trash', '--code', 'declined'], '/trash?code=declined'],
  statistics: ['/stats', ['stats'], '/overview'],
  'the audit log': ['/audit', ['audit'], '/audit'],
} as const;

const isSelected = (name: string) => name.includes(process.argv[2] ?? '');

function runCommand(app: DevServer, args: readonly string[]) {
  const env = { ...process.env, MILLRACE_URL: app.url, MILLRACE_ADMIN_KEY: ADMIN_KEY };
  return promisify(execFile)(process.execPath, [BIN, ...args], { env });
}

async function openPage(app: DevServer, path: string, selector: string) {
  const page = await browser.newPage();
  await page.goto(`${app.url}/_console${path}#key=${ADMIN_KEY}`, { waitUntil: 'commit' });
  await page.locator(selector).first().waitFor();
  await page.close();
}

async function measureEach(actions: (() => unknown)[]) {
  const times: number[] = [];
  for (const action of actions) times.push(await measureMedianMs(SAMPLE_COUNT, action));
  return times;
}

function measureRunFeature({ call, item }, itemCount: number) {
  const nodes = {
    each: { type: 'split' },
    call,
    all: { type: 'gather', of: 'each' },
    count: createSetNode('${input.length}'),
  };
  const links = ['start -> each -> call -> all -> count -> end', ...(call.timeout ? ['call.error -> all'] : [])];
  const flows = {
    item,
    main: createFlow(nodes, links, createEndpointTrigger('/main')),
    consumer: createFlow(nodes, links, { trigger: { type: 'queue', queue: 'work' } }),
  };
  const orders = createRange(itemCount).map(createOrder);
  const inputFile = join(writeDirectory({ 'orders.json': orders }), 'orders.json');
  return withDevServer(createAppDirectory(flows), (app) => {
    let consumerRunId: string | undefined;
    return measureEach([
      async () => equal(await app.post('/main', orders), itemCount),
      async () => {
        const previousId = consumerRunId;
        await app.api('POST', '/queues/work/messages', orders);
        await waitUntil(async () => {
          consumerRunId = (await app.api('GET', '/runs?flow=consumer&limit=1&clip=0')).items[0]?.id;
          return consumerRunId !== previousId;
        });
        equal((await app.api('GET', `/runs/${consumerRunId}?wait=25`)).output, itemCount);
      },
      async () => equal(await app.output('main', orders), itemCount),
      () => runCommand(app, ['runs', 'start', 'main', '--input', `@${inputFile}`, '--wait']),
      () => openPage(app, `/runs/${consumerRunId}`, '.step'),
    ]);
  });
}

/** Half of the runs fail into the trash. Each is started through the API, which adds an audit entry. */
function measureAppFeatures(runCount: number) {
  const nodes = { check: { type: 'if', when: '${input % 2}' }, reject: { type: 'fail', code: 'declined' } };
  const links = ['start -> check.true -> reject', 'check.false -> end'];
  const main = createFlow(nodes, links, { labels: { customer: '${input % 20}' } });
  return withDevServer(createAppDirectory({ main }), async (app) => {
    await runConcurrently(runCount, 32, (index) => app.api('POST', '/flows/main/runs', index));
    return await Array.fromAsync(Object.values(APP_FEATURES), ([apiPath, args, pagePath]) =>
      measureEach([
        () => app.api('GET', apiPath),
        () => runCommand(app, args),
        () => openPage(app, pagePath, 'tbody tr'),
      ]),
    );
  });
}

function printTimes(name: string, small: number[], large: number[]) {
  printRow(name, ...small.map((ms, index) => `${formatNumber(ms)} / ${formatNumber(large[index])}`));
}

await startEchoServer();
const browser = await launchChromium();
try {
  printHeading(
    `ms for ${ITEM_COUNTS.map(formatNumber).join(' / ')} items, each with`,
    'endpoint',
    'queue',
    'API',
    'CLI',
    'console',
  );
  for (const [name, feature] of Object.entries(RUN_FEATURES).filter(([name]) => isSelected(name)))
    printTimes(
      name,
      await measureRunFeature(feature, ITEM_COUNTS[0]),
      await measureRunFeature(feature, ITEM_COUNTS[1]),
    );
  if (Object.keys(APP_FEATURES).some(isSelected)) {
    console.log();
    printHeading(`ms among ${RUN_COUNTS.map(formatNumber).join(' / ')} runs`, 'API', 'CLI', 'console');
    const [small, large] = await Array.fromAsync(RUN_COUNTS, measureAppFeatures);
    for (const [index, name] of Object.keys(APP_FEATURES).entries()) printTimes(name, small[index], large[index]);
  }
} finally {
  await browser.close();
}
process.exit();
