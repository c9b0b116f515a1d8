import { ConfigError } from '../core/errors';
import { classOf, lineage, Mark } from '../core/marks';
import { memo } from '../core/memo';
import type { TypeNode, TypeTree } from '../core/metadata';
import { requireStamp, stampOf } from '../core/stamp';
import type { Class } from '../core/types';
import type { KnownClass } from './codec';

export type PersistScope = 'session' | 'user' | 'app';

export interface PersistedField {
  readonly name: string;
  /** The state key that holds it. */
  readonly key: string;
  readonly classes: readonly KnownClass[];
}

const persisted = new Mark<Readonly<Record<string, PersistScope>>>('toolhand:persist');

/** Keeps a context field in the store: for the session, for the user in every session, or for the whole app. */
export function Persist(scope: PersistScope = 'session'): (target: object, field: string) => void {
  if (!['session', 'user', 'app'].includes(scope)) {
    throw new ConfigError(`Write @Persist(), @Persist('user') or @Persist('app').`);
  }
  return (target, field) => {
    if (typeof target === 'function')
      throw new ConfigError(`@Persist is on the static ${field}. Use an instance field.`);
    const owner = classOf(target);
    persisted.set(owner, { ...persisted.own(owner), [field]: scope });
  };
}

const fieldsOfClass = memo((type: Class): PersistedField[] => {
  const scopes = Object.assign({}, ...persisted.all(type)) as Record<string, PersistScope>;
  return Object.entries(scopes).map(([name, scope]) => {
    requireStamp(lineage(type).find((ancestor) => persisted.own(ancestor)?.[name])!);
    const tree = lineage(type)
      .map((ancestor) => stampOf(ancestor)?.persisted?.[name])
      .find(Boolean);
    return { name, key: scope === 'session' ? name : `${scope}:${name}`, classes: tree ? classesIn(tree) : [] };
  });
});

/** @param declared The context's declared class. TypeScript lets any object of the same shape stand for an instance. */
export function persistedFields(context: unknown, declared?: Class): readonly PersistedField[] {
  if (typeof context !== 'object' || context === null) return [];
  const own = typeof context.constructor === 'function' ? fieldsOfClass(classOf(context)) : [];
  return own.length || !declared ? own : fieldsOfClass(declared);
}

function classesIn({ type, definitions = {} }: TypeTree): KnownClass[] {
  return [type, ...Object.values(definitions)].flatMap(function visit(node: TypeNode): KnownClass[] {
    const below = childrenOf(node).flatMap(visit);
    if (node.kind !== 'object' || !node.class) return below;
    const type = node.class();
    return [{ type, name: node.className ?? type.name, fields: node.fields.map(({ name }) => name) }, ...below];
  });
}

function childrenOf(node: TypeNode): readonly TypeNode[] {
  const rest = 'rest' in node && node.rest ? [node.rest] : [];
  if (node.kind === 'object') return [...node.fields.map(({ type }) => type), ...rest];
  if (node.kind === 'tuple') return [...node.items, ...rest];
  if (node.kind === 'map') return [node.keys, node.values];
  if (node.kind === 'union') return node.options;
  return 'items' in node ? [node.items] : [];
}
