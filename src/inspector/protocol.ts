import type { FailureCause, LoggedEvent, RunErrorCode, RunStatus } from '../core/events';
import type { Item } from '../core/items';
import type { JsonSchema } from '../core/types';

/* What the inspector's page and its server say to each other. */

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
  readonly agents: readonly { readonly name: string; readonly description?: string; readonly model: string }[];
}

export interface RunSummary {
  readonly runId: string;
  readonly agent: string;
  readonly status: RunStatus;
  readonly failure?: RunErrorCode;
  readonly sessionId?: string;
  readonly userId?: string;
  readonly createdAt: number;
  /** The start of the message that began it. */
  readonly title: string;
}

export interface RunView {
  readonly run: RunSummary;
  readonly events: readonly LoggedEvent[];
  /** The text that is being streamed, by delegate call, with `''` for the main thread. */
  readonly drafts: Readonly<Record<string, string>>;
  /** The errors that were hidden from the model, by call. Known only for this process's runs. */
  readonly errors: Readonly<Record<string, string>>;
}

export interface CallView {
  readonly output: string;
  readonly failure?: FailureCause;
  /** The error that a model would not have been told. */
  readonly error?: string;
  readonly ms: number;
  /** The arguments that wait for approval. The tool has not run. */
  readonly awaiting?: string;
}

export interface ArtifactView {
  readonly version: number;
  readonly mimeType: string;
  readonly size: number;
  readonly base64: string;
}

export interface Upload {
  readonly name: string;
  readonly base64: string;
}

/** Each is a POST to `/api/NAME`, with JSON both ways. */
export interface Api {
  app(input: object): Promise<AppView>;
  tools(input: object): Promise<ToolsView>;
  call(input: {
    group: number;
    name: string;
    arguments: string;
    /** The `awaiting` of an earlier answer. */
    approved?: string;
    files?: readonly Upload[];
  }): Promise<CallView>;
  /** Answers once something has happened since `version`, or after a moment, for other processes' runs. */
  changes(input: { version?: number }): Promise<{ version: number }>;
  /** Newest first. */
  runs(input: { sessionId?: string }): Promise<readonly RunSummary[]>;
  run(input: { runId: string; skip: number }): Promise<RunView>;
  /** The history that the model was sent at this position among the run's events. */
  history(input: { runId: string; position: number }): Promise<readonly Item[]>;
  artifact(input: { runId: string; name: string }): Promise<ArtifactView>;
  send(input: { agent: string; sessionId: string; text: string; files?: readonly Upload[] }): Promise<object>;
  decide(input: { runId: string; callId: string; approved: boolean; reason?: string }): Promise<object>;
  stop(input: { runId: string }): Promise<object>;
}
