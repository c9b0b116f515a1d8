import type { AgentClass } from '../../agent/agent';
import { type AgentDefinition, agentOf } from '../../agent/definition';
import { Cancellation, Left } from '../../core/cancellation';
import { ConfigError, UnreachableError } from '../../core/errors';
import { checkOptions } from '../../core/options';
import type { Awaitable } from '../../core/types';
import { keyOf } from '../../log/poller';
import { isForWorkers, type RunRecord } from '../../log/run-record';
import type { DueRun, LogAddress } from '../../log/store';
import { settlesWithin } from '../../log/store-timeout';
import type { RunIdentity } from '../../tool/context';
import { verifyTeam } from '../active-agent';
import { checkLimits } from '../input';
import { forTenant, type Services } from '../services';
import { advance, reportFor } from './advance';
import type { Continuer, Takeover } from './takeover';
import { awaitReservation } from './queue';
import { sideRunAhead } from './side-runs';

/* Finding the runs that are due and that no process has. */

const SCAN_MS = 1000;
const PAGE = 100;
const LONGEST_RETRY_MS = 30_000;
/** How long a run is left alone once it has used up `maxSetUpAttempts`. */
const GIVEN_UP_MS = 3_600_000;

type ContextOf<Agent> = Agent extends AgentClass<infer C> ? (unknown extends C ? never : C) : never;

interface BuildsContext<C> {
  /** Called whenever a worker takes a run up: at its start, after a pause, and when it comes from another process. */
  readonly context: (run: RunIdentity) => Awaitable<C>;
}

/** What `work` and `startWorker` both take. `context` is required unless no agent needs one. */
export type WorkSettings<Agents extends readonly AgentClass[] = readonly AgentClass[]> = {
  /** The agents whose runs it takes. Their handoffs and delegates need no listing. */
  readonly agents: Agents;
  /** Default 100. */
  readonly maxConcurrentRuns?: number;
  /** How long the steps under way have to finish when the worker stops. Default 25,000. */
  readonly shutdownGraceMs?: number;
  /** How often in a row to try a run when `context` or a provider throws. Default 8, in about 90 s. */
  readonly maxSetUpAttempts?: number;
} & ([ContextOf<Agents[number]>] extends [never]
  ? Partial<BuildsContext<unknown>>
  : BuildsContext<ContextOf<Agents[number]>>);

export type WorkOptions<Agents extends readonly AgentClass[] = readonly AgentClass[]> = WorkSettings<Agents> & {
  /** End once nothing is due, for a cron job or a serverless host. */
  readonly once?: boolean;
};

export interface Worker extends AsyncDisposable {
  /** Settles once the worker has stopped. Rejects if a fault stopped it. */
  readonly closed: Promise<void>;
  /** Lets the steps under way finish, and leaves their runs to other workers. */
  close(): Promise<void>;
}

export const WORK_SETTINGS = ['agents', 'context', 'maxConcurrentRuns', 'shutdownGraceMs', 'maxSetUpAttempts'];

export interface CheckedSettings extends Required<Omit<WorkSettings, 'agents' | 'context'>> {
  readonly agents: ReadonlyMap<string, AgentDefinition>;
  readonly context?: (run: RunIdentity) => unknown;
}

/** Fills in the defaults, and finds what is wrong with the agents before any run is taken. */
export function checkSettings(services: Services, settings: WorkSettings): CheckedSettings {
  const { agents: listed, context, maxConcurrentRuns = 100, shutdownGraceMs = 25_000, maxSetUpAttempts = 8 } = settings;
  checkLimits({ maxConcurrentRuns, shutdownGraceMs, maxSetUpAttempts });
  if (!Array.isArray(listed) || !listed.length) throw new ConfigError('A worker needs agents: a list of classes.');
  if (context !== undefined && typeof context !== 'function')
    throw new ConfigError(
      "A worker's context is a function that builds one for each run, as in ({ userId }) => load(userId).",
    );
  const agents = new Map<string, AgentDefinition>();
  for (const agent of listed.map(agentOf)) {
    if ((agents.get(agent.name) ?? agent) !== agent)
      throw new ConfigError(`The worker has two agents named ${agent.name}. Give one @Agent({ name }).`);
    verifyTeam(services, agent);
    agents.set(agent.name, agent);
  }
  return { agents, context, maxConcurrentRuns, shutdownGraceMs, maxSetUpAttempts };
}

/** Continues the runs of a worker's agents, each with a context that is built for it. */
export function workerContinuer(
  { agents, context }: Pick<CheckedSettings, 'agents' | 'context'>,
  { leaving, shouldYield }: Pick<Takeover, 'leaving' | 'shouldYield'>,
): Continuer {
  return (record) => {
    const entry = isForWorkers(record) && agents.get(record.agent);
    return entry ? { entry, context, leaving, shouldYield } : undefined;
  };
}

/** Runs whatever is due in this process. */
export function work(root: Services, options: WorkOptions): Worker {
  checkOptions('work', options, [...WORK_SETTINGS, 'once']);
  const settings = checkSettings(root, options ?? {});
  const [stopping, leaving] = [new Cancellation(), new Cancellation()];
  const continuer = workerContinuer(settings, { leaving, shouldYield: () => stopping.aborted });
  root.continuers.add(continuer);
  const closed = scan(root, { ...settings, once: options.once, stopping }, (services, record) =>
    advance(services, record, continuer),
  ).finally(() => root.continuers.delete(continuer));
  const close = async (): Promise<void> => {
    stopping.abort(new Left());
    root.continuers.delete(continuer);
    if (!(await settlesWithin(closed, settings.shutdownGraceMs))) leaving.abort(new Left());
    return closed;
  };
  return { closed, close, [Symbol.asyncDispose]: close };
}

