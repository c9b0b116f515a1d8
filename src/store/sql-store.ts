import { ConfigError, StoreError } from '../core/errors';
import type { RunStatus } from '../core/events';
import { GRACE_MS, settlesWithin } from '../log/store-timeout';
import type {
  ByteRange,
  Guard,
  NewArtifact,
  StateChanges,
  Wait,
  Commit,
  CommitOutcome,
  LiveBatch,
  LogHead,
  LogRef,
  Owner,
  RunFilter,
  RunMark,
  RunRecord,
  SessionFilter,
  SessionInfo,
  StateEntry,
  Store,
  StoredArtifact,
} from '../log/store';
import { readCursor, writeCursor } from './cursor';
import { type Database, perform, type Query, type Result, sql, type Steps, type Transaction } from './database';
import { deleteLog, deleteTenant, deleteUser, forgetOldErasures, lastErasure } from './erasure';
import { decode, encode, keyOf, Keys } from './keys';
import { deleteArtifact, loadArtifact, saveArtifact } from './sql-artifacts';
import { entryOf, readChanges, type StateRow } from './sql-state';
import { acquire, appendLive, commit } from './writes';

/** What the stores of all tenants have under way on one database. */
interface Traffic {
  readonly pending: Set<Promise<unknown>>;
  /** Aborted, and replaced, by `close`. */
  wait: { aborted: boolean };
}

/** The store on SQLite and on PostgreSQL. */
export class SqlStore implements Store {
  readonly shared: boolean;
  readonly readStateNow?: (owner: Owner, key: string) => StateEntry | undefined;

  constructor(
    private readonly database: Database,
    private readonly keys = new Keys(),
    private readonly traffic: Traffic = { pending: new Set(), wait: { aborted: false } },
  ) {
    this.shared = database.shared;
    if (!database.queryNow) return;
    this.readStateNow = (owner, key) => {
      try {
        const [row] = database.queryNow!(sql`
          select name, version, value from toolhand_state where owner = ${this.keys.ofOwner(owner)} and id = ${keyOf(key)}`).rows;
        return row ? entryOf(owner, row as StateRow) : undefined;
      } catch (error) {
        throw this.failure(error);
      }
    };
  }

  acquire(log: LogRef, holder: string, ttlMs: number, wait?: Wait): Promise<LogHead | undefined> {
    return this.transact({ kind: 'lease', steps: () => acquire(this.keys, log, holder, ttlMs), keep: Boolean }, wait);
  }

  async renew(logId: string, holder: string, ttlMs: number): Promise<boolean> {
    // A renewal that arrives after the release must not lock the log again.
    const renewal = sql`
      update toolhand_logs set expires_at = case when expires_at = 0 then 0 else $now + ${ttlMs} end
      where id = ${this.keys.of(logId)} and holder = ${encode(holder)}`;
    return (await this.run(renewal)).count > 0;
  }

  async release(logId: string, holder: string): Promise<void> {
    await this.query(
      sql`update toolhand_logs set expires_at = 0 where id = ${this.keys.of(logId)} and holder = ${encode(holder)}`,
    );
  }

  commit(changes: Commit, wait?: Wait): Promise<CommitOutcome> {
    return this.transact(
      {
        kind: 'write',
        steps: () => commit(this.keys, changes),
        keep: (outcome) => outcome === 'saved',
      },
      wait,
    );
  }

  async readEvents(logId: string, from: number, to = Infinity): Promise<string[]> {
    const rows = await this.query<{ event: string }>(sql`
      select event from toolhand_events
      where log_id = ${this.keys.of(logId)} and seq >= ${from} and seq < ${finite(to)} order by seq`);
    return rows.map(({ event }) => event);
  }

  async getRun(runId: string): Promise<RunRecord | undefined> {
    const [row] = await this.query<{ record: string }>(
      sql`select record from toolhand_runs where id = ${this.keys.of(runId)}`,
    );
    return row && (JSON.parse(row.record) as RunRecord);
  }

  async listRuns(filter: RunFilter): Promise<RunRecord[]> {
    if (filter.status?.length === 0) return [];
    const rows = await this.query<{ record: string }>(findRuns(this.keys, filter));
    return rows.map(({ record }) => JSON.parse(record) as RunRecord);
  }

