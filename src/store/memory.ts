import { newId } from '../core/ids';
import { isActive, RETRY_WINDOW_MS, type RunRecord } from '../log/run-record';
import type {
  Commit,
  CommitOutcome,
  DueFilter,
  DueRun,
  Guard,
  Holding,
  LeaseReply,
  LeaseRequest,
  LiveBatch,
  LogAddress,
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
} from '../log/store';
import { anonymous, DAY_MS, type UsageEntry, type UsageFilter, type UsageSum } from '../log/usage';
import { MemoryArtifacts } from '../state/memory-artifacts';
import { readCursor, writeCursor } from './cursor';
import { headOf, holdOf, isUnheld, type Log, recordOf, type Run, update } from './memory-line';

/** Keeps everything in this process, for as long as the store is referenced. Callers get copies of what is mutable. */
export class MemoryStore extends MemoryArtifacts implements Store {
  readonly shared = false;
  /** In order of last use. */
  private readonly logs = new Map<string, Log>();
  private readonly runs = new Map<string, Run>();
  private readonly tenants = new Map<string, MemoryStore>();
  private commits = 0;
  private lastPosition = 0;
  /** The value of `commits` when each user was erased. The key `undefined` stands for the whole tenant. */
  private readonly erasures = new Map<string | undefined, number>();
  /** When each run that had a `requestKey` was erased, oldest first. */
  private readonly erasedRequests = new Map<string, number>();
  private readonly state = new Map<Owner, Map<string, StateEntry>>();
  private usage: UsageEntry[] = [];

  constructor(
    private readonly root?: MemoryStore,
    private readonly tenantId?: string,
  ) {
    super();
  }

  async acquire(request: LeaseRequest): Promise<LeaseReply | 'duplicate' | 'erased'> {
    const { holder, ttlMs, create, reserve, takeOver, known, read } = request;
    const refusal = reserve && this.refusalOf(reserve.run);
    if (refusal) return refusal;
    const log = create ? this.createLog(request.log) : this.logs.get(request.log.id);
    if (!log) return { events: [], changes: this.changes(read) };
    const expiresAt = Date.now() + ttlMs;
    if (reserve) Object.assign(this.insert(reserve.run), { holder: reserve.claimant, expiresAt });
    const isGranted = !log.expiresAt || log.holder === holder || (log.holder === takeOver && holdOf(log) === 'lapsed');
    if (isGranted) Object.assign(log, { holder, expiresAt });
    const from = Math.max(log.checkpoint, known?.epoch === log.epoch ? known.seq : 0);
    return { head: headOf(log), events: isGranted ? log.events.slice(from) : [], changes: this.changes(read) };
  }

  async release(logId: string, holder: string): Promise<void> {
    const log = this.logs.get(logId);
    if (!log) return;
    if (log.holder === holder) Object.assign(log, { expiresAt: 0, live: undefined });
    for (const run of log.line) {
      if (run.holder !== holder) continue;
      run.expiresAt = 0;
      if (run.record.status !== 'reserved') continue;
      this.runs.delete(run.record.runId);
      log.runs.delete(run);
      log.line.delete(run);
    }
    const owns = this.state.has(`log:${logId}`) || this.artifacts.has(`log:${logId}`);
    if (!log.expiresAt && !log.events.length && !log.runs.size && !owns) this.logs.delete(logId);
  }

  async renew(holds: Parameters<Store['renew']>[0], ttlMs: number): Promise<void> {
    for (const hold of holds) {
      const log = this.logAt(hold);
      for (const held of log ? [log, ...log.line] : []) {
        if (held.holder === hold.holder && held.expiresAt) held.expiresAt = Date.now() + ttlMs;
      }
    }
  }

  async poll(watches: readonly LogWatch[]): ReturnType<Store['poll']> {
    return watches.map((watch) => {
      const log = this.logAt(watch);
      const { liveAfter = Infinity } = watch;
      return log && { ...headOf(log), live: log.live?.filter(({ position }) => position > liveAfter) ?? [] };
    });
  }

