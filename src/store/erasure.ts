import { RETRY_WINDOW_MS } from '../log/run-record';
import type { Guard } from '../log/store';
import { orElse, type Query, select, sql, type Steps, untilRefused } from './database';
import { encode, type Keys } from './keys';

/** How long an erasure is remembered. It must be longer than any run stays at work. */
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

/** The statements that check a guard. They take locks, so no erasure can happen until the transaction ends. */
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

/** Keeps the `request_key` of the recent runs among those that are about to be erased. */
function noteErasedRequests(runs: string, ...values: string[]): Query {
  return {
    text: `insert into toolhand_erasures (id, erased_at)
      select request_key, $now from toolhand_runs
      where ${runs} and request_key is not null and created_at > $now - ? group by request_key
      on conflict (id) do update set erased_at = excluded.erased_at`,
    values: [...values, RETRY_WINDOW_MS],
  };
}

/** Must follow a lock on the new run's log, which waits for an erasure that is under way. */
export function checkRequestNotErased(requestKey: string): Query {
  const notErased = sql`
    select 1 where not exists
      (select 1 from toolhand_erasures where id = ${requestKey} and erased_at > $now - ${RETRY_WINDOW_MS})`;
  return orElse('erased', notErased);
}

export function* deleteUser(keys: Keys, userId: string): Steps<void> {
  const userKey = keys.of(userId);
  yield* untilRefused(delayErasure(keys));
  yield* noteErasure(keys.ofErasure(userId));
  const logs = yield* select<{ id: string }>(sql`select id from toolhand_logs where user_id = ${userKey} order by id`);
  // All logs are locked before any state, as in a commit.
  for (const { id } of logs) yield sql`delete from toolhand_logs where id = ${id}`;
  yield* deleteContents(logs.map(({ id }) => id));
  yield* deleteOwned([`credentials:${userKey}`, `user:${userKey}`]);
  yield sql`update toolhand_requests set user_id = null where tenant_id = ${keys.tenant} and user_id = ${encode(userId)}`;
}

/** A tenant's keys all begin with its prefix, so its rows are one range in each table. */
export function* deleteTenant(keys: Keys): Steps<void> {
  const { tenant } = keys;
  const afterTenant = `${tenant.slice(0, -1)};`;
  yield* noteErasure(keys.ofErasure());
  yield noteErasedRequests('id >= ? and id < ?', tenant, afterTenant);
  const ranges = [
    ['logs', 'id', ''],
    ['events', 'log_id', ''],
    ['live', 'log_id', ''],
    ['runs', 'id', ''],
    ['tenants', 'id', ''],
    ['requests', 'tenant_id', ''],
    ['usage', 'tenant_id', ''],
    ...OWNED.flatMap((table) => ['app', 'credentials:', 'log:', 'user:'].map((scope) => [table, 'owner', scope])),
  ];
  for (const [table, column, scope] of ranges) {
    const text = `delete from toolhand_${table} where ${column} >= ? and ${column} < ?`;
    yield { text, values: [scope + tenant, scope + afterTenant] };
  }
}

/** The log's row goes first: that waits for a commit under way, and fences any later one. */
export function* deleteLog(keys: Keys, logId: string): Steps<void> {
  yield sql`delete from toolhand_logs where id = ${keys.of(logId)}`;
  yield* deleteContents([keys.of(logId)]);
}

/** The next page of logs with no write or new run since `before`: one tenant's, or on the root store everyone's. */
export function findOld({ tenant }: Keys, before: number, after: string, limit: number): Query {
  return sql`
    select id from toolhand_logs as log
    where id > ${after} and id >= ${tenant} and ${tenant} in ('', tenant_id)
      and coalesce(updated_at, 0) < ${before} and last_position < ${before}
      and not exists (select 1 from toolhand_runs where log_id = log.id and parent_id is not null)
    order by id limit ${limit}`;
}

/** Erases those of the logs that are still old and have nothing left to do, and gives their number. */
export function* prune(logKeys: readonly string[], before: number): Steps<number> {
  // Whoever adds a run locks the log's row too, so the next statement sees all the runs that these logs have.
  const locked = yield* select<{ id: string }>({
    text: `select id from toolhand_logs
      where id $among and coalesce(updated_at, 0) < ? and last_position < ? and expires_at <= $now $unlocked`,
    values: [JSON.stringify(logKeys), before, before],
  });
  const idle = yield* select<{ id: string }>({
    text: `select id from toolhand_logs as log where id $among and not exists (
      select 1 from toolhand_runs where (log_id = log.id or parent_id = log.id)
        and (status in ('queued', 'running', 'paused') or (status = 'reserved' and expires_at > $now)))`,
    values: [JSON.stringify(locked.map(({ id }) => id))],
  });
  const erased = idle.map(({ id }) => id);
  yield deleteAmong('logs', 'id', erased);
  yield* deleteContents(erased);
  return erased.length;
}

function* deleteContents(logKeys: readonly string[]): Steps<void> {
  yield noteErasedRequests('log_id $among', JSON.stringify(logKeys));
  const sides = yield* select<{ id: string }>({
    text: 'select log_id as id from toolhand_runs where parent_id $among',
    values: [JSON.stringify(logKeys)],
  });
  const sideKeys = sides.map(({ id }) => id);
  if (sides.length) yield deleteAmong('logs', 'id', sideKeys);
  for (const table of ['events', 'live', 'runs']) yield deleteAmong(table, 'log_id', [...logKeys, ...sideKeys]);
  yield* deleteOwned(logKeys.map((logKey) => `log:${logKey}`));
}

function* deleteOwned(ownerKeys: readonly string[]): Steps<void> {
  for (const table of OWNED) yield deleteAmong(table, 'owner', ownerKeys);
}

function deleteAmong(table: string, column: string, keys: readonly string[]): Query {
  return { text: `delete from toolhand_${table} where ${column} $among`, values: [JSON.stringify(keys)] };
}
