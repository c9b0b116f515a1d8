import { isDeepStrictEqual } from 'node:util';
import { ConfigError, messageOf } from '../../core/errors';
import { memo } from '../../core/memo';
import type { Field } from '../../core/metadata';
import type { Class } from '../../core/types';

type Data = Record<string, unknown>;

/** An instance with only its initialisers applied. */
export function instantiate(target: Class): Data {
  try {
    return new (target as new () => Data)();
  } catch (cause) {
    const fix = 'The constructor of a DTO must work without arguments, since its fields are set afterwards.';
    throw new ConfigError(`new ${target.name}() failed (${messageOf(cause)}). ${fix}`, { cause });
  }
}

/** A cached instance, for reading its defaults. Do not change it. */
export const blankOf = memo(instantiate);

/** Two instances. A field that is equal in both has a constant default, and not one such as a new id. */
const samplesOf = memo((target: Class): Data[] => [target, target].map(instantiate));

/** The field with its default, which a declaration file does not show but a new instance does. */
export function withCompiledDefault(field: Field, owner: Class | undefined): Field {
  if (!field.compiled || !owner || field.patch || field.default !== undefined) return field;
  const [first, second] = samplesOf(owner).map((sample) => sample[field.name]);
  const constant = isJson(first) && isDeepStrictEqual(first, second) ? first : undefined;
  // No constructor runs for a type mapped from the class, so there only a constant can be filled in.
  return (field.owner ? constant : first) === undefined ? field : { ...field, optional: true, default: constant };
}

export function isJson(value: unknown): boolean {
  try {
    return isDeepStrictEqual(value, JSON.parse(JSON.stringify(value)));
  } catch {
    return false;
  }
}
