import type { Cancellation } from '../core/cancellation';
import { StateError } from '../core/errors';
import { type Awaitable, isObject } from '../core/types';
import type { StateChange } from '../log/journal-types';
import type { Artifacts, RunArtifacts, SavedArtifact } from './artifacts';
import type { Cell } from './cell';
import type { Cells, Change } from './cells';
import { merge } from './merge';
import { frozen, overwrite, watch } from './objects';

/**
 * Values that outlast a call. A key without a prefix belongs to the session, `user:` to the user, `app:` to everyone
 * and `temp:` to this run. A call's changes, those made in place too, are saved with its result.
 */
export interface State {
  get<T>(key: string): T | undefined;
  /** You can pass a shared constant as the fallback: each call gets its own copy. */
  get<T>(key: string, fallback: T): T;
  set(key: string, value: unknown): void;
  delete(key: string): void;
  /** While the key has no value, `change` gets a copy of the fallback. */
  update<T>(key: string, change: (current: T) => T, fallback: T): Promise<T>;
  /** Changes a value atomically, saves it at once and gives it. `change` runs again if another writer came first. */
  update<T>(key: string, change: (current: T | undefined) => T): Promise<T>;
}

/** A transaction's own copy of one value. */
interface Slot {
  value: unknown;
  /** The encoded value when the transaction first read it. */
  readonly base: string | undefined;
  /** It was set without being read, so it cannot conflict with another write. */
  readonly blind?: boolean;
  /** The encoded fallback that was used for an absent value. */
  fallback?: string;
  assigned?: boolean;
  /**
   * The object that the app passed to `set`. Once it is read back, `value` is a copy, and changes to both are saved.
   */
  given?: { readonly value: object; text?: string; readonly watches: (() => boolean)[] };
  /** The encoded value when `changeOf` last looked at it. */
  text?: string;
}

/** What a transaction needs of its run's `Workspace`. */
interface RunData {
  readonly root: Transaction;
  readonly ended: boolean;
  readonly cells: Cells;
  readonly artifacts: RunArtifacts;
  unsavedFields(): Change[];
  save(change: StateChange): Awaitable<void>;
}

/** The call that a transaction is for. */
interface Owner {
  /** Once it aborts, the call can write nothing. */
  readonly cancellation: Cancellation;
}

/**
 * One call's private view of the state, and the artifacts that it has saved. `close` commits, and `drop` rolls back.
 */
export class Transaction implements State {
  private status: 'open' | 'closed' | 'dropped' = 'open';
  private slots?: Map<Cell, Slot>;
  private files?: SavedArtifact[];
  private updates?: Set<{ readonly key: string }>;
  private texts?: Map<string, string | undefined>;

  /** @param parent The transaction of the call that made this one, which gets the changes in place of the store. */
  constructor(
    private readonly workspace: RunData,
    readonly call?: Owner,
    private readonly readOnly = false,
    private readonly parent?: Transaction,
  ) {
    this.readOnly ||= parent?.readOnly ?? false;
  }

  get touched(): boolean {
    return this.slots !== undefined;
  }

  /** Code that keeps using a closed transaction is redirected to the run's root transaction. */
  get isClosed(): boolean {
    return this.status === 'closed';
  }

  get isDropped(): boolean {
    return (
      this.status === 'dropped' ||
      (this.status === 'open' && !!(this.call?.cancellation.aborted || this.parent?.isDropped))
    );
  }

  /** The keys that have been saved so far, with their new text. */
  get written(): ReadonlyMap<string, string | undefined> | undefined {
    return this.texts;
  }

  /** The keys that `update` has changed. Those changes stay if the call fails. */
  get updatedKeys(): string[] {
    return [...new Set(Array.from(this.updates ?? [], ({ key }) => key))];
  }

  get artifactNames(): string[] | undefined {
    return this.files?.map(({ name }) => name);
  }

  get artifacts(): Artifacts {
    const { artifacts } = this.workspace;
    return {
      load: (name, version) => artifacts.load(name, version),
      list: () => artifacts.list(),
      save: async (name, data, mimeType) => {
        const save = async (): Promise<SavedArtifact> => ({
          name,
          version: await artifacts.save(name, data, mimeType),
        });
        return (await this.saveArtifact(name, save)).version;
      },
    };
  }

