import { ToolhandError } from '../../core/errors';
import { type Failed, type Outcome, type Paused, returned, thrown } from '../../tool/outcome';
import type { Run } from '../run';

/* A delegate and a script are both one call that is made of other calls, which have a thread of their own. */

/** The state in which the nested thread stopped. After a failure, `error` is what the hooks see. */
export type Progress =
  | { readonly kind: 'finished'; readonly value: unknown }
  | { readonly kind: 'failed'; readonly error: unknown; readonly outcome: Failed }
  | Paused;

/** Runs its argument inside the `aroundTool` hooks. */
export type Hooked = (work: () => unknown) => unknown;

/**
 * Starts or continues a nested thread inside the hooks. A hook can replace its result or its failure. It cannot hide a
 * pause, nor an error that `advance` throws, which ends the run.
 */
export async function runNested(run: Run, hooked: Hooked, advance: () => Promise<Progress>): Promise<Outcome> {
  let attempt: Promise<Progress> | undefined;
  const next = async (): Promise<unknown> => {
    // Only one loop may drive a thread, so a hook that calls `next` twice gets one attempt after the other.
    attempt = attempt ? attempt.then(advance, advance) : advance();
    const progress = await attempt;
    if (progress.kind === 'finished') return progress.value;
    if (progress.kind === 'failed') throw progress.error;
    // Only the hook sees this error. It stops the hook from treating the pause as a result and caching it.
    throw new ToolhandError('The call has paused. The hook runs again when the run continues.');
  };
  const outcome = await Promise.resolve(run.cancellation.race((async () => hooked(next))())).then(returned, thrown);
  const progress = await attempt;
  if (progress?.kind === 'waiting') return progress;
  if (outcome.kind === 'returned') return outcome;
  run.cancellation.throwIfAborted();
  return progress?.kind === 'failed' && outcome.hidden ? progress.outcome : outcome;
}

export function failedWith(error: unknown, outcome = thrown(error)): Progress {
  return { kind: 'failed', error, outcome };
}
