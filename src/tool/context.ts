import { suppliedByRun } from '../container/container';
import type { Cancellation } from '../core/cancellation';
import { ConfigError } from '../core/errors';
import type { Usage } from '../core/items';
import type { Store } from '../log/store';
import type { Metadata } from '../log/run-record';
import type { ModelChoice } from '../model/model';
import { serialize } from '../schema/serialize';
import type { Artifacts } from '../state/artifacts';
import type { State } from '../state/transaction';
import type { Workspace } from '../state/workspace';
import type { Actions, ActiveCall } from './active-call';
import type { Rules } from './host';
import { schedule, type ScheduleOptions } from './schedule';

const MAX_PROGRESS_CHARS = 100_000;

/** What a context reads from: a run, or a substitute for a call outside any run. */
export interface Environment<C = unknown> {
  readonly context: C;
  readonly usage: Usage;
  readonly runId: string;
  /** For a call that is set aside, the run that made it, by which the app knows it. */
  readonly parentRunId?: string;
  readonly sessionId: string | undefined;
  readonly userId: string | undefined;
  readonly tenantId?: string;
  /** The tenant's, if there is one. */
  readonly store?: Store;
  readonly metadata?: Metadata;
  readonly workspace: Workspace;
  readonly cancellation: Cancellation;
  /** Why a tool may not schedule another turn, in words for the model. */
  whyNoMoreTurns?(asked: number): string | undefined;
  /** Tells the app of an error that the model is not told. */
  report(error: unknown, source: ErrorSource): void;
}

/** Which run it is, and whose. */
export interface RunIdentity {
  readonly runId: string;
  /** The name of the agent that the run began with. */
  readonly agent: string;
  readonly userId?: string;
  readonly sessionId?: string;
  readonly tenantId?: string;
  readonly metadata?: Metadata;
}

/** Where a reported error came from. */
export interface ErrorSource extends Partial<RunIdentity> {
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
  /**
   * @internal The guardrails and hooks for tools invoked with this context. A guardrail's or hook's own context has
   * none, since they would otherwise recurse.
   */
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
    return this.environment.parentRunId ?? this.environment.runId;
  }

  get sessionId(): string | undefined {
    return this.environment.sessionId;
  }

  get userId(): string | undefined {
    return this.environment.userId;
  }

  /** Set on a run of `runner.tenant(id)`. */
  get tenantId(): string | undefined {
    return this.environment.tenantId;
  }

  /** The run's `metadata` option, which lasts through pauses and deploys. Empty if there was none. */
  get metadata(): Metadata {
    return this.environment.metadata ?? {};
  }

  get agentName(): string {
    return this.thread.agent;
  }

  /** Keeps the runner's internals, and with them any keys, out of logs. */
  toJSON(): object {
    const { runId, sessionId, userId, tenantId, agentName, usage } = this;
    return { runId, sessionId, userId, tenantId, agentName, usage };
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): object {
    return { ...this.toJSON(), context: this.context };
  }
}
suppliedByRun.set(RunContext, true);

/** Chooses a run's model each time that the run is taken up, in any process. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- One runner serves agents of many contexts.
export type ModelChooser = (ctx: RunContext<any>) => ModelChoice;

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

  /** Emits a `tool_progress` event to the run's listeners. It is not stored or sent to the model. */
  readonly progress = (data: unknown): void => {
    const { host, record, transaction } = this.call;
    const json = serialize(data);
    if (json.length > MAX_PROGRESS_CHARS) throw new ConfigError('Progress is over the limit of 100,000 characters.');
    if (!transaction?.isDropped && !transaction?.isClosed) host.progress?.(JSON.parse(json), record);
  };

  /** Queues a later turn on this session, and gives its `runId`. It is saved with the call's result, or not at all. */
  readonly schedule = (options: ScheduleOptions): string => schedule(this.call, options);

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
