import { StoreError } from '../../core/errors';
import { newId } from '../../core/ids';
import { type Item, requestIn, textOf } from '../../core/items';
import { say } from '../../core/prompts';
import { slice } from '../../core/text';
import { sizeOf } from '../../log/thread';
import type { Model } from '../../model/model';
import type { ActiveAgent } from '../active-agent';
import { RunError } from '../result';
import { BYTES_PER_TOKEN, clearLimit, historyLimit } from './budget';
import { isTooLong, send } from './request';

/* Making a history smaller. Each cut is a large one, so that the provider's cache then holds for many turns. */

const SMALLEST_PIECE = 1_000;
/** A result shorter than this is not worth a stub. */
const SHORT_RESULT = 400;

/** Brings a history that is over its budget back under it, as far as that is worth the loss of the cache. */
export async function fitHistory(agent: ActiveAgent, fixedBytes: number): Promise<void> {
  const { items } = agent.thread;
  const limit = historyLimit(agent, fixedBytes);
  const seen = items.slice(
    0,
    items.findLastIndex(({ role }) => role === 'assistant'),
  );
  const old = new Set(seen.filter(isLongResult));
  const due = agent.thread.bytes > limit && clearLimit(agent) < Infinity ? limit / 4 : clearLimit(agent);
  if (bytesOf([...old]) > due) await shortenResults(agent, old, 0);
  if (agent.thread.bytes > limit) await cut(agent, limit, limit / 4);
}

/**
 * For a request that did not fit the model. Gives false if nothing could be taken out.
 * @param shown The model's window, if its reply showed it.
 */
export async function makeRoom(agent: ActiveAgent, fixedBytes: number, shown?: number): Promise<boolean> {
  const { thread, model } = agent;
  const { bytes } = thread;
  const window = { model: model.name, tokens: shown ?? Math.ceil((fixedBytes + bytes) / BYTES_PER_TOKEN) };
  const limit = Math.min(bytes, historyLimit(agent, fixedBytes, shown));
  const isSmaller = (await cut(agent, limit, 0, window)) && thread.bytes < bytes;
  if (shown && !isSmaller) await agent.run.append(thread, { type: 'history_restated', ...thread.state, window });
  return isSmaller;
}

/** Drops old items, if they come to `least` bytes. What the model has yet to see stays, with its results shortened to fit. */
async function cut(agent: ActiveAgent, limit: number, least: number, window = agent.thread.window): Promise<boolean> {
  const { run, thread } = agent;
  const { items } = thread;
  const from = cutPoint(items, limit / 2);
  const [start, end] = requestIn(items, Math.max(thread.progress.request, 1));
  const system = newestSystemMessages(items, limit / 4);
  const stays = (item: Item, index: number): boolean =>
    index >= from || (index >= start && index < end) || system.has(item);
  const kept = items.filter(stays);
  const dropped = items.filter((item, index) => !stays(item, index));
  const isWorthIt = bytesOf(dropped.filter((item) => !isSummary(item))) > least;
  if (isWorthIt) {
    // The writer gets a short request too, which says what matters.
    const past = items.slice(0, from).filter((item, index) => !stays(item, index) || sizeOf(item) < SMALLEST_PIECE);
    const summary = await summaryOf(agent, past, dropped, limit);
    kept.splice(
      kept.findIndex(({ role }) => role !== 'system'),
      0,
      ...summary,
    );
    await run.append(thread, { type: 'history_compacted', ...thread.state, items: kept, joined: undefined, window });
  }

  const excess = least ? thread.bytes > limit : !isWorthIt;
  const results = excess ? thread.items.filter(isLongResult) : [];
  const share = Math.floor(Math.min(bytesOf(results), limit) / 2 / results.length);
  const oversized = results.filter(({ content }) => content.length > share + SHORT_RESULT);
  if (bytesOf(oversized) <= least) return isWorthIt;
  await shortenResults(agent, new Set(oversized), share, window);
  return true;
}

/** Moves results into one artifact, and leaves the start of each with a note on how to read the rest. */
async function shortenResults(
  { run, thread }: ActiveAgent,
  results: ReadonlySet<Item>,
  keep: number,
  window = thread.window,
): Promise<void> {
  const name = `results-${newId().slice(0, 8)}`;
  let whole = '';
  const items = thread.items.map((item) => {
    if (item.role !== 'tool' || !results.has(item)) return item;
    const content = say.cleared(slice(item.content, 0, keep), name, whole.length, item.content.length);
    whole += item.content;
    return { ...item, content };
  });
  await run.workspace.artifacts.save(name, whole, 'text/plain');
  const readable = [...thread.readable, name];
  await run.append(thread, { type: 'history_compacted', ...thread.state, items, readable, joined: undefined, window });
}

/** What stands for the dropped items. If no summary can be had, the conversation goes on without a new one. */
async function summaryOf(
  agent: ActiveAgent,
  past: readonly Item[],
  dropped: readonly Item[],
  limit: number,
): Promise<Item[]> {
  const { run } = agent;
  const { strategy, model } = run.services.options.history ?? {};
  if (strategy === 'window') return [];
  try {
    const writer = model ? run.services.model(model) : agent.model;
    const text = await summarise(agent, writer, transcript(past), Math.max(limit, SMALLEST_PIECE));
    return [{ role: 'user', content: say.summary(text), note: 'summary' }];
  } catch (error) {
    if (run.cancellation.aborted || error instanceof StoreError) throw error;
    run.report(error);
    return dropped.filter(isSummary);
  }
}

function isSummary(item: Item): boolean {
  return item.role === 'user' && item.note === 'summary';
}

function isLongResult({ role, content }: Item): boolean {
  return role === 'tool' && content.length > SHORT_RESULT;
}

function bytesOf(items: readonly Item[]): number {
  return items.reduce((sum, item) => sum + sizeOf(item), 0);
}

/** Each text once, and always the newest. */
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

function transcript(items: readonly Item[]): string {
  const lines = items.map((item) => {
    const calls = (item.role === 'assistant' && item.calls) || [];
    return [`${item.role}: ${textOf(item)}`, ...calls.map((call) => `(calls ${call.name} ${call.arguments})`)].join(
      '\n',
    );
  });
  return lines.join('\n');
}

/** Reads the transcript in pieces that the model can take, and carries the summary from each to the next. */
async function summarise(agent: ActiveAgent, model: Model, whole: string, size: number): Promise<string> {
  let text = '';
  for (let offset = 0; offset < whole.length;) {
    const piece = slice(whole, offset, size);
    const items = [{ role: 'user', content: text ? `${say.summary(text)}\n\n${piece}` : piece } as const];
    try {
      const { reply, bill } = await send(agent, model, {
        instructions: say.summarise,
        items,
        tools: [],
        hostedTools: [],
        settings: {},
      });
      await agent.run.append(agent.thread, { type: 'summary_written', ...bill });
      if (reply.finish !== 'stop' || !reply.text.trim()) {
        throw new RunError('model', 'The history is too long, and the model gave no whole summary of it.');
      }
      text = reply.text;
      offset += piece.length;
    } catch (error) {
      if (!isTooLong(error) || piece.length <= SMALLEST_PIECE) throw error;
      size = piece.length >> 1;
    }
  }
  return text;
}
