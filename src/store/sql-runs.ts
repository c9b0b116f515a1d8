import type { RunStatus } from '../core/events';
import { dueTimeOf, isActive, type RecordStatus, type RunRecord } from '../log/run-record';
import type { DueFilter, DueRun, RunFilter } from '../log/store';
import { orElse, type Query, type Result, sql } from './database';
import { checkRequestNotErased } from './erasure';
import { decode, encode, keyOf, Keys } from './keys';
import { prefixOf, TENANT_NAME } from './sql-tenants';

const STATUSES = Object.keys({ queued: 0, running: 0, paused: 0, done: 0, failed: 0 } satisfies Record<RunStatus, 0>);

/**
 * Must follow `createLog`, which sets the run's position in line. A scheduled run's position is its due time instead.
 */
export function insertRun(keys: Keys, run: RunRecord, claim?: { claimant: string; ttlMs: number }): Query[] {
  const { request = null, ...record } = run;
  const { runId, logId, status, dueAt, parent } = record;
  const requestKey = record.requestKey === undefined ? null : keys.ofRequest(record.requestKey);
  const insert = sql`
    insert into toolhand_runs
      (id, name, tenant_id, agent, log_id, parent_id, user_id, status, managed, record, request, request_key,
        created_at, due_at, claimant, expires_at)
    values (${keys.of(runId)}, ${encode(runId)}, ${keys.tenant}, ${keyOf(record.agent)}, ${keys.of(logId)},
      ${parent ? keys.of(parent.logId) : null}, ${keys.ofUser(record.userId)}, ${status}, ${record.managed ? 1 : 0}, ${JSON.stringify(record)}, ${request}, ${requestKey},
      (select $greatest(last_position, ${isActive(status) ? (dueAt ?? 0) : 0}) from toolhand_logs where id = ${keys.of(logId)}),
      ${dueTimeOf(record) ?? null},
      ${claim ? encode(claim.claimant) : null}, coalesce($now + ${claim?.ttlMs ?? null}, 0))
    on conflict (id) do nothing`;
  return [orElse('duplicate', insert), ...(requestKey ? [checkRequestNotErased(requestKey)] : [])];
}

export function updateRun(keys: Keys, run: RunRecord, from: RecordStatus): Query {
  const { request = null, ...record } = run;
  const { runId, logId, status } = record;
  const update = sql`
    update toolhand_runs set name = ${encode(runId)}, status = ${status}, managed = ${record.managed ? 1 : 0},
      record = ${JSON.stringify(record)}, request = ${request},
      due_at = ${dueTimeOf(record) ?? null},
      expires_at = case when ${status === 'queued' ? 1 : 0} = 1 then expires_at else 0 end
    where id = ${keys.of(runId)} and log_id = ${keys.of(logId)} and status = ${from}`;
  return orElse('fenced', update);
}

/** The first runs of each status are found apart and then merged, so that an index serves every filter and limit. */
export function findRuns(keys: Keys, filter: RunFilter): Query {
  const { status, userId, logId, agent, after, afterTenant, from, to, allTenants, unheld, limit = Infinity } = filter;
  const { withSideRuns } = filter;
  const isKey = allTenants
    ? `in (select id || ? from (select id from toolhand_tenants union all select '') as marks)`
    : '= ?';
  const statuses = [...new Set(status ?? STATUSES)];
  const order = unheld ? 'order by created_at, ordinal limit ?' : 'order by created_at desc, ordinal desc limit ?';
  const tests = Object.entries({
    'tenant_id = ?': logId === undefined && userId === undefined && !allTenants ? keys.tenant : undefined,
    [withSideRuns ? `(log_id ${isKey} or parent_id ${isKey})` : `log_id ${isKey}`]:
      logId === undefined ? undefined : keys.of(logId),
    [`user_id ${isKey}`]: keys.ofUser(userId) ?? undefined,
    'agent = ?': agent === undefined ? undefined : keyOf(agent),
    [`(created_at, ordinal) ${unheld ? '>' : '<'} (select created_at, ordinal from toolhand_runs where id = ?)`]:
      after === undefined ? undefined : allTenants ? prefixOf(afterTenant) + keyOf(after) : keys.of(after),
    'created_at >= ?': from,
    'created_at < ?': to,
  }).filter(([, value]) => value !== undefined);
  const conditions = [...tests.map(([test]) => test), ...(withSideRuns ? [] : ['parent_id is null'])]
    .map((test) => `and ${test}`)
    .join(' ');
  const isUnheld = `and coalesce(due_at, 0) <= $now and expires_at <= $now
    and (select expires_at from toolhand_logs where id = log_id) <= $now`;
  const ofStatus = `select *, ${TENANT_NAME} from (select record, tenant_id, created_at, ordinal from toolhand_runs
    where status = ? ${conditions} ${unheld ? isUnheld : ''} ${order}) as runs`;
  const values = [...tests.flatMap(([test, value]) => test.match(/\?/g)!.map(() => value!)), finite(limit)];
  return {
    text: `${statuses.map(() => ofStatus).join(' union all ')} ${order}`,
    values: [...statuses.flatMap((one) => [one, ...values]), finite(limit)],
  };
}

/** The index on `due_at` keeps this from reading the runs that are scheduled for later. */
export function findDue({ agents, except = [], waitedMs = 0, limit }: DueFilter): Query {
  const skipped = JSON.stringify(except.map(({ tenantId, logId }) => new Keys(tenantId).of(logId)));
  return {
    text: `
      with moment as (select $now - ? as latest)
      select record, tenant.name as tenant from toolhand_runs as run
      join toolhand_logs as log on log.id = run.log_id left join toolhand_tenants as tenant on tenant.id = run.tenant_id
      where due_at <= (select latest from moment) and run.expires_at <= (select latest from moment)
        and log.expires_at <= (select latest from moment) and (run.tenant_id = '' or tenant.name is not null)
        ${waitedMs ? 'and $greatest(created_at, coalesce(log.updated_at, 0)) <= (select latest from moment)' : ''}
        and not (log_id $among) ${agents ? 'and agent $among' : ''}
      order by due_at, created_at limit ?`,
    values: [waitedMs, skipped, ...(agents ? [JSON.stringify(agents.map(keyOf))] : []), limit],
  };
}

export function dueIn({ rows }: Result): DueRun[] {
  return (rows as readonly { record: string; tenant: string | null }[]).map(({ record, tenant }) => {
    const { runId, logId } = JSON.parse(record) as RunRecord;
    return { runId, logId, tenantId: tenant === null ? undefined : decode(tenant) };
  });
}

export function finite(bound: number): number {
  return Math.min(bound, Number.MAX_SAFE_INTEGER);
}
