import { parseEvent, readLog } from '../log/read';
import { type Numbered, numbered } from '../log/rewind';
import type { RunRecord } from '../log/run-record';
import type { LogHead } from '../log/store';
import { headOf } from '../run/line/find';
import { requestIn } from '../run/line/request';
import type { Services } from '../run/services';
import { failureOf, messageIdOf, runsOf, type SideRun, startsTurn, type Turn, turnsOf } from './turns';

/** The turns of a page of history, unless the request asks for another number. */
export const PAGE_TURNS = 50;

/** Which of a chat's turns to read, counting back from its end. */
export interface Range {
  readonly limit: number;
  /** Go no further back than this message. */
  readonly untilMessage?: string;
  /** End just before the run that started here. */
  readonly before?: { readonly seq: number; readonly runId: string };
}

/** A run that has not begun, and so is not in the log. `turn` is made from its stored request. */
interface Unlogged {
  readonly turn: Turn;
  readonly rewind?: { readonly runId: string; readonly keepCalls?: boolean };
}

/**
 * The newest turns of a chat: those in its log, and the messages that are queued or were stopped in the queue. It reads
 * the log backwards, so the cost does not depend on the chat's length. A second `read` fetches only what is new.
 */
export class Transcript {
  hasOlder = false;
  private events: Numbered[] = [];
  /** How far the log has been read. */
  private position?: Pick<LogHead, 'epoch' | 'seq'>;
  /** By run id. A request can hold megabytes of files, so each is read once. */
  private readonly unlogged = new Map<string, Unlogged>();
  /** The side runs that have ended, by run id. They no longer change, so each is read once. */
  private readonly endedSides = new Map<string, SideRun>();

  constructor(
    private readonly services: Services,
    private readonly logId: string,
    private readonly range: Range,
  ) {}

  async read(): Promise<Turn[]> {
    const { services, logId, range } = this;
    const { store } = services;
    // The queue is read before the log, so a run that begins meanwhile is seen twice and is not missed.
    const queue = range.before ? [] : await store.listRuns({ logId, status: ['queued'] });
    const queued = await Promise.all(queue.toReversed().map((run) => this.unloggedOf(run)));
    const head = await headOf(services, logId);
    if (head) await this.readLog(head);
    else this.clear();

    const turns = await this.withStopped(await Promise.all(turnsOf(this.events).map((turn) => this.withSides(turn))));
    const shown = new Set(turns.flatMap(runsOf));
    for (const one of queued) if (one && !shown.has(one.turn.runId)) addQueued(turns, one);
    // A message that was stopped in the queue and then sent again is shown once.
    const places = new Map(turns.map(({ start }, place) => [messageIdOf(start), place]));
    return turns.filter(({ start, isUnlogged }, place) => !isUnlogged || places.get(messageIdOf(start)) === place);
  }

  private clear(): void {
    this.events = [];
    this.position = undefined;
    this.hasOlder = false;
  }

  private async readLog({ epoch, seq }: LogHead): Promise<void> {
    const known = this.position?.epoch === epoch ? this.position.seq : undefined;
    const added = known === undefined ? [] : await readLog(this.services.store, this.logId, known, seq);
    if (known === undefined || added.some(({ type }) => type === 'history_rewound'))
      await this.readBackwards(this.range.before?.seq ?? seq);
    else this.events = this.events.concat(numbered(added, known));
    this.position = { epoch, seq };
  }

  private async readBackwards(end: number): Promise<void> {
    const { limit, untilMessage } = this.range;
    const eventsAtOnce = Math.min(Math.max(4 * limit, 16), 500);
    const events: Numbered[] = [];
    let texts: string[] = [];
    let [first, turns, isComplete] = [end, 0, false];
    let seq = end - 1;
    while (seq >= 0) {
      if (seq < first) {
        first = Math.max(seq + 1 - eventsAtOnce, 0);
        texts = await this.services.store.readEvents(this.logId, first, seq + 1);
        // The chat has been deleted meanwhile.
        if (first + texts.length <= seq) return this.clear();
      }
      const event = parseEvent(texts[seq - first]!);
      if (event.type === 'history_rewound') {
        seq = event.from - 1;
        continue;
      }
      if (isComplete) break;
      events.push({ ...event, seq: seq-- });
      if (startsTurn(event)) isComplete = ++turns >= limit || messageIdOf(event) === untilMessage;
    }
    this.hasOlder = seq >= 0;
    this.events = events.reverse();
  }

