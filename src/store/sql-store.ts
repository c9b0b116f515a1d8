import { ConfigError, StoreError } from '../core/errors';
import { GRACE_MS, settlesWithin } from '../log/store-timeout';
import type { RunRecord } from '../log/run-record';
import type {
  ByteRange,
  Commit,
  CommitOutcome,
  DueFilter,
  DueRun,
  Guard,
  Holding,
  LeaseRequest,
  LiveBatch,
  LogRef,
  LogWatch,
  NewArtifact,
  Owner,
  Pruned,
  RunFilter,
  RunMark,
  SessionFilter,
  SessionInfo,
  StateChanges,
  StateCursor,
  StateEntry,
  Store,
  StoredArtifact,
  Wait,
} from '../log/store';
import type { UsageFilter, UsageSum } from '../log/usage';
import { readCursor, writeCursor } from './cursor';
import { type Batch, type Database, perform, type Query, type Result, sql, type Steps } from './database';
import {
  conditionsOf,
  deleteLog,
  deleteTenant,
  deleteUser,
  findOld,
  forgetOldErasures,
  lastErasure,
  prune,
} from './erasure';
import { decode, encode, keyOf, Keys } from './keys';
import { deleteArtifact, loadArtifact, saveArtifact } from './sql-artifacts';
import { acquire, headsIn, readHeads, readLive, release, renew } from './sql-line';
import { dueIn, findDue, findRuns, finite } from './sql-runs';
import { changesIn, entryOf, readChanges, type StateRow } from './sql-state';
import { findTenants, nameTenant, tenantIdIn, type TenantRow } from './sql-tenants';
import { sumsIn, sumUsage } from './sql-usage';
import { commit } from './writes';

/** How many logs one transaction prunes. SQLite rewrites its file after each, so it takes more. */
const PRUNED_AT_ONCE = { shared: 1000, local: 50_000 };

/** The operations in flight on one database, shared by all tenants' stores. */
interface InFlight {
  readonly pending: Set<Promise<unknown>>;
  /** Aborted, and replaced, by `close`. */
  wait: { aborted: boolean };
  isClosed?: boolean;
}

/** The store on SQLite and on PostgreSQL. */
export class SqlStore implements Store {
  readonly shared: boolean;
  readonly readStateNow?: (owner: Owner, key: string) => StateEntry | undefined;

