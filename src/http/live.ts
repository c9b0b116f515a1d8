import { ConfigError } from '../core/errors';
import { digest } from '../core/ids';
import { keyOf, type LogView } from '../log/poller';
import { RunError } from '../run/result';
import type { Chat } from './chat';
import { eventsText, eventStream } from './event-stream';
import type { LiveUpdate, Message } from './live-protocol';
import { Transcript } from './transcript';
import { exchangeOf, isUnderWay, type Turn } from './turns';
import { AnswerBuilder, uiMessagesOf } from './ui-messages';
import { withValues } from './values';
import { View } from './view';

/* The feed behind `useAgentChat`. It works out the whole page from the store, as a reload would, and sends what differs
 * from the page that it sent last. */

/** The client then connects again, so `auth` is asked at least this often. */
const LIFETIME_MS = 300_000;
/** Pieces of text that arrive within this time are sent together. */
const BATCH_MS = 25;
/** A user's or the app's state can change outside this chat, where its log does not show it. */
const SHARED_STATE_MS = 5000;

export function liveFeed(chat: Chat, limit: number): Response {
  const { services } = chat;
  return eventStream(async function* (left) {
    const feed = new LiveFeed(chat, limit);
    // Also closes a feed whose response nobody reads.
    const timer = setTimeout(() => feed.close(), LIFETIME_MS).unref();
    left.addEventListener('abort', () => feed.close());
    try {
      while (feed.isOpen && !services.closed.aborted) {
        const updates = await feed.next();
        if (updates.length) yield eventsText(updates);
      }
    } catch (error) {
      // A `ConfigError` says that the chat was deleted. The client connects again in any case.
      if (feed.isOpen && !services.closed.aborted && !(error instanceof ConfigError)) services.report(error, {});
    } finally {
      clearTimeout(timer);
      feed.close();
    }
  });
}

class LiveFeed {
  isOpen = true;
  private readonly address;
  private readonly watch;
  private readonly transcript: Transcript;
  private isPolling = false;
  private polled?: { readonly view?: LogView; readonly error?: unknown };
  private wake = (): void => {};
  /** A summary of the log when it was last read. */
  private version?: string;
  private turns: readonly Turn[] = [];
  /** Each turn's messages, by all that they depend on. */
  private built = new Map<string, Message[]>();
  private stored: Message[][] = [];
  private answer?: LiveAnswer;
  private sent?: readonly Message[];
  private state = { json: '', readAt: 0 };

  constructor(
    private readonly chat: Chat,
    limit: number,
  ) {
    const { services, logId } = chat;
    this.address = { tenantId: services.tenant?.id, logId };
    this.watch = services.poller.watch(this.address);
    this.transcript = new Transcript(services, logId, { limit });
  }

  /** Waits for the next poll of the log or the next piece of the answer, and gives what has changed. */
  async next(): Promise<LiveUpdate[]> {
    if (!this.isPolling) void this.poll();
    await new Promise<void>((resolve) => (this.wake = resolve));
    if (!this.isOpen) return [];
    const { view, error = this.answer?.error } = this.polled!;
    if (error) throw error;
    const version = JSON.stringify([
      view?.epoch,
      view?.seq,
      view?.holder,
      view?.line.map((run) => [run.runId, run.status]),
    ]);
    const isStale = version !== this.version || this.answer?.isOver === true;
    if (isStale) await this.read(version !== this.version, view?.epoch);
    this.version = version;
    this.watch.isIdle = !this.answer;
    const state = isStale || this.isStateStale() ? await this.readState() : [];
    if (!isStale && !this.answer) return state;
    const messages = this.messages();
    const updates = changesBetween(this.sent, messages) ?? [this.wholeChat(messages)];
    this.sent = messages;
    return [...updates, ...state];
  }

  close(): void {
    this.isOpen = false;
    this.watch.close();
    this.answer?.close();
    this.wake();
  }

  /** All open pages of a process share one query for this. */
  private async poll(): Promise<void> {
    this.isPolling = true;
    this.polled = await this.watch.next().then(
      (view) => ({ view }),
      (error: unknown) => ({ error }),
    );
    this.isPolling = false;
    this.wake();
  }

