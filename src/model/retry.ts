/** The response headers of a failed request, with names in lower case. */
type FailureHeaders = Headers | Readonly<Record<string, string | undefined>>;

/** What a failed attempt tells about the next one. */
export interface Failure {
  /** Whether another attempt may go better. */
  readonly retryable: boolean;
  readonly headers?: FailureHeaders;
}

const FIRST_DELAY_MS = 500;
const MAX_DELAY_MS = 8000;

/** A server that asks for a longer wait gets the usual one, so that no run hangs for a day. */
const MAX_RETRY_AFTER_MS = 60_000;

/** Timeouts, conflicts, rate limits and the server's own failures. */
export function isRetryableStatus(status: number): boolean {
  return status === 408 || status === 409 || status === 429 || status >= 500;
}

/**
 * Makes `attempt` until it succeeds, waiting as the server asks or else twice as long each time.
 * Rejects with the last error, or with the signal's reason as soon as it aborts.
 */
export async function withRetries<T>(
  attempt: () => PromiseLike<T>,
  classify: (error: unknown) => Failure,
  signal: AbortSignal,
  maxRetries = 2,
): Promise<T> {
  for (let retries = 0; ; retries++) {
    try {
      return await attempt();
    } catch (error) {
      signal.throwIfAborted();
      const { retryable, headers } = classify(error);
      const advice = header(headers, 'x-should-retry');
      if (!(retries < maxRetries) || !retryable || advice === 'false') throw error;
      await sleep(askedDelay(headers) ?? backoff(retries), signal);
    }
  }
}

function header(headers: FailureHeaders | undefined, name: string): string {
  return (typeof headers?.get === 'function' ? headers.get(name) : (headers as Record<string, string>)?.[name]) ?? '';
}

function askedDelay(headers: FailureHeaders | undefined): number | undefined {
  const after = header(headers, 'retry-after');
  const spellings = [
    parseFloat(header(headers, 'retry-after-ms')),
    parseFloat(after) * 1000,
    Date.parse(after) - Date.now(),
  ];
  const ms = spellings.find((each) => !Number.isNaN(each));
  return ms !== undefined && ms >= 0 && ms <= MAX_RETRY_AFTER_MS ? ms : undefined;
}

/** The jitter keeps runs that failed together from coming back together. */
function backoff(retries: number): number {
  return Math.min(FIRST_DELAY_MS * 2 ** retries, MAX_DELAY_MS) * (1 - Math.random() / 4);
}

function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => {
      clearTimeout(timer);
      reject(signal.reason as Error);
    };
    const timer = setTimeout(() => {
      signal.removeEventListener('abort', onAbort);
      resolve();
    }, ms);
    signal.addEventListener('abort', onAbort, { once: true });
  });
}
