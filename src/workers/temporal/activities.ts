import type { Cancellation } from '../../core/cancellation';
import { ConfigError, StoreError, ToolhandError, UnreachableError } from '../../core/errors';
import { entryIn, turnsIn } from '../../log/poller';
import type { RunRecord } from '../../log/run-record';
import type { LineEntry } from '../../log/store';
import { advance, identityOf } from '../../run/line/advance';
import { cancel, endRun } from '../../run/line/cancel';
import { headOf } from '../../run/line/find';
import { type CheckedSettings, workerContinuer } from '../../run/line/work';
import { RunError } from '../../run/result';
import type { Runner } from '../../runner';
import { type Dispatcher, workflowIdOf } from './dispatcher';
import type { Misses, Progress } from './protocol';

/** One try of an activity. */
export interface Attempt {
  readonly workflowId: string;
  readonly misses: Misses;
  /** Aborts with a `Left` when the run is to be left at once. */
  readonly leaving: Cancellation;
  /** Leave the run once the step under way is saved. */
  shouldYield(): boolean;
}

export interface WorkerServices extends Pick<CheckedSettings, 'agents' | 'context' | 'maxSetUpAttempts'> {
  /** For a tenant's run, that tenant's. */
  readonly runner: Runner;
  readonly dispatcher: Dispatcher;
}

export function forTenant(worker: WorkerServices, tenantId: string | undefined): WorkerServices {
  return tenantId === undefined ? worker : { ...worker, runner: worker.runner.tenant(tenantId) };
}

/** Takes a run as far as it can go now. Throws only errors that a retry may fix. */
export async function advanceRun(worker: WorkerServices, runId: string, attempt: Attempt): Promise<Progress> {
  const record = await recordFor(worker, runId, attempt);
  if (!record) return 'unknown';
  if (await isReady(worker, record)) {
    const setback = await work(worker, record, attempt);
    if (setback) return setback;
  }
  const now = await worker.runner.services.store.getRun(runId);
  if (now?.status === 'running' || (now?.status === 'queued' && (await isReady(worker, now)))) return 'again';
  await wakeNext(worker, record);
  return !now || now.end !== undefined ? 'ended' : 'waiting';
}

export async function cancelRun(worker: WorkerServices, runId: string, attempt: Attempt): Promise<void> {
  const record = await recordFor(worker, runId, attempt);
  if (!record) return;
  await cancel(worker.runner.services, runId);
  await wakeNext(worker, record);
}

/** The run that the workflow is for. Another app's run may have the same id as one in this store. */
async function recordFor({ runner }: WorkerServices, runId: string, attempt: Attempt): Promise<RunRecord | undefined> {
  const { store, report, tenant } = runner.services;
  const record = await store.getRun(runId);
  if (record && workflowIdOf({ ...record, tenantId: tenant?.id }) === attempt.workflowId) return record;
  if (attempt.misses.unknown) return undefined;
  report(new ConfigError(`Run ${runId} was deleted, or its client and this worker have different stores.`), { runId });
  return undefined;
}

/** Works on the run. If it could not be set up, gives the status to report to the workflow. */
async function work(worker: WorkerServices, record: RunRecord, attempt: Attempt): Promise<Progress | undefined> {
  const { runner } = worker;
  const { leaving, shouldYield } = attempt;
  try {
    if (!(await advance(runner.services, record, workerContinuer(worker, attempt), { waits: true })))
      throw new ConfigError(`This worker has no agent ${record.agent}. Add it to the agents of startWorker.`);
  } catch (error) {
    if (leaving.aborted) return 'again';
    // If this attempt is shutting down, another may have the run already, so this one must not fail it.
    if (shouldYield() || isOutage(error)) throw error;
    runner.services.report(error, identityOf(runner.services, record));
    // A server may come back, and the app's own errors may be transient. Any other error would only happen again.
    const mayBeTransient = error instanceof UnreachableError || !(error instanceof ToolhandError);
    const attempts = (attempt.misses.unready ?? 0) + 1;
    if (mayBeTransient && attempts < worker.maxSetUpAttempts) return 'unready';
    // A runner's run may have a context or a model that only its own app can give it.
    if (!record.managed) return 'ended';
    await endRun(runner.services, record, error instanceof RunError ? error.code : 'app');
  }
  return undefined;
}

function isOutage(error: unknown): boolean {
  return error instanceof RunError ? error.code === 'store' : error instanceof StoreError;
}

/** The line that the run is in, or for a side run its session's. */
async function turnsOf(worker: WorkerServices, record: RunRecord): Promise<readonly LineEntry[]> {
  const head = await headOf(worker.runner.services, (record.parent ?? record).logId);
  return head ? turnsIn(head) : [];
}

/**
 * Whether the run should take up a worker's slot now. A run behind another workflow's run is woken when that one ends.
 */
async function isReady(worker: WorkerServices, record: RunRecord): Promise<boolean> {
  if (record.status === 'paused' && record.dueAt !== undefined) {
    const head = await headOf(worker.runner.services, record.logId);
    return head !== undefined && entryIn(head, record.runId)?.isEarly === false;
  }
  if (record.status !== 'queued') return record.status === 'running';
  const next = (await turnsOf(worker, record)).find(({ runId, managed }) => managed || runId === record.runId);
  return next?.runId === record.runId;
}

/** Wakes the session's next run. This also repairs a line whose first run has no workflow, because its client died. */
async function wakeNext(worker: WorkerServices, record: RunRecord): Promise<void> {
  if (record.sessionId === undefined) return;
  const { store, tenant } = worker.runner.services;
  const next = (await turnsOf(worker, record)).find(({ managed }) => managed);
  const found = next && next.runId !== record.runId && (await store.getRun(next.runId));
  if (found) await worker.dispatcher.wake({ ...found, tenantId: tenant?.id });
}
