import type { AssistantItem, Item, MessageItem, Part } from '../../core/items';
import { memo } from '../../core/memo';
import { isBlank } from './content';
import { say } from './prompts';

type Role = Item['role'];
type Filler = Item & { readonly role: 'user' | 'assistant'; readonly content: string };

const OPENING: Filler = { role: 'user', content: say.opening };
const AFTER_RESULTS: Filler = { role: 'assistant', content: say.afterResults };
const GO_ON: Filler = { role: 'user', content: say.goOn };

/**
 * The filler message that a server needs between two turns, if any. The end of a request counts as the assistant's turn, so the
 * next request has the same filler in the same place.
 * @param resultsAlone Only the assistant may follow a tool's result.
 */
export function fillerBetween(previous: Role | undefined, next: Role, resultsAlone: boolean): Filler | undefined {
  if (next === 'user') return previous === 'tool' && resultsAlone ? AFTER_RESULTS : undefined;
  if (next !== 'assistant') return undefined;
  if (previous === undefined) return OPENING;
  return previous === 'assistant' ? GO_ON : undefined;
}

/**
 * A history in the order that the strictest chat templates ask for. System text comes only first. After it the user and
 * the assistant take turns, beginning with the user, and only the assistant follows a result.
 */
export function alternating(
  instructions: string,
  items: readonly Item[],
  isEmpty: (item: AssistantItem) => boolean,
): { instructions: string; items: Item[] } {
  const turns: Item[] = [];
  const fillBefore = (role: Role): void => {
    const filler = fillerBetween(turns.at(-1)?.role, role, true);
    if (filler) turns.push(filler);
  };
  for (const item of items) {
    if (item.role === 'assistant' && isEmpty(item)) continue;
    if (item.role === 'system' && !turns.length && typeof item.content === 'string') {
      instructions = paragraphs(instructions, item.content);
      continue;
    }
    const turn = item.role === 'system' ? asUser(item) : item;
    fillBefore(turn.role);
    turns.push(turn.role === 'user' && turns.at(-1)?.role === 'user' ? joined(turns.pop()!)(turn) : turn);
  }
  fillBefore('assistant');
  return { instructions, items: turns };
}

/* These give the same object each time, so that a changed turn is also serialised only once. */

const asUser = memo(({ content }: Item): Item => ({ role: 'user', content }));

const joined = memo(({ content: before }: Item) =>
  memo(({ content: after }: Item): Item => {
    const isText = typeof before === 'string' && typeof after === 'string';
    return { role: 'user', content: isText ? paragraphs(before, after) : [...partsOf(before), ...partsOf(after)] };
  }),
);

function paragraphs(first: string, second: string): string {
  return first && second ? `${first}\n\n${second}` : first || second;
}

function partsOf(content: MessageItem['content']): readonly Part[] {
  if (typeof content !== 'string') return content;
  return isBlank(content) ? [] : [{ type: 'text', text: content }];
}
