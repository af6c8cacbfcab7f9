import * as z from 'zod';
import { type Grant, grantResourcesSchema, iamActionsSchema } from '../flow/aws-grants.ts';
import { isObject, type JsonObject } from '../flow/json.ts';
import { defineNode, type NodeDefinition } from '../flow/node.ts';
import { getIamActions } from '../integrations/aws/iam-actions.ts';
import { type AwsSdk, type AwsSender, createBundledSdk, createSdkSender } from '../integrations/aws/sdk.ts';
import { memoizeImport } from '../util/memoize-import.ts';

const importAwsCall = memoizeImport(() => import('../integrations/aws/call.ts'));

export type { AwsSdk, AwsSender };

const paramsSchema = z.object({
  service: z
    .string()
    .regex(/^[a-z0-9-]+$/, 'Expected a constant in lower case, such as dynamodb for @aws-sdk/client-dynamodb.')
    .describe('The `<service>` of the package `@aws-sdk/client-<service>`.'),
  action: z
    .string()
    .regex(/^\w+$/, 'Expected a constant, such as PutItem.')
    .describe("The action's name in the SDK, such as PutItem."),
  parameters: z.looseObject({}).default({}).describe("The action's input."),
  resources: grantResourcesSchema.describe('The ARNs on which the stack grants the action: constants or settings.'),
  iamActions: iamActionsSchema.optional().describe('The IAM actions to grant. Default: derived from the action.'),
  region: z
    .string()
    .regex(/^[a-z]+(-[a-z]+)+-\d+$/, 'Expected a region, such as eu-west-1.')
    .optional()
    .describe("Default: the app's region."),
});

const constantParamsSchema = paramsSchema.pick({ service: true, action: true, resources: true, iamActions: true });

function resolveIamActions({ service, action, parameters, iamActions }: JsonObject): string[] | undefined {
  if (iamActions) return iamActions as string[];
  return getIamActions(String(service), String(action), isObject(parameters) ? parameters : {});
}

/** Creates the `aws` node for the packages of `sdk`. */
export function createAwsNode(sdk: AwsSdk, send: AwsSender = createSdkSender()): NodeDefinition {
  return defineNode({
    type: 'aws',
    description: 'Calls an action of an AWS service, and emits its output.',
    params: paramsSchema,
    templates: { service: 'none', action: 'none', iamActions: 'none' },
    outputs: { out: 'object' },
    defaultTimeoutMs: 60_000,
    listReads: () => [],
    grants: (raw): Grant[] => [{ iamActions: resolveIamActions(raw) ?? [], resources: raw.resources as string[] }],
    verify(raw) {
      const { data, error } = constantParamsSchema.safeParse(raw);
      if (!data) return error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`).join(' ');
      const actionProblem = sdk.validateAction(data.service, data.action);
      if (actionProblem || resolveIamActions(raw)) return actionProblem;
      return `The IAM actions of ${data.action} cannot be derived from its name and the constants in "parameters". List them in "iamActions".`;
    },
    async run(ctx) {
      const { service, action, region, parameters } = ctx.params;
      const { callAws } = await importAwsCall();
      const call = { service, action, region, parameters: parameters as JsonObject };
      return callAws(ctx, call, await sdk.loadModule(service), send);
    },
  });
}

/** The node with no packages. Loading or bundling an app replaces it with one that has the app's packages. */
export const aws = createAwsNode(createBundledSdk([], {}));
