import type { Connection } from '@temporalio/client';
import type { AgentClass } from '../../agent/agent';
import { type AgentDefinition, agentOf } from '../../agent/definition';
import { ConfigError } from '../../core/errors';
import { newId } from '../../core/ids';
import { checkOptions } from '../../core/options';
import type { RunRecord } from '../../log/run-record';
import type { Store } from '../../log/store';
import { REQUEST_OPTIONS } from '../../run/base-runner';
import { checkAsker, logOf } from '../../run/input';
import { findRun, findRunOf } from '../../run/line/find';
import { metadataOf } from '../../run/line/origin';
import { type ChatRequest, enqueue } from '../../run/line/queue';
import { newRecord, requestOf } from '../../run/line/request';
import { storeDecisions, storeRetry } from '../../run/line/stored-decisions';
import type { Decisions, RunInput, RunnerOptions, StartOptions as RunnerStartOptions } from '../../run/options';
import { storedResult } from '../../run/outcome';
import type { Runs } from '../../run/runs';
import type { Services } from '../../run/services';
import type { Sessions } from '../../run/sessions';
import type { UsageQuery, UsageRow } from '../../run/usage';
import { type Driver, RunHandle } from '../../run/watch/handle';
import type { Runner } from '../../runner';
import { type Dispatcher, dispatcherOf, loadClient } from './dispatcher';
import { sharedRunner, targetOf, type TemporalOptions } from './options';

export interface WorkerClientOptions extends Pick<RunnerOptions, 'prices'> {
  readonly temporal: TemporalOptions;
  /** The workers' store. */
  readonly store: Store | string;
}

/** A run's options, less the context and the model, which are the workers', and the signal, for which there is `cancel`. */
export type StartOptions = Omit<RunnerStartOptions, 'signal' | 'model' | 'modelSettings'>;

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

  usage(query?: UsageQuery & { readonly by?: undefined }): Promise<[UsageRow]>;
  usage(query?: UsageQuery): Promise<UsageRow[]>;
  usage(query?: UsageQuery): Promise<UsageRow[]> {
    return this.#parts.runner.usage(query);
  }

  /** @internal */
  get services(): Services {
    return this.#parts.runner.services;
  }

  /** A client for one tenant. It sees that tenant's runs, sessions and state, and no other's. */
  tenant(tenantId: string): WorkerClient {
    return new WorkerClient(undefined, { ...this.#parts, runner: this.#parts.runner.tenant(tenantId) });
  }

  /**
   * Stores a run and hands it to the workers, of which none need be up. Given a `runId` that the same user started
   * before with this agent and session, it gives that run instead.
   */
  async start<O>(agent: AgentClass<unknown, O>, input: RunInput, options: StartOptions = {}): Promise<RunHandle<O>> {
    if ('context' in options)
      throw new ConfigError('A context is not sent to workers. Build it in the context option of startWorker.');
    if ('signal' in options) throw new ConfigError("A signal does not reach workers. Call the run's cancel.");
    checkOptions('A run on workers', options, [...REQUEST_OPTIONS, 'userId', 'at']);
    return (await this.accept<O>(agent, input, options)).handle;
  }

  /** @internal As `start`, and says whether the run is new. */
  async accept<O>(
    agent: AgentClass,
    input: RunInput,
    options: StartOptions,
    chat?: ChatRequest,
  ): Promise<{ readonly handle: RunHandle<O>; readonly isNew: boolean }> {
    const { services } = this;
    services.closed.throwIfAborted();
    const { runId = newId(), at } = options;
    const entry = agentOf(agent);
    const origin = { metadata: metadataOf(options.metadata), chat: chat?.origin };
    const reserved: RunRecord = { ...newRecord(runId, entry.name, logOf(runId, options), origin, at), managed: true };
    const record = await enqueue(services, entry, reserved, requestOf(input, options, await chat?.declines?.()));
    if (!record) return { handle: handleOf(this.#parts, entry, reserved), isNew: false };
    services.overdue.watch();
    // A worker finds a scheduled run when it is due.
    if (record.end === undefined && record.dueAt === undefined)
      await this.#parts.dispatcher.wake({ ...record, tenantId: services.tenant?.id });
    return { handle: handleOf(this.#parts, entry, record), isNew: record.origin === origin };
  }

  /** @internal As a runner's, for a chat handler. */
  async resumeStart<O>(agent: AgentClass<unknown, O>, runId: string, decisions: Decisions): Promise<RunHandle<O>> {
    const { approve, reject, answers, by, userId } = decisions;
    const handle = await this.get(agent, runId, checkAsker(decisions));
    await handle.decide({ approve, reject, answers, by, userId });
    return handle;
  }

  /** A run that was started before. If `userId` is given, the run must be that user's. */
  async get<O>(
    agent: AgentClass<unknown, O>,
    runId: string,
    owner: { readonly userId?: string } = {},
  ): Promise<RunHandle<O>> {
    const { store, closed } = this.services;
    closed.throwIfAborted();
    checkOptions('get', owner, ['userId']);
    const entry = agentOf(agent);
    return handleOf(this.#parts, entry, await findRunOf(store, entry, runId, checkAsker(owner)));
  }

  /** Stops waiting for results and events, and releases the connections. The runs go on. */
  async close(): Promise<void> {
    const { runner, connection } = this.#parts;
    if (runner.services.tenant) throw new ConfigError('A tenant shares its client. Close that instead.');
    runner.services.closed.abort(new ConfigError('This client is closed. Make a new one.'));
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
    services.overdue.watch();
    if (record.end === undefined) await dispatcher.wake({ ...record, tenantId });
    return record;
  };
  const driver: Driver = {
    async decide(before, decisions) {
      const decided = await storeDecisions(services, entry, before, decisions, { managed: true });
      const sides = decided.filter(({ parent, end }) => parent && end === undefined);
      for (const side of sides) await dispatcher.wake({ ...side, tenantId });
      if (decided.every(({ parent }) => parent)) return;
      const record = await wake();
      // A decision that came too late must not look as if it will be acted on.
      if (record.status === 'failed') await storedResult(services, entry, record);
    },
    async retry(record) {
      await storeRetry(services, record);
      await wake();
    },
    check(record) {
      if (record.managed && record.dueAt === undefined) dispatcher.check({ ...record, tenantId });
    },
    // This only spares the workflow a wait for its timer.
    async cancelled(record) {
      if (record.managed) await dispatcher.wake({ ...record, tenantId }).catch(() => {});
    },
  };
  return new RunHandle(services, driver, entry, runId, { userId });
}
