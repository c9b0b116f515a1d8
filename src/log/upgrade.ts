import type { LoggedEvent } from '../core/events';
import { addUsage, type Item, type MessageItem, NO_USAGE } from '../core/items';

/** Format 1 had no `note`, so toolhand's own messages are recognised by these prefixes. They must never change. */
const NOTES: readonly (readonly [MessageItem['note'], string])[] = [
  ['summary', 'Summary of the conversation so far:\n'],
  ['feedback', 'That answer does not fit the required format. Fix these and answer again:\n'],
  ['upload', 'The user uploaded these files: "'],
];

/**
 * Brings an event of format 1 up to date, and leaves any other as it is. This is done on reading, so that opening a
 * large store rewrites no log, and so that it also serves a `Store` of the app's own.
 */
export function upgrade(stored: LoggedEvent): LoggedEvent {
  const isOld = 'usage' in stored && stored.usage && stored.usage.cacheWriteTokens === undefined;
  const event = isOld ? { ...stored, usage: addUsage(NO_USAGE, stored.usage) } : stored;
  if (event.type === 'run_started' && event.files)
    return { ...event, input: event.input.with(0, marked(event.input[0]!)) };
  if (event.type === 'history_compacted' && isOld) return { ...event, items: event.items.map(marked) };
  return event;
}

function marked(item: Item): Item {
  const { role, content } = item;
  const [note] = NOTES.find(([, start]) => typeof content === 'string' && content.startsWith(start)) ?? [];
  return role === 'user' && note ? { ...item, role, note } : item;
}
