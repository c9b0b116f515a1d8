import type { Bill } from '../core/events';
import { NO_USAGE } from '../core/items';
import { respondInTime } from '../model/idle';
import type { Model, ModelReply, ModelRequest, Spent } from '../model/model';
import { costOf, type Prices } from '../model/prices';
import { billOf } from '../run/steps/request';
import { Verdict } from './outcome';

/** The limit for requests that have no price. */
export const MAX_UNPRICED_TOKENS = 200_000;

/** Fewer than any tokenizer gets from English or JSON, so that an estimate errs high. */
const BYTES_PER_TOKEN = 2;

/** Claude's providers add a thinking budget to the limit on output. This is its size at low effort. */
const THINKING_TOKENS = 6400;

/** Adds up what the probe spends, and sends no request that could take it past its limit. */
export class Meter {
  requests = 0;
  tokens = 0;
  /** In US dollars, for the requests that have a price. */
  cost = 0;
  unpricedTokens = 0;

  constructor(
    readonly maxCost: number,
    private readonly prices?: Prices,
  ) {}

  hasPrice(model: Model): boolean {
    return costOf([billFor(model, 1, 1)], this.prices) !== undefined;
  }

  async send(model: Model, request: ModelRequest): Promise<ModelReply> {
    const worst = worstCase(model, request);
    const cost = costOf([worst], this.prices);
    if (this.cost + (cost ?? 0) > this.maxCost) {
      throw new Verdict('skipped', `It could take the cost past $${this.maxCost}. Raise --max-cost.`);
    }
    if (cost === undefined && this.unpricedTokens + worst.usage.totalTokens > MAX_UNPRICED_TOKENS) {
      throw new Verdict('skipped', 'It could pass the limit on tokens for a model with no price.');
    }
    const onSpent = (spent: Spent): void => this.add(billOf(model, spent), worst);
    const reply = await respondInTime(model, { ...request, onSpent });
    onSpent(reply);
    return reply;
  }

  /** A request whose tokens were not reported counts as its worst case. */
  private add(bill: Bill, worst: Bill): void {
    const counted = bill.usage.totalTokens ? bill : worst;
    const cost = costOf([counted], this.prices) ?? costOf([worst], this.prices);
    this.requests++;
    this.tokens += bill.usage.totalTokens;
    if (cost === undefined) this.unpricedTokens += counted.usage.totalTokens;
    else this.cost += cost;
  }
}

function worstCase(model: Model, { instructions, items, tools, output, settings }: ModelRequest): Bill {
  const bytes = Buffer.byteLength(JSON.stringify([instructions, items, tools, output]));
  const thinking = settings.reasoningEffort ? THINKING_TOKENS : 0;
  return billFor(model, Math.ceil(bytes / BYTES_PER_TOKEN), settings.maxOutputTokens! + thinking);
}

function billFor({ name, provider }: Model, inputTokens: number, outputTokens: number): Bill {
  const usage = { ...NO_USAGE, inputTokens, outputTokens, totalTokens: inputTokens + outputTokens };
  return { model: name, provider, usage };
}