  private async withSides(turn: Turn): Promise<Turn> {
    const runIds = turn.events.flatMap((event) => (event.type === 'call_set_aside' ? event.outstanding.runId : []));
    if (!runIds.length) return turn;
    const sides = await Promise.all(runIds.map((runId) => this.endedSides.get(runId) ?? this.readSide(runId, turn)));
    return { ...turn, sides: sides.filter((side) => side !== undefined) };
  }

  /** A side run's log begins with a start, a reply, and copies of the call's events from its turn. Those are left out. */
  private async readSide(runId: string, turn: Turn): Promise<SideRun | undefined> {
    const { store } = this.services;
    const record = await store.getRun(runId);
    if (!record) return undefined;
    const keyOf = (event: Numbered): string =>
      JSON.stringify([event.type, event.at, event.delegateCallId, 'callId' in event && event.callId]);
    const copies = new Set(turn.events.filter(({ type }) => !type.startsWith('run_')).map(keyOf));
    const log = numbered(await readLog(store, record.logId, 2), 2);
    const side = { record, events: log.filter((event) => !copies.has(keyOf(event))) };
    if (record.end !== undefined) this.endedSides.set(runId, side);
    return side;
  }

  /**
   * Adds each message that was stopped in the queue, after the turn that it was waiting behind. If an edit has dropped that
   * turn, the message goes too. A run whose `start` equals its `end` has logged nothing.
   */
  private async withStopped(turns: Turn[]): Promise<Turn[]> {
    const turnOfRun = new Map(turns.flatMap((turn) => runsOf(turn).map((runId) => [runId, turn] as const)));
    const shown = [...turns];
    let previous: Turn | 'rewound' | undefined;
    for (const run of await this.runsSince(this.hasOlder ? turns[0]!.start.runId : undefined)) {
      if (run.status === 'queued') continue;
      if (run.start !== run.end) previous = turnOfRun.get(run.runId) ?? 'rewound';
      else if (previous !== 'rewound') {
        const { turn, rewind } = (await this.unloggedOf(run)) ?? {};
        // An edit that never began has changed nothing, and a run without a message id is the app's own.
        if (!turn || rewind || turn.start.messageId === undefined) continue;
        const place = previous ? shown.indexOf(previous) + 1 : 0;
        previous = { ...turn, events: [{ ...failureOf(run.runId, run.failure!), seq: -1 }] };
        shown.splice(place, 0, previous);
      }
    }
    return shown;
  }

  /** The records of the runs in range, oldest first. */
  private async runsSince(runId: string | undefined): Promise<RunRecord[]> {
    const limit = Math.min(this.range.limit + 10, 500);
    let runs: RunRecord[] = [];
    for (;;) {
      const after = runs.at(-1)?.runId ?? this.range.before?.runId;
      const page = await this.services.store.listRuns({ logId: this.logId, limit, after });
      const count = page.findIndex((run) => run.runId === runId) + 1;
      runs = runs.concat(count ? page.slice(0, count) : page);
      if (count || page.length < limit) return runs.reverse();
    }
  }

  /** Gives nothing for a run that is scheduled, or whose input a worker's guardrails have yet to see. */
  private async unloggedOf({ runId, title, dueAt }: RunRecord): Promise<Unlogged | undefined> {
    if (title === undefined || dueAt !== undefined) return undefined;
    const record = this.unlogged.has(runId) ? undefined : await this.services.store.getRun(runId);
    if (record?.request !== undefined && (record.status === 'queued' || record.start === record.end)) {
      const { agent, createdAt: at } = record;
      const { input, messageId, files = [], rewind } = requestIn(record);
      const origin = { type: 'run_started', runId, agent, at, entry: agent, key: '' } as const;
      const start = { ...origin, input, messageId, files: files.map(({ name }) => name) };
      this.unlogged.set(runId, { turn: { start, runId, events: [], isUnlogged: true }, rewind });
    }
    return this.unlogged.get(runId);
  }
}

/** A queued edit or regeneration already takes the place of the turns that it will drop. */
function addQueued(turns: Turn[], { turn, rewind }: Unlogged): void {
  if (!rewind) {
    turns.push(turn);
    return;
  }
  const place = turns.findIndex((one) => runsOf(one).includes(rewind.runId));
  if (place < 0) return;
  const [replaced] = turns.splice(place);
  const same = rewind.keepCalls ? { start: replaced!.start, runId: turn.runId, events: [] } : turn;
  turns.push({ ...same, isRewinding: true });
}
