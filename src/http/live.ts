import { ConfigError } from '../core/errors';
import { digest } from '../core/ids';
import { isShared } from '../log/names';
import { keyOf } from '../log/poller';
import type { Chat } from './chat';
import { eventsText, eventStream } from './event-stream';
import { LiveAnswer } from './live-answer';
import type { LiveUpdate, Message } from './live-protocol';
import { LogWatcher } from './log-watcher';
import { Transcript } from './transcript';
import { eventsOf, exchangeOf, isUnderWay, type Turn } from './turns';
import { uiMessagesOf } from './ui-messages';

/* The feed behind `useAgentChat`. It works out the whole page from the store, as a reload would, and sends what differs
 * from the page that it sent last. */

/** The client then connects again, so `auth` is asked at least this often. */
const LIFETIME_MS = 300_000;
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
  private readonly transcript: Transcript;
  /** For the chat's log, and for the log of each call that is set aside and still open. */
  private readonly watchers = new Map<string, LogWatcher>();
  private wake = (): void => {};
  /** The watchers' versions when the chat was last read. */
  private version?: string;
  /** When the next approval or question expires. */
  private deadline = Infinity;
  private turns: readonly Turn[] = [];
  /** Each turn's messages. The key changes whenever they would, so a turn that has not changed is not built again. */
  private built = new Map<string, Message[]>();
  private answer?: LiveAnswer;
  private sent?: readonly Message[];
  private state = { json: '', readAt: 0 };

  constructor(
    private readonly chat: Chat,
    limit: number,
  ) {
    this.transcript = new Transcript(chat.services, chat.logId, { limit });
    this.watchOnly([chat.logId]);
  }

  /** Waits for the next poll or the next piece of the answer, and gives what has changed. */
  async next(): Promise<LiveUpdate[]> {
    await new Promise<void>((resolve) => (this.wake = resolve));
    const watchers = [...this.watchers.values()];
    if (!this.isOpen) return [];
    const { error } = watchers.find((watcher) => watcher.error) ?? this.answer ?? {};
    if (error) throw error;
    const version = watchers.map((watcher) => watcher.version).join();
    const isStale = version !== this.version || this.answer?.isOver === true || this.deadline <= Date.now();
    if (isStale) await this.read(version !== this.version);
    this.version = version;
    const state = isStale || this.isStateStale() ? await this.readState() : [];
    if (!isStale && !this.answer) return state;
    const messages = this.messages();
    const updates = changesBetween(this.sent, messages) ?? [this.wholeChat(messages)];
    this.sent = messages;
    return [...updates, ...state];
  }

  close(): void {
    this.isOpen = false;
    this.watchOnly([]);
    this.answer?.close();
    this.wake();
  }

  private watchOnly(logIds: readonly string[]): void {
    for (const [logId, watcher] of this.watchers) {
      if (logIds.includes(logId)) continue;
      watcher.close();
      this.watchers.delete(logId);
    }
    for (const logId of this.isOpen ? logIds : [])
      if (!this.watchers.has(logId)) this.watchers.set(logId, new LogWatcher(this.chat, logId, () => this.wake()));
  }

  private async read(hasLogChanged: boolean): Promise<void> {
    const { logId } = this.chat;
    const { epoch } = this.watchers.get(logId)!;
    const built = new Map<string, Message[]>();
    this.turns = await this.transcript.read();
    const now = Date.now();
    for (const turn of this.turns) {
      const progress = isUnderWay(turn) ? !turn.events.length : [turn.events.at(-1)!.seq, eventsOf(turn).length];
      const key = JSON.stringify([epoch, turn.runId, turn.isUnlogged, progress, nextDeadline([turn], now)]);
      built.set(key, this.built.get(key) ?? (await this.messagesOf(turn)));
    }
    this.built = built;
    this.deadline = nextDeadline(this.turns, now);
    const sides = this.turns.flatMap((turn) => turn.sides ?? []).map(({ record }) => record);
    this.watchOnly([logId, ...sides.filter(({ end }) => end === undefined).map((side) => side.logId)]);

    const turn = this.turns.find(isUnderWay);
    const { answer } = this;
    if (turn && answer?.covers(turn) && !answer.isOver && !(answer.isInterrupted && hasLogChanged)) return;
    answer?.close();
    this.answer = turn && this.isOpen ? new LiveAnswer(this.chat, turn, () => this.wake()) : undefined;
    await this.answer?.start();
  }

  private async messagesOf(turn: Turn): Promise<Message[]> {
    const messages = uiMessagesOf(await exchangeOf(turn, this.chat.policy));
    return turn.events.length ? messages : messages.map((message) => ({ ...message, metadata: { status: 'queued' } }));
  }

  /** The stored messages, with the answer under way in its place. */
  private messages(): Message[] {
    const { answer, turns, built } = this;
    return [...built.values()].flatMap((messages, place) => {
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
      key: digest(keyOf({ tenantId: this.chat.services.tenant?.id, logId: this.chat.logId })),
      messages: messages.map((message) => (known.has(message) ? message.id : message)),
      turns: this.turns.length,
      hasOlder: this.transcript.hasOlder,
    };
  }

  private isStateStale(): boolean {
    const isOld = performance.now() - this.state.readAt > SHARED_STATE_MS;
    return isOld && this.chat.revealedKeys.some(({ key }) => isShared(key));
  }

  private async readState(): Promise<LiveUpdate[]> {
    const state = await this.chat.state();
    const [before, json] = [this.state.json, JSON.stringify(state)];
    this.state = { json, readAt: performance.now() };
    return state && json !== before ? [{ type: 'state', state }] : [];
  }
}

function nextDeadline(turns: readonly Turn[], now: number): number {
  const deadlines = turns.flatMap(eventsOf).flatMap((event) => ('expiresAt' in event && event.expiresAt) || []);
  return Math.min(...deadlines.filter((at) => at > now));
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
