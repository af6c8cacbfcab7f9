import type { FlowSource } from '../../flow/compiled.ts';
import type { Json } from '../../flow/json.ts';
import { OperationError } from '../../flow/operation-error.ts';
import type { Settings } from '../../flow/settings.ts';
import { serviceSchema } from '../../flow/settings.ts';
import type { QueueDelivery } from '../../ports/queue.ts';
import { type ConcurrencyQueue, DEDUPLICATION_WINDOW_MS, type NewRun, type StoredRun } from '../../runtime/client.ts';
import type { ExtensionServices } from '../../runtime/extension.ts';
import { forEachInBatches } from '../../util/concurrency.ts';
import { createId, deriveId } from '../../util/ids.ts';
import { JOB_FLOW, type JobHeader, type JobLabels, type JobTrigger, REJECTED_JOB_FLOW } from './job.ts';
import { getJobIndexNames, indexByLabels } from './job-index.ts';
import { type InlineOrBlob, splitIntoPages, storeInlineOrBlob } from './job-storage.ts';
import { parseXml } from './parse-xml.ts';
import { DEFAULT_PRIORITY, parseJobHeader, planTicket } from './plan-ticket.ts';
import { decodeXml } from './xml.ts';

export interface TicketSubmission {
  bytes: Buffer;
  charset?: string;
  /** The API key that submitted the ticket. */
  owner?: string;
  idempotencyKey?: string;
}

type SubmissionDeps = Pick<ExtensionServices, 'host' | 'settings' | 'runs' | 'catalog' | 'instances'>;

const EMPTY_HEADER: JobHeader = {
  service: null,
  submitter: null,
  product: null,
  jobName: null,
  priority: DEFAULT_PRIORITY,
};

const DEFAULT_SERVICE = serviceSchema.parse({});

function getServiceQueue({ services }: Settings, service: string, priority: number): ConcurrencyQueue {
  const { order, concurrency } = (Object.hasOwn(services, service) && services[service]) || DEFAULT_SERVICE;
  return { key: `service ${service}`, limit: concurrency, priority: order === 'fifo' ? DEFAULT_PRIORITY : priority };
}

type NewJob = Pick<NewRun, 'payload' | 'concurrencyQueue' | 'hasBlobs'> & { trigger: JobTrigger; labels: JobLabels };

async function startJob(
  deps: SubmissionDeps,
  id: string,
  flow: FlowSource,
  job: NewJob,
  minRetentionMs?: number,
): Promise<StoredRun> {
  const published = await deps.catalog.publishBuiltInFlow(flow);
  return deps.runs.create({ ...job, id, published, minRetentionMs, indexNames: getJobIndexNames(job.labels) });
}

async function createAcceptedJob(
  deps: SubmissionDeps,
  id: string,
  text: string,
  owner: string | undefined,
): Promise<NewJob> {
  const { host } = deps;
  const root = parseXml(text);
  const header = parseJobHeader(root);
  const { release, instances, requests, insertionPoints, dedupes } = await planTicket(deps, text, root);
  const ticket = await storeInlineOrBlob(host, id, { text, slots: insertionPoints });
  const pages = splitIntoPages(requests);
  const storedPages: InlineOrBlob<Json>[] = [];
  await forEachInBatches(pages.entries(), async ([pageIndex, page]) => {
    storedPages[pageIndex] = await storeInlineOrBlob(host, id, page, pages.length > 1);
  });
  return {
    trigger: { type: 'job', ticket, context: { heading: header, release, instances, owner } },
    payload: storedPages,
    labels: { ...header, owner, dedupes: dedupes || undefined },
    concurrencyQueue: getServiceQueue(deps.settings, root.name, header.priority),
    hasBlobs: [ticket, ...storedPages].some((stored) => 'key' in stored),
  };
}

/**
 * Calls `start` unless the job exists. An earlier attempt may have crashed before indexing the job, so every attempt
 * indexes it.
 */
async function ensureJob(
  deps: SubmissionDeps,
  id: string,
  mayExist: boolean,
  start: () => Promise<StoredRun>,
): Promise<StoredRun> {
  const job = (mayExist && (await deps.runs.find(id))) || (await start());
  await indexByLabels(deps.host, job);
  return job;
}

/** Resolves to the job once it is stored and queued. Throws an OperationError if the ticket is invalid. */
export async function submitTicket(deps: SubmissionDeps, submission: TicketSubmission): Promise<StoredRun> {
  const { bytes, charset, owner, idempotencyKey } = submission;
  const deduplicationKey = idempotencyKey && deriveId('job', owner, idempotencyKey);
  const id = deduplicationKey ? await deps.runs.reserveId(deduplicationKey) : createId(deps.host.clock.now());
  return ensureJob(deps, id, Boolean(deduplicationKey), async () => {
    const job = await createAcceptedJob(deps, id, decodeXml(bytes, charset), owner);
    return startJob(deps, id, JOB_FLOW, job, deduplicationKey ? DEDUPLICATION_WINDOW_MS : undefined);
  });
}

/** Returns the header of a rejected ticket if it can be parsed, so that the sender can find the job. */
function parseHeaderOrDefault(text: string): JobHeader {
  try {
    return parseJobHeader(parseXml(text));
  } catch {
    return EMPTY_HEADER;
  }
}

async function createRejectedJob(deps: SubmissionDeps, id: string, text: string, cause: string): Promise<NewJob> {
  const ticket = await storeInlineOrBlob(deps.host, id, { text, slots: [] });
  return {
    trigger: { type: 'job', ticket },
    payload: { cause, ticket: text },
    labels: parseHeaderOrDefault(text),
    hasBlobs: 'key' in ticket,
  };
}

/** Handles a message from the jobs queue. It starts one job, however often it is delivered. */
export async function receiveTicket(deps: SubmissionDeps, { id: messageId, key, body }: QueueDelivery): Promise<void> {
  const id = deriveId('job', `message ${key ?? messageId}`);
  const text = body.replace(/^\uFEFF/, '');
  await ensureJob(deps, id, true, async () => {
    const job = await createAcceptedJob(deps, id, text, undefined).catch((error) => {
      if (error instanceof OperationError) return createRejectedJob(deps, id, text, error.message);
      throw error;
    });
    return startJob(deps, id, job.concurrencyQueue ? JOB_FLOW : REJECTED_JOB_FLOW, job, DEDUPLICATION_WINDOW_MS);
  });
}
