import { ConfigError } from '../core/errors';
import type { Bill } from '../core/events';
import { NO_USAGE, type Usage } from '../core/items';
import { memo } from '../core/memo';
import { checkOptions } from '../core/options';
import { own } from '../core/types';
import type { Model } from './model';

/** US dollars for a million tokens. `cachedInput` and `cacheWrite` default to `input`. */
export interface Price {
  readonly input: number;
  readonly output: number;
  readonly cachedInput?: number;
  readonly cacheWrite?: number;
  /** For a cache that is kept for an hour. The default is twice `input`, as Anthropic charges. */
  readonly hourCacheWrite?: number;
}

/** By model name. */
export type Prices = Readonly<Record<string, Price>>;

type PriceList = typeof import('@pydantic/genai-prices');
type Listed = ReturnType<PriceList['calcPrice']>;

/** Routers choose among hosts with different prices, so only their own figure for a request is right. */
const ROUTER = /^(openrouter|gateway)$/;

/** The providers whose own figure is known to be in dollars. */
const REPORTS_DOLLARS = /^(openrouter|gateway|x-ai|perplexity)$/;

/** Models that cannot be run locally, so that their name alone says what they cost. */
const HOSTED_ONLY = /^(claude|gemini|grok|gpt-(?!oss)|o\d)/;

/** The price list's rate for each unit that is a fee, and not a kind of token. */
const FEES = { web_searches: 'web_searches_kcount', storage_searches: 'storage_searches_kcount' };

export function checkPrices(prices: Prices = {}): void {
  for (const [name, price] of Object.entries(prices)) {
    checkOptions(`The price of ${name}`, price, ['input', 'output', 'cachedInput', 'cacheWrite', 'hourCacheWrite']);
    const { input, output, cachedInput = 0, cacheWrite = 0, hourCacheWrite = 0 } = price ?? {};
    const rates = [input, output, cachedInput, cacheWrite, hourCacheWrite];
    if (rates.every((dollars) => Number.isFinite(dollars) && dollars >= 0)) continue;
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
    if (ROUTER.test(provider ?? '')) continue;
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
  if (price) return ownPriceOf(bill.usage, price);
  const { provider = '', usage } = bill;
  if (REPORTS_DOLLARS.test(provider) && usage.billing?.dollars !== undefined) return usage.billing.dollars;
  return ROUTER.test(provider) || usage.billing?.unknownFee ? undefined : (listPriceOf(bill) ?? undefined);
}

function ownPriceOf(usage: Bill['usage'], price: Price): number {
  const { input, output, cachedInput = input, cacheWrite = input, hourCacheWrite = 2 * input } = price;
  const { inputTokens, cachedTokens, cacheWriteTokens, hourWriteTokens = 0 } = usage;
  const fresh = Math.max(0, inputTokens - cachedTokens - cacheWriteTokens);
  const forAnHour = Math.min(hourWriteTokens, cacheWriteTokens);
  const written = (cacheWriteTokens - forAnHour) * cacheWrite + forAnHour * hourCacheWrite;
  return (fresh * input + cachedTokens * cachedInput + written + outputOf(usage) * output) / 1e6;
}

/** Some servers leave reasoning out of the output, and count it only in the total. */
function outputOf({ inputTokens, outputTokens, totalTokens }: Usage): number {
  return Math.max(outputTokens, totalTokens - inputTokens);
}

/** The price list falls back on guesses for what it does not know, so those cases are ruled out here. `null` means that there is no price. */
const listPriceOf = memo((bill: Bill): number | null => {
  const asAnswered = lookUp(bill.model, bill);
  const [name, standard] = asAnswered ? [bill.model, asAnswered] : [bill.asked, lookUp(bill.asked, bill)];
  // It takes `openai-compatible` for OpenAI, and with no provider it goes by the model's name.
  if (!standard || !(bill.provider ? standard.provider.id === bill.provider : HOSTED_ONLY.test(name!))) return null;
  const { tier, units = {} } = bill.usage.billing ?? {};
  // It counts a fee that it does not know as nothing.
  if (Object.entries(FEES).some(([unit, rate]) => units[unit] && !standard.model_price[rate])) return null;
  if (!tier) return standard.total_price;
  // It gives the standard price for a tier that it does not know.
  const atTier = lookUp(name, bill, tier)!.total_price;
  return atTier === standard.total_price ? null : atTier;
});

function lookUp(name: string | undefined, { provider, usage, at }: Bill, tier?: string): Listed {
  if (!name) return null;
  const { calcPrice } = require('@pydantic/genai-prices') as PriceList;
  const { inputTokens, cachedTokens, cacheWriteTokens, hourWriteTokens } = usage;
  const counts = {
    // Some servers leave cached tokens out of the input, and the list refuses more cached tokens than input.
    input_tokens: Math.max(inputTokens, cachedTokens + cacheWriteTokens),
    output_tokens: outputOf(usage),
    cache_read_tokens: cachedTokens,
    cache_write_tokens: cacheWriteTokens,
    ...(hourWriteTokens && { cache_write_1h_tokens: Math.min(hourWriteTokens, cacheWriteTokens) }),
    ...usage.billing?.units,
  };
  const timestamp = at === undefined ? undefined : new Date(at);
  try {
    return calcPrice(counts, name, {
      providerId: provider,
      timestamp,
      priceContext: tier ? { service_tier: tier } : {},
    });
  } catch {
    return null; // The counts do not settle the price, as when audio may or may not have come from the cache.
  }
}
