import type {
  Guard,
  NewArtifact,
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
} from '../log/store';
import { MemoryArtifacts } from '../state/memory-artifacts';
import { readCursor, writeCursor } from './cursor';

interface Log {
  readonly ref: LogRef;
  readonly events: string[];
  checkpoint: number;
  title?: string;
  live?: LiveBatch[];
  /** Counts up with each commit to any log. */
  used?: number;
  holder?: string;
  expiresAt: number;
  updatedAt: number;
}

/** Keeps everything in this process, for as long as the store is referenced. Callers get copies of what is mutable. */
export class MemoryStore extends MemoryArtifacts implements Store {
  readonly shared = false;
  /** In order of last use. */
  private readonly logs = new Map<string, Log>();
  private readonly runs = new Map<string, RunRecord>();
  private readonly marks = new Map<string, Set<RunMark>>();
  private readonly tenants = new Map<string, MemoryStore>();
  private commits = 0;
  /** When each user was erased, and under `undefined` the tenant, in the count of `commits`. */
  private readonly erasures = new Map<string | undefined, number>();
  private readonly state = new Map<Owner, Map<string, StateEntry>>();

  async acquire(ref: LogRef, holder: string, ttlMs: number): Promise<LogHead | undefined> {
    const log = obtain(this.logs, ref.id, () => ({ ref, events: [], checkpoint: 0, expiresAt: 0, updatedAt: 0 }));
    const lastHolder = log.holder;
    if (lastHolder !== holder && log.expiresAt > Date.now()) return undefined;
    log.holder = holder;
    log.expiresAt = Date.now() + ttlMs;
    return { seq: log.events.length, checkpoint: log.checkpoint, lastHolder };
  }

  async renew(logId: string, holder: string, ttlMs: number): Promise<boolean> {
    const log = this.logs.get(logId);
    if (log?.holder !== holder) return false;
    // A renewal that arrives after the release must not lock the log again.
    if (log.expiresAt > 0) log.expiresAt = Date.now() + ttlMs;
    return true;
  }

  async release(logId: string, holder: string): Promise<void> {
    const log = this.logs.get(logId);
    if (log?.holder === holder) log.expiresAt = 0;
  }

  async commit({ log: append, guard, unlessCancelled, runs = [], newRun, state = [] }: Commit): Promise<CommitOutcome> {
    const log = append && this.logs.get(append.id);
    if (append && (log?.holder !== append.holder || log.events.length !== append.seq)) return 'fenced';
    if (!this.holds(guard)) return 'fenced';
    if (unlessCancelled !== undefined && this.marks.get(unlessCancelled)?.has('cancelled')) return 'cancelled';
    if (newRun && this.runs.has(newRun.runId)) return 'duplicate';
    if (state.some(({ owner, key, expected }) => this.readStateNow(owner, key)?.version !== expected)) return 'stale';

    if (log) {
      for (const event of append.events) log.events.push(event);
      log.checkpoint = append.checkpoint ?? log.checkpoint;
      log.title ||= append.title;
      log.updatedAt = Date.now();
      if (append.ttlMs !== undefined && log.expiresAt > 0) log.expiresAt = Date.now() + append.ttlMs;
      log.used = ++this.commits;
      this.logs.delete(append.id);
      this.logs.set(append.id, log);
    }
    for (const run of newRun ? [newRun, ...runs] : runs) this.runs.set(run.runId, copy(run));
    for (const { owner, key, value, version } of state) {
      if (value === undefined) this.state.get(owner)?.delete(key);
      else obtain(this.state, owner, () => new Map()).set(key, { owner, key, value, version });
    }
    return 'saved';
  }

  async readEvents(logId: string, from: number, to?: number): Promise<string[]> {
    return this.logs.get(logId)?.events.slice(from, to) ?? [];
  }

  async getRun(runId: string): Promise<RunRecord | undefined> {
    const run = this.runs.get(runId);
    return run && copy(run);
  }

  async listRuns({ status, userId, logId, agent, after, limit }: RunFilter): Promise<RunRecord[]> {
    const all = [...this.runs.values()].reverse().sort((a, b) => b.createdAt - a.createdAt);
    return all
      .slice(after === undefined ? 0 : all.findIndex(({ runId }) => runId === after) + 1 || all.length)
      .filter((run) => (status?.includes(run.status) ?? true) && (agent ?? run.agent) === run.agent)
      .filter((run) => (userId ?? run.userId) === run.userId && (logId ?? run.logId) === run.logId)
      .slice(0, limit)
      .map(copy);
  }

  async markRun(runId: string, mark: RunMark): Promise<void> {
    if (this.runs.has(runId)) obtain(this.marks, runId, () => new Set()).add(mark);
  }

