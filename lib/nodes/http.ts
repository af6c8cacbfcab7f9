import * as z from 'zod';
import { isObject, type Json, type JsonObject } from '../flow/json.ts';
import { defineNode } from '../flow/node.ts';
import { PARSE_MODES } from '../flow/parse-mode.ts';
import { statusRangesSchema } from '../flow/retry.ts';
import { fetchBuffered } from '../integrations/http/client.ts';
import { createStepCallOptions, validateResponse } from '../integrations/http/send.ts';

export const REQUEST_TEMPLATES = { url: 'url', path: 'url' } as const;
export const REQUIRED_REQUEST_VALUES = ['method', 'connection', 'body', 'form'];

/** Not a `z.record`, which would copy the object on every call and drop a key named `__proto__`. */
const fields = z
  .unknown()
  .refine(isObject, 'Expected an object of names and values.')
  .meta({ type: 'object' }) as z.ZodType<JsonObject>;

export const requestSchema = z.strictObject({
  url: z.string().optional().describe('The request URL, unless `connection` is set.'),
  connection: z.union([z.string(), z.int()]).optional().describe("A connection's name or id."),
  path: z.string().optional().describe("The path, relative to the connection's base URL."),
  method: z
    .string()
    .regex(/^[\w-]+$/, 'Expected a method such as GET or POST.')
    .meta({ examples: ['GET', 'POST', 'PUT', 'PATCH', 'DELETE', 'HEAD', 'OPTIONS'] })
    .optional()
    .describe('Default: GET.'),
  query: fields.optional().describe('Query parameters. A list repeats the parameter for each element.'),
  headers: fields.optional().describe('Request headers.'),
  body: (z.unknown() as z.ZodType<Json>)
    .optional()
    .describe('Strings and files are sent verbatim, and other values as JSON.'),
  form: fields.optional().describe('Form fields. The form is multipart if it contains a file.'),
  accept: statusRangesSchema.optional().describe('The statuses treated as success. Default: 200-299.'),
});

export function validateRequestParams({ url, connection, path, body, form }: JsonObject): string | undefined {
  if ((url === undefined) === (connection === undefined)) return 'Set either "url", or "connection" and "path".';
  if (url !== undefined && path !== undefined)
    return '"path" requires "connection". With "url", include the path in the URL.';
  if (body !== undefined && form !== undefined) return 'Set either "body" or "form", not both.';
  if (typeof url === 'string' && !/^\s*https?:\/\/|\$\{/i.test(url)) return 'url must start with http:// or https://.';
  return undefined;
}

export const http = defineNode({
  type: 'http',
  description: "Sends an HTTP request, and emits the response's status, headers and body.",
  params: requestSchema.extend({
    formStyle: z
      .enum(['json', 'brackets'])
      .optional()
      .describe('How nested values of a form are sent: as JSON (the default), or as `a[b][0]` fields.'),
    parse: z.enum(PARSE_MODES).optional().describe('How to read the response body. Default: by its Content-Type.'),
  }),
  templates: REQUEST_TEMPLATES,
  names: { connection: 'connection' },
  requiresValues: REQUIRED_REQUEST_VALUES,
  moreInputs: true,
  outputs: { out: 'object' },
  returnsJson: true,
  verify: validateRequestParams,
  async run(ctx) {
    const { accept, parse } = ctx.params;
    return await validateResponse(
      ctx,
      await fetchBuffered(ctx, ctx.params, createStepCallOptions(ctx, accept)),
      accept,
      parse,
    );
  },
});
