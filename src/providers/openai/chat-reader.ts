import type { Echo } from '../../core/items';
import type { ModelReply, ModelRequest } from '../../model/model';
import type { Fields, ReplyReader } from './api';
import { type Annotation, citationsOf } from './citations';
import { cutOff, Fault, notAReply, reported } from './failure';
import { usageOf, type WireUsage } from './usage';

/** What goes back with an assistant message. */
export interface ChatEcho {
  readonly message?: Reasoning;
  /** The `extra_content` of each call, by position. */
  readonly calls?: readonly unknown[];
}

interface Reasoning {
  reasoning_content?: string;
  reasoning_details?: Fields[];
  extra_content?: Fields;
}

interface CallDelta {
  readonly index?: number | null;
  readonly id?: string | null;
  readonly function?: { readonly name?: string | null; readonly arguments?: unknown } | null;
  readonly extra_content?: unknown;
}

/** A whole message, or a piece of one. */
interface Delta extends Reasoning {
  readonly content?: string | readonly { readonly type: string; readonly text?: string }[] | null;
  readonly refusal?: string | null;
  readonly tool_calls?: readonly CallDelta[] | null;
  readonly annotations?: readonly Annotation[] | null;
}

interface Chunk {
  readonly id?: string;
  readonly error?: unknown;
  readonly object?: string;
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

interface Call {
  id: string;
  name: string;
  arguments: string;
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
  private answered = false;
  private readonly calls: Call[] = [];
  /** The position in `calls` of the latest call with each stream index. */
  private positions: Map<number | undefined, number> | undefined;
  /** The latest piece of arguments. Looking at the end of the joined text would copy all of it each time. */
  private lastPiece = '';
  private callExtras: unknown[] | undefined;
  private reasoning: Reasoning | undefined;
  private annotations: Annotation[] | undefined;

  constructor(
    private readonly source: string,
    private readonly onText: ModelRequest['onText'],
  ) {}

  whole(body: Chunk): void {
    this.take(body, true);
    if (!this.answered) throw notAReply(JSON.stringify(body));
  }

  event(chunk: Chunk): boolean {
    this.take(chunk, false);
    return false;
  }

  finish(closed: boolean): ModelReply {
    if (!this.answered || !(closed || this.reason)) throw cutOff();
    if (BROKEN.test(this.reason)) throw new Fault(`the server ended the reply with "${this.reason}".`);
    return {
      text: this.text,
      calls: this.calls,
      finish: CUT_SHORT.get(this.reason) ?? 'stop',
      refusal: this.refusal || undefined,
      usage: usageOf(this.usage),
      id: this.id,
      echo: this.echo(),
      citations: this.annotations && citationsOf(this.annotations),
    };
  }

  private take(chunk: Chunk, whole: boolean): void {
    const choice = chunk.choices?.[0];
    const error = chunk.error ?? choice?.error ?? (chunk.object === 'error' && chunk);
    if (error) throw reported(error);
    this.id ||= chunk.id;
    this.usage = chunk.usage ?? chunk.x_groq?.usage ?? this.usage;
    if (!choice || (choice.index && !whole)) return;
    if (choice.finish_reason) this.reason = choice.finish_reason;
    const delta = whole ? choice.message : choice.delta;
    if (!delta) return;
    this.answered = true;
    const { content } = delta;
    if (typeof content === 'string') this.addText(content);
    else if (content) for (const part of content) if (part.type === 'text') this.addText(part.text);
    if (delta.refusal) this.refusal += delta.refusal;
    if (delta.tool_calls) for (const call of delta.tool_calls) this.addCall(call, whole);
    if (delta.annotations?.length) (this.annotations ??= []).push(...delta.annotations);
    this.addReasoning(delta, whole);
  }

  private addText(text: string | undefined): void {
    if (!text) return;
    this.text += text;
    this.onText?.(text);
  }

  private addCall(delta: CallDelta, whole: boolean): void {
    const id = delta.id ?? '';
    const name = delta.function?.name ?? '';
    const given = delta.function?.arguments ?? '';
    const text = typeof given === 'string' ? given : JSON.stringify(given);
    const position = whole ? this.calls.length : this.positionOf(delta.index ?? undefined, id, name, text);
    const call = (this.calls[position] ??= { id, name, arguments: '' });
    call.id ||= id;
    call.name ||= name;
    call.arguments += text;
    this.lastPiece = text || this.lastPiece;
    if (delta.extra_content) (this.callExtras ??= [])[position] = delta.extra_content;
  }

  /** Some servers give every call the same index, or none, and some repeat the id and name in each delta. */
  private positionOf(index: number | undefined, id: string, name: string, text: string): number {
    const positions = (this.positions ??= new Map<number | undefined, number>());
    const position = positions.get(index) ?? (index === undefined ? this.calls.length - 1 : -1);
    const open = this.calls[position];
    const restarts = this.lastPiece.endsWith('}') && text.startsWith('{');
    const another =
      !open ||
      (name && open.name && (name !== open.name || (id && id !== open.id) || (restarts && isJson(open.arguments))));
    if (!another) return position;
    positions.set(index, this.calls.length);
    return this.calls.length;
  }

  private addReasoning(delta: Delta, whole: boolean): void {
    const { reasoning_content: text, reasoning_details: details, extra_content: extra } = delta;
    if (typeof text !== 'string' && !details?.length && !extra) return;
    const reasoning = (this.reasoning ??= {});
    if (typeof text === 'string') reasoning.reasoning_content = (reasoning.reasoning_content ?? '') + text;
    if (extra) reasoning.extra_content = { ...reasoning.extra_content, ...extra };
    for (const detail of details ?? []) addDetail((reasoning.reasoning_details ??= []), detail, whole);
  }

  private echo(): Echo | undefined {
    const { reasoning: message, callExtras } = this;
    if (!message && !callExtras) return undefined;
    const calls = callExtras && Array.from(callExtras, (extra) => extra ?? null);
    return { source: this.source, data: { ...(message && { message }), ...(calls && { calls }) } satisfies ChatEcho };
  }
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** A stream sends a block of reasoning in pieces and its signature last, and the signature holds only for the whole. */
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
