import type {
  Commit,
  CommitOutcome,
  LogHead,
  LogRef,
  Owner,
  RunRecord,
  StateWrite,
  StoredArtifact,
} from '../log/store';
import { type Query, select, sql, type Steps } from './database';
import { decode, encode, keyOf, ownerKeyOf } from './keys';

export function* acquire({ id, userId, sessionId }: LogRef, holder: string, ttlMs: number): Steps<LogHead | undefined> {
  const session = sessionId === undefined ? null : JSON.stringify({ id: sessionId, userId });
  const [row] = yield* select<{ seq: unknown; checkpoint: unknown; last_holder: string | null }>(sql`
    insert into toolhand_logs as log (id, user_id, session, holder, expires_at)
    values (${keyOf(id)}, ${userKeyOf(userId)}, ${session}, ${encode(holder)}, $now + ${ttlMs})
    on conflict (id) do update set last_holder = log.holder, holder = excluded.holder, expires_at = excluded.expires_at
    where log.expires_at <= $now or log.holder = excluded.holder
    returning seq, checkpoint, last_holder`);
  if (!row) return undefined;
  const lastHolder = row.last_holder === null ? undefined : decode(row.last_holder);
  return { seq: Number(row.seq), checkpoint: Number(row.checkpoint), lastHolder };
}

/** Every commit locks its rows in one order (log, runs, state, each sorted), so that no two wait for each other. */
export function* commit({ log, unlessCancelled, runs = [], newRun, state = [] }: Commit): Steps<CommitOutcome> {
  if (log && !(yield* append(log))) return 'fenced';
  if (unlessCancelled !== undefined) {
    const { count } = yield sql`select 1 from toolhand_runs where id = ${keyOf(unlessCancelled)} and cancelled = 1`;
    if (count > 0) return 'cancelled';
  }
  for (const run of sortBy(newRun ? [newRun, ...runs] : runs, ({ runId }) => runId)) {
    const { count } = yield saveRun(run, run === newRun ? 'do nothing' : REPLACE_RUN);
    if (count === 0) return 'duplicate';
  }
  for (const write of sortBy(state, ({ owner, key }) => JSON.stringify([owner, key]))) {
    if (!(yield* writeState(write))) return 'stale';
  }
  return 'saved';
}

function* append({ id, holder, seq, events, checkpoint, title }: NonNullable<Commit['log']>): Steps<boolean> {
  const logKey = keyOf(id);
  const { count } = yield sql`
    update toolhand_logs
    set seq = ${seq + events.length}, checkpoint = coalesce(${checkpoint ?? null}, checkpoint), updated_at = $now,
      title = coalesce(title, ${title ? encode(title) : null})
    where id = ${logKey} and holder = ${encode(holder)} and seq = ${seq}`;
  if (count === 0) return false;
  for (const [index, event] of events.entries()) {
    yield sql`insert into toolhand_events (log_id, seq, event) values (${logKey}, ${seq + index}, ${event})`;
  }
  return true;
}

const REPLACE_RUN = `do update set log_id = excluded.log_id, user_id = excluded.user_id, status = excluded.status,
  created_at = excluded.created_at, record = excluded.record`;

function saveRun(run: RunRecord, onConflict: string): Query {
  return {
    text: `insert into toolhand_runs (id, log_id, user_id, status, created_at, record) values (?, ?, ?, ?, ?, ?)
      on conflict (id) ${onConflict}`,
    values: [keyOf(run.runId), keyOf(run.logId), userKeyOf(run.userId), run.status, run.createdAt, JSON.stringify(run)],
  };
}

/** A deletion is written first too, since only a row can lock a key that must be absent. */
function* writeState({ owner, key, value, version, expected }: StateWrite): Steps<boolean> {
  const [ownerKey, id] = [ownerKeyOf(owner), keyOf(key)];
  const { count } = yield expected === undefined
    ? sql`
        insert into toolhand_state (owner, id, name, version, value)
        values (${ownerKey}, ${id}, ${encode(key)}, ${encode(version)}, ${value ?? ''}) on conflict do nothing`
    : sql`
        update toolhand_state set version = ${encode(version)}, value = ${value ?? ''}
        where owner = ${ownerKey} and id = ${id} and version = ${encode(expected)}`;
  if (count === 0) return false;
  if (value === undefined) yield sql`delete from toolhand_state where owner = ${ownerKey} and id = ${id}`;
  return true;
}

export function* saveArtifact(owner: Owner, { name, mimeType, data }: Omit<StoredArtifact, 'version'>): Steps<number> {
  const [ownerKey, id] = [ownerKeyOf(owner), keyOf(name)];
  // No row comes back when another transaction took the same number first.
  for (;;) {
    const [row] = yield* select<{ version: unknown }>(sql`
      insert into toolhand_artifacts (owner, id, name, mime_type, data, version)
      values (${ownerKey}, ${id}, ${encode(name)}, ${encode(mimeType)}, ${data},
        coalesce((select max(version) from toolhand_artifacts where owner = ${ownerKey} and id = ${id}) + 1, 0))
      on conflict do nothing returning version`);
    if (row) return Number(row.version);
  }
}

export function* deleteUser(userId: string): Steps<void> {
  const userKey = keyOf(userId);
  const logs = yield* select<{ id: string }>(sql`
    select id from toolhand_logs where user_id = ${userKey}
    union select log_id from toolhand_runs where user_id = ${userKey} order by id`);
  // All logs are locked before any state, as in a commit.
  for (const { id } of logs) yield sql`delete from toolhand_logs where id = ${id}`;
  for (const { id } of logs) yield* deleteContents(id);
  yield* deleteOwned(`user:${userKey}`);
}

/** The log's row goes first: that waits for a commit under way, and fences any later one. */
export function* deleteLog(logId: string): Steps<void> {
  yield sql`delete from toolhand_logs where id = ${keyOf(logId)}`;
  yield* deleteContents(keyOf(logId));
}

function* deleteContents(logKey: string): Steps<void> {
  yield sql`delete from toolhand_events where log_id = ${logKey}`;
  yield sql`delete from toolhand_runs where log_id = ${logKey}`;
  yield* deleteOwned(`log:${logKey}`);
}

function* deleteOwned(ownerKey: string): Steps<void> {
  yield sql`delete from toolhand_state where owner = ${ownerKey}`;
  yield sql`delete from toolhand_artifacts where owner = ${ownerKey}`;
}

function userKeyOf(userId: string | undefined): string | null {
  return userId === undefined ? null : keyOf(userId);
}

/** By code units, which unlike a locale's order is the same on every machine. */
function sortBy<T>(items: readonly T[], rank: (item: T) => string): T[] {
  return items.toSorted((a, b) => (rank(a) < rank(b) ? -1 : Number(rank(a) > rank(b))));
}