  constructor(
    private readonly database: Database,
    private readonly keys = new Keys(),
    private readonly inFlight: InFlight = { pending: new Set(), wait: { aborted: false } },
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

  async acquire(request: LeaseRequest, wait?: Wait): ReturnType<Store['acquire']> {
    const results = await this.batch(acquire(this.keys, request), wait);
    if (typeof results === 'string') return results as 'duplicate' | 'erased';
    const [heads, events, ...changes] = results;
    return {
      head: headsIn(heads!).get(this.keys.of(request.log.id)),
      events: (events!.rows as { event: string }[]).map(({ event }) => event),
      changes: changesIn(request.read, changes),
    };
  }

  async release(logId: string, holder: string): Promise<void> {
    await this.batch(release(this.keys, logId, holder));
  }

  async renew(holds: Parameters<Store['renew']>[0], ttlMs: number): Promise<void> {
    await this.batch(renew(holds, ttlMs));
  }

  async poll(watches: readonly LogWatch[]): ReturnType<Store['poll']> {
    const logKeys = watches.map(({ tenantId, logId }) => new Keys(tenantId).of(logId));
    const followed = watches.flatMap(({ liveAfter }, index) =>
      liveAfter === undefined ? [] : readLive(logKeys[index]!, liveAfter),
    );
    const [result, ...batches] = await this.read([readHeads(logKeys), ...followed]);
    const heads = headsIn(result!);
    let next = 0;
    return watches.map(({ liveAfter }, index) => {
      const rows = (liveAfter === undefined ? [] : batches[next++]!.rows) as readonly LiveBatch[];
      const head = heads.get(logKeys[index]!);
      return head && { ...head, live: rows.map(({ position, text }) => ({ position, text })) };
    });
  }

  async due(filter: DueFilter): Promise<DueRun[]> {
    return dueIn(await this.run(findDue(filter)));
  }

  async commit(changes: Commit, wait?: Wait): Promise<CommitOutcome> {
    const results = await this.batch(commit(this.keys, changes), wait);
    return typeof results === 'string' ? results : changesIn(changes.read, results);
  }

  async readEvents(logId: string, from: number, to = Infinity): Promise<string[]> {
    const rows = await this.query<{ event: string }>(sql`
      select event from toolhand_events
      where log_id = ${this.keys.of(logId)} and seq >= ${from} and seq < ${finite(to)} order by seq`);
    return rows.map(({ event }) => event);
  }

  async getRun(runId: string): Promise<RunRecord | undefined> {
    const [row] = await this.query<{ record: string; request: string | null }>(
      sql`select record, request from toolhand_runs where id = ${this.keys.of(runId)}`,
    );
    return row && { ...(JSON.parse(row.record) as RunRecord), ...(row.request !== null && { request: row.request }) };
  }

  async listRuns(filter: RunFilter): ReturnType<Store['listRuns']> {
    if (filter.status?.length === 0) return [];
    const rows = await this.query<TenantRow & { record: string }>(findRuns(this.keys, filter));
    return rows.map((row) => ({
      ...(JSON.parse(row.record) as RunRecord),
      ...(filter.allTenants && { tenantId: tenantIdIn(row) }),
    }));
  }

  async markRuns(runIds: readonly string[], mark: RunMark): Promise<void> {
    const column = mark === 'cancelled' ? 'cancelled' : 'followed';
    const ids = JSON.stringify(runIds.map((runId) => this.keys.of(runId)));
    await this.query({ text: `update toolhand_runs set ${column} = 1 where id $among`, values: [ids] });
  }

  async listSessions({ userId, limit = Infinity, after }: SessionFilter = {}): Promise<SessionInfo[]> {
    const [time, id] = after === undefined ? [Infinity, ''] : readCursor(after);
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

  async listLogs(userId: string): Promise<LogRef[]> {
    // A log's own row has only a digest of a long id.
    const rows = await this.query<{ record: string }>(sql`
      select record from toolhand_runs where ordinal in
        (select min(ordinal) from toolhand_runs where user_id = ${this.keys.of(userId)} group by log_id)
      order by ordinal`);
    return rows.map(({ record }) => {
      const { logId, sessionId } = JSON.parse(record) as RunRecord;
      return { id: logId, userId, sessionId };
    });
  }

  async renameLog(logId: string, title: string): Promise<boolean> {
    const renaming = sql`update toolhand_logs set title = ${encode(title)} where id = ${this.keys.of(logId)} and seq > 0`;
    return (await this.run(renaming)).count > 0;
  }

  async appendLive(logId: string, holder: string, { position, text }: LiveBatch): Promise<void> {
    const insert = sql`
      insert into toolhand_live (log_id, position, text) values (${this.keys.of(logId)}, ${position}, ${text})
      on conflict do nothing`;
    await this.batch({ kind: 'lease', writes: [...conditionsOf(this.keys, { logId, holder }), insert] });
  }

  async readState(owners: readonly Owner[]): Promise<StateEntry[]> {
    const changes = await this.readChanges([...new Set(owners)].map((owner) => ({ owner })));
    return changes.flatMap(({ entries }) => entries);
  }

  async readChanges(cursors: readonly StateCursor[]): Promise<StateChanges[]> {
    return changesIn(cursors, await this.read(readChanges(this.keys, cursors)));
  }

  saveArtifact(owner: Owner, artifact: NewArtifact, guard?: Guard, wait?: Wait): Promise<number | undefined> {
    return this.transact(() => saveArtifact(this.keys, owner, artifact, guard), wait);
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
    return this.transact(() => deleteArtifact(this.keys, owner, name, version));
  }

  async sumUsage(filter: UsageFilter): Promise<UsageSum[]> {
    return sumsIn(await this.run(sumUsage(this.keys, filter)));
  }

  async deleteLog(logId: string): Promise<void> {
    // Unlike a write, a read creates no database.
    if ((await this.run(sql`select 1`)).count) await this.erase(() => deleteLog(this.keys, logId));
  }

  async prune(before: number): Promise<Pruned> {
    const limit = PRUNED_AT_ONCE[this.shared ? 'shared' : 'local'];
    let [found, erased] = [0, 0];
    for (let after = ''; ;) {
      const page = (await this.query<{ id: string }>(findOld(this.keys, before, after, limit))).map(({ id }) => id);
      if (!page.length) return { erased, skipped: found - erased };
      // The steps may be run more than once, and the last time counts.
      let count = 0;
      await this.erase(function* () {
        count = yield* prune(page, before);
      });
      found += page.length;
      erased += count;
      after = page.at(-1)!;
    }
  }

  deleteUser(userId: string): Promise<void> {
    return this.erase(() => deleteUser(this.keys, userId));
  }

  async lastErasure(userId?: string): Promise<number> {
    const [last] = await this.query<{ at: number | null }>(lastErasure(this.keys, userId));
    return last?.at ?? 0;
  }

  tenant(tenantId: string): Store {
    return new SqlStore(this.database, new Keys(tenantId), this.inFlight);
  }

  async listTenants(holding?: Holding): Promise<(string | undefined)[]> {
    return (await this.query<TenantRow>(findTenants(holding))).map(tenantIdIn);
  }

  async nameTenants(tenantIds: readonly string[]): Promise<void> {
    for (const id of tenantIds) await this.batch({ kind: 'write', writes: nameTenant(new Keys(id)) });
  }

  deleteTenant(tenantId: string): Promise<void> {
    return this.erase(() => deleteTenant(new Keys(tenantId)));
  }

  /** Lets what is under way finish first, but does not wait out a lock or an outage. */
  async close(): Promise<void> {
    const { inFlight } = this;
    const drain = async (): Promise<void> => {
      while (inFlight.pending.size > 0) await Promise.allSettled(inFlight.pending);
    };
    if (inFlight.pending.size > 0) await settlesWithin(drain(), GRACE_MS);
    inFlight.wait.aborted = true;
    inFlight.wait = { aborted: false };
    const closing = this.track(this.database.close());
    inFlight.isClosed = true;
    await closing;
  }

  get isClosed(): boolean {
    return this.inFlight.isClosed === true;
  }

  private run(query: Query): Promise<Result> {
    return this.track(this.database.query(query, this.inFlight.wait));
  }

  private async query<Row>(query: Query): Promise<readonly Row[]> {
    return (await this.run(query)).rows as readonly Row[];
  }

  private read(queries: readonly Query[]): Promise<readonly Result[]> {
    return this.track(this.database.read(queries, this.inFlight.wait));
  }

  private batch(batch: Batch, caller?: Wait): ReturnType<Database['batch']> {
    return this.track(this.database.batch(batch, this.waitOf(caller)));
  }

  private transact<T>(steps: () => Steps<T>, caller?: Wait): Promise<T> {
    return this.track(this.database.transact({ kind: 'write', steps }, this.waitOf(caller)));
  }

  /** Aborts when the caller's wait does, or the store closes. */
  private waitOf(caller: Wait | undefined): Wait {
    const { wait } = this.inFlight;
    if (!caller) return wait;
    return {
      get aborted() {
        return wait.aborted || caller.aborted;
      },
    };
  }

  private erase(steps: () => Steps<void>): Promise<void> {
    const { database, inFlight } = this;
    const { wait } = inFlight;
    return this.track(database.query(forgetOldErasures(), wait).then(() => database.erase(steps, wait)));
  }

  private async track<T>(operation: Promise<T>): Promise<T> {
    this.inFlight.isClosed = false;
    this.inFlight.pending.add(operation);
    try {
      return await operation;
    } catch (error) {
      throw this.failure(error);
    } finally {
      this.inFlight.pending.delete(operation);
    }
  }

  private failure(error: unknown): Error {
    return error instanceof ConfigError ? error : new StoreError(this.database.explain(error), { cause: error });
  }
}
