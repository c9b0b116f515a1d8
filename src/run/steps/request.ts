import { Cancellation } from '../../core/cancellation';
import { ConfigError, messageOf, ModelError, ToolhandError } from '../../core/errors';
import type { Bill } from '../../core/events';
import { addUsage, NO_USAGE } from '../../core/items';
import type { Model, ModelReply, ModelRequest } from '../../model/model';
import type { ActiveAgent } from '../active-agent';
import { around } from '../hooks';
import type { Speech } from './speech';

/** A reply, and what it cost. The caller logs the bill, whether or not it keeps the reply. */
export interface Answered {
  readonly reply: ModelReply;
  readonly bill: Bill;
  /** Our own measure of the request, and the model's window if the reply showed it. */
  readonly requestBytes?: number;
  readonly window?: number;
}

/**
 * Asks a model through the hooks, within the run's limits. A hook may ask more than once, or ask another model, and the
 * replies that it throws away are logged here. A model's failure is a `ModelError`.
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
  let attempts = 0;
  const respond = async ({ model: chosen, ...request }: ModelRequest & { model: Model }): Promise<ModelReply> => {
    const attempt = attempts++;
    if (typeof chosen?.respond !== 'function')
      throw new ConfigError('An aroundModel hook passed next a model that is none.');
    if (attempt)
      run.allowRequest(
        chosen,
        paid.map(({ bill }) => bill),
      );
    try {
      const reply = await chosen.respond(speech ? speech.listen(attempt, request) : request);
      paid.push({ reply, attempt, bill: billOf(chosen, reply) });
      return reply;
    } catch (error) {
      throw error instanceof ToolhandError ? error : new ModelError(messageOf(error), { cause: error });
    }
  };

  run.allowRequest(model);
  cancellation.follow(run.cancellation);
  let kept: (typeof paid)[number] | undefined;
  try {
    const request = { ...asked, signal: cancellation.signal, ...speech?.listeners, model };
    const reply = await cancellation.race(around(run.hooks, 'aroundModel', request, ctx, respond));
    const source = paid.find((one) => one.reply === reply) ?? paid.at(-1);
    speech?.settle(source?.attempt, reply);
    kept = source;
    return { reply, bill: kept?.bill ?? billOf(model, reply) };
  } finally {
    cancellation.unfollow();
    for (const one of paid) if (one !== kept) await run.append(thread, { type: 'reply_dropped', ...one.bill });
  }
}

function billOf({ name, provider }: Model, reply: ModelReply): Bill {
  const { model = name, usage } = reply;
  return {
    model,
    asked: model === name ? undefined : name,
    provider: reply.provider ?? provider,
    usage: addUsage(NO_USAGE, usage),
  };
}

export function isTooLong(error: unknown): boolean {
  return error instanceof ModelError && error.contextTooLong;
}
