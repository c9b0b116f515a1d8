import { LruCache } from '../core/lru';
import { memo } from '../core/memo';
import type { Owners } from '../log/names';
import type { Owner, Revision, StateChanges, StateCursor, StateEntry, Store } from '../log/store';

const MAX_MIRRORS = 1000;
const MAX_CHARACTERS = 32 * 2 ** 20;

/** The recently used mirrors of all tenants. */
const cacheOf = memo((_store: Store) => new LruCache<Mirror>(MAX_CHARACTERS));

/**
 * This process's copy of one owner's state, for a store that cannot give a key at the moment it is asked for. All runs
 * share it, and it fetches only what has changed.
 */
export class Mirror {
  private readonly entries = new Map<string, StateEntry>();
  private characters = 0;
  private at?: Revision;
  private reading?: Promise<void>;
  private next?: Promise<void>;

  private constructor(
    private readonly store: Store,
    private readonly owner: Owner,
    private readonly onResize: (characters: number) => void,
  ) {}

  static of({ store, rootStore, tenantId }: Owners, owner: Owner): Mirror {
    const cache = cacheOf(rootStore ?? store!);
    const key = JSON.stringify([tenantId, owner]);
    const cached = cache.get(key);
    if (cached) return cached;
    const keep = (characters: number): void => {
      // Every run needs its app's state, so that is kept whatever its size.
      const size = owner === 'app' ? Math.min(characters, MAX_CHARACTERS / 2) : characters;
      cache.set(key, mirror, Math.max(size, Math.ceil(MAX_CHARACTERS / MAX_MIRRORS)));
    };
    const mirror = new Mirror(store!, owner, keep);
    keep(0);
    return mirror;
  }

  get(key: string): StateEntry | undefined {
    return this.entries.get(key);
  }

  /** Resolves once all that was committed before this call is here. Those who ask during one reading share the next. */
  catchUp(): Promise<void> {
    if (!this.reading) return (this.reading = this.read().finally(() => (this.reading = undefined)));
    const again = (): Promise<void> => {
      this.next = undefined;
      return this.catchUp();
    };
    return (this.next ??= this.reading.then(again, again));
  }

  /** Asks for all that has changed since the copy was last brought up to date. */
  get cursor(): StateCursor {
    return { owner: this.owner, since: this.at };
  }

  /** Takes on the answer to a cursor. Gives false if it cannot tell whether the answer is newer than what it has. */
  take({ since }: StateCursor, { entries, deleted, at }: StateChanges): boolean {
    const known = this.at;
    const isComparable = known?.epoch === at?.epoch;
    if (!isComparable && known !== since) return false;
    if (isComparable && (known?.revision ?? 0) >= (at?.revision ?? 0)) return true;
    for (const key of deleted ?? this.entries.keys()) this.put(key, undefined);
    for (const entry of entries) this.put(entry.key, entry);
    this.at = at;
    this.onResize(this.characters);
    return true;
  }

  private async read(): Promise<void> {
    for (let isCurrent = false; !isCurrent;) {
      const { cursor } = this;
      const [changes] = await this.store.readChanges([cursor]);
      isCurrent = this.take(cursor, changes!);
    }
  }

  private put(key: string, entry: StateEntry | undefined): void {
    const sizeOf = (one?: StateEntry): number => (one ? key.length + one.value.length + one.version.length : 0);
    this.characters += sizeOf(entry) - sizeOf(this.entries.get(key));
    if (entry) this.entries.set(key, entry);
    else this.entries.delete(key);
  }
}
