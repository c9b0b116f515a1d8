import { memo } from '../core/memo';
import type { Owners } from '../log/names';
import type { Owner, Revision, StateChanges, StateCursor, StateEntry, Store } from '../log/store';

const MAX_MIRRORS = 1000;
const MAX_CHARACTERS = 32 * 2 ** 20;

/** Those of all tenants, in order of last use. */
const mirrorsOf = memo((_store: Store) => new Map<string, Mirror>());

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
  ) {}

  static of({ store, rootStore, tenantId }: Owners, owner: Owner): Mirror {
    const mirrors = mirrorsOf(rootStore ?? store!);
    const [name, app] = [owner, 'app'].map((one) => JSON.stringify([tenantId, one])) as [string, string];
    const mirror = mirrors.get(name) ?? new Mirror(store!, owner);
    mirrors.delete(name);
    // Every run needs its app's state, so that stays whatever its size.
    const others = [...mirrors].filter(([other]) => other !== app);
    let characters = others.reduce((sum, [, other]) => sum + other.characters, 0);
    for (const [oldest, { characters: freed }] of others) {
      if (characters <= MAX_CHARACTERS && mirrors.size < MAX_MIRRORS) break;
      mirrors.delete(oldest);
      characters -= freed;
    }
    mirrors.set(name, mirror);
    return mirror;
  }

  get(key: string): StateEntry | undefined {
    return this.entries.get(key);
  }

  /** Resolves once all that was committed before this call is here. Those who ask during one reading share the next. */
  catchUp(): Promise<void> {
    if (!this.reading) return (this.reading = this.read().finally(() => (this.reading = undefined)));
    const again = (): Promise<void> => ((this.next = undefined), this.catchUp());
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
