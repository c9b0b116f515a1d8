import { inspect } from 'node:util';
import { ConfigError } from '../core/errors';
import type { LoggedEvent } from '../core/events';
import type { Item } from '../core/items';
import { checkOptions } from '../core/options';
import { fold } from '../log/conversation';
import { readLog } from '../log/read';
import type { SessionRef } from '../log/names';
import { declinedByUser, overtake } from '../log/overtaking';
import { type Numbered, numbered, rewinding, notRewound } from '../log/rewind';
import type { Holding, Pruned, SessionInfo, StateEntry } from '../log/store';
import { type Artifacts, RunArtifacts } from '../state/artifacts';
import { decode } from '../state/codec';
import { exportUser, type UserData } from './export-user';
import { findRun } from './line/find';
import { withdrawDropped } from './line/outstanding';
import { withLease } from './line/turn';
import { checkId, checkPage, logOfSession, userIn } from './input';
import type { Services } from './services';

export interface Session extends SessionRef {
  /** The agent that is active. */
  readonly agent: string;
  /** The whole history, even the part that a summary has replaced for the model. */
  readonly items: readonly Item[];
  /** The session's own keys. Instances come as plain objects. */
  readonly state: Readonly<Record<string, unknown>>;
  readonly artifacts: Artifacts;
}

export interface SessionQuery {
  readonly userId?: string;
  readonly limit?: number;
  /** The `cursor` of the last session of the page before. */
  readonly after?: string;
}

/** The stored conversations. */
export class Sessions {
  readonly #services: Services;

  /** @internal */
  constructor(services: Services) {
    this.#services = services;
  }

  /** Most recently used first: one user's, or without `userId` everyone's. */
  async list(query: SessionQuery = {}): Promise<SessionInfo[]> {
    checkOptions('sessions.list', query, ['userId', 'limit', 'after']);
    checkPage(query);
    return this.#services.store.listSessions({ ...query, userId: userIn(query) });
  }

  async read(session: SessionRef): Promise<Session | undefined> {
    const { store } = this.#services;
    const { id: logId, userId } = logOfSession(session);
    const log: LoggedEvent[] = [];
    let entries: StateEntry[] | undefined;
    // Repeat until no step is saved between the two reads, so that the history and the state match.
    for (let more; (more = await readLog(store, logId, log.length)).length;) {
      for (const event of more) log.push(event);
      entries = await store.readState([`log:${logId}`]);
    }
    if (!entries) return undefined;
    const events = numbered(log, 0);
    const { main, history: items } = fold(notRewound(events).filter(({ type }) => !type.startsWith('history_')));
    const state = Object.fromEntries(entries.map(({ key, value }) => [key, decode(value)]));
    const artifacts = new RunArtifacts({ store, logId, userId, runId: events[0]!.runId });
    return { id: session.id, userId, agent: main.agent, items, state, artifacts };
  }

  /** The logged events of all its runs, less what has been rewound. */
  async events(session: SessionRef): Promise<Numbered[]> {
    return notRewound(numbered(await readLog(this.#services.store, logOfSession(session).id, 0), 0));
  }

  async rename(session: SessionRef, title: string): Promise<void> {
    checkId(title, 'A title');
    if (await this.#services.store.renameLog(logOfSession(session).id, title)) return;
    throw new ConfigError(`There is no session ${session.id} in this store.`);
  }

  /**
   * Takes a run and all later ones out of the conversation. State and artifacts stay as they are, and the model is told
   * which of the dropped calls may have changed something. Waits for a run that is at work, and ends a paused one.
   * @param keepCalls Keep the run's input and its finished calls, and drop only its answer. To have the model answer
   * again, run the session with the input `[]`.
   */
  async rewind(session: SessionRef, runId: string, options: { readonly keepCalls?: boolean } = {}): Promise<void> {
    checkOptions('sessions.rewind', options, ['keepCalls']);
    const { store } = this.#services;
    const log = logOfSession(session);
    const rewind = { runId, ...options };
    const found = await findRun(store, runId, { userId: log.userId });
    await withLease(this.#services, found, async (journal) => {
      // Worked out first, so that a rewind that is refused ends nothing.
      let event = await rewinding(store, log, rewind);
      if (await overtake(journal, (id) => store.getRun(id), declinedByUser()))
        event = await rewinding(store, log, rewind);
      await withdrawDropped(this.#services, journal.conversation.outstanding, event.outstanding);
      await journal.append([event]);
    });
  }

  /** Erases a session's history, runs, state and artifacts. Its user's own data stays. */
  async delete(session: SessionRef): Promise<void> {
    const { id } = logOfSession(session);
    await this.checkNotOnlyTenants({ logId: id }, 'delete', 'session');
    await this.erase(id);
  }

  /** @internal As `delete`, for a caller who must not learn what other tenants have. */
  async erase(logId: string): Promise<void> {
    await this.#services.store.deleteLog(logId);
    this.#services.cache.forget((log) => log.id === logId || log.parentId === logId);
  }

  /** Erases everything about one user: sessions, runs, state, notes, artifacts and sign-ins. `usage` keeps its totals. */
  async deleteUser(userId: string): Promise<void> {
    checkId(userId, 'userId');
    await this.checkNotOnlyTenants({ userId }, 'deleteUser', 'user');
    await this.#services.store.deleteUser(userId);
    this.#services.cache.forget((log) => log.userId === userId);
  }

  /** All that `deleteUser` would erase, a piece at a time. It names the servers that they signed in to, and no credential. */
  async *exportUser(userId: string): AsyncGenerator<UserData> {
    checkId(userId, 'userId');
    await this.checkNotOnlyTenants({ userId }, 'exportUser', 'user');
    yield* exportUser(this.#services, userId);
  }

  /** On `runner.tenant(id)`, erases everything that the tenant has. */
  async deleteAll(): Promise<void> {
    const { tenant, cache } = this.#services;
    if (!tenant) throw new ConfigError('deleteAll erases one tenant. Call it on runner.tenant(id).sessions.');
    await tenant.parent.store.deleteTenant(tenant.id);
    cache.forget(() => true);
  }

  /**
   * Erases the sessions, and the runs without one, that nobody has used for a time. On the runner itself it covers
   * every tenant. It skips whatever has something waiting, scheduled or at work.
   * @param olderThan A date, or an age in milliseconds.
   */
  async prune({ olderThan }: { readonly olderThan: Date | number }): Promise<Pruned> {
    const { store, cache } = this.#services;
    const before = typeof olderThan === 'number' ? Date.now() - olderThan : olderThan?.getTime?.();
    // A number that reaches back decades is a timestamp, and taking it for an age would erase nothing, in silence.
    if (!(before > 365 * 86_400_000) || (typeof olderThan === 'number' && olderThan < 0)) {
      throw new ConfigError(`olderThan must be a Date, or an age in milliseconds, not ${inspect(olderThan)}.`);
    }
    const pruned = await store.prune(before);
    if (pruned.erased) cache.forget(() => true);
    return pruned;
  }

  /** Throws if only tenants have the user or session, so that a call on the wrong runner does not seem to succeed. */
  private async checkNotOnlyTenants(holding: Holding, method: string, noun: string): Promise<void> {
    const { store, tenant } = this.#services;
    const tenants = tenant ? [] : await store.listTenants(holding);
    if (!tenants.length || tenants.includes(undefined)) return;
    const names = inspect(tenants.sort(), { maxArrayLength: 10, breakLength: Infinity });
    throw new ConfigError(
      `Only tenants have this ${noun}: ${names}. Call runner.tenant(id).sessions.${method}, since the same id in two tenants may be two ${noun}s.`,
    );
  }
}
