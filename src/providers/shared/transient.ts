import { type Failure, isRetryableStatus } from '../../model/retry';

const TRANSIENT = /rate_limit|overloaded|server_error|slow_down|service_unavailable|too_many_requests|^api_error$/i;

/** Judges an error that came inside a 200 response, as rate limits and overloads do in a stream. */
export function classifyReported(error: unknown): Failure {
  const { code, type, status, message } = (error ?? {}) as Record<string, unknown>;
  const retryable = [code, type, status].some((each) =>
    Number(each) >= 400 ? Number(each) < 600 && isRetryableStatus(Number(each)) : TRANSIENT.test(String(each)),
  );
  // There is no header to carry the delay, so OpenAI puts it in the message.
  const [, amount, unit] = /try again in ([\d.]+) ?(ms|s)/i.exec(String(message)) ?? [];
  return { retryable, headers: { [unit === 'ms' ? 'retry-after-ms' : 'retry-after']: amount } };
}
