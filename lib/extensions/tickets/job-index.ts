import type { Host } from '../../ports/host.ts';
import type { Row } from '../../ports/table.ts';
import { getRunIndexPartition, type RunIndex, type StoredRun } from '../../runtime/client.ts';
import type { ExtensionServices } from '../../runtime/extension.ts';
import { hasEnded, RUN_STATUSES, type RunStatus } from '../../runtime/status.ts';
import { type Page, type PageOptions, paginateIndexes } from '../../storage/pagination.ts';
import { pointerStore } from '../../storage/records.ts';
import { deriveCachedId, deriveId } from '../../util/ids.ts';
import { getJobLabels, INDEXED_LABELS, type JobLabels } from './job.ts';
import { getJobView, type JobView } from './views.ts';

const ALL_JOBS_INDEX: RunIndex = { indexNumber: 0, name: 'jobs' };
const getServiceJobIndex = (service: string | null): RunIndex => ({
  indexNumber: 1,
  name: `service ${deriveCachedId(service ?? '')}`,
});
const getOwnerJobIndex = (owner: string): RunIndex => ({ indexNumber: 2, name: `owner ${owner}` });

export function getJobIndexNames({ service, owner }: JobLabels): string[] {
  return [ALL_JOBS_INDEX, getServiceJobIndex(service), ...(owner ? [getOwnerJobIndex(owner)] : [])].map(
    ({ name }) => name,
  );
}

function getLabelPartition(label: string, value: string): string {
  return `${label} ${deriveId(value)}`;
}

/** Indexes the job by its name, submitter and product. Once the job is terminal, the row expires with it. */
export async function indexByLabels(host: Host, job: StoredRun, isTerminal: boolean = job.isTerminal): Promise<void> {
  const indexes: Row['indexes'] = {};
  for (const [label, index] of INDEXED_LABELS) {
    const value = getJobLabels(job)[label];
    if (value) indexes[index] = { partition: getLabelPartition(label, value), sort: job.creationKey };
  }
  if (Object.keys(indexes).length === 0) return;
  const expiresAt = isTerminal ? host.clock.now() + job.retentionMs : undefined;
  // The terminal row may have been written since `job` was read, and must not lose its TTL.
  const expectedEtag = isTerminal ? undefined : null;
  await pointerStore.put(host, job.getRowKey('labels'), { value: null, indexes, expiresAt }, expectedEtag);
}

const JOB_FILTERS = ['service', 'submitter', 'product', 'jobName', 'owner'] as const;
export type JobFilter = Partial<Record<(typeof JOB_FILTERS)[number], string>> & { status?: RunStatus };

/** A started job shows the status of its current request, while its own run is running or waiting. */
const ACTIVE_STATUSES: RunStatus[] = ['running', 'waiting', 'retry', 'compensating'];

function selectIndexPartitions(
  filter: JobFilter,
  statuses: readonly RunStatus[],
): ReturnType<typeof getRunIndexPartition>[] {
  const { owner, service, status } = filter;
  const indexedLabel = INDEXED_LABELS.find(([label]) => filter[label]);
  // Few jobs are unfinished, so the status indexes find them with fewer reads.
  if (indexedLabel && !owner && (!status || hasEnded(status)))
    return [
      { index: indexedLabel[1], partition: getLabelPartition(indexedLabel[0], filter[indexedLabel[0]] as string) },
    ];
  const runIndex = (owner && getOwnerJobIndex(owner)) || (service && getServiceJobIndex(service)) || ALL_JOBS_INDEX;
  return statuses.map((runStatus) => getRunIndexPartition(runIndex, runStatus));
}

/** Newest first. */
export function listJobs(
  { host, runs }: Pick<ExtensionServices, 'host' | 'runs'>,
  filter: JobFilter,
  pageOptions: PageOptions,
): Promise<Page<JobView>> {
  const { status } = filter;
  const statuses = status ? (ACTIVE_STATUSES.includes(status) ? ACTIVE_STATUSES : [status]) : RUN_STATUSES;
  return paginateIndexes(host, selectIndexPartitions(filter, statuses), pageOptions, async ({ partition }) => {
    const job = await runs.findByPartition(partition);
    if (!job || !statuses.includes(job.status)) return undefined;
    if (JOB_FILTERS.some((label) => filter[label] && filter[label] !== getJobLabels(job)[label])) return undefined;
    const view = await getJobView({ runs }, job);
    return !status || view.status === status ? view : undefined;
  });
}
