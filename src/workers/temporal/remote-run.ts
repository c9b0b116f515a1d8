import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentDefinition } from '../../agent/definition';
import { Cancellation } from '../../core/cancellation';
import { ConfigError } from '../../core/errors';
import type { LoggedEvent, RunStatus } from '../../core/events';
import { cancel, findRun } from '../../run/continuation';
import { readLog } from '../../log/journal';
import type { Decisions } from '../../run/options';
import { storedResult } from '../../run/outcome';
import { recordDecisions, revive } from '../queue';
import type { RunResult } from '../../run/result';
import type { Services } from '../../run/services';
import type { RunRecord } from '../../log/store';
import type { Dispatcher } from './dispatcher';

const FIRST_POLL_MS = 25;
const LONGEST_POLL_MS = 500;

/** What a client lends to its runs. */
export interface ClientServices {
  readonly services: Services;
  readonly dispatcher: Dispatcher;
  readonly closing: Cancellation;
}

interface WaitOptions {
  /** Ends the wait, and not the run. */
  readonly signal?: AbortSignal;
}

/** A run that workers carry out. Every method is safe to repeat, from any process. */
export class RemoteRun<O = string> {
  readonly runId: string;
  readonly #client: ClientServices;
  readonly #entry: AgentDefinition;
  readonly #userId: string | undefined;

  /** @internal */
  constructor(client: ClientServices, entry: AgentDefinition, { runId, userId }: RunRecord) {
    this.runId = runId;
    this.#client = client;
    this.#entry = entry;
    this.#userId = userId;
  }

  async status(): Promise<RunStatus> {
    return (await this.read()).status;
  }

  /** Waits until the run has an answer or needs an approval. Rejects with a `RunError` if it fails. */
  async result({ signal }: WaitOptions = {}): Promise<RunResult<O>> {
    for (let polls = 0; ; await this.rest(polls++, signal)) {
      const record = await this.read();
      if (this.isUnderWay(record)) continue;
      const result = await storedResult(this.#client.services, this.#entry, record);
      // Another process may have decided the approvals since the record was read.
      if (result.status === 'done' || result.approvals.length) return result as RunResult<O>;
    }
  }

  /**
   * The logged events, less the first `skip`, through any pauses to the run's end. Throws at the end if it failed.
   * Breaking out leaves the run going.
   */
  async *events({ skip = 0, signal }: WaitOptions & { readonly skip?: number } = {}): AsyncGenerator<LoggedEvent> {
    if (!Number.isSafeInteger(skip) || skip < 0) throw new ConfigError(`skip must be a count of events, not ${skip}.`);
    const { store } = this.#client.services;
    for (let polls = 0; ; await this.rest(polls++, signal)) {
      const record = await this.read();
      if (this.isUnderWay(record) && record.status === 'queued') continue;
      for (const event of await readLog(store, record.logId, record.start + skip, record.end)) {
        if (event.runId !== this.runId) break;
        polls = 0;
        skip++;
        yield event;
      }
      if (record.status === 'failed') await storedResult(this.#client.services, this.#entry, record);
      if (record.end !== undefined) return;
    }
  }

  approve(...callIds: string[]): Promise<void> {
    return this.decide({ approve: callIds });
  }

  /** The model reads the reason. */
  reject(callId: string, reason?: string): Promise<void> {
    return this.decide({ reject: [{ callId, reason }] });
  }

  /** Resolves once the run has ended: with the code `cancelled`, unless it came to its own end first. */
  async cancel(): Promise<void> {
    const record = await this.read();
    if (record.end !== undefined) return;
    await cancel(this.#client.services, this.runId);
    // This only spares the workflow a wait for its timer.
    await this.#client.dispatcher.wake(record).catch(() => {});
  }

  /** Continues a failed run from its last step, as after an outage of the model. */
  async retry(): Promise<void> {
    await revive(this.#client.services, await this.read());
    await this.wake();
  }

  private isUnderWay(record: RunRecord): boolean {
    if (record.status !== 'queued' && record.status !== 'running') return false;
    this.#client.dispatcher.check(record);
    return true;
  }

  private async decide(decisions: Decisions): Promise<void> {
    await recordDecisions(this.#client.services, this.#entry, await this.read(), decisions);
    const record = await this.wake();
    // A decision that came too late must not look as if it will be acted on.
    if (record.status === 'failed') await storedResult(this.#client.services, this.#entry, record);
  }

  private async wake(): Promise<RunRecord> {
    const record = await this.read();
    if (record.end === undefined) await this.#client.dispatcher.wake(record);
    return record;
  }

  private async read(): Promise<RunRecord> {
    this.#client.closing.throwIfAborted();
    return findRun(this.#client.services.store, this.runId, { userId: this.#userId });
  }

  private async rest(polls: number, signal: AbortSignal | undefined): Promise<void> {
    const waiting = new Cancellation();
    if (signal) waiting.follow(signal);
    try {
      await waiting.race(sleep(Math.min(FIRST_POLL_MS * 1.3 ** polls, LONGEST_POLL_MS)));
    } finally {
      waiting.unfollow();
    }
  }
}
