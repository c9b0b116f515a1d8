import { memo } from '../../core/memo';
import type { Thread } from '../../log/thread';
import type { ToolSpec } from '../../model/model';
import { windowOf } from '../../model/prices';
import { BYTES_PER_TOKEN } from '../../model/stream-meter';
import type { ActiveAgent } from '../active-agent';

/* Limits on a history's size. Sizes are in bytes, converted from tokens at the ratio of the model's last count. */

const MAX_TOKENS = 100_000;
const CLEAR_TOKENS = 5_000;
/** No model in the price list has a window near this, so the list is not loaded for a smaller request. */
const SMALL_REQUEST_BYTES = 24_000;
/** A smaller request does not give a reliable ratio of bytes to tokens. */
const SMALLEST_SAMPLE_BYTES = 1_000;
/** A model that counts fewer tokens than this allows has not counted all of the request. */
const MOST_BYTES_PER_TOKEN = 40;

const bytesOfTools = memo((tools: readonly ToolSpec[]) => tools.reduce((sum, tool) => sum + bytesOfTool(tool), 0));
const bytesOfTool = memo(
  ({ name, description, parameters }: ToolSpec) => JSON.stringify([name, description, parameters]).length,
);

/** The size of a request's instructions and tools. */
export function fixedBytesOf(instructions: string, tools: readonly ToolSpec[]): number {
  return instructions.length + bytesOfTools(tools);
}

/** The size past which a history is summarised: that of `maxTokens`, or less if the model's window is smaller. */
export function historyLimit(agent: ActiveAgent, fixedBytes: number): number {
  const { maxTokens = MAX_TOKENS } = agent.run.services.options.history ?? {};
  return Math.min(bytesFor(maxTokens, agent.thread), windowLimit(agent, fixedBytes));
}

/** The most that the history may have, so that the request and its reply fit the model. */
export function windowLimit({ thread, model, settings }: ActiveAgent, fixedBytes: number): number {
  const { window: learned, bytes } = thread;
  const stated = model.contextWindow ?? (fixedBytes + bytes < SMALL_REQUEST_BYTES ? Infinity : windowOf(model));
  const window = Math.min(stated, learned?.model === model.name ? learned.tokens : Infinity);
  const reply = Math.min(settings.maxOutputTokens ?? 16_000, window / (settings.maxOutputTokens ? 2 : 4));
  return Math.max(bytesFor(window - reply, thread) - fixedBytes, bytesFor(window / 8, thread));
}

/** About how many tokens a request of this size has. */
export function tokensFor(bytes: number, thread: Thread): number {
  const counted = sampleOf(thread);
  if (!counted) return Math.ceil(bytes / BYTES_PER_TOKEN);
  const known = Math.min(bytes, counted.bytes);
  return Math.ceil((known * counted.tokens) / counted.bytes + (bytes - known) / BYTES_PER_TOKEN);
}

/** About how large a request of this many tokens is. */
function bytesFor(tokens: number, thread: Thread): number {
  const counted = sampleOf(thread);
  if (!counted) return tokens * BYTES_PER_TOKEN;
  const rate = counted.bytes / counted.tokens;
  // Dense text, such as code or Chinese, takes more tokens than its size suggests, and more of it is likely to come.
  if (rate <= BYTES_PER_TOKEN) return tokens * Math.max(1, rate);
  // Padded text takes fewer. What is added to it may not be padded.
  const known = Math.min(tokens, counted.tokens);
  return known * rate + (tokens - known) * BYTES_PER_TOKEN;
}

function sampleOf({ counted }: Thread): Thread['counted'] {
  const isUsable =
    counted && counted.bytes > SMALLEST_SAMPLE_BYTES && counted.bytes < counted.tokens * MOST_BYTES_PER_TOKEN;
  return isUsable ? counted : undefined;
}

export function isTooLong(agent: ActiveAgent, fixedBytes: number): boolean {
  return agent.thread.bytes > historyLimit(agent, fixedBytes) || agent.thread.resultBytes > clearLimit(agent);
}

/** The size of old results past which they are cleared. */
export function clearLimit({ run }: ActiveAgent): number {
  const { strategy, clearTokens = CLEAR_TOKENS } = run.services.options.history ?? {};
  return strategy === 'clear' ? clearTokens * BYTES_PER_TOKEN : Infinity;
}
