import type { AssistantItem, Item, MessageItem, Part, ToolCall } from '../../core/items';
import { memo } from '../../core/memo';
import { fitId } from '../shared/content';
import type { ShownResult } from '../shared/types';
import type { Dialect } from './dialect';
import { say } from './prompts';
import type { EchoPart } from './reply';
import type { Message, PromptPart, Turn } from './spec';

/** The tool whose made-up calls bring others into Claude's history. */
export const LOADER = 'toolhand_load_tools';

const text = (value: string): PromptPart => ({ type: 'text', text: value });
const orEmpty = (value: string): string => (value.trim() ? value : say.empty);
const inputOf = memo((call: ToolCall) => JSON.parse(call.arguments) as unknown);

/**
 * Writes items as a prompt that every provider takes: one system message, then turns that alternate from a user's to a
 * user's, none empty, with each reply's results together and in the order of its calls.
 */
export class History {
  private readonly turns: Turn[] = [];
  private readonly ids = new Set<string>();
  private documents = 0;
  /** The last turn of the request before this one. */
  private previousEnd: Turn | undefined;

  /**
   * @param asText Calls and results are written as text.
   * @param joins The tools that join before each item.
   */
  constructor(
    private readonly dialect: Dialect,
    private readonly asText: boolean,
    private readonly joins?: ReadonlyMap<number, readonly string[]>,
  ) {}

  write(instructions: string, items: readonly Item[]): Message[] {
    const system = [instructions];
    items.forEach((item, index) => {
      if (item.role === 'tool') return;
      this.join(index);
      if (item.role === 'assistant') this.reply(item, items.slice(index + 1, index + 1 + (item.calls?.length ?? 0)));
      else if (item.role === 'system' && !this.turns.length && typeof item.content === 'string')
        system.push(item.content);
      else this.add('user', this.userParts(item));
    });
    this.join(items.length);
    this.ask();

    const content = system.filter((each) => each.trim()).join('\n\n');
    const first: Message[] = content ? [{ role: 'system', content }] : [];
    const { cacheMark } = this.dialect;
    // Claude looks only 20 blocks back from a mark, and a turn with many calls has more.
    for (const end of cacheMark ? [first[0], this.previousEnd, this.turns.at(-1)] : []) {
      if (end) end.providerOptions = cacheMark;
    }
    return [...first, ...this.turns];
  }

  /** Gives a reply something to answer, and the same thing whenever the history is sent again. */
  private ask(): void {
    if (!this.turns.length || this.turns.at(-1)!.role === 'assistant') this.add('user', [text(say.goOn)]);
  }

  private add(role: Turn['role'], content: PromptPart[]): void {
    if (!content.length) return;
    const last = this.turns.at(-1);
    if (last?.role === 'tool' && role === 'user' && this.dialect.resultsAlone)
      this.add('assistant', [text(say.afterResults)]);
    // Bedrock wants text beside a document, and no cache mark straight after one.
    const { filename } = content.at(-1)!;
    if (this.dialect.converse && typeof filename === 'string') content.push(text(say.named(filename)));
    if (last?.role === role) for (const part of content) last.content.push(part);
    else this.turns.push({ role, content });
  }

  private userParts({ content }: MessageItem): PromptPart[] {
    return typeof content === 'string' ? [text(orEmpty(content))] : content.map((part) => this.part(part));
  }

  private part(part: Part): PromptPart {
    if (part.type === 'text') return text(part.text);
    const filename = part.type === 'file' ? part.name : undefined;
    const inline = /^data:([^,;]*)[^,]*;base64,/i.exec(part.url);
    if (inline) return this.file(part.url.slice(inline[0].length), inline[1]!, filename);
    const url = new URL(part.url);
    const { lookup } = require('mime-types') as typeof import('mime-types');
    const named = lookup(filename ?? url.pathname) || '';
    const fallback = part.type === 'image' ? !named.startsWith('image/') && 'image/jpeg' : !named && 'application/pdf';
    return this.file(url, fallback || named, filename);
  }

