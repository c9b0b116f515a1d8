import { newId } from '../core/ids';
import type { StateChange } from '../log/journal';
import { checkName, ownerOf, type Owners, ownersOf } from '../log/names';
import type { StateEntry, StateWrite } from '../log/store';
import { decode, encode, type KnownClass } from './codec';

/** The committed value of one state key, as this run last saw it. */
export class Cell {
  #text: string | undefined;
  #version: string | undefined;
  #field?: { readonly classes: readonly KnownClass[]; readonly initial: string };
  /** The object of a `@Persist` field. One transaction at a time borrows it, so a reference that is kept stays good. */
  #object?: { readonly value: unknown };

  constructor(readonly key: string) {}

  /** Encoded. `undefined` is an absent key. */
  get text(): string | undefined {
    return this.#text;
  }

  /** Absent while the store does not have the key. */
  get version(): string | undefined {
    return this.#version;
  }

  /** Makes this the cell of a `@Persist` field, and gives the text of its first value. */
  bind(value: unknown, classes: readonly KnownClass[]): string {
    this.#field = { classes, initial: encode(value, this.key, classes) };
    this.#text ??= this.#field.initial;
    return this.#field.initial;
  }

  encode(value: unknown): string | undefined {
    return value === undefined && !this.#field ? undefined : encode(value, this.key, this.#field?.classes);
  }

  decode(text: string | undefined): unknown {
    return text === undefined ? undefined : decode(text, this.#field?.classes);
  }

  /** The value, in an object that no other transaction is using. */
  lend(): unknown {
    const object = this.#object;
    this.#object = undefined;
    return object ? object.value : this.decode(this.#text);
  }

  takeBack(value: unknown, text: string | undefined): void {
    if (this.#field && text === this.#text) this.#object = { value };
  }

  /** Takes on what was just saved. */
  set(text: string | undefined, version: string | undefined): void {
    if (text !== this.#text) this.#object = undefined;
    this.#text = text;
    this.#version = text === undefined ? undefined : version;
  }

  /** Takes on what the store has. */
  adopt(entry: StateEntry | undefined): void {
    if (entry?.version !== this.#version) this.set(entry?.value ?? this.#field?.initial, entry?.version);
  }
}

/** A new value for a cell, worked out from the one that it holds at the moment of saving. */
export interface Change {
  readonly cell: Cell;
  apply(current: string | undefined): string | undefined;
}

/** The committed state that one run can see. */
export class Cells {
  private readonly cells = new Map<string, Cell>();
  /** The shared keys that have been read since the last `refresh`. */
  private readonly fresh = new Set<string>();

  constructor(private readonly owners: Owners) {}

  get(key: string): Cell {
    let cell = this.cells.get(key);
    if (cell && (!isShared(key) || this.fresh.has(key))) return cell;
    checkName(key, 'A state key');
    const owner = ownerOf(key, this.owners);
    const { store } = this.owners;
    cell ??= new Cell(key);
    if (owner && store?.readStateNow) cell.adopt(store.readStateNow(owner, key));
    this.fresh.add(key);
    this.cells.set(key, cell);
    return cell;
  }

  /** Reads all state ahead, from a store that cannot give a key at the moment it is asked for. */
  async preload(owners = ownersOf(this.owners)): Promise<void> {
    const entries = new Map((await this.owners.store!.readState(owners)).map((entry) => [entry.key, entry]));
    for (const key of entries.keys()) if (!this.cells.has(key)) this.cells.set(key, new Cell(key));
    for (const cell of this.cells.values()) {
      if (owners.includes(ownerOf(cell.key, this.owners)!)) cell.adopt(entries.get(cell.key));
    }
  }

  /** Catches up with what other runs have done to `user:` and `app:` keys. */
  refresh(): Promise<void> | undefined {
    const { store, userId } = this.owners;
    this.fresh.clear();
    return store && !store.readStateNow ? this.preload(ownersOf({ store, userId, logId: undefined })) : undefined;
  }

  /** Changes that put into the store whatever belongs there and is not there yet. */
  unsaved(keys: Iterable<string> = this.cells.keys()): Change[] {
    return [...keys]
      .map((key) => this.cells.get(key)!)
      .filter((cell) => cell.text !== undefined && !cell.version && ownerOf(cell.key, this.owners))
      .map((cell) => ({ cell, apply: (current) => current }));
  }

  /** The changes in the form that a journal saves. */
  change(changes: readonly Change[], afterwards?: () => void): StateChange {
    let all: (Omit<StateWrite, 'owner'> & { cell: Cell; owner: StateWrite['owner'] | undefined })[] = [];
    return {
      prepare: () => {
        all = changes.map(({ cell, apply }) => {
          const { key, text, version: expected } = cell;
          const owner = ownerOf(key, this.owners);
          return { cell, owner, key, value: apply(text), version: owner ? newId() : '', expected };
        });
        return all.flatMap(({ cell: _, owner, ...write }) => (owner ? { owner, ...write } : []));
      },
      applied: () => {
        for (const { cell, value, version } of all) cell.set(value, version || undefined);
        afterwards?.();
      },
      reload: () => this.preload([...new Set(all.flatMap(({ owner }) => owner ?? []))]),
    };
  }
}

function isShared(key: string): boolean {
  return key.startsWith('user:') || key.startsWith('app:');
}
