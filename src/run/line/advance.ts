import type { AgentDefinition } from '../../agent/definition';
import { type Cancellation, Left } from '../../core/cancellation';
import { ConfigError, StoreError } from '../../core/errors';
import { ending } from '../../log/ending';
import { LostLeaseError, outsideLeases } from '../../log/lease';
import { isOrphan, type LogView, turnsIn } from '../../log/poller';
import { RewindError } from '../../log/rewind';
import { dueTimeOf, type RunRecord } from '../../log/run-record';
import type { RunIdentity } from '../../tool/context';
import { holding } from '../lifecycle';
import { identityIn, runErrorOf } from '../outcome';
import { GuardrailError, RunError } from '../result';
import { Run, type RunSetup } from '../run';
import type { Services } from '../services';
import { endRun, failUnstarted } from './cancel';
import { type Accepted, findRun, logOfRecord } from './find';
import { modelFor } from './origin';
import { resume } from './resume';
import { sideRunAhead } from './side-runs';
import { type Continuer, lender, type Takeover } from './takeover';
import { type Unblocker, type Turn, waitForTurn } from './turn';

/* Continuing a stored run that no process has. `work`, Temporal's workers and chat handlers all use this. */

/** After this many crashes with no call finished in between, the run is assumed to cause them, and fails. */
const MAX_CRASHES = 5;
/** How long a process that could not set a run up leaves it to others. */
const ASK_AGAIN_MS = 60_000;

export function identityOf({ tenant }: Services, record: RunRecord): RunIdentity {
  const { agent, userId, sessionId, origin, parent = record } = record;
  return { runId: parent.runId, agent, userId, sessionId, tenantId: tenant?.id, metadata: origin?.metadata };
}

/** Reports an error about a stored run to `onError`, with the run's user and session if the store is reachable. */
export async function reportFor(services: Services, runId: string, error: unknown): Promise<void> {
  const canAsk = !(error instanceof StoreError) && !services.jobs.closing.aborted;
  const record = canAsk && (await services.store.getRun(runId).catch(() => undefined));
  services.report(error, record ? identityOf(services, record) : { runId });
}

/** Reports the failure of a run that nobody awaits, unless the run was stopped, left for another process or erased. */
export async function reportFailure(services: Services, runId: string, error: unknown): Promise<void> {
  const { code, cause } = error instanceof RunError ? error : {};
  if (code === 'cancelled' || code === 'aborted' || code === 'interrupted') return;
  const mayBeErased = cause instanceof LostLeaseError && !services.jobs.closing.aborted;
  const isErased = async (): Promise<boolean> => !(await services.store.getRun(runId));
  if (mayBeErased && (await isErased().catch(() => false))) return;
  const identity = identityIn(error);
  if (identity) services.report(error, identity);
  else await reportFor(services, runId, error);
}

/** A runner that is closing refuses new work, which is no failure of the run. */
async function reportUnlessClosing(services: Services, runId: string, error: unknown): Promise<void> {
  if (!services.jobs.closing.aborted) await reportFor(services, runId, error);
}

interface Advancing extends Pick<Turn, 'neverSupersedes'> {
  /** The view of its log in which the run was found. */
  readonly view?: LogView;
  /** If another process has the run, wait for it. By default the run is left to that process. */
  readonly waits?: boolean;
  /** Set if the caller cannot go on without this run. A tool that waits for its own run then gets an error, not a deadlock. */
  readonly blocksCaller?: boolean;
}

/**
 * Takes a stored run as far as it can go, or until it is asked to yield. Gives false if `continuer` leaves it alone. A
 * failure that is stored as the run's end is reported. Any other, such as a failure to build its context, is thrown and
 * leaves the run unchanged.
 */
export async function advance(
  services: Services,
  found: RunRecord,
  continuer: Continuer,
  { view, waits, blocksCaller, neverSupersedes }: Advancing = {},
): Promise<boolean> {
  const takeover = await continuer(found, view);
  if (!takeover) return false;
  const { entry, model, leaving, shouldYield = () => false } = takeover;
  const { runId, logId, origin = {}, parent } = found;
  // A worker finds these by itself, within its limit on runs at once.
  const onCaused: RunSetup['onCaused'] = leaving ? undefined : (caused) => takeUp(services, caused, continuer);
  const turn = {
    unblock: unblockerOf(services, logId, continuer, lender({ entry })),
    leavesIfTaken: !waits,
    neverSupersedes,
  };
  const job = async (cancellation: Cancellation): Promise<void> => {
    if (parent && found.status === 'running' && !(await advanceCallsAhead(services, entry, found, continuer))) return;
    const setup = { services, entry, runId, origin, parent, onCaused, log: logOfRecord(found), context: undefined };
    const run = new Run({ ...setup, ...modelFor(services, found, { model }), cancellation, shouldYield });
    try {
      await holding(run, true, () => whenTurnComes(run, found, turn, (record) => resumeIfDue(run, record, takeover)));
    } catch (error) {
      const isCancelled = error instanceof RunError && error.code === 'cancelled';
      // That has only ended this wait. The process that has the run may not have stored its end yet.
      if (isCancelled && blocksCaller) await endRun(services, found, 'cancelled');
      if (isCancelled || (error instanceof RunError && error.cause instanceof Left)) return;
      const { failure } = (await services.store.getRun(runId)) ?? { failure: 'cancelled' };
      if (!failure) throw run.journal.broken?.error ?? error;
      if (failure !== 'cancelled') run.report(error);
    }
  };
  const start = (): Promise<void> => services.jobs.track(job, leaving);
  const work = blocksCaller ? start() : outsideLeases(start);
  takeover.onWork?.(work.catch(() => {}));
  await work;
  return true;
}

