import { seeded } from '../container/container';
import { Cancellation } from '../core/cancellation';
import type { CallEffects } from '../core/events';
import type { Usage } from '../core/items';
import type { Class } from '../core/types';
import type { CallRecord } from '../log/conversation';
import type { Artifacts } from '../state/artifacts';
import { type State, Transaction } from '../state/transaction';
import type { Workspace } from '../state/workspace';
import type { BoundTool } from './definition';
import type { Host, Rules } from './host';
import type { Outcome } from './outcome';

/** What stands behind a context: a real run, or a stand-in for a call without one. */
export interface Environment<C = unknown> {
  readonly context: C;
  readonly usage: Usage;
  readonly runId: string;
  readonly sessionId: string | undefined;
  readonly userId: string | undefined;
  readonly workspace: Workspace;
  readonly cancellation: Cancellation;
  /** Tells the app of an error that the model is not told. */
  report(error: unknown, source: ErrorSource): void;
}

/** Where a reported error came from. */
export interface ErrorSource {
  readonly runId?: string;
  readonly toolName?: string;
  readonly callId?: string;
  /** What the model was given in place of the error. */
  readonly reference?: string;
}

/** The history that a context belongs to: the main one, or a delegate's. */
export interface ThreadRef {
  /** The active agent's name. */
  readonly agent: string;
  readonly delegateCallId?: string;
}

/** What instructions, predicates, guardrails and hooks know of a run. A run-scoped service can inject it. */
export class RunContext<C = unknown> {
  /** Your own object, changed in place. A model never sees it. */
  readonly context: C;
  /** @internal */
  declare readonly environment: Environment<C>;
  /** @internal */
  declare readonly thread: ThreadRef;
  /** @internal The call that the context belongs to. */
  declare readonly call?: ActiveCall;
  /** @internal What holds for a tool that is invoked with it. Guardrails and hooks are not put to themselves again. */
  declare readonly rules?: Rules;

  /** @internal */
  constructor(environment: Environment<C>, thread: ThreadRef) {
    this.context = environment.context;
    this.environment = environment;
    this.thread = thread;
  }

  /** Requests and tokens so far, delegates included. */
  get usage(): Usage {
    return this.environment.usage;
  }

  get state(): State {
    return this.environment.workspace.current;
  }

  get artifacts(): Artifacts {
    return this.environment.workspace.current.artifacts;
  }

  /** Aborts when the run does, and in a tool also when the call times out. */
  get signal(): AbortSignal {
    return this.environment.cancellation.signal;
  }

  get runId(): string {
    return this.environment.runId;
  }

  get sessionId(): string | undefined {
    return this.environment.sessionId;
  }

  get userId(): string | undefined {
    return this.environment.userId;
  }

  get agentName(): string {
    return this.thread.agent;
  }

  /** Keeps the runner's internals, and with them any keys, out of logs. */
  toJSON(): object {
    const { runId, sessionId, userId, agentName, usage } = this;
    return { runId, sessionId, userId, agentName, usage };
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): object {
    return { ...this.toJSON(), context: this.context };
  }
}
seeded.set(RunContext, true);

/** What a tool can ask of the run. It takes effect only if the tool returns. */
export class Actions {
  /** The name of the agent that the tool asked for. */
  transferTo: string | undefined;
  /** Whether the tool asked for its result to be the final output. */
  skipsSummarization = false;
  #found: readonly string[] | undefined;
  readonly #host: Host;

  /** @internal */
  constructor(host: Host) {
    this.#host = host;
  }

  /** Hands the conversation to one of the agent's `handoffs`, once the other calls of this reply are done. */
  transferToAgent(agent: Class | string): void {
    this.transferTo = this.#host.handoffName(agent);
  }

  /** Makes this tool's result the final output, with no further model call. */
  skipSummarization(): void {
    this.skipsSummarization = true;
  }

  /** @internal Makes deferred tools callable. */
  offer(toolNames: readonly string[]): void {
    this.#found = toolNames;
  }

  /** @internal Asks for what a call made from this one has asked for. */
  take({ transferTo, skipsSummarization }: Actions): void {
    this.transferTo = transferTo ?? this.transferTo;
    this.skipsSummarization ||= skipsSummarization;
  }

