import { ConfigError } from '../core/errors';
import type { Approval, LoggedEvent, OpenQuestion } from '../core/events';
import { checkOptions } from '../core/options';
import { readLog } from '../log/read';
import type { SessionRef } from '../log/names';
import { AT_ONCE, type Metadata } from '../log/run-record';
import type { RunFilter } from '../log/store';
import { costOf } from '../model/prices';
import { type Accepted, type Asker, findRun, sideRunsOf } from './line/find';
import { sideRunIdFor } from './line/side-runs';
import { cancelWithCalls, withdrawCall } from './line/withdraw';
import type { Followed } from './watch/feed';
import { follow, type FollowOptions } from './watch/follow';
import { allTenantsIn, checkId, checkPage, logOfSession, type Period, periodIn, userIn } from './input';
import type { Services } from './services';

export interface RunInfo extends Pick<
  Accepted,
  'runId' | 'userId' | 'sessionId' | 'agent' | 'status' | 'approvals' | 'failure' | 'createdAt' | 'title'
> {
  readonly tenantId?: string;
  readonly questions: readonly OpenQuestion[];
  readonly metadata?: Metadata;
  /** When a queued run is scheduled to begin, in milliseconds since the epoch. */
  readonly at?: number;
  /** In US dollars, up to its last pause or its end. `undefined` if a request has no price. */
  readonly cost: number | undefined;
  /** Pass it as `after` for the next page. */
  readonly cursor: string;
}

/** `from` and `to` go by when a run was accepted, or for a scheduled one when it is due. */
export interface RunQuery extends Period {
  /** On the runner itself, list every tenant's runs too. */
  readonly allTenants?: boolean;
  readonly userId?: string;
  readonly session?: SessionRef;
  /** The name of the agent that the run began with. */
  readonly agent?: string;
  readonly status?: readonly RunInfo['status'][];
  readonly limit?: number;
  readonly after?: string;
}

type Waiting<Call> = Call & Omit<RunInfo, 'approvals' | 'questions'>;

/** The stored runs: those of sessions, those that `start` began, and any that have paused. */
export class Runs {
  readonly #services: Services;

  /** @internal */
  constructor(services: Services) {
    this.#services = services;
  }

  /** Newest first. */
  list(query: RunQuery = {}): Promise<RunInfo[]> {
    return this.#find(query);
  }

  /** The runs that are due and that no process has, oldest first. `work` takes these by itself, and `resume` can too. */
  unfinished(query: Omit<RunQuery, 'status'> = {}): Promise<RunInfo[]> {
    return this.#find({ ...query, status: ['queued', 'running'] }, { unheld: true, withSideRuns: true });
  }

