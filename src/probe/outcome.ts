import { messageOf, ModelError } from '../core/errors';
import { RunError } from '../run/result';

/** How one case went. */
export interface Outcome {
  /**
   * `wrong`: the provider took every request, and the model answered badly. `refused`: the provider rejected a request.
   * `failed`: no usable reply came, as when the server is down. `skipped`: there was nothing to check, or no budget left.
   */
  readonly status: 'ok' | 'wrong' | 'refused' | 'failed' | 'skipped';
  readonly detail?: string;
}

/** Ends a case early. */
export class Verdict extends Error {
  constructor(
    readonly status: Outcome['status'],
    detail: string,
  ) {
    super(detail);
  }
}

/** Statuses that are about the request itself, unlike a bad key, a wrong address or a rate limit. */
const REFUSED = [400, 413, 415, 422];

/** The ways in which a run ends because of what its model wrote. */
const BAD_ANSWERS = ['max_turns', 'truncated', 'refusal', 'invalid_output'];

export function outcomeOf(error: unknown): Outcome {
  const detail = messageOf(error);
  if (error instanceof Verdict) return { status: error.status, detail };
  if (error instanceof ModelError && (error.contextTooLong || REFUSED.includes(error.status ?? 0)))
    return { status: 'refused', detail };
  return { status: error instanceof RunError && BAD_ANSWERS.includes(error.code) ? 'wrong' : 'failed', detail };
}
