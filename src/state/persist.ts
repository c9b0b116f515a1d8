import { ConfigError } from '../core/errors';
import { classOf, lineage, Mark } from '../core/marks';
import { memo } from '../core/memo';
import type { Field, TypeNode, TypeTree } from '../core/metadata';
import { checkLegacyDecorator, checkOptions } from '../core/options';
import { requireStamp, stampOf } from '../core/stamp';
import { type Class, isObject } from '../core/types';
import { checkName } from '../log/names';
import { define, type KnownClass } from './codec';

export type PersistScope = 'session' | 'user' | 'app';

export interface PersistedField extends Pick<PersistOptions, 'upgrade'> {
  readonly name: string;
  /** The state key that holds it. */
  readonly key: string;
  readonly type?: TypeTree;
  readonly classes: readonly KnownClass[];
  /** Adds to a stored object the required properties that it lacks, taking them from the field's initial value. */
  readonly complete?: (stored: unknown, initial: unknown) => void;
}

export interface PersistOptions {
  /** The name that the field is stored under, by default its own. Give the old one when you rename a field. */
  readonly name?: string;
  /** Converts a stored value that no longer fits the field's type. Declare the old type on its parameter. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- Only the app knows what earlier versions stored.
  readonly upgrade?: (stored: any) => unknown;
}

/** The state key of each field. */
const persisted = new Mark<Readonly<Record<string, string>>>('toolhand:persist');
const upgrades = new Mark<Readonly<Record<string, PersistOptions['upgrade']>>>('toolhand:upgrade');

/** Keeps a context field in the store: for the session, for the user in every session, or for the whole app. */
export function Persist(
  scope: PersistScope = 'session',
  options: PersistOptions = {},
): (target: object, field: string) => void {
  if (!['session', 'user', 'app'].includes(scope) || !isObject(options)) {
    throw new ConfigError(
      `Write @Persist(), @Persist('user') or @Persist('app'), or with a stored name @Persist('session', { name }).`,
    );
  }
  checkOptions('@Persist', options, ['name', 'upgrade']);
  if (options.upgrade !== undefined && typeof options.upgrade !== 'function')
    throw new ConfigError('upgrade of @Persist must be a function from the stored value to the new one.');
  return (target, field) => {
    checkLegacyDecorator('Persist', field);
    if (typeof target === 'function')
      throw new ConfigError(`@Persist is on the static ${field}. Use an instance field.`);
    const { name = field, upgrade } = options;
    const key = scope === 'session' ? name : `${scope}:${name}`;
    for (const text of [name, key]) checkName(text, `The stored name of ${field}`);
    if (/^(user|app|temp):/.test(name)) {
      throw new ConfigError(`The stored name of ${field} is ${name}. Leave out the prefix, which the scope gives.`);
    }
    const owner = classOf(target);
    persisted.set(owner, { ...persisted.own(owner), [field]: key });
    upgrades.set(owner, { ...upgrades.own(owner), [field]: upgrade });
  };
}

/** The `@Persist` fields of a context class, inherited ones too. */
const fieldsOfClass = memo((type: Class): readonly PersistedField[] => {
  const keys = Object.entries(Object.assign({}, ...persisted.all(type)) as Record<string, string>);
  return keys.map(([name, key]) => {
    const [first] = keys.find(([, other]) => other === key)!;
    if (first !== name)
      throw new ConfigError(`${type.name}.${first} and .${name} are both stored as ${key}. Rename one.`);
    requireStamp(lineage(type).find((ancestor) => persisted.own(ancestor)?.[name])!);
    const tree = lineage(type)
      .map((ancestor) => stampOf(ancestor)?.persisted?.[name])
      .find(Boolean);
    const upgrade = upgrades.all(type).findLast((own) => Object.hasOwn(own, name))?.[name];
    return {
      name,
      key,
      upgrade,
      type: tree,
      classes: tree ? classesIn(tree) : [],
      complete: tree && completerOf(tree),
    };
  });
});

/** @param declared The agent's context class. Its fields apply if the app passes a plain object of the same shape. */
export function persistedFields(context: unknown, declared?: Class): readonly PersistedField[] {
  if (typeof context !== 'object' || context === null) return [];
  const own = typeof context.constructor === 'function' ? fieldsOfClass(classOf(context)) : [];
  return own.length || !declared ? own : fieldsOfClass(declared);
}

function classesIn({ type, definitions = {} }: TypeTree): KnownClass[] {
  return [type, ...Object.values(definitions)].flatMap(function visit(node: TypeNode): KnownClass[] {
    const below = childTypesOf(node).flatMap(visit);
    if (node.kind !== 'object' || !node.class) return below;
    const type = node.class();
    const fields = node.fields.map(({ name }) => name);
    return [
      { type, name: node.className ?? type.name, fields, defaults: () => defaultsOf(type, node.fields) },
      ...below,
    ];
  });
}

/** Runs the initialisers by making an instance. If the constructor throws, only constant defaults are known. */
function defaultsOf(type: Class, fields: readonly Field[]): Record<string, unknown> {
  try {
    const instance = new (type as new () => Record<string, unknown>)();
    // The constructor got no arguments, so a field that it computes from them has no real default.
    const given = fields.filter(({ name, optional }) => (optional || !type.length) && !Number.isNaN(instance[name]));
    return Object.fromEntries(given.map(({ name }) => [name, instance[name]]));
  } catch {
    return Object.fromEntries(fields.map((field) => [field.name, structuredClone(field.default)]));
  }
}

function completerOf({ type, definitions = {} }: TypeTree): PersistedField['complete'] {
  const fieldsOf = (node: TypeNode): readonly Field[] =>
    node.kind === 'ref' ? fieldsOf(definitions[node.name]!) : node.kind === 'object' ? node.fields : [];
  const complete = (node: TypeNode, stored: unknown, initial: unknown): void => {
    if (!isObject(stored) || !isObject(initial)) return;
    for (const { name, type, optional } of fieldsOf(node)) {
      const [value, first] = [stored, initial].map((object): unknown => Reflect.get(object, name));
      if (value !== undefined) complete(type, value, first);
      else if (!optional && first !== undefined) define(stored, name, first);
    }
  };
  return fieldsOf(type).length ? (stored, initial) => complete(type, stored, initial) : undefined;
}

function childTypesOf(node: TypeNode): readonly TypeNode[] {
  const rest = 'rest' in node && node.rest ? [node.rest] : [];
  if (node.kind === 'object') return [...node.fields.map(({ type }) => type), ...rest];
  if (node.kind === 'tuple') return [...node.items, ...rest];
  if (node.kind === 'map') return [node.keys, node.values];
  if (node.kind === 'union') return node.options;
  return 'items' in node ? [node.items] : [];
}
