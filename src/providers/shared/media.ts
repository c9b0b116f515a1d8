import type { Item, Media, MessageItem, Part, ToolResultItem } from '../../core/items';
import { memo } from '../../core/memo';
import type { ModelRequest } from '../../model/model';
import { inlineText, isBlank, TEXT_FILE } from './content';
import { say } from './prompts';
import type { ShownResult } from './types';

/** What both APIs take in a result, beside text. */
const SHOWN = /^(image\/(png|jpeg|gif|webp)|application\/pdf)$/;

/** The most media from results in one request, newest first. As base64 it is the 32 MB that several servers allow. */
const MAX_BYTES = 24_000_000;

/** A longer text file is left to its note. */
const MAX_TEXT_BYTES = 50_000;

/** Puts the images and files of a history in the form that one model takes. What it cannot see becomes a note. */
export class MediaView {
  private readonly results = new WeakMap<Item, Forms>();

  constructor(
    private readonly sees: RegExp,
    private readonly partsInResults: boolean,
  ) {}

  /** Whether `show` would change anything. */
  static isNeeded(items: readonly Item[]): boolean {
    return items.some((item) => (item.role === 'tool' ? item.media : typeof item.content !== 'string'));
  }

  /** The items as they are sent. */
  async show(request: ModelRequest): Promise<Item[]> {
    const { items } = request;
    let room = MAX_BYTES;
    const newestFirst = items.toReversed().map(async (item): Promise<Forms> => {
      if (item.role !== 'tool')
        return { item: typeof item.content === 'string' ? item : this.message(item as MessageItem) };
      const media = item.media?.filter((each) => this.takes(each));
      if (!media?.length || (room -= media.reduce((sum, { bytes }) => sum + bytes, 0)) < 0) return { item };
      const forms = this.results.get(item) ?? (await this.result(item, media, request));
      this.results.set(item, forms);
      return forms;
    });

    const shown: Item[] = [];
    const waiting: Item[] = [];
    for (const [position, { item, attachment }] of (await Promise.all(newestFirst)).reverse().entries()) {
      shown.push(item);
      if (attachment) waiting.push(attachment);
      // Nothing may come between the results of one reply.
      if (items[position + 1]?.role !== 'tool') shown.push(...waiting.splice(0));
    }
    return shown;
  }

  private takes({ mimeType, bytes }: Media): boolean {
    if (TEXT_FILE.test(`data:${mimeType},`)) return bytes <= MAX_TEXT_BYTES;
    return SHOWN.test(mimeType) && this.sees.test(mimeType);
  }

  private async result(item: ToolResultItem, taken: readonly Media[], { loadMedia }: ModelRequest): Promise<Forms> {
    const parts: Part[] = [];
    const names: string[] = [];
    for (const media of taken) {
      const bytes = await loadMedia?.(media);
      if (!bytes) continue;
      const { name, mimeType } = media;
      const url = `data:${mimeType};base64,${Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('base64')}`;
      const part = inlineText(mimeType.startsWith('image/') ? { type: 'image', url } : { type: 'file', url, name });
      if (part.type !== 'text' && !SHOWN.test(mimeType)) continue;
      parts.push(part);
      names.push(name);
    }
    if (parts.length === 0) return { item };
    if (this.partsInResults) return { item: { ...item, parts } satisfies ShownResult as Item };
    return { item, attachment: messageOf('user', [{ type: 'text', text: say.attached(names) }, ...parts]) };
  }

  private readonly message = memo(({ role, content }: MessageItem): Item => {
    const parts = (content as readonly Part[]).map(inlineText).map((part): Part => {
      if (part.type === 'text') return part;
      const inline = part.url.startsWith('data:');
      const mimeType = part.type === 'image' ? 'image/' : 'application/';
      if (this.sees.test(mimeType) && (inline || part.type === 'image' || this.partsInResults)) return part;
      return {
        type: 'text',
        text: part.type === 'image' ? say.unseenImage : say.unseenFile(part.name, inline ? undefined : part.url),
      };
    });
    return messageOf(role, parts);
  });
}

interface Forms {
  readonly item: Item;
  /** The message that carries a result's media, where the result cannot. */
  readonly attachment?: Item;
}

/** Text alone goes as a string, which every server takes. Only a user's message can hold anything else. */
function messageOf(role: MessageItem['role'], given: readonly Part[]): MessageItem {
  const parts = given.filter((part) => part.type !== 'text' || !isBlank(part.text));
  if (!parts.every((part) => part.type === 'text')) return { role: 'user', content: parts };
  return { role, content: parts.map(({ text }) => text).join('\n\n') };
}
