import { ModelError } from '../../core/errors';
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
  { run, thread }: ActiveAgent,
  attempt: (items: readonly Item[]) => Promise<Answered>,
  error: ModelError,
): Promise<Answered> {
  let items: readonly Item[] = thread.items;
  const remedies = [
    withoutEchoes,
    withoutMedia,
    withoutUnanswered,
    ...(run.logged!.followsRefusal ? [withoutPast] : []),
  ];
  for (const remedy of remedies) {
    const fewer = remedy(items, ...requestIn(items, thread.progress.request));
    if (fewer.length === items.length && fewer.every((item, index) => item === items[index])) continue;
    items = fewer;
    const answered = await attempt(items).catch((failure) =>
      isRefusal(failure) ? undefined : Promise.reject(failure),
    );
    if (!answered) continue;
    await run.append(thread, { type: 'history_compacted', ...thread.state, items, joined: undefined });
    run.report(
      new ModelError(`The provider refused part of the history, which has been left out. ${error.message}`, {
        cause: error,
      }),
    );
    return answered;
  }
  throw error;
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
  return items.flatMap((item, index) => {
    if (index <= answer || index >= start) return item;
    if (item.role === 'tool') return { ...item, content: say.refusedResult, media: undefined };
    return item.role === 'user' && !item.note ? [] : item;
  });
}

function withoutPast(items: readonly Item[], start: number): Item[] {
  return items.filter(({ role }, index) => index >= start || role === 'system');
}