  /** @internal */
  clear(): void {
    this.transferTo = this.#found = undefined;
    this.skipsSummarization = false;
  }

  /** @internal */
  effectsFor(output: string): CallEffects | undefined {
    const { transferTo: transfer, skipsSummarization } = this;
    if (transfer === undefined && !skipsSummarization && !this.#found) return undefined;
    return { transfer, final: skipsSummarization ? output : undefined, found: this.#found };
  }
}

/** A call from its start to its outcome, with all that it has done so far. */
export class ActiveCall {
  readonly startedAt = Date.now();
  readonly actions: Actions;
  readonly cancellation: Cancellation;
  /** That of the run or the call that this one is part of. */
  readonly caller: Cancellation;
  /** Absent for a tool that is made of other calls, each with its own, and for a context that stands for no call. */
  readonly transaction?: Transaction;
  #quoted?: string[];
  private children = 0;

  constructor(
    readonly host: Host,
    readonly record: CallRecord,
    tool?: BoundTool,
  ) {
    const { parent, ctx } = host;
    const { workspace, cancellation } = ctx.environment;
    this.actions = new Actions(host);
    this.caller = this.cancellation = parent?.cancellation ?? cancellation;
    if (!tool || tool.conduct) return;
    this.cancellation = new Cancellation();
    this.transaction = new Transaction(workspace, this, tool.definition.behaviour.readOnly, parent?.transaction);
  }

  /** The artifacts that hold oversized results of the calls that this one made. */
  get quoted(): readonly string[] | undefined {
    return this.#quoted;
  }

  mayQuote(artifact: string): void {
    (this.#quoted ??= []).push(artifact);
    this.host.parent?.mayQuote(artifact);
  }

  /** The same when the call is tried again after a crash. */
  nextChildId(): string {
    return `${this.record.callId}/${++this.children}`;
  }

  /** Runs `work` as this call, for code that reaches state through the context object or an injected `RunContext`. */
  enclose<T>(work: () => T): T {
    return this.host.ctx.environment.workspace.within(this.transaction, work);
  }

  withEffects(outcome: Outcome): Outcome {
    if (outcome.kind === 'waiting') return outcome;
    const artifacts = this.transaction?.artifactNames;
    const effects = outcome.kind === 'returned' ? this.actions.effectsFor(outcome.output) : undefined;
    return effects || artifacts ? { ...outcome, artifacts, ...(effects && { effects }) } : outcome;
  }

  /** Takes back all that the call has done and asked for. */
  async undo(): Promise<void> {
    this.actions.clear();
    await this.transaction?.undo();
  }

  /** Ends the call with nothing saved. A store that fails here is reported, since it must not hide the outcome. */
  async drop(): Promise<void> {
    const { callId, toolName } = this.record;
    await this.transaction?.drop().catch((error) => this.host.ctx.environment.report(error, { callId, toolName }));
  }
}

/** What a `@Ctx()` parameter receives. */
export class ToolContext<C = unknown> extends RunContext<C> {
  /** The id that events and approvals use. Unique across runs. */
  readonly callId: string;
  readonly toolName: string;
  /** The call's id in the conversation. Providers reuse theirs, so for other systems use `idempotencyKey`. */
  readonly toolCallId: string;
  /** The arguments as the model wrote them. */
  readonly toolArguments: string;
  /** Unique to this call across all runs, and the same when the call is tried again after a crash. */
  readonly idempotencyKey: string;
  readonly actions: Actions;
  /** @internal */
  declare readonly call: ActiveCall;
  /** @internal */
  declare readonly rules: Rules;

  /** @internal */
  constructor(call: ActiveCall, rules: Rules) {
    const { environment, thread } = call.host.ctx as RunContext<C>;
    const { callId, toolName, toolCallId, written } = call.record;
    super(environment, thread);
    this.callId = this.idempotencyKey = callId;
    this.toolName = toolName;
    this.toolCallId = toolCallId;
    this.toolArguments = written;
    this.actions = call.actions;
    this.call = call;
    this.rules = rules;
  }

  override get state(): State {
    return this.call.transaction ?? super.state;
  }

  override get artifacts(): Artifacts {
    return this.call.transaction?.artifacts ?? super.artifacts;
  }

  override get signal(): AbortSignal {
    return this.call.cancellation.signal;
  }
}
