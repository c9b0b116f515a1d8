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

/** A call as far as it has come. */
interface Draft {
  readonly index: number | undefined;
  id: string;
  name: string;
  arguments: string;
  extra?: unknown;
  /** The latest piece of arguments. Looking at the end of the joined text would copy all of it each time. */
  last: string;
  /** The arguments that the listener has not had yet. */
  untold: string;
  /** The call whose arguments this one went on from, with no name of its own. */
  readonly continues?: Draft;
}

const NO_ARGUMENTS = /^\s*(\{\s*\}?\s*)?$/;

/** Gathers the calls of a Chat Completions reply. A call that a stream sends more than once comes out once. */
export class ChatCalls {
  private readonly drafts: Draft[] = [];
  /** The latest draft with each stream index. */
  private readonly open = new Map<number | undefined, Draft>();
  /** Where the first draft that may be a repeat stands. From there on, a call's place is known only at the end. */
  private doubtful = Infinity;

  constructor(private readonly listener: Listener) {}

  add(delta: CallDelta, whole: boolean): void {
    const index = delta.index ?? undefined;
    const id = delta.id ?? '';
    const name = delta.function?.name ?? '';
    const given = delta.function?.arguments ?? '';
    const text = typeof given === 'string' ? given : JSON.stringify(given);
    const draft = whole ? this.begin(index, id, name) : this.draftFor(index, id, name, text);
    draft.id ||= id;
    draft.name ||= name;
    draft.arguments += text;
    if (!whole && text.trim()) draft.last = text;
    if (delta.extra_content) draft.extra = delta.extra_content;
    if (!this.listener.onArguments) return;
    draft.untold += text;
    if (!draft.name) return;
    // What is empty so far may be a placeholder.
    if (draft.untold.length === draft.arguments.length && NO_ARGUMENTS.test(draft.untold)) return;
    const position = this.drafts.lastIndexOf(draft);
    if (position < this.doubtful) this.tell(draft, position);
  }

  /** The calls, and the `extra_content` of each if any has some. */
  finish(): { calls: ToolCall[]; extras?: unknown[] } {
    const kept = this.drafts.slice(0, this.doubtful);
    for (const draft of this.drafts.slice(kept.length)) if (!absorbed(draft, kept)) kept.push(draft);
    if (this.listener.onArguments) kept.forEach((draft, position) => this.tell(draft, position));
    return {
      calls: kept.map(({ id, name, arguments: text }) => ({ id, name, arguments: text })),
      extras: kept.some(({ extra }) => extra) ? kept.map(({ extra }) => extra ?? null) : undefined,
    };
  }

  /** Some servers give every call the same index, or none, and some repeat the id and name in each delta. */
  private draftFor(index: number | undefined, id: string, name: string, text: string): Draft {
    const open = this.open.get(index) ?? (index === undefined || (!name && text) ? this.latest(id) : undefined);
    const other = !open || (name && open.name && (name !== open.name || (id && id !== open.id)));
    if (!other && !restarts(open, text)) return open;
    const draft = other || name ? this.begin(index, id, name) : this.begin(index, id, open.name, open);
    this.open.set(index, draft);
    if (draft.continues || this.drafts.some((earlier) => earlier !== draft && mayRepeat(draft, earlier))) {
      this.doubtful = Math.min(this.doubtful, this.drafts.length - 1);
    }
    // Another call has begun, so the one before it was no placeholder.
    const before = this.drafts.length - 2;
    if (this.listener.onArguments && before >= 0 && this.doubtful === Infinity) this.tell(this.drafts[before]!, before);
    return draft;
  }

  private latest(id: string): Draft | undefined {
    return this.drafts.findLast((draft) => !id || !draft.id || draft.id === id);
  }

  private begin(index: number | undefined, id: string, name: string, continues?: Draft): Draft {
    const draft = { index, id, name, arguments: '', last: '', untold: '', extra: undefined, continues };
    this.drafts.push(draft);
    return draft;
  }

  private tell(draft: Draft, index: number): void {
    const { name, untold: delta } = draft;
    draft.untold = '';
    if (delta) this.listener.onArguments!({ index, name, delta });
  }
}

function restarts(open: Draft, text: string): boolean {
  return /^\s*\{/.test(text) && open.last.trimEnd().endsWith('}') && valueOf(open.arguments) !== undefined;
}

/** Calls with ids of their own are different calls. So are those from a server that marks no call in any way. */
function mayRepeat(later: Draft, earlier: Draft): boolean {
  if (later.continues === earlier) return true;
  if (later.id)
    return later.name === earlier.name && (later.id === earlier.id || (!earlier.id && later.index === earlier.index));
  return later.name === earlier.name && (earlier.id !== '' || later.index !== undefined);
}

/** Folds a draft into the earlier call that it repeats, fills in or goes on from, if there is one. */
function absorbed(draft: Draft, kept: readonly Draft[]): boolean {
  const candidates = kept.filter((earlier) => mayRepeat(draft, earlier));
  const value = valueOf(draft.arguments);
  const same = (earlier: Draft): boolean =>
    earlier.arguments === draft.arguments ||
    (value !== undefined && isDeepStrictEqual(value, valueOf(earlier.arguments)));
  // With no id at all, a call without arguments under another index may well be meant.
  const placeholder = (earlier: Draft): boolean =>
    (earlier.id !== '' || earlier.index === draft.index) &&
    [earlier, draft].some((one) => NO_ARGUMENTS.test(one.arguments));
  const call = candidates.find(same) ?? candidates.findLast(placeholder);
  if (call) {
    if (NO_ARGUMENTS.test(call.arguments)) call.arguments = call.untold = draft.arguments;
    call.id ||= draft.id;
    call.extra ??= draft.extra;
  } else if (draft.continues) {
    // Two different objects for one call are invalid arguments, which the model is told. Neither may run.
    const first = kept.includes(draft.continues) ? draft.continues : (candidates.at(-1) ?? draft.continues);
    first.arguments += draft.arguments;
    first.untold += draft.arguments;
  }
  return (call ?? draft.continues) !== undefined;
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
