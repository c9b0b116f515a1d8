import { types } from 'node:util';
import { StateError } from '../core/errors';
import { isObject, own } from '../core/types';
import { define } from './codec';

/* Operations on the objects that state can hold: plain ones, instances, arrays, Maps, Sets and Dates. */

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

/** The values that an object holds, and the keys of a Map. */
export function childrenOf(parent: object): unknown[] {
  if (types.isMap(parent)) return [...parent.keys(), ...parent.values()];
  return types.isSet(parent) ? [...parent] : Object.values(parent);
}

/** Gives a function that says whether the object has changed since now. It does not look inside the object's children. */
export function watch(value: object): () => boolean {
  const contents = (): unknown[] =>
    types.isDate(value) ? [value.getTime()] : childrenOf(value).concat(Array.isArray(value) ? [] : Object.keys(value));
  const before = contents();
  return () => {
    const now = contents();
    return now.length !== before.length || now.some((item, index) => !Object.is(item, before[index]));
  };
}

/**
 * Makes `target` equal to `source` and returns it. Parts of the same type are changed in place, and others replaced.
 */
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

/** Freezes a value all the way down, for a call that is over. */
export function frozen(value: unknown): unknown {
  if (!isObject(value)) return value;
  replaceChildren(value, frozen);
  // Freezing does not stop the methods of these.
  if (types.isMap(value) || types.isSet(value) || types.isDate(value)) {
    for (const name of Object.getOwnPropertyNames(Object.getPrototypeOf(value))) {
      if (/^(set|add|delete|clear)/.test(name)) Object.defineProperty(value, name, { value: refuse });
    }
  }
  return Object.freeze(value);
}

function refuse(): never {
  throw new StateError('This value cannot be changed, because its call is over.');
}