  async markRun(runId: string, mark: RunMark): Promise<void> {
    const column = mark === 'cancelled' ? 'cancelled' : 'followed';
    await this.query({ text: `update toolhand_runs set ${column} = 1 where id = ?`, values: [this.keys.of(runId)] });
  }

  async markedRuns(): ReturnType<Store['markedRuns']> {
    const rows = await this.query<{ record: string } & Record<RunMark, number>>(sql`
      select record, cancelled, followed from toolhand_runs
      where tenant_id = ${this.keys.tenant} and cancelled + followed > 0 and status = 'running'`);
    return rows.map(({ record, cancelled, followed }) => ({
      runId: (JSON.parse(record) as RunRecord).runId,
      cancelled: cancelled > 0,
      followed: followed > 0,
    }));
  }

  async listSessions({ userId, limit = Infinity, after, before = Infinity }: SessionFilter = {}): Promise<
    SessionInfo[]
  > {
    const [time, id] = after === undefined ? [before, ''] : readCursor(after);
    const rows = await this.query<{ id: string; session: string; title: string | null; updated_at: number }>({
      text: `select id, session, title, updated_at from toolhand_logs
        where session is not null and seq > 0 and tenant_id = ? ${userId === undefined ? '' : 'and user_id = ?'}
          and (updated_at, id) < (?, ?)
        order by updated_at desc, id desc limit ?`,
      values: [
        this.keys.tenant,
        ...(userId === undefined ? [] : [this.keys.of(userId)]),
        finite(time),
        id,
        finite(limit),
      ],
    });
    return rows.map((row) => ({
      ...(JSON.parse(row.session) as SessionInfo),
      title: decode(row.title ?? ''),
      updatedAt: Math.floor(row.updated_at),
      cursor: writeCursor(row.updated_at, row.id),
    }));
  }

  async renameLog(logId: string, title: string): Promise<boolean> {
    const renaming = sql`update toolhand_logs set title = ${encode(title)} where id = ${this.keys.of(logId)} and seq > 0`;
    return (await this.run(renaming)).count > 0;
  }

  async readHead(logId: string): ReturnType<Store['readHead']> {
    const [row] = await this.query<{ seq: unknown; held: unknown }>(
      sql`select seq, expires_at > $now as held from toolhand_logs where id = ${this.keys.of(logId)}`,
    );
    return row && { seq: Number(row.seq), held: Boolean(row.held) };
  }

  appendLive(logId: string, holder: string, batch: LiveBatch): Promise<void> {
    return this.transact({ kind: 'lease', steps: () => appendLive(this.keys, logId, holder, batch) });
  }

  async readLive(logId: string, after: number): Promise<LiveBatch[]> {
    const rows = await this.query<LiveBatch>(sql`
      select position, text from toolhand_live
      where log_id = ${this.keys.of(logId)} and position > ${after} order by position`);
    return rows.map(({ position, text }) => ({ position, text }));
  }

  async clearLive(logId: string): Promise<void> {
    await this.query(sql`delete from toolhand_live where log_id = ${this.keys.of(logId)}`);
  }

  async readState(owners: readonly Owner[]): Promise<StateEntry[]> {
    if (owners.length === 0) return [];
    const byKey = new Map(owners.map((owner) => [this.keys.ofOwner(owner), owner]));
    const keys = [...byKey.keys()];
    const rows = await this.query<StateRow & { owner: string }>({
      text: `select owner, name, version, value from toolhand_state where owner in (${keys.map(() => '?').join(', ')})`,
      values: keys,
    });
    return rows.map((row) => entryOf(byKey.get(row.owner)!, row));
  }

  readChanges(owner: Owner, cursor?: string): Promise<StateChanges> {
    return perform(readChanges(this.keys, owner, cursor), (query) => this.run(query));
  }

  saveArtifact(owner: Owner, artifact: NewArtifact, guard?: Guard, wait?: Wait): Promise<number | undefined> {
    return this.transact({ kind: 'write', steps: () => saveArtifact(this.keys, owner, artifact, guard) }, wait);
  }

  loadArtifact(owner: Owner, name: string, version?: number, range?: ByteRange): Promise<StoredArtifact | undefined> {
    return perform(loadArtifact(this.keys, owner, name, version, range), (query) => this.run(query));
  }

  async listArtifacts(owner: Owner): Promise<string[]> {
    const rows = await this.query<{ name: string }>(
      sql`select distinct name from toolhand_artifacts where owner = ${this.keys.ofOwner(owner)}`,
    );
    return rows.map(({ name }) => decode(name)).sort();
  }

