import type { Item, Media, MessageItem, Part, ToolResultItem } from '../../core/items';
import type { ModelRequest } from '../../model/model';
import type { ShownResult } from './api';
import { inlineText, isBlank, TEXT_FILE } from './content';
import { say } from './prompts';

/** What both APIs take in a result, beside text. */
const SHOWN = /^(image\/(png|jpeg|gif|webp)|application\/pdf)$/;

/** The most media from results in one request, newest first. As base64 it is the 32 MB that several servers allow. */
const MAX_BYTES = 24_000_000;

/** A longer text file is left to its note. */
const MAX_TEXT_BYTES = 50_000;

/** Puts the images and files of a history in the form that one model takes. What it cannot see becomes a note. */
export class MediaView {
  /** What stands for an item, with its media and without. A result's second item is the message that follows it. */
  private readonly seen = new WeakMap<Item, Forms>();
  private readonly unseen = new WeakMap<Item, Forms>();
  private readonly refused = new WeakSet<Item>();

  constructor(
    private readonly sees: RegExp,
    private readonly partsInResults: boolean,
  ) {}

  /** Whether `show` would change anything. */
  static isNeeded(items: readonly Item[]): boolean {
    return items.some((item) => (item.role === 'tool' ? item.media : typeof item.content !== 'string'));
  }

  /**
   * The items as they are sent, and those of the given ones whose media could be left out if the server refuses it.
   * That is never the user's latest message, since they should hear that it was refused.
   */
  async show(request: ModelRequest, without: readonly Item[] = []): Promise<{ items: Item[]; optional: Item[] }> {
    const { items } = request;
    let room = MAX_BYTES;
    const blind = new Set(without);
    for (const item of items.toReversed()) {
      if (this.refused.has(item)) blind.add(item);
      else if (item.role === 'tool' && (room -= sizeOf(item.media?.filter((media) => this.takes(media)))) < 0)
        blind.add(item);
    }
    const forms = await Promise.all(items.map((item) => this.formsOf(item, blind.has(item), request)));

    const shown: Item[] = [];
    const waiting: Item[] = [];
    forms.forEach(({ item, attachment }, position) => {
      shown.push(item);
      if (attachment) waiting.push(attachment);
      // Nothing may come between the results of one reply.
      if (items[position + 1]?.role !== 'tool') shown.push(...waiting.splice(0));
    });
    const answered = items.findLastIndex(({ role }) => role === 'assistant' || role === 'tool');
    return { items: shown, optional: items.filter((_, position) => position <= answered && forms[position]!.hasMedia) };
  }

  /** From now on these items go without their media. */
  refuse(items: readonly Item[]): void {
    for (const item of items) this.refused.add(item);
  }

  private async formsOf(item: Item, blind: boolean, request: ModelRequest): Promise<Forms> {
    if (item.role === 'assistant' || (item.role === 'tool' ? blind || !item.media : typeof item.content === 'string'))
      return { item };
    const cache = blind ? this.unseen : this.seen;
    const forms =
      cache.get(item) ?? (item.role === 'tool' ? await this.result(item, request) : this.message(item, blind));
    cache.set(item, forms);
    return forms;
  }

  private takes({ mimeType, bytes }: Media): boolean {
    if (TEXT_FILE.test(`data:${mimeType},`)) return bytes <= MAX_TEXT_BYTES;
    return SHOWN.test(mimeType) && this.sees.test(mimeType);
  }

  private async result(item: ToolResultItem, { loadMedia }: ModelRequest): Promise<Forms> {
    const parts: Part[] = [];
    const names: string[] = [];
    for (const media of item.media!) {
      const bytes = this.takes(media) && (await loadMedia?.(media));
      if (!bytes) continue;
      const { name, mimeType } = media;
      const url = `data:${mimeType};base64,${Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('base64')}`;
      const part = inlineText(mimeType.startsWith('image/') ? { type: 'image', url } : { type: 'file', url, name });
      if (part.type !== 'text' && !SHOWN.test(mimeType)) continue;
      parts.push(part);
      names.push(name);
    }
    if (parts.length === 0) return { item };
    const hasMedia = parts.some(({ type }) => type !== 'text');
    if (this.partsInResults) return { item: { ...item, parts } satisfies ShownResult as Item, hasMedia };
    return { item, attachment: messageOf('user', [{ type: 'text', text: say.attached(names) }, ...parts]), hasMedia };
  }

  private message({ role, content }: MessageItem, blind: boolean): Forms {
    const parts = (content as readonly Part[]).map(inlineText).map((part): Part => {
      if (part.type === 'text') return part;
      const inline = part.url.startsWith('data:');
      const mimeType = part.type === 'image' ? 'image/' : 'application/';
      if (!blind && this.sees.test(mimeType) && (inline || part.type === 'image' || this.partsInResults)) return part;
      return {
        type: 'text',
        text: part.type === 'image' ? say.unseenImage : say.unseenFile(part.name, inline ? undefined : part.url),
      };
    });
    const item = messageOf(role, parts);
    return { item, hasMedia: typeof item.content !== 'string' };
  }
}

interface Forms {
  readonly item: Item;
  /** The message that carries a result's media, where the result cannot. */
  readonly attachment?: Item;
  readonly hasMedia?: boolean;
}

/** Text alone goes as a string, which every server takes. Only a user's message can hold anything else. */
function messageOf(role: MessageItem['role'], given: readonly Part[]): MessageItem {
  const parts = given.filter((part) => part.type !== 'text' || !isBlank(part.text));
  if (!parts.every((part) => part.type === 'text')) return { role: 'user', content: parts };
  return { role, content: parts.map(({ text }) => text).join('\n\n') };
}

function sizeOf(media: readonly Media[] = []): number {
  return media.reduce((sum, { bytes }) => sum + bytes, 0);
}
