import type { Connection } from '@temporalio/client';
import type { AgentClass } from '../../agent/agent';
import { type AgentDefinition, agentOf } from '../../agent/definition';
import { ConfigError } from '../../core/errors';
import { newId } from '../../core/ids';
import { checkOptions } from '../../core/options';
import type { RunRecord, Store } from '../../log/store';
import { findRun } from '../../run/line/resume';
import { isForWorkers } from '../../run/watch/follow';
import { type Driver, RunHandle } from '../../run/watch/handle';
import { checkId } from '../../run/input';
import type { RunInput, RunnerOptions, RunOptions } from '../../run/options';
import { storedResult } from '../../run/outcome';
import type { Runs } from '../../run/runs';
import type { Sessions } from '../../run/sessions';
import type { Runner } from '../../runner';
import { enqueue, recordDecisions, revive } from '../queue';
import { type Dispatcher, dispatcherOf, loadClient } from './dispatcher';
import { sharedRunner, targetOf, type TemporalOptions } from './options';

const LIMITS = ['maxTurns', 'maxRequests', 'tokenBudget', 'costBudget'];
const START_OPTIONS = ['runId', 'session', 'userId', 'messageId', 'rewind', 'files', ...LIMITS];

export interface WorkerClientOptions extends Pick<RunnerOptions, 'prices'> {
  readonly temporal: TemporalOptions;
  /** The workers' store. */
  readonly store: Store | string;
}

/** A run's options, less the context and the model, which are the workers', and the signal, for which there is `cancel`. */
export type StartOptions = Omit<RunOptions, 'signal' | 'model' | 'modelSettings'>;

/** A run that workers carry out. */
export type RemoteRun<O = string> = RunHandle<O>;

interface Parts {
  readonly runner: Runner;
  readonly connection: Connection;
  readonly dispatcher: Dispatcher;
}

/** Starts runs on workers, and finds them again from any process. It connects on first use, and needs no model. */
export class WorkerClient {
  // These reach the store's password, and `#` hides them from `console.log`.
  readonly #parts: Parts;
  #closing?: Promise<void>;

  constructor(options: WorkerClientOptions);
  /** @internal */
  constructor(options: undefined, parts: Parts);
  constructor(options: WorkerClientOptions | undefined, parts = connect(options)) {
    this.#parts = parts;
  }

  /** As a runner's. */
  get runs(): Runs {
    return this.#parts.runner.runs;
  }

  get sessions(): Sessions {
    return this.#parts.runner.sessions;
  }

  /** This client as one tenant has it: with that tenant's runs, sessions and state, and no other's. */
  tenant(tenantId: string): WorkerClient {
    return new WorkerClient(undefined, { ...this.#parts, runner: this.#parts.runner.tenant(tenantId) });
  }

  /**
   * Stores a run and hands it to the workers, of which none need be up. Given a `runId` that the same user started
   * before with this agent and session, it gives that run instead.
   */
  async start<O>(agent: AgentClass<unknown, O>, input: RunInput, options: StartOptions = {}): Promise<RunHandle<O>> {
    const { store, closing, tenant } = this.#parts.runner.services;
    closing.throwIfAborted();
    if ('context' in options)
      throw new ConfigError('A context is not sent to workers. Build it in the context option of startWorker.');
    if ('signal' in options) throw new ConfigError("A signal does not reach workers. Call the run's cancel.");
    checkOptions('A run on workers', options, START_OPTIONS);
    const entry = agentOf(agent);
    const record = await enqueue(store, entry.name, input, { ...options, runId: options.runId ?? newId() });
    if (record.end === undefined) await this.#parts.dispatcher.wake({ ...record, tenantId: tenant?.id });
    return handleOf(this.#parts, entry, record);
  }

  /** A run that was started before. If `userId` is given, the run must be that user's. */
  async get<O>(
    agent: AgentClass<unknown, O>,
    runId: string,
    owner: { readonly userId?: string } = {},
  ): Promise<RunHandle<O>> {
    const { store, closing } = this.#parts.runner.services;
    closing.throwIfAborted();
    checkOptions('get', owner, ['userId']);
    // A user who is `undefined` is a slip, and must not open everyone's runs.
    if ('userId' in owner) checkId(owner.userId, 'userId');
    const entry = agentOf(agent);
    const record = await findRun(store, runId, owner);
    if (record.agent !== entry.name) {
      throw new ConfigError(`Run ${runId} was started with ${record.agent}. Pass that agent, not ${entry.name}.`);
    }
    if (await isForWorkers(store, record)) return handleOf(this.#parts, entry, record);
    throw new ConfigError(`Run ${runId} was not started on workers. Continue it with Runner.resume.`);
  }

  /** Stops waiting for results and events, and releases the connections. The runs go on. */
  async close(): Promise<void> {
    const { runner, connection } = this.#parts;
    if (runner.services.tenant) throw new ConfigError('A tenant shares its client. Close that instead.');
    runner.services.closing.abort(new ConfigError('This client is closed. Make a new one.'));
    await (this.#closing ??= connection.close().finally(() => runner.close()));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

function connect(options: WorkerClientOptions | undefined): Parts {
  const runner = sharedRunner({ store: options?.store, prices: options?.prices });
  const target = targetOf(options?.temporal);
  const connection = loadClient().Connection.lazy(target.connection);
  return { runner, connection, dispatcher: dispatcherOf(connection, target) };
}

function handleOf<O>({ runner, dispatcher }: Parts, entry: AgentDefinition, found: RunRecord): RunHandle<O> {
  const { services } = runner;
  const { runId, userId } = found;
  const tenantId = services.tenant?.id;
  const wake = async (): Promise<RunRecord> => {
    const record = await findRun(services.store, runId, { userId });
    if (record.end === undefined) await dispatcher.wake({ ...record, tenantId });
    return record;
  };
  const driver: Driver = {
    async decide(before, decisions) {
      await recordDecisions(services, entry, before, decisions);
      const record = await wake();
      // A decision that came too late must not look as if it will be acted on.
      if (record.status === 'failed') await storedResult(services, entry, record);
    },
    async retry(record) {
      await revive(services, record);
      await wake();
    },
    check: async (record) => dispatcher.check({ ...record, tenantId }),
    // This only spares the workflow a wait for its timer.
    cancelled: (record) => dispatcher.wake({ ...record, tenantId }).catch(() => {}),
  };
  return new RunHandle(services, driver, entry, runId, { userId });
}
