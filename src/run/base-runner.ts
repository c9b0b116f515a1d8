import type { AgentClass } from '../agent/agent';
import { agentOf } from '../agent/definition';
import { Cancellation } from '../core/cancellation';
import { ConfigError } from '../core/errors';
import { newId } from '../core/ids';
import { checkOptions } from '../core/options';
import { waitForStore } from '../log/store-timeout';
import { type Claim, findRun, logOfRecord, resume } from './line/resume';
import { RunHandle } from './watch/handle';
import { checkId, itemsOf, logOf } from './input';
import { holding, start } from './lifecycle';
import type { Decisions, ResumeOptions, RunInput, RunOptions, WithContext } from './options';
import { RunError, type RunResult } from './result';
import { Run, type RunSetup } from './run';
import { Runs } from './runs';
import { forTenant, type Services } from './services';
import { Sessions } from './sessions';
import { RunStream } from './watch/stream';

const SHARED_OPTIONS = ['context', 'userId', 'signal', 'model', 'modelSettings'];
const LIMITS = ['maxTurns', 'maxRequests', 'tokenBudget', 'costBudget'];
const RUN_OPTIONS = [...SHARED_OPTIONS, 'session', 'runId', 'messageId', 'rewind', 'files', ...LIMITS];
const RESUME_OPTIONS = [...SHARED_OPTIONS, 'approve', 'reject', 'answers', 'by'];

/** How the caller watches a run. */
type Watch = Pick<RunSetup, 'listener' | 'onBegun'>;
type Job<T> = (cancellation: Cancellation, watch?: Watch) => Promise<T>;
type Options<Base> = Base & { readonly context?: unknown };

/** A runner, less the choice of default model, store and tracing. */
export abstract class BaseRunner {
  readonly sessions: Sessions;
  readonly runs: Runs;
  /** @internal */
  declare readonly services: Services;
  private readonly active = new Map<Cancellation, Promise<unknown>>();
  private closing?: Promise<void>;

  /** @internal */
  constructor(services: (runner: BaseRunner) => Services) {
    // Not enumerable, so that a logged runner shows no key or password.
    Object.defineProperty(this, 'services', { value: services(this) });
    this.sessions = new Sessions(this.services);
    this.runs = new Runs(this.services);
  }

  /** Runs an agent until it has an answer or pauses. Rejects with a `RunError` if it does neither. */
  run<C, O>(agent: AgentClass<C, O>, input: RunInput, ...[options]: WithContext<RunOptions, C>): Promise<RunResult<O>> {
    return this.track(this.starting<O>(agent, input, options), options?.signal);
  }

  /** As `run`, with the events and text as they happen. */
  stream<C, O>(agent: AgentClass<C, O>, input: RunInput, ...[options]: WithContext<RunOptions, C>): RunStream<O> {
    return this.streamOf(agent, this.starting<O>(agent, input, options), options?.signal);
  }

  /** Starts a run that outlives its caller, and that any process can follow or cancel. Resolves once it is stored. */
  start<C, O>(
    agent: AgentClass<C, O>,
    input: RunInput,
    ...[options]: WithContext<RunOptions, C>
  ): Promise<RunHandle<O>> {
    return this.handleOf(agent, this.starting<O>(agent, input, options), options);
  }

  /** Continues a run that paused, crashed or failed, in any process. A finished run gives its result again. */
  resume<C, O>(
    agent: AgentClass<C, O>,
    runId: string,
    ...[options]: WithContext<ResumeOptions, C>
  ): Promise<RunResult<O>> {
    return this.track(this.resuming<O>(agent, runId, options), options?.signal);
  }

  /** As `resume`, with the events and text as they happen. */
  resumeStream<C, O>(
    agent: AgentClass<C, O>,
    runId: string,
    ...[options]: WithContext<ResumeOptions, C>
  ): RunStream<O> {
    return this.streamOf(agent, this.resuming<O>(agent, runId, options), options?.signal);
  }

  /** As `resume`, for a run that outlives its caller. Resolves once the decisions are stored. */
  resumeStart<C, O>(
    agent: AgentClass<C, O>,
    runId: string,
    ...[options]: WithContext<ResumeOptions, C>
  ): Promise<RunHandle<O>> {
    return this.handleOf(agent, this.resuming<O>(agent, runId, options), options);
  }

  /** This runner as one tenant has it: with that tenant's sessions, runs and `user:` and `app:` data, and no other's. */
  tenant(tenantId: string): this {
    checkId(tenantId, 'tenantId');
    const { tenant } = this.services;
    if (tenant && tenant.id !== tenantId) throw new ConfigError("One tenant's runner cannot give another's.");
    if (tenant) return this;
    const services = forTenant(this.services, tenantId);
    const view = Object.create(this, { services: { value: services } }) as this;
    return Object.assign(view, { sessions: new Sessions(services), runs: new Runs(services) });
  }

