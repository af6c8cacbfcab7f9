import { setTimeout as sleep } from 'node:timers/promises';
import type { ErrorValue } from '../flow/errors.ts';
import type { Clock } from '../ports/clock.ts';
import type { RunClient, RunView } from '../runtime/client.ts';
import { hasEnded } from '../runtime/status.ts';
import { LocalApp } from '../service/local-app.ts';
import { tuneHeap } from '../util/v8-tuning.ts';
import { readInput } from './input.ts';
import { loadValidApp } from './load.ts';
import { formatJsonLine } from './terminal.ts';

export interface RunOptions {
  app: string;
  input?: string;
  instance?: string;
  data?: string;
  stage?: string;
}

const PROGRESS_INTERVAL_MS = 3000;
const MAX_SLEEP_MS = 3_600_000;

/** Resumes only the run `id` when it is due. Queues and schedules are not served; that is the job of `dev`. */
async function runToCompletion(runs: RunClient, clock: Clock, id: string): Promise<RunView> {
  for (;;) {
    const executorFinished = runs.getExecution(id)?.then(() => false);
    const isExecuting =
      executorFinished && (await Promise.race([executorFinished, sleep(PROGRESS_INTERVAL_MS, true, { ref: false })]));
    const run = await (await runs.get(id)).getLiveView();
    if (hasEnded(run.status)) return run;
    if (isExecuting) console.error(`Running: ${run.nodeCount} nodes so far.`);
    else if (run.resumesAt) {
      console.error(`Waiting until ${run.resumesAt}.`);
      await sleep(Math.min(Date.parse(run.resumesAt) - clock.now() + 1, MAX_SLEEP_MS));
      void runs.wake(id);
    } else {
      const reason =
        { queued: 'is queued behind another run', waiting: 'is waiting for a signal' }[run.status as string] ??
        'was suspended';
      throw new Error(`The run ${id} ${reason}. It will resume under \`millrace dev\`.`);
    }
  }
}

export async function runFlow(
  name: string,
  { app: dir, input, instance: instanceName, data, stage }: RunOptions,
): Promise<void> {
  tuneHeap();
  const body = await readInput(input);
  const loadedApp = await loadValidApp(dir, stage);
  const app = await LocalApp.open(loadedApp, { dir, data, stage, logTo: process.stderr });
  try {
    const { runtime } = app.service;
    const catalogEntry = await runtime.catalog.findByName(name);
    if (!catalogEntry)
      throw new Error(
        `Flow "${name}" does not exist. Available flows: ${[...loadedApp.flows.keys()].join(', ') || 'none'}.`,
      );
    const instance = await runtime.instances.resolve(catalogEntry, instanceName);
    const id = await runtime.runs.startManually(catalogEntry, body, { instance });
    const { status, error } = await runToCompletion(runtime.runs, app.host.clock, id);
    // A failure may have started the `onFailure` flow.
    if (status === 'failed') await runtime.idleTracker.waitUntilIdle();
    const failure = error as ErrorValue | null;
    if (status !== 'success')
      throw new Error(
        `The run ${id} ended with status ${status}${failure ? ` at "${failure.node}" with ${failure.code}: ${failure.message}` : '.'}`,
      );
    const output = await (await runtime.runs.get(id)).readOutput();
    await new Promise((resolve) => process.stdout.write(`${formatJsonLine(output)}\n`, resolve));
  } finally {
    await app.close();
  }
  // Custom nodes may have left connections open.
  process.exit(0);
}
