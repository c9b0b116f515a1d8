import { newId } from '../core/ids';
import type { RecordStatus } from '../log/run-record';
import type { Hold, LeaseRequest, LineEntry, LogHead, LogRef, Store } from '../log/store';
import { type Batch, type Query, type Result, sql } from './database';
import { delayErasure } from './erasure';
import { decode, encode, Keys } from './keys';
import { insertRun } from './sql-runs';
import { readChanges } from './sql-state';
import { nameTenant } from './sql-tenants';

/*
 * A log's lease and its line of runs. Whoever adds a run first locks the log's row and raises its `last_position`, which
 * follows the store's clock and never goes back. That becomes the run's `created_at`, by which the line is ordered.
 * An `expires_at` of 0 marks a lease or a claim that was released.
 */

/** Creates the log if there is none, and raises its `last_position` for the run that is about to be inserted. */
export function createLog(keys: Keys, { id, userId, sessionId }: LogRef): Query[] {
  const { tenant } = keys;
  const session = sessionId === undefined ? null : JSON.stringify({ id: sessionId, userId });
  const log = sql`
    insert into toolhand_logs as log (id, tenant_id, user_id, session, epoch, holder, expires_at, last_position)
    values (${keys.of(id)}, ${tenant}, ${keys.ofUser(userId)}, ${session}, ${newId()}, '', 0, $now)
    on conflict (id) do update set last_position = $greatest(log.last_position + 0.001, $now)`;
  return [...nameTenant(keys), log];
}

/** Its reads are the head, the events, and then the state's changes. */
export function acquire(keys: Keys, request: LeaseRequest): Batch {
  const { log, ttlMs, create, reserve, takeOver, known, read } = request;
  const [logKey, holder] = [keys.of(log.id), encode(request.holder)];
  const writes = create ? [...delayErasure(keys, log.userId), ...createLog(keys, log)] : [];
  if (reserve) writes.push(...insertRun(keys, reserve.run, { claimant: reserve.claimant, ttlMs }));
  writes.push(sql`
    update toolhand_logs set holder = ${holder}, expires_at = $now + ${ttlMs}
    where id = ${logKey} and (expires_at = 0 or holder = ${holder}
      or (holder = ${takeOver === undefined ? null : encode(takeOver)} and expires_at <= $now))`);
  const events = sql`
    select event from toolhand_events where log_id = ${logKey} and seq >= (
      select case when epoch = ${known?.epoch ?? null} then $greatest(checkpoint, ${known?.seq ?? 0}) else checkpoint end
      from toolhand_logs where id = ${logKey} and holder = ${holder})
    order by seq`;
  return { kind: 'lease', writes, reads: [readHeads([logKey]), events, ...readChanges(keys, read)] };
}

export function release(keys: Keys, logId: string, name: string): Batch {
  const [logKey, holder] = [keys.of(logId), encode(name)];
  const writes = [
    // This locks the row whoever holds it, so that no run joins a log that is about to go.
    sql`update toolhand_logs set expires_at = case when holder = ${holder} then 0 else expires_at end where id = ${logKey}`,
    sql`delete from toolhand_live where log_id = (select id from toolhand_logs where id = ${logKey} and holder = ${holder})`,
    sql`delete from toolhand_runs where log_id = ${logKey} and status = 'reserved' and claimant = ${holder}`,
    sql`update toolhand_runs set expires_at = 0 where log_id = ${logKey} and status = 'queued' and claimant = ${holder}`,
    sql`
      delete from toolhand_logs where id = ${logKey} and seq = 0 and expires_at = 0
        and not exists (select 1 from toolhand_runs where log_id = ${logKey})
        and not exists (select 1 from toolhand_owners where owner = ${`log:${logKey}`})`,
  ];
  return { kind: 'lease', writes };
}

/** Skips locked rows until the next renewal, so that one slow transaction delays no other lease. */
export function renew(holds: Parameters<Store['renew']>[0], ttlMs: number): Batch {
  const logKeys = JSON.stringify(holds.map(({ tenantId, logId }) => new Keys(tenantId).of(logId)));
  const holders = JSON.stringify(holds.map(({ holder }) => encode(holder)));
  const extend = (table: string, rows: string): Query => ({
    text: `update toolhand_${table} set expires_at = $now + ?
      where id in (select id from toolhand_${table} where ${rows} and expires_at > 0 $unlocked)`,
    values: [ttlMs, logKeys, holders],
  });
  const claims = `log_id $among and status in ('reserved', 'queued') and claimant $among`;
  return { kind: 'lease', writes: [extend('logs', 'id $among and holder $among'), extend('runs', claims)] };
}

/** One statement, so that each log and its line are those of one moment. */
export function readHeads(logKeys: readonly string[]): Query {
  return {
    text: `
      select log.id, seq, checkpoint, epoch, holder, log.expires_at, (select $now) as now,
        name, status, due_at, managed, cancelled, followed, claimant, run.expires_at as claim_expires_at
      from toolhand_logs as log left join toolhand_runs as run
        on run.log_id = log.id and status in ('reserved', 'queued', 'running', 'paused')
      where log.id $among order by created_at, ordinal`,
    values: [JSON.stringify(logKeys)],
  };
}

export function readLive(logKey: string, after: number): Query {
  return sql`select position, text from toolhand_live where log_id = ${logKey} and position > ${after} order by position`;
}

type HeadRow = Record<'id' | 'epoch' | 'holder', string> &
  Record<'seq' | 'checkpoint' | 'expires_at' | 'now' | 'claim_expires_at', number> &
  Record<'managed' | 'cancelled' | 'followed', number> &
  Record<'name' | 'claimant', string | null> & { status: RecordStatus; due_at: number | null };

/** The heads that `readHeads` found, by their logs' keys. */
export function headsIn({ rows }: Result): Map<string, LogHead> {
  const heads = new Map<string, LogHead & { line: LineEntry[] }>();
  for (const row of rows as readonly HeadRow[]) {
    const { id, seq, checkpoint, epoch, now, name, status, claimant } = row;
    const holdOf = (expiresAt: number): Hold => (expiresAt > now ? 'held' : expiresAt ? 'lapsed' : 'free');
    if (!heads.has(id))
      heads.set(id, { seq, checkpoint, epoch, lease: holdOf(row.expires_at), holder: decode(row.holder), line: [] });
    if (name === null) continue;
    heads.get(id)!.line.push({
      runId: decode(name),
      status,
      isScheduled: (row.due_at ?? 0) > 0,
      isEarly: (row.due_at ?? 0) > now,
      managed: row.managed > 0,
      cancelled: row.cancelled > 0,
      followed: row.followed > 0,
      claim: holdOf(row.claim_expires_at),
      claimant: claimant === null ? undefined : decode(claimant),
    });
  }
  return heads;
}
