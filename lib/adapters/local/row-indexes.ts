import { randomUUID } from 'node:crypto';
import type { Derivation } from './durable-map.ts';
import type { Changes } from './log-record.ts';
import { decodeRowHeader } from './row-codec.ts';
import { encodeTimeKey, KEY_PREFIX } from './store-keys.ts';

const ROWS_PER_EXPIRY_ENTRY = 250;

export interface RowExpiry {
  rowKey: string;
  time: number;
}

/**
 * Indexes rows by expiry time. Those that expire in the same second share an entry. An entry is only a hint: the row
 * may since have been deleted or had its expiry extended.
 */
export function addExpiryEntries(changes: Changes, expiries: RowExpiry[]): void {
  for (const group of Map.groupBy(expiries, ({ time }) => Math.floor(time / 1000)).values()) {
    for (let index = 0; index < group.length; index += ROWS_PER_EXPIRY_ENTRY) {
      const rows = group.slice(index, index + ROWS_PER_EXPIRY_ENTRY);
      const key = KEY_PREFIX.expiry + encodeTimeKey(Math.max(...rows.map(({ time }) => time))) + randomUUID();
      changes.set(key, Buffer.from(JSON.stringify(rows.map(({ rowKey }) => rowKey))));
    }
  }
}

/** The entries of the table's indexes and of the expiry index follow from the rows' headers. */
export const ROW_INDEXES: Derivation = {
  sourcePrefix: KEY_PREFIX.row,

  deriveChanges(rowChanges) {
    const changes: Changes = new Map();
    const expiries: RowExpiry[] = [];
    for (const { key: rowKey, before, after } of rowChanges) {
      const { indexKeys: oldKeys = [], expiresAt: oldExpiry = Infinity } = before ? decodeRowHeader(before) : {};
      const { indexKeys = [], expiresAt = Infinity } = after ? decodeRowHeader(after) : {};
      // Another row may have taken over the key.
      for (const key of oldKeys) if (!indexKeys.includes(key) && !changes.has(key)) changes.set(key, null);
      let pointer: Buffer | undefined;
      for (const key of indexKeys) {
        if (oldKeys.includes(key)) continue;
        pointer ??= Buffer.from(rowKey);
        changes.set(key, pointer);
      }
      // A row whose expiry is extended keeps its earlier entry, and gets a new one when that entry is due.
      if (expiresAt < oldExpiry) expiries.push({ rowKey, time: expiresAt });
    }
    addExpiryEntries(changes, expiries);
    return changes;
  },
};
