/** A piece of a user's message. `url` may be a `data:` URL. */
export type Part =
  | { readonly type: 'text'; readonly text: string }
  | { readonly type: 'image'; readonly url: string; readonly detail?: 'low' | 'high' | 'auto' }
  | { readonly type: 'file'; readonly url: string; readonly name: string };

export interface MessageItem {
  readonly role: 'user' | 'system';
  readonly content: string | readonly Part[];
  /** Set when toolhand wrote the message, and not the user. */
  readonly note?: 'summary' | 'upload' | 'feedback' | 'rewind' | 'news' | 'page';
}

export interface ToolCall {
  /** Pairs the call with its result. In a history it is never empty and never repeated. */
  readonly id: string;
  readonly name: string;
  /** JSON text. In a history it always parses to an object. */
  readonly arguments: string;
}

/** Provider data that must be sent back with a reply, such as signed reasoning. No other provider receives it. */
export interface Echo {
  /** Identifies the API and host that it came from. Holds no secret. */
  readonly source: string;
  /** JSON. It refers to the item's calls by position, since the runner may replace their ids and arguments. */
  readonly data: unknown;
}

/** A model's reply. Its text, calls and reasoning are one item, so that trimming a history cannot separate them. */
export interface AssistantItem {
  readonly role: 'assistant';
  readonly content: string;
  readonly calls?: readonly ToolCall[];
  readonly echo?: Echo;
  /** The pictures and other files that the model generated. */
  readonly media?: readonly Media[];
}

export interface ToolResultItem {
  readonly role: 'tool';
  /** The `id` of the call that this answers. */
  readonly callId: string;
  readonly content: string;
  /** The call gave no result, and `content` says why. */
  readonly failed?: true;
  readonly media?: readonly Media[];
}

/** A picture or document in a result or a reply. Its bytes are stored once, as the artifact of this name. */
export interface Media {
  readonly name: string;
  readonly version: number;
  readonly mimeType: string;
  readonly bytes: number;
}

/** Whether models accept this type of file directly. Other files are read as text, if they are text. */
export function isViewable(mimeType: string): boolean {
  return /^(image\/(png|jpeg|gif|webp)|application\/pdf)$/.test(mimeType);
}

/** An entry of a conversation: plain JSON that never changes once a model has seen it. */
export type Item = MessageItem | AssistantItem | ToolResultItem;

/**
 * Finds the user's latest input in a history, or the notice that began a turn which no user sent.
 * @param count How many items that input has.
 */
export function requestIn(items: readonly Item[], count: number): [start: number, end: number] {
  const isRequest = (item: Item): boolean =>
    (item.role === 'user' || item.role === 'system') && (!item.note || ['upload', 'page', 'news'].includes(item.note));
  const end = items.findLastIndex(isRequest) + 1;
  let start = end;
  while (start > 0 && end - start < count && isRequest(items[start - 1]!)) start--;
  return [start, end];
}

/** Whether the item holds or refers to a picture or another file. */
export function hasMedia(item: Item): boolean {
  if (typeof item.content !== 'string') return item.content.some(({ type }) => type !== 'text');
  return 'media' in item && item.media !== undefined;
}

export function textOf({ content }: Item): string {
  if (typeof content === 'string') return content;
  return content.map((part) => (part.type === 'text' ? part.text : `[${part.type}]`)).join('\n');
}

/** Token counts. Tokens read from or written to the cache are part of the input, and reasoning tokens part of the output, as reported. */
export interface Usage {
  readonly requests: number;
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly totalTokens: number;
  readonly cachedTokens: number;
  readonly cacheWriteTokens: number;
  readonly reasoningTokens: number;
}

/** A tool call that the provider ran by itself. */
export interface HostedCall {
  /** Such as `web_search`. */
  readonly type: string;
  readonly status?: string;
  /** The provider's own record of the call. */
  readonly details: unknown;
}

/** A source that a reply's text cites. */
export interface Citation {
  readonly url?: string;
  readonly fileId?: string;
  readonly title?: string;
  /** The span of the reply's text that the source supports. */
  readonly start?: number;
  readonly end?: number;
}

export const NO_USAGE: Usage = Object.freeze({
  requests: 0,
  inputTokens: 0,
  outputTokens: 0,
  totalTokens: 0,
  cachedTokens: 0,
  cacheWriteTokens: 0,
  reasoningTokens: 0,
});

export function addUsage(a: Usage, b: Partial<Usage> = {}): Usage {
  const { inputTokens = 0, outputTokens = 0 } = b;
  return Object.freeze({
    requests: a.requests + (b.requests ?? 1),
    inputTokens: a.inputTokens + inputTokens,
    outputTokens: a.outputTokens + outputTokens,
    totalTokens: a.totalTokens + (b.totalTokens ?? inputTokens + outputTokens),
    cachedTokens: a.cachedTokens + (b.cachedTokens ?? 0),
    cacheWriteTokens: a.cacheWriteTokens + (b.cacheWriteTokens ?? 0),
    reasoningTokens: a.reasoningTokens + (b.reasoningTokens ?? 0),
  });
}
