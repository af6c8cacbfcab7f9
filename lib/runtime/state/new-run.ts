import type { Json, JsonObject } from '../../flow/json.ts';
import type { ValueSerializer } from '../../flow/value-serializer.ts';
import type { PublishedFlow } from '../catalog/catalog.ts';
import type { RunMetadata } from '../journal/head-format.ts';
import type { Journal } from '../journal/journal.ts';

/** A run-level failure that no node raised. */
export interface FailureCause {
  code: string;
  message: string;
}

export interface RunIdentity extends Pick<RunMetadata, 'createdAt' | 'creationKey'> {
  id: string;
}

export interface NewRun
  extends Pick<
    RunMetadata,
    | 'instance'
    | 'indexNames'
    | 'labels'
    | 'searchLabels'
    | 'concurrencyQueue'
    | 'throttle'
    | 'parent'
    | 'caller'
    | 'test'
  > {
  published: PublishedFlow;
  /** Derived from the run's source event, so that an event delivered twice creates one run. Default: a new id. */
  id?: string;
  trigger: JsonObject;
  payload: Json;
  /** Caches the text of the large values that the journal stores, for the response. */
  serializer?: ValueSerializer;
  /** The instance's variables. */
  config?: JsonObject;
  /** When `start` executes, if not immediately. */
  startAt?: number;
  /** The run is retained at least this long after it ends. */
  minRetentionMs?: number;
  /** Files are stored under the run's id already. */
  hasBlobs?: boolean;
  /** Why the run cannot start. It is moved directly to the trash, so that its source event is not lost. */
  failureCause?: FailureCause;
  /** Receives the run's journal before it is stored, so that the caller need not read the head back. */
  onJournal?(journal: Journal): void;
}
