import type { Guard } from '../log/store';
import { orElse, type Query, select, sql, type Steps, untilRefused } from './database';
import { encode, type Keys } from './keys';

/** Longer than any run stays at work. */
const REMEMBERED_MS = 30 * 24 * 3600 * 1000;

/** The tables of what an owner has. The first holds the row that writers lock. */
const OWNED = ['owners', 'state', 'deleted', 'artifacts', 'chunks'];

export function lastErasure(keys: Keys, userId: string | undefined): Query {
  return sql`
    select max(erased_at) as at from toolhand_erasures where id in (${keys.ofErasure()}, ${keys.ofErasure(userId)})`;
}

export function forgetOldErasures(): Query {
  return sql`delete from toolhand_erasures where erased_at < $now - ${REMEMBERED_MS}`;
}

/** The conditions of a guard. Once they hold they go on holding until the transaction ends, since an erasure must wait. */
export function conditionsOf(keys: Keys, { logId, holder, erasure }: Guard = {}): Query[] {
  const queries = erasure ? delayErasure(keys, erasure.userId) : [];
  if (erasure) {
    const notErased = sql`
      select 1 where not exists (select 1 from toolhand_erasures
        where id in (${keys.ofErasure()}, ${keys.ofErasure(erasure.userId)}) and erased_at > ${erasure.seen})`;
    queries.push(orElse('fenced', notErased));
  }
  if (logId === undefined) return queries;
  const lock = sql`
    update toolhand_logs set holder = holder
    where id = ${keys.of(logId)} and holder = coalesce(${holder === undefined ? null : encode(holder)}, holder)`;
  return [...queries, orElse('fenced', lock)];
}

/** Keeps the tenant, and the user if there is one, from being erased during this transaction. */
export function delayErasure(keys: Keys, userId?: string): Query[] {
  const ids = [keys.tenant ? keys.ofErasure() : [], userId === undefined ? [] : keys.ofErasure(userId)];
  return ids.flat().map((id) => ({ text: '$share', values: [id] }));
}

function* noteErasure(id: string): Steps<void> {
  yield { text: '$lock', values: [id] };
  yield sql`
    insert into toolhand_erasures (id, erased_at) values (${id}, $now)
    on conflict (id) do update set erased_at = excluded.erased_at`;
}

export function* deleteUser(keys: Keys, userId: string): Steps<void> {
  const userKey = keys.of(userId);
  yield* untilRefused(delayErasure(keys));
  yield* noteErasure(keys.ofErasure(userId));
  const logs = yield* select<{ id: string }>(sql`select id from toolhand_logs where user_id = ${userKey} order by id`);
  // All logs are locked before any state, as in a commit.
  for (const { id } of logs) yield sql`delete from toolhand_logs where id = ${id}`;
  for (const { id } of logs) yield* deleteContents(id);
  yield* deleteOwned(`credentials:${userKey}`);
  yield* deleteOwned(`user:${userKey}`);
}

/** A tenant's keys all begin with its mark, so each table loses a range of them. */
export function* deleteTenant(keys: Keys): Steps<void> {
  const { tenant } = keys;
  yield* noteErasure(keys.ofErasure());
  const ranges = [
    ['logs', 'id', ''],
    ['events', 'log_id', ''],
    ['live', 'log_id', ''],
    ['runs', 'id', ''],
    ['tenants', 'id', ''],
    ...OWNED.flatMap((table) => ['app', 'credentials:', 'log:', 'user:'].map((scope) => [table, 'owner', scope])),
  ];
  for (const [table, column, scope] of ranges) {
    const text = `delete from toolhand_${table} where ${column} >= ? and ${column} < ?`;
    yield { text, values: [scope + tenant, `${scope}${tenant.slice(0, -1)};`] };
  }
}

/** The log's row goes first: that waits for a commit under way, and fences any later one. */
export function* deleteLog(keys: Keys, logId: string): Steps<void> {
  yield sql`delete from toolhand_logs where id = ${keys.of(logId)}`;
  yield* deleteContents(keys.of(logId));
}

function* deleteContents(logKey: string): Steps<void> {
  yield sql`delete from toolhand_events where log_id = ${logKey}`;
  yield sql`delete from toolhand_live where log_id = ${logKey}`;
  yield sql`delete from toolhand_runs where log_id = ${logKey}`;
  yield* deleteOwned(`log:${logKey}`);
}

function* deleteOwned(ownerKey: string): Steps<void> {
  for (const table of OWNED) yield { text: `delete from toolhand_${table} where owner = ?`, values: [ownerKey] };
}
