import { JOBS_QUEUE } from '../../ports/queue.ts';
import type { Extension } from '../../runtime/extension.ts';
import { memoizeImport } from '../../util/memoize-import.ts';
import { INDEXED_LABELS, JOB_FLOW_NAME } from './job.ts';
import { importServeRequest, jobNodes } from './nodes.ts';

export const importSubmitTicket = memoizeImport(() => import('./submit-ticket.ts'));

export const ticketsExtension: Extension = {
  nodes: jobNodes,
  queueConsumers: {
    [JOBS_QUEUE]: async (services, delivery) => (await importSubmitTicket()).receiveTicket(services, delivery),
  },
  runFinalizers: {
    [JOB_FLOW_NAME]: {
      finalize: async (services, job) => (await importServeRequest()).finalizeJob(services, job),
      isNeededOnSuccess: (labels) => INDEXED_LABELS.some(([label]) => labels?.[label]),
    },
  },
};
