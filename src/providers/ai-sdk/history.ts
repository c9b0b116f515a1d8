import type { Item, MessageItem, Part, ToolCall } from '../../core/items';
import { memo } from '../../core/memo';
import type { ToolSpec } from '../../model/model';
import { fitId, inlineData } from '../shared/content';
import { say } from '../shared/prompts';
import { fillerBetween } from '../shared/turns';
import type { ShownReply, ShownResult } from '../shared/types';
import type { Dialect } from './dialect';
import type { Container, EchoPart } from './reply';
import type { Message, PromptPart, Turn } from './spec';
import { wellFormed } from './well-formed';

/** The adapter writes calls of this tool into Claude's history. Their results load the tools that a search found. */
export const LOADER = 'toolhand_load_tools';

const PORTABLE_ID = /^[\w-]{1,40}$/;

const text = (value: string): PromptPart => ({ type: 'text', text: value });
const orEmpty = (value: string): string => (value.trim() ? value : say.empty);
const inputOf = memo((call: ToolCall) => wellFormed(JSON.parse(call.arguments) as unknown));
const wellFormedItem = memo((item: Item) => wellFormed(item));
const isDocument = ({ filename }: PromptPart): boolean => typeof filename === 'string';

/**
 * Writes items as a prompt that every provider takes. It has one system message, and then turns that alternate, beginning
 * and ending with the user's. No turn is empty, and a reply's results follow it in the order of its calls.
 */
export class History {
  readonly turns: Turn[] = [];
  /** For each reply, the digest of the request that it answered, where one was stored. */
  readonly prefixes = new Map<Message, string>();
  /** The container of the last reply. */
  container: Container | undefined;
  private readonly ids = new Set<string>();
  private documents = 0;
  /** The last turn of the request before this one. */
  private previousEnd: Turn | undefined;

  /**
   * @param asText Calls and results are written as text.
   * @param late The tools to load before the item at each position.
   */
  constructor(
    private readonly dialect: Dialect,
    private readonly asText: boolean,
    private readonly late?: ReadonlyMap<number, readonly ToolSpec[]>,
  ) {}

  write(instructions: string, given: readonly Item[]): Message[] {
    const items = given.map(wellFormedItem);
    const system = [wellFormed(instructions)];
    items.forEach((item, index) => {
      if (item.role === 'tool') return;
      this.loadTools(index);
      if (item.role === 'assistant') this.reply(item, items.slice(index + 1, index + 1 + (item.calls?.length ?? 0)));
      else if (item.role === 'system' && !this.turns.length && typeof item.content === 'string')
        system.push(item.content);
      else this.add('user', this.userParts(item));
    });
    this.loadTools(items.length);
    this.fillBefore('assistant');

    const content = system.filter((each) => each.trim()).join('\n\n');
    const first: Message[] = content ? [{ role: 'system', content }] : [];
    const { cacheMark } = this.dialect;
    // Claude looks only 20 blocks back from a mark, and a turn with many calls has more.
    for (const end of cacheMark ? [first[0], this.previousEnd, this.turns.at(-1)] : []) {
      if (end) end.providerOptions = cacheMark;
    }
    return [...first, ...this.turns];
  }

  private fillBefore(role: Turn['role'], resultsAlone = false): void {
    const filler = fillerBetween(this.turns.at(-1)?.role, role, resultsAlone);
    if (filler) this.turns.push({ role: filler.role, content: [text(filler.content)] });
  }

  private add(role: Turn['role'], content: PromptPart[]): void {
    if (!content.length) return;
    const { api, claude, alternates } = this.dialect;
    if (api === 'converse' && content.some(isDocument)) {
      // Bedrock joins results and the user's turn after them, and Claude takes no document in such a turn.
      const besideResults = claude && this.turns.findLast((turn) => turn.role !== 'user')?.role === 'tool';
      if (besideResults) this.turns.push({ role: 'assistant', content: [text(say.afterResults)] });
      // It also wants text beside a document, and no cache mark straight after one.
      if (isDocument(content.at(-1)!)) content.push(text(say.named(content.at(-1)!.filename as string)));
    }
    this.fillBefore(role, alternates);
    const last = this.turns.at(-1);
    if (last?.role === role) for (const part of content) last.content.push(part);
    else this.turns.push({ role, content });
  }

  private userParts({ content }: MessageItem): PromptPart[] {
    return typeof content === 'string' ? [text(orEmpty(content))] : content.map((part) => this.part(part));
  }

  private part(part: Part): PromptPart {
    if (part.type === 'text') return text(part.text);
    const filename = part.type === 'file' ? part.name : undefined;
    const inline = inlineData(part.url);
    if (inline) return this.file(inline.base64, inline.mimeType, filename);
    const url = new URL(part.url);
    const { lookup } = require('mime-types') as typeof import('mime-types');
    const named = lookup(filename ?? url.pathname) || '';
    const fallback = part.type === 'image' ? !named.startsWith('image/') && 'image/jpeg' : !named && 'application/pdf';
    return this.file(url, fallback || named, filename);
  }

