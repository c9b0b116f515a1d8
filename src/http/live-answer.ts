import { RunError } from '../run/result';
import { AnswerView } from './answer-view';
import type { Chat } from './chat';
import type { Message } from './live-protocol';
import { eventsOf, sideEventsOf, type Turn } from './turns';
import { AnswerBuilder } from './ui-messages';

/** Pieces of text that arrive within this time are sent together. */
const BATCH_MS = 25;

/** The answer under way, with the text that is being written and is not in the log yet. */
export class LiveAnswer {
  /** The run has ended or paused, or its reply has restarted. The log must be read again. */
  isOver = false;
  /** The run has lost its process, and no other has taken it over. */
  isInterrupted = false;
  error?: unknown;
  private readonly builder: AnswerBuilder;
  private readonly view: AnswerView;
  private readonly leaving = new AbortController();
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly chat: Chat,
    readonly turn: Turn,
    private readonly onChange: () => void,
  ) {
    this.builder = new AnswerBuilder(turn.runId);
    this.view = new AnswerView(chat.policy, (update) => this.builder.add(update));
  }

  get message(): Message {
    return this.builder.message;
  }

  /**
   * Whether it still shows all of this turn. It must be made anew once a side run has new events, since it does not follow
   * those, and once a queued regeneration has begun, since only then are the kept calls known.
   */
  covers(turn: Turn): boolean {
    const { runId, isRewinding } = this.turn;
    const hasSameSides = sideEventsOf(turn).length === sideEventsOf(this.turn).length;
    return turn.runId === runId && turn.isRewinding === isRewinding && hasSameSides;
  }

  /** Resolves once the turn's logged events are in the message. */
  async start(): Promise<void> {
    await this.view.addAll(eventsOf(this.turn));
    void this.follow();
  }

  close(): void {
    this.leaving.abort(null);
  }

  private async follow(): Promise<void> {
    const { chat, turn, view } = this;
    try {
      for await (const event of chat.follow(turn.runId, this.leaving.signal, turn.events.at(-1)?.seq)) {
        if (event.type === 'reply_restarted') break;
        await view.add(event);
        this.announce();
      }
      this.isOver = true;
    } catch (error) {
      this.isInterrupted = error instanceof RunError && view.interrupt();
      if (this.isInterrupted) view.end();
      else this.error = error;
    }
    this.announce();
  }

  private announce(): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.onChange();
    }, BATCH_MS);
  }
}
