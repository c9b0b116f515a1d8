import type { Commit } from '../log/store';
import { type Batch, orElse, type Query, sql } from './database';
import { conditionsOf, delayErasure } from './erasure';
import { encode, type Keys } from './keys';
import { createLog } from './sql-line';
import { insertRun, updateRun } from './sql-runs';
import { readChanges, writeState } from './sql-state';
import { nameTenant } from './sql-tenants';
import { writeUsage } from './sql-usage';

/** Every commit locks its rows in one order (erasure, logs, runs, owners, usage), so that no two wait for each other. */
export function commit(keys: Keys, changes: Commit): Batch {
  const { log, guard, unlessCancelled, runs = [], newRuns = [], newLogs = [], state = [], usage, read } = changes;
  const writes = [
    ...newRuns.flatMap(({ userId }) => delayErasure(keys, userId)),
    ...conditionsOf(keys, guard),
    ...(log ? append(keys, log) : state.length || usage ? nameTenant(keys) : []),
    ...newRuns.flatMap(({ logId, userId, sessionId, parent }) =>
      createLog(keys, { id: logId, userId, sessionId: parent ? undefined : sessionId }),
    ),
    ...newLogs.flatMap((first) => append(keys, { ...first, holder: '', seq: 0 })),
  ];
  if (unlessCancelled !== undefined) {
    const unmarked = sql`
      select 1 where not exists (select 1 from toolhand_runs where id = ${keys.of(unlessCancelled)} and cancelled = 1)`;
    writes.push(orElse('cancelled', unmarked));
  }
  for (const { record, from } of runs.toSorted((a, b) => (a.record.runId < b.record.runId ? -1 : 1)))
    writes.push(updateRun(keys, record, from));
  for (const record of newRuns) writes.push(...insertRun(keys, record));
  const owners = [...new Set(state.map(({ owner }) => owner))].sort();
  const stateWrites = owners.flatMap((owner) =>
    writeState(
      keys,
      owner,
      state.filter((write) => write.owner === owner),
    ),
  );
  return { kind: 'write', writes: writes.concat(stateWrites, writeUsage(keys, usage)), reads: readChanges(keys, read) };
}

function append(keys: Keys, log: NonNullable<Commit['log']>): Query[] {
  const { id, holder, seq, events, checkpoint = null, title, ttlMs = null, release } = log;
  const logKey = keys.of(id);
  const advance = sql`
    update toolhand_logs
    set seq = ${seq + events.length}, checkpoint = coalesce(${checkpoint}, checkpoint), updated_at = $now,
      title = coalesce(title, ${title ? encode(title) : null}),
      expires_at = case when expires_at = 0 or ${release ? 1 : 0} = 1 then 0 else coalesce($now + ${ttlMs}, expires_at) end
    where id = ${logKey} and holder = ${encode(holder)} and seq = ${seq}`;
  return [
    orElse('fenced', advance),
    ...events.map(
      (event, index) =>
        sql`insert into toolhand_events (log_id, seq, event) values (${logKey}, ${seq + index}, ${event})`,
    ),
    ...(release ? [sql`delete from toolhand_live where log_id = ${logKey}`] : []),
  ];
}
