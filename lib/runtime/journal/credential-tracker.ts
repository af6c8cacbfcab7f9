import type { Run, Step } from '../../engine/run.ts';
import { stringifyJson } from '../../flow/json.ts';
import { CredentialCollector } from '../../secrets/credential-collector.ts';
import { getFieldMatcher } from '../../secrets/field-names.ts';
import type { EncodedCheckpoint } from './checkpoint-encoder.ts';
import { APPENDED_KEYS, appendJsonMember } from './format.ts';

/** Each checkpoint is searched for this many credentials of earlier checkpoints, which keeps its cost constant. */
const RETAINED_COUNT = 100;

/** Lists in each checkpoint the credentials that it contains, so that history masks them without reading other checkpoints. */
export class CredentialTracker {
  private readonly collector: CredentialCollector;
  private retained: ReadonlySet<string>;
  private hasCollectedTrigger = false;
  private lastCollectedStep: Step | undefined;

  /** @param storedCredentials Those of the checkpoints that the run was loaded from. */
  constructor(fieldNames: readonly string[], storedCredentials: Iterable<string> = []) {
    this.collector = new CredentialCollector(getFieldMatcher(fieldNames));
    for (const credential of storedCredentials) this.collector.addCredential(credential);
    this.retained = this.trimCredentials();
  }

  /** Returns the known credentials, including those in the uncommitted `steps`. */
  collectFromRun({ environment, steps }: Pick<Run, 'environment' | 'steps'>): ReadonlySet<string> {
    const { collector } = this;
    if (!this.hasCollectedTrigger) collector.collectFrom([environment.config, environment.trigger]);
    this.hasCollectedTrigger = true;
    for (const { input, output, error, assignment } of steps.slice(
      steps.lastIndexOf(this.lastCollectedStep as Step) + 1,
    ))
      collector.collectFrom([input, output, error ?? null, assignment?.result ?? null]);
    this.lastCollectedStep = steps.at(-1);
    return collector.credentials;
  }

  /** @param source The run's environment, and the steps that `draft` records. */
  annotateDraft(draft: EncodedCheckpoint, source: Pick<Run, 'environment' | 'steps'>): EncodedCheckpoint {
    const { credentials, fields } = this.collector;
    const blobTexts = draft.blobs.map(({ text }) => text);
    const mayHaveCredentialField =
      fields.mayHaveValueIn(draft.valuesText) || blobTexts.some((text) => fields.mayHaveValueIn(text));
    // A credential that `assign` copied from `result` has lost its field name in the text.
    if (source.steps.some((step) => step.assignment) || mayHaveCredentialField) this.collectFromRun(source);
    if (credentials.size === 0) return draft;
    const texts = [draft.text, ...blobTexts];
    const listed: string[] = [];
    let hasNewCredential = false;
    for (const credential of credentials) {
      const isNew = !this.retained.has(credential);
      hasNewCredential ||= isNew;
      if (isNew || occursIn(texts, credential)) listed.push(credential);
    }
    if (hasNewCredential) this.retained = this.trimCredentials();
    return listed.length === 0
      ? draft
      : { ...draft, text: appendJsonMember(draft.text, APPENDED_KEYS.credentials, stringifyJson(listed)) };
  }

  private trimCredentials(): ReadonlySet<string> {
    this.collector.keepLatest(RETAINED_COUNT);
    return new Set(this.collector.credentials);
  }
}

/** JSON and URLs write these characters as they are. */
const UNESCAPED_TEXT = /^[\w.~-]*$/;

function occursIn(jsonTexts: string[], credential: string): boolean {
  const encodings = UNESCAPED_TEXT.test(credential)
    ? [credential]
    : [JSON.stringify(credential).slice(1, -1), encodeURIComponent(credential.toWellFormed())];
  return encodings.some((encoding) => jsonTexts.some((text) => text.includes(encoding)));
}
