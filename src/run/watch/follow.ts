import { Cancellation } from '../../core/cancellation';
import { ConfigError } from '../../core/errors';
import { memo } from '../../core/memo';
import { parseEvent } from '../../log/read';
import { entryIn, isOrphan, type LogView, type Watch } from '../../log/poller';
import { type Numbered, numbered } from '../../log/rewind';
import type { RunRecord } from '../../log/run-record';
import { unblockerOf } from '../line/advance';
import type { Continuer } from '../line/takeover';
import { type Asker, belongsTo, findRun } from '../line/find';
import { RunError } from '../result';
import type { LiveRun } from '../live-runs';
import type { Services } from '../services';
import { type Batch, Drafts, type Feed, type Followed, type Shared } from './feed';

const PAGE = 200;

export interface FollowOptions extends Asker {
  /** Leave out the stored events up to the one with this `seq`. */
  readonly after?: number;
  /** Ends the following, and not the run. */
  readonly signal?: AbortSignal;
}

export interface Following {
  /** Called whenever there is nothing to do but wait. It may throw, which ends the wait. */
  check?(record: RunRecord): void;
  /** The follower needs no live events, so the run writes none for it. */
  readonly skipsLive?: boolean;
  readonly throughPauses?: boolean;
  /** Continues the run, or one ahead of it, if that has lost its process. */
  readonly continuer?: Continuer;
}

/** All followers of a log wake on the same view and then want the same rows, so each read is made once for all. */
const readsOf = memo((_view: LogView) => new Map<string, Promise<unknown>>());

/** A run's events, up to its end or the pause that it is in. Throws if it has lost its process and none comes for it. */
export async function* follow(
  services: Services,
  runId: string,
  { after = -1, signal, ...asker }: FollowOptions,
  { check, skipsLive, throughPauses, continuer }: Following = {},
): AsyncGenerator<Followed> {
  if (!Number.isSafeInteger(after)) throw new ConfigError(`after must be the seq of an event, not ${after}.`);
  const { store, live, closed, poller, tenant } = services;
  let view: LogView | undefined;
  const shared = <T>(key: string, read: () => Promise<T>): Promise<T> => {
    const reads = view && readsOf(view);
    if (reads && !reads.has(key)) reads.set(key, read());
    return (reads?.get(key) as Promise<T> | undefined) ?? read();
  };
  const reader = new Reader(runId, after + 1, (logId, from, to) =>
    shared(`${from} ${to}`, () => store.readEvents(logId, from, to)),
  );
  const local = (): LiveRun | undefined =>
    live
      .get(runId)
      .find((run) => run.listeners.feed && run.journal.record?.status === 'running' && belongsTo(run, asker));
  const leaving = new Cancellation();
  if (signal) leaving.follow(signal);
  let watch: Watch | undefined;
  try {
    closed.throwIfAborted();
    let record: RunRecord = local()?.journal.record ?? (await findRun(store, runId, asker));
    const unblock = unblockerOf(services, record.logId, continuer);
    for (let batches = 0; ;) {
      leaving.throwIfAborted();
      if (record.end !== undefined) return yield* reader.upTo(record, record.end);
      const run = local();
      if (run) {
        view = undefined;
        const last = yield* tap(reader, (record = run.journal.record!), run.listeners.feed!, leaving);
        if (last === 'run_finished' || last === 'run_failed' || (last === 'run_paused' && !throughPauses)) return;
        continue;
      }

      watch ??= poller.watch({ tenantId: tenant?.id, logId: record.logId }, !skipsLive);
      view = await closed.race(leaving.race(watch.next()));
      const entry = view && entryIn(view, runId);
      if (entry?.status !== record.status) record = await shared(`run ${runId}`, () => findRun(store, runId));
      if (!entry || !belongsTo(record, asker) || local()) continue;
      if (entry.status === 'running' && !skipsLive) {
        if (!entry.followed) await shared(`mark ${runId}`, () => store.markRuns([runId], 'followed'));
        while (batches < watch.live.length)
          yield* reader.batch(record, JSON.parse(watch.live[batches++]!.text) as Batch);
      }
      if (entry.status !== 'queued') yield* reader.upTo(record, record.end ?? view!.seq);
      if (entry.status === 'paused' && !throughPauses) return;
      if (entry.status === 'paused') continue;
      // A scheduled run is waiting for a worker, however long that takes.
      const isAwaited = unblock(view!) || entry.managed || record.dueAt !== undefined;
      if (view!.isDeserted && isOrphan(view!, entry) && !isAwaited)
        throw new RunError(
          'interrupted',
          `The process that had run ${runId} has stopped. Resume it, or send a new message.`,
        );
      check?.(record);
    }
  } finally {
    watch?.close();
    leaving.unfollow();
  }
}

/** Follows a run that is at work in this process. Gives the type of the last logged event that it got as it happened. */
async function* tap(
  reader: Reader,
  record: RunRecord,
  feed: Feed,
  leaving: Cancellation,
): AsyncGenerator<Followed, Numbered['type'] | undefined> {
  const [recent, batch, buffer] = feed.tap();
  try {
    yield* reader.upTo(record, recent[0]?.seq ?? batch.seq);
    for (const event of recent) yield* reader.logged(event);
    yield* reader.batch(record, batch);
    for (let events; (events = await leaving.race(buffer.take())).length;) {
      for (const event of events) {
        if (event.seq === undefined) yield reader.live(event);
        else yield* reader.logged(event);
        if (event.type === 'run_finished' || event.type === 'run_failed' || event.type === 'run_paused')
          return event.type;
      }
    }
    return undefined;
  } finally {
    buffer.close();
  }
}

/** One follower's place in a run. It gives each event and each piece of text once, wherever it learns of them. */
class Reader {
  /** The live text that has been given, and is not in the log yet. */
  private said = new Drafts();
  private holder?: string;
  /** The type of the main thread's newest event. */
  private previous?: Numbered['type'];

  constructor(
    private readonly runId: string,
    /** The `seq` of the first event that has not been given. */
    private next: number,
    private readonly read: (logId: string, from: number, to: number) => Promise<string[]>,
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
    // The first read begins one event early, to learn `previous`.
    for (let from = Math.max(this.previous ? this.next : this.next - 1, start); from < end; from += PAGE) {
      const page = (await this.read(logId, from, Math.min(from + PAGE, end))).map(parseEvent);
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
