import { ConfigError, StoreError } from '../core/errors';
import type { RunStatus } from '../core/events';
import type {
  Commit,
  CommitOutcome,
  LogHead,
  LogRef,
  Owner,
  RunFilter,
  RunRecord,
  SessionInfo,
  StateEntry,
  Store,
  StoredArtifact,
} from '../log/store';
import { type Database, type Query, sql, type Transaction } from './database';
import { decode, encode, keyOf, ownerKeyOf } from './keys';
import { acquire, commit, deleteLog, deleteUser, saveArtifact } from './writes';

interface StateRow {
  readonly name: string;
  readonly version: string;
  readonly value: string;
}

/** The store on SQLite and on PostgreSQL. */
export class SqlStore implements Store {
  readonly shared: boolean;
  readonly readStateNow?: (owner: Owner, key: string) => StateEntry | undefined;
  private readonly pending = new Set<Promise<unknown>>();

  constructor(private readonly database: Database) {
    this.shared = database.shared;
    if (!database.queryNow) return;
    this.readStateNow = (owner, key) => {
      try {
        const [row] = database.queryNow!(sql`
          select name, version, value from toolhand_state where owner = ${ownerKeyOf(owner)} and id = ${keyOf(key)}`).rows;
        return row ? entryOf(owner, row as StateRow) : undefined;
      } catch (error) {
        throw this.failure(error);
      }
    };
  }

  acquire(log: LogRef, holder: string, ttlMs: number): Promise<LogHead | undefined> {
    return this.transact({ kind: 'lease', steps: () => acquire(log, holder, ttlMs), keep: Boolean });
  }

  async renew(logId: string, holder: string, ttlMs: number): Promise<boolean> {
    // A renewal that arrives after the release must not lock the log again.
    const renewal = sql`
      update toolhand_logs set expires_at = case when expires_at = 0 then 0 else $now + ${ttlMs} end
      where id = ${keyOf(logId)} and holder = ${encode(holder)}`;
    return (await this.watch(this.database.query(renewal))).count > 0;
  }

  async release(logId: string, holder: string): Promise<void> {
    await this.query(
      sql`update toolhand_logs set expires_at = 0 where id = ${keyOf(logId)} and holder = ${encode(holder)}`,
    );
  }

  commit(changes: Commit): Promise<CommitOutcome> {
    return this.transact({ kind: 'write', steps: () => commit(changes), keep: (outcome) => outcome === 'saved' });
  }

  async readEvents(logId: string, from: number, to = Infinity): Promise<string[]> {
    const rows = await this.query<{ event: string }>(sql`
      select event from toolhand_events
      where log_id = ${keyOf(logId)} and seq >= ${from} and seq < ${finite(to)} order by seq`);
    return rows.map(({ event }) => event);
  }

  async getRun(runId: string): Promise<RunRecord | undefined> {
    const [row] = await this.query<{ record: string }>(
      sql`select record from toolhand_runs where id = ${keyOf(runId)}`,
    );
    return row && (JSON.parse(row.record) as RunRecord);
  }

  async listRuns(filter: RunFilter): Promise<RunRecord[]> {
    if (filter.status?.length === 0) return [];
    const rows = await this.query<{ record: string }>(findRuns(filter));
    return rows.map(({ record }) => JSON.parse(record) as RunRecord);
  }

  async requestCancel(runId: string): Promise<void> {
    await this.query(sql`update toolhand_runs set cancelled = 1 where id = ${keyOf(runId)}`);
  }

  async cancelledRuns(): Promise<string[]> {
    const rows = await this.query<{ record: string }>(
      sql`select record from toolhand_runs where cancelled = 1 and status = 'running'`,
    );
    return rows.map(({ record }) => (JSON.parse(record) as RunRecord).runId);
  }

  async listSessions(userId?: string): Promise<SessionInfo[]> {
    const rows = await this.query<{ session: string; title: string | null; updated_at: number }>({
      text: `select session, title, updated_at from toolhand_logs
        where session is not null and seq > 0 ${userId === undefined ? '' : 'and user_id = ?'} order by updated_at desc`,
      values: userId === undefined ? [] : [keyOf(userId)],
    });
    return rows.map((row) => ({
      ...(JSON.parse(row.session) as SessionInfo),
      title: decode(row.title ?? ''),
      updatedAt: Math.floor(row.updated_at),
    }));
  }

  async readState(owners: readonly Owner[]): Promise<StateEntry[]> {
    if (owners.length === 0) return [];
    const byKey = new Map(owners.map((owner) => [ownerKeyOf(owner), owner]));
    const keys = [...byKey.keys()];
    const rows = await this.query<StateRow & { owner: string }>({
      text: `select owner, name, version, value from toolhand_state where owner in (${keys.map(() => '?').join(', ')})`,
      values: keys,
    });
    return rows.map((row) => entryOf(byKey.get(row.owner)!, row));
  }

  saveArtifact(owner: Owner, artifact: Omit<StoredArtifact, 'version'>): Promise<number> {
    return this.transact({ kind: 'write', steps: () => saveArtifact(owner, artifact) });
  }

  async loadArtifact(owner: Owner, name: string, version?: number): Promise<StoredArtifact | undefined> {
    if (version !== undefined && !Number.isSafeInteger(version)) return undefined;
    const [row] = await this.query<{ version: unknown; mime_type: string; data: Uint8Array }>(sql`
      select version, mime_type, data from toolhand_artifacts
      where owner = ${ownerKeyOf(owner)} and id = ${keyOf(name)}
        and version between ${version ?? 0} and ${version ?? Number.MAX_SAFE_INTEGER}
      order by version desc limit 1`);
    return row && { name, version: Number(row.version), mimeType: decode(row.mime_type), data: row.data };
  }

  async listArtifacts(owner: Owner): Promise<string[]> {
    const rows = await this.query<{ name: string }>(
      sql`select distinct name from toolhand_artifacts where owner = ${ownerKeyOf(owner)}`,
    );
    return rows.map(({ name }) => decode(name)).sort();
  }

  async deleteArtifact(owner: Owner, name: string, version: number): Promise<void> {
    await this.query(sql`
      delete from toolhand_artifacts where owner = ${ownerKeyOf(owner)} and id = ${keyOf(name)} and version = ${version}`);
  }

  async deleteLog(logId: string): Promise<void> {
    await this.transact({ kind: 'deletion', steps: () => deleteLog(logId) });
  }

  async deleteUser(userId: string): Promise<void> {
    await this.transact({ kind: 'erasure', steps: () => deleteUser(userId) });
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
function findRuns({ status, userId, logId, limit = Infinity }: RunFilter): Query {
  const statuses = [...new Set(status ?? STATUSES)];
  const newest = 'order by created_at desc, ordinal desc limit ?';
  const ids = Object.entries({ log_id: logId, user_id: userId }).filter(([, id]) => id !== undefined);
  const conditions = ids.map(([column]) => `and ${column} = ?`).join(' ');
  const ofStatus = `select * from (select * from toolhand_runs where status = ? ${conditions} ${newest}) as runs`;
  const values = [...ids.map(([, id]) => keyOf(id!)), finite(limit)];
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