interface Scanning extends Pick<CheckedSettings, 'agents' | 'maxConcurrentRuns' | 'maxSetUpAttempts'> {
  readonly once?: boolean;
  readonly stopping: Cancellation;
  /** Set if `take` only notifies another process. The run stays due, so it is passed to `take` again, with a backoff. */
  readonly handsOver?: boolean;
}

/** A log that is skipped for now, and how often in a row its run has failed or been handed over. */
interface Backoff extends DueRun {
  readonly until: number;
  readonly failures: number;
  readonly handovers: number;
  /** The key of the log whose side run it waits for. */
  readonly behind?: string;
}

/**
 * Hands each run that is due to `take`, one at a time for each log, until it is stopped or the runner closes. It makes
 * one query a second while nothing is due, however much is scheduled for later.
 * @param take Gives false for a run that this process will never take.
 */
export async function scan(
  root: Services,
  { agents, maxConcurrentRuns, maxSetUpAttempts, once, stopping, handsOver }: Scanning,
  take: (services: Services, record: RunRecord) => Promise<boolean>,
): Promise<void> {
  const scanMs = Math.min(SCAN_MS, root.poller.graceMs / 3);
  const jobs = new Map<string, LogAddress & { readonly done: Promise<void> }>();
  const backoffs = new Map<string, Backoff>();
  const isOver = (): boolean => stopping.aborted || root.jobs.closing.aborted;
  let wake = (): void => {};
  let isStoreDown = false;

  async function run({ runId, ...address }: DueRun, key: string): Promise<void> {
    const services = address.tenantId === undefined ? root : forTenant(root, address.tenantId);
    const last = backoffs.get(key);
    const handovers = last?.runId === runId ? last.handovers + 1 : 1;
    let ms = handsOver ? Math.min(1000 * 2 ** handovers, LONGEST_RETRY_MS) : 0;
    let failures = 0;
    let behind: string | undefined;
    try {
      const record = await services.store.getRun(runId);
      // Waiting in `take` would use up one of the worker's places. With `once`, there may be no later scan.
      const mayWait = record?.status === 'running' && !once && !handsOver;
      const ahead = mayWait ? await sideRunAhead(services.store, agents.get(record.agent), record) : undefined;
      behind = ahead && keyOf({ ...address, logId: ahead.logId });
      // If this worker has the run ahead, or is going to take it, the end of that run ends the backoff.
      if (behind) ms = jobs.has(behind) || backoffs.get(behind)?.behind ? 10 * scanMs : scanMs;
      else if (record?.status === 'reserved') await awaitReservation(services, record, true);
      else if (record && !isOver() && !(await take(services, record))) ms = GIVEN_UP_MS;
    } catch (error) {
      if (isOver()) return;
      await reportFor(services, runId, error);
      failures = (last?.failures ?? 0) + 1;
      const givesUp = once || (failures >= maxSetUpAttempts && !(error instanceof UnreachableError));
      ms = givesUp ? GIVEN_UP_MS : Math.min(500 * 2 ** failures, LONGEST_RETRY_MS);
    }
    if (ms) backoffs.set(key, { ...address, runId, until: performance.now() + ms, failures, handovers, behind });
    else for (const [other, backoff] of backoffs) if (other === key || backoff.behind === key) backoffs.delete(other);
  }

  async function findDue(): Promise<DueRun[]> {
    const now = performance.now();
    for (const [key, { until, failures }] of backoffs)
      if (now > until + (failures ? GIVEN_UP_MS : LONGEST_RETRY_MS)) backoffs.delete(key);
    const except = [...jobs.values(), ...[...backoffs.values()].filter(({ until }) => until > now)];
    const limit = Math.min(Math.floor(maxConcurrentRuns) - jobs.size, PAGE);
    try {
      const due = limit > 0 ? await root.store.due({ agents: [...agents.keys()], except, limit }) : [];
      isStoreDown = false;
      return due;
    } catch (error) {
      if (once) throw error;
      if (!isStoreDown && !isOver()) root.report(error, {});
      isStoreDown = true;
      return [];
    }
  }

  root.overdue.watch();
  const ends = [stopping.signal, root.jobs.closing.signal];
  const onEnd = (): void => wake();
  for (const signal of ends) signal.addEventListener('abort', onEnd);
  try {
    while (!isOver()) {
      const [wasIdle, woken] = [!jobs.size, new Promise<void>((resolve) => (wake = resolve))];
      const due = await findDue();
      for (const one of due) {
        const { tenantId, logId } = one;
        const key = keyOf(one);
        if (jobs.has(key)) continue;
        const done = run(one, key).finally(() => {
          jobs.delete(key);
          wake();
        });
        jobs.set(key, { tenantId, logId, done });
      }
      if (once && wasIdle && !due.length) break;
      if (!due.length) await settlesWithin(woken, scanMs);
    }
  } finally {
    for (const signal of ends) signal.removeEventListener('abort', onEnd);
    await Promise.all([...jobs.values()].map(({ done }) => done));
  }
}
