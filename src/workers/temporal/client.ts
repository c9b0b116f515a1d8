import { randomUUID } from 'node:crypto';
import type { Connection } from '@temporalio/client';
import type { AgentClass } from '../../agent/agent';
import { agentOf } from '../../agent/definition';
import { Cancellation } from '../../core/cancellation';
import { ConfigError } from '../../core/errors';
import { checkOptions } from '../../core/options';
import { isForWorkers } from '../../run/follow';
import type { Runs } from '../../run/runs';
import type { Sessions } from '../../run/sessions';
import { findRun } from '../../run/continuation';
import { checkId } from '../../run/input';
import type { RunInput, RunOptions } from '../../run/options';
import { enqueue } from '../queue';
import type { Runner } from '../../runner';
import type { Store } from '../../log/store';
import { dispatcherOf, loadClient } from './dispatcher';
import { sharedRunner, targetOf, type TemporalOptions } from './options';
import { type ClientServices, RemoteRun } from './remote-run';

export interface WorkerClientOptions {
  readonly temporal: TemporalOptions;
  /** The workers' store. */
  readonly store: Store | string;
}

/** A run's options, less the context, which workers build, and the signal, for which there is `cancel`. */
export type StartOptions = Omit<RunOptions, 'signal'>;

/** Starts runs on workers, and finds them again from any process. It connects on first use, and needs no model. */
export class WorkerClient {
  // These reach the store's password, and `#` hides them from `console.log`.
  readonly #runner: Runner;
  readonly #connection: Connection;
  readonly #client: ClientServices;

  constructor(options: WorkerClientOptions) {
    this.#runner = sharedRunner({ store: options?.store });
    const target = targetOf(options.temporal);
    const { services } = this.#runner;
    this.#connection = loadClient().Connection.lazy(target.connection);
    this.#client = { services, dispatcher: dispatcherOf(this.#connection, target), closing: new Cancellation() };
  }

  /** As a runner's. */
  get runs(): Runs {
    return this.#runner.runs;
  }

  get sessions(): Sessions {
    return this.#runner.sessions;
  }

  /**
   * Stores a run and hands it to the workers, of which none need be up. Given a `runId` that the same user started
   * before with this agent and session, it gives that run instead.
   */
  async start<O>(agent: AgentClass<unknown, O>, input: RunInput, options: StartOptions = {}): Promise<RemoteRun<O>> {
    const { services, dispatcher, closing } = this.#client;
    closing.throwIfAborted();
    if ('context' in options)
      throw new ConfigError('A context is not sent to workers. Build it in the context option of startWorker.');
    if ('signal' in options) throw new ConfigError("A signal does not reach workers. Call the run's cancel.");
    checkOptions('A run', options, ['runId', 'session', 'userId', 'files', 'maxTurns', 'maxRequests', 'tokenBudget']);
    const entry = agentOf(agent);
    const record = await enqueue(services.store, entry.name, input, {
      ...options,
      runId: options.runId ?? randomUUID(),
    });
    if (record.end === undefined) await dispatcher.wake(record);
    return new RemoteRun(this.#client, entry, record);
  }

  /** A run that was started before. If `userId` is given, the run must be that user's. */
  async get<O>(
    agent: AgentClass<unknown, O>,
    runId: string,
    owner: { readonly userId?: string } = {},
  ): Promise<RemoteRun<O>> {
    const { services, closing } = this.#client;
    closing.throwIfAborted();
    // A user who is `undefined` is a slip, and must not open everyone's runs.
    if ('userId' in owner) checkId(owner.userId, 'userId');
    const entry = agentOf(agent);
    const record = await findRun(services.store, runId, owner);
    if (record.agent !== entry.name) {
      throw new ConfigError(`Run ${runId} was started with ${record.agent}. Pass that agent, not ${entry.name}.`);
    }
    if (await isForWorkers(services.store, record)) return new RemoteRun(this.#client, entry, record);
    throw new ConfigError(`Run ${runId} was not started on workers. Continue it with Runner.resume.`);
  }

  /** Stops waiting for results and events, and releases the connections. The runs go on. */
  async close(): Promise<void> {
    const { closing } = this.#client;
    if (closing.aborted) return;
    closing.abort(new ConfigError('This client is closed. Make a new one.'));
    await this.#connection.close().finally(() => this.#runner.close());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
