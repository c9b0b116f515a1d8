import { types } from 'node:util';
import { StateError } from '../core/errors';
import { own } from '../core/types';
import { define, hasKeys } from './codec';

type Text = string | undefined;

/**
 * Joins two changes to one stored value, key by key. `undefined` is an absent value. Where both changed the same
 * leaf it throws a `StateError`, even if they agree: two increments from 0 both give 1.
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

export function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}

/** Passes each value that an object holds through `replace`, and writes back those that differ. */
export function replaceChildren(parent: object, replace: (child: unknown) => unknown): void {
  if (types.isSet(parent)) {
    const items = [...parent].map(replace);
    if (items.some((item) => !parent.has(item))) overwrite(parent, new Set(items));
    return;
  }
  for (const [key, child] of types.isMap(parent) ? parent : Object.entries(parent)) {
    const next = isObject(child) ? replace(child) : child;
    if (next === child) continue;
    if (types.isMap(parent)) parent.set(key, next);
    else define(parent, key as string, next);
  }
}

export function shallowCopy(value: object): object {
  if (types.isMap(value)) return new Map(value);
  if (types.isSet(value)) return new Set(value);
  if (types.isDate(value)) return new Date(value);
  return Array.isArray(value)
    ? [...value]
    : (Object.setPrototypeOf({ ...value }, Object.getPrototypeOf(value)) as object);
}

/** Gives a test of whether the object itself, not what it holds, has been changed since now. */
export function watch(value: object): () => boolean {
  const contents = (): unknown[] =>
    types.isDate(value)
      ? [value.getTime()]
      : [...(types.isMap(value) || types.isSet(value) ? value.entries() : Object.entries(value))].flat();
  const before = contents();
  return () => {
    const now = contents();
    return now.length !== before.length || now.some((item, index) => !Object.is(item, before[index]));
  };
}

/** Makes `target` equal to `source`, in place as far as they are of one kind, and gives the result. */
export function overwrite(target: unknown, source: unknown): unknown {
  if (!isObject(target) || !isObject(source)) return source;
  if (target.constructor?.name !== source.constructor?.name || types.isDate(target) || !Object.isExtensible(target)) {
    return source;
  }
  if (types.isSet(target)) {
    target.clear();
    for (const item of source as Set<unknown>) target.add(item);
  } else if (types.isMap(target)) {
    const entries = [...(source as Map<unknown, unknown>)].map(([key, item]) => [
      key,
      overwrite(target.get(key), item),
    ]);
    target.clear();
    for (const [key, item] of entries) target.set(key, item);
  } else {
    for (const key of Object.keys(target)) if (!Object.hasOwn(source, key)) Reflect.deleteProperty(target, key);
    for (const [key, item] of Object.entries(source)) define(target, key, overwrite(own(target, key), item));
    if (Array.isArray(target)) target.length = (source as unknown[]).length;
  }
  return target;
}
