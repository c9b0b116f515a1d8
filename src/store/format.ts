import { StoreError } from '../core/errors';
import { parseEvent } from '../log/read';
import { titleOf } from '../log/records';
import type { RunRecord } from '../log/run-record';
import { select, sql, type Steps } from './database';
import { encode, keyOf } from './keys';
import { countLoggedRequests } from './sql-usage';

const AMOUNT_COLUMNS = `requests double precision not null,
  input_tokens double precision not null,
  output_tokens double precision not null,
  total_tokens double precision not null,
  cached_tokens double precision not null,
  cache_write_tokens double precision not null,
  hour_write_tokens double precision not null,
  reasoning_tokens double precision not null,
  cost double precision not null,
  unpriced double precision not null`;

/**
 * Entry N takes a store from format N to format N + 1. A released entry never changes.
 * Columns of type `$key` hold `keyOf` an id. Other text is JSON, or went through `encode`.
 */
const MIGRATIONS: readonly (readonly (string | (() => Steps<void>))[])[] = [
  [
    'create table toolhand_format (version integer primary key)',
    `create table toolhand_logs (
      id $key primary key,
      user_id $key,
      session text,
      seq bigint not null default 0,
      checkpoint bigint not null default 0,
      holder text not null,
      last_holder text,
      expires_at double precision not null,
      updated_at double precision
    )`,
    'create index toolhand_logs_by_user on toolhand_logs (user_id)',
    `create table toolhand_events (
      log_id $key not null,
      seq bigint not null,
      event text not null,
      primary key (log_id, seq)
    )`,
    `create table toolhand_runs (
      ordinal $serial,
      id $key not null unique,
      log_id $key not null,
      user_id $key,
      status $key not null,
      created_at double precision not null,
      record text not null
    )`,
    'create index toolhand_runs_by_log on toolhand_runs (log_id, status, created_at)',
    'create index toolhand_runs_by_user on toolhand_runs (user_id, status, created_at) where user_id is not null',
    'create index toolhand_runs_by_status on toolhand_runs (status, created_at)',
    `create table toolhand_state (
      owner $key not null,
      id $key not null,
      name text not null,
      version text not null,
      value text not null,
      primary key (owner, id)
    )`,
    `create table toolhand_artifacts (
      owner $key not null,
      id $key not null,
      version bigint not null,
      name text not null,
      mime_type text not null,
      data $bytes not null,
      primary key (owner, id, version)
    )`,
    // Used only where an acknowledgement can be lost on the way: see postgres.ts.
    `create table toolhand_receipts (
      slot $key primary key,
      token text not null,
      used_at double precision not null
    )`,
  ],
  // The bodies of events are brought up to date as they are read: see log/upgrade.ts.
  [
    `alter table toolhand_logs add column tenant_id $key not null default ''`,
    'alter table toolhand_logs add column title text',
    `create index toolhand_sessions_by_user on toolhand_logs (tenant_id, user_id, updated_at, id)
      where session is not null`,
    'create index toolhand_sessions_by_time on toolhand_logs (tenant_id, updated_at, id) where session is not null',
    `alter table toolhand_runs add column tenant_id $key not null default ''`,
    'alter table toolhand_runs add column cancelled integer not null default 0',
    'alter table toolhand_runs add column followed integer not null default 0',
    'alter table toolhand_runs add column agent $key',
    `create index toolhand_runs_marked on toolhand_runs (tenant_id) where cancelled + followed > 0 and status = 'running'`,
    'drop index toolhand_runs_by_status',
    'create index toolhand_runs_by_status on toolhand_runs (tenant_id, status, created_at)',
    `create table toolhand_live (
      log_id $key not null,
      position double precision not null,
      text text not null,
      primary key (log_id, position)
    )`,
    // See sql-state.ts.
    `create table toolhand_owners (
      owner $key primary key,
      epoch text not null,
      revision bigint not null,
      forgotten bigint not null default 0
    )`,
    `insert into toolhand_owners (owner, epoch, revision) select distinct owner, '', 0 from toolhand_state`,
    'alter table toolhand_state add column revision bigint not null default 0',
    'create index toolhand_state_by_revision on toolhand_state (owner, revision)',
    `create table toolhand_deleted (
      owner $key not null,
      revision bigint not null,
      id $key not null,
      name text not null,
      primary key (owner, revision, id)
    )`,
    'alter table toolhand_artifacts add column size bigint',
    'alter table toolhand_artifacts add column text_index text',
    `create table toolhand_chunks (
      owner $key not null,
      id $key not null,
      version bigint not null,
      start bigint not null,
      data $bytes not null,
      primary key (owner, id, version, start)
    )`,
    'create table toolhand_erasures (id $key primary key, erased_at double precision not null)',
    'create index toolhand_erasures_by_time on toolhand_erasures (erased_at)',
    addAgents,
    addTitles,
  ],
  [
    'alter table toolhand_logs drop column last_holder',
    `alter table toolhand_logs add column epoch text not null default ''`,
    // From here on the store gives each run its `created_at`, which orders the line: see sql-line.ts.
    'alter table toolhand_logs add column last_position double precision not null default 0',
    'alter table toolhand_runs add column name text',
    'alter table toolhand_runs add column request text',
    'alter table toolhand_runs add column managed integer not null default 0',
    'alter table toolhand_runs add column due_at double precision',
    'alter table toolhand_runs add column claimant text',
    'alter table toolhand_runs add column expires_at double precision not null default 0',
    'alter table toolhand_runs add column parent_id $key',
    'alter table toolhand_runs add column request_key $key',
    'create index toolhand_runs_by_parent on toolhand_runs (parent_id, status) where parent_id is not null',
    'drop index toolhand_runs_marked',
    'create index toolhand_runs_due on toolhand_runs (due_at, created_at) where due_at is not null',
    'create index toolhand_runs_of_all_tenants on toolhand_runs (status, created_at)',
    // See sql-tenants.ts. A tenant's prefix is 25 characters.
    'create table toolhand_tenants (id $key primary key, name text)',
    `insert into toolhand_tenants (id) select tenant_id from toolhand_runs where tenant_id <> ''
      union select tenant_id from toolhand_logs where tenant_id <> ''
      union select substr(owner, 6, 25) from toolhand_owners where substr(owner, 1, 7) = 'user:\\T'`,
    // See sql-usage.ts.
    `create table toolhand_requests (
      tenant_id $key not null,
      at double precision not null,
      day integer not null,
      user_id $key,
      kind $key not null,
      ${AMOUNT_COLUMNS}
    )`,
    `create table toolhand_usage (
      tenant_id $key not null,
      day integer not null,
      kind $key not null,
      shard integer not null,
      ${AMOUNT_COLUMNS},
      primary key (tenant_id, day, kind, shard)
    )`,
    countLoggedRequests,
    'create index toolhand_requests_by_time on toolhand_requests (tenant_id, at)',
    'create index toolhand_requests_by_user on toolhand_requests (tenant_id, user_id, at) where user_id is not null',
    // Format 2 gave each queued run a ticket, as a state key with this version.
    ...['owners', 'state'].map(
      (table) =>
        `delete from toolhand_${table} where owner in (select owner from toolhand_state where version = 'issued')`,
    ),
    joinLines,
    `update toolhand_logs set last_position =
      coalesce((select max(created_at) from toolhand_runs where log_id = toolhand_logs.id), 0)`,
  ],
];

