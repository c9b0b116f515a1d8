import type { Bill, LoggedEvent } from '../core/events';
import { slice } from '../core/text';
import { costOf, type Prices } from '../model/prices';

/* What a store keeps of each model request. It holds no content, so it can outlast the conversation. */

export const DAY_MS = 86_400_000;

/** A server chooses its model's name, which must still fit in an index. */
const LONGEST_NAME = 200;

/** The numbers that are added up. `cost` is in US dollars, and `unpriced` counts the requests that it leaves out. */
export const AMOUNTS = [
  'requests',
  'inputTokens',
  'outputTokens',
  'totalTokens',
  'cachedTokens',
  'cacheWriteTokens',
  'hourWriteTokens',
  'reasoningTokens',
  'cost',
  'unpriced',
] as const;

export type Amounts = Readonly<Record<(typeof AMOUNTS)[number], number>>;

/** Requests are added up only with others of the same kind. */
export interface RequestKind extends Pick<Bill, 'model' | 'asked'> {
  readonly agent: string;
  /** No runner has priced these requests, so whoever reads them applies its own `prices`. */
  readonly isProvisional?: true;
}

export interface UsageEntry {
  /** Milliseconds since the epoch. */
  readonly at: number;
  readonly userId?: string;
  readonly kind: RequestKind;
  readonly amounts: Amounts;
}

export interface UsageFilter {
  /** From this time up to, but not including, `to`. Both are in milliseconds since the epoch. */
  readonly from?: number;
  readonly to?: number;
  readonly userId?: string;
  readonly allTenants?: boolean;
  /** Keep different users' requests apart. */
  readonly byUser?: boolean;
  /** Keep different days' requests apart. */
  readonly byDay?: boolean;
}

/** The sum of some requests of one kind and tenant. Several sums may have the same keys. */
export interface UsageSum extends Omit<UsageEntry, 'at'> {
  readonly tenantId?: string;
  /** Whole days since the epoch, in UTC. */
  readonly day?: number;
}

/** What an event says of a request's cost, if it is about one. */
export function billIn(event: LoggedEvent): Bill | undefined {
  const { type } = event;
  const isBilled =
    type === 'model_replied' || type === 'reply_dropped' || type === 'summary_written' || type === 'history_compacted';
  if (!isBilled || !event.usage?.requests) return undefined;
  const { model, asked, provider, usage, at } = event as Bill;
  return { model, asked, provider, usage, at };
}

/** An entry for each request that the events report. */
export function usageIn(events: readonly LoggedEvent[], userId: string | undefined, prices?: Prices): UsageEntry[] {
  return events.flatMap((event) => {
    const bill = billIn(event);
    if (!bill) return [];
    const { billing: _billing, hourWriteTokens = 0, ...usage } = bill.usage;
    const cost = costOf([bill], prices);
    const [agent, model, asked] = [event.agent, bill.model, bill.asked].map(
      (name) => name && slice(name, 0, LONGEST_NAME),
    );
    const isProvisional = (cost === undefined && usage.totalTokens > 0) || undefined;
    const amounts = { ...usage, hourWriteTokens, cost: cost ?? 0, unpriced: cost === undefined ? usage.requests : 0 };
    return [{ at: event.at, userId, kind: { agent: agent!, model, asked, isProvisional }, amounts }];
  });
}

export function anonymous(entry: UsageEntry): UsageEntry {
  return { ...entry, userId: undefined };
}
