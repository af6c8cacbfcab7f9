import { MAX_INDEX_LAG_MS } from '../simulation.ts';
import { SECOND } from '../timeline.ts';
import { createCallNode, expectEqual, filterByFlow, runAtRandomTimes, type Workload } from './helpers.ts';

const POLL_INTERVAL_MS = 20 * SECOND;

/** Retries the trash, ends backoffs and cancels runs by label, and checks each operation's counts against the journals. */
export const bulkOperations: Workload = {
  flows: (flowVersion) => [
    {
      name: 'bulk-suspended',
      labels: { group: '${input.group}' },
      nodes: { park: { type: 'wait', for: '2d' } },
      links: ['start -> park -> end'],
    },
    {
      name: 'bulk-failing',
      labels: { group: 'failing' },
      nodes: { send: createCallNode(flowVersion, 'send', { output: 'sent' }) },
      links: ['start -> send -> end'],
    },
    {
      name: 'bulk-backoff',
      labels: { group: 'backoff' },
      nodes: { send: createCallNode(flowVersion, 'send', { path: '/flaky', retry: { repeats: 5, delay: '1h' } }) },
      links: ['start -> send -> end'],
    },
  ],
  outputs: {
    'bulk-backoff': (payload) => payload,
    'bulk-suspended': (payload) => payload,
    'bulk-failing': () => 'sent',
  },
  async drive(simulation, operator) {
    const { client, random, timeline } = simulation;
    const [selectedIds] = await Promise.all([
      runAtRandomTimes(simulation, 8, () => client.startRun('bulk-suspended', { group: 'selected' })),
      runAtRandomTimes(simulation, 3, () => client.startRun('bulk-suspended', { group: 'other' })),
      runAtRandomTimes(simulation, 5, () => client.startRun('bulk-failing', 'bad')),
      runAtRandomTimes(simulation, 3, (index) => client.startRun('bulk-backoff', index)),
    ]);
    await timeline.sleep(MAX_INDEX_LAG_MS + SECOND);
    for (const runId of selectedIds) operator.alteredRunIds.add(runId);

    const executeOperation = async (request: object) => {
      const rate = random.pick([undefined, { count: 2, per: '1s' }, { count: 1, per: '20s' }]);
      let response = await client.send('POST', '/_api/bulk-operations', { ...request, rate });
      // The lost response may have created an operation, whose counts cannot be checked.
      if (response.status >= 500) return undefined;
      while (response.body.status === 'running') {
        await timeline.sleep(POLL_INTERVAL_MS);
        response = await client.requestWithRetry('GET', `/_api/bulk-operations/${response.body.id}`);
      }
      const { total, succeeded, skipped, errors } = response.body;
      // Injected faults can use up an item's attempts, which the operation reports.
      const exhaustedCount = simulation.faultProfile.isFaultFree
        ? 0
        : errors.filter(({ message }) => /failed 10 times/.test(message)).length;
      expectEqual(
        simulation,
        'bulk operations',
        `The items of ${JSON.stringify(response.body)}`,
        succeeded + skipped + exhaustedCount,
        total,
      );
      return exhaustedCount > 0 ? undefined : response.body;
    };
    const [cancellation] = await Promise.all([
      executeOperation({ action: 'runs.cancel', filter: { label: 'group:selected' } }),
      executeOperation({ action: 'trash.retry', filter: { label: 'group:failing' } }),
      executeOperation({ action: 'runs.retry-now', filter: { label: 'group:backoff' } }),
    ]);

    return (histories) => {
      const cancelledIds = filterByFlow(histories, 'bulk-suspended')
        .filter(({ entries }) => entries.some(({ content }) => content.type === 'cancel'))
        .map(({ id }) => id);
      const checkEqual = (description: string, actual: unknown, expected: unknown) =>
        expectEqual(simulation, 'bulk operations', description, actual, expected);
      checkEqual(
        'The cancelled runs outside the filter',
        [...new Set(cancelledIds).difference(new Set(selectedIds))],
        [],
      );
      for (const { id, entries } of filterByFlow(histories, 'bulk-failing')) {
        const items = entries.flatMap(({ content }) => (content.type === 'retry' ? content.item : []));
        checkEqual(`The retried items of ${id}`, items, [...new Set(items)]);
      }
      for (const { id, entries } of filterByFlow(histories, 'bulk-backoff'))
        if (entries.filter(({ content }) => content.type === 'retryNow').length > 1)
          simulation.reportViolation('bulk operations', `More than one backoff of ${id} was ended`);
      // Repeated crashes can fail a suspended run, which the filter then does not match.
      const hasFailedRun = filterByFlow(histories, 'bulk-suspended').some(({ entries }) =>
        entries.some(({ content }) => content.summary?.status === 'failed'),
      );
      if (!cancellation || hasFailedRun) return;
      checkEqual('The cancelled runs', cancelledIds.toSorted(), selectedIds.toSorted());
      checkEqual('The number of cancelled runs', cancellation.succeeded, selectedIds.length);
    };
  },
};
