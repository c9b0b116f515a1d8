import { StateError } from '../core/errors';
import { own } from '../core/types';
import { hasKeys } from './codec';

type Text = string | undefined;

/**
 * A three-way merge of two changes to one stored value, key by key. `undefined` is an absent value. Throws a
 * `StateError` if both changed the same leaf, even to the same value: two increments from 0 both give 1.
 */
export function merge(key: string, base: Text, mine: Text, theirs: Text): Text {
  if (theirs === base) return mine;
  const [original, ...changed] = [base, mine, theirs].map((text): unknown => text && JSON.parse(text));
  return JSON.stringify(mergeJson(key, original, changed[0], changed[1]));
}

function mergeJson(path: string, base: unknown, mine: unknown, theirs: unknown): unknown {
  if (hasKeys(mine) && hasKeys(theirs) && (base === undefined || hasKeys(base))) {
    const keys = new Set([...Object.keys(theirs), ...Object.keys(mine)]);
    const mergeKey = (key: string): unknown =>
      key === '$class' ? mine[key] : mergeJson(`${path}.${key}`, own(base, key), own(mine, key), own(theirs, key));
    return Object.fromEntries([...keys].map((key) => [key, mergeKey(key)]));
  }
  const original = JSON.stringify(base);
  if (JSON.stringify(mine) === original) return theirs;
  if (JSON.stringify(theirs) === original) return mine;
  throw new StateError(`${path} was changed by another call at the same time. Read it again, then repeat the change.`);
}
