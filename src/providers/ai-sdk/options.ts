export interface AiSdkOptions {
  /** How often to try again after a temporary failure, such as a rate limit. The default is 2. */
  readonly maxRetries?: number;
  /** Whether to ask for prompt caching. It is on by default for Claude, but on Bedrock only if asked. `'1h'` keeps it for an hour. */
  readonly cache?: boolean | '1h';
  /** How long the model may send nothing. The default is 2 minutes in a stream, and 10 without one or at high effort. */
  readonly idleTimeoutMs?: number;
}
