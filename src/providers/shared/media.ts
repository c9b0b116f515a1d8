import type { AssistantItem, Item, Media, MessageItem, Part, ToolResultItem } from '../../core/items';
import { isViewable } from '../../core/items';
import { memo } from '../../core/memo';
import type { ModelRequest } from '../../model/model';
import { inlineText, isBlank, TEXT_FILE } from './content';
import { type MediaEntry, type MediaLimits, overLimits } from './media-window';
import { say } from './prompts';
import type { ShownReply, ShownResult } from './types';

/** What one model takes, and where. */
export interface MediaSupport extends MediaLimits {
  /** The media types that it may take. */
  readonly sees: RegExp;
  /** A result can hold pictures and files, and a file can be given by its address. */
  readonly partsInResults: boolean;
  /** The `source` of the echoes that have a place for the model's own generated files. */
  readonly replaysFilesOf?: string;
}

/** An item as it is sent. */
interface Shown {
  readonly item: Item | ShownResult | ShownReply;
  /** The user's message that carries the item's media, where the item cannot. */
  readonly attachment?: Item;
}

/** A longer text file is not shown. Its result names it, and the model can read it in parts. */
const MAX_TEXT_BYTES = 50_000;

/** Whether an item has media, or is made of parts. Any other is sent as it is. */
const needsView = (item: Item): boolean =>
  item.role === 'tool' || item.role === 'assistant' ? item.media !== undefined : typeof item.content !== 'string';

/** Puts the pictures and files of a history in the form that one model takes. What it cannot see becomes a note. */
export class MediaView {
  /** Keyed by a run's `loadMedia`, so that the bytes are loaded once for a run and are freed with it. */
  private readonly cacheOf = memo((_run: object) => new WeakMap<Item, Shown & { readonly leftOut: string }>());

  constructor(private readonly support: MediaSupport) {}

  /** Whether `show` would change anything. */
  static isNeeded(items: readonly Item[]): boolean {
    return items.some(needsView);
  }

  /** The request with its items as they are sent. */
  async show(request: ModelRequest): Promise<ModelRequest> {
    const { items, joinedAt, loadMedia } = request;
    const cache = this.cacheOf(loadMedia ?? this);
    const leftOutAt = new Map<number, number[]>();
    for (const { position, index } of overLimits(this.entries(items), this.support)) {
      leftOutAt.set(position, [...(leftOutAt.get(position) ?? []), index]);
    }
    const loading = items.map(async (item, position): Promise<Shown> => {
      if (!needsView(item)) return { item };
      const leftOut = leftOutAt.get(position) ?? [];
      if (cache.get(item)?.leftOut !== leftOut.join()) {
        cache.set(item, { ...(await this.load(item, leftOut, loadMedia)), leftOut: leftOut.join() });
      }
      return cache.get(item)!;
    });

    const shown: Item[] = [];
    const waiting: Item[] = [];
    const moved: number[] = [];
    for (const [position, { item, attachment }] of (await Promise.all(loading)).entries()) {
      moved.push(shown.push(item) - 1);
      if (attachment) waiting.push(attachment);
      // Nothing may come between a reply and its results.
      if (items[position + 1]?.role !== 'tool') shown.push(...waiting.splice(0));
    }
    const places = [...(joinedAt ?? [])].map(([name, position]) => [name, moved[position] ?? shown.length] as const);
    return { ...request, items: shown, joinedAt: joinedAt && new Map(places) };
  }

  /** Every picture and document that the model could be sent. Text files are sent as text, and are not among them. */
  private entries(items: readonly Item[]): MediaEntry[] {
    const entries: MediaEntry[] = [];
    let turn = 0;
    items.forEach((item, position) => {
      if (item.role === 'assistant') turn++;
      if (item.role === 'tool' || item.role === 'assistant') {
        item.media?.forEach(({ mimeType, bytes }, index) => {
          const isPicture = mimeType.startsWith('image/');
          if (this.canView(mimeType)) entries.push({ position, index, turn, isUpload: false, isPicture, bytes });
        });
      } else if (typeof item.content !== 'string') {
        item.content.forEach((part, index) => {
          if (part.type === 'text' || TEXT_FILE.test(part.url) || !this.canOpen(part)) return;
          const bytes = part.url.startsWith('data:') ? part.url.length * 0.75 : 0;
          entries.push({ position, index, turn, isUpload: true, isPicture: part.type === 'image', bytes });
        });
      }
    });
    return entries;
  }

