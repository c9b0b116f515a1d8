import { StateError } from '../core/errors';
import { decode, encode } from './codec';
import type { PersistedField } from './persist';
import { describeMisfit, findMisfit } from './stored-type';

/**
 * Brings a stored value up to date with its field's type, which a deploy may have changed. Gives its new encoding, or
 * the error for whoever reads the field.
 * @param initial The encoding of the field's initial value.
 */
export function migrate(field: PersistedField, stored: string, initial: string): string | StateError {
  const { name, key, type, classes, upgrade, complete } = field;
  if (!type || stored === initial) return stored;
  const read = (text: string): unknown => {
    const value = decode(text, classes);
    complete?.(value, decode(initial, classes));
    return value;
  };
  let text = stored;
  let value = read(text);
  let misfit = findMisfit(type, classes, value);
  if (upgrade) {
    // This has no defaults filled in, or a renamed property would get its default and never be upgraded.
    const old = decode(
      stored,
      classes.map((known) => ({ ...known, defaults: () => ({}) })),
    );
    try {
      if (misfit ?? findMisfit(type, classes, old, true)) {
        text = encode(upgrade(old), key, classes);
        value = read(text);
        misfit = findMisfit(type, classes, value);
      }
    } catch (cause) {
      return new StateError(`The upgrade of the stored ${key} failed. The stored value is unchanged.`, { cause });
    }
  }
  if (!misfit) return complete || text.includes('"$class"') ? encode(value, key, classes) : text;
  const fix = upgrade ? 'Make its upgrade convert it' : 'Convert it with @Persist(scope, { upgrade })';
  return new StateError(
    `The stored ${key} does not fit the type of its field: ${describeMisfit(name, misfit)}. ${fix}, or assign the field a new value.`,
  );
}
