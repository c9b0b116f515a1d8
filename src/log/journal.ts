import type { Cancellation } from '../core/cancellation';
import { ConfigError } from '../core/errors';
import type { EventBody, LiveEventBody, LoggedEvent, RunErrorCode, RunEvent } from '../core/events';
import { memo } from '../core/memo';
import { say } from '../core/prompts';
import { Lease, lostLease } from './lease';
import type { LogRef, RunRecord, StateWrite, Store } from './store';
import { openCalls } from './decide';
import { Conversation, fold, type Thread } from './conversation';

const MAX_CACHED_LOGS = 64;

interface Cached {
  readonly holder: string;
  readonly conversation: Conversation;
}

/** Recent conversations, each good for as long as nobody else has held its lease. */
export const cacheOf = memo((_store: Store) => new Map<string, Cached>());

export async function readLog(store: Store, logId: string, from: number, to?: number): Promise<LoggedEvent[]> {
  return (await store.readEvents(logId, from, to)).map((text) => JSON.parse(text) as LoggedEvent);
}

export function duplicateRun(runId: string): ConfigError {
  return new ConfigError(`There is a run ${runId} already. Call resume to continue it, or use another runId.`);
}

/** A log and the conversation that it folds to. It is in memory until it is opened in a store. */
export class Journal {
  conversation = new Conversation();
  /** The stored record of the run that is being written. */
  record?: RunRecord;
  lease?: Lease;
  seq = 0;
  /** Why nothing more can be written. What the store has is then for the next holder to continue. */
  broken?: { readonly error: unknown };
  private checkpoint = 0;
  private unsaved: LoggedEvent[] = [];

  constructor(
    readonly log: LogRef,
    private readonly host: { readonly store: Store; readonly leaseMs: number },
    private readonly emit?: (event: RunEvent) => void,
  ) {}

  /** Waits for the log's lease, and loads the conversation unless this journal has begun one. */
  async open(cancellation: Cancellation): Promise<void> {
    const { store, leaseMs } = this.host;
    const lease = new Lease(store, this.log, leaseMs);
    const head = await lease.take(cancellation);
    this.lease = lease;
    const cached = cacheOf(store).get(this.log.id);
    cacheOf(store).delete(this.log.id);
    try {
      if (head.seq && this.unsaved.length) throw duplicateRun(this.unsaved[0]!.runId);
      if (cached && cached.holder === head.lastHolder) this.conversation = cached.conversation;
      else if (head.seq) this.conversation = fold(await readLog(store, this.log.id, head.checkpoint));
    } catch (error) {
      this.broken = { error };
      throw error;
    }
    this.seq = head.seq;
    this.checkpoint = head.checkpoint;
  }

  async close(): Promise<void> {
    const { lease, conversation } = this;
    if (!lease) return;
    const cache = cacheOf(this.host.store);
    if (!this.broken && (this.log.sessionId || conversation.run?.status === 'running')) {
      cache.set(this.log.id, { holder: lease.holder, conversation });
      if (cache.size > MAX_CACHED_LOGS) cache.delete(cache.keys().next().value!);
    }
    await lease.release();
  }

  /** Gives an event its origin in the newest run. */
  stamp<Body extends EventBody | LiveEventBody>(thread: Thread, body: Body): Body & Omit<LoggedEvent, 'type'> {
    const event = body as Body & { runId: string; agent: string; at: number; delegateCallId?: string };
    event.runId = this.conversation.run!.start.runId;
    event.agent = thread.agent;
    event.at = Date.now();
    if (thread.delegateCallId) event.delegateCallId = thread.delegateCallId;
    return event;
  }

  /**
   * Saves events and state together, then folds the events in and tells the listener. Gives false, having done
   * nothing, if the state is stale. Calls must not overlap.
   */
  async write(
    events: readonly LoggedEvent[],
    state: readonly StateWrite[] = [],
    onSaved?: () => void,
  ): Promise<boolean> {
    if (this.broken) throw this.broken.error;
    const due = this.lease ? events.length + state.length : state.length;
    if (due && !(await this.commit(events, state))) return false;
    onSaved?.();
    this.accept(events);
    return true;
  }

