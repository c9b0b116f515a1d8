import type { CacheBreak } from '../app/cache-watch';
import type { FailureReason, LoggedEvent, RunStatus } from '../core/events';
import type { Item } from '../core/items';
import type { JsonSchema } from '../core/types';

/* The requests and responses between the inspector's page and its server. */

export interface ToolView {
  readonly name: string;
  readonly description: string;
  readonly origin: string;
  readonly parameters: JsonSchema;
  /** The tool as the Responses API gets it. */
  readonly wire: Readonly<Record<string, unknown>>;
  /** Of the JSON text of `wire`. */
  readonly tokens: number;
  /** Such as `read-only`. */
  readonly notes: readonly string[];
  readonly deferred: boolean;
  /** Whether it can be called without a run. */
  readonly callable: boolean;
}

export interface ToolGroupView {
  readonly name: string;
  readonly isAgent: boolean;
  /** Of the tools that are not deferred. */
  readonly tokens: number;
  readonly tools: readonly ToolView[];
  /** The types of the tools that the provider runs. */
  readonly hosted: readonly string[];
}

export interface ToolsView {
  readonly encoding: string;
  readonly groups: readonly ToolGroupView[];
}

export interface AppView {
  readonly file: string;
  readonly userId?: string;
  readonly tenantId?: string;
  readonly agents: readonly { readonly name: string; readonly description?: string; readonly model: string }[];
  /** Counts the reloads of the file. */
  readonly version?: number;
  /** Why the file as it is now did not load. */
  readonly problem?: string;
  /** The newest error that the app's code threw and nothing caught, with its stack. */
  readonly uncaught?: { readonly id: string; readonly text: string };
}

export interface Page<T> {
  readonly items: readonly T[];
  /** The `after` of the next page. A search that has not reached the end has one, even with nothing found. */
  readonly next?: string;
}

/** A run's status as the page shows it. `stopped` was somebody's choice, and `interrupted` means that its process died. */
export type ShownStatus = Exclude<RunStatus, 'paused'> | 'waiting' | 'stopped' | 'interrupted';

export interface RunSummary {
  readonly runId: string;
  readonly agent: string;
  readonly status: ShownStatus;
  readonly sessionId?: string;
  readonly userId?: string;
  readonly createdAt: number;
  /** When it is to begin, if it is scheduled. */
  readonly at?: number;
  /** For the side run of a call that is set aside, the run that made the call. */
  readonly parentRunId?: string;
  /** The start of the message that began it. */
  readonly title: string;
  /** In US dollars, if every request has a price. */
  readonly cost?: number;
}

/** An empty text is no filter. */
export interface RunSearch {
  /** Part of the title, or of the id of the run or its session. */
  readonly text?: string;
  /** `call failed` finds the runs, of any status, in which a tool call failed. */
  readonly status?: ShownStatus | 'call failed' | '';
  readonly agent?: string;
  readonly userId?: string;
  readonly after?: string;
}

export interface ConversationSummary {
  readonly id: string;
  readonly title: string;
  readonly updatedAt: number;
  readonly isWaiting: boolean;
}

/** A reply that is being streamed. */
export interface Draft {
  readonly agent: string;
  text: string;
  reasoning: string;
  /** The arguments of its calls, end to end. */
  calls: string;
}

/** What is known of a run beside its log. */
export interface Unlogged {
  /** By delegate call, with `''` for the main thread. */
  readonly drafts: Record<string, Draft>;
  /** The newest progress of each call, as JSON. */
  readonly progress: Record<string, string>;
  /** Stacks and causes by call, with `''` for the run's own. Known only for this process's runs. */
  readonly errors: Record<string, string>;
  /** Why a run that the store lists as running cannot be followed. */
  problem?: string;
}

/** An event about a model request also has its cost, if the model has a price. */
export type PricedEvent = LoggedEvent & { readonly cost?: number };

export interface RunView extends Unlogged {
  readonly run: RunSummary;
  readonly events: readonly PricedEvent[];
}

export interface PlacedBreak extends CacheBreak {
  /** Of the request, among the run's events. */
  readonly position: number;
}

