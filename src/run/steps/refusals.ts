import { ModelError } from '../../core/errors';
import type { HistoryState } from '../../core/events';
import { withoutResults } from '../../log/conversation';
import { halved } from './history';
import { type Item, requestIn } from '../../core/items';
import { say } from '../../core/prompts';
import type { ActiveAgent } from '../active-agent';
import { RunError } from '../result';
import type { Answered } from './request';

/* Keeping one thing that a provider will not take from ending a conversation for good. */

/** A provider's content filter stopped the answer. */
export class FilterError extends RunError {
  constructor() {
    super('truncated', "The answer was cut short by the provider's content filter.");
  }
}

/** Whether the provider refused the request for what was in it, so that the same request would fail again. */
export function isRefusal(error: unknown): error is ModelError {
  return error instanceof ModelError && (error.contextTooLong || [400, 404, 413, 415, 422].includes(error.status ?? 0));
}

/** Whether a run ended over what it sent. A 404 is more often a wrong model or address. */
export function isAboutContent(error: RunError): boolean {
  const { code, cause } = error;
  return code === 'refusal' || error instanceof FilterError || (isRefusal(cause) && cause.status !== 404);
}

/**
 * Asks again with more and more of the earlier history left out, and keeps the first history that is accepted. If none
 * is, the cause lies elsewhere: the history stays as it was, and `error` is thrown.
 */
export async function sendWithout(
  agent: ActiveAgent,
  attempt: (history: HistoryState) => Promise<Answered>,
  error: ModelError,
  fixedBytes: number,
): Promise<Answered> {
  const { run, thread } = agent;
  const tried = (history: HistoryState): Promise<Answered | undefined> =>
    attempt(history).catch((failure) => (isRefusal(failure) ? undefined : Promise.reject(failure)));
  let isConfirmed = error.contextTooLong;
  for await (const history of error.contextTooLong ? halvings(agent, fixedBytes) : omissions(agent)) {
    // Nothing is given up over a refusal that does not come again.
    const unchanged = isConfirmed ? undefined : await tried(thread.state);
    if (unchanged) return unchanged;
    isConfirmed = true;
    const answered = await tried(history);
    if (!answered) continue;
    await run.append(thread, { type: 'history_compacted', ...history });
    const message = `The provider refused part of the history, which has been left out. ${error.message}`;
    if (!error.contextTooLong) run.report(new ModelError(message, { cause: error }));
    return answered;
  }
  throw error;
}

async function* halvings(agent: ActiveAgent, fixedBytes: number): AsyncGenerator<HistoryState> {
  let history: HistoryState | undefined = agent.thread.state;
  while ((history = await halved(agent, history, fixedBytes))) yield history;
}

function* omissions({ run, thread }: ActiveAgent): Generator<HistoryState> {
  const { state, progress } = thread;
  const isStuck = run.logged!.followsRefusal && !progress.turns;
  let { items } = state;
  for (const omit of [withoutEchoes, withoutMedia, withoutUnanswered, ...(isStuck ? [withoutPast] : [])]) {
    const fewer = omit(items, ...requestIn(items, progress.request || 1));
    if (fewer.length === items.length && fewer.every((item, index) => item === items[index])) continue;
    items = fewer;
    yield { ...state, items, joined: undefined };
  }
}

/* Each takes a history, and the place in it of the request that is being worked on. */

/** What a provider asked to have back can go stale, as a container or encrypted reasoning does. */
function withoutEchoes(items: readonly Item[]): Item[] {
  return items.map((item) => (item.role === 'assistant' && item.echo ? { ...item, echo: undefined } : item));
}

/** A link can die, and a model may not take a file that another did. */
function withoutMedia(items: readonly Item[], start: number, end: number): Item[] {
  return items.map((item, index) => {
    if (item.role === 'tool')
      return item.media ? { ...item, content: `${item.content}\n${say.unseen}`, media: undefined } : item;
    if (typeof item.content === 'string' || (index >= start && index < end)) return item;
    if (item.content.every(({ type }) => type === 'text')) return item;
    return {
      ...item,
      content: item.content.map((part) => (part.type === 'text' ? part : { type: 'text', text: say.unseen })),
    } as Item;
  });
}

/** What came after the last answer and before this request has never been accepted. */
function withoutUnanswered(items: readonly Item[], start: number): Item[] {
  const answer = items.slice(0, start).findLastIndex(({ role }) => role === 'assistant');
  const isUnanswered = (item: Item, index: number): boolean =>
    index > answer && index < start && item.role === 'user' && !item.note;
  return withoutResults(items, answer, start).filter((item, index) => !isUnanswered(item, index));
}

function withoutPast(items: readonly Item[], start: number): Item[] {
  return items.filter(({ role }, index) => index >= start || role === 'system');
}
