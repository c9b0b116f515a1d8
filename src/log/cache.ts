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
  /** It has the events before `seq`, of the log with this `epoch`. */
  readonly epoch: string;
  readonly seq: number;
}

/** Recent conversations, by their log. */
export class ConversationCache {
  /** Oldest first. An entry is taken out when it is used, so the oldest is also the least recently used. */
  private readonly entries = new Map<string, Cached>();
  private size = 0;

  take(key: string): Cached | undefined {
    const cached = this.entries.get(key);
    this.entries.delete(key);
    if (cached) this.size -= sizeOf(cached);
    return cached;
  }

  keep(key: string, cached: Cached): void {
    this.take(key);
    if (sizeOf(cached) > MAX_CHARACTERS) return;
    this.entries.set(key, cached);
    this.size += sizeOf(cached);
    while (this.size > MAX_CHARACTERS) this.take(this.entries.keys().next().value!);
  }

  /** Lets go of what has been erased. */
  forget(isErased: (log: LogRef) => boolean): void {
    for (const [key, { log }] of this.entries) if (isErased(log)) this.take(key);
  }
}

function sizeOf({ characters }: Cached): number {
  return Math.ceil(characters) + OVERHEAD;
}
