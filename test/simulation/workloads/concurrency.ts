import { JOB_FLOW_NAME } from '../../../lib/extensions/tickets/job.ts';
import {
  createCallNode,
  createRange,
  expectEqual,
  filterByFlow,
  runAtRandomTimes,
  startAndMaybeCancel,
  type Workload,
} from './helpers.ts';

function createConcurrencyWorkload(limit: number): Workload {
  const name = `concurrency-limit-${limit}`;
  return {
    flows: (flowVersion) => [
      {
        name,
        concurrency: { limit, key: '${trigger.body.customer}' },
        nodes: {
          debit: createCallNode(flowVersion, 'debit', { value: '${input.n}' }),
          pause: { type: 'wait', for: '${trigger.body.pause}' },
          credit: createCallNode(flowVersion, 'credit'),
        },
        links: ['start -> debit -> pause -> credit -> end'],
      },
    ],
    outputs: { [name]: ({ n }) => n },
    async drive(simulation, operator) {
      const { random } = simulation;
      await runAtRandomTimes(simulation, 4 + 2 * limit, (n) =>
        startAndMaybeCancel(simulation, operator, name, {
          n,
          customer: random.pick(['a', 'a', 'a', 'b']),
          pause: random.pick([0, 0.1, 20]),
        }),
      );
    },
  };
}

export const [concurrencyLimit1, concurrencyLimit2] = [1, 2].map(createConcurrencyWorkload);

/** Messages arrive in bursts, so in a single process their runs wait in memory before they are stored. */
export const limitedQueue: Workload = {
  flows: (flowVersion) => [
    {
      name: 'limited-queue',
      trigger: { type: 'queue', queue: 'limited' },
      concurrency: { key: '${trigger.body.customer}' },
      nodes: {
        pause: { type: 'wait', for: '${trigger.body.pause}' },
        send: createCallNode(flowVersion, 'send', { value: '${input.n}' }),
      },
      links: ['start -> pause -> send -> end'],
    },
  ],
  outputs: { 'limited-queue': ({ n }) => n },
  async drive(simulation) {
    const { client, random } = simulation;
    const sendMessage = async (n: number) => {
      const message = { n, customer: random.pick(['a', 'a', 'a', 'b']), pause: random.pick([0, 0, 0, 0.1, 20]) };
      await client.requestWithRetry('POST', '/_api/queues/limited/messages', message);
      return n;
    };
    const bursts = await runAtRandomTimes(simulation, 3, (burst) =>
      Promise.all(createRange(4).map((index) => sendMessage(4 * burst + index))),
    );
    return (histories) => {
      const started = new Set(filterByFlow(histories, 'limited-queue').map(({ trigger }) => trigger.body.n));
      const lost = bursts.flat().filter((n) => !started.has(n));
      expectEqual(simulation, 'one run', 'The messages with no run', lost, []);
    };
  },
};

function createTicket(priority: number, operands: number[]): string {
  const requests = operands.map((n) => `<request name="echo"><n type="integer">${n}</n></request>`);
  return `<math submitter="ops" priority="${priority}">${requests.join('')}</math>`;
}

export const jobs: Workload = {
  // A job in the trash does not prevent the runs of its requests from expiring.
  needsPromptTrashHandling: true,
  flows: (flowVersion) => [
    {
      name: 'echo',
      trigger: {
        type: 'ticket',
        service: 'math',
        request: 'echo',
        params: { n: 'integer' },
        results: { same: 'integer' },
      },
      nodes: { work: createCallNode(flowVersion, 'work', { value: { same: '${input.n}' } }) },
      links: ['start -> work -> end'],
    },
  ],
  outputs: { echo: ({ n }) => ({ same: n }) },
  async drive(simulation, operator) {
    const { client, random, timeline } = simulation;
    const submitted = await runAtRandomTimes(simulation, 6, async (n) => {
      const operands = createRange(random.nextInt(1, 2));
      const headers = { 'content-type': 'application/xml', 'idempotency-key': `job-${n}` };
      const { body } = await client.requestWithRetry(
        'POST',
        '/_api/jobs',
        createTicket(random.nextInt(1, 3), operands),
        headers,
      );
      if (random.nextBoolean(0.15))
        await timeline.sleep(random.nextInt(0, 3000)).then(() => operator.cancel(body.id, 'jobs'));
      return { id: body.id, operands };
    });
    return (histories) => {
      const jobRuns = filterByFlow(histories, JOB_FLOW_NAME);
      expectEqual(simulation, 'one run', 'The number of jobs', jobRuns.length, submitted.length);
      for (const { id, operands } of submitted.filter((job) => !operator.alteredRunIds.has(job.id))) {
        const requests = filterByFlow(histories, 'echo').filter(({ trigger }) => trigger.job.id === id);
        expectEqual(
          simulation,
          'results',
          `The requests of ${id}`,
          requests.map(({ trigger }) => trigger.body.n),
          operands,
        );
        const hasFailed = requests.some(({ checkpoints }) =>
          checkpoints.some(({ content }) => content.summary.status === 'failed'),
        );
        const { status } = jobRuns.find((job) => job.id === id);
        if (!hasFailed) expectEqual(simulation, 'results', `Job ${id}`, status, 'success');
      }
    };
  },
};