  async due({ agents, except = [], waitedMs = 0, limit }: DueFilter): Promise<DueRun[]> {
    const root = this.root ?? this;
    const latest = Date.now() - waitedMs;
    const skipped = new Set(except.map((address) => this.logAt(address)));
    return [[undefined, root] as const, ...root.tenants]
      .flatMap(([tenantId, { runs }]) => [...runs.values()].map((run) => ({ tenantId, ...run })))
      .filter(
        (run) =>
          run.dueAt !== undefined &&
          isUnheld(run, latest) &&
          (!waitedMs || Math.max(run.position, run.log.updatedAt) <= latest),
      )
      .filter(({ log, record }) => !skipped.has(log) && (agents?.includes(record.agent) ?? true))
      .sort((a, b) => a.dueAt! - b.dueAt! || a.position - b.position)
      .slice(0, limit)
      .map(({ tenantId, record: { runId, logId } }) => ({ runId, logId, tenantId }));
  }

  async commit(commit: Commit): Promise<CommitOutcome> {
    const { log: append, guard, unlessCancelled, runs = [], newRuns = [], newLogs = [], state = [], read } = commit;
    const log = append && this.logs.get(append.id);
    if (append && (log?.holder !== append.holder || log.events.length !== append.seq)) return 'fenced';
    if (!this.passes(guard)) return 'fenced';
    if (unlessCancelled !== undefined && this.runs.get(unlessCancelled)?.cancelled) return 'cancelled';
    for (const { record, from } of runs) {
      const stored = this.runs.get(record.runId)?.record;
      if (stored?.status !== from || stored.logId !== record.logId) return 'fenced';
    }
    const refusal = newRuns.map((record) => this.refusalOf(record)).find(Boolean);
    if (refusal) return refusal;
    if (state.some(({ owner, key, expected }) => this.readStateNow(owner, key)?.version !== expected)) return 'stale';

    this.commits++;
    if (log) {
      for (const event of append.events) log.events.push(event);
      log.checkpoint = append.checkpoint ?? log.checkpoint;
      log.title ||= append.title;
      log.updatedAt = Date.now();
      if (append.release) Object.assign(log, { expiresAt: 0, live: undefined });
      if (append.ttlMs !== undefined && log.expiresAt) log.expiresAt = Date.now() + append.ttlMs;
      log.used = this.commits;
      this.logs.delete(append.id);
      this.logs.set(append.id, log);
    }
    for (const { record } of runs) update(this.runs.get(record.runId)!, record);
    for (const record of newRuns) this.insert(record);
    for (const { id, events } of newLogs) for (const event of events) this.logs.get(id)!.events.push(event);
    for (const entry of commit.usage ?? []) this.usage.push(entry);
    for (const { owner, key, value, version } of state) {
      if (value === undefined) this.state.get(owner)?.delete(key);
      else obtain(this.state, owner, () => new Map()).set(key, { owner, key, value, version });
    }
    return this.changes(read);
  }

  async readEvents(logId: string, from: number, to?: number): Promise<string[]> {
    return this.logs.get(logId)?.events.slice(from, to) ?? [];
  }

  async getRun(runId: string): Promise<RunRecord | undefined> {
    const run = this.runs.get(runId);
    return run && recordOf(run);
  }

  async listRuns(filter: RunFilter): ReturnType<Store['listRuns']> {
    const { status, userId, logId, agent, after, from = -Infinity, to = Infinity, allTenants, unheld, limit } = filter;
    const all = this.stores(allTenants).flatMap((store) =>
      (logId === undefined ? [...store.runs.values()] : store.withSideLogs(logId).flatMap(({ runs }) => [...runs]))
        .filter(({ record }) => filter.withSideRuns || !record.parent)
        .map((run) => ({ ...run, tenantId: store.tenantId })),
    );
    all.sort((a, b) => (unheld ? a.position - b.position : b.position - a.position));
    const afterTenant = allTenants ? filter.afterTenant : this.tenantId;
    const last = all.findIndex(({ record, tenantId }) => record.runId === after && tenantId === afterTenant);
    return all
      .slice(after === undefined ? 0 : last + 1 || all.length)
      .filter((run) => run.position >= from && run.position < to && (!unheld || isUnheld(run, Date.now())))
      .filter(({ record }) => status?.includes(record.status) ?? record.status !== 'reserved')
      .filter(({ record }) => (userId ?? record.userId) === record.userId && (agent ?? record.agent) === record.agent)
      .slice(0, limit)
      .map((run) => {
        const { request: _, ...record } = recordOf(run);
        return allTenants ? { ...record, tenantId: run.tenantId } : record;
      });
  }

  async markRuns(runIds: readonly string[], mark: RunMark): Promise<void> {
    for (const run of runIds.flatMap((runId) => this.runs.get(runId) ?? [])) run[mark] = true;
  }

