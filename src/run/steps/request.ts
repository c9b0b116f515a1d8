import { Cancellation } from '../../core/cancellation';
import { messageOf, ModelError, ToolhandError } from '../../core/errors';
import type { Bill } from '../../core/events';
import { addUsage, NO_USAGE } from '../../core/items';
import type { Model, ModelChoice, ModelReply, ModelRequest, Spent } from '../../model/model';
import type { ActiveAgent } from '../active-agent';
import { around } from '../hooks';
import type { Speech } from './speech';

/** A reply, and what it cost. The caller logs the bill, whether or not it keeps the reply. */
export interface Answered {
  readonly reply: ModelReply;
  readonly bill: Bill;
  /** The model got the request as it was made, so its counts say something about the history. */
  readonly isAsMade?: boolean;
}

/**
 * Asks a model through the hooks, within the run's limits. A hook may ask more than once, or ask another model, and the
 * replies that it throws away are logged here, as are a model's further requests. A failure is a `ModelError`.
 */
export async function send(
  { run, thread, ctx }: ActiveAgent,
  model: Model,
  asked: Omit<ModelRequest, 'signal'>,
  speech?: Speech,
): Promise<Answered> {
  // A signal for this request alone, so that whatever a model attaches to it goes when the request does.
  const cancellation = new Cancellation();
  const paid: (Answered & { readonly attempt: number })[] = [];
  const bills: Bill[] = [];
  let attempts = 0;
  const respond = async ({ model: choice, ...request }: ModelRequest & { model: ModelChoice }): Promise<ModelReply> => {
    const attempt = attempts++;
    const chosen = choice === model ? model : run.services.model(choice);
    if (attempt) run.allowRequest(chosen, bills);
    const isAsMade =
      chosen === model &&
      request.items === asked.items &&
      request.instructions === asked.instructions &&
      request.tools === asked.tools;
    const onSpent = (spent: Spent): void => {
      bills.push(billOf(chosen, spent));
      request.onSpent?.(spent);
    };
    try {
      const reply = await chosen.respond({ ...(speech ? speech.listen(attempt, request) : request), onSpent });
      const bill = billOf(chosen, reply);
      bills.push(bill);
      paid.push({ reply, attempt, bill, isAsMade });
      return reply;
    } catch (error) {
      throw error instanceof ToolhandError ? error : new ModelError(messageOf(error), { cause: error });
    }
  };

  run.allowRequest(model);
  cancellation.follow(run.cancellation);
  let kept: (typeof paid)[number] | undefined;
  try {
    // A hook gets a list of its own, so that changing it in place leaves the history alone.
    const items = run.hooks.some((hook) => hook.aroundModel) ? [...asked.items] : asked.items;
    const request = { ...asked, items, signal: cancellation.signal, ...speech?.listeners, model };
    const reply = await cancellation.race(around(run.hooks, 'aroundModel', request, ctx, respond));
    const source = paid.find((one) => one.reply === reply) ?? paid.at(-1);
    speech?.settle(source?.attempt, reply);
    kept = source;
    // A reply of a hook's own cost nothing.
    return { reply, bill: kept?.bill ?? { model: model.name, usage: NO_USAGE }, isAsMade: kept?.isAsMade };
  } finally {
    cancellation.unfollow();
    for (const bill of bills) if (bill !== kept?.bill) await run.append(thread, { type: 'reply_dropped', ...bill });
  }
}

export function billOf({ name, provider }: Model, spent: Spent): Bill {
  const { asked = name, model = asked, usage } = spent;
  const hourWriteTokens = usage?.hourWriteTokens;
  return {
    model,
    asked: model === asked ? undefined : asked,
    provider: spent.provider ?? provider,
    usage: { ...addUsage(NO_USAGE, usage), ...(hourWriteTokens && { hourWriteTokens }) },
  };
}
