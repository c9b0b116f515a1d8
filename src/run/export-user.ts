import type { LoggedEvent } from '../core/events';
import { readLog } from '../log/read';
import type { RunRecord } from '../log/run-record';
import type { LogRef, Owner, Store } from '../log/store';
import type { Services } from './services';
import { usageOf, type UsageRow } from './usage';

const EVENTS_AT_ONCE = 100;

/** Where a state key or a file belongs. With neither, it is the user's own. */
interface Place {
  readonly sessionId?: string;
  /** A run that has no session. */
  readonly runId?: string;
}

type ExportedRun = Pick<RunRecord, 'runId' | 'sessionId' | 'agent' | 'status' | 'title' | 'createdAt'> & {
  readonly metadata?: unknown;
  /** What a chat's page sent beside the message. */
  readonly body?: unknown;
  /** The message and files, or the decisions, that wait for their turn. */
  readonly request?: unknown;
};

/** One piece of a user's data. Each is plain JSON. */
export type UserData =
  | { readonly type: 'session'; readonly sessionId: string; readonly title: string }
  | ({ readonly type: 'run' } & ExportedRun)
  | { readonly type: 'event'; readonly sessionId?: string; readonly event: LoggedEvent }
  | ({ readonly type: 'state'; readonly key: string; readonly value: unknown } & Place)
  | ({ readonly type: 'file'; readonly version: number } & Record<'name' | 'mimeType' | 'base64', string> & Place)
  | { readonly type: 'connection'; readonly server: string }
  | ({ readonly type: 'usage'; readonly day: string } & Pick<UsageRow, 'usage' | 'cost' | 'unpriced'>);

/** Reads all that `Store.deleteUser` erases, a little at a time. */
export async function* exportUser(services: Services, userId: string): AsyncGenerator<UserData> {
  const { store } = services;
  for (const { id, title } of await store.listSessions({ userId })) yield { type: 'session', sessionId: id, title };
  for (const log of await store.listLogs(userId)) yield* exportLog(store, log);
  yield* exportOwned(store, `user:${userId}`, {});
  for (const { key } of await store.readState([`credentials:${userId}`])) yield { type: 'connection', server: key };
  for (const { key, usage, cost, unpriced } of await usageOf(services, { userId, by: 'day' }))
    yield { type: 'usage', day: key!, usage, cost, unpriced };
}

async function* exportLog(store: Store, { id: logId }: LogRef): AsyncGenerator<UserData> {
  // A call that is set aside has a log of its own, which is among the user's.
  const runs = (await store.listRuns({ logId, withSideRuns: true })).filter((run) => run.logId === logId).reverse();
  const sessionId = runs[0]?.sessionId;
  for (const { runId, agent, status, title, createdAt, origin } of runs) {
    const { request } = (await store.getRun(runId)) ?? {};
    const given = { metadata: origin?.metadata, body: origin?.chat?.body, request: request && JSON.parse(request) };
    yield { type: 'run', runId, sessionId, agent, status, title, createdAt, ...given };
  }
  for (let from = 0, more = true; more; from += EVENTS_AT_ONCE) {
    const events = await readLog(store, logId, from, from + EVENTS_AT_ONCE);
    for (const event of events) yield { type: 'event', sessionId, event };
    more = events.length === EVENTS_AT_ONCE;
  }
  yield* exportOwned(store, `log:${logId}`, sessionId === undefined ? { runId: runs[0]?.runId } : { sessionId });
}

async function* exportOwned(store: Store, owner: Owner, place: Place): AsyncGenerator<UserData> {
  for (const { key, value } of await store.readState([owner]))
    yield { type: 'state', ...place, key, value: JSON.parse(value) };
  for (const name of await store.listArtifacts(owner)) {
    const newest = await store.loadArtifact(owner, name, undefined, { start: 0, end: 0 });
    for (let version = 0; newest && version <= newest.version; version++) {
      // A version whose call failed has been removed.
      const file = await store.loadArtifact(owner, name, version);
      if (!file) continue;
      const base64 = Buffer.from(file.data).toString('base64');
      yield { type: 'file', ...place, name, version, mimeType: file.mimeType, base64 };
    }
  }
}
