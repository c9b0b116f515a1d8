import type { AgentClass } from '../agent/agent';
import { type AgentDefinition, agentOf } from '../agent/definition';
import { Cancellation } from '../core/cancellation';
import { ConfigError } from '../core/errors';
import { newId } from '../core/ids';
import { checkOptions } from '../core/options';
import { DuplicateRunError } from '../log/journal';
import { ErasedRequestError } from '../log/run-record';
import { UNNAMED_TENANT } from '../log/names';
import { waitForStore } from '../log/store-timeout';
import { checkAsker, checkId, logOf } from './input';
import { closed } from './jobs';
import { type Asker, findRunOf } from './line/find';
import { heldWorker } from './line/held-workers';
import { metadataOf } from './line/origin';
import { type ChatRequest, earlierRun, start } from './line/queue';
import { requestOf } from './line/request';
import { resumeHere } from './line/resume-here';
import { work, type Worker, type WorkOptions } from './line/work';
import type { ModelOptions, ResumeOptions, RunInput, RunOptions, StartOptions, WithContext } from './options';
import { identityIn } from './outcome';
import type { RunResult } from './result';
import type { RunSetup } from './run';
import { Runs } from './runs';
import { forTenant, type Services } from './services';
import { Sessions } from './sessions';
import { usageOf, type UsageQuery, type UsageRow } from './usage';
import { RunHandle } from './watch/handle';
import { type Job, LocalDriver } from './watch/local-driver';
import { RunStream } from './watch/stream';

const GRACE_MS = 25_000;
const SHARED_OPTIONS = ['context', 'userId', 'signal', 'model', 'modelSettings'];
const LIMITS = ['maxTurns', 'maxRequests', 'tokenBudget', 'costBudget'];
/** The options of a request itself, which a `WorkerClient` takes too. */
export const REQUEST_OPTIONS = ['session', 'runId', 'messageId', 'rewind', 'files', 'metadata', ...LIMITS];
const RUN_OPTIONS = [...SHARED_OPTIONS, ...REQUEST_OPTIONS];
const RESUME_OPTIONS = [...SHARED_OPTIONS, 'approve', 'reject', 'answers', 'by'];

type Options<Base> = Base & { readonly context?: unknown };

