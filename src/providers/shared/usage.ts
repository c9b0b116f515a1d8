import type { Spent } from '../../model/model';
import { billingOf, type Count, type RawBilling, type ReplyBilling } from './billing';

interface InputDetails {
  readonly cached_tokens?: Count;
  readonly cache_write_tokens?: Count;
}

/** Both APIs' names for the same counts. */
export type WireUsage = RawBilling & {
  readonly prompt_tokens?: Count;
  readonly input_tokens?: Count;
  readonly completion_tokens?: Count;
  readonly output_tokens?: Count;
  readonly total_tokens?: Count;
  readonly prompt_tokens_details?: InputDetails | null;
  readonly input_tokens_details?: InputDetails | null;
  /** Mistral's name for cached tokens, and Moonshot's. */
  readonly num_cached_tokens?: Count;
  readonly cached_tokens?: Count;
  readonly completion_tokens_details?: { readonly reasoning_tokens?: Count } | null;
  readonly output_tokens_details?: { readonly reasoning_tokens?: Count } | null;
};

export function usageOf(usage: WireUsage | null | undefined, reply: ReplyBilling): Spent['usage'] {
  if (!usage) return undefined;
  const inputTokens = usage.prompt_tokens ?? usage.input_tokens ?? 0;
  const outputTokens = usage.completion_tokens ?? usage.output_tokens ?? 0;
  const details = usage.prompt_tokens_details ?? usage.input_tokens_details;
  return {
    inputTokens,
    outputTokens,
    totalTokens: usage.total_tokens ?? inputTokens + outputTokens,
    cachedTokens: details?.cached_tokens ?? usage.num_cached_tokens ?? usage.cached_tokens ?? 0,
    cacheWriteTokens: details?.cache_write_tokens ?? 0,
    reasoningTokens: (usage.completion_tokens_details ?? usage.output_tokens_details)?.reasoning_tokens ?? 0,
    billing: billingOf(usage, reply),
  };
}
