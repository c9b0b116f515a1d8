import { LruCache } from '../core/lru';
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
  private readonly entries = new LruCache<Cached>(MAX_CHARACTERS);

  take(key: string): Cached | undefined {
    return this.entries.take(key);
  }

  keep(key: string, cached: Cached): void {
    this.entries.set(key, cached, Math.ceil(cached.characters) + OVERHEAD);
  }

  /** Drops the conversations whose logs have been erased. */
  forget(isErased: (log: LogRef) => boolean): void {
    this.entries.deleteWhere(({ log }) => isErased(log));
  }
}
