import type { AgentClass } from '../agent/agent';
import { type AgentDefinition, agentOf, teamOf } from '../agent/definition';
import { ConfigError, ToolhandError } from '../core/errors';
import type { Approval, RunErrorCode } from '../core/events';
import { type Item, NO_USAGE, type Usage } from '../core/items';
import type { Artifacts } from '../state/artifacts';
import type { Conversation } from '../log/conversation';

/** What a run has done, whether or not it has ended well. */
export class RunSoFar<O = unknown> {
  readonly usage: Usage;
  /** The agent that was active last. Without a session, run it next to continue after a handoff. */
  readonly lastAgent: AgentClass<unknown, O>;
  readonly #items: readonly Item[];
  readonly #artifacts: () => Artifacts;

  /** @internal */
  constructor(
    readonly runId: string,
    conversation: Conversation,
    artifacts: () => Artifacts,
    entry: AgentDefinition,
  ) {
    this.usage = conversation.run?.start.runId === runId ? conversation.run.usage : NO_USAGE;
    this.lastAgent = (teamOf(entry).get(conversation.main.agent) ?? entry).type as AgentClass<unknown, O>;
    this.#items = conversation.main.items.slice();
    this.#artifacts = artifacts;
  }

  /** The files that tools saved, and the whole of oversized results. */
  get artifacts(): Artifacts {
    return this.#artifacts();
  }

  /** The conversation as the model would next see it. Add a message and pass it to `run` to go on. */
  toInputList(): Item[] {
    return structuredClone(this.#items) as Item[];
  }
}

export class RunResult<O = string> extends RunSoFar<O> {
  readonly status: 'done' | 'paused';
  /** The calls that a paused run waits on. */
  readonly approvals: readonly Approval[];
  readonly #output: O | undefined;

  /** @internal */
  constructor(soFar: ConstructorParameters<typeof RunSoFar>, end: { output: O } | { approvals: readonly Approval[] }) {
    super(...soFar);
    this.status = 'output' in end ? 'done' : 'paused';
    this.approvals = 'output' in end ? [] : end.approvals;
    this.#output = 'output' in end ? end.output : undefined;
  }

  /** The answer. Throws while the run is paused. */
  get finalOutput(): O {
    this.checkDone();
    return this.#output as O;
  }

  override toInputList(): Item[] {
    this.checkDone();
    return super.toInputList();
  }

  toJSON(): object {
    return { ...this, lastAgent: agentOf(this.lastAgent).name, finalOutput: this.#output };
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): object {
    return this.toJSON();
  }

  private checkDone(): void {
    if (this.status === 'done') return;
    const names = this.approvals.map(({ toolName }) => toolName).join(', ');
    throw new ConfigError(`Run ${this.runId} is paused for approval of ${names}. Check status, then call resume.`);
  }
}

/** A run ended without an answer. Finished work is saved, and every call has a result. */
export class RunError extends ToolhandError {
  protected static override readonly kind: string = 'RunError';
  /** The run up to the failure. */
  declare readonly run: RunSoFar;

  constructor(
    readonly code: RunErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** The model declined to answer. */
export class RefusalError extends RunError {
  protected static override readonly kind: string = 'RefusalError';

  constructor(readonly refusal: string) {
    super('refusal', `The model refused: ${refusal}`);
  }
}

/** A guardrail blocked the input or the output. */
export class GuardrailError extends RunError {
  protected static override readonly kind: string = 'GuardrailError';

  constructor(
    readonly stage: 'input' | 'output',
    readonly reason: string,
  ) {
    super('guardrail', `A guardrail blocked the ${stage}: ${reason}`);
  }
}