  /** Runs `save`, and removes what it saved if the call fails. */
  async saveArtifact(name: string, save: () => Promise<SavedArtifact>): Promise<SavedArtifact> {
    this.checkLive(name);
    const saved = await save();
    if (this.isDropped) {
      await this.workspace.artifacts.remove(saved.name, saved.version);
      throw callIsOver(name);
    }
    (this.files ??= []).push(saved);
    return saved;
  }

  get<T>(key: string, fallback?: T): T {
    const cell = this.workspace.cells.get(key);
    if (this.isDropped || this.workspace.ended) {
      // A change in place could not be saved any more, so the value is frozen.
      cell.checkReadable();
      const value = cell.decode(cell.text);
      return (value === undefined ? fallback : frozen(value)) as T;
    }
    const slot = this.slot(cell);
    const { given } = slot;
    if (given && given.text === undefined) {
      // It may be a default that other users share.
      given.text = cell.encode(given.value);
      slot.value = cell.detach(given.value, (original) => given.watches.push(watch(original)));
    }
    if (slot.value !== undefined) return slot.value as T;
    if (typeof fallback !== 'object' || fallback === null) return fallback as T;
    // The fallback may be a constant that other users share, so changes in place are made to a copy.
    cell.checkNotShared(fallback, false);
    slot.fallback = cell.encode(fallback);
    slot.assigned = false;
    return (slot.value = cell.make(slot.fallback)) as T;
  }

  set(key: string, value: unknown): void {
    this.checkWritable(key);
    const cell = this.workspace.cells.get(key);
    cell.checkNotShared(value);
    const slot = this.slot(cell, true);
    slot.value = value;
    slot.given = isObject(value) ? { value, watches: [] } : undefined;
    slot.assigned = true;
  }

  delete(key: string): void {
    this.set(key, undefined);
  }

  async update<T>(key: string, change: (current: T) => T, fallback?: T): Promise<T> {
    this.checkWritable(key);
    const { cells } = this.workspace;
    const cell = cells.get(key);
    const chain = this.chain();
    if (chain.some(({ slots }) => slots?.has(cell) && changeOf(cell, slots.get(cell)!))) {
      throw new StateError(`${key} has an unsaved change in this call, so it cannot be updated. Use only update.`);
    }
    cell.checkNotShared(fallback, false);
    const update = { key };
    let text: string | undefined;
    const apply: Change['apply'] = (current) => {
      this.checkLive(key);
      cell.checkReadable();
      const before = cell.make(current);
      const value = change((before === undefined ? cell.make(cell.encode(fallback)) : before) as T);
      cell.checkNotShared(value);
      text = cell.encode(value);
      // Noted before it is saved, since the call may fail while the write is under way.
      if (text !== current) for (const transaction of chain) (transaction.updates ??= new Set()).add(update);
      return text;
    };
    try {
      await this.workspace.save(cells.change([{ cell, apply }]));
    } catch (error) {
      for (const { updates } of chain) updates?.delete(update);
      throw error;
    }
    for (const transaction of chain) {
      transaction.slots?.delete(cell);
      transaction.note(key, text);
    }
    return cell.decode(text) as T;
  }

  /** Ends the transaction, and gives what is left to save. Throws a `StateError` if it cannot or may not be saved. */
  close(): StateChange | undefined {
    if (this.status !== 'open') return undefined;
    const { slots, parent, workspace } = this;
    this.status = 'closed';
    this.slots = undefined;
    const changes = slots ? [...slots].flatMap(([cell, slot]) => changeOf(cell, slot) ?? []) : [];
    if (changes[0] && this.readOnly) throw readOnly(changes[0].cell.key);
    if (parent && !parent.isClosed) {
      parent.absorb(changes, this.files);
      return undefined;
    }

    const noted = changes.map(({ cell, apply }): Change => ({ cell, apply: (now) => this.note(cell.key, apply(now)) }));
    // A field that no call has changed yet is saved too, so that the value that the caller gave it lasts.
    const all = [
      ...noted,
      ...workspace.unsavedFields().filter(({ cell }) => !changes.some((one) => one.cell === cell)),
    ];
    const handBack = (): void =>
      slots?.forEach(({ value, text, given }, cell) => given?.watches.length || cell.takeBack(value, text));
    if (all.length) return workspace.cells.change(all, handBack);
    handBack();
    return undefined;
  }