  private async read(hasLogChanged: boolean, epoch: string | undefined): Promise<void> {
    const built = new Map<string, Message[]>();
    this.turns = await this.transcript.read();
    for (const turn of this.turns) {
      const { runId, events, isUnlogged } = turn;
      const key = JSON.stringify([epoch, runId, isUnlogged, isUnderWay(turn) ? !events.length : events.at(-1)!.seq]);
      built.set(key, this.built.get(key) ?? (await this.messagesOf(turn)));
    }
    this.built = built;
    this.stored = [...built.values()];

    const turn = this.turns.find(isUnderWay);
    const { answer } = this;
    if (turn && answer?.isOf(turn) && !answer.isOver && !(answer.isInterrupted && hasLogChanged)) return;
    answer?.close();
    this.answer = turn && this.isOpen ? new LiveAnswer(this.chat, turn, () => this.wake()) : undefined;
    await this.answer?.start();
  }

  private async messagesOf(turn: Turn): Promise<Message[]> {
    const messages = uiMessagesOf(await exchangeOf(turn, this.chat.policy));
    return turn.events.length ? messages : messages.map((message) => ({ ...message, metadata: { status: 'queued' } }));
  }

  private messages(): Message[] {
    const { answer, turns, stored } = this;
    return stored.flatMap((messages, place) => {
      const turn = turns[place]!;
      if (turn.runId !== answer?.turn.runId) return messages;
      if (turn.events.length) return [...messages, answer.message];
      // A queued message has an answer only if no process is left to run it.
      return answer.isInterrupted ? [...messages.map(({ metadata: _, ...said }) => said), answer.message] : messages;
    });
  }

  private wholeChat(messages: readonly Message[]): LiveUpdate {
    const known = new Set(this.sent);
    return {
      type: 'chat',
      key: digest(keyOf(this.address)),
      messages: messages.map((message) => (known.has(message) ? message.id : message)),
      turns: this.turns.length,
      hasOlder: this.transcript.hasOlder,
    };
  }

  private isStateStale(): boolean {
    const isOld = performance.now() - this.state.readAt > SHARED_STATE_MS;
    return isOld && this.chat.revealedKeys.some(([, key]) => /^(user|app):/.test(key));
  }

  private async readState(): Promise<LiveUpdate[]> {
    const state = await this.chat.state();
    const [before, json] = [this.state.json, JSON.stringify(state)];
    this.state = { json, readAt: performance.now() };
    return state && json !== before ? [{ type: 'state', state }] : [];
  }
}

/** The changes within messages. Gives nothing if more than their parts has changed, and the list must be sent anew. */
function changesBetween(before: readonly Message[] | undefined, after: readonly Message[]): LiveUpdate[] | undefined {
  if (before?.length !== after.length) return undefined;
  const updates: LiveUpdate[] = [];
  for (const [place, { id, metadata, parts }] of after.entries()) {
    const old = before[place]!;
    if (old === after[place]) continue;
    if (old.id !== id || old.metadata !== metadata || old.parts.length > parts.length) return undefined;
    for (const [index, part] of parts.entries()) {
      const was = old.parts[index];
      if (part === was) continue;
      const isGrowing = part.state === 'streaming' && was?.state === 'streaming';
      if (isGrowing)
        updates.push({ type: 'text', id, index, text: (part.text as string).slice((was.text as string).length) });
      else updates.push({ type: 'part', id, index, part });
    }
  }
  return updates;
}

/** The answer under way, with the text that is being written and is not in the log yet. */
class LiveAnswer {
  /** The run has ended or paused, or its reply has restarted. The log must be read again. */
  isOver = false;
  /** The run has lost its process, and none has come for it. */
  isInterrupted = false;
  error?: unknown;
  private readonly builder: AnswerBuilder;
  private readonly view: View;
  private readonly leaving = new AbortController();
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly chat: Chat,
    readonly turn: Turn,
    private readonly onChange: () => void,
  ) {
    this.builder = new AnswerBuilder(turn.runId);
    this.view = new View(chat.policy, (update) => this.builder.add(update));
  }

  get message(): Message {
    return this.builder.message;
  }

  /** A regeneration that was queued starts over once it has begun, since only then are its kept calls known. */
  isOf({ runId, isRewinding }: Turn): boolean {
    return runId === this.turn.runId && isRewinding === this.turn.isRewinding;
  }

  /** Resolves once the turn's logged events are in the message. */
  async start(): Promise<void> {
    for (const event of this.turn.events) this.view.add(await withValues(event, this.chat.policy));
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
        view.add(await withValues(event, chat.policy));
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
