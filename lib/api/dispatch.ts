import { memoizeImport } from '../util/memoize-import.ts';
import type { Router } from './admin/router.ts';
import type { ApiDeps } from './deps.ts';
import { serveEndpoint } from './endpoints/index.ts';
import { getRequestTarget, getTargetPath, toFetchResponse, toPlainRequest } from './endpoints/messages.ts';
import { createMethodNotAllowedError, createNotFoundError, createProblemResponse } from './responses.ts';
import type { RequestContext, ServiceOptions } from './service.ts';

const importFormulaEndpoints = memoizeImport(() => import('./endpoints/formulas.ts'));

/** A flow's route takes precedence over a formula's. */
async function serveAppRoute(deps: ApiDeps, request: Request, caller: RequestContext, path: string): Promise<Response> {
  const response = await serveEndpoint(deps, toPlainRequest(request, caller));
  if (!Array.isArray(response)) return toFetchResponse(response);
  const { serveFormulaEndpoint } = await importFormulaEndpoints();
  const formulaResponse = await serveFormulaEndpoint(deps, { request, caller, path });
  if (!Array.isArray(formulaResponse)) return formulaResponse;
  const allowedMethods = [...new Set([...response, ...formulaResponse])];
  return createProblemResponse(
    allowedMethods.length > 0 ? createMethodNotAllowedError(request.method, allowedMethods) : createNotFoundError(path),
  );
}

/** Returns the function that passes each request to the console, the admin API or the app's routes. */
export function createRequestDispatcher(
  deps: ApiDeps,
  options: ServiceOptions,
): (request: Request, caller: RequestContext) => Promise<Response> {
  // Loaded lazily, so that an endpoint's cold start does not load the admin API.
  let adminApi: Promise<Router> | undefined;
  return (request, caller) => {
    const path = getTargetPath(getRequestTarget(request));
    if (/^\/_console(\/|$)/.test(path))
      return import('./console.ts').then(({ serveConsole }) => serveConsole(options, request, path));
    if (!/^\/_api(\/|$)/.test(path)) return serveAppRoute(deps, request, caller, path);
    adminApi ??= import('./admin/index.ts').then(({ createAdminApi }) => createAdminApi(deps, options));
    return adminApi.then((api) => api.fetch(request, caller));
  };
}
