import type { AgentClass } from '../../agent/agent';
import { Cancellation } from '../../core/cancellation';
import { ConfigError, StoreError, ToolhandError } from '../../core/errors';
import type { RunStatus } from '../../core/events';
import { cancel, endRun, ticket } from '../../run/line/resume';
import { advance, headOfLine } from '../queue';
import { RunError } from '../../run/result';
import type { Runner } from '../../runner';
import type { RunRecord } from '../../log/store';
import { type Dispatcher, workflowIdOf } from './dispatcher';
import type { Misses, Progress } from './protocol';

/** Whose run a context is for. */
export interface RunIdentity {
  readonly runId: string;
  readonly userId?: string;
  readonly sessionId?: string;
  readonly tenantId?: string;
  /** The name of the agent that the client started. */
  readonly agent: string;
}

/** One try of an activity. */
export interface Attempt {
  readonly workflowId: string;
  readonly misses: Misses;
  /** Leave the run now. */
  readonly signal: AbortSignal;
  /** Leave the run once the step under way is saved. */
  shouldYield(): boolean;
}

export interface WorkerServices {
  /** For a tenant's run, that tenant's. */
  readonly runner: Runner;
  readonly tenantId?: string;
  readonly agents: ReadonlyMap<string, AgentClass>;
  readonly context?: (run: RunIdentity) => unknown;
  readonly maxSetUpAttempts: number;
  readonly dispatcher: Dispatcher;
}

export function forTenant(worker: WorkerServices, tenantId: string | undefined): WorkerServices {
  return tenantId === undefined ? worker : { ...worker, tenantId, runner: worker.runner.tenant(tenantId) };
}

/** Does all that can be done for a run now. Throws only what a later attempt may get past. */
export async function advanceRun(worker: WorkerServices, runId: string, attempt: Attempt): Promise<Progress> {
  const record = await recordFor(worker, runId, attempt);
  if (!record) return 'unknown';
  let status: RunStatus | 'unready' = record.status;
  const behind = status === 'queued' && (await runAhead(worker, record));
  if (status === 'running' || (status === 'queued' && !behind)) status = await work(worker, record, attempt);
  if (status === 'unready') return status;
  if (status === 'running') return 'again';
  await wakeNext(worker, record);
  return status === 'done' || status === 'failed' ? 'ended' : 'waiting';
}

export async function cancelRun(worker: WorkerServices, runId: string, attempt: Attempt): Promise<void> {
  const record = await recordFor(worker, runId, attempt);
  if (!record) return;
  await cancel(worker.runner.services, runId);
  await wakeNext(worker, record);
}

/** The run that the workflow is for. Another app's run may have the same id as one in this store. */
async function recordFor(
  { runner, tenantId }: WorkerServices,
  runId: string,
  attempt: Attempt,
): Promise<RunRecord | undefined> {
  const { store, report } = runner.services;
  const record = await store.getRun(runId);
  if (record && workflowIdOf({ ...record, tenantId }) === attempt.workflowId) return record;
  if (attempt.misses.unknown) return undefined;
  if (!record) await store.commit({ state: [ticket(runId, 'take')] });
  report(new ConfigError(`Run ${runId} was deleted, or its client and this worker have different stores.`), { runId });
  return undefined;
}

async function work(worker: WorkerServices, record: RunRecord, attempt: Attempt): Promise<RunStatus | 'unready'> {
  const { runner, agents, tenantId } = worker;
  const { runId, userId, sessionId, agent: name } = record;
  const cancellation = new Cancellation();
  cancellation.follow(attempt.signal);
  try {
    const agent = agents.get(name);
    if (!agent) throw new ConfigError(`This worker has no agent ${name}. Add it to the agents of startWorker.`);
    const context = await cancellation.race(worker.context?.({ runId, userId, sessionId, tenantId, agent: name }));
    return await advance(runner, agent, runId, { context, signal: attempt.signal, shouldYield: attempt.shouldYield });
  } catch (error) {
    if (attempt.signal.aborted) return 'running';
    // An attempt that is on its way out may have a successor at work, so it does not judge the run.
    if (attempt.shouldYield() || isOutage(error)) throw error;
    runner.services.report(error, { runId });
    // Our own errors are verdicts. Of the app's nothing is known.
    const attempts = (attempt.misses.unready ?? 0) + 1;
    if (!(error instanceof ToolhandError) && attempts < worker.maxSetUpAttempts) return 'unready';
    await endRun(runner.services, record, error instanceof RunError ? error.code : 'app');
    return 'failed';
  } finally {
    cancellation.unfollow();
  }
}

function isOutage(error: unknown): boolean {
  return error instanceof RunError ? error.code === 'store' : error instanceof StoreError;
}

async function runAhead(
  { runner }: WorkerServices,
  { runId, logId, sessionId }: RunRecord,
): Promise<RunRecord | undefined> {
  const head = sessionId === undefined ? undefined : await headOfLine(runner.services.store, logId);
  return head?.runId === runId ? undefined : head;
}

/** Passes the session on. This also mends a line whose first run has no workflow, because its client died. */
async function wakeNext(worker: WorkerServices, record: RunRecord): Promise<void> {
  const next = await runAhead(worker, record);
  if (next) await worker.dispatcher.wake({ ...next, tenantId: worker.tenantId });
}
