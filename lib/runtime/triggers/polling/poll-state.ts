import type { ConnectionId } from '../../../integrations/connections/store.ts';
import type { Host } from '../../../ports/host.ts';
import { RecordStore, scanRows } from '../../../storage/records.ts';
import { createIdentityCodec, defineCodec } from '../../../storage/shape-codec.ts';
import { forEachInBatches } from '../../../util/concurrency.ts';
import { createRandomName, deriveId } from '../../../util/ids.ts';

/** Maps the digest of an object's id to the digest of its version and its change count. */
type SeenVersions = Record<string, [version: string, changes: number]>;

const shardStore = new RecordStore(createIdentityCodec<SeenVersions>());

/** Written once the first poll has been recorded completely. */
interface Baseline {
  /** A digest of the poll settings. Under other settings, ids and versions are not comparable. */
  subject: string;
  /** Distinguishes this baseline's source event ids from those of an earlier one. */
  id: string;
}

export const baselineCodec = defineCodec<Baseline>({ subject: 'subject', id: 'stamp' });
const baselineStore = new RecordStore(baselineCodec);

const BASELINE_SORT_KEY = 'baseline';
const ID_DIGEST_CHARS = 20;
const VERSION_DIGEST_CHARS = 12;
/**
 * The number of hex digits of an id's digest that select its row: 256 rows, so that one change rewrites little data.
 */
const SHARD_CHARS = 2;

function getPollPartition(connection: ConnectionId): string {
  return `poll/${deriveId(connection)}`;
}

export function deletePollState(host: Host, connection: ConnectionId): Promise<void> {
  return forEachInBatches(scanRows(host, getPollPartition(connection)), ({ partition, sort }) =>
    host.table.delete({ partition, sort }),
  );
}

/**
 * The object versions that a connection's polls have seen. An object that leaves the list is retained, in case it
 * returns.
 */
export class PollState {
  /** No poll has been recorded yet. */
  isEmpty = true;
  private readonly host: Host;
  private readonly partition: string;
  private baseline: Baseline;
  private readonly shards = new Map<string, { seenVersions: SeenVersions; etag: string | null }>();
  private readonly dirtyShards = new Set<string>();

  static async load(host: Host, connection: ConnectionId, subject: string): Promise<PollState> {
    const state = new PollState(host, getPollPartition(connection), subject);
    const rows = await Array.fromAsync(scanRows(host, state.partition));
    const baselineRow = rows.find(({ sort }) => sort === BASELINE_SORT_KEY);
    const baseline = baselineRow && (await baselineStore.decode(baselineRow)).value;
    if (baseline?.subject !== subject) {
      await deletePollState(host, connection);
      return state;
    }
    state.isEmpty = false;
    state.baseline = baseline;
    for (const row of rows) {
      if (row !== baselineRow)
        state.shards.set(row.sort, { seenVersions: (await shardStore.decode(row)).value, etag: row.etag });
    }
    return state;
  }

  private constructor(host: Host, partition: string, subject: string) {
    this.host = host;
    this.partition = partition;
    this.baseline = { subject, id: createRandomName() };
  }

  hasSeenVersion(id: string, version: string): boolean {
    const key = deriveId(id).slice(0, ID_DIGEST_CHARS);
    const seen = this.shards.get(key.slice(0, SHARD_CHARS))?.seenVersions[key];
    return seen?.[0] === deriveId(version).slice(0, VERSION_DIGEST_CHARS);
  }

  /** The returned `sourceEventId` is unique to this change, even if the object had `version` before. */
  recordVersion(id: string, version: string): { isNew: boolean; sourceEventId: string } {
    const key = deriveId(id).slice(0, ID_DIGEST_CHARS);
    const shardKey = key.slice(0, SHARD_CHARS);
    const shard = this.shards.getOrInsert(shardKey, { seenVersions: {}, etag: null });
    const changeCount = (shard.seenVersions[key]?.[1] ?? -1) + 1;
    shard.seenVersions[key] = [deriveId(version).slice(0, VERSION_DIGEST_CHARS), changeCount];
    this.dirtyShards.add(shardKey);
    return { isNew: changeCount === 0, sourceEventId: `poll ${this.baseline.id} ${key} ${shard.seenVersions[key]}` };
  }

  /** Skips any row that a concurrent poll has written since it was read. */
  async save(): Promise<void> {
    const { host, partition } = this;
    await forEachInBatches(this.shards, async ([sort, shard]) => {
      if (!this.dirtyShards.delete(sort)) return;
      const stored = await shardStore.put(host, { partition, sort }, { value: shard.seenVersions }, shard.etag);
      if (stored) shard.etag = stored.etag;
    });
    if (this.isEmpty)
      await baselineStore.put(host, { partition, sort: BASELINE_SORT_KEY }, { value: this.baseline }, null);
    this.isEmpty = false;
  }
}
