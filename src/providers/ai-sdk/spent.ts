import type { HostedCall } from '../../core/items';
import type { Spent } from '../../model/model';
import { billingOf, type ReplyBilling } from '../shared/billing';
import type { ReplyReader } from './reply';
import type { ByProvider } from './spec';

/** The fields of each provider's metadata that bear on the price. */
interface Metadata {
  readonly serviceTier?: string | { readonly type?: string } | null;
  readonly performanceConfig?: { readonly latency?: string };
  readonly groundingMetadata?: { readonly webSearchQueries?: readonly string[] | null } | null;
  /** The gateway's figure, in dollars. */
  readonly cost?: string;
}

/** @param cachedForAnHour Whether the request asked for that, which not every provider reports back. */
export function usageOf(reader: ReplyReader, modelId: string, cachedForAnHour: boolean): Spent['usage'] {
  const { ending, usageAtStart, hostedCalls } = reader;
  const counted = ending?.usage?.inputTokens?.total === undefined ? (usageAtStart ?? ending?.usage) : ending.usage;
  const { inputTokens: input, outputTokens: output, raw = {} } = counted ?? {};
  return {
    inputTokens: input?.total,
    outputTokens: output?.total,
    cachedTokens: input?.cacheRead,
    cacheWriteTokens: input?.cacheWrite,
    hourWriteTokens: raw.cache_creation?.ephemeral_1h_input_tokens ?? (cachedForAnHour ? input?.cacheWrite : undefined),
    reasoningTokens: output?.reasoning,
    billing: billingOf(raw, replyBilling(ending?.providerMetadata ?? {}, modelId, hostedCalls)),
  };
}

function replyBilling(byProvider: ByProvider, modelId: string, hostedCalls: readonly HostedCall[]): ReplyBilling {
  const all = Object.values(byProvider) as (Metadata | undefined)[];
  const tiers = all.flatMap((each) => {
    const tier = each?.serviceTier;
    return [typeof tier === 'object' ? tier?.type : tier, each?.performanceConfig?.latency];
  });
  const queries = all.find((each) => each?.groundingMetadata)?.groundingMetadata!.webSearchQueries?.length;
  // Gemini 2 charges once for a request that searches, and later models for each query.
  const searches = queries && /gemini-[12]/.test(modelId) ? 1 : queries;
  const dollars = Number((byProvider.gateway as Metadata | undefined)?.cost ?? NaN);
  return { tiers, searches, hostedCalls, dollars: Number.isFinite(dollars) ? dollars : undefined };
}