  async listSessions({ userId, limit, after }: SessionFilter = {}): Promise<SessionInfo[]> {
    const [last] = after === undefined ? [Infinity] : readCursor(after);
    return [...this.logs.values()]
      .reverse()
      .filter(
        ({ ref, events }) => ref.sessionId !== undefined && events.length && (userId ?? ref.userId) === ref.userId,
      )
      .filter(({ used }) => used! < last)
      .slice(0, limit)
      .map(({ ref, title = '', updatedAt, used }) => ({
        id: ref.sessionId!,
        userId: ref.userId,
        title,
        updatedAt,
        cursor: writeCursor(used!, ''),
      }));
  }

  async listLogs(userId: string): Promise<LogRef[]> {
    return [...this.logs.values()].flatMap(({ ref }) => (ref.userId === userId ? ref : []));
  }

  async renameLog(logId: string, title: string): Promise<boolean> {
    const log = this.logs.get(logId);
    if (log?.events.length) log.title = title;
    return Boolean(log?.events.length);
  }

  async appendLive(logId: string, holder: string, batch: LiveBatch): Promise<void> {
    const log = this.logs.get(logId);
    if (log?.holder === holder) (log.live ??= []).push(batch);
  }

  async readState(owners: readonly Owner[]): Promise<StateEntry[]> {
    return [...new Set(owners)].flatMap((owner) => [...(this.state.get(owner)?.values() ?? [])]);
  }

  readStateNow(owner: Owner, key: string): StateEntry | undefined {
    return this.state.get(owner)?.get(key);
  }

  async readChanges(cursors: readonly StateCursor[]): Promise<StateChanges[]> {
    return this.changes(cursors);
  }

  override async saveArtifact(owner: Owner, artifact: NewArtifact, guard?: Guard): Promise<number | undefined> {
    return this.passes(guard) ? super.saveArtifact(owner, artifact) : undefined;
  }

  async sumUsage({ from = -Infinity, to = Infinity, userId, allTenants }: UsageFilter): Promise<UsageSum[]> {
    return this.stores(allTenants).flatMap(({ usage, tenantId }) =>
      usage
        .filter((entry) => entry.at >= from && entry.at < to && (userId ?? entry.userId) === entry.userId)
        .map(({ at, ...entry }) => ({ ...entry, tenantId, day: Math.floor(at / DAY_MS) })),
    );
  }

  async deleteLog(logId: string): Promise<void> {
    this.erase(logId);
  }

  async prune(before: number): Promise<Pruned> {
    const pruned = { erased: 0, skipped: 0 };
    for (const store of this.stores(true)) {
      for (const log of store.logs.values()) {
        if (log.ref.parentId || Math.max(log.updatedAt, log.joinedAt ?? 0) >= before) continue;
        const isBusy = store
          .withSideLogs(log.ref.id)
          .flatMap(({ line }) => [...line])
          .some((run) => run.record.status !== 'reserved' || holdOf(run) === 'held');
        const outcome = isBusy || holdOf(log) === 'held' ? 'skipped' : 'erased';
        if (outcome === 'erased') store.erase(log.ref.id);
        pruned[outcome]++;
      }
    }
    return pruned;
  }

  async deleteUser(userId: string): Promise<void> {
    for (const { ref } of this.logs.values()) if (ref.userId === userId) this.erase(ref.id);
    this.state.delete(`credentials:${userId}`);
    this.state.delete(`user:${userId}`);
    this.artifacts.delete(`user:${userId}`);
    this.usage = this.usage.map((entry) => (entry.userId === userId ? anonymous(entry) : entry));
    this.erasures.set(userId, ++this.commits);
  }

  async lastErasure(userId?: string): Promise<number> {
    return this.erasedAt(userId);
  }

  tenant(tenantId: string): Store {
    return obtain((this.root ?? this).tenants, tenantId, () => new MemoryStore(this.root ?? this, tenantId));
  }

  async listTenants(holding?: Holding): Promise<(string | undefined)[]> {
    const hasData = ({ root, logs, state, artifacts, usage }: MemoryStore): boolean =>
      root !== undefined && logs.size + state.size + artifacts.size + usage.length > 0;
    return (this.root ?? this)
      .stores(true)
      .filter((store) => (holding ? store.has(holding) : hasData(store)))
      .map(({ tenantId }) => tenantId);
  }

