import { inspect } from 'node:util';
import { ConfigError } from '../core/errors';
import { addUsage, NO_USAGE, type Usage } from '../core/items';
import { checkOptions } from '../core/options';
import { own } from '../core/types';
import { DAY_MS, type UsageSum } from '../log/usage';
import { costOf, type Prices } from '../model/prices';
import { allTenantsIn, type Period, periodIn, userIn } from './input';
import type { Services } from './services';

const KEYS = {
  day: ({ day }) => new Date(day! * DAY_MS).toISOString().slice(0, 10),
  user: ({ userId }) => userId,
  agent: ({ kind }) => kind.agent,
  model: ({ kind }) => kind.model,
  tenant: ({ tenantId }) => tenantId,
} satisfies Record<string, (sum: UsageSum) => string | undefined>;

export interface UsageQuery extends Period {
  readonly userId?: string;
  /** Give a row for each of these. Days are in UTC. On the runner itself, `'tenant'` implies `allTenants`. */
  readonly by?: keyof typeof KEYS;
  /** On the runner itself, count every tenant's requests too. With `by`, each tenant has rows of its own. */
  readonly allTenants?: boolean;
}

export interface UsageRow {
  /** The day as `2026-03-31`, or the user, agent, model or tenant. `undefined` for the requests that have none. */
  readonly key: string | undefined;
  readonly tenantId?: string;
  readonly usage: Usage;
  /** What the requests that have a price cost, in US dollars. */
  readonly cost: number;
  /** The number of requests that have no price. */
  readonly unpriced: number;
}

/** A row for each key, in order. Without `by` there is exactly one. */
export async function usageOf(services: Services, query: UsageQuery = {}): Promise<UsageRow[]> {
  checkOptions('usage', query, ['from', 'to', 'userId', 'by', 'allTenants']);
  const { store, options, tenant } = services;
  const { by } = query;
  if (by !== undefined && !own(KEYS, by))
    throw new ConfigError(`by must be one of ${Object.keys(KEYS).join(', ')}, not ${inspect(by)}.`);
  const sums = await store.sumUsage({
    ...periodIn(query),
    userId: userIn(query),
    allTenants: allTenantsIn(query, tenant) || (by === 'tenant' && !tenant),
    byUser: by === 'user',
    byDay: by === 'day',
  });

  const empty = { key: undefined, tenantId: tenant?.id, usage: NO_USAGE, cost: 0, unpriced: 0 };
  const rows = new Map<string, UsageRow>(by ? [] : [['', empty]]);
  for (const sum of sums) {
    const { id: tenantId = sum.tenantId } = tenant ?? {};
    const place = by && { key: KEYS[by]({ ...sum, tenantId }), tenantId };
    const id = place ? JSON.stringify(place) : '';
    const row = rows.get(id) ?? { ...empty, ...place };
    const { cost, unpriced } = priced(sum, options.prices);
    const usage = addUsage(row.usage, sum.amounts);
    rows.set(id, { ...row, usage, cost: row.cost + cost, unpriced: row.unpriced + unpriced });
  }
  return [...rows.values()].sort((a, b) => compare(a.tenantId, b.tenantId) || compare(a.key, b.key));
}

/** The runner's own prices are the same for every token, so they can be applied to a sum. */
function priced({ kind, amounts }: UsageSum, prices: Prices | undefined): Pick<UsageRow, 'cost' | 'unpriced'> {
  const hasPrice = kind.isProvisional && [kind.model, kind.asked].some((name) => own(prices, name ?? ''));
  return hasPrice ? { cost: costOf([{ ...kind, usage: amounts }], prices)!, unpriced: 0 } : amounts;
}

function compare(a = '', b = ''): number {
  return a < b ? -1 : Number(a > b);
}
