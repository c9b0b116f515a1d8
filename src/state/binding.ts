import { ConfigError, StateError } from '../core/errors';
import { memo } from '../core/memo';
import { isShared, type Owners } from '../log/names';
import type { Cells } from './cells';
import { decode } from './codec';
import type { PersistedField } from './persist';
import type { State } from './transaction';

const INSPECT = Symbol.for('nodejs.util.inspect.custom');

type Context = Record<string, unknown>;

/** What a `@Persist` field holds after its run has ended. */
interface ReleasedField {
  value: unknown;
  /** Thrown when the field is read, since its stored value does not fit its type. */
  error?: StateError;
  /** Set while the value is a user's or a session's data: its owner, and the field's initial value to reset it to. */
  origin?: { readonly owner: string; readonly initial: string };
}

const releasedFields = memo((_context: object) => new Map<string, ReleasedField>());

/** Turns a context's `@Persist` fields into accessors for the state, until `release`. */
export class Binding {
  /** Each field's initial value, encoded. */
  private readonly initial = new Map<string, string>();

  /**
   * @param current The state as the running code should see it.
   * @param other The binding of another run on the same session, which has this context too.
   */
  constructor(
    readonly context: Context,
    readonly fields: readonly PersistedField[],
    private readonly owners: Owners,
    cells: Cells,
    current: () => State,
    other?: Binding,
  ) {
    if (Object.isSealed(context)) throw new ConfigError('A context with @Persist fields cannot be sealed or frozen.');
    if (other) {
      this.initial = other.initial;
      for (const field of fields) cells.bind(field, decode(other.initial.get(field.name)!, field.classes));
      return;
    }
    for (const field of fields) {
      const left = releasedFields(context).get(field.name);
      let value = left ? left.value : context[field.name];
      // A context that is used again must not carry data to another user or session, nor bring back what was erased.
      if (left?.origin && (this.isStored(field) || left.origin.owner !== this.owner)) {
        value = decode(left.origin.initial, field.classes);
      }
      // Calls work on copies, since the caller's object may be a default that other users share.
      const text = cells.bind(field, value);
      this.initial.set(field.name, left?.origin?.initial ?? text);
    }
    for (const { name, key } of fields) {
      const get = (): unknown => current().get(key);
      const set = (value: unknown): void => current().set(key, value);
      Object.defineProperty(context, name, { get, set, enumerable: true, configurable: true });
    }
    if (!(INSPECT in context)) Object.defineProperty(context, INSPECT, { value: withPlainFields });
  }

  /**
   * Detaches the fields from the run, and leaves them with the values in `state`.
   * @param lateCall Gives a read-only state if the running code belongs to a call that outlived its run.
   */
  release(state: State, lateCall: (context: object) => State | undefined): void {
    for (const field of this.fields) {
      const owner = this.isStored(field) ? 'the store' : this.owner;
      const origin = owner === undefined ? undefined : { owner, initial: this.initial.get(field.name)! };
      leave(this.context, field, { ...attempt(() => state.get(field.key)), origin }, lateCall);
    }
  }

  private isStored({ key }: PersistedField): boolean {
    const { store, sessionId, logId } = this.owners;
    return isShared(key) ? store !== undefined : sessionId !== undefined && logId !== undefined;
  }

  private get owner(): string | undefined {
    const { tenantId, userId, sessionId } = this.owners;
    return (tenantId ?? userId ?? sessionId) === undefined ? undefined : JSON.stringify([tenantId, userId, sessionId]);
  }
}

/** Not a method of `Binding`, so that the accessors' closures do not keep the run in memory. */
function leave(
  context: Context,
  { name, key }: PersistedField,
  left: ReleasedField,
  lateCall: (context: object) => State | undefined,
): void {
  releasedFields(context).set(name, left);
  Object.defineProperty(context, name, {
    get() {
      const late = lateCall(context);
      if (!late && left.error) throw left.error;
      return late ? late.get(key) : left.value;
    },
    set(value: unknown) {
      lateCall(context)?.set(key, value);
      if (left.error ?? !Object.is(value, left.value))
        Object.assign(left, { value, error: undefined, origin: undefined });
    },
  });
}

/** What `console.log` shows, in place of accessors. */
function withPlainFields(this: Context): object {
  const fields = Object.keys(this).map((name) => {
    const { value, error } = attempt(() => this[name]);
    return [name, error?.message ?? value];
  });
  return Object.setPrototypeOf(Object.fromEntries(fields), Object.getPrototypeOf(this) as object) as object;
}

function attempt(read: () => unknown): Pick<ReleasedField, 'value' | 'error'> {
  try {
    return { value: read() };
  } catch (error) {
    if (!(error instanceof StateError)) throw error;
    return { value: undefined, error };
  }
}
