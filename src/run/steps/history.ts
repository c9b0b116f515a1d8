import { ModelError, StoreError } from '../../core/errors';
import type { HistoryState } from '../../core/events';
import { newId } from '../../core/ids';
import { type Item, requestIn, textOf } from '../../core/items';
import { say } from '../../core/prompts';
import { slice } from '../../core/text';
import { sizeOf } from '../../log/thread';
import type { Model } from '../../model/model';
import type { ActiveAgent } from '../active-agent';
import { RunError } from '../result';
import { BYTES_PER_TOKEN, clearLimit, historyLimit } from './budget';
import { send } from './request';

/* Making a history smaller. Each cut is a large one, so that the provider's cache then holds for many turns. */

const SMALLEST_PIECE = 1_000;
/** A result shorter than this is not worth a stub. */
const SHORT_RESULT = 400;

/** Brings a history that is over its budget back under it, as far as that is worth the loss of the cache. */
export async function fitHistory(agent: ActiveAgent, fixedBytes: number): Promise<void> {
  const { run, thread } = agent;
  const { items, bytes, progress } = thread;
  const limit = historyLimit(agent, fixedBytes);
  // A request that is too large by itself may well be refused, and must then not have cost the history.
  if (!progress.turns && bytesOf(items.slice(...requestIn(items, progress.request))) > limit) return;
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
  const smaller = thread.bytes > limit && (await cut(agent, thread.state, limit, limit / 4));
  if (smaller) await run.append(thread, { type: 'history_compacted', ...smaller });
}

/** A smaller history to try, after one that did not fit the model. Gives nothing if no more can be taken out. */
export async function halved(
  agent: ActiveAgent,
  history: HistoryState,
  fixedBytes: number,
): Promise<HistoryState | undefined> {
  const bytes = bytesOf(history.items);
  const window = { model: agent.model.name, tokens: Math.ceil((fixedBytes + bytes) / BYTES_PER_TOKEN) };
  const smaller = await cut(agent, history, Math.min(bytes, historyLimit(agent, fixedBytes)), 0);
  return smaller && bytesOf(smaller.items) < bytes ? { ...smaller, window } : undefined;
}

/** Drops old items, if they come to `least` bytes. What the model has yet to see stays, with its results shortened to fit. */
async function cut(
  agent: ActiveAgent,
  history: HistoryState,
  limit: number,
  least: number,
): Promise<HistoryState | undefined> {
  const { items } = history;
  const from = cutPoint(items, limit / 2);
  const [start, end] = requestIn(items, agent.thread.progress.request || 1);
  const system = newestSystemMessages(items, limit / 4);
  const stays = (item: Item, index: number): boolean =>
    index >= from || (index >= start && index < end) || system.has(item);
  const dropped = items.filter((item, index) => !stays(item, index));
  let smaller: HistoryState | undefined;
  if (bytesOf(dropped.filter((item) => !isSummary(item))) > least) {
    const kept = items.filter(stays);
    // The writer gets a short request too, which says what matters.
    const past = items.slice(0, from).filter((item, index) => !stays(item, index) || sizeOf(item) < SMALLEST_PIECE);
    const place = kept.findIndex(({ role }) => role !== 'system');
    smaller = {
      ...history,
      items: kept.toSpliced(place, 0, ...(await summaryOf(agent, past, dropped, limit))),
      joined: undefined,
    };
    if (!least || bytesOf(smaller.items) <= limit) return smaller;
  }

  const results = (smaller ?? history).items.filter(isLongResult);
  const share = Math.floor(Math.min(bytesOf(results), limit) / 2 / results.length);
  const oversized = results.filter(({ content }) => content.length > share + SHORT_RESULT);
  return bytesOf(oversized) > least ? shortenResults(agent, smaller ?? history, oversized, share) : smaller;
}

/** Moves results into one artifact, and leaves the start of each with a note on how to read the rest. */
async function shortenResults(
  { run }: ActiveAgent,
  history: HistoryState,
  results: readonly Item[],
  keep: number,
): Promise<HistoryState> {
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
  const paid = run.usage.requests;
  try {
    const writer = model ? run.services.model(model) : agent.model;
    const text = await summarise(agent, writer, transcript(past), Math.max(limit, SMALLEST_PIECE));
    return [{ role: 'user', content: say.summary(text), note: 'summary' }];
  } catch (error) {
    // A later run has a budget of its own. Only a summary that is itself over the budget would fail then too.
    const isSpent = error instanceof RunError && run.usage.requests === paid && error.code !== 'model';
    if (run.cancellation.aborted || error instanceof StoreError || isSpent) throw error;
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
      if (!(error instanceof ModelError && error.contextTooLong) || piece.length <= SMALLEST_PIECE) throw error;
      size = piece.length >> 1;
    }
  }
  return text;
}
