import { types } from 'node:util';
import { ToolError, ToolhandError } from '../core/errors';
import { memo } from '../core/memo';
import type { Class } from '../core/types';
import { isRecord, MAX_DEPTH } from './parse';
import { formatPath } from './problems';
import { exposedOf, type Marks, marksOf, TO_PLAIN } from './classes/transformer';

type Data = Record<string, unknown>;

/** class-transformer's marks on one class, looked up once for each property. */
interface View {
  readonly exposed: readonly string[];
  marksFor(property: string): Marks;
}

const MAX_KEPT_MARKS = 1000;

const viewOf = memo((target: Class): View => {
  const known = new Map<string, Marks>();
  const marksFor = (property: string): Marks => {
    let marks = known.get(property);
    if (marks) return marks;
    marks = marksOf(target, property, TO_PLAIN);
    if (known.size < MAX_KEPT_MARKS) known.set(property, marks);
    return marks;
  };
  return { exposed: [...new Set(exposedOf(target))], marksFor };
});

/** A value as compact JSON that keeps its content and hides what its classes exclude. Throws if it cannot. */
export function serialize(value: unknown): string {
  const converter = new Converter();
  if (typeof value === 'function' || typeof value === 'symbol')
    converter.refuse(`is a ${typeof value}. Return data instead`);
  return JSON.stringify(converter.convert(value) ?? null);
}

/** Prepares values for `JSON.stringify`. Plain data is not copied. */
class Converter {
  private readonly path: (string | number)[] = [];
  private readonly ancestors: object[] = [];

  refuse(reason: string, path = this.path): never {
    throw new ToolhandError(`The value at ${formatPath(['result', ...path])} ${reason}.`);
  }

  /** @param declared The class that `@Type` gives to the value, which may itself be a plain row. */
  convert(value: unknown, declared?: Class): unknown {
    if (typeof value !== 'object') {
      if (typeof value === 'number') return Number.isFinite(value) ? value : String(value);
      return typeof value === 'bigint' ? String(value) : typeof value === 'function' ? undefined : value;
    }
    if (value === null) return null;
    if (this.ancestors.includes(value)) this.refuse('contains itself. Leave that property out, or mark it @Exclude()');
    if (this.ancestors.push(value) > MAX_DEPTH)
      this.refuse(`is nested over ${MAX_DEPTH} levels deep`, this.path.slice(0, 3));
    const result = Array.isArray(value)
      ? this.convertArray(value, declared)
      : this.convertObject(value as Data, declared);
    this.ancestors.pop();
    return result;
  }

  private at(key: string | number, value: unknown, declared?: Class): unknown {
    if (typeof value === 'string') return value;
    this.path.push(key);
    const result = this.convert(value, declared);
    this.path.pop();
    return result;
  }

  private convertArray(items: readonly unknown[], declared?: Class): unknown {
    let copy: unknown[] | undefined;
    for (let index = 0; index < items.length; index++) {
      const item = this.at(index, items[index], declared);
      if (item !== items[index]) (copy ??= [...items])[index] = item;
    }
    return copy ?? items;
  }

  private convertObject(data: Data, declared?: Class): unknown {
    const prototype = Object.getPrototypeOf(data) as { constructor: Class } | null;
    // Another realm, such as a jest test, has an `Object.prototype` of its own.
    const plain = prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
    if (!plain) return this.convertBuiltIn(data, declared) ?? this.convertInstance(data, prototype.constructor);
    if (declared) return this.convertInstance(data, declared);
    return typeof data.toJSON === 'function' ? this.convert((data.toJSON as () => unknown)()) : this.convertPlain(data);
  }

  private convertPlain(data: Data, declared?: Class): Data {
    let copy: Data | undefined;
    for (const key of Object.keys(data)) {
      const given = data[key];
      const item = this.at(key, given, declared);
      if (item !== given) (copy ??= { ...data })[key] = item;
    }
    return copy ?? data;
  }

  private convertBuiltIn(value: object, declared?: Class): unknown {
    if (types.isDate(value))
      return Number.isNaN(value.getTime()) ? this.refuse('is an invalid Date') : value.toISOString();
    if (types.isSet(value)) return this.convertArray([...value], declared);
    if (types.isMap(value)) {
      if (![...value.keys()].every((key) => typeof key === 'string')) return this.convertArray([...value], declared);
      return this.convertPlain(Object.fromEntries(value as Map<string, unknown>), declared);
    }
    if (types.isAnyArrayBuffer(value)) return Buffer.from(value).toString('base64');
    if (types.isUint8Array(value)) return Buffer.from(value).toString('base64');
    if (types.isTypedArray(value)) return this.convertArray([...value]);
    if (types.isRegExp(value)) return String(value);
    if (types.isBoxedPrimitive(value)) return this.convert(value.valueOf());
    // As with an error that is thrown, only a ToolError's message is meant for the model.
    if (types.isNativeError(value))
      return value instanceof ToolError ? { name: value.name, message: value.message } : { name: value.name };
    return undefined;
  }

  private convertInstance(instance: Data, target: Class): unknown {
    const view = viewOf(target);
    if (typeof instance.toJSON === 'function') {
      const json: unknown = (instance.toJSON as () => unknown)();
      if (json !== instance) return this.convert(isRecord(json) ? withoutHidden(json, view) : json);
    }
    const own = Object.keys(instance);
    if (typeof instance.then === 'function') this.refuse('is a promise. Await it');
    if (
      Symbol.asyncIterator in instance ||
      (own.length + view.exposed.length === 0 && (Symbol.toStringTag in instance || Symbol.iterator in instance))
    ) {
      this.refuse(`is a ${target.name || 'generator'}, which has no JSON form. Return its content instead`);
    }
    const result: Data = {};
    for (const property of view.exposed.length > 0 ? new Set([...own, ...view.exposed]) : own) {
      const { hidden, key, transform, type } = view.marksFor(property);
      if (hidden || key === '__proto__') continue;
      let value = instance[property];
      if (typeof value === 'function' && view.exposed.includes(property)) value = value.call(instance);
      if (transform && value !== undefined) value = transform(value, instance);
      const item = this.at(key, value, type?.(instance) as Class | undefined);
      if (item !== undefined) result[key] = item;
    }
    return result;
  }
}

/** A class's own `toJSON` decides its form, but does not bring back a field that the class excludes. */
function withoutHidden(json: Data, view: View): Data {
  const renamed = view.exposed.map((property) => view.marksFor(property)).filter(({ hidden }) => !hidden);
  const hidden = Object.keys(json).filter(
    (name) => view.marksFor(name).hidden && !renamed.some(({ key }) => key === name),
  );
  return hidden.length === 0
    ? json
    : Object.fromEntries(Object.entries(json).filter(([name]) => !hidden.includes(name)));
}
