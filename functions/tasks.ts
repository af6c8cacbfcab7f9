import type { Context } from 'aws-lambda';
import { getWorkDeadline } from '../lib/adapters/aws/deadlines.ts';
import { parseTick } from '../lib/adapters/aws/scheduler.ts';
import type { SWEEP_EVENT } from '../lib/aws-contract/deployment.ts';
import { tuneHeap } from '../lib/util/v8-tuning.ts';
import { createLambdaApp, type LambdaApp } from './bootstrap.ts';

/** Shorter than the sweep's interval of one minute, so that the work of one sweep ends before the next starts. */
const SWEEP_TIMEOUT_MS = 55_000;

let app: LambdaApp | undefined;
tuneHeap();

export async function handler(event: Partial<typeof SWEEP_EVENT>, context: Context): Promise<void> {
  app ??= await createLambdaApp({ tasksArn: context.invokedFunctionArn });
  const tick = parseTick(event);
  if (tick) await app.service.handleTick(tick, getWorkDeadline(context));
  else if (event.sweep) await app.service.sweep(Math.min(getWorkDeadline(context), Date.now() + SWEEP_TIMEOUT_MS));
  else throw new Error('The event is neither a schedule tick nor a sweep request.');
}
