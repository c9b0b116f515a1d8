import { Cancellation } from '../../core/cancellation';
import { messageOf, ModelError, ToolhandError } from '../../core/errors';
import type { Bill } from '../../core/events';
import { addUsage, NO_USAGE, requestIn } from '../../core/items';
import { LONG_IDLE_MS, respondInTime } from '../../model/idle';
import type { Model, ModelChoice, ModelReply, ModelRequest, Spent } from '../../model/model';
import { StreamMeter } from '../../model/stream-meter';
import { bytesOf, type Thread } from '../../log/thread';
import type { ActiveAgent } from '../active-agent';
import { brokenBudget, InputOverBudgetError } from '../budgets';
import { around } from '../hooks';
import { RunError } from '../result';
import { fixedBytesOf, tokensFor } from './history-limit';
import type { Speech } from './speech';

/** A reply, and what it cost. The caller logs the bill, whether or not it keeps the reply. */
export interface Answered {
  readonly reply: ModelReply;
  readonly bill: Bill;
  /** The model got the whole history unchanged, so its token count can be used to estimate sizes. */
  readonly isWholeHistory?: boolean;
}

/**
 * Sends a request through the `aroundModel` hooks, within the run's limits. A hook may send several requests or use
 * another model, so this logs the cost of every reply but the one that it returns. Throws a `ModelError` on failure.
 */
export async function send(
  agent: ActiveAgent,
  model: Model,
  asked: Omit<ModelRequest, 'signal'>,
  speech?: Speech,
): Promise<Answered> {
  const { run, thread, ctx } = agent;
  // Each request has its own signal, so that listeners which the model adds to it are released with the request.
  const cancellation = new Cancellation();
  const paid: (Answered & { readonly attempt: number })[] = [];
  const bills: Bill[] = [];
  const meters: StreamMeter[] = [];
  // A hook gets a list of its own, so that changing it in place leaves the history alone.
  const items = run.hooks.some((hook) => hook.aroundModel) ? [...asked.items] : asked.items;
  const respond = async ({ model: choice, ...request }: ModelRequest & { model: ModelChoice }): Promise<ModelReply> => {
    const chosen = choice === model ? model : run.services.model(choice);
    const meter = new StreamMeter(chosen, () => inputTokensOf(request, thread));
    const attempt = meters.push(meter) - 1;
    if (attempt) run.allowRequest(chosen, bills);
    checkInput(agent, chosen, request, bills);
    const isWholeHistory =
      chosen === model &&
      request.items === items &&
      items.length === asked.items.length &&
      request.instructions === asked.instructions &&
      request.tools === asked.tools;
    const onSpent = (spent: Spent): void => {
      meter.uncounted = 0;
      bills.push(billOf(chosen, spent));
      request.onSpent?.(spent);
    };
    try {
      const heard = speech?.listen(attempt, request, (delta) => (meter.uncounted += delta.length)) ?? request;
      const reply = await respondInTime(chosen, { ...heard, onSpent, meter: speech && meter }, LONG_IDLE_MS);
      const bill = billOf(chosen, reply);
      meter.uncounted = 0;
      bills.push(bill);
      paid.push({ reply, attempt, bill, isWholeHistory });
      return reply;
    } catch (error) {
      throw error instanceof ToolhandError ? error : new ModelError(messageOf(error), { cause: error });
    }
  };

  run.allowRequest(model);
  cancellation.follow(run.cancellation);
  let kept: (typeof paid)[number] | undefined;
  try {
    const request = { ...asked, items, signal: cancellation.signal, ...speech?.listeners, model };
    const reply = await cancellation.race(around(run.hooks, 'aroundModel', request, ctx, respond));
    const source = paid.find((one) => one.reply === reply) ?? paid.at(-1);
    speech?.settle(source?.attempt, reply);
    kept = source;
    // A reply that a hook made up, as from a cache, cost nothing.
    return { reply, bill: kept?.bill ?? { model: model.name, usage: NO_USAGE }, isWholeHistory: kept?.isWholeHistory };
  } finally {
    cancellation.unfollow();
    const dropped = bills.filter((bill) => bill !== kept?.bill);
    for (const meter of meters) {
      if (meter.uncounted && !run.journal.broken) dropped.push(billOf(meter.model, { usage: meter.complete({}) }));
    }
    for (const bill of dropped) await run.append(thread, { type: 'reply_dropped', ...bill });
  }
}

function inputTokensOf({ instructions, tools, items }: ModelRequest, thread: Thread): number {
  return tokensFor(fixedBytesOf(instructions, tools) + bytesOf(items), thread);
}

/** Throws if the request's input alone would take the run past a budget. */
function checkInput(
  { run, thread }: ActiveAgent,
  model: Model,
  request: ModelRequest,
  unlogged: readonly Bill[],
): void {
  const state = run.logged!;
  if (state.start.tokenBudget === undefined && state.start.costBudget === undefined) return;
  const { items } = request;
  const { prices } = run.services.options;
  const inputTokens = inputTokensOf(request, thread);
  // If the provider cached the last request, assume that it will serve that part from its cache.
  const last = state.bills.at(-1)?.usage;
  const cachedTokens = last && last.cachedTokens + last.cacheWriteTokens ? Math.min(last.inputTokens, inputTokens) : 0;
  const code = brokenBudget(state, { model, inputTokens, cachedTokens, unlogged }, prices);
  if (!code) return;
  const messageTokens = tokensFor(bytesOf(items.slice(...requestIn(items, thread.progress.request))), thread);
  const isMessage =
    !state.bills.length &&
    !state.calls.length &&
    brokenBudget(state, { model, inputTokens: messageTokens, unlogged }, prices);
  const option = code === 'token_budget' ? 'tokenBudget' : 'costBudget';
  const message = `The next request has about ${inputTokens} tokens, which is more than is left of the run's ${option}. It was not sent.`;
  throw new (isMessage ? InputOverBudgetError : RunError)(code, message);
}

export function billOf({ name, provider }: Pick<Model, 'name' | 'provider'>, spent: Spent): Bill {
  const { asked = name, model = asked, usage } = spent;
  const { hourWriteTokens, billing } = usage ?? {};
  return {
    model,
    asked: model === asked ? undefined : asked,
    provider: spent.provider ?? provider,
    usage: { ...addUsage(NO_USAGE, usage), ...(hourWriteTokens && { hourWriteTokens }), ...(billing && { billing }) },
  };
}
