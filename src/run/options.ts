import type { Injector } from '../container/injector';
import type { Provider } from '../container/providers';
import type { Item } from '../core/items';
import type { Awaitable } from '../core/types';
import type { Model, ToolSpec } from '../model/model';
import type { SessionRef } from '../log/names';
import type { Store } from '../log/store';
import type { ErrorHandler } from '../tool/direct';
import type { Hooks } from './hooks';

export interface HistoryOptions {
  /** Past this estimate, the older half of the history goes. Default 100,000. */
  readonly maxTokens?: number;
  /** `'summary'`, the default, leaves a summary in its place. `'window'` leaves nothing. */
  readonly strategy?: 'summary' | 'window';
  /** Writes the summaries. By default the active agent's model does. */
  readonly model?: Model | string;
}

export type ToolRanking = (tools: readonly ToolSpec[], query: string, limit: number) => Awaitable<readonly ToolSpec[]>;

export interface RunnerOptions {
  /** For agents that name none. A string means `openai(name)`, and the default is `openai()`. */
  readonly model?: Model | string;
  readonly providers?: readonly Provider[];
  /** An existing container, in place of `providers`. It stays its owner's to close. */
  readonly container?: Injector;
  /** A `Store`, a SQLite path, `':memory:'` or a `postgres://` URL. By default SQLite in `.toolhand/`. */
  readonly store?: Store | string;
  /** Told of the errors that a model is not. By default they go to stderr. */
  readonly onError?: ErrorHandler;
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- One runner serves agents of many contexts.
  readonly hooks?: readonly Hooks<any>[];
  readonly history?: HistoryOptions;
  /** In place of `searchTools`. */
  readonly searchTools?: ToolRanking;
  /** How many calls of one reply may overlap. Default 16. */
  readonly maxConcurrentCalls?: number;
  /** How long a session stays locked after its process dies. Default 12,000. */
  readonly leaseMs?: number;
  /** Put messages, arguments and results into OpenTelemetry spans. */
  readonly traceContent?: boolean;
  /** Log evaluated instructions, state values and error messages too. They may quote the context. */
  readonly debug?: boolean;
}

export type RunInput = string | readonly Item[];

export interface UploadedFile {
  readonly name: string;
  readonly data: string | Uint8Array;
  readonly mimeType?: string;
}

export interface RunOptions {
  /** The conversation to continue. It is created on first use. */
  readonly session?: SessionRef;
  /** Whose `user:` data a run without a session sees. */
  readonly userId?: string;
  /** By default a new UUID. */
  readonly runId?: string;
  /** Saved as artifacts. The model is told their names. */
  readonly files?: readonly UploadedFile[];
  readonly signal?: AbortSignal;
  /** The most model replies, counted apart for each delegate. Default 20. */
  readonly maxTurns?: number;
  /** The most model requests, with those of delegates and summaries. By default ten times `maxTurns`. */
  readonly maxRequests?: number;
  /** No further model request is made once the run, delegates included, has used this many tokens. */
  readonly tokenBudget?: number;
}

export interface Decisions {
  readonly approve?: readonly string[];
  /** The model reads the reason. */
  readonly reject?: readonly (string | { readonly callId: string; readonly reason?: string })[];
  /** If given, the run must be this user's. */
  readonly userId?: string;
}

export interface ResumeOptions extends Decisions {
  readonly signal?: AbortSignal;
}

/** The options as an argument list, in which `context` is required unless the agent needs none. */
export type WithContext<Options, C> = unknown extends C
  ? [options?: Options & { readonly context?: unknown }]
  : [options: Options & { readonly context: NoInfer<C> }];
