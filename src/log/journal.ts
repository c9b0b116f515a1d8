import { type Cancellation, Cancelled, Left } from '../core/cancellation';
import { ConfigError } from '../core/errors';
import type { Bill, LoggedEvent } from '../core/events';
import type { Awaitable } from '../core/types';
import type { Prices } from '../model/prices';
import type { ConversationCache } from './cache';
import { causedBy } from './caused-runs';
import { Conversation } from './conversation';
import type { Events, JournalUser, StateChange } from './journal-types';
import { Lease, type LeaseHost, LostLeaseError } from './lease';
import { keyOf } from './poller';
import { parseEvent } from './read';
import { recordAfter, titleOf } from './records';
import { ErasedRequestError, type RunRecord } from './run-record';
import type { Commit, Guard, LeaseRequest, LogHead, LogRef, StateChanges, StateWrite, Store } from './store';
import { waitForStore } from './store-timeout';
import { anonymous, billIn, type UsageEntry, usageIn } from './usage';

export class DuplicateRunError extends ConfigError {}

export function duplicateRun(runId: string): ConfigError {
  return new DuplicateRunError(`There is a run ${runId} already. Call resume to continue it, or use another runId.`);
}

/**
 * Writes a log, and keeps the conversation that its events add up to. Every write goes through here. Until `tryOpen`
 * gets the lease, events stay in memory.
 */
export class Journal {
  #conversation = new Conversation();
  #lease?: Lease;
  #broken?: { readonly error: unknown };
  #record?: RunRecord;
  #seq = 0;
  #characters = 0;
  /** The log's head when it was opened. */
  #head?: LogHead;
  private checkpoint = 0;
  /** The events that are folded in and not stored: all of them before the log is opened, and afterwards the deferred. */
  private unsaved: LoggedEvent[] = [];
  private deferred = 0;
  /** The run's record as the store has it. */
  private stored?: RunRecord;
  private isReleasing = false;
  /** The last of the queue of writes, while there is one. */
  private last?: Promise<unknown>;

  constructor(
    readonly log: LogRef,
    private readonly host: LeaseHost & {
      readonly cache?: ConversationCache;
      readonly options?: { readonly prices?: Prices };
    },
    /** Ends any wait for the store. It is aborted if the run is cancelled or loses its lease. */
    readonly cancellation: Cancellation,
    private readonly user?: JournalUser,
  ) {}

  get conversation(): Conversation {
    return this.#conversation;
  }

