import { types } from 'node:util';
import { StateError } from '../core/errors';
import { type Class, isPlainObject } from '../core/types';

/*
 * State is stored as JSON. A value that JSON lacks becomes an object with one tag: $date, $bigint, $map, $set or
 * $undefined. The app's own keys that start with $ are escaped with a second $.
 * An instance is stored as $class and all of its fields, so a missing field is one that was added to the class later.
 */

const MAX_DEPTH = 200;
const MAX_CHARACTERS = 64 * 2 ** 20;
const TAGS = ['$date', '$bigint', '$map', '$set', '$undefined'];

/** A class that a `@Persist` field's type mentions. */
export interface KnownClass {
  readonly name: string;
  readonly type: Class;
  readonly fields: readonly string[];
  /** The values that a new instance's fields have. */
  defaults(): Readonly<Record<string, unknown>>;
}

/** The stored class name of each instance that was decoded without its class, so that saving it keeps the name. */
const unknownClasses = new WeakMap<object, string>();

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

  if (isPlainObject(value)) {
    const name = unknownClasses.get(value);
    const json = objectToJson(value, classes, depth);
    return name === undefined ? json : instanceToJson(name, json, []);
  }
  if (types.isMap(value)) return { $map: arrayToJson([...value], classes, depth) };
  if (types.isSet(value)) return { $set: arrayToJson([...value], classes, depth) };
  if (types.isDate(value)) {
    if (Number.isNaN(value.getTime())) throw new Unstorable('an invalid Date');
    return { $date: value.toISOString() };
  }
  const known = classes.find(({ type }) => type.prototype === Object.getPrototypeOf(value));
  if (!known) throw new Unstorable(`an instance of ${value.constructor.name}, which no @Persist type declares there`);
  return instanceToJson(known.name, objectToJson(value as JsonObject, classes, depth), missingFrom(value, known));
}

function instanceToJson(name: string, fields: JsonObject, missing: readonly string[]): JsonObject {
  const json: JsonObject = { $class: name, ...fields };
  for (const key of missing) define(json, escape(key), undefined);
  for (const key in json) if (json[key] === undefined) define(json, key, { $undefined: true });
  return json;
}

function missingFrom(instance: object, { fields }: KnownClass): string[] {
  return fields.filter((field) => !(field in instance));
}

function escape(key: string): string {
  return key[0] === '$' ? `$${key}` : key;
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
    const name = escape(key);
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

  const known = '$class' in json ? storedClassOf(json, classes) : undefined;
  // No constructor runs, as in any copy of an object.
  const object = known ? (Object.create(known.type.prototype as object) as JsonObject) : {};
  if (!known && '$class' in json) unknownClasses.set(object, json.$class as string);
  for (const [key, value] of Object.entries(json)) {
    if (key !== '$class') define(object, key[0] === '$' ? key.slice(1) : key, fromJson(value, classes));
  }
  const added = known && missingFrom(object, known);
  if (added?.length) {
    const defaults = known!.defaults();
    for (const field of added) if (defaults[field] !== undefined) define(object, field, defaults[field]);
  }
  return object;
}

/** Finds a stored instance's class by its name, or by its fields if the class has been renamed. */
function storedClassOf(json: JsonObject, classes: readonly KnownClass[]): KnownClass | undefined {
  const keys = Object.keys(json).filter((key) => key !== '$class');
  return (
    classes.find(({ name }) => name === json.$class) ??
    classes.find(({ fields }) => keys.every((key) => fields.includes(key)))
  );
}

export function define(object: object, key: string, value: unknown): void {
  if (key !== '__proto__') (object as JsonObject)[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}
