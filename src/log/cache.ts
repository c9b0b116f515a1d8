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
}

/** Recent conversations, by the last holder of their log. Each is good for as long as nobody else has held it. */
export class ConversationCache {
  /** Made on first use, so that a run with no store loads no package. */
  private entries?: LRUCache<string, Cached>;

  take(holder: string): Cached | undefined {
    const cached = this.entries?.peek(holder);
    this.entries?.delete(holder);
    return cached;
  }

  keep(holder: string, cached: Cached): void {
    this.entries ??= new (require('lru-cache') as typeof import('lru-cache')).LRUCache({ maxSize: MAX_CHARACTERS });
    this.entries.set(holder, cached, { size: Math.ceil(cached.characters) + OVERHEAD });
  }

  /** Lets go of what has been erased. */
  forget(isErased: (log: LogRef) => boolean): void {
    for (const [holder, { log }] of [...(this.entries ?? [])]) if (isErased(log)) this.take(holder);
  }
}
