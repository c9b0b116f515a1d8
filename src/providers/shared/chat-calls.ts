import { isDeepStrictEqual } from 'node:util';
import type { ToolCall } from '../../core/items';
import { isRecord, parseExactly, stringifyExactly } from '../../schema/parse';
import type { Listener } from './types';

export interface CallDelta {
  readonly index?: number | null;
  readonly id?: string | null;
  readonly function?: { readonly name?: string | null; readonly arguments?: unknown } | null;
  readonly extra_content?: unknown;
}

/** A call whose arguments may still be arriving. */
interface PartialCall {
  readonly index: number | undefined;
  id: string;
  name: string;
  arguments: string;
  extra?: unknown;
  /** The latest piece of arguments. Looking at the end of the joined text would copy all of it each time. */
  last: string;
  /** The arguments that the listener has not had yet. */
  unsent: string;
  /** Set if this entry has no name, and only continues the arguments of that call. */
  readonly continues?: PartialCall;
}

const NO_ARGUMENTS = /^\s*(\{\s*\}?\s*)?$/;

/** Gathers the calls of a Chat Completions reply. A call that a stream sends more than once comes out once. */
export class ChatCalls {
  private readonly partials: PartialCall[] = [];
  /** The latest call with each stream index. */
  private readonly open = new Map<number | undefined, PartialCall>();
  /** The position of the first call that may repeat another. Later calls are not streamed, as their index may change. */
  private firstRepeat = Infinity;

  constructor(private readonly listener: Listener) {}

  add(delta: CallDelta, whole: boolean): void {
    const index = delta.index ?? undefined;
    const id = delta.id ?? '';
    const name = delta.function?.name ?? '';
    const given = delta.function?.arguments ?? '';
    const text = typeof given === 'string' ? given : JSON.stringify(given);
    const partial = whole ? this.begin(index, id, name) : this.callFor(index, id, name, text);
    partial.id ||= id;
    partial.name ||= name;
    partial.arguments += text;
    if (!whole && text.trim()) partial.last = text;
    if (delta.extra_content) partial.extra = delta.extra_content;
    if (!this.listener.onArguments) return;
    partial.unsent += text;
    if (!partial.name) return;
    // Empty arguments may be a placeholder that a later delta replaces.
    if (partial.unsent.length === partial.arguments.length && NO_ARGUMENTS.test(partial.unsent)) return;
    const position = this.partials.lastIndexOf(partial);
    if (position < this.firstRepeat) this.emit(partial, position);
  }

  /** The calls, and the `extra_content` of each if any has some. */
  finish(): { calls: ToolCall[]; extras?: unknown[] } {
    const kept = this.partials.slice(0, this.firstRepeat);
    for (const partial of this.partials.slice(kept.length)) if (!mergeRepeat(partial, kept)) kept.push(partial);
    if (this.listener.onArguments) kept.forEach((partial, position) => this.emit(partial, position));
    return {
      calls: kept.map(({ id, name, arguments: text }) => ({ id, name, arguments: text })),
      extras: kept.some(({ extra }) => extra) ? kept.map(({ extra }) => extra ?? null) : undefined,
    };
  }

  /** Some servers give every call the same index, or none, and some repeat the id and name in each delta. */
  private callFor(index: number | undefined, id: string, name: string, text: string): PartialCall {
    const open = this.open.get(index) ?? (index === undefined || (!name && text) ? this.latest(id) : undefined);
    const other = !open || (name && open.name && (name !== open.name || (id && id !== open.id)));
    if (!other && !restarts(open, text)) return open;
    const partial = other || name ? this.begin(index, id, name) : this.begin(index, id, open.name, open);
    this.open.set(index, partial);
    if (partial.continues || this.partials.some((earlier) => earlier !== partial && mayRepeat(partial, earlier))) {
      this.firstRepeat = Math.min(this.firstRepeat, this.partials.length - 1);
    }
    // Another call has begun, so the one before it was no placeholder.
    const before = this.partials.length - 2;
    if (this.listener.onArguments && before >= 0 && this.firstRepeat === Infinity)
      this.emit(this.partials[before]!, before);
    return partial;
  }

