import { newId } from '../core/ids';
import { memo } from '../core/memo';
import type { StateChange, StateRead } from '../log/journal-types';
import { KeyedMutex } from '../log/keyed-mutex';
import { checkName, isShared, ownerOf, type Owners } from '../log/names';
import { waitForStore } from '../log/store-timeout';
import type { Guard, Owner, StateWrite, Store } from '../log/store';
import { Cell } from './cell';
import { Mirror } from './mirror';
import type { PersistedField } from './persist';

/**
 * Serializes this process's writes to each shared key. Otherwise every successful write would make the others retry.
 */
const mutexOf = memo((_store: Store) => new KeyedMutex());

/** A change to a cell, as a function of the value that the cell holds when the change is saved. */
export interface Change {
  readonly cell: Cell;
  /** The new value does not depend on the old one. */
  readonly blind?: boolean;
  apply(current: string | undefined): string | undefined;
}

/** The committed state that one run can see. */
export class Cells {
  private readonly cells = new Map<string, Cell>();
  /** The keys that have been read since the last `refresh`. */
  private readonly fresh = new Set<string>();
  private readonly mirrors = new Map<Owner, Mirror>();

  constructor(
    private readonly owners: Owners,
    private readonly guard: () => Guard | undefined,
  ) {}

  get(key: string): Cell {
    const cell = this.cells.get(key);
    if (cell && (this.fresh.has(key) || !ownerOf(key, this.owners))) return cell;
    checkName(key, 'A state key');
    return this.read(cell ?? this.create(key));
  }

  /** Binds a key to a `@Persist` field, and returns the field's initial value, encoded. */
  bind(field: PersistedField, value: unknown): string {
    const cell = this.create(field.key);
    const initial = cell.bind(field, value);
    this.read(cell);
    return initial;
  }

  tempKeys(): string[] {
    return [...this.cells.values()].filter((cell) => cell.key.startsWith('temp:') && cell.wasSet).map(({ key }) => key);
  }

  /** Catches up with what other runs have done. Gives nothing to wait for if the store can be read without waiting. */
  refresh(owners: readonly Owner[]): Promise<void> | undefined {
    const catchingUp = this.catchUp(owners);
    if (catchingUp) return catchingUp.then(() => this.fresh.clear());
    this.fresh.clear();
    return undefined;
  }

  /** A read of these owners' state, for a write to carry. */
  readAlong(owners: readonly Owner[]): StateRead {
    const mirrors = owners.map((owner) => this.mirrorOf(owner));
    const cursors = mirrors.map(({ cursor }) => cursor);
    return {
      cursors,
      take: (changes) => {
        const behind = owners.filter((_, index) => !mirrors[index]!.take(cursors[index]!, changes[index]!));
        return behind.length ? this.catchUp(behind) : undefined;
      },
    };
  }

  /** Changes that save the values which should be in the store and are not yet. */
  unsaved(keys: Iterable<string> = this.cells.keys()): Change[] {
    return [...keys]
      .map((key) => this.cells.get(key)!)
      .filter((cell) => cell.text !== undefined && !cell.version && ownerOf(cell.key, this.owners))
      .map((cell) => ({ cell, apply: (current) => current }));
  }

  /** The changes in the form that a journal saves. */
  change(changes: readonly Change[], afterwards?: () => void): StateChange {
    const { owners } = this;
    let all: (Omit<StateWrite, 'owner'> & { cell: Cell; owner: Owner | undefined })[] = [];
    const reload = async (): Promise<void> => {
      const stored = changes.map(({ cell }) => cell).filter(({ key }) => ownerOf(key, owners));
      await this.catchUp([...new Set(stored.map(({ key }) => ownerOf(key, owners)!))]);
      for (const cell of stored) this.read(cell);
    };
    return {
      guard: this.guard(),
      reload,
      prepare: () => {
        all = changes.map(({ cell, apply }) => {
          const { key, text, version: expected } = cell;
          const owner = ownerOf(key, owners);
          return { cell, owner, key, value: apply(text), version: owner ? newId() : '', expected };
        });
        return all.flatMap(({ cell: _, owner, ...write }) => (owner ? { owner, ...write } : []));
      },
      applied: () => {
        for (const { cell, key, value, version } of all) {
          cell.set(value, version || undefined);
          this.fresh.add(key);
        }
        afterwards?.();
      },
      withKeysLocked: async (write) => {
        const shared = owners.store ? changes.map(({ cell }) => cell.key).filter(isShared) : [];
        if (!shared.length) return write();
        const { ready, unlock } = mutexOf(owners.store!).lock(shared.map((key) => `${ownerOf(key, owners)} ${key}`));
        try {
          if (ready) await waitForStore(owners.cancellation, () => ready).then(reload);
          await write();
        } finally {
          unlock();
        }
      },
    };
  }

  private create(key: string): Cell {
    const { tenantId, userId, sessionId } = this.owners;
    const names = [tenantId, userId, userId === undefined ? sessionId : undefined];
    if (key.startsWith('temp:') || names.every((name) => name === undefined)) return new Cell(key, undefined);
    return new Cell(key, JSON.stringify(key.startsWith('app:') ? [tenantId] : names));
  }

  private read(cell: Cell): Cell {
    const { key } = cell;
    const { store } = this.owners;
    const owner = ownerOf(key, this.owners);
    if (owner) cell.adopt(store!.readStateNow ? store!.readStateNow(owner, key) : this.mirrors.get(owner)?.get(key));
    else cell.adopt(undefined);
    this.fresh.add(key);
    this.cells.set(key, cell);
    return cell;
  }

  private catchUp(owners: readonly Owner[]): Promise<unknown> | undefined {
    const { store, cancellation } = this.owners;
    if (!store || store.readStateNow || !owners.length) return undefined;
    return waitForStore(cancellation, () => Promise.all(owners.map((owner) => this.mirrorOf(owner).catchUp())));
  }

  private mirrorOf(owner: Owner): Mirror {
    if (!this.mirrors.has(owner)) this.mirrors.set(owner, Mirror.of(this.owners, owner));
    return this.mirrors.get(owner)!;
  }
}
