import { StateError } from '../core/errors';
import { isObject } from '../core/types';
import type { StateEntry } from '../log/store';
import { decode, encode } from './codec';
import { replaceChildren, shallowCopy } from './objects';
import type { PersistedField } from './persist';
import { checkNotShared } from './shared-objects';
import { migrate } from './stored-field';

/** The committed value of one state key, as this run last saw it. */
export class Cell {
  #text: string | undefined;
  #version: string | undefined;
  #lost = false;
  #misfit?: StateError;
  #field?: PersistedField & { readonly initial: string };
  /**
   * The decoded value of a `@Persist` field. It is lent to one transaction at a time, so references to it stay valid.
   */
  #object?: { readonly value: unknown };
  /** The objects that this cell decoded or copied. Any other came from the app, and may be shared between users. */
  readonly #made = new WeakSet<object>();

  /** @param owner Whose data it is. Absent in a run that has no user, session or tenant. */
  constructor(
    readonly key: string,
    private readonly owner: string | undefined,
  ) {}

  /** The encoded value, normalized so that decoding and encoding it again gives the same text. Absent if unset. */
  get text(): string | undefined {
    return this.#text;
  }

  /** Absent while the store does not have the key. */
  get version(): string | undefined {
    return this.#version;
  }

  /** Whether it has a value, or had one that a pause has lost. */
  get wasSet(): boolean {
    return this.#lost || this.#text !== undefined;
  }

  /** Set while the stored value does not fit the type of its `@Persist` field. */
  get misfit(): StateError | undefined {
    return this.#misfit;
  }

  markLost(): void {
    this.#lost = true;
  }

  checkReadable(): void {
    if (this.#misfit) throw this.#misfit;
    if (!this.#lost) return;
    throw new StateError(
      `${this.key} was set before the run paused or stopped, and temp: values are never stored. Set it again first, or drop the prefix.`,
    );
  }

  /** Binds the cell to a `@Persist` field, and returns the field's initial value, encoded. */
  bind(field: PersistedField, value: unknown): string {
    this.#field = { ...field, initial: encode(value, this.key, field.classes) };
    return this.#field.initial;
  }

  encode(value: unknown): string | undefined {
    return value === undefined && !this.#field ? undefined : encode(value, this.key, this.#field?.classes);
  }

  decode(text: string | undefined): unknown {
    return text === undefined ? undefined : decode(text, this.#field?.classes);
  }

  /** Throws if the value holds an object that may carry another user's data. A fallback is read and not stored. */
  checkNotShared(value: unknown, isStored = true): void {
    const { key, owner } = this;
    if (owner !== undefined && isObject(value)) checkNotShared(value, { key, owner, isStored, decoded: this.#made });
  }

  /** The value, in an object that no other transaction is using. */
  lend(): unknown {
    const object = this.#object;
    this.#object = undefined;
    return object ? object.value : this.make(this.#text);
  }

  takeBack(value: unknown, text: string | undefined): void {
    if (this.#field && text === this.#text) this.#object = { value: this.detach(value) };
  }

  /** Records a value that has just been saved. */
  set(text: string | undefined, version: string | undefined): void {
    if (text !== this.#text) this.#object = undefined;
    this.#text = text;
    this.#version = text === undefined ? undefined : version;
    this.#lost = false;
    this.#misfit = undefined;
  }

  /** Loads the stored value, and migrates it to the field's current type. */
  adopt(entry: StateEntry | undefined): void {
    const field = this.#field;
    if (entry?.version === this.#version && (this.#text !== undefined || !field)) return;
    if (!entry) return this.set(field?.initial, undefined);
    if (!field) return this.set(this.normalized(entry.value), entry.version);
    const migrated = migrate(field, entry.value, field.initial);
    this.set(typeof migrated === 'string' ? migrated : entry.value, entry.version);
    if (typeof migrated !== 'string') this.#misfit = migrated;
  }

  /** An instance's encoding as this process would write it. */
  private normalized(text: string): string | undefined {
    return text.includes('"$class"') ? this.encode(this.decode(text)) : text;
  }

  /** Decodes a value for a transaction to hold. */
  make(text: string | undefined): unknown {
    const claim = (value: unknown): unknown => {
      if (isObject(value) && this.#made.add(value)) replaceChildren(value, claim);
      return value;
    };
    return claim(this.decode(text));
  }

  /** Replaces the app's own objects in `value` with copies, so that changes in place do not affect the originals. */
  detach(value: unknown, onCopy?: (original: object) => void): unknown {
    if (!isObject(value)) return value;
    const own = this.#made.has(value) && !Object.isFrozen(value) ? value : shallowCopy(value);
    if (own !== value) onCopy?.(value);
    this.#made.add(own);
    replaceChildren(own, (child) => this.detach(child, onCopy));
    return own;
  }
}
