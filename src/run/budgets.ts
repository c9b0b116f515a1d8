import type { Bill } from '../core/events';
import { addUsage, NO_USAGE } from '../core/items';
import type { RunState } from '../log/conversation';
import type { Model } from '../model/model';
import { checkPriced, costOf, type Prices } from '../model/prices';
import { RunError } from './result';

/** By default a run may make this many requests for each of its `maxTurns`. */
const REQUESTS_PER_TURN = 10;

interface NextRequest {
  readonly model: Model;
  /** The number of requests, counting the one about to be made. */
  readonly requests: number;
  /** What has been spent and is not in the log yet. */
  readonly unlogged: readonly Bill[];
}

/** Throws if a run, with its delegates and summaries, may make no further request. */
export function checkBudgets({ start, usage, bills }: RunState, next: NextRequest, prices: Prices | undefined): void {
  const { tokenBudget = Infinity, costBudget, maxTurns = Infinity, maxRequests = maxTurns * REQUESTS_PER_TURN } = start;
  const tokens = next.unlogged.reduce((sum, bill) => sum + bill.usage.totalTokens, usage.totalTokens);
  if (tokens >= tokenBudget) {
    throw new RunError('token_budget', `The run has used ${tokens} tokens of its budget of ${tokenBudget}.`);
  }
  if (next.requests > maxRequests) {
    throw new RunError(
      'max_requests',
      `The run had no answer after ${maxRequests} requests, with those of its delegates. Raise maxRequests if it needs more.`,
    );
  }
  if (costBudget === undefined) return;
  checkPriced(next.model, prices);
  const cost = costOf([...bills, ...next.unlogged], prices);
  if (cost === undefined) {
    throw new RunError('cost_budget', 'A reply had no token counts or no price, so costBudget cannot be kept.');
  }
  if (cost >= costBudget) {
    throw new RunError('cost_budget', `The run has cost $${cost.toPrecision(3)}, of a budget of $${costBudget}.`);
  }
}

/** The message that began the run is more than its whole budget. Later messages go without it, or all would fail. */
export class InputOverBudgetError extends RunError {}

/** Which of the run's budgets a request's input would break, if any. */
export function brokenBudget(
  { start, usage, bills }: RunState,
  next: Pick<NextRequest, 'model' | 'unlogged'> & { readonly inputTokens: number; readonly cachedTokens?: number },
  prices: Prices | undefined,
): 'token_budget' | 'cost_budget' | undefined {
  const { tokenBudget = Infinity, costBudget } = start;
  const { model, unlogged, inputTokens, cachedTokens = 0 } = next;
  const tokens = unlogged.reduce((sum, bill) => sum + bill.usage.totalTokens, usage.totalTokens);
  if (tokens + inputTokens > tokenBudget) return 'token_budget';
  if (costBudget === undefined) return undefined;
  const { name, provider } = model.members?.[0] ?? model;
  const input = { model: name, provider, usage: addUsage(NO_USAGE, { inputTokens, cachedTokens }) };
  return (costOf([...bills, ...unlogged, input], prices) ?? 0) > costBudget ? 'cost_budget' : undefined;
}
