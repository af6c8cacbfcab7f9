// Preloads the modules that the service imports lazily, because real disk I/O would race with virtual time.
import '../../lib/api/admin/index.ts';
import '../../lib/data/csv/read.ts';
import '../../lib/runtime/bulk/commands.ts';
import '../../lib/runtime/bulk/worker.ts';
import { importSubmitTicket } from '../../lib/extensions/tickets/index.ts';
import { importServeRequest } from '../../lib/extensions/tickets/nodes.ts';
import { checkConcurrencyQueues } from './checks/concurrency-queues.ts';
import { checkConsistency, checkRetention } from './checks/consistency.ts';
import { checkAcceptedWork, checkAlerts, checkCalls, checkJournal, checkResult } from './checks/invariants.ts';
import { SingleProcessCluster } from './cluster.ts';
import { Operator } from './operator.ts';
import { MAX_INDEX_LAG_MS, Simulation, type SimulationOptions } from './simulation.ts';
import { DAY, HOUR, MINUTE, SECOND } from './timeline.ts';
import { FINAL_FLOW_VERSION, runAtRandomTimes, type Verifier, type Workload } from './workloads/helpers.ts';
import { alerts, WORKLOADS } from './workloads/index.ts';

// These are memoized, so the first seed of a process would otherwise await them for longer than later seeds do.
await Promise.all([importSubmitTicket(), importServeRequest()]);

const MAX_FAULT_PHASE_MS = 10 * MINUTE;
/** Delays between operator rounds after the fault phase. Their sum exceeds the longest wait. */
const OPERATOR_INTERVALS_MS = [
  10 * MINUTE,
  10 * MINUTE,
  HOUR,
  3 * HOUR,
  DAY,
  3 * DAY,
  45 * DAY,
  370 * DAY,
  ...Array(30).fill(10 * DAY),
];

/** Runs traffic, deploys and operator actions while faults are injected. */
async function runFaultPhase(
  simulation: Simulation,
  operator: Operator,
  workloads: Workload[],
): Promise<(Verifier | undefined)[]> {
  const { random, timeline } = simulation;
  simulation.isFaultPhase = true;
  timeline.scheduleAfter(MAX_FAULT_PHASE_MS, () => {
    simulation.isFaultPhase = false;
  });
  await operator.deploy();
  const runAfterRandomDelay = (action) =>
    timeline.sleep(random.nextInt(0, random.pick([3 * SECOND, 3 * MINUTE]))).then(action);
  const [verifiers] = await Promise.all([
    Promise.all(workloads.map((workload) => workload.drive(simulation, operator))),
    random.nextBoolean(0.5) && runAfterRandomDelay(() => operator.deploy()),
    runAtRandomTimes(simulation, 9, () => runAfterRandomDelay(() => operator.emptyTrash())),
  ]);
  operator.flowVersion = FINAL_FLOW_VERSION;
  await operator.deploy();
  await timeline.sleep(random.nextInt(0, 2 * MINUTE));
  simulation.isFaultPhase = false;
  return verifiers;
}

async function runRecoveryPhase(simulation: Simulation, operator: Operator, workloads: Workload[]): Promise<void> {
  const { random, timeline, cluster } = simulation;
  const delaysTrashHandling =
    random.nextBoolean(0.3) && !workloads.some(({ needsPromptTrashHandling }) => needsPromptTrashHandling);
  for (const [round, ms] of OPERATOR_INTERVALS_MS.entries()) {
    if (cluster instanceof SingleProcessCluster && ms > 40 * DAY && random.nextBoolean(0.5))
      cluster.shutDownFor(ms - HOUR);
    await timeline.advance(ms + MAX_INDEX_LAG_MS);
    await simulation.advanceUntilIdle();
    if ((await checkConsistency(simulation)) === 0 || simulation.violations.length > 0) return;
    if (!delaysTrashHandling || round > 5) await simulation.advanceUntilIdle(operator.emptyTrash());
  }
  simulation.reportViolation('every run ends', 'Some runs are still open after two years');
}

async function runWorkloads(simulation: Simulation, names: string[]): Promise<void> {
  const workloads = names.map((name) => WORKLOADS[name]);
  const allWorkloads = [alerts, ...workloads];
  const operator = new Operator(simulation, (flowVersion) =>
    allWorkloads.flatMap((workload) => workload.flows(flowVersion)),
  );
  const verifiers = await simulation.advanceUntilIdle(runFaultPhase(simulation, operator, workloads));
  await runRecoveryPhase(simulation, operator, workloads);
  const haveEnded = simulation.violations.length === 0;

  const histories = await simulation.historyStore.readHistories();
  const outputs = Object.assign({}, ...allWorkloads.map((workload) => workload.outputs));
  checkAcceptedWork(simulation, histories);
  checkAlerts(simulation, histories);
  checkConcurrencyQueues(simulation, histories);
  for (const history of histories) {
    checkJournal(simulation, history, operator);
    checkCalls(simulation, history, operator);
    if (haveEnded) checkResult(simulation, history, operator, outputs);
  }
  if (simulation.violations.length > 0) return;
  for (const verify of verifiers) await verify?.(histories);

  await simulation.timeline.advance(40 * DAY);
  checkRetention(simulation);
}

/** Runs one seed. A process can run only one seed at a time. */
export async function runSeed(seed: number, options: SimulationOptions = {}) {
  const simulation = new Simulation(seed, options);
  const { random, faultProfile, violations, faults } = simulation;
  const names = [...new Set([0, 1].map(() => options.workload ?? random.pick(Object.keys(WORKLOADS))))];
  simulation.recordTrace(`${names.join(' and ')} in ${JSON.stringify(faultProfile)}`);
  const onRejection = (error) => simulation.reportViolation('errors', `Unhandled rejection: ${error?.stack}`);
  process.on('unhandledRejection', onRejection);
  await runWorkloads(simulation, names).catch((error) => simulation.reportViolation('every run ends', error.stack));
  process.off('unhandledRejection', onRejection);
  return {
    seed,
    workloads: names,
    isSingleProcess: faultProfile.isSingleProcess,
    faults,
    violations,
    fingerprint: simulation.fingerprint,
  };
}
