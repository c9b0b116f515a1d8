import type { AgentClass } from '../agent/agent';
import { type AgentDefinition, agentOf, teamOf } from '../agent/definition';
import { ConfigError, ToolhandError } from '../core/errors';
import type { Approval, Bill, OpenQuestion, RunErrorCode } from '../core/events';
import { type Item, type Media, NO_USAGE, type Usage } from '../core/items';
import type { Artifacts } from '../state/artifacts';
import type { Conversation } from '../log/conversation';
import { pending } from '../log/decide';
import type { RunRecord } from '../log/run-record';
import type { CallRecord } from '../log/thread';
import { costOf, type Prices } from '../model/prices';
import { type MadeCall, madeCall } from './calls';

/** Where a result comes from. */
export interface RunSource {
  readonly runId: string;
  readonly conversation: Conversation;
  readonly entry: AgentDefinition;
  readonly prices: Prices | undefined;
  /** For a side run, the run by which the app knows its call. */
  readonly parentRunId?: string;
  /** The run's side runs, if the result is read from the store. */
  readonly sides?: readonly RunRecord[];
  artifacts(): Artifacts;
}

/** What a run has done, whether or not it has ended well. */
export class RunSoFar<O = unknown> {
  readonly usage: Usage;
  /** The agent that was active last. Without a session, run it next to continue after a handoff. */
  readonly lastAgent: AgentClass<unknown, O>;
  readonly #media: readonly Media[];
  readonly #items: readonly Item[];
  readonly #source: RunSource;
  readonly #bills: readonly Bill[];
  readonly #made: readonly CallRecord[];
  #calls?: readonly MadeCall[];
  readonly runId: string;

  /** @internal */
  constructor(source: RunSource) {
    const { runId, conversation, entry } = source;
    const run = conversation.run?.start.runId === runId ? conversation.run : undefined;
    this.runId = source.parentRunId ?? runId;
    this.usage = run?.usage ?? NO_USAGE;
    this.lastAgent = (teamOf(entry).get(conversation.main.agent) ?? entry).type as AgentClass<unknown, O>;
    this.#items = conversation.history.slice();
    this.#media = run?.media ?? [];
    this.#source = source;
    this.#bills = run?.bills.slice() ?? [];
    this.#made = run?.calls.map((call) => (call.result ? call : { ...call })) ?? [];
  }

  /** In US dollars, request by request, delegates and summaries included. `undefined` if a request has no price. */
  get cost(): number | undefined {
    return costOf(this.#bills, this.#source.prices);
  }

  /** Its calls and those of its delegates, in the order made. */
  get calls(): readonly MadeCall[] {
    return (this.#calls ??= this.#made.map((call) => madeCall(this.#source.entry, call)));
  }

  /** The pictures and other files that its models generated. `artifacts.load(name)` gives the bytes of each. */
  get media(): readonly Media[] {
    return this.#media;
  }

  /** The files that tools saved, and the whole of oversized results. */
  get artifacts(): Artifacts {
    return this.#source.artifacts();
  }

  /** The conversation as the model would next see it. Add a message and pass it to `run` to go on. */
  toInputList(): Item[] {
    return structuredClone(this.#items) as Item[];
  }
}

export class RunResult<O = string> extends RunSoFar<O> {
  readonly status: 'done' | 'paused';
  /** The calls of a paused run that wait for a decision, and those that wait for an answer. */
  readonly approvals: readonly Approval[];
  readonly questions: readonly OpenQuestion[];
  /** Its calls that go on without it. Each one's outcome will come as a turn of its own. */
  readonly setAside: readonly Pick<MadeCall, 'callId' | 'toolName' | 'arguments'>[];
  readonly #output: O | undefined;

  /** @internal */
  constructor(source: RunSource, answer?: { readonly value: O }) {
    super(source);
    const { conversation, sides } = source;
    const waits = answer ? [] : conversation.run?.status === 'overtaken' ? (sides ?? []) : [pending(conversation.main)];
    const isOpen = ({ callId, isSetAside }: CallRecord): boolean =>
      isSetAside === true && !sides?.some(({ parent, end }) => parent!.callId === callId && end !== undefined);
    this.setAside = (conversation.run?.calls ?? []).filter(isOpen).map((call) => {
      const { callId, toolName, arguments: args } = madeCall(source.entry, call);
      return { callId, toolName, arguments: args };
    });
    this.status = answer ? 'done' : 'paused';
    this.approvals = waits.flatMap(({ approvals }) => structuredClone(approvals));
    this.questions = waits.flatMap(({ questions = [] }) => structuredClone(questions));
    this.#output = answer?.value;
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
    const [what, calls] = this.approvals.length ? ['approval of', this.approvals] : ['an answer to', this.questions];
    const names = calls.map(({ toolName }) => toolName).join(', ');
    throw new ConfigError(`Run ${this.runId} is paused for ${what} ${names}. Check status, then call resume.`);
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
