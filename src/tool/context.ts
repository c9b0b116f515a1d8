import { seeded } from '../container/container';
import { Cancellation } from '../core/cancellation';
import type { Usage } from '../core/items';
import type { Class } from '../core/types';
import type { Artifacts } from '../state/artifacts';
import type { Draft, State } from '../state/transaction';
import type { Workspace } from '../state/workspace';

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

/** The conversation that a context speaks for. */
export interface Speaker {
  /** The active agent's name. */
  readonly agent: string;
}

/** What instructions, predicates, guardrails and hooks know of a run. A run-scoped service can inject it. */
export class RunContext<C = unknown> {
  /** Your own object, changed in place. A model never sees it. */
  readonly context: C;
  /** @internal */
  declare readonly environment: Environment<C>;
  /** @internal */
  declare readonly speaker: Speaker;

  /** @internal */
  constructor(environment: Environment<C>, speaker: Speaker) {
    this.context = environment.context;
    this.environment = environment;
    this.speaker = speaker;
  }

  /** Requests and tokens so far, delegates included. */
  get usage(): Usage {
    return this.environment.usage;
  }

  get state(): State {
    return this.environment.workspace.current;
  }

  get artifacts(): Artifacts {
    return this.environment.workspace.artifacts;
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
    return this.speaker.agent;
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

  /** @internal */
  constructor(private readonly findAgent: (agent: Class | string) => string) {}

  /** Hands the conversation to one of the agent's `handoffs`, once the other calls of this reply are done. */
  transferToAgent(agent: Class | string): void {
    this.transferTo = this.findAgent(agent);
  }

  /** Makes this tool's result the final output, with no further model call. */
  skipSummarization(): void {
    this.skipsSummarization = true;
  }
}

export interface CallIdentity {
  readonly toolName: string;
  readonly toolCallId: string;
  readonly toolArguments: string;
  readonly idempotencyKey: string;
}

/** What a `@Ctx()` parameter receives. */
export class ToolContext<C = unknown> extends RunContext<C> {
  readonly toolName: string;
  /** The call's id in the conversation. Providers reuse theirs, so for other systems use `idempotencyKey`. */
  readonly toolCallId: string;
  /** The arguments as the model wrote them. */
  readonly toolArguments: string;
  /** Unique to this call across all runs, and the same when the call is tried again after a crash. */
  readonly idempotencyKey: string;
  /** @internal */
  readonly cancellation = new Cancellation();
  /**
   * The names of the artifacts that this call saved.
   * @internal
   */
  saved?: string[];
  /**
   * The deferred tools that this call found.
   * @internal
   */
  found?: readonly string[];

  /** @internal */
  constructor(
    run: RunContext<C>,
    call: CallIdentity,
    readonly actions: Actions,
    /** @internal */
    readonly draft?: Draft,
    /** @internal The call from inside which this one was made, and whose state and abort it shares. */
    readonly outer?: ToolContext,
  ) {
    super(run.environment, run.speaker);
    this.toolName = call.toolName;
    this.toolCallId = call.toolCallId;
    this.toolArguments = call.toolArguments;
    this.idempotencyKey = call.idempotencyKey;
  }

  override get state(): State {
    return this.draft ?? this.outer?.state ?? super.state;
  }

  override get artifacts(): Artifacts {
    const artifacts = super.artifacts;
    return {
      load: (name, version) => artifacts.load(name, version),
      list: () => artifacts.list(),
      save: async (name, data, mimeType) => {
        const version = await artifacts.save(name, data, mimeType);
        (this.saved ??= []).push(name);
        return version;
      },
    };
  }

  override get signal(): AbortSignal {
    return this.draft || this.outer ? this.cancellation.signal : super.signal;
  }
}
