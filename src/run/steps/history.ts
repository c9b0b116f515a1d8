import { type Item, textOf } from '../../core/items';
import { say } from '../../core/prompts';
import type { Model } from '../../model/model';
import { slice } from '../../core/text';
import type { ActiveAgent } from '../active-agent';
import { isTooLong, send } from './request';
import { RunError } from '../result';
import { sizeOf } from '../../log/conversation';

const MAX_TOKENS = 100_000;
const BYTES_PER_TOKEN = 4;
const SMALLEST_PIECE = 1_000;

export function historyLimit({ run }: ActiveAgent): number {
  return (run.services.options.history?.maxTokens ?? MAX_TOKENS) * BYTES_PER_TOKEN;
}

/**
 * Cuts the history down to about half of `limit` bytes. Cutting so much at once leaves the prefix alone for many
 * turns, which is what providers cache. Gives false if there is nothing worth cutting.
 */
export async function compact(agent: ActiveAgent, limit: number): Promise<boolean> {
  const { run, thread } = agent;
  const { items, found, readable } = thread;
  const { strategy = 'summary', model } = run.services.options.history ?? {};
  const cut = cutPoint(items, limit / 2);
  // The request that is being worked on stays, and so do the app's own system messages, as far as they fit.
  const task = items.findLastIndex((item) => item.role === 'user' && !item.note);
  const system = newestSystemMessages(items, limit / 4);
  const stays = (item: Item, index: number): boolean => index >= cut || index === task || system.has(item);
  const dropped = items.filter((item, index) => !stays(item, index));
  if (dropped.every(isSummary)) return false;

  const kept = items.filter(stays);
  if (strategy === 'summary') {
    const writer = model ? run.services.model(model) : agent.model;
    const summary = await summarise(agent, writer, transcript(items.slice(0, cut)), Math.max(limit, SMALLEST_PIECE));
    kept.splice(
      kept.findIndex(({ role }) => role !== 'system'),
      0,
      { role: 'user', content: say.summary(summary), note: 'summary' },
    );
  }
  await run.append(thread, { type: 'history_compacted', items: kept, found, readable });
  return true;
}

function isSummary(item: Item): boolean {
  return item.role === 'user' && item.note === 'summary';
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
