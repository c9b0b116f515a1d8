/** A `number` that is `"integer"` in schemas. Plain numbers assign to it. */
export type Integer = number & { readonly __integer?: never };

/** A class, abstract or not, whatever its constructor takes. */
export type Class<T = unknown> = abstract new (...args: never[]) => T;

/** A value or a promise of one. Hot paths return this to avoid creating a promise when nothing is awaited. */
export type Awaitable<T> = T | Promise<T>;

/** A JSON Schema (draft 2020-12) as plain data. */
export interface JsonSchema {
  readonly [keyword: string]: unknown;
}

export function isThenable(value: unknown): value is Promise<unknown> {
  return typeof (value as Partial<Promise<unknown>> | undefined)?.then === 'function';
}

/** Reads an own property, so that a key such as `toString` or `__proto__` does not reach the prototype. */
export function own(object: unknown, key: string): unknown {
  return object && Object.hasOwn(object, key) ? (object as Record<string, unknown>)[key] : undefined;
}

export function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}

/** An object that is not an array or an instance. It may come from another realm, such as a jest test's. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  return isObject(value) && !Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value);
}
