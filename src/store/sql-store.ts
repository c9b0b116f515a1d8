import { ConfigError, StoreError } from '../core/errors';
import type { RunStatus } from '../core/events';
import type {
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
import { type Database, type Query, sql, type Transaction } from './database';
import { decode, encode, keyOf, Keys } from './keys';
import { acquire, commit, deleteLog, deleteTenant, deleteUser, saveArtifact } from './writes';

interface StateRow {
  readonly name: string;
  readonly version: string;
  readonly value: string;
}

/** The store on SQLite and on PostgreSQL. */
export class SqlStore implements Store {
  readonly shared: boolean;
  readonly readStateNow?: (owner: Owner, key: string) => StateEntry | undefined;

  constructor(
    private readonly database: Database,
    private readonly keys = new Keys(),
    private readonly pending = new Set<Promise<unknown>>(),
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

  acquire(log: LogRef, holder: string, ttlMs: number): Promise<LogHead | undefined> {
    return this.transact({ kind: 'lease', steps: () => acquire(this.keys, log, holder, ttlMs), keep: Boolean });
  }

  async renew(logId: string, holder: string, ttlMs: number): Promise<boolean> {
    // A renewal that arrives after the release must not lock the log again.
    const renewal = sql`
      update toolhand_logs set expires_at = case when expires_at = 0 then 0 else $now + ${ttlMs} end
      where id = ${this.keys.of(logId)} and holder = ${encode(holder)}`;
    return (await this.watch(this.database.query(renewal))).count > 0;
  }

  async release(logId: string, holder: string): Promise<void> {
    await this.query(
      sql`update toolhand_logs set expires_at = 0 where id = ${this.keys.of(logId)} and holder = ${encode(holder)}`,
    );
  }

  commit(changes: Commit): Promise<CommitOutcome> {
    return this.transact({
      kind: 'write',
      steps: () => commit(this.keys, changes),
      keep: (outcome) => outcome === 'saved',
    });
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
    return (await this.watch(this.database.query(renaming))).count > 0;
  }

  async readHead(logId: string): ReturnType<Store['readHead']> {
    const [row] = await this.query<{ seq: unknown; held: unknown }>(
      sql`select seq, expires_at > $now as held from toolhand_logs where id = ${this.keys.of(logId)}`,
    );
    return row && { seq: Number(row.seq), held: Boolean(row.held) };
  }

  async appendLive(logId: string, holder: string, { position, text }: LiveBatch): Promise<void> {
    await this.query(sql`
      insert into toolhand_live (log_id, position, text)
      select id, ${position}, ${text} from toolhand_logs where id = ${this.keys.of(logId)} and holder = ${encode(holder)}
      on conflict do nothing`);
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

  saveArtifact(owner: Owner, artifact: Omit<StoredArtifact, 'version'>): Promise<number> {
    return this.transact({ kind: 'write', steps: () => saveArtifact(this.keys, owner, artifact) });
  }

  async loadArtifact(owner: Owner, name: string, version?: number): Promise<StoredArtifact | undefined> {
    if (version !== undefined && !Number.isSafeInteger(version)) return undefined;
    const [row] = await this.query<{ version: unknown; mime_type: string; data: Uint8Array }>(sql`
      select version, mime_type, data from toolhand_artifacts
      where owner = ${this.keys.ofOwner(owner)} and id = ${keyOf(name)}
        and version between ${version ?? 0} and ${version ?? Number.MAX_SAFE_INTEGER}
      order by version desc limit 1`);
    return row && { name, version: Number(row.version), mimeType: decode(row.mime_type), data: row.data };
  }

  async listArtifacts(owner: Owner): Promise<string[]> {
    const rows = await this.query<{ name: string }>(
      sql`select distinct name from toolhand_artifacts where owner = ${this.keys.ofOwner(owner)}`,
    );
    return rows.map(({ name }) => decode(name)).sort();
  }

  async deleteArtifact(owner: Owner, name: string, version: number): Promise<void> {
    await this.query(sql`
      delete from toolhand_artifacts where owner = ${this.keys.ofOwner(owner)} and id = ${keyOf(name)} and version = ${version}`);
  }

  async deleteLog(logId: string): Promise<void> {
    await this.transact({ kind: 'deletion', steps: () => deleteLog(this.keys, logId) });
  }

  async deleteUser(userId: string): Promise<void> {
    await this.transact({ kind: 'erasure', steps: () => deleteUser(this.keys, userId) });
  }

  tenant(tenantId: string): Store {
    return new SqlStore(this.database, new Keys(tenantId), this.pending);
  }

  async deleteTenant(tenantId: string): Promise<void> {
    await this.transact({ kind: 'erasure', steps: () => deleteTenant(new Keys(tenantId)) });
  }

  /** Lets what is under way finish first. */
  async close(): Promise<void> {
    while (this.pending.size > 0) await Promise.allSettled(this.pending);
    await this.watch(this.database.close());
  }

  private async query<Row>(query: Query): Promise<readonly Row[]> {
    return (await this.watch(this.database.query(query))).rows as readonly Row[];
  }

  private transact<T>(transaction: Transaction<T>): Promise<T> {
    return this.watch(this.database.transact(transaction));
  }

  private async watch<T>(operation: Promise<T>): Promise<T> {
    this.pending.add(operation);
    try {
      return await operation;
    } catch (error) {
      throw this.failure(error);
    } finally {
      this.pending.delete(operation);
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

function entryOf(owner: Owner, { name, version, value }: StateRow): StateEntry {
  return { owner, key: decode(name), value, version: decode(version) };
}

function finite(bound: number): number {
  return Math.min(bound, Number.MAX_SAFE_INTEGER);
}
