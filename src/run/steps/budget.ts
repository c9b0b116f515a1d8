import { memo } from '../../core/memo';
import type { Usage } from '../../core/items';
import type { HistoryState } from '../../core/events';
import { hasStalled, isText } from '../../log/thread';
import type { ToolSpec } from '../../model/model';
import { windowOf } from '../../model/prices';
import type { ActiveAgent } from '../active-agent';
import type { Answered } from './request';

/* How large a history may be. Sizes are in bytes of text, at a rate that follows the model's own counts. */

const MAX_TOKENS = 100_000;
const CLEAR_TOKENS = 5_000;
export const BYTES_PER_TOKEN = 4;
/** No model in the price list has a window near this, so the list is not loaded for a smaller request. */
const SMALL_REQUEST_BYTES = 24_000;
const SMALLEST_WINDOW = 1_024;
/** No ordinary text takes so many bytes for a token. */
const MOST_BYTES_PER_TOKEN = 10;

const bytesOfTools = memo((tools: readonly ToolSpec[]) => tools.reduce((sum, tool) => sum + bytesOfTool(tool), 0));
const bytesOfTool = memo(
  ({ name, description, parameters }: ToolSpec) => JSON.stringify([name, description, parameters]).length,
);

/** What a request has beside its history. */
export function fixedBytesOf(instructions: string, tools: readonly ToolSpec[]): number {
  return instructions.length + bytesOfTools(tools);
}

/** The most that the history may have, so that the request and its reply fit the model. */
export function historyLimit(agent: ActiveAgent, fixedBytes: number): number {
  const { run, thread, model, settings } = agent;
  const { counted, window: learned, bytes } = thread;
  // Dense text, such as code or Chinese, takes more tokens than its size suggests.
  const rate =
    counted && counted.bytes > 1_000
      ? Math.max(1, Math.min(BYTES_PER_TOKEN, counted.bytes / counted.tokens))
      : BYTES_PER_TOKEN;
  const stated = model.contextWindow ?? (fixedBytes + bytes < SMALL_REQUEST_BYTES ? Infinity : windowOf(model));
  const window = Math.min(stated, learned?.model === model.name ? learned.tokens : Infinity);
  const reply = Math.min(settings.maxOutputTokens ?? 16_000, window / (settings.maxOutputTokens ? 2 : 4));
  const { maxTokens = MAX_TOKENS } = run.services.options.history ?? {};
  return Math.min(maxTokens * rate, Math.max((window - reply) * rate - fixedBytes, (window * rate) / 8));
}

export function isOverBudget(agent: ActiveAgent, fixedBytes: number): boolean {
  return agent.thread.bytes > historyLimit(agent, fixedBytes) || agent.thread.resultBytes > clearLimit(agent);
}

/** The size of old results past which they are cleared. */
export function clearLimit({ run }: ActiveAgent): number {
  const { strategy, clearTokens = CLEAR_TOKENS } = run.services.options.history ?? {};
  return strategy === 'clear' ? clearTokens * BYTES_PER_TOKEN : Infinity;
}

/** The model's window, if the reply shows that the request ran into it and it was not known. */
export function windowShownBy(
  { thread, model, settings }: ActiveAgent,
  { reply, bill, isAsMade }: Answered,
  bytes: number,
): HistoryState['window'] {
  const { inputTokens: input, outputTokens: output } = bill.usage;
  const { counted, dropped, window: known } = thread;
  if (!isAsMade || input < SMALLEST_WINDOW || reply.hostedCalls?.length) return undefined;
  let window: number | undefined;
  if (reply.finish === 'length' && output < (settings.maxOutputTokens ?? Infinity)) {
    // A limit on output cuts each reply at one length. A window cuts it at one total, which is a round number.
    const isAtSameTotal =
      dropped && dropped.outputTokens !== output && Math.abs(totalOf(dropped) - input - output) < 16;
    if (isAtSameTotal || (isRound(input + output) && output < input / 4)) window = input + output;
  } else if (bill.usage.cachedTokens >= input) return undefined;
  else if (counted?.stalls && hasStalled(counted, { model: bill.model, tokens: input, bytes })) {
    // A server that drops old messages counts no more, turn after turn. So for a while does one that drops old reasoning.
    const hasReasoned = thread.items.some((item) => 'echo' in item);
    if (input < bytes / (hasReasoned ? 2 * BYTES_PER_TOKEN : BYTES_PER_TOKEN)) window = Math.max(input, counted.tokens);
  } else if (input < bytes / MOST_BYTES_PER_TOKEN && !bill.usage.cachedTokens && thread.items.every(isText))
    window = input;
  const isNews = window && (known?.model !== model.name || window < known.tokens - 16);
  return isNews ? { model: model.name, tokens: window! } : undefined;
}

function totalOf({ inputTokens, outputTokens }: Usage): number {
  return inputTokens + outputTokens;
}

function isRound(tokens: number): boolean {
  return [1000, 1024].some((step) => (tokens + 8) % step <= 8);
}
