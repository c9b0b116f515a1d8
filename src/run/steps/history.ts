import type { HistoryState } from '../../core/events';
import { newId } from '../../core/ids';
import { type Item, requestIn, textOf } from '../../core/items';
import { say } from '../../core/prompts';
import { slice } from '../../core/text';
import { bytesOf, sizeOf } from '../../log/thread';
import { BYTES_PER_TOKEN } from '../../model/stream-meter';
import type { ActiveAgent } from '../active-agent';
import { replaced, replacementsIn } from './omissions';
import { clearLimit, historyLimit, windowLimit } from './history-limit';
import { summaryOf } from './summary';

/* Shortening a history. It is done rarely and in large steps, because each one invalidates the provider's cache. */

/** The summary model also sees the current request if it is shorter than this, to know what matters. */
const SHORT_REQUEST = 1_000;
/** A result shorter than this is not worth a stub. */
const SHORT_RESULT = 400;

const LEFT_OUT: Item = { role: 'user', content: say.leftOut, note: 'summary' };

export interface Shortened extends HistoryState {
  /** Old items are missing, with no summary in their place. It serves for one request, and is never kept. */
  readonly isPartial?: true;
}

/** Shortens a history that is over its limit, unless the gain is too small. Returns the history to send. */
export async function fitHistory(agent: ActiveAgent, fixedBytes: number): Promise<Shortened> {
  const { run, thread } = agent;
  const { items, bytes, progress } = thread;
  const limit = historyLimit(agent, fixedBytes);
  // If the new input alone is too large, the request will probably fail. Do not shorten the history for it.
  if (!progress.turns && bytesOf(items.slice(...requestIn(items, progress.request))) > limit) return thread.state;
  const old = items
    .slice(
      0,
      items.findLastIndex(({ role }) => role === 'assistant'),
    )
    .filter(isLongResult);
  const due = bytes > limit && clearLimit(agent) < Infinity ? limit / 4 : clearLimit(agent);
  if (bytesOf(old) > due) {
    const cleared = await shortenResults(agent, thread.state, old, 0);
    const stubs = cleared.items.flatMap((item, place) =>
      item === items[place] ? [] : [[place, textOf(item)] as const],
    );
    await run.append(thread, { type: 'history_cleared', artifact: cleared.readable.at(-1)!, stubs });
  }
  const sizes = { limit, least: limit / 4, room: windowLimit(agent, fixedBytes) };
  const smaller = thread.bytes > limit ? await cut(agent, thread.state, sizes) : undefined;
  if (smaller) await keepShortened(agent, smaller);
  return smaller?.isPartial ? smaller : thread.state;
}

/** Logs a shorter history in place of the thread's. Of a partial one, it logs only the artifacts that it refers to. */
export async function keepShortened({ run, thread }: ActiveAgent, history: Shortened): Promise<void> {
  if (!history.isPartial) return run.append(thread, { type: 'history_compacted', ...history });
  for (const artifact of history.readable.filter((name) => !thread.readable.includes(name))) {
    await run.append(thread, { type: 'history_cleared', artifact, stubs: [] });
  }
}

/** A smaller history to try, after one that did not fit the model. Gives nothing if no more can be taken out. */
export async function halved(
  agent: ActiveAgent,
  history: Shortened,
  fixedBytes: number,
): Promise<Shortened | undefined> {
  const bytes = bytesOf(history.items);
  const window = { model: agent.model.name, tokens: Math.ceil((fixedBytes + bytes) / BYTES_PER_TOKEN) };
  const limit = Math.min(bytes, historyLimit(agent, fixedBytes));
  const smaller = await cut(agent, history, {
    limit,
    least: 0,
    room: Math.min(bytes * 0.75, windowLimit(agent, fixedBytes)),
  });
  return smaller && bytesOf(smaller.items) < bytes ? { ...smaller, window } : undefined;
}

interface Sizes {
  /** What the history is to fit. About half of this is kept. */
  readonly limit: number;
  /** A smaller gain is not worth a cut. */
  readonly least: number;
  /** What the model can take. It is used in place of `limit` when there is no summary. */
  readonly room: number;
}