  /** Folds events in and tells the listener. For a journal that is in no store, that is all there is to writing. */
  accept(events: readonly LoggedEvent[]): void {
    for (const event of events) {
      if (!this.lease) this.unsaved.push(event);
      this.conversation.apply(event);
      this.emit?.(event);
    }
  }

  /** The events that end the newest run early, and leave every call with a result. */
  ending(code: RunErrorCode, message?: string): LoggedEvent[] {
    const { main, run } = this.conversation;
    return [...this.closing(main, code), this.stamp(main, { type: 'run_failed', code, usage: run!.usage, message })];
  }

  /** Results for all of a thread's open calls, its delegates' first. */
  closing(thread: Thread, code: RunErrorCode): LoggedEvent[] {
    return openCalls(thread).flatMap(({ callId, call, child, started, approval, decision }) => {
      const rejected = decision?.approved === false;
      const declined =
        code === 'superseded' && (approval ? !decision : child && this.conversation.run!.status === 'paused');
      const output = rejected ? say.rejected(decision.reason) : started ? say.interrupted : say.notRun;
      return [
        ...(child ? this.closing(child, code) : []),
        this.stamp(thread, {
          type: 'tool_finished',
          callId,
          toolName: call.name,
          output: declined ? (child ? say.declinedInside : say.declined) : output,
          failure: started ? 'tool' : 'model',
        }),
      ];
    });
  }

  private async commit(events: readonly LoggedEvent[], state: readonly StateWrite[]): Promise<boolean> {
    const { lease, seq } = this;
    const all = lease ? [...this.unsaved, ...events] : [];
    let { record, checkpoint } = this;
    all.forEach((event, index) => {
      record = this.recordAfter(event, record, seq + index);
      // A compaction restates the history, so nothing before its run is needed again.
      if (event.type === 'history_compacted' && !event.delegateCallId) checkpoint = record!.start;
    });
    const texts = all.map((event) => JSON.stringify(event));
    const change =
      record === this.record ? {} : record?.runId === this.record?.runId ? { runs: [record!] } : { newRun: record };
    try {
      const log = lease && { id: this.log.id, holder: lease.holder, seq, events: texts, checkpoint };
      const outcome = await this.host.store.commit({ log, state, ...change });
      if (outcome === 'stale') return false;
      if (outcome !== 'saved') throw outcome === 'fenced' ? lostLease() : duplicateRun(record!.runId);
    } catch (error) {
      if (lease) this.broken = { error };
      throw error;
    }
    if (lease) Object.assign(this, { record, checkpoint, seq: seq + all.length, unsaved: [] });
    return true;
  }

  private recordAfter(event: LoggedEvent, record: RunRecord | undefined, seq: number): RunRecord | undefined {
    const { id: logId, userId, sessionId } = this.log;
    switch (event.type) {
      case 'run_started': {
        const { runId, entry: agent, at } = event;
        const createdAt = record?.runId === runId ? record.createdAt : at;
        const place = { checkpoint: this.checkpoint, start: seq };
        return { runId, logId, userId, sessionId, agent, status: 'running', approvals: [], createdAt, ...place };
      }
      case 'run_paused':
        return { ...record!, status: 'paused', approvals: event.approvals };
      case 'approval_decided':
        return { ...record!, approvals: record!.approvals.filter(({ callId }) => callId !== event.callId) };
      case 'run_resumed':
        return { ...record!, status: 'running', end: undefined, failure: undefined };
      case 'run_finished':
        return { ...record!, status: 'done', approvals: [], end: seq + 1 };
      case 'run_failed':
        return { ...record!, status: 'failed', approvals: [], end: seq + 1, failure: event.code };
      default:
        return record;
    }
  }
}