  /** Aborts the runs that are at work, then releases the tool sources, the container and the store. */
  close(): Promise<void> {
    if (this.services.tenant) return Promise.reject(new ConfigError('A tenant shares its runner. Close that instead.'));
    return (this.closing ??= (async () => {
      for (const run of this.active.keys()) run.abort(new DOMException('The runner was closed.', 'AbortError'));
      await Promise.allSettled(this.active.values());
      this.services.closing.abort(closed());
      await this.services.close();
    })());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** @internal A stored run, ready to be worked on. */
  async reopen(
    agent: AgentClass,
    runId: string,
    claim: Claim,
    rest: Omit<RunSetup, 'services' | 'entry' | 'runId' | 'log'>,
  ): Promise<Run> {
    const entry = agentOf(agent);
    const record = await waitForStore(rest.cancellation, () => findRun(this.services.store, runId, claim));
    // The entry agent's guardrails must hold for the whole run.
    if (record.agent !== entry.name)
      throw new ConfigError(`Run ${runId} began with ${record.agent}. Pass that agent, not ${entry.name}.`);
    return new Run({ services: this.services, entry, runId, log: logOfRecord(record), ...rest });
  }

  /** @internal Runs a job that `close` aborts and waits for. */
  async track<T>(job: Job<T>, signal: AbortSignal | undefined, cancellation = new Cancellation()): Promise<T> {
    if (this.closing) throw closed();
    if (signal) cancellation.follow(signal);
    try {
      const work = job(cancellation);
      this.active.set(cancellation, work);
      return await work;
    } finally {
      this.active.delete(cancellation);
      cancellation.unfollow();
    }
  }

  private starting<O>(agent: AgentClass, input: RunInput, options: Options<RunOptions> = {}): Job<RunResult<O>> {
    return (cancellation, watch) => {
      checkOptions('A run', options, RUN_OPTIONS);
      const { context, model, modelSettings, runId = newId() } = options;
      const [entry, log] = [agentOf(agent), logOf(runId, options)];
      const setup = {
        services: this.services,
        entry,
        log,
        runId,
        context,
        model,
        modelSettings,
        cancellation,
        ...watch,
      };
      return start(setup, itemsOf(input), options) as Promise<RunResult<O>>;
    };
  }

  private resuming<O>(agent: AgentClass, runId: string, options: Options<ResumeOptions> = {}): Job<RunResult<O>> {
    return async (cancellation, watch) => {
      checkOptions('resume', options, RESUME_OPTIONS);
      const { context, model, modelSettings } = options;
      const run = await this.reopen(agent, runId, options, { context, model, modelSettings, cancellation, ...watch });
      return (await holding(run, true, () => resume(run, options))) as RunResult<O>;
    };
  }

  private streamOf<O>(agent: AgentClass, job: Job<RunResult<O>>, signal: AbortSignal | undefined): RunStream<O> {
    const cancellation = new Cancellation();
    const begin = (listener: RunSetup['listener']): Promise<RunResult<O>> =>
      this.track(() => job(cancellation, { listener }), signal, cancellation);
    return new RunStream(agent, cancellation, begin, (error) => this.services.report(error, {}));
  }

  private async handleOf<O>(
    agent: AgentClass,
    first: Job<RunResult<O>>,
    options: Options<ResumeOptions> = {},
  ): Promise<RunHandle<O>> {
    const { services } = this;
    const { context, signal, model, modelSettings } = options;
    let outcome!: Promise<RunResult<O>>;
    let isWatched = false;
    const launch = (job: Job<RunResult<O>>): Promise<string> =>
      new Promise((resolve, reject) => {
        let runId: string | undefined;
        const onBegun = (id: string): void => ((outcome = work), resolve((runId = id)));
        const work = this.track((cancellation) => job(cancellation, { onBegun }), signal);
        work.then(
          (result) => runId ?? onBegun(result.runId),
          (error: unknown) => {
            const isStopped = error instanceof RunError && (error.code === 'cancelled' || error.code === 'aborted');
            if (runId === undefined) reject(error);
            else if (!isWatched && !isStopped) services.report(error, { runId });
          },
        );
      });
    const runId = await launch(first);
    const decide = async (_: unknown, decisions?: Decisions): Promise<void> =>
      void (await launch(this.resuming(agent, runId, { context, model, modelSettings, ...decisions })));
    const driver = { decide, retry: decide, outcome: () => ((isWatched = true), outcome) };
    return new RunHandle(services, driver, agentOf(agent), runId);
  }
}

function closed(): ConfigError {
  return new ConfigError('This runner is closed. Make a new one.');
}
