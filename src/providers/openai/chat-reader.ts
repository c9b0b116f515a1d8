import type { Echo } from '../../core/items';
import type { GeneratedFile, ModelReply, Spent } from '../../model/model';
import { type CallDelta, ChatCalls, failedCall } from '../shared/chat-calls';
import { inlineData } from '../shared/content';
import type { Fields, Listener } from '../shared/types';
import { usageOf, type WireUsage } from '../shared/usage';
import type { ReplyReader } from './api';
import { type Annotation, citationsOf } from './citations';
import { CutOff, ReplyError, notAReply, reported } from './failure';

/** What goes back with an assistant message. */
export interface ChatEcho {
  readonly message?: Reasoning;
  /** The `extra_content` of each call, by position. */
  readonly calls?: readonly unknown[];
  /** The `<think>` block that began the text. */
  readonly think?: string;
}

interface Reasoning {
  reasoning_content?: string;
  reasoning_details?: Fields[];
  extra_content?: Fields;
}

interface ContentPart {
  readonly type: string;
  readonly text?: string;
  readonly thinking?: string | readonly ContentPart[];
}

/** A whole message, or a piece of one. */
interface Delta extends Reasoning {
  readonly content?: string | readonly ContentPart[] | null;
  readonly reasoning?: unknown;
  readonly refusal?: string | null;
  readonly tool_calls?: readonly CallDelta[] | null;
  readonly annotations?: readonly Annotation[] | null;
  /** Generated pictures, as OpenRouter sends them. */
  readonly images?: readonly { readonly image_url?: { readonly url?: string } }[] | null;
}

interface Chunk {
  readonly id?: string;
  readonly model?: string;
  /** Perplexity's sources. Each chunk has all so far. */
  readonly citations?: readonly unknown[] | null;
  readonly error?: unknown;
  readonly object?: string;
  readonly service_tier?: string | null;
  readonly usage?: WireUsage | null;
  readonly x_groq?: { readonly usage?: WireUsage };
  readonly choices?: readonly {
    readonly index?: number;
    readonly delta?: Delta | null;
    readonly message?: Delta | null;
    readonly finish_reason?: string | null;
    readonly error?: unknown;
  }[];
}

const CUT_SHORT = new Map<string, ModelReply['finish']>([
  ['length', 'length'],
  ['model_length', 'length'],
  ['max_tokens', 'length'],
  ['model_context_window_exceeded', 'length'],
  ['content_filter', 'filter'],
  ['sensitive', 'filter'],
]);

/** Finish reasons that say that the server gave up. */
const BROKEN = /error|abort|cancel|insufficient|malformed/i;

/** Gathers a Chat Completions reply. */
export class ChatReader implements ReplyReader {
  private text = '';
  private refusal = '';
  private reason = '';
  private id: string | undefined;
  private usage: WireUsage | undefined;
  private tier: Chunk['service_tier'];
  private files: GeneratedFile[] | undefined;
  private answered = false;
  private model: string | undefined;
  private calls: ChatCalls | undefined;
  private sources: Chunk['citations'];
  private reasoning: Reasoning | undefined;
  private annotations: Annotation[] | undefined;

  constructor(
    private readonly source: string,
    private readonly listener: Listener,
  ) {}

  get spent(): Spent {
    return { usage: usageOf(this.usage, { tiers: [this.tier] }), model: this.model };
  }

  whole(body: Chunk): void {
    this.take(body, true);
    if (!this.answered) throw notAReply(JSON.stringify(body));
  }

  event(chunk: Chunk): boolean {
    this.take(chunk, false);
    return chunk.error !== undefined && chunk.error !== null;
  }

  finish(closed: boolean): ModelReply {
    if (!this.answered || !(closed || this.reason)) throw new CutOff();
    if (BROKEN.test(this.reason)) throw new ReplyError(`the server ended the reply with "${this.reason}".`);
    const { calls, extras } = this.calls?.finish() ?? { calls: [] };
    const annotations = this.annotations ?? this.sources?.flatMap((url) => (typeof url === 'string' ? { url } : []));
    return {
      text: this.text,
      calls,
      finish: CUT_SHORT.get(this.reason) ?? 'stop',
      refusal: this.refusal || undefined,
      ...this.spent,
      id: this.id,
      echo: this.echo(extras),
      files: this.files,
      citations: annotations && citationsOf(annotations),
    };
  }

