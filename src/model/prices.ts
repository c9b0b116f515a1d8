import { ConfigError } from '../core/errors';
import type { Bill } from '../core/events';
import { NO_USAGE, type Usage } from '../core/items';
import { memo } from '../core/memo';
import { checkOptions } from '../core/options';
import { own } from '../core/types';
import type { Model } from './model';

/** US dollars for a million tokens. The cache's prices default to that of other input. */
export interface Price {
  readonly input: number;
  readonly output: number;
  readonly cachedInput?: number;
  readonly cacheWrite?: number;
}

/** By model name. */
export type Prices = Readonly<Record<string, Price>>;

type PriceList = typeof import('@pydantic/genai-prices');

export function checkPrices(prices: Prices = {}): void {
  for (const [name, price] of Object.entries(prices)) {
    checkOptions(`The price of ${name}`, price, ['input', 'output', 'cachedInput', 'cacheWrite']);
    const { input, output, cachedInput = 0, cacheWrite = 0 } = price ?? {};
    if ([input, output, cachedInput, cacheWrite].every((dollars) => Number.isFinite(dollars) && dollars >= 0)) continue;
    throw new ConfigError(`The price of ${name} must be { input, output }, in US dollars for a million tokens.`);
  }
}

/** What requests cost, each at its own rate. `undefined` if one has no price, or its tokens were not reported. */
export function costOf(bills: readonly Bill[], prices?: Prices): number | undefined {
  let total = 0;
  for (const bill of bills) {
    const cost = bill.usage.totalTokens ? priceOf(bill, prices) : undefined;
    if (cost === undefined) return undefined;
    total += cost;
  }
  return total;
}

export function checkPriced(model: Model, prices: Prices | undefined): void {
  for (const { name, provider } of model.members ?? [model]) {
    if (priceOf({ model: name, provider, usage: NO_USAGE }, prices) !== undefined) continue;
    throw new ConfigError(`costBudget needs a price for ${name}. Add it to the runner's prices: { input, output }.`);
  }
}

/** How many tokens the model takes: what it says itself, or else the price list's figure, if there is one. */
export const windowOf: (model: Model) => number = memo((model: Model) => {
  if (model.members) return Math.min(...model.members.map(windowOf));
  const { contextWindow, name, provider } = model;
  return contextWindow ?? lookUp(name, { provider, usage: NO_USAGE })?.model.context_window ?? Infinity;
});

function priceOf(bill: Bill, prices: Prices | undefined): number | undefined {
  const price = (own(prices, bill.model ?? '') ?? own(prices, bill.asked ?? '')) as Price | undefined;
  if (!price) return listPriceOf(bill) ?? undefined;
  const { input, output, cachedInput = input, cacheWrite = input } = price;
  const { inputTokens, cachedTokens, cacheWriteTokens } = bill.usage;
  const fresh = Math.max(0, inputTokens - cachedTokens - cacheWriteTokens);
  return (
    (fresh * input + cachedTokens * cachedInput + cacheWriteTokens * cacheWrite + outputOf(bill.usage) * output) / 1e6
  );
}

/** Some servers leave reasoning out of the output, and count it only in the total. */
function outputOf({ inputTokens, outputTokens, totalTokens }: Usage): number {
  return Math.max(outputTokens, totalTokens - inputTokens);
}

const listPriceOf = memo((bill: Bill) => (lookUp(bill.model, bill) ?? lookUp(bill.asked, bill))?.total_price ?? null);

function lookUp(name: string | undefined, { provider, usage, at }: Bill): ReturnType<PriceList['calcPrice']> {
  if (!name) return null;
  const { calcPrice } = require('@pydantic/genai-prices') as PriceList;
  const { inputTokens, cachedTokens, cacheWriteTokens, hourWriteTokens } = usage;
  const counts = {
    // The list refuses more cached tokens than input, which a server that counts them apart would give it.
    input_tokens: Math.max(inputTokens, cachedTokens + cacheWriteTokens),
    output_tokens: outputOf(usage),
    cache_read_tokens: cachedTokens,
    cache_write_tokens: cacheWriteTokens,
    ...(hourWriteTokens && { cache_write_1h_tokens: Math.min(hourWriteTokens, cacheWriteTokens) }),
  };
  return calcPrice(counts, name, { providerId: provider, timestamp: at === undefined ? undefined : new Date(at) });
}
