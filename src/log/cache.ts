import type { LRUCache } from 'lru-cache';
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
  /** Made on first use, so that a run with no store loads no package. */
  private entries?: LRUCache<string, Cached>;

  take(key: string): Cached | undefined {
    const cached = this.entries?.peek(key);
    this.entries?.delete(key);
    return cached;
  }

  keep(key: string, cached: Cached): void {
    this.entries ??= new (require('lru-cache') as typeof import('lru-cache')).LRUCache({ maxSize: MAX_CHARACTERS });
    this.entries.set(key, cached, { size: Math.ceil(cached.characters) + OVERHEAD });
  }

  /** Lets go of what has been erased. */
  forget(isErased: (log: LogRef) => boolean): void {
    for (const [key, { log }] of [...(this.entries ?? [])]) if (isErased(log)) this.take(key);
  }
}