function* addAgents(): Steps<void> {
  for (let last = 0, more = true; more;) {
    const rows = yield* select<{ ordinal: unknown; record: string }>(
      sql`select ordinal, record from toolhand_runs where ordinal > ${last} order by ordinal limit 100`,
    );
    for (const { ordinal, record } of rows) {
      last = Number(ordinal);
      yield sql`update toolhand_runs set agent = ${keyOf((JSON.parse(record) as RunRecord).agent)} where ordinal = ${last}`;
    }
    more = rows.length > 0;
  }
}

/** One at a time, since a first message can hold a large file. */
function* addTitles(): Steps<void> {
  for (const { id } of yield* select<{ id: string }>(sql`select id from toolhand_logs where session is not null`)) {
    const [first] = yield* select<{ event: string }>(
      sql`select event from toolhand_events where log_id = ${id} and seq = 0`,
    );
    const event = first && parseEvent(first.event);
    const title = event?.type === 'run_started' && titleOf(event.input);
    if (title) yield sql`update toolhand_logs set title = ${encode(title)} where id = ${id}`;
  }
}

/** Puts the runs that have not ended into their lines. Only those that were Temporal's are due, as before. */
function* joinLines(): Steps<void> {
  const unended = sql`select id from toolhand_runs where status in ('queued', 'running', 'paused')`;
  for (const { id } of yield* select<{ id: string }>(unended)) {
    const [row] = yield* select<{ record: string; log_id: string }>(
      sql`select record, log_id from toolhand_runs where id = ${id}`,
    );
    const { request = null, ...record } = JSON.parse(row!.record) as RunRecord;
    const { runId, status, start, sessionId, userId } = record;
    const [first] = yield* select<{ event: string }>(
      sql`select event from toolhand_events where log_id = ${row!.log_id} and seq = ${start}`,
    );
    const managed = status === 'queued' || (JSON.parse(first!.event) as { managed?: true }).managed;
    yield sql`
      update toolhand_runs set name = ${encode(runId)}, request = ${request}, managed = ${managed ? 1 : 0},
        due_at = ${managed && status !== 'paused' ? 0 : null}, record = ${JSON.stringify({ ...record, managed })}
      where id = ${id}`;
    const session = sessionId === undefined ? null : JSON.stringify({ id: sessionId, userId });
    yield sql`
      insert into toolhand_logs (id, tenant_id, user_id, session, holder, expires_at)
      select log_id, tenant_id, user_id, ${session}, '', 0 from toolhand_runs where id = ${id} on conflict do nothing`;
  }
}

export const FORMAT = MIGRATIONS.length;

/** The database's format, or 0 if it is empty. Throws for one that this version must not touch. */
export function* readFormat(): Steps<number> {
  const tables = yield* select<{ name: string }>(sql`$tables`);
  if (tables.length === 0) return 0;
  const [row] = tables.some(({ name }) => name === 'toolhand_format')
    ? yield* select<{ version: number }>(sql`select version from toolhand_format order by version desc limit 1`)
    : [];
  if (!row) {
    throw new StoreError(`it is not a toolhand store, and has a table "${tables[0]!.name}". Name another location`);
  }
  if (row.version > FORMAT) {
    throw new StoreError(
      `it has format ${row.version}, and this version of toolhand reads up to format ${FORMAT}. Upgrade toolhand`,
    );
  }
  return Number(row.version);
}

/** Brings the database up to date. The caller holds a transaction that keeps other processes from doing the same. */
export function* migrate(): Steps<void> {
  for (let format = yield* readFormat(); format < FORMAT; format++) {
    for (const step of MIGRATIONS[format]!) {
      if (typeof step === 'string') yield { text: step, values: [] };
      else yield* step();
    }
    yield sql`insert into toolhand_format (version) values (${format + 1})`;
  }
}
