import { ConfigError } from '../core/errors';
import { memo } from '../core/memo';
import type { Cells } from './cells';
import { decode } from './codec';
import type { State } from './transaction';
import type { Owners } from '../log/names';
import type { PersistedField } from './persist';

/** What a run left in a field. */
interface Remainder {
  /** Whose data it is. */
  readonly owner: string;
  readonly value: unknown;
  /** The field as it was before any of that data was loaded. */
  readonly initial: string;
}

const leftIn = memo((_context: object) => new Map<string, Remainder>());

/** A context whose `@Persist` fields are views of the state, from construction until `release`. */
export class Binding {
  /** The text of each field's value before the run. */
  private readonly initial = new Map<string, string>();

  /** @param current The state as the running code should see it. */
  constructor(
    readonly context: Record<string, unknown>,
    readonly fields: readonly PersistedField[],
    private readonly owners: Owners,
    private readonly cells: Cells,
    current: () => State,
  ) {
    if (Object.isSealed(context)) throw new ConfigError('A context with @Persist fields cannot be sealed or frozen.');
    fields.forEach((field) => this.load(field));
    for (const { name, key } of fields) {
      const get = (): unknown => current().get(key);
      const set = (value: unknown): void => current().set(key, value);
      Object.defineProperty(context, name, { get, set, enumerable: true, configurable: true });
    }
  }

  /** Leaves plain fields that hold the values in `state`. */
  release(state: State): void {
    const left = leftIn(this.context);
    for (const { name, key } of this.fields) {
      const value = state.get(key);
      const owner = this.ownerOf(key);
      Object.defineProperty(this.context, name, { value, enumerable: true, configurable: true, writable: true });
      if (owner === undefined) left.delete(name);
      else left.set(name, { owner, value, initial: left.get(name)?.initial ?? this.initial.get(name)! });
    }
  }

  private load({ name, key, classes }: PersistedField): void {
    const cell = this.cells.get(key);
    const left = leftIn(this.context).get(name);
    let value = this.context[name];
    // A context that is used again must not carry one user's or session's data to another.
    if (!left || !Object.is(left.value, value)) leftIn(this.context).delete(name);
    else if (left.owner !== this.ownerOf(key)) value = decode(left.initial, classes);
    // Calls work on copies, since the caller's object may be a default that other users share.
    this.initial.set(name, cell.bind(value, classes));
  }

  private ownerOf(key: string): string | undefined {
    const { userId, sessionId } = this.owners;
    const session = key.startsWith('user:') ? undefined : sessionId;
    return key.startsWith('app:') || (userId ?? session) === undefined ? undefined : JSON.stringify([userId, session]);
  }
}
