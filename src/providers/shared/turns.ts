import type { AssistantItem, Item, MessageItem, Part } from '../../core/items';
import { isBlank } from './content';
import { say } from './prompts';

const OPENING: Item = { role: 'user', content: say.opening };
const AFTER_RESULTS: Item = { role: 'assistant', content: say.afterResults };
const GO_ON: Item = { role: 'user', content: say.goOn };

/** The latest turn that each item was joined into, so that a joined turn is also serialised only once. */
const joins = new WeakMap<Item, { readonly first: Item; readonly turn: Item }>();

/**
 * A history in the order that the strictest chat templates ask for. System text comes only first. Then the user and
 * the assistant take turns, the user begins, only the assistant follows a result, and the assistant is next.
 */
export function alternating(
  instructions: string,
  items: readonly Item[],
  isEmpty: (item: AssistantItem) => boolean,
): { instructions: string; items: Item[] } {
  const turns: Item[] = [];
  for (const item of items) {
    const last = turns.at(-1);
    if (item.role === 'tool') turns.push(item);
    else if (item.role === 'assistant') {
      if (isEmpty(item)) continue;
      if (!last) turns.push(OPENING);
      turns.push(last?.role === 'assistant' ? joined(turns.pop()!, item) : item);
    } else if (!last && item.role === 'system' && typeof item.content === 'string') {
      instructions = paragraphs(instructions, item.content);
    } else {
      if (last?.role === 'tool') turns.push(AFTER_RESULTS);
      const message: Item = item.role === 'user' ? item : joined(NOBODY, item);
      turns.push(last?.role === 'user' ? joined(turns.pop()!, message) : message);
    }
  }
  if ((turns.at(-1)?.role ?? 'assistant') === 'assistant') turns.push(GO_ON);
  return { instructions, items: turns };
}

/** Makes a user's turn of whatever is joined to it. */
const NOBODY: Item = { role: 'user', content: '' };

function joined(first: Item, second: Item): Item {
  const known = joins.get(second);
  if (known?.first === first) return known.turn;
  const [before, after] = [first.content, second.content];
  const content =
    typeof before === 'string' && typeof after === 'string'
      ? paragraphs(before, after)
      : [...partsOf(before), ...partsOf(after)];
  const turn = { ...second, role: first.role, content } as MessageItem | AssistantItem;
  joins.set(second, { first, turn });
  return turn;
}

function paragraphs(first: string, second: string): string {
  return first && second ? `${first}\n\n${second}` : first || second;
}

function partsOf(content: MessageItem['content']): readonly Part[] {
  return typeof content !== 'string' ? content : isBlank(content) ? [] : [{ type: 'text', text: content }];
}
