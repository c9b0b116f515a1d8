import type * as ActivitySdk from '@temporalio/activity';
import type * as WorkerSdk from '@temporalio/worker';
import type { AgentClass } from '../../agent/agent';
import { Cancellation, Left } from '../../core/cancellation';
import { messageOf } from '../../core/errors';
import { loadPeer } from '../../core/peers';
import { LONGEST_TIMER_MS } from '../../core/timers';
import type { Store } from '../../log/store';
import { heldWorker } from '../../run/line/held-workers';
import { isForWorkers } from '../../log/run-record';
import { checkSettings, scan, WORK_SETTINGS, type Worker, type WorkSettings } from '../../run/line/work';
import type { RunnerOptions } from '../../run/options';
import type { Services } from '../../run/services';
import { advanceRun, type Attempt, cancelRun, forTenant, type WorkerServices } from './activities';
import { bundleWorkflow } from './bundle';
import { dispatcherOf } from './dispatcher';
import { TemporalError } from './errors';
import { sharedRunner, type Target, targetOf, type TemporalOptions } from './options';
import { type Activities, HEARTBEAT_MS, HEARTBEAT_TIMEOUT_MS, type Misses } from './protocol';

const STATE_POLL_MS = 100;

/** A runner's options and a worker's own. `context` is required unless no agent needs one. */
export type WorkerOptions<Agents extends readonly AgentClass[] = readonly AgentClass[]> = RunnerOptions &
  WorkSettings<Agents> & {
    readonly temporal: TemporalOptions;
    /** A `postgres://` URL, or a `Store` that is shared. */
    readonly store: Store | string;
  };

/** Checks the agents and the store, connects to Temporal, and resolves once the worker is taking runs. */
export async function startWorker<const Agents extends readonly AgentClass[]>(
  options: WorkerOptions<Agents>,
): Promise<Worker> {
  const held = heldWorker();
  if (held) return held;
  const { temporal, ...rest } = options;
  const runner = sharedRunner(
    Object.fromEntries(Object.entries(rest).filter(([name]) => !WORK_SETTINGS.includes(name))),
  );
  let connection: WorkerSdk.NativeConnection | undefined;
  const release = (): Promise<void> => Promise.resolve(connection?.close()).finally(() => runner.close({ graceMs: 0 }));
  try {
    const target = targetOf(temporal);
    const settings = checkSettings(runner.services, options as WorkSettings);
    const { maxConcurrentRuns, shutdownGraceMs } = settings;
    const sdk = loadPeer('@temporalio/worker', 'A worker', () => require('@temporalio/worker') as typeof WorkerSdk);
    await runner.runs.list({ limit: 1 });
    connection = await sdk.NativeConnection.connect(target.connection).catch(unreachable(target));
    // `Worker.create` would find this out too, but only after starting a thread that then keeps the process alive.
    await connection.workflowService.describeNamespace({ namespace: target.namespace }).catch(unreachable(target));
    const dispatcher = dispatcherOf(connection, target);
    const workflowBundle = await bundleWorkflow();
    const isStopping = (): boolean => worker.getState() !== 'RUNNING';
    const [stopping, graceOver] = [new Cancellation(), new Cancellation()];
    const worker: WorkerSdk.Worker = await sdk.Worker.create({
      connection,
      namespace: target.namespace,
      taskQueue: target.taskQueue,
      workflowBundle,
      activities: activitiesOf({ ...settings, runner, dispatcher }, isStopping, graceOver),
      maxConcurrentActivityTaskExecutions: maxConcurrentRuns,
      // The SDK would otherwise hold a heartbeat back until it is nearly too late.
      maxHeartbeatThrottleInterval: HEARTBEAT_MS / 2,
      shutdownGraceTime: shutdownGraceMs,
      // How long a workflow's next task waits for the worker that had it last, which may be dead.
      stickyQueueScheduleToStartTimeout: '2 seconds',
    });
    const running = worker.run();
    // Nothing tells Temporal of a scheduled turn, or of a run whose runner has died, so the worker scans for them.
    void scan(runner.services, { ...settings, stopping, handsOver: true }, async (services, record) => {
      if (!isForWorkers(record)) return false;
      await dispatcher.wake({ ...record, tenantId: services.tenant?.id });
      // If this fails, the run is only taken over a little later.
      if (record.status === 'running') watchLapsedLease(services, record.logId).catch(() => {});
      return true;
    });
    // The SDK ends the grace period by aborting an activity's signal, but a missed heartbeat may have aborted it
    // already.
    let timer = setInterval(() => {
      if (!isStopping()) return;
      clearInterval(timer);
      stopping.abort(new Left());
      timer = setTimeout(() => graceOver.abort(new Left()), Math.min(shutdownGraceMs, LONGEST_TIMER_MS));
    }, STATE_POLL_MS);
    const closed = running.finally(() => {
      clearTimeout(timer);
      return release();
    });
    const close = (): Promise<void> => {
      if (worker.getState() === 'RUNNING') worker.shutdown();
      return closed;
    };
    return { closed, close, [Symbol.asyncDispose]: close };
  } catch (error) {
    // The start-up error matters more than any error from closing.
    await release().catch(() => {});
    throw error;
  }
}

/**
 * A holder counts as dead only once this process has seen its lease stay lapsed for a while. Watching from now on lets that
 * time pass while Temporal is still waiting for the dead worker's heartbeat.
 */
async function watchLapsedLease({ poller, tenant, jobs }: Services, logId: string): Promise<void> {
  const deadline = performance.now() + HEARTBEAT_TIMEOUT_MS;
  const watch = poller.watch({ tenantId: tenant?.id, logId });
  try {
    await jobs.closing.race(watch.next(({ lease }) => lease !== 'lapsed' || performance.now() > deadline));
  } finally {
    watch.close();
  }
}

function unreachable({ connection, namespace }: Target): (error: unknown) => never {
  return (error) => {
    throw new TemporalError(
      `Cannot use Temporal at ${connection.address}. Check that it is running and has the namespace ${namespace}. ${messageOf(error)}`,
      { cause: error },
    );
  };
}

function activitiesOf(worker: WorkerServices, isStopping: () => boolean, graceOver: Cancellation): Activities {
  const { Context, ApplicationFailure } = loadPeer(
    '@temporalio/activity',
    'A worker',
    () => require('@temporalio/activity') as typeof ActivitySdk,
  );

  async function attempt<T>(runId: string, misses: Misses, work: (attempt: Attempt) => Promise<T>): Promise<T> {
    const activity = Context.current();
    const { cancellationSignal, info } = activity;
    const heartbeat = setInterval(() => activity.heartbeat(), HEARTBEAT_MS);
    // After a missed heartbeat the lease is still ours, so the step under way is worth finishing.
    const shouldYield = (): boolean => cancellationSignal.aborted || isStopping();
    try {
      return await work({ workflowId: info.workflowExecution!.workflowId, misses, leaving: graceOver, shouldYield });
    } catch (error) {
      worker.runner.services.report(error, { runId });
      // Temporal keeps what an activity throws, and an error may quote the context.
      throw ApplicationFailure.retryable("The attempt failed. The worker's onError was given the cause.");
    } finally {
      clearInterval(heartbeat);
    }
  }

  return {
    advance: (runId, misses = {}, tenantId) =>
      attempt(runId, misses, (current) => advanceRun(forTenant(worker, tenantId), runId, current)),
    cancel: (runId, tenantId) =>
      attempt(runId, {}, (current) => cancelRun(forTenant(worker, tenantId), runId, current)),
  };
}
