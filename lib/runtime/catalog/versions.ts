import { compileStoredFlow } from '../../compiler/index.ts';
import type { CompiledFlow, FlowSource } from '../../flow/compiled.ts';
import { stringifyJson } from '../../flow/json.ts';
import type { NodeRegistry } from '../../flow/node.ts';
import type { Host } from '../../ports/host.ts';
import { MAX_ROW_BYTES } from '../../ports/table.ts';
import { decodeStoredJson, encodeStored, readJsonBlob } from '../../storage/codec.ts';
import { createEtag, hashText } from '../../util/ids.ts';

/** The version of each flow, by name. */
export type Release = Record<string, string>;

const VERSION_CHARS = 16;
const versionCache = new WeakMap<object, string>();

export function computeVersion(content: FlowSource | Release): string {
  const version = versionCache.get(content) ?? hashText(JSON.stringify([stringifyJson(content)]), VERSION_CHARS);
  versionCache.set(content, version);
  return version;
}

/**
 * Content-addressed storage for flows and releases. They are immutable and never expire: a run may need one for years.
 */
export class VersionStore {
  private readonly host: Host;
  private registry: NodeRegistry;
  private readonly contents = new Map<string, FlowSource | Release>();
  private compiled = new Map<string, CompiledFlow>();

  constructor(host: Host, registry: NodeRegistry) {
    this.host = host;
    this.registry = registry;
  }

  setRegistry(registry: NodeRegistry): void {
    if (registry !== this.registry) this.compiled = new Map();
    this.registry = registry;
  }

  async store(content: FlowSource | Release): Promise<string> {
    const version = computeVersion(content);
    if (this.contents.has(version)) return version;
    const { table, blobs } = this.host;
    const key = { partition: `version/${version}`, sort: 'content' };
    const data = await encodeStored(stringifyJson(content), table.compressAbove);
    if (data.length > MAX_ROW_BYTES) await blobs.put(key.partition, data);
    else await table.put({ ...key, etag: createEtag(), data }, null);
    this.contents.set(version, content);
    return version;
  }

  /** For a flow that is already stored and has just been compiled. */
  cacheCompiledFlow(flow: CompiledFlow): void {
    this.contents.set(computeVersion(flow.source), flow.source);
    this.compiled.set(computeVersion(flow.source), flow);
  }

  getCachedFlow(version: string): CompiledFlow | undefined {
    return this.compiled.get(version);
  }

  async loadFlow(version: string): Promise<CompiledFlow> {
    const source = await this.loadSource(version);
    const flow = this.compiled.get(version) ?? compileStoredFlow(source, this.registry);
    this.compiled.set(version, flow);
    return flow;
  }

  loadSource(version: string): Promise<FlowSource> {
    return this.loadContent(version) as Promise<FlowSource>;
  }

  /** For a client-supplied `version`, which may not exist. */
  async findSource(version: string): Promise<FlowSource | undefined> {
    if (version.length !== VERSION_CHARS || !/^[\w-]+$/.test(version)) return undefined;
    const { table, blobs } = this.host;
    const partition = `version/${version}`;
    const exists =
      this.contents.has(version) ||
      (await table.get({ partition, sort: 'content' })) ||
      (await blobs.getInfo(partition));
    return exists ? this.loadSource(version) : undefined;
  }

  loadRelease(version: string): Promise<Release> {
    return this.loadContent(version) as Promise<Release>;
  }

  private async loadContent(version: string): Promise<FlowSource | Release> {
    const cached = this.contents.get(version);
    if (cached) return cached;
    const partition = `version/${version}`;
    const row = await this.host.table.get({ partition, sort: 'content' });
    const content = await (row
      ? decodeStoredJson<FlowSource>(row.data)
      : readJsonBlob<FlowSource>(this.host.blobs, partition));
    this.contents.set(version, content);
    return content;
  }
}
