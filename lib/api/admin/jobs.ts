import { importSubmitTicket } from '../../extensions/tickets/index.ts';
import { listJobs } from '../../extensions/tickets/job-index.ts';
import { getJobView, renderTicket, requireJob } from '../../extensions/tickets/views.ts';
import type { ApiDeps } from '../deps.ts';
import { pageParameters, statusParameter, textParameter, waitParameter } from './query.ts';
import { acceptBytes, defineRoute, type Route, type RouteRequest } from './route.ts';
import { createPageSchema, SCHEMAS } from './schemas.ts';

/** Returns the API key principal whose jobs the request is restricted to, or undefined for a key with a role. */
function getJobOwner({ caller }: RouteRequest): string | undefined {
  return caller?.role ? undefined : caller?.principal;
}

export function createJobRoutes(deps: ApiDeps): Route[] {
  const waitForJob = async (request: RouteRequest<{ id: string }, { wait: number }>): ReturnType<typeof requireJob> =>
    (await requireJob(deps, request.params.id, getJobOwner(request))).waitForEnd(request.query.wait * 1000);

  return [
    defineRoute({
      method: 'POST',
      path: '/jobs',
      summary: 'Submit a ticket',
      access: 'apiKey',
      auditAction: null,
      query: { wait: waitParameter },
      headers: ['Idempotency-Key'],
      body: acceptBytes('application/xml'),
      status: 202,
      response: SCHEMAS.Job,
      async handle(request) {
        const { submitTicket } = await importSubmitTicket();
        const job = await submitTicket(deps, {
          bytes: await request.readBody(),
          charset: /;\s*charset="?([\w.:-]+)/i.exec(request.getHeader('content-type') ?? '')?.[1],
          owner: getJobOwner(request),
          idempotencyKey: request.getHeader('idempotency-key'),
        });
        const isNew = !request.query.wait && !request.getHeader('idempotency-key');
        return getJobView(deps, await job.waitForEnd(request.query.wait * 1000), isNew);
      },
    }),
    defineRoute({
      method: 'GET',
      path: '/jobs',
      summary: 'List jobs, newest first',
      access: 'apiKey',
      query: {
        service: textParameter,
        submitter: textParameter,
        product: textParameter,
        jobName: textParameter,
        status: statusParameter,
        ...pageParameters,
      },
      response: createPageSchema(SCHEMAS.Job),
      handle(request) {
        const { limit, cursor, ...filter } = request.query;
        return listJobs(deps, { ...filter, owner: getJobOwner(request) }, { limit, cursor });
      },
    }),
    defineRoute({
      method: 'GET',
      path: '/jobs/:id',
      summary: 'Read a job',
      access: 'apiKey',
      query: { wait: waitParameter },
      response: SCHEMAS.Job,
      handle: async (request) => getJobView(deps, await waitForJob(request)),
    }),
    defineRoute({
      method: 'GET',
      path: '/jobs/:id/ticket',
      summary: 'Read a ticket',
      access: 'apiKey',
      query: { wait: waitParameter },
      response: 'application/xml',
      async handle(request) {
        const ticket = await renderTicket(deps, await waitForJob(request));
        return new Response(ticket, { headers: { 'content-type': 'application/xml; charset=utf-8' } });
      },
    }),
    defineRoute({
      method: 'POST',
      path: '/jobs/:id/cancel',
      summary: 'Cancel a job',
      access: 'operator',
      auditAction: 'jobs.cancel',
      response: SCHEMAS.Job,
      async handle({ params, deadline }) {
        const { id } = await requireJob(deps, params.id, undefined);
        await deps.runs.cancel(id, { deadline });
        return getJobView(deps, await requireJob(deps, id, undefined));
      },
    }),
  ];
}
