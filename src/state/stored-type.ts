import { types } from 'node:util';
import { lineage } from '../core/marks';
import type { ObjectNode, TypeNode, TypeTree } from '../core/metadata';
import { type Class, isObject } from '../core/types';
import type { KnownClass } from './codec';

const MAX_PATH_STEPS = 8;

/** The part of a stored value that does not fit its type. */
export interface Misfit {
  readonly path: readonly (string | number)[];
  readonly expected: string;
}

/** Such as `tasks.0.title should be a string`. It quotes none of the value, which is a user's data. */
export function describeMisfit(name: string, { path, expected }: Misfit): string {
  return `${[name, ...path.slice(0, MAX_PATH_STEPS)].join('.')} should be ${expected}`;
}

/**
 * Checks a decoded value against the type of its `@Persist` field. Extra properties are allowed, and so is `undefined`
 * in the place of an item, since the build step leaves it out of types. Limits such as `@minimum` are not checked.
 * @param onlyRenames A missing field counts only if its object has a property that the type lacks, as after a rename.
 */
export function findMisfit(
  tree: TypeTree,
  classes: readonly KnownClass[],
  root: unknown,
  onlyRenames = false,
): Misfit | undefined {
  const expect = (holds: boolean, expected: string): Misfit | undefined => (holds ? undefined : { path: [], expected });

  function checkAt(key: string | number, node: TypeNode | undefined, value: unknown): Misfit | undefined {
    const misfit = node && check(node, value);
    return misfit && { ...misfit, path: [key, ...misfit.path] };
  }

  function checkItems(items: Iterable<unknown>, typeAt: (index: number) => TypeNode | undefined): Misfit | undefined {
    let index = 0;
    for (const item of items) {
      const misfit = checkAt(index, typeAt(index++), item);
      if (misfit) return misfit;
    }
    return undefined;
  }

  function checkObject(node: ObjectNode, value: Record<string, unknown>): Misfit | undefined {
    const type = node.class?.();
    if (type && !(value instanceof type) && !membersOf(type, classes).every((name) => name in value))
      return expect(false, `a ${node.className ?? type.name}`);
    const others = (): string[] => Object.keys(value).filter((key) => !node.fields.some(({ name }) => name === key));
    for (const { name, type: fieldType, optional } of node.fields) {
      const misfit = Object.hasOwn(value, name) ? checkAt(name, fieldType, value[name]) : undefined;
      if (misfit) return misfit;
      if (name in value) continue;
      // An instance is stored with all its fields. A plain object is stored without those that are undefined.
      const isRequired = !optional && fieldType.kind !== 'unknown';
      const isMissing = onlyRenames ? (isRequired || type) && others().length > 0 : isRequired;
      if (isMissing) return { path: [name], expected: 'present' };
    }
    return (
      node.rest &&
      checkItems(
        others().map((key) => value[key]),
        () => node.rest,
      )
    );
  }

  function check(node: TypeNode, value: unknown): Misfit | undefined {
    if (value === undefined || (value === null && tree.allowsNull)) return undefined;
    switch (node.kind) {
      case 'ref':
        return check(tree.definitions![node.name]!, value);
      case 'union': {
        let nearest: Misfit | undefined;
        for (const option of node.options) {
          const misfit = check(option, value);
          if (!misfit) return undefined;
          if (misfit.path.length > (nearest?.path.length ?? 0)) nearest = misfit;
        }
        return nearest ?? expect(false, 'a member of its union');
      }
      case 'object': {
        const isRecord = isObject(value) && !(Array.isArray(value) || types.isMap(value) || types.isSet(value));
        return expect(isRecord, 'an object') ?? checkObject(node, value as Record<string, unknown>);
      }
      case 'array':
        return Array.isArray(value) ? checkItems(value, () => node.items) : expect(false, 'an array');
      case 'tuple':
        if (!Array.isArray(value) || value.length < node.required) return expect(false, 'a tuple');
        return checkItems(value, (index) => node.items[index] ?? node.rest);
      case 'set':
        return types.isSet(value) ? checkItems(value, () => node.items) : expect(false, 'a Set');
      case 'map':
        if (!types.isMap(value)) return expect(false, 'a Map');
        return checkItems(value.keys(), () => node.keys) ?? checkItems(value.values(), () => node.values);
      case 'literal':
        return expect(value === node.value, JSON.stringify(node.value));
      case 'null':
        return expect(value === null, 'null');
      case 'date':
        return expect(types.isDate(value), 'a Date');
      case 'integer':
        return expect(typeof value === 'number', 'a number');
      case 'string':
      case 'number':
      case 'boolean':
      case 'bigint':
        return expect(typeof value === node.kind, `a ${node.kind}`);
      default:
        return undefined;
    }
  }

  return check(tree.type, root);
}

/** What a plain object must have to stand for an instance: the methods, the getters and the fields with defaults. */
function membersOf(type: Class, classes: readonly KnownClass[]): string[] {
  const defaults = classes.find((known) => known.type === type)?.defaults() ?? {};
  return [
    ...lineage(type).flatMap(({ prototype }) => Object.getOwnPropertyNames(prototype)),
    ...Object.keys(defaults).filter((name) => defaults[name] !== undefined),
  ];
}
