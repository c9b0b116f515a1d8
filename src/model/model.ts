import type { Citation, Echo, HostedCall, Item, ToolCall, Usage } from '../core/items';
import type { JsonSchema } from '../core/types';

/** A tool as a model sees it. */
export interface ToolSpec {
  readonly name: string;
  readonly description: string;
  /** Plain JSON Schema whose root is an object. A model derives its own wire form, such as the strict one. */
  readonly parameters: JsonSchema;
}

/** A tool that the provider runs, such as web search. */
export interface HostedTool {
  /** The provider's own definition, sent as it is. */
  readonly hosted: { readonly type: string; readonly [option: string]: unknown };
}

export interface ModelSettings {
  readonly temperature?: number;
  readonly topP?: number;
  readonly maxOutputTokens?: number;
  readonly reasoningEffort?: 'none' | 'minimal' | 'low' | 'medium' | 'high' | 'xhigh';
  /** `'required'` and a named tool hold until the agent has made a call, then give way to `'auto'`. */
  readonly toolChoice?: 'auto' | 'none' | 'required' | { readonly name: string };
  readonly parallelToolCalls?: boolean;
  /** More fields for the request body, sent as they are. */
  readonly extra?: Readonly<Record<string, unknown>>;
}

/**
 * Items, tools, the tool list and `output` keep their identity from turn to turn while they are unchanged, so a model
 * can cache their wire form in a `WeakMap`.
 */
export interface ModelRequest {
  /** Goes first in the request. May be empty. */
  readonly instructions: string;
  readonly items: readonly Item[];
  readonly tools: readonly ToolSpec[];
  readonly hostedTools: readonly HostedTool[];
  /** The shape that the answer must have. The schema's root is an object. */
  readonly output?: { readonly name: string; readonly schema: JsonSchema };
  readonly settings: ModelSettings;
  readonly signal: AbortSignal;
  /** Set when the reply should be streamed. Called with each piece of its text. */
  readonly onText?: (delta: string) => void;
}

export interface ModelReply {
  /** The answer, or the remarks beside the calls. Never reasoning. */
  readonly text: string;
  /** As the provider sent them: ids may be empty or repeated, and arguments may not parse. */
  readonly calls: readonly ToolCall[];
  /** Anything but `'stop'` means that the provider cut the reply short. */
  readonly finish: 'stop' | 'length' | 'filter';
  readonly refusal?: string;
  readonly usage?: Partial<Usage>;
  /** The provider's id for the reply. */
  readonly id?: string;
  readonly echo?: Echo;
  readonly hostedCalls?: readonly HostedCall[];
  readonly citations?: readonly Citation[];
}

/** A language model. Implement this to use a provider that `openai()` does not reach. */
export interface Model {
  readonly name: string;
  /** For traces, such as `openai`. */
  readonly provider?: string;
  /** The most tools that one request may carry. Past it, tool search turns itself on. */
  readonly maxTools?: number;
  /** Throws a `ConfigError` if the model cannot serve an agent with these hosted tools. Runs before any request. */
  verify?(hostedTools: readonly HostedTool[]): void;
  /** Rejects with a `ModelError` if the request fails or the reply does not arrive whole. */
  respond(request: ModelRequest): Promise<ModelReply>;
  /** Called when a runner that has this as its `model` closes. */
  close?(): Promise<void>;
}
