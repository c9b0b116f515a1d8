import type { LiveEvent, LoggedEvent, RunEvent } from '../../core/events';
import type { Numbered } from '../../log/rewind';
import { EventBuffer } from './buffer';

/* How a run's events reach those who follow it. What a follower misses, it gets from the log and the drafts. */

/** Past this many unread events, a follower is dropped and has to catch up. */
const MAX_BACKLOG = 2_000;
/** Enough for a follower who comes right after the start to need no read of the store. */
const RECENT = 4;

/** A live event that may be sent to other processes. Exceptions are never sent. */
export type Shared = Exclude<LiveEvent, { type: 'tool_error' }>;
export type Followed = Numbered | (Shared & { readonly seq?: undefined });

/** Part of a draft, with the place at which it starts. */
export type Piece = Shared & { readonly offset: number };

/** The output that had been streamed, and not yet logged, when the log had `seq` events. */
export interface Batch {
  readonly seq: number;
  /** The lease's holder. A new holder asks the model again, so its pieces do not continue the earlier ones. */
  readonly holder: string;
  readonly pieces: readonly Piece[];
}

/** All of each text, reasoning and argument list that is being written, and each running call's newest progress. */
export class Drafts {
  private readonly all = new Map<string, { event: Shared; text: string; taken: number }>();

  get size(): number {
    return this.all.size;
  }

  textOf(event: Shared): string {
    return this.all.get(keyOf(event))?.text ?? '';
  }

  add(event: Shared): void {
    const key = keyOf(event);
    const draft = this.all.get(key);
    if (draft && 'delta' in event) draft.text += event.delta;
    else this.all.set(key, { event, text: 'delta' in event ? event.delta : '', taken: -1 });
  }

  /** Drops what the event has made part of the log. */
  settle(logged: LoggedEvent): void {
    for (const [key, { event }] of this.all) {
      const ends =
        event.type === 'tool_progress'
          ? logged.type === 'tool_finished' && logged.callId === event.callId
          : logged.type === 'model_replied' && logged.delegateCallId === event.delegateCallId;
      if (ends) this.all.delete(key);
    }
  }

  whole(): Piece[] {
    return [...this.all.values()].map(({ event, text }) => pieceOf(event, text, 0));
  }

  /** What has been added since this was last asked. */
  takeNew(): Piece[] {
    return [...this.all.values()].flatMap((draft) => {
      const { event, text, taken } = draft;
      draft.taken = text.length;
      return taken < text.length ? pieceOf(event, text, Math.max(taken, 0)) : [];
    });
  }
}

function keyOf(event: Shared): string {
  const owner = 'callId' in event ? event.callId : event.delegateCallId;
  return owner === undefined ? event.type : `${event.type} ${owner}`;
}

function pieceOf(event: Shared, text: string, offset: number): Piece {
  return 'delta' in event ? { ...event, delta: text.slice(offset), offset } : { ...event, offset };
}

/** The events of a stored run that is at work in this process. */
export class Feed {
  private readonly drafts = new Drafts();
  private readonly taps = new Set<EventBuffer<Followed>>();
  private readonly recent: Numbered[] = [];

  constructor(
    private readonly holder: string,
    private seq: number,
  ) {}

  push(event: RunEvent, seq: number | undefined): void {
    if (event.type === 'tool_error') return;
    if (seq === undefined) this.drafts.add(event as Shared);
    else {
      this.seq = seq + 1;
      this.drafts.settle(event as LoggedEvent);
      if (this.recent.push({ ...(event as LoggedEvent), seq }) > RECENT) this.recent.shift();
    }
    if (!this.taps.size) return;
    const followed = seq === undefined ? (event as Followed) : this.recent.at(-1)!;
    for (const tap of this.taps) {
      if (tap.events.length >= MAX_BACKLOG) tap.close();
      if (tap.isClosed) this.taps.delete(tap);
      else tap.push(followed);
    }
  }

  /**
   * Subscribes a follower. Gives the newest logged events, the current drafts, and a buffer of all later events. Close
   * the buffer to unsubscribe.
   */
  tap(): [Numbered[], Batch, EventBuffer<Followed>] {
    const tap = new EventBuffer<Followed>();
    this.taps.add(tap);
    return [this.recent.slice(), { seq: this.seq, holder: this.holder, pieces: this.drafts.whole() }, tap];
  }

  /** The next batch for followers in other processes. */
  takeNew(): Batch {
    return { seq: this.seq, holder: this.holder, pieces: this.drafts.takeNew() };
  }

  close(): void {
    for (const tap of this.taps) tap.close();
  }
}
