import { Cancellation } from '../../core/cancellation';
import { ConfigError } from '../../core/errors';
import { readLog } from '../../log/journal';
import { type Numbered, numbered } from '../../log/rewind';
import type { RunRecord, Store } from '../../log/store';
import { type Claim, findRun } from '../line/resume';
import { type Batch, Drafts, type Followed, type Shared } from './feed';
import { RunError } from '../result';
import type { Services } from '../services';

const POLL_MS = 60;
const LONGEST_POLL_MS = 500;
const PAGE = 200;

export interface FollowOptions extends Claim {
  /** Leave out the stored events up to the one with this `seq`. */
  readonly after?: number;
  /** Ends the following, and not the run. */
  readonly signal?: AbortSignal;
}

export interface Following {
  /** Called whenever there is nothing to do but wait. */
  check?(record: RunRecord): Promise<void>;
  /** The follower needs no live events, so the store is asked less and less often, and the run writes none for it. */
  readonly isPatient?: boolean;
}

/** A run's events, up to its end or the pause that it is in. Throws if the process that had it has died. */
export async function* follow(
  services: Services,
  runId: string,
  { after = -1, signal, ...claim }: FollowOptions,
  { check, isPatient }: Following = {},
): AsyncGenerator<Followed> {
  if (!Number.isSafeInteger(after)) throw new ConfigError(`after must be the seq of an event, not ${after}.`);
  const { store, live, closing } = services;
  const reader = new Reader(store, runId, after + 1);
  const leaving = new Cancellation();
  if (signal) leaving.follow(signal);
  try {
    for (let position = -1, isMarked = false, wasUnheld = false, idle = 0; ;) {
      closing.throwIfAborted();
      leaving.throwIfAborted();
      const record = await findRun(store, runId, claim);
      const { status, logId } = record;
      const feed = status === 'running' ? live.get(runId).find((run) => run.feed)?.feed : undefined;
      if (feed) {
        const [batch, tap] = feed.tap();
        try {
          yield* reader.batch(record, batch);
          for (let events; (events = await leaving.race(tap.take())).length;) {
            for (const event of events) {
              if (event.seq === undefined) yield reader.live(event);
              else yield* reader.logged(event);
            }
          }
        } finally {
          tap.close();
        }
        continue;
      }

      const head = status === 'queued' ? undefined : await store.readHead(logId);
      if (status === 'running' && !isPatient) {
        if (!isMarked) await store.markRun(runId, 'followed');
        isMarked = true;
        for (const stored of await store.readLive(logId, position)) {
          position = stored.position;
          yield* reader.batch(record, JSON.parse(stored.text) as Batch);
        }
      }
      const { next } = reader;
      if (head) yield* reader.upTo(record, record.end ?? head.seq);
      // A paused run may have gone on since its record was read.
      if (record.end !== undefined || (status === 'paused' && reader.next === next)) return;
      if (status === 'paused') continue;
      const isUnheld = head?.held === false && reader.next === next;
      if (isUnheld && wasUnheld) await checkAlive(store, record);
      wasUnheld = isUnheld;
      await check?.(record);
      idle = reader.next === next ? idle + 1 : 0;
      const ms = isPatient ? Math.min((POLL_MS / 2) * 1.3 ** idle, LONGEST_POLL_MS) : POLL_MS;
      await leaving.race(new Promise((resolve) => setTimeout(resolve, ms)));
    }
  } finally {
    leaving.unfollow();
  }
}

/** False for a run that a `Runner` began, whose context workers cannot build. */
export async function isForWorkers(store: Store, { status, logId, start, end }: RunRecord): Promise<boolean> {
  if (status === 'queued' || start === end) return true;
  const [first] = await readLog(store, logId, start, start + 1);
  return first?.type === 'run_started' && first.managed === true;
}

/** For a run that nobody holds. Only workers take one up again by themselves. */
async function checkAlive(store: Store, record: RunRecord): Promise<void> {
  if (await isForWorkers(store, record)) return;
  throw new RunError(
    'interrupted',
    `The process that had run ${record.runId} has stopped. Resume it, or send a new message.`,
  );
}

/** One follower's place in a run. It gives each event and each piece of text once, wherever it learns of them. */
class Reader {
  private said = new Drafts();
  private holder?: string;
  /** The newest event of the main thread. */
  private previous?: Numbered['type'];

  constructor(
    private readonly store: Store,
    private readonly runId: string,
    /** The `seq` of the first event that has not been given. */
    public next: number,
  ) {}

  live(event: Shared): Shared {
    this.said.add(event);
    return event;
  }

  *logged(event: Numbered): Generator<Followed> {
    const { previous } = this;
    if (!event.delegateCallId) this.previous = event.type;
    if (event.seq < this.next) return;
    this.next = event.seq + 1;
    const { runId, agent, delegateCallId, at } = event;
    if (runId !== this.runId) return;
    const origin = { runId, agent, at, ...(delegateCallId && { delegateCallId }) };
    if (event.type === 'model_replied') {
      yield* this.rest({ type: 'reasoning_delta', delta: event.reasoning ?? '', ...origin });
      yield* this.rest({ type: 'text_delta', delta: event.item.content, ...origin });
    } else if (event.type === 'run_finished' && previous !== 'model_replied') {
      yield* this.rest({ type: 'text_delta', delta: event.output, ...origin });
    }
    this.said.settle(event);
    yield event;
  }

  async *upTo({ logId, start }: RunRecord, end: number): AsyncGenerator<Followed> {
    for (let from = Math.max(this.previous ? this.next : this.next - 1, start); from < end; from += PAGE) {
      const page = await readLog(this.store, logId, from, Math.min(from + PAGE, end));
      for (const event of numbered(page, from)) yield* this.logged(event);
    }
  }

  async *batch(record: RunRecord, { seq, holder, pieces }: Batch): AsyncGenerator<Followed> {
    yield* this.upTo(record, seq);
    if (seq < this.next) return;
    if (this.holder !== holder) {
      for (const { type, runId, agent, delegateCallId, at } of this.said.whole()) {
        if (type === 'text_delta') yield { type: 'reply_restarted', runId, agent, delegateCallId, at };
      }
      this.said = new Drafts();
    }
    this.holder = holder;
    for (const { offset, ...event } of pieces) {
      if (event.runId !== this.runId) continue;
      const known = this.said.textOf(event).length - offset;
      if (!('delta' in event)) yield event;
      else if (known >= 0 && known < event.delta.length) yield this.live({ ...event, delta: event.delta.slice(known) });
    }
  }

  /** The part of a whole text that has not been given yet. */
  private *rest(whole: Extract<Shared, { delta: string }>): Generator<Followed> {
    const said = this.said.textOf(whole);
    if (whole.delta.length > said.length && whole.delta.startsWith(said)) {
      yield { ...whole, delta: whole.delta.slice(said.length) };
    }
  }
}