  /** Forgets all changes so far, and removes the artifacts. */
  async undo(): Promise<void> {
    const { files = [] } = this;
    this.slots = this.files = undefined;
    for (const { name, version } of files) await this.workspace.artifacts.remove(name, version);
  }

  /** As `undo`, and refuses whatever the call writes from now on. */
  drop(): Promise<void> {
    this.status = 'dropped';
    return this.undo();
  }

  /**
   * Merges in a nested call's changes, all or none. Objects are changed in place, since this call may refer to them.
   */
  private absorb(changes: readonly Change[], files: Transaction['files']): void {
    if (changes[0]) this.checkWritable(changes[0].cell.key);
    if (files?.[0]) this.checkLive(files[0].name);
    const texts = changes.map(({ cell, blind, apply }) => apply(blind ? undefined : this.textOf(cell)));
    changes.forEach(({ cell, blind }, index) => {
      const slot = this.slot(cell, blind);
      // What was set and never read back is still the app's own object.
      slot.value = overwrite(slot.given && !slot.given.text ? undefined : slot.value, cell.make(texts[index]));
      slot.given = undefined;
      slot.assigned = true;
    });
    if (files) (this.files ??= []).push(...files);
  }

  private textOf(cell: Cell): string | undefined {
    return textIn(cell, this.slot(cell));
  }

  private slot(cell: Cell, isWrite = false): Slot {
    const { root } = this.workspace;
    if (this.isClosed) return root.slot(cell, isWrite);
    let slot = this.slots?.get(cell);
    // The root transaction outlives calls. If it has only read a value that a call has changed since, it reads again.
    if (slot && (this !== root || slot.base === cell.text || changeOf(cell, slot))) return slot;
    if (isWrite && !slot) {
      slot = { base: undefined, value: undefined, blind: true };
    } else if (this.parent) {
      const base = this.parent.textOf(cell);
      slot = { base, value: cell.make(base) };
    } else {
      cell.checkReadable();
      slot = { base: cell.text, value: cell.lend() };
    }
    (this.slots ??= new Map()).set(cell, slot);
    return slot;
  }

  private chain(): Transaction[] {
    return [this, ...(this.parent?.chain() ?? [])];
  }

  private note(key: string, text: string | undefined): string | undefined {
    (this.texts ??= new Map()).set(key, text);
    return text;
  }

  private checkWritable(key: string): void {
    this.checkLive(key);
    if (this.readOnly) throw readOnly(key);
  }

  private checkLive(name: string): void {
    if (this.isDropped) throw callIsOver(name);
    if (this.workspace.ended) throw new StateError(`${name} cannot be changed after its run has ended.`);
  }
}

function textIn(cell: Cell, { value, given }: Slot): string | undefined {
  const text = cell.encode(value);
  if (!given?.watches.some((hasChanged) => hasChanged())) return text;
  return merge(cell.key, given.text, text, cell.encode(given.value));
}

function changeOf(cell: Cell, slot: Slot): Change | undefined {
  const { base, blind, fallback, assigned } = slot;
  slot.text = textIn(cell, slot);
  const text = !assigned && slot.text === fallback ? cell.encode(undefined) : slot.text;
  if (blind || text !== base) cell.checkNotShared(slot.value);
  if (blind) return { cell, blind, apply: () => text };
  if (text === base) return undefined;
  const absent = base === undefined ? fallback : undefined;
  return { cell, apply: (current) => merge(cell.key, base ?? absent, text, current ?? absent) };
}

function readOnly(key: string): StateError {
  return new StateError(`A readOnly tool cannot change ${key}.`);
}

function callIsOver(name: string): StateError {
  return new StateError(`${name} was not saved, because its call has already failed, timed out or been aborted.`);
}
