import type { Injector } from '../container/injector';
import type { Provider } from '../container/providers';
import type { Item } from '../core/items';
import type { Awaitable } from '../core/types';
import type { ModelChoice, ModelSettings, ToolSpec } from '../model/model';
import type { Prices } from '../model/prices';
import type { Rewind } from '../log/rewind';
import type { SessionRef } from '../log/names';
import type { Metadata } from '../log/run-record';
import type { Store } from '../log/store';
import type { ModelChooser } from '../tool/context';
import type { ErrorHandler } from '../tool/direct';
import type { Hooks } from './hooks';

export interface HistoryOptions {
  /** Past this, or near the model's own window, the older half of the history goes. Default 100,000. */
  readonly maxTokens?: number;
  /**
   * `'summary'`, the default, leaves a summary in its place. `'window'` leaves nothing. `'clear'` is as `'summary'`, but
   * long before that moves old results into artifacts, which the model can read again.
   */
  readonly strategy?: 'summary' | 'window' | 'clear';
  /** With `'clear'`, the tokens of old results past which they are all cleared at once. Default 5,000. */
  readonly clearTokens?: number;
  /** Writes the summaries. By default the active agent's model does. */
  readonly model?: ModelChoice;
}

export type ToolRanking = (tools: readonly ToolSpec[], query: string, limit: number) => Awaitable<readonly ToolSpec[]>;

export interface RunnerOptions {
  /** For agents that name none. A string means `openai(name)`, and the default is `openai()`. */
  readonly model?: ModelChoice | ModelChooser;
  /** For every agent. An agent's own settings override them. */
  readonly modelSettings?: ModelSettings;
  /** Prices for models that the price list lacks, or in place of its own. */
  readonly prices?: Prices;
  readonly providers?: readonly Provider[];
  /** An existing container, in place of `providers`. It stays its owner's to close. */
  readonly container?: Injector;
  /** A `Store`, a SQLite path, `':memory:'` or a `postgres://` URL. By default SQLite in `.toolhand/`. */
  readonly store?: Store | string;
  /** Gets the errors that are kept from the model. By default they go to stderr. */
  readonly onError?: ErrorHandler;
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- One runner serves agents of many contexts.
  readonly hooks?: readonly Hooks<any>[];
  readonly history?: HistoryOptions;
  /** In place of `searchTools`. */
  readonly searchTools?: ToolRanking;
  readonly toolSearch?: {
    /** How many tools a search loads. Default 8. */
    readonly results?: number;
    /** Search the user's message before the first request, which often spares the model a turn. */
    readonly first?: boolean;
  };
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
  /** If an artifact has this name already, save the file under another rather than as its next version. */
  readonly renameIfTaken?: boolean;
}

/** In place of the runner's. A stored run keeps its settings and its model's name. Give a model object to `resume` again. */
export interface ModelOptions {
  readonly model?: ModelChoice;
  readonly modelSettings?: ModelSettings;
}

export interface RunOptions extends ModelOptions {
  /** The conversation to continue. It is created on first use. */
  readonly session?: SessionRef;
  /** Whose `user:` data a run without a session sees. */
  readonly userId?: string;
  /** By default a new UUID. */
  readonly runId?: string;
  /** JSON of up to 8 KB that is stored with the run. The model never gets it. */
  readonly metadata?: Metadata;
  /** Your own id for the message, which is logged with it. */
  readonly messageId?: string;
  /** Rewind the session first, as `sessions.rewind` does, but only once the input has passed its guardrails. */
  readonly rewind?: Rewind;
  /** Saved as artifacts. The model is told their names. */
  readonly files?: readonly UploadedFile[];
  readonly signal?: AbortSignal;
  /** The most model replies, counted apart for each delegate. Default 20. */
  readonly maxTurns?: number;
  /** The most model requests, with those of delegates and summaries. By default ten times `maxTurns`. */
  readonly maxRequests?: number;
  /** No further model request is made once the run, delegates included, has used this many tokens. */
  readonly tokenBudget?: number;
  /** The same in US dollars. Every model that the run can reach must have a price. */
  readonly costBudget?: number;
}

export interface StartOptions extends RunOptions {
  /** Run it at this time. Any worker may take it then. */
  readonly at?: Date;
}

/** A call's id, alone or with who decided and with `arguments` in place of those that were shown. */
export type Approved = string | { readonly callId: string; readonly arguments?: object; readonly by?: string };

export interface Decisions {
  readonly approve?: readonly Approved[];
  /** The answers to questions, by `callId`. */
  readonly answers?: Readonly<Record<string, unknown>>;
  /** Refuses an approval, or leaves a question unanswered. The model reads the reason. */
  readonly reject?: readonly (string | { readonly callId: string; readonly reason?: string; readonly by?: string })[];
  /** Who decided or answered, for the log. */
  readonly by?: string;
  /** If given, the run must be this user's, and the text that they wrote meets the input guardrails. */
  readonly userId?: string;
}

export interface ResumeOptions extends Decisions, ModelOptions {
  readonly signal?: AbortSignal;
}

/** The options as an argument list, in which `context` is required unless the agent needs none. */
export type WithContext<Options, C> = unknown extends C
  ? [options?: Options & { readonly context?: unknown }]
  : [options: Options & { readonly context: NoInfer<C> }];
