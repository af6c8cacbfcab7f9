import * as z from 'zod';
import { createCommand } from '../../flow/commands.ts';
import type { Json } from '../../flow/json.ts';
import { defineNode, type NodeDefinition } from '../../flow/node.ts';
import { defineExtensionNode } from '../../runtime/extension.ts';
import { memoizeImport } from '../../util/memoize-import.ts';
import { type JobContext, REQUEST_ENDED_SIGNAL, type RequestState } from './job.ts';
import { type InlineOrBlob, readInlineOrBlob } from './job-storage.ts';

export const importServeRequest = memoizeImport(() => import('./serve-request.ts'));

const fetchPageNode = defineNode({
  type: 'job.fetch',
  internal: true,
  returnsJson: true,
  input: z.custom<InlineOrBlob<Json>>(),
  run: async ({ host, input }) => ({ value: await readInlineOrBlob(host, input) }),
});

const serveNode = defineExtensionNode<{ context: JobContext }, RequestState>({
  type: 'job.serve',
  internal: true,
  returnsJson: true,
  params: z.strictObject({ context: z.custom<JobContext>() }),
  outputs: { succeeded: 'value', failed: 'value', pending: 'value' },
  async run(ctx) {
    const { serveRequest } = await importServeRequest();
    return serveRequest(ctx, ctx.params.context, ctx.input);
  },
});

const awaitRequestNode = defineNode({
  type: 'job.await',
  internal: true,
  pure: true,
  listReads: () => [],
  input: z.custom<RequestState>(),
  outputs: { out: 'value', timeout: 'value' },
  run(ctx) {
    const { lookInMs } = ctx.input;
    return createCommand({ do: 'awaitSignal', name: REQUEST_ENDED_SIGNAL, until: lookInMs && ctx.now() + lookInMs });
  },
});

/**
 * A run retains the first signal of each name permanently. This signal only prompts a status check, so it is cleared to
 * be received again.
 */
const clearSignalNode = defineNode({
  type: 'job.rearm',
  internal: true,
  pure: true,
  listReads: () => [],
  run: () => createCommand({ do: 'clearSignal', name: REQUEST_ENDED_SIGNAL }),
});

/** The node types used by JOB_FLOW. */
export const jobNodes: NodeDefinition[] = [fetchPageNode, serveNode, awaitRequestNode, clearSignalNode];
