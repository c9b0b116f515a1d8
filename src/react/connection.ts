import type { LiveUpdate, Message } from '../http/live-protocol';
import { errorOf, readEvents, request } from './requests';
import type { AgentChatOptions, ChatError } from './types';

const PAGE_TURNS = 50;
/** The server sends a comment every 15 seconds, so a connection that is silent for this long is dead. */
const SILENCE_MS = 40_000;
const MAX_RETRY_MS = 5000;

/** A copy of the server's view of one chat, kept current over one connection that reopens by itself. */
export class Connection {
  /** Set once the chat has loaded. */
  key?: string;
  messages: readonly Message[] = [];
  state?: unknown;
  hasOlder = false;
  /** Why the last attempt to connect failed. */
  error?: ChatError;
  private turns = PAGE_TURNS;
  private failures = 0;
  private attempt?: AbortController;
  private timer?: ReturnType<typeof setTimeout>;
  private waiting: (() => void)[] = [];

  constructor(
    private readonly options: () => AgentChatOptions,
    private readonly onChange: () => void,
  ) {}

  setOpen(isOpen: boolean): void {
    if (!isOpen) {
      this.abort();
      this.wake();
    } else if (!this.attempt) void this.connect();
  }

  /** Loads the chat afresh. Resolves once that has succeeded or failed. */
  reload(): Promise<void> {
    void this.connect();
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  loadOlder(): Promise<void> {
    this.turns += PAGE_TURNS;
    return this.reload();
  }

  private abort(): void {
    clearTimeout(this.timer);
    this.attempt?.abort();
    this.attempt = undefined;
  }

  private wake(): void {
    for (const resolve of this.waiting.splice(0)) resolve();
  }

  private async connect(): Promise<void> {
    this.abort();
    const attempt = (this.attempt = new AbortController());
    const expectData = (): void => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => attempt.abort(), SILENCE_MS);
    };
    let hasLoaded = false;
    let error: ChatError = new Error('The chat could not be loaded.');
    try {
      expectData();
      const options = this.options();
      const path = `/${encodeURIComponent(options.id)}/live?limit=${this.turns}`;
      await readEvents<LiveUpdate>(await request(options, path, attempt.signal), (updates) => {
        if (this.attempt !== attempt) return;
        expectData();
        if (!updates.length) return;
        for (const update of updates) this.apply(update);
        hasLoaded = true;
        this.error = undefined;
        this.failures = 0;
        this.wake();
        this.onChange();
      });
    } catch (thrown) {
      error = errorOf(thrown);
    }
    if (this.attempt !== attempt) return;

    // A connection that ends after it has worked is routine: proxies, deploys and the server's own time limit end it.
    const delayMs = Math.min(MAX_RETRY_MS, 250 * 2 ** this.failures++) * (0.5 + Math.random() / 2);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.connect(), delayMs);
    if (hasLoaded) return;
    this.error = error;
    this.wake();
    this.onChange();
  }

  private apply(update: LiveUpdate): void {
    if (update.type === 'state') this.state = update.state;
    else if (update.type === 'chat') {
      const known = new Map(this.messages.map((message) => [message.id, message]));
      this.messages = update.messages.map((one) => (typeof one === 'string' ? known.get(one)! : one));
      this.key = update.key;
      this.hasOlder = update.hasOlder;
      this.turns = Math.max(this.turns, update.turns);
    } else {
      this.messages = this.messages.map((message) => {
        if (message.id !== update.id) return message;
        const parts = [...message.parts];
        const old = parts[update.index]!;
        parts[update.index] = update.type === 'part' ? update.part : { ...old, text: `${old.text}${update.text}` };
        return { ...message, parts };
      });
    }
  }
}
