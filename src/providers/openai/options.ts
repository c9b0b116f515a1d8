import type { ClientOptions } from 'openai';
import type { OpenAIClient } from './connection';

/** The options of the `openai` package's client, such as `apiKey`, `baseURL`, `fetch` and `maxRetries`, and three more. */
export interface OpenAIOptions extends ClientOptions {
  /** The default is `'responses'` on OpenAI's own host and `'chat'` (Chat Completions) on any other. */
  readonly api?: 'responses' | 'chat';
  /** A client that you made, such as an `AzureOpenAI`. It replaces the client's options. */
  readonly client?: OpenAIClient;
  /** Set to `false` to send every schema as it is, without strict mode. */
  readonly strict?: boolean;
}
