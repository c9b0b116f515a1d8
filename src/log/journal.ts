import { type Cancellation, Cancelled } from '../core/cancellation';
import { ConfigError } from '../core/errors';
import type { LoggedEvent, RunEvent } from '../core/events';
import { memo } from '../core/memo';
import type { Awaitable } from '../core/types';
import { Conversation, fold } from './conversation';
import { Lease, lostLease } from './lease';
import { recordAfter, titleOf } from './records';
import type { LogRef, RunRecord, StateWrite, Store } from './store';
import { upgrade } from './upgrade';

const MAX_CACHED_LOGS = 64;

interface Cached {
  readonly holder: string;
  readonly conversation: Conversation;
}

/** Recent conversations, each good for as long as nobody else has held its lease. */
export const cacheOf = memo((_store: Store) => new Map<string, Cached>());

export async function readLog(store: Store, logId: string, from: number, to?: number): Promise<LoggedEvent[]> {
  return (await store.readEvents(logId, from, to)).map((text) => upgrade(JSON.parse(text) as LoggedEvent));
}

export function duplicateRun(runId: string): ConfigError {
  return new ConfigError(`There is a run ${runId} already. Call resume to continue it, or use another runId.`);
}

/** State that is to be saved. */
export interface StateChange {
  /** Works the writes out from the newest known values, for each attempt. Throws a `StateError` on a conflict. */
  prepare(): readonly StateWrite[];
  /** The writes that were prepared last are durable. */
  applied(): void;
  /** Another writer came first, so read those keys again. */
  reload(): Promise<void>;
}

/** Events, or a function that makes them once all earlier ones are folded in and the state is prepared. */
export type Events = readonly LoggedEvent[] | (() => readonly LoggedEvent[]);

/** A log and the conversation that it folds to. Every write goes through here. It is in memory until it is opened. */
export class Journal {
  #conversation = new Conversation();
  #lease?: Lease;
  #broken?: { readonly error: unknown };
  /** The stored record of the run that is being written. */
  private record?: RunRecord;
  private cancellation?: Cancellation;
  private seq = 0;
  private checkpoint = 0;
  private unsaved: LoggedEvent[] = [];
  /** The end of the line of writes, while there is one. */
  private last?: Promise<unknown>;

  constructor(
    readonly log: LogRef,
    private readonly host: { readonly store: Store; readonly leaseMs: number },
    private readonly emit?: (event: RunEvent) => void,
  ) {}

  get conversation(): Conversation {
    return this.#conversation;
  }

  get lease(): Lease | undefined {
    return this.#lease;
  }

  /** Why nothing more can be written. What the store has is then for the next holder to continue. */
  get broken(): { readonly error: unknown } | undefined {
    return this.#broken;
  }

  /** Waits for the log's lease, and loads the conversation unless this journal has begun one. */
  async open(cancellation: Cancellation): Promise<void> {
    const { store, leaseMs } = this.host;
    const lease = new Lease(store, this.log, leaseMs);
    const head = await lease.take(cancellation);
    this.#lease = lease;
    this.cancellation = cancellation;
    const cached = cacheOf(store).get(this.log.id);
    cacheOf(store).delete(this.log.id);
    try {
      if (head.seq && this.unsaved.length) throw duplicateRun(this.unsaved[0]!.runId);
      if (cached && cached.holder === head.lastHolder) this.#conversation = cached.conversation;
      else if (head.seq) this.#conversation = fold(await readLog(store, this.log.id, head.checkpoint));
    } catch (error) {
      this.abandon(error);
      throw error;
    }
    this.seq = head.seq;
    this.checkpoint = head.checkpoint;
  }

  /** Names the stored run that the next events continue or begin. */
  continueRun(record: RunRecord | undefined): void {
    this.record = record;
  }

  /** Writes nothing more, as if the process had died. */
  abandon(error: unknown): void {
    this.#broken ??= { error };
  }

  async close(): Promise<void> {
    const { lease, conversation } = this;
    if (!lease) return;
    if (this.last) await this.last;
    const cache = cacheOf(this.host.store);
    if (!this.broken && (this.log.sessionId || conversation.run?.status === 'running')) {
      cache.set(this.log.id, { holder: lease.holder, conversation });
      if (cache.size > MAX_CACHED_LOGS) cache.delete(cache.keys().next().value!);
    }
    await lease.release();
  }

  /** Saves events and state together, after all that was appended before. Then folds the events in and emits them. */
  append(events: Events, change?: StateChange): Awaitable<void> {
    const make = (): readonly LoggedEvent[] => (typeof events === 'function' ? events() : events);
    if (!this.#lease && !change && !this.last) return this.apply(make());
    return this.inTurn(async () => {
      for (; ; await change!.reload()) {
        if (this.#broken) throw this.#broken.error;
        const state = change?.prepare() ?? [];
        const made = make();
        if (!(await this.commit(made, state))) continue;
        change?.applied();
        return this.apply(made);
      }
    });
  }

  /** Replaces the record of a run that has no events, as the log's holder. */
  async replaceRecord(record: RunRecord): Promise<void> {
    const log = { id: this.log.id, holder: this.#lease!.holder, seq: this.seq, events: [] };
    if ((await this.host.store.commit({ log, runs: [record] })) !== 'saved') throw lostLease();
  }

  /** Runs `work` when no write is under way, and holds later ones back until it is done. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.last ? this.last.then(work) : work();
    const leave = (): void => void (this.last === last && (this.last = undefined));
    const last: Promise<unknown> = (this.last = result.then(leave, leave));
    return result;
  }

  private apply(events: readonly LoggedEvent[]): void {
    for (const event of events) {
      if (!this.#lease) this.unsaved.push(event);
      this.#conversation.apply(event);
      this.emit?.(event);
    }
  }

  /** Gives false, having saved nothing, if the state is stale. */
  private async commit(events: readonly LoggedEvent[], state: readonly StateWrite[]): Promise<boolean> {
    const { lease, seq } = this;
    if (!state.length && !(lease && events.length)) return true;
    const all = lease ? [...this.unsaved, ...events] : [];
    let { record, checkpoint } = this;
    all.forEach((event, index) => {
      record = recordAfter(event, record, this.log, { checkpoint: this.checkpoint, start: seq + index });
      // A compaction restates the history, so nothing before its run is needed again.
      if (event.type === 'history_compacted' && !event.delegateCallId) checkpoint = record!.start;
    });
    const runs =
      record === this.record ? {} : record?.runId === this.record?.runId ? { runs: [record!] } : { newRun: record };
    const log = lease && {
      id: this.log.id,
      holder: lease.holder,
      seq,
      events: all.map((event) => JSON.stringify(event)),
      checkpoint,
      title: seq === 0 && this.log.sessionId !== undefined ? titleOf(all[0]) : undefined,
    };
    const unlessCancelled = lease && events.find(({ type }) => type === 'tool_started')?.runId;
    let outcome;
    try {
      outcome = await this.host.store.commit({ log, state, unlessCancelled, ...runs });
      if (outcome === 'fenced') throw lostLease();
      if (outcome === 'duplicate') throw duplicateRun(record!.runId);
    } catch (error) {
      if (lease) this.abandon(error);
      throw error;
    }
    if (outcome === 'cancelled') {
      this.cancellation!.abort(new Cancelled());
      this.cancellation!.throwIfAborted();
    }
    if (outcome === 'stale') return false;
    if (lease) Object.assign(this, { record, checkpoint, seq: seq + all.length, unsaved: [] });
    return true;
  }
}
