import { ConfigError } from '../core/errors';
import { deepFreeze } from '../core/freeze';
import { newCallId } from '../core/ids';
import type { Item, Part, ToolCall } from '../core/items';
import { HEAD_BYTES, mimeTypeOf } from '../core/mime-type';
import type { RunInput } from './options';

/** A frozen copy of the input as items, in which every call has exactly one result. */
export function itemsOf(input: RunInput): Item[] {
  if (typeof input === 'string') return deepFreeze([{ role: 'user', content: input }]);
  if (!Array.isArray(input)) throw new ConfigError('The input of a run must be text or a list of items.');
  const open = new Set<string>();
  const items = (input as readonly Item[]).map((item, index) => {
    const fault = faultOf(item, open);
    if (fault) throw new ConfigError(`Item ${index + 1} of the input ${fault}.`);
    if (typeof item.content !== 'string') return { ...item, content: item.content.map(withTrueType) } as Item;
    return 'echo' in item || 'media' in item ? structuredClone(item) : { ...item };
  });
  if (open.size) throw new ConfigError(`The input has no result for the call ${[...open].join(', ')}.`);
  return deepFreeze(withUniqueIds(items));
}

/** A copy of the part, with the type in its `data:` URL corrected by its bytes. Providers refuse a wrong one. */
function withTrueType(part: Part): Part {
  const [header, label] = (part.type !== 'text' && /^data:([^,]*);base64,/i.exec(part.url)) || [];
  if (part.type === 'text' || !header) return { ...part };
  const head = Buffer.from(part.url.slice(header.length, header.length + HEAD_BYTES), 'base64');
  const type = mimeTypeOf(head, part.type === 'file' ? part.name : '', label).replaceAll(' ', '');
  if (type === label) return { ...part };
  const url = `data:${type};base64,${part.url.slice(header.length)}`;
  if (part.type === 'file') return type.startsWith('image/') ? { type: 'image', url } : { ...part, url };
  return type.startsWith('image/') ? { ...part, url } : { type: 'file', url, name: 'file' };
}

/** Providers reuse their ids from turn to turn, and some refuse a history that does. */
function withUniqueIds(items: Item[]): Item[] {
  const newest = new Map<string, string>();
  const unique = ({ id, ...call }: ToolCall): ToolCall => {
    newest.set(id, newest.has(id) ? newCallId() : id);
    return { id: newest.get(id)!, ...call };
  };
  return items.map((item) => {
    if (item.role === 'tool') return { ...item, callId: newest.get(item.callId)! };
    return item.role === 'assistant' && item.calls ? { ...item, calls: item.calls.map(unique) } : item;
  });
}

function faultOf(item: Item, open: Set<string>): string | undefined {
  if (!['user', 'system', 'assistant', 'tool'].includes(item?.role)) {
    return 'needs the role user, system, assistant or tool';
  }
  const parts = item.role === 'user' || item.role === 'system' ? item.content : undefined;
  if (typeof item.content !== 'string' && !(Array.isArray(parts) && parts.every(isPart))) {
    return "needs content: text, or for a user parts such as { type: 'text', text } and { type: 'image', url }";
  }
  if (item.role === 'tool') return open.delete(item.callId) ? undefined : 'is a result that answers no call before it';
  if (open.size) return `comes before the result of the call ${[...open].join(', ')}`;
  for (const { id } of (item.role === 'assistant' && item.calls) || []) {
    if (!id || open.has(id)) return 'has a call whose id is empty or repeated';
    open.add(id);
  }
  return undefined;
}

function isPart(part: Part): boolean {
  if (part?.type === 'text') return typeof part.text === 'string';
  return (part?.type === 'image' || part?.type === 'file') && typeof part.url === 'string';
}
