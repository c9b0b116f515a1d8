import type { ClientOptions } from 'openai';
import type { ServerName } from '../shared/capabilities';
import type { OpenAIClient } from './connection';

/** The options of the `openai` package's client, such as `apiKey`, `baseURL`, `fetch` and `maxRetries`, and a few more. */
export interface OpenAIOptions extends ClientOptions {
  /** The default is `'responses'` on OpenAI and on Azure's v1 path, and `'chat'` (Chat Completions) elsewhere. */
  readonly api?: 'responses' | 'chat';
  /** A client that you made, such as an `AzureOpenAI`. It replaces the client's options. */
  readonly client?: OpenAIClient;
  /** Whether to send schemas in strict mode. By default only OpenAI and Azure get it. */
  readonly strict?: boolean;
  /** The server behind `baseURL`, where the address does not show it, as with a proxy. */
  readonly server?: ServerName;
  /** How many tokens a request and its reply can have together. By default the price list's figure, or 4,096 on Ollama. */
  readonly contextWindow?: number;
  /** How long the model may send nothing. The default is 2 minutes in a stream, and 10 without one or at high effort. */
  readonly idleTimeoutMs?: number;
}
