import type { HistoryState } from '../../core/events';
import type { Usage } from '../../core/items';
import { slice } from '../../core/text';
import { bytesOf } from '../../log/thread';
import type { ActiveAgent } from '../active-agent';
import type { Attempt } from './bad-requests';
import { withoutOldest } from './history';
import type { Answered } from './request';

const SMALLEST_WINDOW = 1_024;
/** Servers differ by a few tokens in what they count. */
const TOLERANCE = 16;

/**
 * Detects the model's context window from a truncated reply. An output limit truncates every reply at the same length,
 * while a window truncates them at the same total of input and output. So it takes two replies to tell.
 */
export async function windowShownBy(
  agent: ActiveAgent,
  answered: Answered,
  attempt: Attempt,
): Promise<HistoryState['window']> {
  const { run, thread, model, settings } = agent;
  const { reply, bill, isWholeHistory } = answered;
  const { inputTokens, outputTokens } = bill.usage;
  const isSuspect = reply.finish === 'length' && outputTokens < (settings.maxOutputTokens ?? Infinity);
  if (!isSuspect || !isWholeHistory || inputTokens < SMALLEST_WINDOW || reply.hostedCalls?.length) return undefined;
  const window = { model: model.name, tokens: totalOf(bill.usage) };
  const { dropped, window: known } = thread;
  if (known?.model === model.name && window.tokens >= known.tokens - TOLERANCE) return undefined;
  if (dropped && dropped.outputTokens !== outputTokens && Math.abs(totalOf(dropped) - window.tokens) < TOLERANCE)
    return window;

  // Windows are round numbers. If the total is one, spend a request to see whether less input gets a longer reply.
  const shorter = isRound(window.tokens) && aboutHalfOf(agent);
  const probe =
    shorter &&
    bytesOf(shorter.items) < thread.bytes &&
    (await attempt(shorter, { silent: true }).catch(() => undefined));
  if (!probe) return undefined;
  await run.append(thread, { type: 'reply_dropped', ...probe.bill });
  return probe.bill.usage.outputTokens > outputTokens ? window : undefined;
}

/** The reply to this is only measured, so it does not matter what is missing. */
function aboutHalfOf(agent: ActiveAgent): HistoryState {
  const { state, bytes } = agent.thread;
  const history = withoutOldest(agent, state, bytes / 2) ?? state;
  const items = history.items.map((item) =>
    item.role === 'tool' ? { ...item, content: slice(item.content, 0, (item.content.length + 1) >> 1) } : item,
  );
  return { ...history, items };
}

function totalOf({ inputTokens, outputTokens }: Usage): number {
  return inputTokens + outputTokens;
}

function isRound(tokens: number): boolean {
  return [1000, 1024].some((step) => (tokens + TOLERANCE / 2) % step <= TOLERANCE / 2);
}
