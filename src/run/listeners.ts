import { isLive, type RunEvent } from '../core/events';
import { deepFreeze } from '../core/freeze';
import { isThenable } from '../core/types';
import type { Journal } from '../log/journal';
import { outsideLeases } from '../log/lease';
import { waitForStore } from '../log/store-timeout';
import type { RunIdentity } from '../tool/context';
import type { Hooks } from './hooks';
import type { Services } from './services';
import { Feed } from './watch/feed';

/** What `Listeners` needs of a `Run`. */
interface Source {
  readonly runId: string;
  readonly parentRunId: string | undefined;
  readonly identity: RunIdentity;
  readonly isStreamed: boolean;
  readonly hooks: readonly Hooks[];
  readonly journal: Journal;
  readonly services: Services;
  report(error: unknown): void;
}

/** Passes a run's events on to its stream, its `onEvent` hooks, and its followers in any process. */
export class Listeners {
  #feed?: Feed;
  /** The position of the last batch of live events that was stored for other processes. */
  private position = 0;
  private publishing?: Promise<void>;

  constructor(
    private readonly run: Source,
    private readonly stream: ((event: RunEvent) => void) | undefined,
  ) {}

  /** Present while the run is streamed and has its log open. */
  get feed(): Feed | undefined {
    return this.#feed;
  }

  /** Lets followers in this process hear the run, from the event with this number on. */
  openFeed(seq = this.run.journal.seq): void {
    const { isStreamed, journal, services } = this.run;
    if (this.#feed || !isStreamed || !journal.isOpen) return;
    this.#feed = new Feed(journal.lease.holder, seq);
    services.poller.wake(journal.lease.address);
  }

  emit(event: RunEvent, seq?: number): void {
    const { runId, parentRunId, isStreamed, hooks } = this.run;
    // The conversation holds parts of logged events, so listeners must not change them.
    if ((isStreamed || hooks.length > 0) && !isLive(event)) deepFreeze(event);
    if (seq !== undefined && event.runId === runId && !this.#feed) this.openFeed(seq);
    this.#feed?.push(event, seq);
    // The app sees a side run's events under the parent's id, without the side run's own start, resume and end.
    if (parentRunId === undefined) this.tellApp(event);
    else if (event.type === 'run_paused' || !event.type.startsWith('run_'))
      this.tellApp({ ...event, runId: parentRunId });
  }

  /** Stores the text streamed since the last call, for followers in other processes. Skipped while a write is in flight. */
  publish(): void {
    const { journal, services } = this.run;
    const batch = this.publishing || !journal.lease.isHeld ? undefined : this.#feed?.takeNew();
    if (!batch?.pieces.length) return;
    // Using the clock keeps positions rising when another process takes the run over.
    this.position = Math.max(this.position + 1, Date.now());
    this.publishing = services.store
      .appendLive(journal.log.id, batch.holder, { position: this.position, text: JSON.stringify(batch) })
      // A follower gets the rest of the text once the reply is logged.
      .catch(() => {})
      .then(() => (this.publishing = undefined));
  }

  /** Takes the feed out of use, and gives the write that is still in flight, if any. The caller closes the feed. */
  detach(): Promise<void> | undefined {
    const { publishing } = this;
    this.#feed = undefined;
    return publishing && waitForStore(this.run.journal.cancellation, () => publishing).catch(() => {});
  }

  private tellApp(event: RunEvent): void {
    const { run } = this;
    this.stream?.(event);
    for (const hook of run.hooks) {
      try {
        // A listener is not part of the run, so it may wait for the run's session.
        const work = hook.onEvent && outsideLeases(() => hook.onEvent!(event, this.identityOf(event)));
        if (isThenable(work)) work.then(undefined, (error) => run.report(error));
      } catch (error) {
        run.report(error);
      }
    }
  }

  /** Whose event it is. A run also logs the end of the run that it supersedes, and the journal then has that run's record. */
  private identityOf({ runId }: RunEvent): RunIdentity {
    const { identity, journal } = this.run;
    if (runId === this.run.runId || runId !== journal.record?.runId) return identity;
    return { ...identity, runId, agent: journal.record.agent, metadata: journal.record.origin?.metadata };
  }
}
