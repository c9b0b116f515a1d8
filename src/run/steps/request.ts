import { Cancellation } from '../../core/cancellation';
import { messageOf, ModelError, ToolhandError } from '../../core/errors';
import type { Model, ModelReply, ModelRequest } from '../../model/model';
import type { ActiveAgent } from '../active-agent';
import { around } from '../hooks';
import { RunError } from '../result';

/** Sends one request, through the hooks and within the run's token budget. A model's failure is a `ModelError`. */
export async function send(
  { run, ctx }: ActiveAgent,
  model: Model,
  asked: Omit<ModelRequest, 'signal'>,
): Promise<ModelReply> {
  const { tokenBudget } = run.state!.start;
  if (tokenBudget && run.usage.totalTokens >= tokenBudget) {
    throw new RunError(
      'token_budget',
      `The run has used ${run.usage.totalTokens} tokens of its budget of ${tokenBudget}.`,
    );
  }
  run.cancellation.throwIfAborted();
  const respond = async (final: ModelRequest): Promise<ModelReply> => {
    try {
      return await model.respond(final);
    } catch (error) {
      throw error instanceof ToolhandError ? error : new ModelError(messageOf(error), { cause: error });
    }
  };
  // A signal for this request alone, so that whatever a model attaches to it goes when the request does.
  const cancellation = new Cancellation();
  const request = { signal: cancellation.signal, ...asked };
  cancellation.follow(run.cancellation);
  try {
    if (!run.hooks.length) return await cancellation.race(respond(request));
    return await cancellation.race(
      around(run.hooks, 'aroundModel', { ...request, model }, ctx, ({ model: _, ...final }) => respond(final)),
    );
  } finally {
    cancellation.unfollow();
  }
}

export function isTooLong(error: unknown): boolean {
  return error instanceof ModelError && error.contextTooLong;
}