  deleteArtifact(owner: Owner, name: string, version: number): Promise<void> {
    return this.transact({ kind: 'write', steps: () => deleteArtifact(this.keys, owner, name, version) });
  }

  async deleteLog(logId: string): Promise<void> {
    // Unlike a write, a read creates no database.
    if ((await this.run(sql`select 1`)).count) await this.erase(() => deleteLog(this.keys, logId));
  }

  deleteUser(userId: string): Promise<void> {
    return this.erase(() => deleteUser(this.keys, userId));
  }

  async lastErasure(userId?: string): Promise<number> {
    const [last] = await this.query<{ at: number | null }>(lastErasure(this.keys, userId));
    return last?.at ?? 0;
  }

  tenant(tenantId: string): Store {
    return new SqlStore(this.database, new Keys(tenantId), this.traffic);
  }

  deleteTenant(tenantId: string): Promise<void> {
    return this.erase(() => deleteTenant(new Keys(tenantId)));
  }

  /** Lets what is under way finish first, but does not wait out a lock or an outage. */
  async close(): Promise<void> {
    const { traffic } = this;
    const drain = async (): Promise<void> => {
      while (traffic.pending.size > 0) await Promise.allSettled(traffic.pending);
    };
    if (traffic.pending.size > 0) await settlesWithin(drain(), GRACE_MS);
    traffic.wait.aborted = true;
    traffic.wait = { aborted: false };
    await this.watch(this.database.close());
  }

  private run(query: Query): Promise<Result> {
    return this.watch(this.database.query(query, this.traffic.wait));
  }

  private async query<Row>(query: Query): Promise<readonly Row[]> {
    return (await this.run(query)).rows as readonly Row[];
  }

  private transact<T>(transaction: Transaction<T>, caller?: Wait): Promise<T> {
    const { wait } = this.traffic;
    const either = caller && {
      get aborted() {
        return wait.aborted || caller.aborted;
      },
    };
    return this.watch(this.database.transact(transaction, either ?? wait));
  }

  private erase(steps: () => Steps<void>): Promise<void> {
    const { database, traffic } = this;
    const { wait } = traffic;
    return this.watch(database.query(forgetOldErasures(), wait).then(() => database.erase(steps, wait)));
  }

  private async watch<T>(operation: Promise<T>): Promise<T> {
    this.traffic.pending.add(operation);
    try {
      return await operation;
    } catch (error) {
      throw this.failure(error);
    } finally {
      this.traffic.pending.delete(operation);
    }
  }

  private failure(error: unknown): Error {
    return error instanceof ConfigError ? error : new StoreError(this.database.explain(error), { cause: error });
  }
}

const STATUSES = Object.keys({ queued: 0, running: 0, paused: 0, done: 0, failed: 0 } satisfies Record<RunStatus, 0>);

/** The newest runs of each status are found apart and then merged, so that an index serves every filter and limit. */
function findRuns(keys: Keys, { status, userId, logId, agent, after, limit = Infinity }: RunFilter): Query {
  const statuses = [...new Set(status ?? STATUSES)];
  const newest = 'order by created_at desc, ordinal desc limit ?';
  const tests = Object.entries({
    'tenant_id = ?': logId === undefined && userId === undefined ? keys.tenant : undefined,
    'log_id = ?': logId === undefined ? undefined : keys.of(logId),
    'user_id = ?': keys.ofUser(userId) ?? undefined,
    'agent = ?': agent === undefined ? undefined : keyOf(agent),
    '(created_at, ordinal) < (select created_at, ordinal from toolhand_runs where id = ?)':
      after === undefined ? undefined : keys.of(after),
  }).filter(([, value]) => value !== undefined);
  const conditions = tests.map(([test]) => `and ${test}`).join(' ');
  const ofStatus = `select * from (select * from toolhand_runs where status = ? ${conditions} ${newest}) as runs`;
  const values = [...tests.map(([, value]) => value!), finite(limit)];
  return {
    text: `${statuses.map(() => ofStatus).join(' union all ')} ${newest}`,
    values: [...statuses.flatMap((one) => [one, ...values]), finite(limit)],
  };
}

function finite(bound: number): number {
  return Math.min(bound, Number.MAX_SAFE_INTEGER);
}
