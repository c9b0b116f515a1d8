import { parseEvent } from '../log/read';
import {
  AMOUNTS,
  type Amounts,
  DAY_MS,
  type RequestKind,
  type UsageEntry,
  type UsageFilter,
  usageIn,
  type UsageSum,
} from '../log/usage';
import { type Query, type Result, select, sql, type Steps } from './database';
import { decode, encode, type Keys } from './keys';
import { TENANT_NAME, tenantIdIn, type TenantRow } from './sql-tenants';

/*
 * Each request has a row in `toolhand_requests`, and is also added to its day's totals in `toolhand_usage`. A sum takes
 * whole days from the totals, so its time does not grow with the number of requests.
 */

/** Each total is spread over this many rows, so that a tenant's commits seldom wait for each other. */
const SHARDS = 8;
const PAGE = 200;

const COLUMNS = AMOUNTS.map((name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`));
const VALUES = COLUMNS.map(() => '?').join(', ');
const SUMS = COLUMNS.map((column) => `sum(${column}) as ${column}`).join(', ');
const ADD_TO_TOTAL = `
  insert into toolhand_usage as total (tenant_id, day, kind, shard, ${COLUMNS.join(', ')}) values (?, ?, ?, ?, ${VALUES})
  on conflict (tenant_id, day, kind, shard) do update
  set ${COLUMNS.map((column) => `${column} = total.${column} + excluded.${column}`).join(', ')}`;

/** A request as its row has it. */
interface Row {
  readonly tenant: string;
  readonly at: number;
  readonly day: number;
  readonly user: string | null;
  readonly kind: string;
  readonly amounts: readonly number[];
}

function rowOf(tenant: string, { at, userId, kind, amounts }: UsageEntry): Row {
  return {
    tenant,
    at,
    day: Math.floor(at / DAY_MS),
    user: userId === undefined ? null : encode(userId),
    kind: JSON.stringify(kind),
    // A model that reports no number must not make the run's commit fail.
    amounts: AMOUNTS.map((name) => (Number.isFinite(amounts[name]) ? amounts[name] : 0)),
  };
}

function insertRequests(rows: readonly Row[]): Query {
  return {
    text: `insert into toolhand_requests (tenant_id, at, day, user_id, kind, ${COLUMNS.join(', ')})
      values ${rows.map(() => `(?, ?, ?, ?, ?, ${VALUES})`).join(', ')}`,
    values: rows.flatMap(({ tenant, at, day, user, kind, amounts }) => [tenant, at, day, user, kind, ...amounts]),
  };
}

/** The totals are locked in order, so that no two commits wait for each other. */
export function writeUsage({ tenant }: Keys, entries: readonly UsageEntry[] = []): Query[] {
  const rows = entries.map((entry) => rowOf(tenant, entry));
  rows.sort((a, b) => a.day - b.day || (a.kind < b.kind ? -1 : 1));
  const shard = Math.floor(entries[0]?.at ?? 0) % SHARDS;
  return [
    ...rows.map((row) => insertRequests([row])),
    ...rows.map(({ day, kind, amounts }) => ({ text: ADD_TO_TOTAL, values: [tenant, day, kind, shard, ...amounts] })),
  ];
}

/** One statement, so that the totals and the requests are those of one moment. */
export function sumUsage({ tenant }: Keys, filter: UsageFilter): Query {
  const { from = -Number.MAX_SAFE_INTEGER, to = Number.MAX_SAFE_INTEGER, userId, allTenants, byUser, byDay } = filter;
  const keys = ['tenant_id', 'kind', ...(byDay ? ['day'] : []), ...(byUser ? ['user_id'] : [])].join(', ');
  const sum = (table: string, column: string, start: number, end: number): Query => ({
    text: `select ${keys}, ${SUMS} from toolhand_${table}
      where tenant_id ${allTenants ? 'in (select id from toolhand_tenants union all select ?)' : '= ?'}
        and ${column} >= ? and ${column} < ? ${userId === undefined ? '' : 'and user_id = ?'}
      group by ${keys}`,
    values: [tenant, start, end, ...(userId === undefined ? [] : [encode(userId)])],
  });
  const [firstDay, endDay] = [Math.ceil(from / DAY_MS), Math.floor(to / DAY_MS)];
  const parts =
    byUser || userId !== undefined || firstDay >= endDay
      ? [sum('requests', 'at', from, to)]
      : [
          sum('requests', 'at', from, firstDay * DAY_MS),
          sum('usage', 'day', firstDay, endDay),
          sum('requests', 'at', endDay * DAY_MS, to),
        ];
  return {
    text: `select *, ${TENANT_NAME} from (${parts.map(({ text }) => text).join(' union all ')}) as sums`,
    values: parts.flatMap(({ values }) => values),
    isSlow: byUser && userId === undefined,
  };
}

type SumRow = TenantRow & Record<string, unknown> & { readonly kind: string; readonly user_id?: string | null };

export function sumsIn({ rows }: Result): UsageSum[] {
  return (rows as readonly SumRow[]).map((row) => ({
    tenantId: tenantIdIn(row),
    day: row.day === undefined ? undefined : Number(row.day),
    userId: typeof row.user_id === 'string' ? decode(row.user_id) : undefined,
    kind: JSON.parse(row.kind) as RequestKind,
    amounts: Object.fromEntries(AMOUNTS.map((name, index) => [name, Number(row[COLUMNS[index]!])])) as Amounts,
  }));
}

/** Counts the requests that were logged before format 3. No runner's `prices` are known here. */
export function* countLoggedRequests(): Steps<void> {
  type EventRow = Record<'log_id' | 'event' | 'tenant_id' | 'owner', string> & { readonly seq: unknown };
  for (let last: EventRow | undefined, more = true; more;) {
    const page = yield* select<EventRow>(sql`
      select log_id, logged.seq, event, tenant_id,
        coalesce(session, (select record from toolhand_runs where log_id = log.id limit 1), '{}') as owner
      from toolhand_events as logged join toolhand_logs as log on log.id = log_id
      where (log_id, logged.seq) > (${last?.log_id ?? ''}, ${Number(last?.seq ?? -1)}) and log.id >= ${last?.log_id ?? ''}
        and event like '%"usage":%'
      order by log_id, logged.seq limit ${PAGE}`);
    const rows = page.flatMap(({ event, tenant_id, owner }) => {
      const { userId } = JSON.parse(owner) as { userId?: string };
      return usageIn([parseEvent(event)], userId).map((entry) => {
        const isProvisional = entry.amounts.totalTokens > 0 || undefined;
        return rowOf(tenant_id, { ...entry, kind: { ...entry.kind, isProvisional } });
      });
    });
    if (rows.length) yield insertRequests(rows);
    last = page.at(-1);
    more = page.length === PAGE;
  }
  const text = `insert into toolhand_usage (tenant_id, day, kind, shard, ${COLUMNS.join(', ')})
    select tenant_id, day, kind, 0, ${SUMS} from toolhand_requests group by tenant_id, day, kind`;
  yield { text, values: [] };
}
