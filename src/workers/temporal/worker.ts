import { setMaxListeners } from 'node:events';
import type * as ActivitySdk from '@temporalio/activity';
import type * as WorkerSdk from '@temporalio/worker';
import type { AgentClass } from '../../agent/agent';
import { agentOf } from '../../agent/definition';
import { ConfigError, messageOf } from '../../core/errors';
import { loadPeer } from '../../core/peers';
import type { Awaitable } from '../../core/types';
import { verifyTeam } from '../../run/active-agent';
import { checkLimits } from '../../run/input';
import type { RunnerOptions } from '../../run/options';
import type { Runner } from '../../runner';
import type { Store } from '../../log/store';
import { advanceRun, type Attempt, cancelRun, forTenant, type RunIdentity, type WorkerServices } from './activities';
import { bundleWorkflow } from './bundle';
import { dispatcherOf } from './dispatcher';
import { TemporalError } from './errors';
import { sharedRunner, type Target, targetOf, type TemporalOptions } from './options';
import { type Activities, HEARTBEAT_MS, type Misses } from './protocol';

const STATE_POLL_MS = 100;

type ContextOf<Agent> = Agent extends AgentClass<infer C> ? (unknown extends C ? never : C) : never;

interface BuildsContext<C> {
  /** Called whenever a worker takes a run up: at its start, after a pause, and when it comes from another worker. */
  readonly context: (run: RunIdentity) => Awaitable<C>;
}

interface WorkerSettings extends RunnerOptions {
  readonly temporal: TemporalOptions;
  /** A `postgres://` URL, or a `Store` that is shared. */
  readonly store: Store | string;
  /** Default 100. */
  readonly maxConcurrentRuns?: number;
  /** How long the steps under way have to finish when the worker stops. Default 25,000. */
  readonly shutdownGraceMs?: number;
  /** How often to try a run when `context` or a provider throws, before failing it. Default 8, in about 90 s. */
  readonly maxSetUpAttempts?: number;
}

/** A runner's options and a worker's own. `context` is required unless no agent needs one. */
export type WorkerOptions<Agents extends readonly AgentClass[] = readonly AgentClass[]> = WorkerSettings & {
  /** The agents that clients may start. Their handoffs and delegates need no listing. */
  readonly agents: Agents;
} & ([ContextOf<Agents[number]>] extends [never]
    ? Partial<BuildsContext<unknown>>
    : BuildsContext<ContextOf<Agents[number]>>);

export interface Worker extends AsyncDisposable {
  /** Settles once the worker has stopped, by `close`, SIGINT or SIGTERM. Rejects if a fault stopped it. */
  readonly closed: Promise<void>;
  /** Lets the steps under way finish, leaves their runs to other workers, and releases everything. */
  close(): Promise<void>;
}

/** Checks the agents and the store, connects to Temporal, and resolves once the worker is taking runs. */
export async function startWorker<const Agents extends readonly AgentClass[]>(
  options: WorkerOptions<Agents>,
): Promise<Worker> {
  const {
    maxConcurrentRuns = 100,
    shutdownGraceMs = 25_000,
    maxSetUpAttempts = 8,
    context,
    agents: listed,
    temporal,
    ...runnerOptions
  } = options;
  checkLimits({ maxConcurrentRuns, shutdownGraceMs, maxSetUpAttempts });
  const runner = sharedRunner(runnerOptions);
  let connection: WorkerSdk.NativeConnection | undefined;
  const release = (): Promise<void> => Promise.resolve(connection?.close()).finally(() => runner.close());
  try {
    const target = targetOf(temporal);
    const agents = agentsByName(runner, listed);
    const sdk = loadPeer('@temporalio/worker', 'A worker', () => require('@temporalio/worker') as typeof WorkerSdk);
    await runner.runs.list({ limit: 1 });
    connection = await sdk.NativeConnection.connect(target.connection).catch(unreachable(target));
    // `Worker.create` would find this out too, but only after starting a thread that then keeps the process alive.
    await connection.workflowService.describeNamespace({ namespace: target.namespace }).catch(unreachable(target));
    const services = { runner, agents, context, maxSetUpAttempts, dispatcher: dispatcherOf(connection, target) };
    const workflowBundle = await bundleWorkflow();
    const isStopping = (): boolean => worker.getState() !== 'RUNNING';
    const graceOver = new AbortController();
    setMaxListeners(0, graceOver.signal);
    const worker: WorkerSdk.Worker = await sdk.Worker.create({
      connection,
      namespace: target.namespace,
      taskQueue: target.taskQueue,
      workflowBundle,
      activities: activitiesOf(services, isStopping, graceOver.signal),
      maxConcurrentActivityTaskExecutions: maxConcurrentRuns,
      // The SDK would otherwise hold a heartbeat back until it is nearly too late.
      maxHeartbeatThrottleInterval: HEARTBEAT_MS / 2,
      shutdownGraceTime: shutdownGraceMs,
      // How long a workflow's next task waits for the worker that had it last, which may be dead.
      stickyQueueScheduleToStartTimeout: '2 seconds',
    });
    const running = worker.run();
    // The SDK ends the grace period through an activity's signal, which a missed heartbeat may have used up.
    let timer = setInterval(() => {
      if (!isStopping()) return;
      clearInterval(timer);
      timer = setTimeout(() => graceOver.abort(), Math.min(shutdownGraceMs, 2 ** 31 - 1));
    }, STATE_POLL_MS);
    const closed = running.finally(() => (clearTimeout(timer), release()));
    const close = (): Promise<void> => {
      if (worker.getState() === 'RUNNING') worker.shutdown();
      return closed;
    };
    return { closed, close, [Symbol.asyncDispose]: close };
  } catch (error) {
    // What kept the worker from starting matters more than anything that closing finds.
    await release().catch(() => {});
    throw error;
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

function agentsByName(runner: Runner, agents: readonly AgentClass[]): Map<string, AgentClass> {
  if (!Array.isArray(agents) || !agents.length) throw new ConfigError('A worker needs agents: a list of classes.');
  const byName = new Map<string, AgentClass>();
  for (const agent of agents.map(agentOf)) {
    if ((byName.get(agent.name) ?? agent.type) !== agent.type) {
      throw new ConfigError(`The worker has two agents named ${agent.name}. Give one @Agent({ name }).`);
    }
    verifyTeam(runner.services, agent);
    byName.set(agent.name, agent.type);
  }
  return byName;
}

function activitiesOf(worker: WorkerServices, isStopping: () => boolean, graceOver: AbortSignal): Activities {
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
      return await work({ workflowId: info.workflowExecution!.workflowId, misses, signal: graceOver, shouldYield });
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