  async #find(
    query: RunQuery,
    { unheld, withSideRuns }: Pick<RunFilter, 'unheld' | 'withSideRuns'> = {},
  ): Promise<RunInfo[]> {
    checkOptions('runs.list', query, [
      'userId',
      'session',
      'agent',
      'status',
      'limit',
      'after',
      'from',
      'to',
      'allTenants',
    ]);
    checkPage(query);
    const { store, options, tenant } = this.#services;
    const allTenants = allTenantsIn(query, tenant);
    const { session, from, to, ...filter } = query;
    const logId = 'session' in query ? logOfSession(session!).id : undefined;
    const records = await store.listRuns({
      ...filter,
      ...periodIn({ from, to }),
      ...(allTenants && readCursor(query.after)),
      userId: userIn(query),
      logId,
      unheld,
      withSideRuns,
    });
    const infos = (records as (Accepted & Pick<RunInfo, 'tenantId'>)[]).map(async (record): Promise<RunInfo> => {
      const { runId, userId, sessionId, agent, status, failure, createdAt, title, parent = record } = record;
      const { bills, origin, dueAt, tenantId = tenant?.id } = record;
      const home = record.tenantId === undefined ? store : store.tenant(record.tenantId);
      const sides = withSideRuns ? [] : await sideRunsOf(home, record);
      const waiting = record.isOvertaken ? sides : [record];
      const approvals = waiting.flatMap((one) => one.approvals).filter(isInTime);
      const questions = waiting.flatMap((one) => one.questions ?? []).filter(isInTime);
      return {
        // `resume` continues a side run that has lost its process by the side run's own id.
        runId: unheld ? runId : parent.runId,
        ...{ userId, sessionId, agent, status, approvals, questions, failure, createdAt, title },
        tenantId,
        metadata: origin?.metadata,
        at: status === 'queued' && dueAt !== AT_ONCE ? dueAt : undefined,
        cursor: allTenants
          ? Buffer.from(JSON.stringify({ after: runId, afterTenant: tenantId })).toString('base64url')
          : runId,
        // Worked out on reading, since that loads the price list.
        get cost() {
          return bills && costOf([...bills, ...sides.flatMap((side) => side.bills ?? [])], options.prices);
        },
      };
    });
    return Promise.all(infos);
  }

  /** The calls that wait for a decision. */
  async approvals(query: Omit<RunQuery, 'status'> = {}): Promise<Waiting<Approval>[]> {
    const runs = await this.#waiting(query, 'approvals');
    return runs.flatMap(({ approvals, questions: _, ...run }) => approvals.map((call) => ({ ...run, ...call })));
  }

  /** The calls that wait for an answer. */
  async questions(query: Omit<RunQuery, 'status'> = {}): Promise<Waiting<OpenQuestion>[]> {
    const runs = await this.#waiting(query, 'questions');
    return runs.flatMap(({ questions, approvals: _, ...run }) => questions.map((call) => ({ ...run, ...call })));
  }

  /** `limit` counts only the runs that have such calls, so that a page is empty only at the end. */
  async #waiting(query: RunQuery, calls: 'approvals' | 'questions'): Promise<RunInfo[]> {
    const { limit = Infinity } = query;
    const found: RunInfo[] = [];
    for (let { after } = query; ;) {
      const page = await this.#find({ ...query, after, status: ['paused'] }, { withSideRuns: true });
      for (const run of page) if (run[calls].length) found.push(run);
      if (page.length < limit || found.length >= limit) return found.slice(0, limit);
      after = page.at(-1)!.cursor;
    }
  }

  /** A run's logged events so far, leaving out the first `skip`. With `callId`, all those of a call that was set aside. */
  async events(
    runId: string,
    { skip = 0, callId, ...asker }: Asker & { readonly skip?: number; readonly callId?: string } = {},
  ): Promise<LoggedEvent[]> {
    const record = await findRun(this.#services.store, runId, asker);
    if (callId !== undefined) {
      const sideRunId = sideRunIdFor(record, callId);
      if (!sideRunId) throw new ConfigError(`Run ${runId} has set aside no call ${callId}.`);
      const events = (await this.events(sideRunId)).slice(2).filter(({ type }) => !type.startsWith('run_'));
      return events.slice(skip).map((event) => ({ ...event, runId }));
    }
    const { logId, start, end, status } = record;
    if (status === 'queued') return [];
    return (await readLog(this.#services.store, logId, start + skip, end)).filter((event) => event.runId === runId);
  }

  /**
   * A run's events from any process, live text included, up to its end or the pause that it is in. Stored events have
   * a `seq`. Leaving does not stop the run. Throws a `RunError` if the process that had the run has died.
   */
  follow(runId: string, options: FollowOptions = {}): AsyncGenerator<Followed> {
    checkOptions('runs.follow', options, ['userId', 'after', 'signal']);
    return follow(this.#services, runId, options);
  }

  /**
   * Ends a run for good, and withdraws its calls that are set aside. One that is at work, in any process, starts no
   * further call. With `callId`, it withdraws only that call. Resolves once that is done: to true, or to false if the run
   * or the call came to an end of its own first.
   */
  cancel(runId: string, options: Asker & { readonly callId?: string } = {}): Promise<boolean> {
    checkOptions('runs.cancel', options, ['userId', 'callId']);
    const { callId, ...asker } = options;
    if (!('callId' in options)) return cancelWithCalls(this.#services, runId, asker);
    checkId(callId!, 'callId');
    return withdrawCall(this.#services, runId, callId!, asker);
  }
}

function isInTime({ expiresAt = Infinity }: Approval): boolean {
  return expiresAt > Date.now();
}

/** Two tenants may each have a run with the same id, so a cursor across tenants names both. */
function readCursor(cursor: string | undefined): Pick<RunFilter, 'after' | 'afterTenant'> {
  if (cursor === undefined) return {};
  try {
    const { after, afterTenant } = JSON.parse(Buffer.from(cursor, 'base64url').toString()) as RunFilter;
    if (typeof after === 'string' && typeof (afterTenant ?? '') === 'string') return { after, afterTenant };
  } catch {
    // It gets the same error as one that parses to something else.
  }
  throw new ConfigError('after must be a cursor from the page before, which was listed with allTenants too.');
}
