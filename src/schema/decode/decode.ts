import type { Awaitable } from '../../core/types';
import { Fitter } from './fit';
import { parseExactly, stringifyExactly } from '../parse';
import type { Authority, Plan } from './plan';
import type { Decoded } from '../shape';

export interface Decoder {
  readonly plan: Plan;
  readonly authority: Authority;
  /** The last step, where the app's own code runs. It reports to `fitter.problems` and gives the final value. */
  readonly finish?: (value: unknown, fitter: Fitter) => Awaitable<Finished>;
}

export type Finished = Pick<Extract<Decoded<unknown>, { ok: true }>, 'value' | 'mayVary'>;

/**
 * Parses, checks and repairs JSON text. `finish` runs even after a problem, so that the model learns of all at once.
 */
export function decode({ plan, authority, finish }: Decoder, text: string): Awaitable<Decoded<unknown>> {
  const read = parseExactly(/^\s*(?:null\s*)?$/.test(text) && !plan.declaresNull ? '{}' : text);
  if (read.error !== undefined) return { ok: false, problems: [{ path: '', message: read.error }] };
  const fitter = new Fitter(authority);
  const { problems } = fitter;
  const fitted = fitter.fit(plan, read.value);
  const broken = problems.count > 0;
  const fitting = broken || fitted === read.value ? read.text : stringifyExactly(fitted);

  const conclude = (finished: Finished): Decoded<unknown> => {
    if (problems.count > 0) return { ok: false, problems: problems.list() };
    return fitting === text ? { ok: true, ...finished } : { ok: true, ...finished, repaired: fitting };
  };
  if (!finish || fitted === undefined) return conclude({ value: fitted });

  // An invalid value is replaced by `undefined`, which can make the app's rules throw. Report the invalid value
  // instead.
  const onThrow = (error: unknown): Decoded<unknown> => {
    if (!broken) throw error;
    return conclude({ value: undefined });
  };
  problems.settle();
  try {
    const finished = finish(fitted, fitter);
    return 'value' in finished ? conclude(finished) : finished.then(conclude, onThrow);
  } catch (error) {
    return onThrow(error);
  }
}
