import { StateError } from '../core/errors';
import type { Cell, Cells, Change } from './cells';
import { merge } from './merge';

/**
 * Values that outlast a call. A key without a prefix belongs to the session, `user:` to the user, `app:` to everyone
 * and `temp:` to this run. A call's changes, those made in place too, are saved with its result.
 */
export interface State {
  get<T>(key: string): T | undefined;
  get<T>(key: string, fallback: T): T;
  set(key: string, value: unknown): void;
  delete(key: string): void;
  /** Changes a value atomically, saves it at once and gives it. `change` runs again if another writer came first. */
  update<T>(key: string, change: (current: T | undefined) => T): Promise<T>;
}

/** What a draft needs of the run that it belongs to. */
export interface DraftHost {
  readonly cells: Cells;
  /** The draft for code that runs outside any call. */
  readonly root: Draft;
  readonly ended: boolean;
  save(changes: readonly Change[]): Promise<void>;
}

interface Entry {
  value: unknown;
  /** The cell's text when the draft first read it. */
  readonly base: string | undefined;
  /** The text of the fallback that stands in for an absent value. */
  fallback?: string;
  assigned?: boolean;
  /** The value's text when the changes were last worked out. */
  text?: string;
}

/** One call's private view of the state. Nobody else sees its changes until they are saved. */
export class Draft implements State {
  /** Code that outlives a `saved` draft writes to the run's own. Whatever an `abandoned` one is given goes nowhere. */
  status: 'open' | 'saved' | 'abandoned' = 'open';
  /** The keys that `update` has saved, with their new text. */
  updated?: Map<string, string | undefined>;
  private entries?: Map<Cell, Entry>;

  constructor(
    readonly host: DraftHost,
    private readonly readOnly = false,
  ) {}

  get touched(): boolean {
    return this.entries !== undefined;
  }

  get<T>(key: string, fallback?: T): T {
    const cell = this.host.cells.get(key);
    const entry = this.entry(cell);
    if (entry.value !== undefined) return entry.value as T;
    if (typeof fallback !== 'object' || fallback === null) return fallback as T;
    // A copy, so that changing it in place is saved and yet alters no constant that other users share.
    entry.fallback = cell.encode(fallback);
    entry.assigned = false;
    return (entry.value = cell.copy(entry.fallback)) as T;
  }

  set(key: string, value: unknown): void {
    this.checkWritable(key);
    const entry = this.entry(this.host.cells.get(key));
    entry.value = value;
    entry.assigned = true;
  }

  delete(key: string): void {
    this.set(key, undefined);
  }

  async update<T>(key: string, change: (current: T | undefined) => T): Promise<T> {
    this.checkWritable(key);
    const cell = this.host.cells.get(key);
    if (this.status === 'abandoned') return change(cell.copy() as T);
    const entry = this.entries?.get(cell);
    if (entry && changeOf(cell, entry)) {
      throw new StateError(`${key} has an unsaved change in this call, so it cannot be updated. Use only update.`);
    }
    let text: string | undefined;
    await this.host.save([{ cell, apply: () => (text = cell.encode(change(cell.copy() as T))) }]);
    this.entries?.delete(cell);
    (this.updated ??= new Map()).set(key, text);
    return (text && cell.copy(text)) as T;
  }

  /** What the draft would save. Throws a `StateError` if a value cannot be stored, or if it may not write. */
  changes(): Change[] {
    const changes = [...(this.entries ?? [])].flatMap(([cell, entry]) => changeOf(cell, entry) ?? []);
    if (this.readOnly && changes[0]) this.checkWritable(changes[0].cell.key);
    return changes;
  }

  /** Ends the draft once its changes are saved, and hands the fields' objects back for the next one to borrow. */
  settle(): void {
    for (const [cell, { value, text }] of this.entries ?? [])
      if (cell.field && text === cell.text) cell.spare = { value };
    this.entries = undefined;
    this.status = 'saved';
  }

  /** Forgets all changes so far. */
  reset(): void {
    this.entries = undefined;
  }

  abandon(): void {
    this.status = 'abandoned';
  }

  private entry(cell: Cell): Entry {
    if (this.status === 'saved') return this.host.root.entry(cell);
    let entry = this.entries?.get(cell);
    // The root outlasts calls, and what it has only read must not hide what they have saved since.
    if (!entry || (this === this.host.root && entry.base !== cell.text && !changeOf(cell, entry))) {
      const spare = this.status === 'open' ? cell.spare : undefined;
      if (spare) cell.spare = undefined;
      entry = { value: spare ? spare.value : cell.copy(), base: cell.text };
      (this.entries ??= new Map()).set(cell, entry);
    }
    return entry;
  }

  private checkWritable(key: string): void {
    if (this.status === 'abandoned') return;
    if (this.readOnly) throw new StateError(`A readOnly tool cannot change ${key}.`);
    if (this.host.ended) throw new StateError(`${key} cannot be changed after its run has ended.`);
  }
}

function changeOf(cell: Cell, entry: Entry): Change | undefined {
  const { base, fallback, assigned } = entry;
  entry.text = cell.encode(entry.value);
  const text = !assigned && entry.text === fallback ? cell.encode(undefined) : entry.text;
  if (text === base) return undefined;
  const absent = base === undefined ? fallback : undefined;
  return { cell, apply: (current) => merge(cell.key, base ?? absent, text, current ?? absent) };
}