/**
 * Continues the side runs that this one must wait for, or waits for the process that has them. Gives false if one of them
 * has been left unfinished, so that this run must be left too.
 */
export async function advanceCallsAhead(
  services: Services,
  entry: AgentDefinition,
  record: RunRecord,
  continuer: Continuer,
): Promise<boolean> {
  for (let last: RunRecord | undefined; ;) {
    const ahead = await sideRunAhead(services.store, entry, record);
    if (!ahead || ahead.runId === last?.runId) return !ahead;
    await advance(services, (last = ahead), continuer, { waits: true, blocksCaller: true });
  }
}

async function resumeIfDue(run: Run, record: RunRecord, { context }: Takeover): Promise<void> {
  const hasExpired = record.status === 'paused' && run.journal.now >= (record.dueAt ?? Infinity);
  if (record.status !== 'queued' && record.status !== 'running' && !hasExpired) return;
  run.useContext(await run.cancellation.race(context?.(identityOf(run.services, record))));
  if (record.origin?.hasContext && run.context === undefined)
    throw new ConfigError(`Run ${record.runId} began with a context, so a worker needs a context function for it.`);
  await run.workspace.within(undefined, () => resume(run, record, {}));
}

/** Continues a side run or a turn in the background, if it is due. Temporal's runs are left to its workers. */
export function takeUp(services: Services, record: RunRecord, continuer: Continuer): void {
  if (record.managed || (dueTimeOf(record) ?? Infinity) > Date.now()) return;
  advance(services, record, continuer, { waits: record.status === 'queued', neverSupersedes: true }).catch(
    (error: unknown) => reportUnlessClosing(services, record.runId, error),
  );
}

/**
 * Waits for a stored run's turn, then calls `work` with its current record. Gives `undefined` if the turn never comes.
 *
 * Taking a run over from a dead process counts as one of its crashes. A crash hits all of a process's runs, so runs
 * that have been through one go one at a time here. Then only the run that causes the crash is counted again.
 */
export async function whenTurnComes<T>(
  run: Run,
  found: RunRecord,
  turn: Turn,
  work: (record: Accepted) => Promise<T>,
): Promise<T | undefined> {
  const { services, journal, runId } = run;
  const lock = found.crashes ? services.crashRetries.lock(['']) : undefined;
  try {
    if (lock?.ready) await run.cancellation.race(services.jobs.closing.race(lock.ready));
    const arrival = await waitForTurn(run, found, turn);
    if (arrival === 'left') return undefined;
    if (arrival === 'blocked') {
      const message = `Run ${runId} waits behind a run that has lost its process. Resume that one first: see runs.unfinished.`;
      throw new RunError('interrupted', message, { cause: new Left() });
    }
    let record = await run.read((store) => findRun(store, runId));
    journal.continueRun(record);
    const wasHeld =
      record.status === 'running' || (record.status === 'queued' && journal.conversation.run?.status !== 'running');
    if (arrival === 'tookOver' && wasHeld) record = await countCrash(run, record);
    return await work(record);
  } catch (error) {
    const { code } = runErrorOf(run, error);
    const isFinal = error instanceof GuardrailError || error instanceof RewindError;
    if (!run.logged && journal.record?.status === 'queued' && (isFinal || code === 'cancelled' || code === 'crashed'))
      await run.read(() => failUnstarted(services, journal.record!, code));
    else if (run.logged?.status === 'running' && (code === 'cancelled' || code === 'crashed') && !journal.broken)
      await journal.append(ending(journal.conversation, code));
    throw error;
  } finally {
    lock?.unlock();
  }
}

async function countCrash({ journal, runId }: Run, found: Accepted): Promise<Accepted> {
  const record = { ...found, crashes: (found.crashes ?? 0) + 1 };
  if (record.crashes >= MAX_CRASHES)
    throw new RunError(
      'crashed',
      `Run ${runId} has failed: its process died ${MAX_CRASHES} times in a row while at work on it.`,
    );
  await journal.replaceRecord(record);
  return record;
}

/**
 * Lets a caller that waits on a log unblock it, by continuing the first run in line that has lost its process.
 * @param continuers The caller's own. Those of the runner's workers are asked after them.
 */
export function unblockerOf(services: Services, logId: string, ...continuers: (Continuer | undefined)[]): Unblocker {
  const { store, live } = services;
  /** The runs that no continuer would take, and when to ask again. */
  const declined = new Map<string, number>();
  const isDeclined = (runId: string): boolean => declined.has(runId) && performance.now() < declined.get(runId)!;
  let isBusy = false;

  async function take(runId: string, view: LogView): Promise<boolean> {
    const record = await store.getRun(runId);
    if (!record) return false;
    for (const continuer of [...continuers, ...services.continuers]) {
      if (continuer && (await advance(services, record, continuer, { view }))) return true;
    }
    return false;
  }

  return (view, waiter) => {
    const first = turnsIn(view).find(({ runId }) => runId === waiter || !isDeclined(runId));
    if (isBusy || !first || first.runId === waiter) return isBusy;
    const { runId, status, claimant } = first;
    if (!isOrphan(view, first) || live.get(runId).length) return true;
    if (services.jobs.closing.aborted) return false;
    isBusy = true;
    // No caller was told that a reserved run is stored, so it is safe to remove once its process has died.
    void (status === 'reserved' ? store.release(logId, claimant!).then(() => true) : take(runId, view))
      .catch((error: unknown) => reportUnlessClosing(services, runId, error))
      .then((isTaken) => {
        if (!isTaken) declined.set(runId, performance.now() + ASK_AGAIN_MS);
        isBusy = false;
      });
    return true;
  };
}