  private latest(id: string): PartialCall | undefined {
    return this.partials.findLast((partial) => !id || !partial.id || partial.id === id);
  }

  private begin(index: number | undefined, id: string, name: string, continues?: PartialCall): PartialCall {
    const partial = { index, id, name, arguments: '', last: '', unsent: '', extra: undefined, continues };
    this.partials.push(partial);
    return partial;
  }

  private emit(partial: PartialCall, index: number): void {
    const { name, unsent: delta } = partial;
    partial.unsent = '';
    if (delta) this.listener.onArguments!({ index, name, delta });
  }
}

/** Whether the text begins a new JSON object after the call's arguments were complete. */
function restarts(open: PartialCall, text: string): boolean {
  return /^\s*\{/.test(text) && open.last.trimEnd().endsWith('}') && valueOf(open.arguments) !== undefined;
}

/** Whether `later` may be `earlier` sent again. Not if their ids differ, nor if the server gives neither ids nor indexes. */
function mayRepeat(later: PartialCall, earlier: PartialCall): boolean {
  if (later.continues === earlier) return true;
  if (later.id)
    return later.name === earlier.name && (later.id === earlier.id || (!earlier.id && later.index === earlier.index));
  return later.name === earlier.name && (earlier.id !== '' || later.index !== undefined);
}

/** Merges a call into an earlier one that it repeats, completes or continues. Returns whether there was one. */
function mergeRepeat(partial: PartialCall, kept: readonly PartialCall[]): boolean {
  const candidates = kept.filter((earlier) => mayRepeat(partial, earlier));
  const value = valueOf(partial.arguments);
  const same = (earlier: PartialCall): boolean =>
    earlier.arguments === partial.arguments ||
    (value !== undefined && isDeepStrictEqual(value, valueOf(earlier.arguments)));
  // With no id at all, a call without arguments under another index is probably a separate call.
  const placeholder = (earlier: PartialCall): boolean =>
    (earlier.id !== '' || earlier.index === partial.index) &&
    [earlier, partial].some((one) => NO_ARGUMENTS.test(one.arguments));
  const call = candidates.find(same) ?? candidates.findLast(placeholder);
  if (call) {
    if (NO_ARGUMENTS.test(call.arguments)) call.arguments = call.unsent = partial.arguments;
    call.id ||= partial.id;
    call.extra ??= partial.extra;
  } else if (partial.continues) {
    // Two different objects for one call are invalid arguments, which the model is told. Neither may run.
    const first = kept.includes(partial.continues) ? partial.continues : (candidates.at(-1) ?? partial.continues);
    first.arguments += partial.arguments;
    first.unsent += partial.arguments;
  }
  return (call ?? partial.continues) !== undefined;
}

function valueOf(json: string): unknown {
  const parsed = parseExactly(json);
  return parsed.error === undefined ? parsed.value : undefined;
}

/** Groq answers a call that does not fit its schema with an error, which holds the call as the model wrote it. */
export function failedCall(error: unknown): CallDelta | undefined {
  const { code, failed_generation: written } = (error ?? {}) as Record<string, unknown>;
  if (code !== 'tool_use_failed' || typeof written !== 'string') return undefined;
  const call = valueOf(written);
  if (isRecord(call) && typeof call.name === 'string') {
    const given = call.arguments ?? call.parameters ?? {};
    return { function: { name: call.name, arguments: typeof given === 'string' ? given : stringifyExactly(given) } };
  }
  const [, name, text] = /^\s*<function=([\w-]+)>?([^]*?)(?:<\/function>\s*)?$/.exec(written) ?? [];
  return name ? { function: { name, arguments: text } } : undefined;
}
