import type { Bill, LoggedEvent } from '../core/events';
import { slice } from '../core/text';
import { costOf, type Prices } from '../model/prices';
import { billIn } from './records';
import type { Guard, Store } from './store';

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

/** Counts the requests of a run that has no log. If its user has been erased meanwhile, they count without the name. */
export async function saveUnlogged(
  store: Store,
  usage: readonly UsageEntry[],
  erasure: Guard['erasure'],
): Promise<void> {
  if ((await store.commit({ usage, guard: { erasure } })) !== 'fenced') return;
  await store.commit({ usage: usage.map(anonymous), guard: { erasure: { seen: erasure!.seen } } });
}

export function anonymous(entry: UsageEntry): UsageEntry {
  return { ...entry, userId: undefined };
}