export interface CallView {
  readonly output: string;
  readonly reason?: FailureReason;
  /** The error that a model would not have been told. */
  readonly error?: string;
  readonly ms: number;
  /** The arguments that wait for approval, with the rule's details if it gave any. The tool has not run. */
  readonly awaiting?: string;
  readonly media?: readonly FileView[];
}

export interface FileView extends Upload {
  readonly mimeType: string;
  /** Absent if it is not text. */
  readonly text?: string;
}

export interface ArtifactView extends FileView {
  readonly version: number;
  readonly size: number;
}

export interface Upload {
  readonly name: string;
  readonly base64: string;
}

export interface Spent {
  readonly key?: string;
  readonly cost: number;
  readonly tokens: number;
  readonly requests: number;
  readonly unpriced: number;
}

export interface Spending {
  readonly total: Spent;
  /** Every day of the period, oldest first. */
  readonly days: readonly Spent[];
  /** Those that spent most, under `tenant` or `user`, `agent` and `model`. */
  readonly largest: Readonly<Record<string, readonly Spent[]>>;
}

/** A run that somebody may have to look at. */
export interface Concern extends Pick<RunSummary, 'runId' | 'userId'> {
  title: string;
  readonly tenantId?: string;
  readonly reason: string;
  /** When it began, or is to begin. */
  readonly at: number;
  readonly expiresAt?: number;
}

export interface Concerns {
  /** The first of them. */
  readonly items: readonly Concern[];
  readonly count: number;
  /** Counting stopped before the end. */
  readonly hasMore: boolean;
}

export type Attention = Readonly<Record<'waiting' | 'failed' | 'unfinished' | 'scheduled', Concerns>>;

/** The page adds this to every input. */
export interface Picked {
  /** The tenant to show, with `''` for none. Without it, the one that the command was started with. */
  readonly tenant?: string;
}

/** Each is a POST to `/api/NAME`, with JSON both ways. None waits for a tool, since a browser has few connections. */
export interface Api {
  app(input: object): Promise<AppView>;
  /** Answers once something has happened since `version`, or after a moment, for other processes' runs. */
  changes(input: { version?: number }): Promise<{ version: number }>;

  tools(input: object): Promise<ToolsView>;
  startCall(input: {
    group: number;
    name: string;
    arguments: string;
    /** The `awaiting` of an earlier outcome. */
    approved?: string;
    files?: readonly Upload[];
  }): Promise<{ callId: string }>;
  /** Has no outcome while the call is at work. */
  call(input: { callId: string }): Promise<{ outcome?: CallView; progress?: string }>;
  stopCall(input: { callId: string }): Promise<object>;

  tenants(input: object): Promise<readonly string[]>;
  /** With no tenant picked, these two cover all tenants. */
  spending(input: { days: number }): Promise<Spending>;
  attention(input: { days: number }): Promise<Attention>;

  /** Lists are newest first. */
  runs(input: RunSearch): Promise<Page<RunSummary>>;
  run(input: { runId: string; skip: number }): Promise<RunView>;
  /** The history that the model was sent at this position among the run's events. */
  history(input: { runId: string; position: number }): Promise<readonly Item[]>;
  cacheBreaks(input: { runId: string }): Promise<readonly PlacedBreak[]>;
  artifact(input: { runId: string; name: string; version?: number }): Promise<ArtifactView>;

  conversations(input: { after?: string }): Promise<Page<ConversationSummary>>;
  conversation(input: { sessionId: string; limit: number }): Promise<Page<RunSummary>>;
  send(input: {
    agent: string;
    sessionId: string;
    text: string;
    files?: readonly Upload[];
    maxTurns?: number;
  }): Promise<object>;
  /** Approves a call, perhaps with other `arguments`, or rejects a call or a question. */
  decide(input: {
    runId: string;
    callId: string;
    approved: boolean;
    reason?: string;
    arguments?: unknown;
  }): Promise<object>;
  answer(input: { runId: string; callId: string; value: unknown }): Promise<object>;
  /** Continues a run whose process has died. */
  resume(input: { runId: string }): Promise<object>;
  stop(input: { runId: string }): Promise<object>;
}

export type Input<Name extends keyof Api> = Parameters<Api[Name]>[0] & Picked;
export type Output<Name extends keyof Api> = Awaited<ReturnType<Api[Name]>>;
