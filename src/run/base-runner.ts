import type { AgentClass } from '../agent/agent';
import { agentOf } from '../agent/definition';
import { Cancellation } from '../core/cancellation';
import { ConfigError } from '../core/errors';
import { newId } from '../core/ids';
import { checkOptions } from '../core/options';
import { Runs, Sessions } from './archive';
import { type Claim, findRun, logOfRecord, resume } from './continuation';
import { itemsOf, logOf } from './input';
import { holding, start } from './lifecycle';
import type { ResumeOptions, RunInput, RunOptions, WithContext } from './options';
import type { RunResult } from './result';
import { Run, type RunSetup } from './run';
import type { Services } from './services';
import { RunStream } from './stream';

const RUN_OPTIONS = [
  'context',
  'session',
  'userId',
  'runId',
  'files',
  'signal',
  'maxTurns',
  'maxRequests',
  'tokenBudget',
];
const RESUME_OPTIONS = ['context', 'approve', 'reject', 'userId', 'signal'];

type Job<T> = (cancellation: Cancellation, listener?: RunSetup['listener']) => Promise<T>;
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

  /** Runs an agent until it has an answer or needs an approval. Rejects with a `RunError` if it gets neither. */
  run<C, O>(agent: AgentClass<C, O>, input: RunInput, ...[options]: WithContext<RunOptions, C>): Promise<RunResult<O>> {
    return this.track(this.starting<O>(agent, input, options), options?.signal);
  }

  /** As `run`, with the events and text as they happen. */
  stream<C, O>(agent: AgentClass<C, O>, input: RunInput, ...[options]: WithContext<RunOptions, C>): RunStream<O> {
    return this.streamOf(this.starting<O>(agent, input, options), options?.signal);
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
    return this.streamOf(this.resuming<O>(agent, runId, options), options?.signal);
  }

  /** Aborts the runs that are at work, then releases the tool sources, the container and the store. */
  close(): Promise<void> {
    return (this.closing ??= (async () => {
      for (const run of this.active.keys()) run.abort(new DOMException('The runner was closed.', 'AbortError'));
      await Promise.allSettled(this.active.values());
      await this.services.close();
    })());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  private starting<O>(agent: AgentClass, input: RunInput, options: Options<RunOptions> = {}): Job<RunResult<O>> {
    return (cancellation, listener) => {
      checkOptions('A run', options, RUN_OPTIONS);
      const { context, files, maxTurns, maxRequests, tokenBudget, runId = newId() } = options;
      const request = { input: itemsOf(input), files, maxTurns, maxRequests, tokenBudget };
      const [entry, log] = [agentOf(agent), logOf(runId, options)];
      const setup = { services: this.services, entry, log, runId, context, cancellation, listener };
      return start(setup, request, options.runId !== undefined) as Promise<RunResult<O>>;
    };
  }

  private resuming<O>(agent: AgentClass, runId: string, options: Options<ResumeOptions> = {}): Job<RunResult<O>> {
    return async (cancellation, listener) => {
      checkOptions('resume', options, RESUME_OPTIONS);
      const run = await this.reopen(agent, runId, options, { context: options.context, cancellation, listener });
      return (await holding(run, true, () => resume(run, options))) as RunResult<O>;
    };
  }

  /** @internal */
  async reopen(
    agent: AgentClass,
    runId: string,
    claim: Claim,
    rest: Omit<RunSetup, 'services' | 'entry' | 'runId' | 'log'>,
  ): Promise<Run> {
    const entry = agentOf(agent);
    const record = await findRun(this.services.store, runId, claim);
    // The entry agent's guardrails must hold for the whole run.
    if (record.agent !== entry.name)
      throw new ConfigError(`Run ${runId} began with ${record.agent}. Pass that agent, not ${entry.name}.`);
    return new Run({ services: this.services, entry, runId, log: logOfRecord(record), ...rest });
  }

  private streamOf<O>(job: Job<RunResult<O>>, signal: AbortSignal | undefined): RunStream<O> {
    const cancellation = new Cancellation();
    const begin = (listener: RunSetup['listener']): Promise<RunResult<O>> =>
      this.track(() => job(cancellation, listener), signal, cancellation);
    return new RunStream(cancellation, begin, (error) => this.services.report(error, {}));
  }

  /** @internal Runs a job that `close` aborts and waits for. */
  async track<T>(job: Job<T>, signal: AbortSignal | undefined, cancellation = new Cancellation()): Promise<T> {
    if (this.closing) throw new ConfigError('This runner is closed. Make a new one.');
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
}
