import { type Cancellation, Cancelled } from '../core/cancellation';
import { ConfigError } from '../core/errors';
import type { Bill, LoggedEvent } from '../core/events';
import type { Awaitable } from '../core/types';
import type { ConversationCache } from './cache';
import { Conversation, fold } from './conversation';
import { Lease, lostLease } from './lease';
import { billIn, recordAfter, titleOf } from './records';
import { waitForStore } from './store-timeout';
import type { Guard, LogRef, RunRecord, StateWrite, Store } from './store';
import { upgrade } from './upgrade';

export async function readLog(store: Store, logId: string, from: number, to?: number): Promise<LoggedEvent[]> {
  return (await store.readEvents(logId, from, to)).map(parseEvent);
}

function parseEvent(text: string): LoggedEvent {
  return upgrade(JSON.parse(text) as LoggedEvent);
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
  /** Takes turns with this process's other writers of the same shared keys. */
  inLine(write: () => Promise<void>): Promise<void>;
  /** Must hold, or the data's owner has been erased. */
  readonly guard?: Guard;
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
  #seq = 0;
  #characters = 0;
  private checkpoint = 0;
  private unsaved: LoggedEvent[] = [];
  /** The end of the line of writes, while there is one. */
  private last?: Promise<unknown>;

  constructor(
    readonly log: LogRef,
    private readonly host: { readonly store: Store; readonly leaseMs: number; readonly cache?: ConversationCache },
    /** Ends any wait for the store. It is aborted if the run is cancelled or loses its lease. */
    private readonly cancellation: Cancellation,
    private readonly emit?: (event: LoggedEvent, seq: number) => void,
  ) {}

  get conversation(): Conversation {
    return this.#conversation;
  }

  get lease(): Lease | undefined {
    return this.#lease;
  }

  /** The number of events in the store. */
  get seq(): number {
    return this.#seq;
  }

  /** How much a process would have to read to rebuild the conversation. */
  get characters(): number {
    return this.#characters;
  }

  /** Why nothing more can be written. What the store has is then for the next holder to continue. */
  get broken(): { readonly error: unknown } | undefined {
    return this.#broken;
  }

  /** Waits for the log's lease, and loads the conversation unless this journal has begun one. */
  async open(): Promise<void> {
    const { cancellation } = this;
    const { store, leaseMs } = this.host;
    const lease = new Lease(store, this.log, leaseMs);
    const head = await lease.take(cancellation);
    this.#lease = lease;
    const cached = head.lastHolder === undefined ? undefined : this.host.cache?.take(head.lastHolder);
    try {
      if (head.seq && this.unsaved.length) throw duplicateRun(this.unsaved[0]!.runId);
      const texts =
        head.seq && !cached
          ? await waitForStore(cancellation, () => store.readEvents(this.log.id, head.checkpoint))
          : [];
      if (head.seq) this.#conversation = cached?.conversation ?? fold(texts.map(parseEvent));
      this.#characters = cached?.characters ?? lengthOf(texts);
    } catch (error) {
      this.abandon(error);
      throw error;
    }
    this.#seq = head.seq;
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
    if (!this.broken && (this.log.sessionId || conversation.run?.status === 'running')) {
      this.host.cache?.keep(lease.holder, { log: this.log, conversation, characters: this.#characters });
    }
    await lease.release();
  }

  /** Saves events and state together, after all that was appended before. Then folds the events in and emits them. */
  append(events: Events, change?: StateChange): Awaitable<void> {
    const make = (): readonly LoggedEvent[] => (typeof events === 'function' ? events() : events);
    if (!this.#lease && !change && !this.last) return this.apply(make());
    const write = async (): Promise<void> => {
      for (; ; await change!.reload()) {
        if (this.#broken) throw this.#broken.error;
        const state = change?.prepare() ?? [];
        const made = make();
        if (!(await this.commit(made, state, change?.guard))) continue;
        change?.applied();
        return this.apply(made);
      }
    };
    return this.inTurn(change ? () => change.inLine(write) : write);
  }

  /** Replaces the record of a run that has no events, as the log's holder. */
  async replaceRecord(record: RunRecord): Promise<void> {
    const log = { id: this.log.id, holder: this.#lease!.holder, seq: this.#seq, events: [] };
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
    let seq = this.#seq - events.length;
    for (const event of events) {
      if (!this.#lease) this.unsaved.push(event);
      this.#conversation.apply(event);
      this.emit?.(event, seq++);
    }
  }

  /** Gives false, having saved nothing, if the state is stale. */
  private async commit(
    events: readonly LoggedEvent[],
    state: readonly StateWrite[],
    guard: Guard | undefined,
  ): Promise<boolean> {
    const { lease, seq } = this;
    if (!state.length && !(lease && events.length)) return true;
    const all = lease ? [...this.unsaved, ...events] : [];
    let { record, checkpoint } = this;
    const bills = (): Bill[] => [...this.#conversation.run!.bills, ...events.flatMap((event) => billIn(event) ?? [])];
    all.forEach((event, index) => {
      record = recordAfter(event, record, this.log, { checkpoint: this.checkpoint, start: seq + index }, bills);
      // These restate the history, so nothing before their run is needed again.
      const restates = event.type === 'history_compacted' || event.type === 'history_restated';
      if (restates && !event.delegateCallId) checkpoint = record!.start;
    });
    const runs =
      record === this.record ? {} : record?.runId === this.record?.runId ? { runs: [record!] } : { newRun: record };
    const log = lease && {
      id: this.log.id,
      holder: lease.holder,
      seq,
      events: all.map((event) => JSON.stringify(event)),
      checkpoint,
      ttlMs: this.host.leaseMs,
      title: seq === 0 && this.log.sessionId !== undefined ? titleOf(all[0]) : undefined,
    };
    const unlessCancelled = lease && events.find(({ type }) => type === 'tool_started')?.runId;
    let outcome;
    try {
      outcome = await waitForStore(this.cancellation, (wait) =>
        this.host.store.commit({ log, guard, state, unlessCancelled, ...runs }, wait),
      );
      if (outcome === 'fenced') throw lostLease();
      if (outcome === 'duplicate') throw duplicateRun(record!.runId);
    } catch (error) {
      if (lease) this.abandon(error);
      throw error;
    }
    if (outcome === 'cancelled') {
      this.cancellation.abort(new Cancelled());
      this.cancellation.throwIfAborted();
    }
    if (outcome === 'stale') return false;
    if (!log) return true;
    this.#characters = (checkpoint === this.checkpoint ? this.#characters : 0) + lengthOf(log.events);
    this.#seq += all.length;
    Object.assign(this, { record, checkpoint, unsaved: [] });
    return true;
  }
}

function lengthOf(texts: readonly string[]): number {
  return texts.reduce((sum, { length }) => sum + length, 0);
}
