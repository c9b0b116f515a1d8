import type { Bill, LoggedEvent } from '../core/events';

/** Providers do not cache a shorter prefix, and by default keep none for over an hour. */
const MIN_CACHED_TOKENS = 1024;
const MAX_CACHE_AGE_MS = 3_600_000;
const EXCERPT_CHARS = 60;

/** A request whose prefix differs from the previous request's, so that it misses the provider's prompt cache. */
export interface CacheBreak {
  /** The text around the first difference. */
  readonly instructions?: { readonly before: string; readonly after: string };
  /** With both lists empty, the order has changed. */
  readonly tools?: { readonly added: readonly string[]; readonly removed: readonly string[] };
  /** About how many could have been read from the cache, and were not. */
  readonly tokens: number;
  readonly cost?: number;
}

type Request = Extract<LoggedEvent, { type: 'model_requested' }>;
type Change = Pick<CacheBreak, 'instructions' | 'tools'>;

/** Finds the requests whose prefix the app changed. It ignores handoffs, searches and compactions, which must change it. */
export class CacheWatch {
  /** By thread: the request that awaits its reply, and the last one that got it, with its size. */
  private readonly asking = new Map<string | undefined, Request>();
  private readonly answered = new Map<string | undefined, Request & { readonly tokens: number }>();

  constructor(private readonly priceOf: (bill: Bill) => number | undefined) {}

  /** Takes a conversation's events in order. For a reply whose request missed the cache, says why. */
  add(event: LoggedEvent): (CacheBreak & { readonly request: Request }) | undefined {
    const thread = event.delegateCallId;
    if (event.type === 'model_requested') this.asking.set(thread, event);
    if (['history_compacted', 'history_cleared', 'history_rewound'].includes(event.type)) this.answered.delete(thread);
    if (event.type !== 'model_replied') return undefined;

    const [last, request] = [this.answered.get(thread), this.asking.get(thread)];
    const { inputTokens, cachedTokens, cacheWriteTokens = 0 } = event.usage;
    this.asking.delete(thread);
    if (!request) {
      this.answered.delete(thread);
      return undefined;
    }
    this.answered.set(thread, { ...request, tokens: inputTokens });
    if (last?.agent !== request.agent || last.model !== request.model) return undefined;
    const change = request.at - last.at <= MAX_CACHE_AGE_MS && changeOf(last, request);
    if (!change) return undefined;

    const shared = Math.min(last.tokens, inputTokens);
    const tokens = shared < MIN_CACHED_TOKENS ? 0 : Math.max(0, shared - cachedTokens);
    const kept = { cachedTokens: cachedTokens + tokens, cacheWriteTokens: Math.max(0, cacheWriteTokens - tokens) };
    const [paid, least] = [event.usage, { ...event.usage, ...kept }].map((usage) => this.priceOf({ ...event, usage }));
    return { request, ...change, tokens, cost: paid === undefined ? undefined : paid - least! };
  }
}

function changeOf(before: Request, after: Request): Change | undefined {
  const joined = new Set(after.joined?.map(([name]) => name));
  const own = ({ tools }: Request): string[] => tools.filter((name) => !joined.has(name));
  const [old, now] = [own(before), own(after)];
  const tools =
    old.join() === now.join()
      ? undefined
      : { added: now.filter((name) => !old.includes(name)), removed: old.filter((name) => !now.includes(name)) };
  if (before.instructions === after.instructions) return tools && { tools };
  let same = 0;
  while (before.instructions[same] === after.instructions[same]) same++;
  const [from, to] = [Math.max(0, same - EXCERPT_CHARS), same + EXCERPT_CHARS];
  const excerpt = ({ instructions: text }: Request): string =>
    `${from ? '…' : ''}${text.slice(from, to)}${to < text.length ? '…' : ''}`;
  return { tools, instructions: { before: excerpt(before), after: excerpt(after) } };
}
