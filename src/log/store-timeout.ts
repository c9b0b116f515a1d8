import type { Cancellation } from '../core/cancellation';
import { LONGEST_TIMER_MS } from '../core/timers';
import type { Wait } from './store';

/** How long a store has, after an abort, to finish what it is doing or to save how the run ended. */
export const GRACE_MS = 1000;

/** The runs whose store has already missed that deadline. Their later operations get no grace. */
const gaveUp = new WeakSet<Cancellation>();

/** Waits for the store until shortly after `cancellation` aborts, and then rejects with the reason of the abort. */
export async function waitForStore<T>(
  cancellation: Cancellation | undefined,
  operation: (wait: Wait) => Promise<T>,
): Promise<T> {
  const wait = { aborted: false };
  const work = operation(wait);
  try {
    return await (cancellation ? cancellation.race(work) : work);
  } catch (error) {
    if (!cancellation?.aborted) throw error;
    if (await settlesWithin(work, gaveUp.has(cancellation) ? 0 : GRACE_MS)) return work;
    wait.aborted = true;
    gaveUp.add(cancellation);
    throw cancellation.reason;
  }
}

export function settlesWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, Math.min(ms, LONGEST_TIMER_MS), false);
    const settled = (): void => {
      clearTimeout(timer);
      resolve(true);
    };
    work.then(settled, settled);
  });
}
