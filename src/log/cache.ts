import type { Conversation } from './conversation';
import type { LogRef } from './store';

const MAX_CHARACTERS = 32 * 2 ** 20;
/** What a conversation holds beside its text. */
const OVERHEAD = 4_000;

export interface Cached {
  readonly log: LogRef;
  readonly conversation: Conversation;
  /** The length of the events that it was folded from. */
  readonly characters: number;
}

/** Recent conversations, by the last holder of their log. Each is good for as long as nobody else has held it. */
export class ConversationCache {
  private readonly entries = new Map<string, Cached>();
  private size = 0;

  take(holder: string): Cached | undefined {
    const cached = this.entries.get(holder);
    if (cached) this.size -= cached.characters + OVERHEAD;
    this.entries.delete(holder);
    return cached;
  }

  keep(holder: string, cached: Cached): void {
    this.entries.set(holder, cached);
    this.size += cached.characters + OVERHEAD;
    for (const oldest of this.entries.keys()) {
      if (this.size <= MAX_CHARACTERS) break;
      this.take(oldest);
    }
  }

  /** Lets go of what has been erased. */
  forget(isErased: (log: LogRef) => boolean): void {
    for (const [holder, { log }] of this.entries) if (isErased(log)) this.take(holder);
  }
}
