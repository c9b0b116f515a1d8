import type { Approval, LoggedEvent } from '../core/events';
import type { Item } from '../core/items';
import { type Artifacts, RunArtifacts } from '../state/artifacts';
import { decode } from '../state/codec';
import { type SessionRef, sessionLog } from '../log/names';
import type { RunRecord, SessionInfo } from '../log/store';
import { cancel, type Claim, findRun } from './continuation';
import { checkId } from './input';
import { cacheOf, readLog } from '../log/journal';
import type { Services } from './services';
import { fold } from '../log/conversation';

export interface Session extends SessionRef {
  /** The agent that is active. */
  readonly agent: string;
  /** The whole history, even the part that a summary has replaced for the model. */
  readonly items: readonly Item[];
  /** The session's own keys. Instances come as plain objects. */
  readonly state: Readonly<Record<string, unknown>>;
  readonly artifacts: Artifacts;
}

export type RunInfo = Pick<
  RunRecord,
  'runId' | 'userId' | 'sessionId' | 'agent' | 'status' | 'approvals' | 'failure' | 'createdAt'
>;

/** A filter that names a user who is `undefined` is a slip, and must not list everyone's data. */
function userIn(filter: { readonly userId?: string }): string | undefined {
  if ('userId' in filter) checkId(filter.userId, 'userId');
  return filter.userId;
}

function logIdOf(session: SessionRef): string {
  checkId(session?.id, 'session.id');
  if (session.userId !== undefined) checkId(session.userId, 'userId');
  return sessionLog(session).id;
}

/** The stored conversations. */
export class Sessions {
  readonly #services: Services;

  /** @internal */
  constructor(services: Services) {
    this.#services = services;
  }

  /** Most recently used first: one user's, or with no filter everyone's. */
  async list(filter: { readonly userId?: string } = {}): Promise<SessionInfo[]> {
    return this.#services.store.listSessions({ userId: userIn(filter) });
  }

  async read(session: SessionRef): Promise<Session | undefined> {
    const { store } = this.#services;
    const { id, userId } = session;
    const logId = logIdOf(session);
    const events = await readLog(store, logId, 0);
    if (!events.length) return undefined;
    const { agent, items } = fold(events.filter(({ type }) => type !== 'history_compacted')).main;
    const state = Object.fromEntries(
      (await store.readState([`log:${logId}`])).map(({ key, value }) => [key, decode(value)]),
    );
    return { id, userId, agent, items, state, artifacts: new RunArtifacts({ store, logId, userId }) };
  }

  /** Erases a session's history, runs, state and artifacts. Its user's own data stays. */
  async delete(session: SessionRef): Promise<void> {
    const logId = logIdOf(session);
    await this.#services.store.deleteLog(logId);
    cacheOf(this.#services.store).delete(logId);
  }

  /** Erases everything about one user: sessions, runs, state, notes and artifacts. */
  async deleteUser(userId: string): Promise<void> {
    checkId(userId, 'userId');
    await this.#services.store.deleteUser(userId);
    cacheOf(this.#services.store).clear();
  }
}

export interface RunQuery {
  readonly userId?: string;
  readonly session?: SessionRef;
  readonly status?: readonly RunInfo['status'][];
  readonly limit?: number;
}

/** The stored runs: those of sessions, and any that have paused. */
export class Runs {
  readonly #services: Services;

  /** @internal */
  constructor(services: Services) {
    this.#services = services;
  }

  /** Newest first. */
  async list(query: RunQuery = {}): Promise<RunInfo[]> {
    const { session, status, limit } = query;
    const logId = 'session' in query ? logIdOf(session!) : undefined;
    const records = await this.#services.store.listRuns({ userId: userIn(query), logId, status, limit });
    return records.map(
      ({ logId: _log, checkpoint: _checkpoint, start: _start, end: _end, request: _request, ...info }) => info,
    );
  }

  /** The runs that `resume` can take up: paused, interrupted by a crash, or still at work somewhere. */
  unfinished(query: Omit<RunQuery, 'status'> = {}): Promise<RunInfo[]> {
    return this.list({ ...query, status: ['running', 'paused'] });
  }

  /** The calls that wait for a decision. */
  async approvals(query: Omit<RunQuery, 'status'> = {}): Promise<(Approval & Omit<RunInfo, 'approvals'>)[]> {
    const runs = await this.list({ ...query, status: ['paused'] });
    return runs.flatMap(({ approvals, ...run }) => approvals.map((approval) => ({ ...run, ...approval })));
  }

  /** A run's logged events, leaving out the first `skip`. */
  async events(runId: string, { skip = 0, ...claim }: Claim & { readonly skip?: number } = {}): Promise<LoggedEvent[]> {
    const { logId, start, end, status } = await findRun(this.#services.store, runId, claim);
    if (status === 'queued') return [];
    return (await readLog(this.#services.store, logId, start + skip, end)).filter((event) => event.runId === runId);
  }

  /**
   * Ends a run for good. One that is at work, in any process, starts no further call. Resolves once the run has ended:
   * to true, or to false if it came to an end of its own first.
   */
  cancel(runId: string, claim?: Claim): Promise<boolean> {
    return cancel(this.#services, runId, claim);
  }
}