  async markedRuns(): ReturnType<Store['markedRuns']> {
    return [...this.marks]
      .filter(([runId]) => this.runs.get(runId)!.status === 'running')
      .map(([runId, marks]) => ({ runId, cancelled: marks.has('cancelled'), followed: marks.has('followed') }));
  }

  async listSessions({ userId, limit, after, before = Infinity }: SessionFilter = {}): Promise<SessionInfo[]> {
    const [last] = after === undefined ? [Infinity] : readCursor(after);
    return [...this.logs.values()]
      .reverse()
      .filter(
        ({ ref, events }) => ref.sessionId !== undefined && events.length && (userId ?? ref.userId) === ref.userId,
      )
      .filter(({ used, updatedAt }) => used! < last && updatedAt < before)
      .slice(0, limit)
      .map(({ ref, title = '', updatedAt, used }) => ({
        id: ref.sessionId!,
        userId: ref.userId,
        title,
        updatedAt,
        cursor: writeCursor(used!, ''),
      }));
  }

  async renameLog(logId: string, title: string): Promise<boolean> {
    const log = this.logs.get(logId);
    if (log?.events.length) log.title = title;
    return Boolean(log?.events.length);
  }

  async readHead(logId: string): ReturnType<Store['readHead']> {
    const log = this.logs.get(logId);
    return log && { seq: log.events.length, held: log.expiresAt > Date.now() };
  }

  async appendLive(logId: string, holder: string, batch: LiveBatch): Promise<void> {
    const log = this.logs.get(logId);
    if (log?.holder === holder) (log.live ??= []).push(batch);
  }

  async readLive(logId: string, after: number): Promise<LiveBatch[]> {
    return this.logs.get(logId)?.live?.filter(({ position }) => position > after) ?? [];
  }

  async clearLive(logId: string): Promise<void> {
    delete this.logs.get(logId)?.live;
  }

  async readState(owners: readonly Owner[]): Promise<StateEntry[]> {
    return [...new Set(owners)].flatMap((owner) => [...(this.state.get(owner)?.values() ?? [])]);
  }

  readStateNow(owner: Owner, key: string): StateEntry | undefined {
    return this.state.get(owner)?.get(key);
  }

  override async saveArtifact(owner: Owner, artifact: NewArtifact, guard?: Guard): Promise<number | undefined> {
    return this.holds(guard) ? super.saveArtifact(owner, artifact) : undefined;
  }

  async deleteLog(logId: string): Promise<void> {
    this.erase(new Set([logId]));
  }

  async deleteUser(userId: string): Promise<void> {
    const logs = [...this.logs.values()].filter(({ ref }) => ref.userId === userId).map(({ ref }) => ref.id);
    const runs = [...this.runs.values()].filter((run) => run.userId === userId).map((run) => run.logId);
    this.erase(new Set([...logs, ...runs]));
    this.state.delete(`user:${userId}`);
    this.artifacts.delete(`user:${userId}`);
    this.erasures.set(userId, ++this.commits);
  }

  async lastErasure(userId?: string): Promise<number> {
    return this.erasedAt(userId);
  }

  tenant(tenantId: string): Store {
    return obtain(this.tenants, tenantId, () => new MemoryStore());
  }

  async deleteTenant(tenantId: string): Promise<void> {
    const tenant = this.tenant(tenantId) as MemoryStore;
    const { logs, runs, marks, state, artifacts, erasures } = tenant;
    for (const all of [logs, runs, marks, state, artifacts, erasures]) all.clear();
    erasures.set(undefined, ++tenant.commits);
  }

  async close(): Promise<void> {}

  private erasedAt(userId: string | undefined): number {
    return Math.max(this.erasures.get(userId) ?? 0, this.erasures.get(undefined) ?? 0);
  }

  private holds({ logId, holder, erasure }: Guard = {}): boolean {
    if (erasure && this.erasedAt(erasure.userId) > erasure.seen) return false;
    const log = logId === undefined ? undefined : this.logs.get(logId);
    return logId === undefined || (log !== undefined && (holder ?? log.holder) === log.holder);
  }

  private erase(logIds: ReadonlySet<string>): void {
    for (const { runId, logId } of this.runs.values()) {
      if (!logIds.has(logId)) continue;
      this.runs.delete(runId);
      this.marks.delete(runId);
    }
    for (const logId of logIds) {
      this.logs.delete(logId);
      this.state.delete(`log:${logId}`);
      this.artifacts.delete(`log:${logId}`);
    }
  }
}

function obtain<Key, Value>(map: Map<Key, Value>, key: Key, create: () => NoInfer<Value>): Value {
  if (!map.has(key)) map.set(key, create());
  return map.get(key)!;
}

function copy(run: RunRecord): RunRecord {
  return JSON.parse(JSON.stringify(run)) as RunRecord;
}
