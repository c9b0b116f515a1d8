import { ModelError, StoreError } from '../../core/errors';
import type { HistoryState } from '../../core/events';
import type { ActiveAgent } from '../active-agent';
import { InputOverBudgetError } from '../budgets';
import { RunError } from '../result';
import { halved, keepShortened, type Shortened } from './history';
import { OMISSION_KINDS, omissionsIn } from './omissions';
import type { Answered } from './request';

/* What to do when a provider will not take a request, so that one bad message does not end a conversation for good. */

/** Each accepted try at finding the bad part is paid for. This many find it among 64. */
const MAX_HALVINGS = 6;

/** Sends one request. The user hears it as it is written, unless it is `silent`. */
export type Attempt = (history: HistoryState, options?: { readonly silent: boolean }) => Promise<Answered>;

/** A provider's content filter stopped the answer. */
export class FilterError extends RunError {
  constructor() {
    super('truncated', "The answer was cut short by the provider's content filter.");
  }
}

/** Whether the provider turned the request down for what was in it, so that the same request would fail again. */
export function isBadRequest(error: unknown): error is ModelError {
  return error instanceof ModelError && (error.contextTooLong || [400, 404, 413, 415, 422].includes(error.status ?? 0));
}

/** Whether a run ended over what it sent. A 404 is more often a wrong model or address. */
export function isAboutContent(error: RunError): boolean {
  const { code, cause } = error;
  const isOurs = error instanceof FilterError || error instanceof InputOverBudgetError;
  return isOurs || code === 'refusal' || (isBadRequest(cause) && cause.status !== 404);
}

/** Asks again with less of the history. If nothing is accepted, the cause lies elsewhere, and `error` is thrown. */
export async function sendLess(
  agent: ActiveAgent,
  attempt: Attempt,
  history: Shortened,
  error: ModelError,
  fixedBytes: number,
): Promise<Answered> {
  const tried: Tried = (...args) =>
    attempt(...args).catch((failure: unknown) => (isBadRequest(failure) ? undefined : Promise.reject(failure)));
  const answered = await (error.contextTooLong
    ? sendShorter(agent, tried, history, fixedBytes)
    : sendWithOmissions(agent, tried, history, error));
  if (!answered) throw error;
  return answered;
}

/** Gives nothing for a bad request. */
type Tried = (...args: Parameters<Attempt>) => Promise<Answered | undefined>;

async function sendShorter(
  agent: ActiveAgent,
  tried: Tried,
  history: Shortened,
  fixedBytes: number,
): Promise<Answered | undefined> {
  const shorter = await halved(agent, history, fixedBytes);
  if (!shorter) return undefined;
  const answered = await tried(shorter);
  if (!answered) return sendShorter(agent, tried, shorter, fixedBytes);
  await keepShortened(agent, shorter);
  return answered;
}

/** Leaves out one more kind of thing with each try. What turns out to be needed is logged, to spare the next search. */
async function sendWithOmissions(
  agent: ActiveAgent,
  tried: Tried,
  history: HistoryState,
  error: ModelError,
): Promise<Answered | undefined> {
  const { run, thread } = agent;
  const { request, turns } = thread.progress;
  const known = history.omitted ?? [];
  const fresh = omissionsIn(history.items, request).filter(({ key }) => !known.includes(key));
  // Whole turns go only when the run before this one has failed in the same way.
  const kinds = OMISSION_KINDS.filter((kind) => kind !== 'turn' || (run.logged!.followsRefusal && !turns));
  const groups = kinds
    .map((kind) => fresh.filter((one) => one.kind === kind).map(({ key }) => key))
    .filter((keys) => keys.length);
  // This tries what has worked before. It also shows whether the error comes again at all.
  const asBefore = groups.length || known.length ? await tried(history) : undefined;
  if (asBefore) return asBefore;

  const without = (keys: readonly string[]): ReturnType<Tried> =>
    tried({ ...history, omitted: [...known, ...keys] }, { silent: true });
  for (const [index, group] of groups.entries()) {
    const keys = groups.slice(0, index + 1).flat();
    const answered = await without(keys);
    if (!answered) continue;
    const least = await narrowed(agent, without, { keys, answered }, group);
    await run.append(thread, { type: 'history_omitted', omitted: [...known, ...least.keys] });
    const message = `The provider did not accept part of the history, which is left out of requests. ${error.message}`;
    run.report(new ModelError(message, { cause: error }));
    return least.answered;
  }
  return undefined;
}

interface Accepted {
  readonly keys: readonly string[];
  readonly answered: Answered;
}

/**
 * Looks for a smaller set of omissions that is still accepted, so that one dead link does not cost every picture.
 * @param suspects The omissions that were added last, of which at least one is needed.
 */
async function narrowed(
  { run, thread }: ActiveAgent,
  without: (keys: readonly string[]) => ReturnType<Tried>,
  first: Accepted,
  suspects: readonly string[],
): Promise<Accepted> {
  let best = first;
  const improve = async (keys: readonly string[]): Promise<boolean> => {
    const answered = await without(keys);
    if (!answered) return false;
    await run.append(thread, { type: 'reply_dropped', ...best.answered.bill });
    best = { keys, answered };
    return true;
  };
  // Echoes hold nothing that the user said, and some providers take all of them or none.
  if (suspects[0]!.startsWith('echo:')) return first;
  try {
    if (suspects.length < first.keys.length) await improve(suspects);
    const others = best.keys.filter((key) => !suspects.includes(key));
    for (let left = suspects, halvings = 0; left.length > 1 && halvings < MAX_HALVINGS; halvings++) {
      const [older, newer] = [left.slice(0, left.length >> 1), left.slice(left.length >> 1)];
      if (await improve([...others, ...older])) left = older;
      else if (await improve([...others, ...newer])) left = newer;
      else break;
    }
  } catch (error) {
    // After an outage or a spent budget, the reply at hand will do.
    if (run.cancellation.aborted || error instanceof StoreError) throw error;
  }
  return best;
}