/** Replaces old items with a summary. Results that the model has not seen yet stay, and are shortened if necessary. */
async function cut(
  agent: ActiveAgent,
  history: Shortened,
  { limit, least, room }: Sizes,
): Promise<Shortened | undefined> {
  const { items } = history;
  const { from, stays } = selection(agent, items, limit / 2);
  let smaller: Shortened | undefined;
  if (bytesOf(items.filter((item, index) => !stays(item, index) && !isSummary(item))) > least) {
    const past = items.slice(0, from).filter((item, index) => !stays(item, index) || sizeOf(item) < SHORT_REQUEST);
    const summary = await summaryOf(
      agent,
      replaced(past, replacementsIn(history, agent.thread.progress.request)),
      limit,
    );
    if (!summary && bytesOf(items) <= room) return undefined;
    smaller = summary ? keeping(history, stays, summary) : withoutOldest(agent, history, room);
    if (smaller && (!least || bytesOf(smaller.items) <= (summary ? limit : room))) return smaller;
  }

  const results = (smaller ?? history).items.filter(isLongResult);
  const share = Math.floor(Math.min(bytesOf(results), limit) / 2 / results.length);
  const oversized = results.filter(({ content }) => content.length > share + SHORT_RESULT);
  return bytesOf(oversized) > least ? shortenResults(agent, smaller ?? history, oversized, share) : smaller;
}

/** Moves results into one artifact, and leaves the start of each with a note on how to read the rest. */
async function shortenResults(
  { run }: ActiveAgent,
  history: Shortened,
  results: readonly Item[],
  keep: number,
): Promise<Shortened> {
  const name = `results-${newId().slice(0, 8)}`;
  const chosen = new Set(results);
  let whole = '';
  const items = history.items.map((item) => {
    if (item.role !== 'tool' || !chosen.has(item)) return item;
    const content = say.cleared(slice(item.content, 0, keep), name, whole.length, item.content.length);
    whole += item.content;
    return { ...item, content };
  });
  await run.workspace.artifacts.save(name, whole, 'text/plain');
  return { ...history, items, readable: [...history.readable, name], joined: undefined };
}

/** The history for one request, without the oldest items that do not fit `room`. Gives nothing if none can go. */
export function withoutOldest(agent: ActiveAgent, history: Shortened, room: number): Shortened | undefined {
  const { stays } = selection(agent, history.items, room * 0.75);
  const isKept: Filter = (item, index) => item !== LEFT_OUT && (isSummary(item) || stays(item, index));
  const partial = keeping(history, isKept, [LEFT_OUT]);
  return bytesOf(partial.items) < bytesOf(history.items) ? { ...partial, isPartial: true } : undefined;
}

type Filter = (item: Item, index: number) => boolean;

/** Which items stay: the newest that fit `room`, the request that is being worked on, and the newest system messages. */
function selection({ thread }: ActiveAgent, items: readonly Item[], room: number): { from: number; stays: Filter } {
  const from = cutPoint(items, room);
  const [start, end] = requestIn(items, thread.progress.request || 1);
  const system = newestSystemMessages(items, room / 2);
  return { from, stays: (item, index) => index >= from || (index >= start && index < end) || system.has(item) };
}

function keeping(history: Shortened, stays: Filter, notes: readonly Item[]): Shortened {
  const kept = history.items.filter(stays);
  const place = kept.findIndex(({ role }) => role !== 'system');
  return { ...history, items: kept.toSpliced(place, 0, ...notes), joined: undefined };
}

function isSummary(item: Item): boolean {
  return item.role === 'user' && item.note === 'summary';
}

function isLongResult({ role, content }: Item): boolean {
  return role === 'tool' && content.length > SHORT_RESULT;
}

/** The newest system messages that fit `room`, without duplicates. The very newest is always kept. */
function newestSystemMessages(items: readonly Item[], room: number): Set<Item> {
  const byText = new Map<string, Item>();
  for (const item of items.filter(({ role }) => role === 'system').reverse()) {
    if (!byText.has(textOf(item)) && ((room -= sizeOf(item)) >= 0 || !byText.size)) byText.set(textOf(item), item);
  }
  return new Set(byText.values());
}

/** The first item to keep: a user's message if one is within `room`, and never a result, which needs its call. */
function cutPoint(items: readonly Item[], room: number): number {
  let cut = items.findLastIndex(({ role }) => role !== 'tool');
  let turn: number | undefined;
  for (let index = items.length - 1, bytes = 0; index >= 0 && (bytes += sizeOf(items[index]!)) <= room; index--) {
    if (items[index]!.role !== 'tool') cut = index;
    if (items[index]!.role === 'user') turn = index;
  }
  return turn ?? cut;
}