/** A runner without the defaults for model, store and tracing, which `Runner` adds. */
export abstract class BaseRunner {
  readonly sessions: Sessions;
  readonly runs: Runs;
  /** @internal */
  declare readonly services: Services;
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
    return this.services.jobs.track(this.starting<O>(agent, input, options), options?.signal);
  }

  /** As `run`, with the events and text as they happen. */
  stream<C, O>(agent: AgentClass<C, O>, input: RunInput, ...[options]: WithContext<RunOptions, C>): RunStream<O> {
    return this.streamOf(agent, this.starting<O>(agent, input, options), options?.signal);
  }

  /**
   * Starts a run that outlives its caller, and that any process can follow or cancel. Resolves once it is stored, also
   * behind another run on its session. Given a `runId` that the same user has started before, it gives that run.
   */
  async start<C, O>(
    agent: AgentClass<C, O>,
    input: RunInput,
    ...[options]: WithContext<StartOptions, C>
  ): Promise<RunHandle<O>> {
    return (await this.accept<O>(agent, input, options)).handle;
  }

  /** The handle of a stored run. With `userId`, the run must be that user's. `context` is for when it goes on here. */
  async get<C, O>(
    agent: AgentClass<C, O>,
    runId: string,
    options: Asker & ModelOptions & { readonly context?: C } = {},
  ): Promise<RunHandle<O>> {
    checkOptions('get', options, ['userId', 'context', 'model', 'modelSettings']);
    this.services.closed.throwIfAborted();
    const entry = agentOf(agent);
    const { userId } = await findRunOf(this.services.store, entry, runId, checkAsker(options));
    return this.handleOf<O>(entry, runId, options, { userId }).handle;
  }

  /** Continues a run that paused, crashed or failed, in any process. A finished run gives its result again. */
  resume<C, O>(
    agent: AgentClass<C, O>,
    runId: string,
    ...[options]: WithContext<ResumeOptions, C>
  ): Promise<RunResult<O>> {
    return this.services.jobs.track(this.resuming<O>(agent, runId, options), options?.signal);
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
  async resumeStart<C, O>(
    agent: AgentClass<C, O>,
    runId: string,
    ...[options]: WithContext<ResumeOptions, C>
  ): Promise<RunHandle<O>> {
    const { handle, driver } = this.handleOf<O>(agentOf(agent), runId, options);
    await driver.launch(this.resuming(agent, runId, options), options?.signal);
    return handle;
  }

  /**
   * Runs whatever is due and has no process, for all tenants: runs that a crash or a deploy has left, and those that
   * are scheduled. It keeps the process alive until it or the runner is closed.
   */
  work<const Agents extends readonly AgentClass[]>(options: WorkOptions<Agents>): Worker {
    if (this.services.tenant) throw new ConfigError('work serves all tenants. Call it on the runner itself.');
    if (this.closing) throw closed();
    return heldWorker() ?? work(this.services, options as WorkOptions);
  }

  /** What model requests have used and cost: those of stored runs, and of all of a tenant's. It outlasts deleting them. */
  usage(query?: UsageQuery & { readonly by?: undefined }): Promise<[UsageRow]>;
  usage(query?: UsageQuery): Promise<UsageRow[]>;
  usage(query?: UsageQuery): Promise<UsageRow[]> {
    return usageOf(this.services, query);
  }

  /** Tells a store that was upgraded from format 2 the ids of its tenants, of which that format kept only digests. */
  async nameTenants(tenantIds: readonly string[]): Promise<void> {
    if (!Array.isArray(tenantIds)) throw new ConfigError('nameTenants takes a list of ids.');
    for (const tenantId of tenantIds) this.tenant(tenantId);
    await this.services.store.nameTenants?.(tenantIds);
  }

  /** A runner for one tenant. It sees that tenant's sessions, runs and `user:` and `app:` data, and no other's. */
  tenant(tenantId: string): this {
    checkId(tenantId, 'tenantId');
    if (tenantId.startsWith(UNNAMED_TENANT))
      throw new ConfigError(
        `${tenantId} stands for a tenant whose id the store does not know yet. Pass all ids to runner.nameTenants once.`,
      );
    const { tenant } = this.services;
    if (tenant && tenant.id !== tenantId) throw new ConfigError("One tenant's runner cannot give another's.");
    if (tenant) return this;
    const services = forTenant(this.services, tenantId);
    const view = Object.create(this, { services: { value: services } }) as this;
    return Object.assign(view, { sessions: new Sessions(services), runs: new Runs(services) });
  }

  /**
   * Stops taking runs, winds down those at work, and releases the tool sources, the container and the store. Halfway
   * through `graceMs`, stored runs stop at their next step. When it ends, all runs are aborted. A stored run that has
   * not finished is left for another process.
   */
  async close(options: { readonly graceMs?: number } = {}): Promise<void> {
    const { services } = this;
    if (services.tenant) throw new ConfigError('A tenant shares its runner. Close that instead.');
    // With `process.on('SIGTERM', ...)`, the argument is the signal's name.
    if (typeof options === 'object') checkOptions('close', options, ['graceMs']);
    const { graceMs = GRACE_MS } = options;
    if (!(graceMs >= 0)) throw new ConfigError(`graceMs must be a number of milliseconds, not ${graceMs}.`);
    const windingDown = services.jobs.close(graceMs);
    return (this.closing ??= windingDown.then(() => {
      services.closed.abort(closed());
      return services.close();
    }));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** @internal As `start`, and says whether the run is new. */
  async accept<O>(
    agent: AgentClass,
    input: RunInput,
    options: Options<StartOptions> = {},
    chat?: ChatRequest,
  ): Promise<{ readonly handle: RunHandle<O>; readonly isNew: boolean }> {
    const { services } = this;
    const { runId = newId(), at, ...rest } = options;
    const entry = agentOf(agent);
    for (;;) {
      const { handle, driver } = this.handleOf<O>(entry, runId, options);
      try {
        await driver.launch(this.starting(agent, input, { ...rest, runId }, { at, chat }), options.signal);
        services.overdue.watch();
        return { handle, isNew: true };
      } catch (error) {
        if (error instanceof ErasedRequestError) return { handle, isNew: false };
        if (!(error instanceof DuplicateRunError)) throw error;
        const { id: logId, userId } = logOf(runId, options);
        if (await earlierRun(services, { runId, logId, userId, agent: entry.name })) return { handle, isNew: false };
      }
    }
  }

  private starting<O>(
    agent: AgentClass,
    input: RunInput,
    options: Options<RunOptions> = {},
    { at, chat }: { readonly at?: Date; readonly chat?: ChatRequest } = {},
  ): Job<RunResult<O>> {
    return (cancellation, watch) => {
      checkOptions('A run', options, RUN_OPTIONS);
      const { context, model, modelSettings, runId = newId() } = options;
      const [entry, log] = [agentOf(agent), logOf(runId, at === undefined ? options : { ...options, at })];
      const hasContext = context != null || undefined;
      const origin = { metadata: metadataOf(options.metadata), modelSettings, hasContext, chat: chat?.origin };
      const { services } = this;
      const setup = { services, entry, log, runId, context, model, modelSettings, origin, cancellation, ...watch };
      const joining = { at, chat, isNamed: options.runId !== undefined };
      return start(setup, requestOf(input, options), joining) as Promise<RunResult<O>>;
    };
  }

  private resuming<O>(
    agent: AgentClass,
    runId: string,
    options: Options<ResumeOptions> = {},
    isRetry = false,
  ): Job<RunResult<O>> {
    return async (cancellation, watch) => {
      checkOptions('resume', options, RESUME_OPTIONS);
      const { services } = this;
      const entry = agentOf(agent);
      const found = await waitForStore(cancellation, () => findRunOf(services.store, entry, runId, options));
      const setup = { services, entry, context: options.context, cancellation, ...watch };
      const asked = { ...options, isRetry, hadFailed: found.status === 'failed' };
      return (await resumeHere(setup, found, asked)) as RunResult<O>;
    };
  }

  private streamOf<O>(agent: AgentClass, job: Job<RunResult<O>>, signal: AbortSignal | undefined): RunStream<O> {
    const cancellation = new Cancellation();
    const begin = (listener: RunSetup['listener']): Promise<RunResult<O>> =>
      this.services.jobs.track(() => job(cancellation, { listener }), signal, cancellation);
    return new RunStream(agent, cancellation, begin, (error) => this.services.report(error, { ...identityIn(error) }));
  }

  /** A handle whose decisions and retries run in this process, and the driver that runs them. */
  private handleOf<O>(
    entry: AgentDefinition,
    runId: string,
    { context, model, modelSettings }: Options<ModelOptions> = {},
    asker?: Asker,
  ): { readonly handle: RunHandle<O>; readonly driver: LocalDriver } {
    const driver = new LocalDriver(this.services, runId, (decisions, isRetry) =>
      this.resuming(entry.type as AgentClass, runId, { context, model, modelSettings, ...decisions }, isRetry),
    );
    return { handle: new RunHandle(this.services, driver, entry, runId, asker), driver };
  }
}
