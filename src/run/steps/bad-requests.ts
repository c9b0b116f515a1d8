import { ModelError, StoreError } from '../../core/errors';
import type { HistoryState } from '../../core/events';
import type { ActiveAgent } from '../active-agent';
import { InputOverBudgetError } from '../budgets';
import { RunError } from '../result';
import { halved, keepShortened, type Shortened } from './history';
import { OMISSION_KINDS, omissionsIn } from './omissions';
import type { Answered } from './request';

/* What to do when a provider will not take a request, so that one bad message does not end a conversation for good. */

/** The search for the bad part pays for each request that is accepted. Six halvings find it among 64. */
const MAX_HALVINGS = 6;

/** Sends one request. Its reply is streamed to the user, unless it is `silent`. */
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

/**
 * What to log about a run that may have failed because of what it sent.
 * @param isFirstRequest Only the user's new input can be at fault.
 */
export function blameFor(error: RunError, isFirstRequest: boolean): { refused?: true; withdrawn?: true } {
  const { code, cause } = error;
  // A 404 is more often a wrong model or address.
  const badRequest = isBadRequest(cause) && cause.status !== 404 ? cause : undefined;
  const isCertain =
    code === 'refusal' ||
    error instanceof FilterError ||
    error instanceof InputOverBudgetError ||
    badRequest?.contextTooLong ||
    badRequest?.status === 413;
  if (isCertain && isFirstRequest) return { refused: true, withdrawn: true };
  // A plain 400 can also mean a wrong setting or an empty account, so the input stays. `sendLess` finds a bad part.
  return isCertain || badRequest ? { refused: true } : {};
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

/** Like `Attempt`, but resolves to `undefined` if the provider rejects the request. */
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

/** Retries with more and more kinds of content left out. What had to go is logged, so the next run need not search. */
async function sendWithOmissions(
  agent: ActiveAgent,
  tried: Tried,
  history: HistoryState,
  error: ModelError,
): Promise<Answered | undefined> {
  const { run, thread } = agent;
  const { request, turns } = thread.progress;
  const known = history.omitted ?? [];
  const fresh = omissionsIn(history.items, request).filter(({ key, isSuspect }) => isSuspect && !known.includes(key));
  // Whole turns go only when the run before this one has failed in the same way.
  const kinds = OMISSION_KINDS.filter((kind) => kind !== 'turn' || (run.logged!.followsRefusal && !turns));
  const groups = kinds
    .map((kind) => fresh.filter((one) => one.kind === kind).map(({ key }) => key))
    .filter((keys) => keys.length);
  // First retry with only the known omissions. That also shows whether the error was a one-off.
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
  // Echoes are not narrowed down. They hold nothing that the user said, and some providers need all of them or none.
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
    // After an outage or a spent budget, keep the best reply so far.
    if (run.cancellation.aborted || error instanceof StoreError) throw error;
  }
  return best;
}
