import type { Commit, CommitOutcome, LiveBatch, LogHead, LogRef, RunRecord } from '../log/store';
import { type Query, select, sql, type Steps } from './database';
import { delayErasure, holds } from './erasure';
import { decode, encode, keyOf, type Keys } from './keys';
import { writeState } from './sql-state';

export function* acquire(
  keys: Keys,
  { id, userId, sessionId }: LogRef,
  holder: string,
  ttlMs: number,
): Steps<LogHead | undefined> {
  yield* delayErasure(keys);
  const session = sessionId === undefined ? null : JSON.stringify({ id: sessionId, userId });
  const [row] = yield* select<{ seq: unknown; checkpoint: unknown; last_holder: string | null }>(sql`
    insert into toolhand_logs as log (id, tenant_id, user_id, session, holder, expires_at)
    values (${keys.of(id)}, ${keys.tenant}, ${keys.ofUser(userId)}, ${session}, ${encode(holder)}, $now + ${ttlMs})
    on conflict (id) do update set last_holder = log.holder, holder = excluded.holder, expires_at = excluded.expires_at
    where log.expires_at <= $now or log.holder = excluded.holder
    returning seq, checkpoint, last_holder`);
  if (!row) return undefined;
  const lastHolder = row.last_holder === null ? undefined : decode(row.last_holder);
  return { seq: Number(row.seq), checkpoint: Number(row.checkpoint), lastHolder };
}

/** Every commit locks its rows in one order (erasure, log, runs, owners, each sorted), so that no two wait for each other. */
export function* commit(
  keys: Keys,
  { log, guard, unlessCancelled, runs = [], newRun, state = [] }: Commit,
): Steps<CommitOutcome> {
  if (guard && !(yield* holds(keys, guard))) return 'fenced';
  if (log && !(yield* append(keys, log))) return 'fenced';
  if (unlessCancelled !== undefined) {
    const { count } = yield sql`select 1 from toolhand_runs where id = ${keys.of(unlessCancelled)} and cancelled = 1`;
    if (count > 0) return 'cancelled';
  }
  for (const run of sortBy(newRun ? [newRun, ...runs] : runs, ({ runId }) => runId)) {
    const { count } = yield saveRun(keys, run, run === newRun ? 'do nothing' : REPLACE_RUN);
    if (count === 0) return 'duplicate';
  }
  for (const owner of [...new Set(state.map((write) => write.owner))].sort()) {
    const writes = state.filter((write) => write.owner === owner);
    if (!(yield* writeState(keys, owner, writes))) return 'stale';
  }
  return 'saved';
}

function* append(
  keys: Keys,
  { id, holder, seq, events, checkpoint, title, ttlMs }: NonNullable<Commit['log']>,
): Steps<boolean> {
  const logKey = keys.of(id);
  const { count } = yield sql`
    update toolhand_logs
    set seq = ${seq + events.length}, checkpoint = coalesce(${checkpoint ?? null}, checkpoint), updated_at = $now,
      title = coalesce(title, ${title ? encode(title) : null}),
      expires_at = case when expires_at = 0 then 0 else coalesce($now + ${ttlMs ?? null}, expires_at) end
    where id = ${logKey} and holder = ${encode(holder)} and seq = ${seq}`;
  if (count === 0) return false;
  for (const [index, event] of events.entries()) {
    yield sql`insert into toolhand_events (log_id, seq, event) values (${logKey}, ${seq + index}, ${event})`;
  }
  return true;
}

export function* appendLive(keys: Keys, logId: string, holder: string, { position, text }: LiveBatch): Steps<void> {
  if (!(yield* holds(keys, { logId, holder }))) return;
  yield sql`
    insert into toolhand_live (log_id, position, text) values (${keys.of(logId)}, ${position}, ${text})
    on conflict do nothing`;
}

const REPLACE_RUN = `do update set log_id = excluded.log_id, user_id = excluded.user_id, status = excluded.status,
  created_at = excluded.created_at, record = excluded.record`;

function saveRun(keys: Keys, run: RunRecord, onConflict: string): Query {
  return {
    text: `insert into toolhand_runs (id, tenant_id, agent, log_id, user_id, status, created_at, record)
      values (?, ?, ?, ?, ?, ?, ?, ?)
      on conflict (id) ${onConflict}`,
    values: [
      keys.of(run.runId),
      keys.tenant,
      keyOf(run.agent),
      keys.of(run.logId),
      keys.ofUser(run.userId),
      run.status,
      run.createdAt,
      JSON.stringify(run),
    ],
  };
}

/** By code units, which unlike a locale's order is the same on every machine. */
function sortBy<T>(items: readonly T[], rank: (item: T) => string): T[] {
  return items.toSorted((a, b) => (rank(a) < rank(b) ? -1 : Number(rank(a) > rank(b))));
}
