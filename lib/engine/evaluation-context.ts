import type { ComputedKeys } from '../flow/compiled.ts';
import type { PureContext } from '../flow/context.ts';
import type { Json, JsonObject } from '../flow/json.ts';
import { getItemIndex, type Token } from './entities.ts';
import { findStep, getStepOutputs } from './output-chain.ts';
import type { Run } from './run.ts';

export const NO_DEFERRED_RESULTS: readonly unknown[] = [];

export function getTokenInputs({ inputs, inlet, value }: Token): JsonObject {
  if (inputs) return inputs;
  // V8 defines a computed key in its runtime, which is many times slower.
  if (!inlet || inlet.name === 'in') return { in: value };
  return inlet.name === 'after' ? {} : { [inlet.name]: value };
}

/**
 * The scope of the executing node and its expressions. One instance is reused across steps, and bound to each token in
 * turn.
 */
export class EvaluationContext implements PureContext<JsonObject> {
  readonly state: Run;
  token!: Token;
  input: Json = null;
  params: JsonObject = {};
  result: Json | undefined;
  item: Json | undefined;
  deferredResults = NO_DEFERRED_RESULTS;
  logs: string[] | undefined;
  computed: ComputedKeys | undefined;

  constructor(state: Run) {
    this.state = state;
  }

  bindToken(token: Token, deferredResults: readonly unknown[], logs: string[] | undefined): void {
    this.token = token;
    this.input = token.value;
    this.item = undefined;
    // A compensation's group originates at its registration, which holds the step's result.
    this.result = token.node.isCompensation ? token.item?.group.origin.task?.result : undefined;
    this.deferredResults = deferredResults;
    this.logs = logs;
    this.computed = token.task?.computed;
  }

  get prepared(): unknown {
    return this.token.node.prepared;
  }

  get node(): string {
    return this.token.node.name;
  }

  get rawParams(): JsonObject {
    return this.token.node.rawParams;
  }

  get port(): string {
    return this.token.inlet?.name ?? 'in';
  }

  get timeoutMs(): number | undefined {
    return this.computed?.timeout ?? this.token.node.timeoutMs;
  }

  get inputs(): JsonObject {
    return getTokenInputs(this.token);
  }

  get steps(): JsonObject {
    return getStepOutputs(this.token.outputChain);
  }

  getStepOutput(name: string): Json | undefined {
    return findStep(this.token.outputChain, name)?.value;
  }

  get index(): number | undefined {
    return getItemIndex(this.token);
  }

  get trigger(): JsonObject {
    return this.token.frame.trigger;
  }

  get config(): JsonObject {
    return this.token.frame.config;
  }

  get vars(): JsonObject {
    return this.token.frame.instance.vars;
  }

  get secrets(): JsonObject {
    return this.state.environment.secrets;
  }

  get run(): JsonObject {
    const { environment, progress } = this.state;
    const { runId: id, flow, appUrl } = environment;
    return {
      id,
      flow: flow.name,
      attempt: progress.attempt ?? 0,
      appUrl,
      signalUrl: environment.getSignalUrl(),
      ...environment.origin,
    };
  }

  log(line: string): void {
    this.logs ??= [];
    this.logs.push(line);
  }

  now(): number {
    return this.state.environment.now();
  }
}
