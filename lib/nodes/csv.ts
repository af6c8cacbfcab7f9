import * as z from 'zod';
import { isFile, openFile, storeRunFile } from '../data/files.ts';
import { saveFile } from '../data/saved-files.ts';
import { createCommand, type SpooledItem } from '../flow/commands.ts';
import type { NodeContext } from '../flow/context.ts';
import type { Json } from '../flow/json.ts';
import { defineNode } from '../flow/node.ts';
import { decodeText, splitIntoChunks } from '../util/text.ts';
import { BULK_TIMEOUT_MS, encoding, getOptionalParam } from './data-params.ts';
import { createWrongShapeError } from './parameters.ts';
import { batchRows, getSplitLimits, splitOptionsShape } from './split-options.ts';

const CSV_TYPE = 'text/csv; charset=utf-8';

const delimiter = z
  .string()
  // In YAML, \t is a tab only between double quotes.
  .transform((raw) => (raw === '\\t' ? '\t' : raw))
  .refine((raw) => /^[^"\r\n]+$/.test(raw), 'A delimiter cannot be empty, or contain a quote or a line break.');

async function readInputChunks({
  host,
  input,
  params,
}: NodeContext<{ encoding: string }>): Promise<Generator<string> | AsyncGenerator<string>> {
  if (typeof input === 'string') return splitIntoChunks(input);
  if (isFile(input)) return decodeText(await openFile(host, input), params.encoding);
  throw createWrongShapeError('csv.read needs a string or a file', input);
}

const csvRead = defineNode({
  type: 'csv.read',
  description: 'Emits one token for each row of a CSV string or file.',
  params: z.object({
    delimiter: delimiter.optional().describe('Default: detected among comma, semicolon, tab and |.'),
    header: z.boolean().default(true).describe('Whether the first row names the columns. If not, a row is a list.'),
    encoding,
    skip: z.int().min(0).optional().describe('The number of leading lines to skip. Default: detected title lines.'),
    multiline: z
      .boolean()
      .optional()
      .describe('Whether a quoted cell may contain line breaks. Default: only if its lines do not look like rows.'),
    ...splitOptionsShape,
  }),
  iterates: 'split',
  defaultTimeoutMs: BULK_TIMEOUT_MS,
  async run(ctx) {
    const { readCsv } = await import('../data/csv/read.ts');
    const rows = readCsv(await readInputChunks(ctx), ctx.params, (line) => ctx.log(line));
    const { batchSize } = ctx.params;
    let itemCount = 0;
    async function* countItems(): AsyncGenerator<SpooledItem> {
      for await (const item of batchSize === undefined ? rows : batchRows(rows, batchSize)) {
        itemCount++;
        yield item;
      }
    }
    const items = await ctx.spool(countItems());
    return createCommand({ do: 'split', items, limits: getSplitLimits(ctx.params, itemCount) });
  },
});

const csvWrite = defineNode({
  type: 'csv.write',
  description: 'Saves a list as a CSV file, escaping cells that a spreadsheet would evaluate as formulas.',
  params: z.object({
    path: z.string().optional().describe('The output path. Default: a temporary file that is deleted with the run.'),
    columns: z.array(z.string()).optional().describe('The keys to write, in order. Default: all keys of the rows.'),
    delimiter: delimiter.default(',').describe('The field delimiter. Default: a comma.'),
    header: z.boolean().default(true).describe('Whether to write a header row.'),
    bom: z.boolean().default(false).describe('Whether to write a byte order mark, which Excel needs to detect UTF-8.'),
    escapeFormulas: z.boolean().default(true).describe("Whether a cell that starts like a formula gets a leading '."),
  }),
  inputs: { in: 'list' },
  outputs: { out: 'file' },
  defaultTimeoutMs: BULK_TIMEOUT_MS,
  async run(ctx) {
    const { writeCsv } = await import('../data/csv/write.ts');
    const content = writeCsv(ctx.input as Json[], { ...ctx.params, columns: getOptionalParam(ctx, 'columns') });
    const path = getOptionalParam(ctx, 'path');
    if (path !== undefined) return saveFile(ctx.host, path, content, CSV_TYPE);
    return storeRunFile(ctx.host, ctx.createRunFileKey(), content, { name: 'rows.csv', contentType: CSV_TYPE });
  },
});

export const csvNodes = [csvRead, csvWrite];
