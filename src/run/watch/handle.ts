import type { AgentDefinition } from '../../agent/definition';
import { Cancellation } from '../../core/cancellation';
import { ConfigError } from '../../core/errors';
import type { LoggedEvent, RunStatus } from '../../core/events';
import { isActive, type RunRecord } from '../../log/run-record';
import { type Accepted, type Asker, findRun } from '../line/find';
import { settleOvertaken, successorOf } from '../line/side-runs';
import { cancelWithCalls } from '../line/withdraw';
import type { Followed } from './feed';
import { follow, type Following, type FollowOptions } from './follow';
import type { Approved, Decisions } from '../options';
import { storedResult } from '../outcome';
import { RunError, type RunResult } from '../result';
import type { Services } from '../services';

/** Whoever carries a run out: this process, or workers. */
export interface Driver {
  /** Stores decisions, and sets the run going again. */
  decide(record: RunRecord, decisions: Decisions): Promise<void>;
  retry(record: RunRecord): Promise<void>;
  /** The outcome of the work that this process has under way on this run, if it has any. */
  outcome?(runId: string): Promise<RunResult<unknown> | undefined> | undefined;
  /** Called while waiting for a run that is queued or running. It may throw, which ends the wait. */
  check?(record: RunRecord): void;
  /** Called once a cancel has ended the run. */
  cancelled?(record: RunRecord): Promise<void>;
}

type WaitOptions = Pick<FollowOptions, 'signal'>;

/** A run that goes on by itself. Every method is safe to repeat. */
export class RunHandle<O = string> {
  readonly runId: string;
  // These reach the store's password, and `#` hides them from `console.log`.
  readonly #services: Services;
  readonly #driver: Driver;
  readonly #entry: AgentDefinition;
  readonly #asker: Asker;

  /** @internal */
  constructor(services: Services, driver: Driver, entry: AgentDefinition, runId: string, asker: Asker = {}) {
    this.runId = runId;
    this.#services = services;
    this.#driver = driver;
    this.#entry = entry;
    this.#asker = asker;
  }

  async status(): Promise<RunStatus> {
    return (await this.read()).status;
  }

  /** Waits until the run has an answer or pauses. Rejects with a `RunError` if it fails. */
  async result({ signal }: WaitOptions = {}): Promise<RunResult<O>> {
    const outcome = this.#driver.outcome?.(this.runId);
    const own =
      outcome &&
      (await until(
        outcome.catch((error: unknown) => this.throwUnlessResumed(error)),
        signal,
      ));
    if (own?.status === 'done') return own as RunResult<O>;
    for (let after: number | undefined; ;) {
      const record = await this.read();
      const successor = record.isOvertaken && (await successorOf(this.#services.store, record));
      if (successor) {
        const result = new RunHandle<O>(this.#services, this.#driver, this.#entry, successor.runId).result({ signal });
        if (!successor.parent) return result;
        // A side run's failure comes as the outcome of its call.
        await result.catch((error: unknown) =>
          error instanceof RunError && error.code !== 'interrupted' ? undefined : Promise.reject(error),
        );
      } else if (!isActive(record.status)) {
        const result = await storedResult(this.#services, this.#entry, record);
        // Another process may have made the decisions since the record was read.
        if (record.isOvertaken && record.status === 'paused') await settleOvertaken(this.#services.store, this.runId);
        if (result.status === 'done' || result.approvals.length + result.questions.length)
          return result as RunResult<O>;
      }
      for await (const { seq } of this.watch({ after, signal }, { skipsLive: true })) after = seq ?? after;
    }
  }

  /** Its events, live text included, up to its end or the pause that it is in. Leaving does not stop the run. */
  follow(options: Omit<FollowOptions, 'userId'> = {}): AsyncGenerator<Followed> {
    return this.watch(options, {});
  }

  /** The logged events, less the first `skip`, through any pauses to the run's end. Throws at the end if it failed. */
  async *events({ skip = 0, signal }: WaitOptions & { readonly skip?: number } = {}): AsyncGenerator<LoggedEvent> {
    if (!Number.isSafeInteger(skip) || skip < 0) throw new ConfigError(`skip must be a count of events, not ${skip}.`);
    for await (const { seq, ...event } of this.watch({ signal }, { skipsLive: true, throughPauses: true })) {
      if (seq !== undefined && skip-- <= 0) yield event as LoggedEvent;
    }
    const record = await this.read();
    if (record.status === 'failed') await storedResult(this.#services, this.#entry, record);
  }

  approve(...approve: Approved[]): Promise<void> {
    return this.decide({ approve });
  }

  /** The model reads the reason. */
  reject(callId: string, reason?: string): Promise<void> {
    return this.decide({ reject: [{ callId, reason }] });
  }

  /** Gives a question its answer. */
  answer(callId: string, value: unknown): Promise<void> {
    return this.decide({ answers: { [callId]: value } });
  }

  /** Resolves once the run has ended: with the code `cancelled`, unless it came to its own end first. */
  async cancel(): Promise<void> {
    const record = await this.read();
    await cancelWithCalls(this.#services, this.runId);
    if (record.end === undefined) await this.#driver.cancelled?.(record);
  }

  /** Continues a failed run from its last step, as after an outage of the model. */
  async retry(): Promise<void> {
    await this.#driver.retry(await this.read());
  }

  /** Only this process has a failure's error with its cause. That error is out of date if the run has gone on since. */
  private async throwUnlessResumed(error: unknown): Promise<undefined> {
    const status = await this.status().catch(() => undefined);
    const lostLease = error instanceof RunError && error.code === 'store' && !this.#services.jobs.closing.aborted;
    const isTakenOver = lostLease && status !== undefined && isActive(status);
    if (status !== 'done' && status !== 'paused' && !isTakenOver) throw error;
  }

  private watch(options: FollowOptions, following: Following): AsyncGenerator<Followed> {
    const check = this.#driver.check?.bind(this.#driver);
    return follow(this.#services, this.runId, { ...options, ...this.#asker }, { check, ...following });
  }

  /** @internal */
  async decide(decisions: Decisions): Promise<void> {
    await this.#driver.decide(await this.read(decisions), decisions);
  }

  private read(decisions?: Decisions): Promise<Accepted> {
    this.#services.closed.throwIfAborted();
    return findRun(this.#services.store, this.runId, { ...decisions, ...this.#asker });
  }
}

async function until<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  const waiting = new Cancellation();
  if (signal) waiting.follow(signal);
  try {
    return await waiting.race(work);
  } finally {
    waiting.unfollow();
  }
}
