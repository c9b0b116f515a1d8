import { types } from 'node:util';
import { StateError } from '../core/errors';
import type { Class } from '../core/types';

/*
 * State is stored as JSON. What JSON lacks is an object with one tag: $date, $bigint, $map, $set or $undefined.
 * An instance is its fields plus $class. A key of the app's own that starts with $ gets one more.
 */

const MAX_DEPTH = 200;
const MAX_CHARACTERS = 64 * 2 ** 20;
const TAGS = ['$date', '$bigint', '$map', '$set', '$undefined'];

/** A class that a `@Persist` field's type mentions. */
export interface KnownClass {
  readonly name: string;
  readonly type: Class;
  readonly fields: readonly string[];
}

type JsonObject = Record<string, unknown>;

/** Thrown from deep in a value, gathering the path on its way up. */
class Unstorable {
  readonly path: string[] = [];
  constructor(readonly what: string) {}
}

/** Throws a `StateError` that names the part of the value that would not come back the same. */
export function encode(value: unknown, key: string, classes: readonly KnownClass[] = []): string {
  try {
    const text = JSON.stringify(toJson(value, classes, 0));
    if (text.length > MAX_CHARACTERS) throw new Unstorable('over 64 MiB');
    return text;
  } catch (error) {
    if (!(error instanceof Unstorable)) throw error;
    const path = [key, ...error.path.reverse().slice(0, 8)].join('.');
    throw new StateError(`${path} cannot be stored: it is ${error.what}. Use JSON values, Date, bigint, Map or Set.`);
  }
}

export function decode(text: string, classes: readonly KnownClass[] = []): unknown {
  const json: unknown = JSON.parse(text);
  return text.includes('"$') ? fromJson(json, classes) : json;
}

/** Whether stored JSON stands for an object with keys, as opposed to an array or a tagged value. */
export function hasKeys(json: unknown): json is JsonObject {
  return typeof json === 'object' && json !== null && !Array.isArray(json) && !TAGS.some((tag) => tag in json);
}

/** Gives the value itself where it is plain JSON already, so that the usual case copies nothing. */
function toJson(value: unknown, classes: readonly KnownClass[], depth: number): unknown {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null || Number.isFinite(value)) return value;
  if (value === undefined) return { $undefined: true };
  if (typeof value === 'bigint') return { $bigint: String(value) };
  if (typeof value !== 'object') throw new Unstorable(typeof value === 'number' ? String(value) : `a ${typeof value}`);
  if (depth > MAX_DEPTH) throw new Unstorable(`circular, or over ${MAX_DEPTH} levels deep`);
  if (Array.isArray(value)) return arrayToJson(value, classes, depth);

  const prototype: unknown = Object.getPrototypeOf(value);
  if (!prototype || !Object.getPrototypeOf(prototype)) return objectToJson(value as JsonObject, classes, depth);
  if (types.isMap(value)) return { $map: arrayToJson([...value], classes, depth) };
  if (types.isSet(value)) return { $set: arrayToJson([...value], classes, depth) };
  if (types.isDate(value)) {
    if (Number.isNaN(value.getTime())) throw new Unstorable('an invalid Date');
    return { $date: value.toISOString() };
  }
  const known = classes.find(({ type }) => type.prototype === prototype);
  if (!known) throw new Unstorable(`an instance of ${value.constructor.name}, which no @Persist type declares there`);
  return { $class: known.name, ...objectToJson(value as JsonObject, classes, depth) };
}

function childToJson(value: unknown, key: string | number, classes: readonly KnownClass[], depth: number): unknown {
  try {
    return toJson(value, classes, depth + 1);
  } catch (error) {
    if (error instanceof Unstorable) error.path.push(String(key));
    throw error;
  }
}

function arrayToJson(array: unknown[], classes: readonly KnownClass[], depth: number): unknown[] {
  let result = array;
  for (let index = 0; index < array.length; index++) {
    const json = childToJson(array[index], index, classes, depth);
    if (json === array[index]) continue;
    if (result === array) result = [...array];
    result[index] = json;
  }
  return result;
}

function objectToJson(object: JsonObject, classes: readonly KnownClass[], depth: number): JsonObject {
  let result = object;
  const keys = Object.keys(object);
  for (let index = 0; index < keys.length; index++) {
    const key = keys[index]!;
    const value = object[key];
    const json = value === undefined ? value : childToJson(value, key, classes, depth);
    const name = key[0] === '$' ? `$${key}` : key;
    if (result === object && (json !== value || name !== key)) {
      result = Object.fromEntries(keys.slice(0, index).map((earlier) => [earlier, object[earlier]]));
    }
    if (result !== object) define(result, name, json);
  }
  return result;
}

function fromJson(json: unknown, classes: readonly KnownClass[]): unknown {
  if (typeof json !== 'object' || json === null) return json;
  if (Array.isArray(json)) return json.map((item) => fromJson(item, classes));
  if ('$undefined' in json) return undefined;
  if ('$date' in json) return new Date(json.$date as string);
  if ('$bigint' in json) return BigInt(json.$bigint as string);
  if ('$map' in json) return new Map(fromJson(json.$map, classes) as [unknown, unknown][]);
  if ('$set' in json) return new Set(fromJson(json.$set, classes) as unknown[]);

  const object = '$class' in json ? blankInstance(json, classes) : {};
  for (const [key, value] of Object.entries(json)) {
    if (key !== '$class') define(object, key[0] === '$' ? key.slice(1) : key, fromJson(value, classes));
  }
  return object;
}

/** A class that was renamed since is known by its fields. No constructor runs, as in any copy of an object. */
function blankInstance(json: JsonObject, classes: readonly KnownClass[]): JsonObject {
  const keys = Object.keys(json).filter((key) => key !== '$class');
  const known =
    classes.find(({ name }) => name === json.$class) ??
    classes.find(({ fields }) => keys.every((key) => fields.includes(key)));
  return known ? (Object.create(known.type.prototype as object) as JsonObject) : {};
}

export function define(object: object, key: string, value: unknown): void {
  if (key !== '__proto__') (object as JsonObject)[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}
