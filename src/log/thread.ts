import type {
  ApprovalRequest,
  LoggedEvent,
  OpenQuestion,
  WaitTerms,
  CallEffects,
  FailureCause,
  HistoryState,
} from '../core/events';
import { deepFreeze } from '../core/freeze';
import { hasMedia, type Item, type ToolResultItem, type Usage } from '../core/items';

export type EventOf<Type extends LoggedEvent['type']> = Extract<LoggedEvent, { type: Type }>;

/** A call, from the reply or script that made it to its result. Only `Conversation.apply` changes one. */
export interface Call {
  readonly callId: string;
  /** Its id in the history, which is the provider's. */
  readonly toolCallId: string;
  readonly toolName: string;
  /** The arguments as the model wrote them, or as an approver changed them. */
  written: string;
  /** The agent whose tool it calls. */
  readonly agent?: string;
  approval?: ApprovalRequest;
  decision?: EventOf<'approval_decided'>;
  /** The call as the approver was shown it, if they then changed the arguments. */
  unedited?: { readonly written: string; readonly approval: ApprovalRequest };
  /** What the approval rule said of the changed arguments. */
  pinned?: WaitTerms;
  started?: true;
  /** From its `tool_started` event. */
  repaired?: string;
  decoded?: string;
  question?: OpenQuestion & { readonly effects?: CallEffects };
  answer?: { readonly value: unknown };
  child?: Thread;
  result?: ToolResultItem;
  failure?: FailureCause;
  /** For an open call of the main thread, its events so far. They are copied to its side run if it is set aside. */
  events?: LoggedEvent[];
  isSetAside?: true;
  /** For a side run's call, the event with its result. */
  finished?: EventOf<'tool_finished'>;
}

/** A call as everything but `apply` sees it. */
export type CallRecord = Readonly<Call>;

/** What a thread has done in the current run. */
interface Progress {
  /** How many of the history's items were the request that it is working on. */
  request: number;
  turns: number;
  rejectedAnswers: number;
  unanswered: number;
  /** Agents that have made a call, and so are no longer forced to. */
  callers: readonly string[];
  /** It has written text as well as making calls. */
  spoke?: true;
  /** The thread is a side run's, and ends with its one call. */
  isSide?: true;
  transfer?: string;
  /** A tool's result that is to be the answer. */
  final?: string;
  /** The answer, and the agent whose output type it has. */
  answer?: { readonly text: string; readonly agent: string };
}

export function newProgress(request = 0): Progress {
  return { request, turns: 0, rejectedAnswers: 0, unanswered: 0, callers: [] };
}

/** What a script has done, each in the order logged. */
export interface Script {
  readonly at: number;
  readonly seed?: string;
  readonly calls: EventOf<'script_called'>[];
  readonly results: EventOf<'tool_finished'>[];
  /** The length of those results together. */
  characters: number;
  /** The calls that started and may have changed something. */
  readonly writes: EventOf<'tool_started'>[];
}

/** A request's size: in tokens as the provider counted them, and in bytes as `sizeOf` measures it. */
interface Count {
  readonly tokens: number;
  readonly bytes: number;
}

/** One history: the main one, or a delegate's. A script has a thread too, with calls and no items. */
export class Thread implements HistoryState {
  items: Item[] = [];
  /** The size of the history, which stands in for its tokens until a model has counted them. */
  bytes = 0;
  /** Its approximate length as JSON, including files and the parts that providers need sent back. */
  characters = 0;
  /** The part of `bytes` that is tool results. */
  resultBytes = 0;
  wireIds = new Set<string>();
  /** The newest reply's calls, until all have results. */
  readonly calls = new Map<string, Call>();
  found: readonly string[] = [];
  readable: readonly string[] = [];
  joined: HistoryState['joined'];
  window: HistoryState['window'];
  omitted: HistoryState['omitted'];
  /** The model's count of the newest request. */
  counted?: Count;
  /** The usage of the newest reply that was not kept. */
  dropped?: Usage;
  progress = newProgress();
  /** For a delegate or a script, the call of the main thread that it is part of. */
  root?: Call;

  constructor(
    public agent: string,
    readonly delegateCallId?: string,
    readonly depth = 0,
    readonly script?: Script,
  ) {}

  add(item: Item): void {
    const size = sizeOf(item);
    // Guardrails, hooks and models are handed the items themselves.
    this.items.push(deepFreeze(item));
    this.bytes += size;
    // What a picture costs is only guessed, so counts from either side of one cannot be compared.
    if (hasMedia(item)) this.counted = undefined;
    this.characters +=
      JSON_OVERHEAD + (typeof item.content === 'string' && !('echo' in item) ? size : JSON.stringify(item).length);
    if (item.role === 'tool') this.resultBytes += size;
    if (item.role === 'assistant') item.calls?.forEach(({ id }) => this.wireIds.add(id));
  }

  /** A snapshot of the history, from which `restate` can rebuild it. */
  get state(): HistoryState {
    const { items, found, readable, joined, window, omitted } = this;
    return { items: items.slice(), found, readable, joined, window, omitted };
  }

  restate({ items, found, readable, joined, window, omitted }: HistoryState): void {
    Object.assign(this, {
      items: [],
      bytes: 0,
      characters: 0,
      resultBytes: 0,
      wireIds: new Set(),
      found,
      readable,
      joined,
      window,
      omitted,
    });
    for (const item of items) this.add(item);
  }

  /** Makes tools callable and artifacts readable from the given place in the history on. */
  offer(found: readonly string[] | undefined, readable: readonly string[] | undefined, place: number): void {
    const fresh = (found ?? []).filter((name) => !this.found.includes(name));
    const joining = readable?.length && !this.readable.length ? [...fresh, READER] : fresh;
    if (joining.length) this.joined = [...(this.joined ?? []), ...joining.map((name) => [name, place] as const)];
    if (fresh.length) this.found = [...this.found, ...fresh];
    if (readable?.length) this.readable = [...new Set([...this.readable, ...readable])];
  }
}

/** The name of the tool that reads artifacts. */
export const READER = 'readArtifact';

/** About how many characters of JSON an item's events add to the item itself. */
const JSON_OVERHEAD = 300;
const ITEM_BYTES = 16;
/** Providers scale a picture down, to about 1,500 tokens at most. */
const IMAGE_BYTES = 6_000;
/** A PDF's fonts and pictures make up most of it. */
const PDF_BYTES_PER_BYTE_OF_TEXT = 10;

/** How much text would cost as many tokens as the item. */
export function sizeOf(item: Item): number {
  let bytes = ITEM_BYTES;
  if (typeof item.content === 'string') bytes += Buffer.byteLength(item.content);
  else {
    for (const part of item.content) {
      if (part.type === 'text') bytes += Buffer.byteLength(part.text);
      else bytes += mediaSize(part.type === 'image' ? 'image/' : part.url.slice(5, 20), part.url.length * 0.75);
    }
  }
  if ('media' in item) for (const media of item.media ?? []) bytes += mediaSize(media.mimeType, media.bytes);
  if (item.role !== 'assistant') return bytes;
  for (const call of item.calls ?? []) bytes += ITEM_BYTES + call.name.length + call.arguments.length;
  return bytes;
}

export function bytesOf(items: readonly Item[]): number {
  return items.reduce((sum, item) => sum + sizeOf(item), 0);
}

function mediaSize(mimeType: string, bytes: number): number {
  if (mimeType.startsWith('image/')) return IMAGE_BYTES;
  return Math.ceil(mimeType.startsWith('text/') ? bytes : Math.max(IMAGE_BYTES, bytes / PDF_BYTES_PER_BYTE_OF_TEXT));
}
