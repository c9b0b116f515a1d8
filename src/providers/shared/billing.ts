import type { Billing } from '../../core/events';
import type { HostedCall } from '../../core/items';

export type Count = number | null | undefined;
type Modalities = readonly { readonly modality?: string; readonly tokenCount?: Count }[] | null;

/** The fields of any provider's own usage record that bear on the price, beside the plain token counts. */
export interface RawBilling {
  /** OpenRouter's figure in dollars, or Perplexity's. */
  readonly cost?: Count | { readonly total_cost?: Count };
  /** With the user's own key, OpenRouter's `cost` is only its fee. */
  readonly is_byok?: boolean | null;
  readonly cost_details?: { readonly upstream_inference_cost?: Count } | null;
  /** xAI's figure, in units of 1e-10 dollars. */
  readonly cost_in_usd_ticks?: Count;
  readonly prompt_tokens_details?: { readonly audio_tokens?: Count } | null;
  readonly completion_tokens_details?: { readonly audio_tokens?: Count; readonly image_tokens?: Count } | null;
  /* Anthropic */
  readonly service_tier?: string | null;
  readonly speed?: string | null;
  readonly inference_geo?: string | null;
  readonly server_tool_use?: { readonly web_search_requests?: Count } | null;
  readonly iterations?: readonly { readonly type?: string }[] | null;
  /* Gemini */
  readonly serviceTier?: string | null;
  readonly trafficType?: string | null;
  readonly promptTokensDetails?: Modalities;
  readonly cacheTokensDetails?: Modalities;
  readonly candidatesTokensDetails?: Modalities;
}

/** What a reply says about its price outside its usage record. */
export interface ReplyBilling {
  readonly tiers?: readonly unknown[];
  readonly dollars?: number;
  readonly searches?: number;
  readonly hostedCalls?: readonly HostedCall[];
}

const STANDARD_TIER = /^(default|standard|auto|on_demand|global|not_available|\w*unspecified)$/i;

/** Hosted tools whose fee a reply does not report. */
const UNREPORTED_FEE = /^(image_generation|code_interpreter)$/;

/** What decides a request's price beside its token counts, or nothing for an ordinary request. */
export function billingOf(raw: RawBilling, reply: ReplyBilling): Billing | undefined {
  const { tiers = [], hostedCalls = [] } = reply;
  const named = [...tiers, raw.service_tier, raw.serviceTier, raw.trafficType, raw.speed, raw.inference_geo];
  const tier = named.find((each) => typeof each === 'string' && each && !STANDARD_TIER.test(each)) as string;
  const dollars = reply.dollars ?? dollarsOf(raw);
  const units = unitsOf(raw, reply);
  const unknownFee =
    hostedCalls.some(({ type }) => UNREPORTED_FEE.test(type)) ||
    raw.iterations?.some(({ type }) => type === 'advisor_message');
  if (!tier && dollars === undefined && !units && !unknownFee) return undefined;
  return { tier, dollars, units, unknownFee: unknownFee || undefined };
}

function dollarsOf({ cost, is_byok, cost_details, cost_in_usd_ticks: ticks }: RawBilling): number | undefined {
  if (typeof ticks === 'number') return ticks / 1e10;
  if (typeof cost !== 'number') return cost?.total_cost ?? undefined;
  const upstream = is_byok ? cost_details?.upstream_inference_cost : 0;
  return typeof upstream === 'number' ? cost + upstream : undefined;
}

/** The counts that have prices of their own, under the price list's names for them. */
function unitsOf(raw: RawBilling, { hostedCalls = [], searches }: ReplyBilling): Billing['units'] {
  const tokens = (details: Modalities | undefined, kind: string): Count =>
    details?.find(({ modality }) => modality === kind)?.tokenCount;
  // OpenAI charges for a search, and not for opening a page that it found.
  const isSearch = ({ details }: HostedCall): boolean =>
    ((details as { action?: { type?: string } } | undefined)?.action?.type ?? 'search') === 'search';
  const calls = (type: RegExp): number => hostedCalls.filter((call) => type.test(call.type) && isSearch(call)).length;
  const output = raw.completion_tokens_details;
  const counts = Object.entries({
    input_audio_tokens: raw.prompt_tokens_details?.audio_tokens ?? tokens(raw.promptTokensDetails, 'AUDIO'),
    cache_audio_read_tokens: tokens(raw.cacheTokensDetails, 'AUDIO'),
    output_audio_tokens: output?.audio_tokens ?? tokens(raw.candidatesTokensDetails, 'AUDIO'),
    output_image_tokens: output?.image_tokens ?? tokens(raw.candidatesTokensDetails, 'IMAGE'),
    web_searches: searches ?? raw.server_tool_use?.web_search_requests ?? calls(/^web_search/),
    storage_searches: calls(/^file_search/),
  }).filter((entry): entry is [string, number] => Boolean(entry[1]));
  if (counts.length === 0) return undefined;
  // Gemini lists every kind of cached token, so it has no cached audio unless it says so.
  return { ...(raw.cacheTokensDetails && { cache_audio_read_tokens: 0 }), ...Object.fromEntries(counts) };
}
