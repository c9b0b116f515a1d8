import { isRecord } from '../../schema/parse';

/**
 * Replaces half a surrogate pair, as left by cutting a text, which makes servers refuse the whole body.
 * A value that has none is returned as it is, and not copied.
 */
export function wellFormed<Value>(value: Value): Value;
export function wellFormed(value: unknown): unknown {
  if (typeof value === 'string') return value.replace(/\p{Surrogate}/gu, '\uFFFD');
  if (!Array.isArray(value) && !isRecord(value)) return value;
  const before: unknown[] = Array.isArray(value) ? value : Object.entries(value);
  const after = before.map(wellFormed);
  if (after.every((each, index) => each === before[index])) return value;
  return Array.isArray(value) ? after : Object.fromEntries(after as [string, unknown][]);
}
