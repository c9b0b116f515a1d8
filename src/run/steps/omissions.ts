import type { HistoryState } from '../../core/events';
import { digest } from '../../core/ids';
import { hasMedia, type Item, requestIn } from '../../core/items';
import { memo } from '../../core/memo';
import { say } from '../../core/prompts';

/*
 * The parts of a history that a request can go without. Each is known by a key, which is made from its content. They
 * are only ever left out of a request: the history keeps them.
 */

/** From the least loss to the most. */
export const OMISSION_KINDS = ['echo', 'media', 'unanswered', 'turn'] as const;

export interface Omission {
  readonly kind: (typeof OMISSION_KINDS)[number];
  readonly key: string;
  readonly items: readonly Item[];
  /** False if a later reply suggests that the provider accepts it. It then applies only if it was found before. */
  readonly isSuspect: boolean;
  /** What is sent in place of one of its items. */
  change(item: Item): Item | undefined;
}

const digestOf = memo((item: Item) => digest(JSON.stringify(item)));

/** @param request How many items the message that is being answered has. Those are never left out. */
export function omissionsIn(items: readonly Item[], request: number): Omission[] {
  const [start, end] = requestIn(items, request || 1);
  const lastAnswer = items.slice(0, start).findLastIndex(({ role }) => role === 'assistant');
  const omissions: Omission[] = [];
  const add = (kind: Omission['kind'], parts: readonly Item[], change: Omission['change'], isSuspect = true): void => {
    const key = `${kind}:${digest(parts.map(digestOf).join()).slice(0, 16)}`;
    omissions.push({ kind, key, items: parts, isSuspect, change });
  };
  const turns: Item[][] = [];
  items.forEach((item, index) => {
    if (index >= start && index < end) return;
    // What a provider asked to have back can go stale, as a container or encrypted reasoning does.
    if (item.role === 'assistant' && item.echo) add('echo', [item], (one) => ({ ...one, echo: undefined }));
    // A link can die, and a model may not take a file that another did.
    if (hasMedia(item)) add('media', [item], withoutMedia);
    if (index >= start || item.role === 'system') return;
    // No provider has yet accepted what came after the last answer.
    if (item.role === 'tool' || (item.role === 'user' && !item.note))
      add('unanswered', [item], withoutContent, index > lastAnswer);
    if (item.role === 'user' || !turns.length) turns.push([]);
    turns.at(-1)!.push(item);
  });
  for (const turn of turns) add('turn', turn, () => undefined);
  return omissions;
}

/** What is sent in place of each item that the history's `omitted` names. */
export function replacementsIn({ items, omitted }: HistoryState, request: number): Map<Item, Item | undefined> {
  const replacements = new Map<Item, Item | undefined>();
  const keys = new Set(omitted);
  for (const omission of keys.size ? omissionsIn(items, request) : []) {
    for (const item of keys.has(omission.key) ? omission.items : []) {
      const current = replacements.has(item) ? replacements.get(item) : item;
      replacements.set(item, current && omission.change(current));
    }
  }
  return replacements;
}

export function replaced(items: readonly Item[], replacements: ReadonlyMap<Item, Item | undefined>): Item[] {
  return items.flatMap((item) => (replacements.has(item) ? (replacements.get(item) ?? []) : item));
}

/** The history as it is sent. */
export function withoutOmitted(history: HistoryState, request: number): HistoryState {
  if (!history.omitted?.length) return history;
  const items = replaced(history.items, replacementsIn(history, request));
  return { ...history, items, joined: items.length === history.items.length ? history.joined : undefined };
}

function withoutMedia(item: Item): Item {
  if (typeof item.content === 'string')
    return { ...item, content: `${item.content}\n${say.unseen}`, media: undefined } as Item;
  const content = item.content.map((part) => (part.type === 'text' ? part : { type: 'text', text: say.unseen }));
  return { ...item, content } as Item;
}

/** A call needs its result, so a note takes a result's place. */
function withoutContent(item: Item): Item | undefined {
  return item.role === 'tool' ? { ...item, content: say.refusedResult, media: undefined } : undefined;
}
