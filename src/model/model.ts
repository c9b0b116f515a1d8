import type { Bill } from '../core/events';
import type { Citation, Echo, HostedCall, Item, Media, ToolCall } from '../core/items';
import { checkOptions } from '../core/options';
import type { JsonSchema } from '../core/types';
import type { StreamMeter } from './stream-meter';

/** A tool as a model sees it. */
export interface ToolSpec {
  readonly name: string;
  readonly description: string;
  /** Plain JSON Schema whose root is an object. A model derives its own wire form, such as the strict one. */
  readonly parameters: JsonSchema;
  /** Arguments that fit, as JSON text. The description has them too, so a model may ignore this. */
  readonly examples?: readonly string[];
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
  readonly reasoningEffort?: 'none' | 'minimal' | 'low' | 'medium' | 'high' | 'xhigh' | 'max';
  /** `'required'` and a named tool hold until the agent has made a call, then give way to `'auto'`. */
  readonly toolChoice?: 'auto' | 'none' | 'required' | { readonly name: string };
  readonly parallelToolCalls?: boolean;
  /** More fields for the request body, sent as they are. */
  readonly extra?: Readonly<Record<string, unknown>>;
}

const SETTINGS = [
  'temperature',
  'topP',
  'maxOutputTokens',
  'reasoningEffort',
  'toolChoice',
  'parallelToolCalls',
  'extra',
];

export function checkSettings(owner: string, settings: ModelSettings | undefined): void {
  checkOptions(`modelSettings of ${owner}`, settings, SETTINGS);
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
  /**
   * For each tool that was added during the conversation, the number of items before it was added. A model that can
   * declare a tool at that place in the history keeps its provider's cache. Other models can ignore this.
   */
  readonly joinedAt?: ReadonlyMap<string, number>;
  readonly hostedTools: readonly HostedTool[];
  /** The shape that the answer must have. The schema's root is an object. */
  readonly output?: { readonly name: string; readonly schema: JsonSchema };
  readonly settings: ModelSettings;
  readonly signal: AbortSignal;
  /** Set when the reply should be streamed. Called with each piece of its text. */
  readonly onText?: (delta: string) => void;
  /** Set only beside `onText`. Called with each piece of the reasoning that the provider shows. */
  readonly onReasoning?: (delta: string) => void;
  /** Set only beside `onText`. Called with each piece of a call's arguments. `index` is its place in the reply's calls. */
  readonly onArguments?: (piece: { readonly index: number; readonly name: string; readonly delta: string }) => void;
  /** Gives the bytes of an item's `media`, or nothing if they are gone. A result's `content` always names its media. */
  readonly loadMedia?: (media: Media) => Promise<Uint8Array | undefined>;
  /** Call this for each paid request that the reply's `usage` leaves out, such as a failed attempt. Each is priced separately. */
  readonly onSpent?: (spent: Spent) => void;
  /** @internal Set when a run streams the reply. */
  readonly meter?: StreamMeter;
}

/** What one request used, and which model it went to. */
export type Spent = Pick<ModelReply, 'usage' | 'model' | 'asked' | 'provider'>;

export interface ModelReply {
  /** The answer, or the remarks beside the calls. Never reasoning. */
  readonly text: string;
  /** As the provider sent them: ids may be empty or repeated, and arguments may not parse. */
  readonly calls: readonly ToolCall[];
  /** Anything but `'stop'` means that the provider cut the reply short. */
  readonly finish: 'stop' | 'length' | 'filter';
  readonly refusal?: string;
  readonly usage?: Partial<Bill['usage']>;
  /** The provider's id for the reply. */
  readonly id?: string;
  /** The model that answered, as the server names it. By default the `name` of the model that was asked. */
  readonly model?: string;
  /** The `name` of the member that answered, for a model that has `members`. */
  readonly asked?: string;
  readonly provider?: string;
  readonly echo?: Echo;
  readonly hostedCalls?: readonly HostedCall[];
  readonly citations?: readonly Citation[];
  /** The pictures and other files that the model generated. The runner saves each as an artifact. */
  readonly files?: readonly GeneratedFile[];
}

export interface GeneratedFile {
  readonly mimeType: string;
  readonly data: Uint8Array;
}

/** A `LanguageModelV3` or `V4` of the AI SDK, such as `anthropic('claude-sonnet-5-5')`. */
export interface AiSdkModel {
  readonly specificationVersion: 'v3' | 'v4';
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
}

/** Whatever can be given as a model. A string means `openai(name)`. */
export type ModelChoice = Model | AiSdkModel | string;

/** A language model. Implement this to use a provider that `openai()` does not reach. */
export interface Model {
  readonly name: string;
  /** For traces and prices, such as `openai`. */
  readonly provider?: string;
  /** Where requests go, for traces. Holds no secret. */
  readonly baseURL?: string;
  /** How many tokens a request and its reply can have together. By default the price list's figure. */
  readonly contextWindow?: number;
  /** The models that can answer for this one, as with `fallback`. */
  readonly members?: readonly Model[];
  /** The most tools that one request may carry. Past it, tool search turns itself on. */
  readonly maxTools?: number;
  /**
   * For a model of your own: how long `respond` may go without calling a listener or returning. The default is 10 minutes,
   * or inside `fallback` the same as for `openai()`.
   */
  readonly idleTimeoutMs?: number;
  /** @internal The runner adds no idle timeout. The built-in models have their own, which sees more than the listeners do. */
  readonly timesOut?: true;
  /** Throws a `ConfigError` if the model cannot serve an agent with these hosted tools. Runs before any request. */
  verify?(hostedTools: readonly HostedTool[]): void;
  /** Rejects with a `ModelError` if the request fails or the reply does not arrive whole. */
  respond(request: ModelRequest): Promise<ModelReply>;
  /** Called when a runner that has this as its `model` closes. */
  close?(): Promise<void>;
}