  private file(source: string | URL, mediaType: string, filename: string | undefined): PromptPart {
    const { api, v4 } = this.dialect;
    // Bedrock takes few characters in a document's name, and no name twice. The V4 provider handles that itself.
    if (filename && api === 'converse' && !v4)
      filename = `${filename.replace(/[^a-z\d]+/gi, '-').slice(0, 100)}-${++this.documents}`;
    const tagged = typeof source === 'string' ? { type: 'data', data: source } : { type: 'url', url: source };
    return { type: 'file', mediaType, filename, data: v4 ? tagged : source };
  }

  private reply(item: ShownReply, following: readonly Item[]): void {
    const { content, calls = [], echo, parts = [] } = item;
    if (!content.trim() && !calls.length && !parts.length) return;
    const { asText } = this;
    this.fillBefore('assistant');
    this.previousEnd = this.turns.at(-1);
    const called = calls.map((call) =>
      asText ? text(say.called(call.name, call.arguments)) : this.call(call.id, call.name, inputOf(call)),
    );
    const own = echo?.source === this.dialect.source && !(asText && calls.length);
    const echoed = own ? (echo.data as EchoPart[]) : [];
    const files = parts.map((part) => this.part(part));
    this.add('assistant', replyParts(echoed, content, called, files));
    const { container, prefix } = echoed.find(({ type }) => type === 'context') ?? {};
    this.container = container;
    if (prefix) this.prefixes.set(this.turns.at(-1)!, prefix);

    const results = new Map(following.flatMap((each) => (each.role === 'tool' ? [[each.callId, each] as const] : [])));
    const beside: PromptPart[] = [];
    calls.forEach((call, index) => {
      const result = results.get(call.id);
      if (result) this.result(result, call.name, called[index]!, beside);
    });
    this.add('user', beside);
  }

  /** Adds to `beside` what has to follow the results in a user's turn. */
  private result(
    { content, failed, parts = [] }: ShownResult,
    name: string,
    call: PromptPart,
    beside: PromptPart[],
  ): void {
    const said =
      failed && !this.dialect.marksFailures && !/^error/i.test(content) ? say.failed(content) : orEmpty(content);
    // Gemini before 3 makes a result of each text part, and wants exactly one.
    const value = [said, ...parts.flatMap((part) => (part.type === 'text' ? part.text : []))].join('\n\n');
    const files = parts.flatMap((part) => (part.type === 'text' ? [] : this.part(part)));
    if (this.asText) {
      beside.push(text(say.returned(name, value)), ...files);
      return;
    }
    if (failed) beside.push(...files);
    if (failed || !files.length) return this.answer(call, { type: failed ? 'error-text' : 'text', value });
    const v3 = (file: PromptPart): PromptPart => ({ ...file, type: file.filename ? 'file-data' : 'image-data' });
    this.answer(call, { type: 'content', value: [text(value), ...(this.dialect.v4 ? files : files.map(v3))] });
  }

  private call(given: string, name: string, input: unknown): PromptPart {
    let id = fitId(fitId(given, PORTABLE_ID), this.dialect.callId);
    while (this.ids.has(id)) id = fitId(`${id} again`, PORTABLE_ID);
    this.ids.add(id);
    return { type: 'tool-call', toolCallId: id, toolName: this.dialect.toolName(name), input };
  }

  private answer({ toolCallId, toolName }: PromptPart, output: object): void {
    this.add('tool', [{ type: 'tool-result', toolCallId, toolName, output }]);
  }

  /** Claude loads a deferred tool where a result refers to it. Such a result can hold nothing else, so it gets a call of its own. */
  private loadTools(position: number): void {
    const tools = this.late?.get(position);
    if (!tools) return;
    const call = this.call(`load_${position}`, LOADER, {});
    const value = tools.map(({ name: toolName }) => ({
      type: 'custom',
      providerOptions: { anthropic: { type: 'tool-reference', toolName } },
    }));
    this.add('assistant', [call]);
    this.answer(call, { type: 'content', value });
  }
}

/** A reply's parts in their original order. Its text and calls come from the item, since a hook may have changed them. */
export function replyParts(
  echo: readonly EchoPart[],
  content: string,
  calls: readonly PromptPart[] = [],
  files: readonly PromptPart[] = [],
): PromptPart[] {
  const isUnchanged = echo.reduce((sum, part) => sum + (part.length ?? 0), 0) === content.length;
  const lastThinking = echo.findLastIndex(({ type }) => type === 'reasoning');
  const parts: PromptPart[] = [];
  const remaining = { text: content, call: [...calls], file: [...files] };
  const addText = (length: number, providerOptions?: EchoPart['providerOptions'], keepsPlace = false): void => {
    const value = remaining.text.slice(0, length);
    remaining.text = remaining.text.slice(length);
    if (value.trim() || providerOptions || (value && keepsPlace)) parts.push({ ...text(value), providerOptions });
  };
  echo.forEach((part, index) => {
    const { type, length, providerOptions } = part;
    if (length !== undefined) {
      // Claude refuses thinking that has moved, so even blank text stays if thinking comes after it.
      if (isUnchanged) addText(length, providerOptions, index < lastThinking);
    } else if (type === 'call' || type === 'file') {
      if (!isUnchanged) addText(Infinity);
      const next = remaining[type].shift();
      if (next) parts.push({ ...next, providerOptions });
    } else if (type !== 'context') parts.push(part);
  });
  addText(Infinity);
  return parts.concat(remaining.call);
}
