import type { Context, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { getWorkDeadline } from '../lib/adapters/aws/deadlines.ts';
import { deliverBatch } from '../lib/adapters/aws/sqs-batch.ts';
import { tuneHeap } from '../lib/util/v8-tuning.ts';
import { createLambdaApp } from './bootstrap.ts';

const { host, service } = await createLambdaApp();
tuneHeap();

export function handler(event: SQSEvent, context: Context): Promise<SQSBatchResponse> {
  const deadline = getWorkDeadline(context);
  return deliverBatch(event, host, (delivery) => service.deliver(delivery, deadline));
}
