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
import { decode, encode, keyOf, type Keys } from './keys';

export function* acquire(
  keys: Keys,
  { id, userId, sessionId }: LogRef,
  holder: string,
  ttlMs: number,
): Steps<LogHead | undefined> {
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

/** Every commit locks its rows in one order (log, runs, state, each sorted), so that no two wait for each other. */
export function* commit(
  keys: Keys,
  { log, unlessCancelled, runs = [], newRun, state = [] }: Commit,
): Steps<CommitOutcome> {
  if (log && !(yield* append(keys, log))) return 'fenced';
  if (unlessCancelled !== undefined) {
    const { count } = yield sql`select 1 from toolhand_runs where id = ${keys.of(unlessCancelled)} and cancelled = 1`;
    if (count > 0) return 'cancelled';
  }
  for (const run of sortBy(newRun ? [newRun, ...runs] : runs, ({ runId }) => runId)) {
    const { count } = yield saveRun(keys, run, run === newRun ? 'do nothing' : REPLACE_RUN);
    if (count === 0) return 'duplicate';
  }
  for (const write of sortBy(state, ({ owner, key }) => JSON.stringify([owner, key]))) {
    if (!(yield* writeState(keys, write))) return 'stale';
  }
  return 'saved';
}

function* append(
  keys: Keys,
  { id, holder, seq, events, checkpoint, title }: NonNullable<Commit['log']>,
): Steps<boolean> {
  const logKey = keys.of(id);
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

/** A deletion is written first too, since only a row can lock a key that must be absent. */
function* writeState(keys: Keys, { owner, key, value, version, expected }: StateWrite): Steps<boolean> {
  const [ownerKey, id] = [keys.ofOwner(owner), keyOf(key)];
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

export function* saveArtifact(
  keys: Keys,
  owner: Owner,
  { name, mimeType, data }: Omit<StoredArtifact, 'version'>,
): Steps<number> {
  const [ownerKey, id] = [keys.ofOwner(owner), keyOf(name)];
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

export function* deleteUser(keys: Keys, userId: string): Steps<void> {
  const userKey = keys.of(userId);
  const logs = yield* select<{ id: string }>(sql`
    select id from toolhand_logs where user_id = ${userKey}
    union select log_id from toolhand_runs where user_id = ${userKey} order by id`);
  // All logs are locked before any state, as in a commit.
  for (const { id } of logs) yield sql`delete from toolhand_logs where id = ${id}`;
  for (const { id } of logs) yield* deleteContents(id);
  yield* deleteOwned(`user:${userKey}`);
}

/** A tenant's keys all begin with its mark, so each table loses a range of them. */
export function* deleteTenant({ tenant }: Keys): Steps<void> {
  const ranges = [
    ['logs', 'id', ''],
    ['events', 'log_id', ''],
    ['live', 'log_id', ''],
    ['runs', 'id', ''],
    ...['state', 'artifacts'].flatMap((table) => ['log:', 'user:', 'app'].map((scope) => [table, 'owner', scope])),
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
  yield sql`delete from toolhand_state where owner = ${ownerKey}`;
  yield sql`delete from toolhand_artifacts where owner = ${ownerKey}`;
}

/** By code units, which unlike a locale's order is the same on every machine. */
function sortBy<T>(items: readonly T[], rank: (item: T) => string): T[] {
  return items.toSorted((a, b) => (rank(a) < rank(b) ? -1 : Number(rank(a) > rank(b))));
}
