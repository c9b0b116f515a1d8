import { newId } from '../core/ids';
import { decode, encode, type KnownClass } from './codec';
import { checkName, type Home, ownerOf, ownersOf } from '../log/names';
import type { StateEntry, StateWrite } from '../log/store';

/** The committed value of one state key, as this run last saw it. */
export class Cell {
  /** Encoded. `undefined` is an absent key. */
  text: string | undefined;
  /** Absent while the store does not have the key. */
  version: string | undefined;
  /** A shared key is read again on its first use in each epoch. */
  epoch = 0;
  /** Set for a `@Persist` field. */
  field?: { readonly classes: readonly KnownClass[]; readonly initial: string };
  /** A field's own object, which equals `text`. One draft at a time borrows it, so that the caller sees it change. */
  spare?: { readonly value: unknown };

  constructor(readonly key: string) {}

  encode(value: unknown): string | undefined {
    return value === undefined && !this.field ? undefined : encode(value, this.key, this.field?.classes);
  }

  /** A copy of the value that nobody else holds. */
  copy(text = this.text): unknown {
    return text === undefined ? undefined : decode(text, this.field?.classes);
  }

  adopt(entry: StateEntry | undefined): void {
    if (entry?.version === this.version) return;
    this.version = entry?.version;
    this.text = entry?.value ?? this.field?.initial;
    this.spare = undefined;
  }
}

/** A new value for a cell, worked out from the one that it holds at the moment of saving. */
export interface Change {
  readonly cell: Cell;
  apply(current: string | undefined): string | undefined;
}

/** Saves the writes and calls `onSaved`, or gives false if one of them is stale. */
export type Writer = (writes: readonly StateWrite[], onSaved?: () => void) => Promise<boolean>;

/** The committed state that one run can see. */
export class Cells {
  private readonly cells = new Map<string, Cell>();
  private epoch = 0;

  constructor(private readonly home: Home) {}

  get(key: string): Cell {
    let cell = this.cells.get(key);
    if (cell && (cell.epoch === this.epoch || !isShared(key))) return cell;
    checkName(key, 'A state key');
    const owner = ownerOf(key, this.home);
    const { store } = this.home;
    cell ??= new Cell(key);
    if (owner && store?.readStateNow) cell.adopt(store.readStateNow(owner, key));
    cell.epoch = this.epoch;
    this.cells.set(key, cell);
    return cell;
  }

  /** Reads all state ahead, from a store that cannot give a key at the moment it is asked for. */
  async preload(owners = ownersOf(this.home)): Promise<void> {
    const entries = new Map((await this.home.store!.readState(owners)).map((entry) => [entry.key, entry]));
    for (const key of entries.keys()) if (!this.cells.has(key)) this.cells.set(key, new Cell(key));
    for (const cell of this.cells.values()) {
      if (owners.includes(ownerOf(cell.key, this.home)!)) cell.adopt(entries.get(cell.key));
    }
  }

  /** Catches up with what other runs have done to `user:` and `app:` keys. */
  refresh(): Promise<void> | undefined {
    const { store, userId } = this.home;
    this.epoch++;
    return store && !store.readStateNow ? this.preload(ownersOf({ store, userId, logId: undefined })) : undefined;
  }

  /** Changes that put into the store whatever belongs there and is not there yet. */
  unsaved(keys: Iterable<string> = this.cells.keys()): Change[] {
    return [...keys]
      .map((key) => this.cells.get(key)!)
      .filter((cell) => cell.text !== undefined && !cell.version && ownerOf(cell.key, this.home))
      .map((cell) => ({ cell, apply: (current) => current }));
  }

  /** Saves all of the changes or, with a `StateError` on a conflict, none. Calls must not overlap. */
  async save(changes: readonly Change[], write: Writer): Promise<void> {
    for (;;) {
      const outcomes = changes.map(({ cell, apply }) => {
        const owner = ownerOf(cell.key, this.home);
        return { cell, owner, value: apply(cell.text), version: owner && newId() };
      });
      const writes = outcomes.flatMap(({ cell, owner, value, version }) =>
        owner && version ? [{ owner, key: cell.key, value, version, expected: cell.version }] : [],
      );
      const onSaved = (): void => {
        for (const { cell, value, version } of outcomes) {
          if (value !== cell.text) cell.spare = undefined;
          cell.text = value;
          cell.version = value === undefined ? undefined : version;
        }
      };
      if (await write(writes, onSaved)) return;
      await this.preload([...new Set(writes.map(({ owner }) => owner))]);
    }
  }
}

function isShared(key: string): boolean {
  return key.startsWith('user:') || key.startsWith('app:');
}