  private take(chunk: Chunk, whole: boolean): void {
    const choice = chunk.choices?.[0];
    const error = chunk.error ?? choice?.error ?? (chunk.object === 'error' && chunk);
    this.usage = chunk.usage ?? chunk.x_groq?.usage ?? this.usage;
    if (error) return this.recover(error);
    this.tier = chunk.service_tier ?? this.tier;
    this.id ||= chunk.id;
    this.model ||= chunk.model || undefined;
    if (Array.isArray(chunk.citations)) this.sources = chunk.citations;
    if (!choice || (choice.index && !whole)) return;
    if (choice.finish_reason) this.reason = choice.finish_reason;
    const delta = whole ? choice.message : choice.delta;
    if (!delta) return;
    this.answered = true;
    this.addReasoning(delta, whole);
    const { content } = delta;
    if (typeof content === 'string') this.addText(content);
    else if (content) for (const part of content) this.addPart(part);
    if (delta.refusal) this.refusal += delta.refusal;
    if (delta.tool_calls)
      for (const call of delta.tool_calls) (this.calls ??= new ChatCalls(this.listener)).add(call, whole);
    if (delta.annotations?.length) (this.annotations ??= []).push(...delta.annotations);
    if (delta.images) for (const image of delta.images) this.addImage(image.image_url?.url ?? '');
  }

  private addImage(url: string): void {
    const inline = inlineData(url);
    if (inline) (this.files ??= []).push({ mimeType: inline.mimeType, data: Buffer.from(inline.base64, 'base64') });
    else this.addText(url);
  }

  /** A call that the server found invalid is still the model's reply. The runner tells the model what is wrong with it. */
  private recover(error: unknown): void {
    const call = failedCall(error);
    if (!call) throw reported(error);
    (this.calls ??= new ChatCalls(this.listener)).add(call, false);
    this.answered = true;
    this.reason = 'tool_calls';
  }

  private addPart({ type, text, thinking }: ContentPart): void {
    if (type === 'text') return this.addText(text);
    const thought = typeof thinking === 'string' ? thinking : thinking?.map((part) => part.text).join('');
    if (thought) this.listener.onReasoning?.(thought);
  }

  private addText(text: string | undefined): void {
    if (!text) return;
    this.text += text;
    this.listener.onText?.(text);
  }

  private addReasoning(delta: Delta, whole: boolean): void {
    const { reasoning_content: text, reasoning_details: details, extra_content: extra } = delta;
    // Some servers give the same words in two of these fields.
    const shown = text || delta.reasoning || details?.map((detail) => detail.text ?? detail.summary).join('');
    if (shown && typeof shown === 'string') this.listener.onReasoning?.(shown);
    if (typeof text !== 'string' && !details?.length && !extra) return;
    const reasoning = (this.reasoning ??= {});
    if (typeof text === 'string') reasoning.reasoning_content = (reasoning.reasoning_content ?? '') + text;
    if (extra) reasoning.extra_content = { ...reasoning.extra_content, ...extra };
    for (const detail of details ?? []) addDetail((reasoning.reasoning_details ??= []), detail, whole);
  }

  private echo(calls: ChatEcho['calls']): Echo | undefined {
    const { reasoning: message } = this;
    if (!message && !calls) return undefined;
    return { source: this.source, data: { ...(message && { message }), ...(calls && { calls }) } satisfies ChatEcho };
  }
}

/** Joins the pieces of a block of reasoning. Its signature comes last, and is valid only for the whole text. */
function addDetail(details: Fields[], piece: Fields, whole: boolean): void {
  const last = details.at(-1);
  const sameBlock = !whole && last && last.type === piece.type && last.index === piece.index;
  if (!sameBlock || last.signature || piece.data !== undefined) {
    details.push({ ...piece });
    return;
  }
  for (const [name, value] of Object.entries(piece)) {
    const grows = (name === 'text' || name === 'summary') && typeof value === 'string';
    last[name] = grows ? ((last[name] as string | undefined) ?? '') + value : value || last[name];
  }
}
