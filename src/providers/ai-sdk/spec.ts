/* The parts of `LanguageModelV3` and `V4` that the adapter uses, so that it depends on no package of the AI SDK. */

import type { RawBilling } from '../shared/billing';
import type { CallDelta } from '../shared/chat-calls';

/** Options or metadata, under the name of the provider that reads them. */
export type ByProvider = Record<string, Record<string, unknown> | undefined>;

export interface PromptPart {
  readonly type: string;
  readonly text?: string;
  readonly providerOptions?: ByProvider;
  readonly [field: string]: unknown;
}

export interface Turn {
  readonly role: 'user' | 'assistant' | 'tool';
  readonly content: PromptPart[];
  providerOptions?: ByProvider;
}

export type Message = Turn | { readonly role: 'system'; readonly content: string; providerOptions?: ByProvider };

export interface CallOptions {
  readonly prompt: readonly Message[];
  readonly tools?: readonly object[];
  readonly toolChoice?: { readonly type: string; readonly toolName?: string };
  readonly providerOptions?: ByProvider;
  readonly [option: string]: unknown;
}

export interface Warning {
  readonly type: string;
  readonly feature?: string;
  readonly details?: string;
  readonly message?: string;
}

export interface Ending {
  readonly finishReason: { readonly unified: string; readonly raw?: string };
  readonly usage?: {
    readonly inputTokens?: { readonly total?: number; readonly cacheRead?: number; readonly cacheWrite?: number };
    readonly outputTokens?: { readonly total?: number; readonly reasoning?: number };
    readonly raw?: RawBilling & { readonly cache_creation?: { readonly ephemeral_1h_input_tokens?: number } };
  };
  readonly providerMetadata?: ByProvider;
}

export interface Identity {
  readonly id?: string;
  readonly modelId?: string;
}

interface Called {
  readonly toolCallId: string;
  readonly toolName: string;
}

/** What a server of Chat Completions streams. */
interface ChatChunk {
  readonly choices?: readonly { readonly delta?: { readonly tool_calls?: readonly CallDelta[] } }[];
}

/** Base64 or bytes. V4 wraps them, and may give an address instead. */
type FileData = string | Uint8Array;
type TaggedFileData = { readonly type: 'data'; readonly data: FileData } | { readonly type: 'url'; readonly url: URL };

/** A part of a whole reply, or of a stream. */
export type ReplyPart = { readonly providerMetadata?: ByProvider } & (
  | { readonly type: 'text' | 'reasoning'; readonly text: string }
  | {
      readonly type: `${'text' | 'reasoning'}-${'start' | 'delta' | 'end'}`;
      readonly id: string;
      readonly delta?: string;
    }
  | {
      readonly type: 'tool-input-start';
      readonly id: string;
      readonly toolName: string;
      readonly providerExecuted?: boolean;
    }
  | { readonly type: 'tool-input-delta'; readonly id: string; readonly delta: string }
  | ({ readonly type: 'tool-call'; readonly input: string; readonly providerExecuted?: boolean } & Called)
  | ({
      readonly type: 'tool-result';
      readonly result: unknown;
      readonly isError?: boolean;
      readonly preliminary?: boolean;
    } & Called)
  | { readonly type: 'file'; readonly mediaType: string; readonly data: FileData | TaggedFileData }
  | { readonly type: 'source'; readonly url?: string; readonly title?: string }
  | { readonly type: 'custom'; readonly kind: string }
  | { readonly type: 'stream-start'; readonly warnings?: readonly Warning[] }
  | ({ readonly type: 'response-metadata' } & Identity)
  | ({ readonly type: 'finish' } & Ending)
  | { readonly type: 'raw'; readonly rawValue?: ChatChunk }
  | { readonly type: 'error'; readonly error: unknown }
);

export interface Generated extends Ending {
  readonly content: readonly ReplyPart[];
  readonly response?: Identity;
  readonly warnings?: readonly Warning[];
}

export interface LanguageModel {
  readonly specificationVersion: 'v3' | 'v4';
  readonly provider: string;
  readonly modelId: string;
  /** Not in the specification, but most providers have it. It gives the host, and the keys to redact. */
  readonly config?: {
    readonly baseURL?: unknown;
    readonly baseUrl?: unknown;
    readonly url?: unknown;
    readonly headers?: unknown;
    /** Bedrock's option for a model whose id does not name it. */
    readonly modelFamily?: string;
  };
  /** Set by `@ai-sdk/openai-compatible` and the providers that are built on it. */
  readonly supportsStructuredOutputs?: boolean;
  doGenerate(options: CallOptions): PromiseLike<Generated>;
  doStream(options: CallOptions): PromiseLike<{ readonly stream: ReadableStream<ReplyPart> }>;
}
