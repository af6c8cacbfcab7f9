import type { FlowSource, Trigger } from '../../flow/compiled.ts';
import type { JsonObject } from '../../flow/json.ts';
import type { StoredRun } from '../../runtime/client.ts';
import { deriveId } from '../../util/ids.ts';
import type { InlineOrBlob } from './job-storage.ts';
import type { InsertionPoint, RequestResult } from './request-results.ts';

// A job is a run of JOB_FLOW, so it is queued, resumed, cancelled and expired like any run. It holds only the page of
// requests that it is processing. Their results are the outputs of the `serve` steps in its history.
// The types below are values in stored runs, so their keys are part of the stored format.

export type TicketTrigger = Extract<Trigger, { type: 'ticket' }>;

/** The name and attributes of a ticket's root element. */
export type JobHeader = {
  service: string | null;
  submitter: string | null;
  product: string | null;
  jobName: string | null;
  priority: number;
};

/** The labels of a job's run. */
export type JobLabels = JobHeader & {
  /** The API key that submitted the job. */
  owner?: string;
  /** One of the job's flows has `dedupe`, so the ids of its runs cannot be derived. */
  dedupes?: boolean;
};

/**
 * A row can be in at most three list indexes, so these labels use a second row. The most selective label comes first.
 */
export const INDEXED_LABELS = [
  ['jobName', 'list1'],
  ['submitter', 'list2'],
  ['product', 'list3'],
] as const;

export function getJobLabels(job: StoredRun): JobLabels {
  return job.labels as JobLabels;
}

/** A validated request. `version` is the version of its flow. */
export type PlannedRequest = {
  index: number;
  version: string;
  params: JsonObject;
};

/** What all the requests of a job have in common. */
export type JobContext = {
  heading: JobHeader;
  release: string;
  /** The instance of each flow that is a template, by the flow's version. */
  instances: Record<string, { id: string; config: JsonObject }>;
  owner?: string;
};

/** A started request has its `runId` and, if that run will send no signal, the poll interval `lookInMs`. */
export type RequestState = PlannedRequest & { runId?: string; lookInMs?: number };

/** The `trigger` of a job's run. */
export type JobTrigger = {
  type: 'job';
  ticket: InlineOrBlob<{ text: string; slots: InsertionPoint[] }>;
  context?: JobContext;
};

/** The output of one `serve` step. */
export type RequestProgress = { index: number; runId: string; answer?: RequestResult };

/** No flow of an app can have this name. */
export const JOB_FLOW_NAME = '(job)';
export const SERVE_NODE = 'serve';
export const REQUEST_ENDED_SIGNAL = 'request-ended';

export function getRequestRunId(jobId: string, index: number): string {
  return deriveId('request', jobId, index);
}

/** These nodes fail only when storage fails. */
const STORAGE_RETRY_SETTINGS = {
  timeout: '30s',
  retry: { repeats: 60, delay: '1s', backoff: 'exponential', maxDelay: '1m' },
};

/** Longer than any Lambda invocation, since the node may execute the request's run. */
const SERVE_TIMEOUT = '16m';

export const JOB_FLOW: FlowSource = {
  name: JOB_FLOW_NAME,
  nodes: {
    pages: { type: 'loop' },
    stored: { type: 'if', when: '${input.key}' },
    fetch: { type: 'job.fetch', ...STORAGE_RETRY_SETTINGS },
    requests: { type: 'loop', over: '${input.value}' },
    [SERVE_NODE]: {
      type: 'job.serve',
      context: '${trigger.context}',
      ...STORAGE_RETRY_SETTINGS,
      timeout: SERVE_TIMEOUT,
    },
    await: { type: 'job.await', output: '${input}' },
    rearm: { type: 'job.rearm' },
    count: { type: 'set', value: null, assign: { failures: '${(vars.failures ?? 0) + 1}' } },
    anyFailed: { type: 'if', when: '${vars.failures}' },
    // A 4xx leaves nothing in the trash: each failed request has its own item there.
    fail: {
      type: 'fail',
      status: 422,
      code: 'request_failed',
      message: '${vars.failures} of its requests failed. The ticket has the cause of each.',
    },
  },
  links: [
    'start -> pages.item -> stored.true -> fetch -> requests',
    'stored.false -> requests.item -> serve.succeeded -> requests.next',
    'serve.failed -> count -> requests.next',
    'serve.pending -> await -> rearm -> serve',
    'await.timeout -> serve',
    'requests.done -> pages.next',
    'pages.done -> anyFailed.true -> fail',
  ],
};

/**
 * For an invalid ticket that arrived by queue, where there is no client to respond to: the job fails, and stays in the
 * trash.
 */
export const REJECTED_JOB_FLOW: FlowSource = {
  name: JOB_FLOW_NAME,
  nodes: { refuse: { type: 'fail', code: 'invalid_ticket', message: '${input.cause}' } },
  links: ['start -> refuse'],
};
