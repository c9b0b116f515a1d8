import { isRecord } from '../../schema/parse';

const LONE_SURROGATE = /\p{Surrogate}/gu;

/**
 * Replaces half a surrogate pair, as left by cutting a text, which makes servers refuse the whole body.
 * A value that has none is returned as it is, and not copied.
 */
export function wellFormed<Value>(value: Value): Value;
export function wellFormed(value: unknown): unknown {
  if (isWellFormed(value)) return value;
  if (typeof value === 'string') return value.replace(LONE_SURROGATE, '\uFFFD');
  if (Array.isArray(value)) return value.map(wellFormed);
  return Object.fromEntries(Object.entries(value as object).map(wellFormed));
}

function isWellFormed(value: unknown): boolean {
  if (typeof value === 'string') return value.search(LONE_SURROGATE) < 0;
  if (Array.isArray(value)) return value.every(isWellFormed);
  return !isRecord(value) || Object.keys(value).every((key) => isWellFormed(key) && isWellFormed(value[key]));
}