  private file(source: string | URL, mediaType: string, filename: string | undefined): PromptPart {
    const { converse, v4 } = this.dialect;
    // Bedrock takes few characters in a document's name, and no name twice. Only V4 sees to that.
    if (filename && converse && !v4)
      filename = `${filename.replace(/[^a-z\d]+/gi, '-').slice(0, 100)}-${++this.documents}`;
    const tagged = typeof source === 'string' ? { type: 'data', data: source } : { type: 'url', url: source };
    return { type: 'file', mediaType, filename, data: v4 ? tagged : source };
  }

  private reply(item: AssistantItem, following: readonly Item[]): void {
    const { content, calls = [], echo } = item;
    if (!content.trim() && !calls.length) return;
    const { asText } = this;
    this.ask();
    this.previousEnd = this.turns.at(-1);
    const called = calls.map((call) =>
      asText ? text(say.called(call.name, call.arguments)) : this.call(call.id, call.name, inputOf(call)),
    );
    const own = echo?.source === this.dialect.source && !(asText && calls.length);
    this.add('assistant', replyParts(own ? (echo.data as EchoPart[]) : [], content, called));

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
    if (this.asText) return void beside.push(text(say.returned(name, value)), ...files);
    if (failed) beside.push(...files);
    if (failed || !files.length) return this.answer(call, { type: failed ? 'error-text' : 'text', value });
    const v3 = (file: PromptPart): PromptPart => ({ ...file, type: file.filename ? 'file-data' : 'image-data' });
    this.answer(call, { type: 'content', value: [text(value), ...(this.dialect.v4 ? files : files.map(v3))] });
  }

  private call(given: string, name: string, input: unknown): PromptPart {
    const valid = this.dialect.shortIds ? /^[a-z\d]{9}$/i : /^[\w-]{1,40}$/;
    let id = fitId(given, valid);
    while (this.ids.has(id)) id = fitId(`${id} again`, valid);
    this.ids.add(id);
    return { type: 'tool-call', toolCallId: id, toolName: this.dialect.toolName(name), input };
  }

  private answer({ toolCallId, toolName }: PromptPart, output: object): void {
    this.add('tool', [{ type: 'tool-result', toolCallId, toolName, output }]);
  }

  /** Claude loads a deferred tool where a result refers to it. Such a result can hold nothing else, so it gets a call of its own. */
  private join(position: number): void {
    const names = this.joins?.get(position);
    if (!names) return;
    const call = this.call(`load_${position}`, LOADER, {});
    const value = names.map((toolName) => ({
      type: 'custom',
      providerOptions: { anthropic: { type: 'tool-reference', toolName } },
    }));
    this.ask();
    this.add('assistant', [call]);
    this.answer(call, { type: 'content', value });
  }
}

/** A reply's parts in their first order. Its text and calls are the item's own, since a hook may have changed them. */
export function replyParts(echo: readonly EchoPart[], content: string, calls: readonly PromptPart[]): PromptPart[] {
  const intact = echo.reduce((sum, part) => sum + (part.length ?? 0), 0) === content.length;
  const parts: PromptPart[] = [];
  const addText = (value: string, providerOptions?: EchoPart['providerOptions']): void => {
    if (value.trim() || providerOptions) parts.push({ type: 'text', text: value, providerOptions });
  };
  let said = 0;
  let made = 0;
  const addRest = (): void => {
    addText(content.slice(said));
    said = content.length;
  };
  for (const part of echo) {
    const { length, providerOptions } = part;
    if (length !== undefined) {
      if (intact) addText(content.slice(said, (said += length)), providerOptions);
    } else if (part.type === 'call') {
      if (!intact) addRest();
      if (made < calls.length) parts.push({ ...calls[made++]!, providerOptions });
    } else parts.push(part);
  }
  addRest();
  return parts.concat(calls.slice(made));
}
