import type { Class } from '../core/types';
import { ownerOf, type Owners } from '../log/names';
import { serialize } from '../schema/serialize';
import { decode, encode } from '../state/codec';
import { type PersistedField, persistedFields } from '../state/persist';
import { migrate } from '../state/stored-field';

/** A name in `reveal.state`, and the state key that holds its value. */
export interface RevealedKey {
  readonly name: string;
  readonly key: string;
  /** Set if the key is that of a `@Persist` field. */
  readonly field?: PersistedField;
}

export function revealedKeysOf(names: readonly string[], contextClass: Class | undefined): RevealedKey[] {
  const fields = persistedFields({}, contextClass);
  return names.map((name) => {
    const field = fields.find((one) => one.name === name) ?? fields.find((one) => one.key === name);
    return { name, key: field?.key ?? name, field };
  });
}

/** The stored values as JSON, by name. A key that has no value, or one that no longer fits its field, is left out. */
export async function readRevealed(
  keys: readonly RevealedKey[],
  owners: Owners,
  contextClass: Class | undefined,
): Promise<Record<string, unknown>> {
  const entries = await owners.store!.readState([...new Set(keys.map(({ key }) => ownerOf(key, owners)!))]);
  const values = keys.flatMap(({ name, key, field }) => {
    const stored = entries.find((entry) => entry.key === key)?.value;
    // The page is compiled against the field's current type, so it gets the value as a tool would.
    const text = stored && field ? migrate(field, stored, initialValueOf(field, contextClass!)) : stored;
    // With its classes known, a value loses the fields that they exclude from JSON.
    return typeof text === 'string' ? [[name, JSON.parse(serialize(decode(text, field?.classes)))] as const] : [];
  });
  return Object.fromEntries(values);
}

/** A field's initial value, encoded. It supplies the properties that were added to the type after a value was stored. */
function initialValueOf({ name, key, classes }: PersistedField, contextClass: Class): string {
  try {
    return encode(new (contextClass as new () => Record<string, unknown>)()[name], key, classes);
  } catch {
    // The constructor needs its arguments, and a page that only reads has none to give.
    return 'null';
  }
}