  private canView(mimeType: string): boolean {
    return isViewable(mimeType) && this.support.sees.test(mimeType);
  }

  private canOpen({ type, url }: Exclude<Part, { type: 'text' }>): boolean {
    const { sees, partsInResults } = this.support;
    return type === 'image' ? sees.test('image/') : sees.test('application/') && (partsInResults || isInline(url));
  }

  /** @param leftOut The positions of the item's parts or media that there is no room for. */
  private async load(item: Item, leftOut: readonly number[], loadMedia: ModelRequest['loadMedia']): Promise<Shown> {
    if (item.role !== 'tool' && item.role !== 'assistant') return { item: this.message(item, leftOut) };
    const parts: (Part | undefined)[] = [];
    for (const [index, media] of item.media!.entries()) {
      parts.push(leftOut.includes(index) ? undefined : await this.loadPart(media, loadMedia));
    }
    return item.role === 'tool' ? this.result(item, parts, leftOut) : this.reply(item, parts);
  }

  private async loadPart(media: Media, loadMedia: ModelRequest['loadMedia']): Promise<Part | undefined> {
    const { name, mimeType } = media;
    const isShortText = TEXT_FILE.test(`data:${mimeType},`) && media.bytes <= MAX_TEXT_BYTES;
    const bytes = isShortText || this.canView(mimeType) ? await loadMedia?.(media) : undefined;
    if (!bytes) return undefined;
    const url = `data:${mimeType};base64,${Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('base64')}`;
    const part = inlineText(mimeType.startsWith('image/') ? { type: 'image', url } : { type: 'file', url, name });
    return part.type === 'text' || !isShortText ? part : undefined;
  }

  private result(given: ToolResultItem, loaded: readonly (Part | undefined)[], leftOut: readonly number[]): Shown {
    const names = given.media!.map(({ name }) => name);
    const note = leftOut.length ? `\n${say.leftOut(names.filter((_, index) => leftOut.includes(index)))}` : '';
    const item = note ? { ...given, content: given.content + note } : given;
    const parts = loaded.filter((part) => part !== undefined);
    if (parts.length === 0) return { item };
    if (this.support.partsInResults) return { item: { ...item, parts } };
    const text = say.attached(names.filter((_, index) => loaded[index]));
    return { item, attachment: messageOf('user', [{ type: 'text', text }, ...parts]) };
  }

  /** Few APIs take a picture in the assistant's turn. For the others it follows as the user's. */
  private reply(item: AssistantItem, loaded: readonly (Part | undefined)[]): Shown {
    const parts = loaded.filter((part) => part !== undefined);
    const isOwn = item.echo !== undefined && item.echo.source === this.support.replaysFilesOf;
    if (isOwn && parts.length === loaded.length) return { item: { ...item, parts } };
    const note = say.generated(item.media!.map(({ name }) => name));
    const noted = { ...item, content: isBlank(item.content) ? note : `${item.content}\n${note}` };
    if (parts.length === 0) return { item: noted };
    return { item: noted, attachment: messageOf('user', [{ type: 'text', text: say.generatedAbove }, ...parts]) };
  }

  private message({ role, content }: MessageItem, leftOut: readonly number[]): Item {
    const parts = (content as readonly Part[]).map(inlineText).map((part, index): Part => {
      if (part.type === 'text') return part;
      const name = part.type === 'file' ? part.name : 'image';
      if (leftOut.includes(index)) return { type: 'text', text: say.leftOut([name]) };
      if (this.canOpen(part)) return part;
      const address = isInline(part.url) ? undefined : part.url;
      return { type: 'text', text: part.type === 'image' ? say.unseenImage : say.unseenFile(name, address) };
    });
    return messageOf(role, parts);
  }
}

function isInline(url: string): boolean {
  return url.startsWith('data:');
}

/** Text alone goes as a string, which every server takes. Only a user's message can hold anything else. */
function messageOf(role: MessageItem['role'], given: readonly Part[]): MessageItem {
  const parts = given.filter((part) => part.type !== 'text' || !isBlank(part.text));
  if (!parts.every((part) => part.type === 'text')) return { role: 'user', content: parts };
  return { role, content: parts.map(({ text }) => text).join('\n\n') };
}
