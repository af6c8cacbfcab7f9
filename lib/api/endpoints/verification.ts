import * as z from 'zod';
import { checkWebhookSignature } from '../../auth/webhooks.ts';
import type { CompiledFlow } from '../../flow/compiled.ts';
import type { JwtAuth, VerifyAuth, WebhookAuth } from '../../flow/endpoint-auth.ts';
import { FlowError } from '../../flow/errors.ts';
import { type Json, stringifyJson } from '../../flow/json.ts';
import type { Template } from '../../flow/scope.ts';
import type { StartRequest } from '../../runtime/client.ts';
import { memoizeImport } from '../../util/memoize-import.ts';
import { createUnauthorizedError, parseBearerToken } from '../auth.ts';
import type { ApiDeps } from '../deps.ts';
import { createHttpError } from '../http-error.ts';
import type { PlainRequest } from './messages.ts';
import { identifyPrincipal } from './replay.ts';

const importJwt = memoizeImport(() => import('../../auth/jwt.ts'));

// The kinds of `auth` that evaluate expressions. Each resolves to the caller's principal, or throws an HttpError.

type VerificationDeps = ApiDeps<'host' | 'triggers'>;

export interface Verification {
  flow: CompiledFlow;
  request: PlainRequest;
  /** The exact bytes of the body. */
  bytes: Buffer;
  startRequest: StartRequest;
}

const text = z.string().min(1);
// jose skips the check of an issuer or an audience that is missing or empty.
const jwtSettingsSchema = z.object({
  issuer: text,
  audience: z.union([text, z.array(text).min(1)]),
  jwksUrl: text.optional(),
});

/** Resolves to undefined, which no check accepts, if the expression of `auth[key]` throws. */
async function evaluateAuthSetting(
  deps: VerificationDeps,
  { flow, startRequest }: Verification,
  key: string,
  template: Template,
): Promise<Json | undefined> {
  try {
    return await deps.triggers.evaluate(flow, template, startRequest);
  } catch (error) {
    if (!(error instanceof FlowError)) throw error;
    const cause = (await deps.triggers.createMasker(startRequest.trigger)).maskText(error.message);
    const status = key === 'require' ? 403 : 401;
    deps.host.log.write('warn', `auth.${key} threw, so the request gets ${status}: ${cause}`, { flow: flow.name });
    return undefined;
  }
}

function createSettingError({ host }: VerificationDeps, { flow }: Verification, setting: string): Error {
  host.log.write('error', `${setting} does not evaluate to a non-empty string, so the request gets 401.`, {
    flow: flow.name,
  });
  return createHttpError('unauthorized', 'The request did not pass verification.');
}

export async function verifyExpression(
  deps: VerificationDeps,
  verification: Verification,
  auth: VerifyAuth,
): Promise<string | undefined> {
  if ((await evaluateAuthSetting(deps, verification, 'verify', auth.verify)) !== true)
    throw createHttpError('unauthorized', 'The request did not pass verification.');
  return auth.principal && identifyPrincipal(deps, verification.flow, auth.principal, verification.startRequest);
}

export async function verifyWebhook(
  deps: VerificationDeps,
  verification: Verification,
  auth: WebhookAuth,
): Promise<string> {
  const { host } = deps;
  const secret = await evaluateAuthSetting(deps, verification, 'secret', auth.secret);
  if (typeof secret !== 'string' || secret === '') throw createSettingError(deps, verification, 'auth.secret');
  const { headers, target } = verification.request;
  const request = { headers, target, body: verification.bytes, appUrl: host.baseUrl };
  const rejection = checkWebhookSignature(auth.webhook, secret, request, host.clock.now());
  if (rejection) throw createHttpError('unauthorized', rejection);
  return `webhook ${auth.webhook}`;
}

/** Also sets `trigger.claims`. A token with no subject has no principal. */
export async function verifyBearerJwt(
  deps: VerificationDeps,
  verification: Verification,
  auth: JwtAuth,
): Promise<string | undefined> {
  const token = parseBearerToken(verification.request.headers.authorization);
  if (!token) throw createUnauthorizedError('Send a JWT in the header "Authorization: Bearer <token>".');
  const settings = jwtSettingsSchema.safeParse(await evaluateAuthSetting(deps, verification, 'jwt', auth.jwt));
  if (!settings.success)
    throw createSettingError(deps, verification, ['auth.jwt', ...(settings.error.issues[0]?.path ?? [])].join('.'));
  const result = await (await importJwt()).verifyJwt(deps.host, token, settings.data);
  if ('isKeySetUnavailable' in result)
    throw createHttpError(
      'keys_unavailable',
      "The identity provider's keys could not be loaded. The app's log has the cause.",
    );
  if ('rejection' in result) {
    const headers = { 'www-authenticate': 'Bearer error="invalid_token"' };
    throw createHttpError('unauthorized', `The token is invalid: ${result.rejection}.`, { headers });
  }
  const { claims } = result;
  verification.startRequest.trigger.claims = claims;
  return claims.sub == null || claims.sub === ''
    ? undefined
    : `jwt ${stringifyJson([settings.data.issuer, claims.sub])}`;
}

export async function enforceRequirement(
  deps: VerificationDeps,
  verification: Verification,
  auth: JwtAuth,
): Promise<void> {
  if (auth.require && (await evaluateAuthSetting(deps, verification, 'require', auth.require)) !== true)
    throw createHttpError('forbidden', "The token's claims do not permit this request.");
}