  async deleteTenant(tenantId: string): Promise<void> {
    const tenant = this.tenant(tenantId) as MemoryStore;
    const { logs, state, artifacts, erasures } = tenant;
    for (const logId of logs.keys()) tenant.erase(logId);
    for (const all of [state, artifacts, erasures]) all.clear();
    tenant.usage = [];
    erasures.set(undefined, ++tenant.commits);
  }

  async close(): Promise<void> {}

  private stores(withTenants: boolean | undefined): MemoryStore[] {
    return withTenants ? [this, ...this.tenants.values()] : [this];
  }

  private has(holding: Holding): boolean {
    if ('logId' in holding) return this.logs.has(holding.logId);
    const { userId } = holding;
    return (
      [...this.logs.values()].some(({ ref }) => ref.userId === userId) ||
      this.usage.some((entry) => entry.userId === userId) ||
      this.state.has(`user:${userId}`) ||
      this.state.has(`credentials:${userId}`) ||
      this.artifacts.has(`user:${userId}`)
    );
  }

  private erasedAt(userId: string | undefined): number {
    return Math.max(this.erasures.get(userId) ?? 0, this.erasures.get(undefined) ?? 0);
  }

  private passes({ logId, holder, erasure }: Guard = {}): boolean {
    if (erasure && this.erasedAt(erasure.userId) > erasure.seen) return false;
    const log = logId === undefined ? undefined : this.logs.get(logId);
    return logId === undefined || (log !== undefined && (holder ?? log.holder) === log.holder);
  }

  private refusalOf({ runId, requestKey = '' }: RunRecord): 'duplicate' | 'erased' | undefined {
    if (this.runs.has(runId)) return 'duplicate';
    return isRecent(this.erasedRequests.get(requestKey) ?? -Infinity) ? 'erased' : undefined;
  }

  private withSideLogs(logId: string): Log[] {
    const log = this.logs.get(logId);
    return log ? [log, ...(log.sides ?? [])] : [];
  }

  private erase(logId: string): void {
    for (const [requestKey, erasedAt] of this.erasedRequests) {
      if (isRecent(erasedAt)) break;
      this.erasedRequests.delete(requestKey);
    }
    for (const { ref, runs } of this.withSideLogs(logId)) {
      for (const { record, position } of runs) {
        this.runs.delete(record.runId);
        if (record.requestKey && isRecent(position)) this.erasedRequests.set(record.requestKey, Date.now());
      }
      this.logs.delete(ref.id);
    }
    this.state.delete(`log:${logId}`);
    this.artifacts.delete(`log:${logId}`);
    this.commits++;
  }

  private logAt({ tenantId, logId }: LogAddress): Log | undefined {
    const root = this.root ?? this;
    return (tenantId === undefined ? root : root.tenants.get(tenantId))?.logs.get(logId);
  }

  private createLog(ref: LogRef): Log {
    return obtain(this.logs, ref.id, () => ({
      ref,
      epoch: newId(),
      events: [],
      runs: new Set(),
      line: new Set(),
      checkpoint: 0,
      expiresAt: 0,
      updatedAt: 0,
    }));
  }

  private insert(record: RunRecord): Run {
    const { runId, logId, userId, sessionId, status, dueAt = 0, parent } = record;
    const log = this.createLog({
      id: logId,
      userId,
      sessionId: parent ? undefined : sessionId,
      parentId: parent?.logId,
    });
    if (parent) (this.logs.get(parent.logId)!.sides ??= []).push(log);
    const root = this.root ?? this;
    log.joinedAt = root.lastPosition = Math.max(root.lastPosition + 0.001, Date.now());
    const run: Run = {
      log,
      record,
      json: '',
      position: Math.max(log.joinedAt, isActive(status) ? dueAt : 0),
      expiresAt: 0,
    };
    update(run, record);
    this.runs.set(runId, run);
    log.runs.add(run);
    return run;
  }

  private changes(cursors: readonly StateCursor[] = []): StateChanges[] {
    const at = { epoch: '', revision: this.commits };
    return cursors.map(({ owner }) => ({ entries: [...(this.state.get(owner)?.values() ?? [])], at }));
  }
}

function isRecent(time: number): boolean {
  return time > Date.now() - RETRY_WINDOW_MS;
}

function obtain<Key, Value>(map: Map<Key, Value>, key: Key, create: () => NoInfer<Value>): Value {
  if (!map.has(key)) map.set(key, create());
  return map.get(key)!;
}