  /** The lease that it holds, or will ask for. */
  get lease(): Lease {
    return (this.#lease ??= new Lease(this.host, this.log, this.cancellation));
  }

  /** Whether it has been granted the lease, and so writes to the store. */
  get isOpen(): boolean {
    return this.#head !== undefined;
  }

  /** The record of the run that is being written. */
  get record(): RunRecord | undefined {
    return this.#record;
  }

  /** The log's line when it was opened. */
  get line(): LogHead['line'] {
    return this.#head?.line ?? [];
  }

  /** The time to compare deadlines with. It is at least the run's `dueAt` once the store's clock has passed that. */
  get now(): number {
    const { runId, dueAt = 0 } = this.#record ?? {};
    const isDue = this.line.some((entry) => entry.runId === runId && entry.isScheduled && !entry.isEarly);
    return Math.max(Date.now(), isDue ? dueAt : 0);
  }

  /** The number of events in the store. */
  get seq(): number {
    return this.#seq;
  }

  /** How much a process would have to read to rebuild the conversation. */
  get characters(): number {
    return this.#characters;
  }

  /** Set once nothing more can be written, with the reason. The next holder continues from what is stored. */
  get broken(): { readonly error: unknown } | undefined {
    const { reason } = this.cancellation;
    return this.#broken ?? (reason instanceof Left && this.isOpen ? { error: reason } : undefined);
  }

  /**
   * Asks for the lease once, and loads the conversation if it is granted. Gives the log's head, if there is a log.
   * @param isTurn Called once the lease is granted. If it gives false, the lease is released again.
   */
  async tryOpen(
    request: Pick<LeaseRequest, 'create' | 'reserve' | 'takeOver'>,
    isTurn: (head: LogHead) => boolean,
  ): Promise<LogHead | undefined> {
    const { log, lease, cancellation } = this;
    const { store, poller, cache } = this.host;
    const { holder } = lease;
    // It is out of the cache while it is in use, since events are folded into it in place.
    const cached = cache?.take(keyOf(lease.address));
    const known = cached && { epoch: cached.epoch, seq: cached.seq };
    const state = this.user?.readState();
    const reply = await waitForStore(cancellation, async (wait) => {
      const given = await store.acquire(
        { ...request, log, holder, ttlMs: poller.ttlMs, known, read: state?.cursors },
        wait,
      );
      if (wait.aborted) await store.release(log.id, holder);
      return given;
    });
    if (typeof reply === 'string' || reply.head?.holder !== holder || !isTurn(reply.head)) {
      if (cached) cache!.keep(keyOf(lease.address), cached);
      if (reply === 'erased') throw new ErasedRequestError();
      if (reply === 'duplicate') throw duplicateRun(request.reserve!.run.runId);
      if (reply.head?.holder === holder) await lease.release();
      return reply.head;
    }

    const { head, events } = reply;
    this.#head = head;
    lease.hold((view) => {
      if (view?.holder === holder) this.user?.see(view);
      else if (!this.isReleasing) cancellation.abort(new LostLeaseError());
    });
    try {
      if (head.seq && this.unsaved.length) throw duplicateRun(this.unsaved[0]!.runId);
      const base = cached?.epoch === head.epoch && cached.seq >= head.checkpoint ? cached : undefined;
      if (head.seq) this.#conversation = base?.conversation ?? new Conversation();
      for (const text of events) this.#conversation.apply(parseEvent(text));
      this.#characters = (base?.characters ?? 0) + lengthOf(events);
      this.#seq = head.seq;
      this.checkpoint = head.checkpoint;
      await state?.take(reply.changes);
    } catch (error) {
      this.abandon(error);
      throw error;
    }
    return head;
  }

  /** Sets the run that the next events belong to. A record that is not stored yet is saved with them. */
  continueRun(record: RunRecord | undefined, isStored = true): void {
    this.#record = record;
    this.stored = isStored ? record : undefined;
  }

  /** Changes the run's record with the next events. */
  updateRecord(changes: Partial<RunRecord>): void {
    this.#record = { ...this.#record!, ...changes };
  }

  /** Writes nothing more, as if the process had died. */
  abandon(error: unknown): void {
    this.#broken ??= { error };
  }

  async close(): Promise<void> {
    if (!this.#head) return;
    const { log, lease, conversation, host } = this;
    if (this.last) await this.last;
    if (!this.broken && !this.unsaved.length && (log.sessionId || conversation.run?.status === 'running')) {
      const { characters, seq } = this;
      host.cache?.keep(keyOf(lease.address), { log, conversation, characters, epoch: this.#head.epoch, seq });
    }
    if (lease.isHeld) await lease.release();
    else host.poller.wake(lease.address);
  }

  /** Saves events and state together, after all that was appended before. Then folds the events in and emits them. */
  append(events: Events, change?: StateChange): Awaitable<void> {
    const make = (): readonly LoggedEvent[] => (typeof events === 'function' ? events() : events);
    if (!this.#head && !change && !this.last && !this.host.tenant) return this.apply(make());
    const write = async (): Promise<void> => {
      for (; ; await change!.reload()) {
        if (this.broken) throw this.broken.error;
        const state = change?.prepare() ?? [];
        const made = make();
        if (!(await this.commit(made, state, change?.guard))) continue;
        change?.applied();
        return this.apply(made);
      }
    };
    return this.inTurn(change ? () => change.withKeysLocked(write) : write);
  }

  /** Folds an event in now, and saves and emits it with the next write. Nothing may act on it before that write. */
  defer(event: LoggedEvent): Awaitable<void> {
    if (!this.#head || this.last) return this.append([event]);
    this.#conversation.apply(event);
    this.unsaved.push(event);
    this.deferred++;
  }

  /** Replaces the run's record, with no event. Throws if the run has been cancelled or deleted. */
  async replaceRecord(record: RunRecord): Promise<void> {
    const { log, lease, seq } = this;
    await this.send({
      log: this.#head && { id: log.id, holder: lease.holder, seq, events: [] },
      runs: [{ record, from: this.stored!.status }],
      unlessCancelled: record.runId,
    });
    this.continueRun(record);
  }

  /** Runs `work` when no write is under way, and holds later ones back until it is done. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.last ? this.last.then(work) : work();
    const leave = (): void => {
      if (this.last === last) this.last = undefined;
    };
    const last: Promise<unknown> = (this.last = result.then(leave, leave));
    return result;
  }

  private apply(events: readonly LoggedEvent[]): void {
    let seq = this.#seq - events.length;
    for (const event of events) {
      if (!this.#head) this.unsaved.push(event);
      this.#conversation.apply(event);
      this.user?.emit(event, seq++);
    }
  }

  /** Gives false, having saved nothing, if the state is stale. */
  private async commit(events: readonly LoggedEvent[], state: readonly StateWrite[], guard?: Guard): Promise<boolean> {
    const all = this.#head ? [...this.unsaved, ...events] : [];
    // A tenant's requests are counted as they are made, even if the run is never stored.
    const unlogged = !this.#head && this.host.tenant ? this.usageIn(events) : [];
    if (unlogged.length)
      await waitForStore(this.cancellation, () => saveUnlogged(this.host.store, unlogged, this.user?.erasure));
    // Without the lease, as before the run's turn or after its end, a state write needs only that the log still exists.
    if (!all.length && !(this.#head && this.lease.isHeld)) {
      const logId = this.stored ? this.log.id : undefined;
      return !state.length || (await this.send({ state, guard: logId ? { ...guard, logId } : guard })) !== 'stale';
    }
    if (!all.length && !state.length) return true;

    const { seq, lease } = this;
    const { record, checkpoint } = this.recordAfter(all, events);
    const [first] = all;
    const release = events.length > 0 && this.user?.isLast(events.at(-1)!);
    const read = release ? undefined : this.user?.readState();
    const log = {
      id: this.log.id,
      holder: lease.holder,
      seq,
      events: all.map((event) => JSON.stringify(event)),
      checkpoint,
      release,
      ttlMs: this.host.poller.ttlMs,
      title:
        seq === 0 && this.log.sessionId !== undefined && first?.type === 'run_started'
          ? titleOf(first.input)
          : undefined,
    };
    const caused = record && causedBy(events, this.#conversation, record);
    const runs = this.stored && record !== this.stored ? [{ record: record!, from: this.stored.status }] : undefined;
    const newRuns = record && !this.stored ? [record] : caused?.newRuns;
    const unlessCancelled = events.find(startsWork)?.runId;
    // This also locks the session's log before the side run's, as deleting the session does.
    if (this.log.parentId) guard = { ...guard, logId: this.log.parentId };

    const usage = this.usageIn(this.host.tenant ? all.slice(this.unsaved.length - this.deferred) : all);

    this.isReleasing = release === true;
    const changes = await this.send({
      log,
      guard,
      state,
      usage,
      unlessCancelled,
      read: read?.cursors,
      runs,
      newRuns,
      newLogs: caused?.newLogs,
    });
    this.isReleasing = false;
    if (changes === 'stale') return false;
    if (release) lease.end();
    this.#characters = (checkpoint === this.checkpoint ? this.#characters : 0) + lengthOf(log.events);
    this.#seq += all.length;
    this.continueRun(record);
    const [deferred, saved] = [this.deferred, this.unsaved];
    Object.assign(this, { checkpoint, unsaved: [], deferred: 0 });
    if (deferred) saved.forEach((event, index) => this.user?.emit(event, seq + index));
    if (caused) this.user?.takeUp(caused.newRuns);
    // The events are saved, and so must be folded in even if the state cannot be read.
    const reading = read?.take(changes);
    if (reading) await Promise.resolve(reading).catch((error: unknown) => this.cancellation.abort(error));
    return true;
  }

  private usageIn(events: readonly LoggedEvent[]): UsageEntry[] {
    return usageIn(events, this.log.userId, this.host.options?.prices);
  }

  /**
   * The run's record and the log's checkpoint after `all` are saved. `unfolded` is the end of `all` that is not applied
   * yet.
   */
  private recordAfter(
    all: readonly LoggedEvent[],
    unfolded: readonly LoggedEvent[],
  ): { record: RunRecord | undefined; checkpoint: number } {
    let { record, checkpoint } = this;
    const bills = (): Bill[] => [...this.#conversation.run!.bills, ...unfolded.flatMap((event) => billIn(event) ?? [])];
    all.forEach((event, index) => {
      record = recordAfter(event, record, this.log, { checkpoint: this.checkpoint, start: this.#seq + index }, bills);
      // These restate the history, so nothing before their run is needed again.
      const restates = event.type === 'history_compacted' || event.type === 'history_restated';
      if (restates && !event.delegateCallId) checkpoint = record!.start;
    });
    return { record, checkpoint };
  }

  private async send(commit: Commit): Promise<readonly StateChanges[] | 'stale'> {
    const { cancellation } = this;
    let outcome;
    try {
      outcome = await waitForStore(cancellation, (wait) => this.host.store.commit(commit, wait));
      if (outcome === 'fenced' || outcome === 'erased') throw new LostLeaseError();
      if (outcome === 'duplicate') throw duplicateRun(commit.newRuns![0]!.runId);
    } catch (error) {
      if (commit.log) this.abandon(error);
      throw error;
    }
    if (outcome !== 'cancelled') return outcome;
    cancellation.abort(new Cancelled());
    throw cancellation.reason;
  }
}

/**
 * Saves the usage of a run that has no log. If its user has been erased meanwhile, it is saved without the user's id.
 */
async function saveUnlogged(store: Store, usage: readonly UsageEntry[], erasure: Guard['erasure']): Promise<void> {
  if ((await store.commit({ usage, guard: { erasure } })) !== 'fenced') return;
  await store.commit({ usage: usage.map(anonymous), guard: { erasure: { seen: erasure!.seen } } });
}

/** Whether work starts once the event is saved. Such a commit must fail if the run has been cancelled. */
function startsWork(event: LoggedEvent): boolean {
  const { type } = event;
  return (
    type === 'tool_started' || type === 'run_started' || (type === 'call_set_aside' && event.isBackground === true)
  );
}

function lengthOf(texts: readonly string[]): number {
  return texts.reduce((sum, { length }) => sum + length, 0);
}
