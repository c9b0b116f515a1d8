import { ConfigError } from './errors';
import type { Definitions, Field, Stamp, ToolStamp, TypeNode } from './metadata';

/**
 * Merges a base class's stamp into a subclass's. The build step omits what a class inherits unchanged, and writes
 * `null` for a class reference that only the base's file can resolve.
 */
export function inherit(own: Stamp, base: Partial<Stamp>, isSameMethod: (name: string) => boolean): Stamp {
  const tools = new Map(Object.entries(base.tools ?? {}));
  const templates = new Map(Object.entries(base.templates ?? {}));
  const mine = new Map(Object.entries({ ...own.tools, ...own.candidates, ...own.templates }));
  for (const [name, tool] of mine) {
    const inherited = tools.get(name) ?? templates.get(name);
    if (!inherited && Object.hasOwn(own.candidates ?? {}, name)) continue;
    if (typeof tool === 'string') throw new ConfigError(tool);
    if (inherited) inheritTool(tool!, inherited, isSameMethod(name));
    checkClasses(tool, `${own.name}.${name}`);
    const isOpen = Object.hasOwn(own.templates ?? {}, name);
    (isOpen ? tools : templates).delete(name);
    (isOpen ? templates : tools).set(name, tool!);
  }
  for (const [name, { type, definitions }] of Object.entries(own.persisted ?? {})) {
    const inherited = base.persisted?.[name];
    if (inherited) overlay(definitions, inherited.definitions).type(type, inherited.type);
    checkClasses([type, definitions], `${own.name}.${name}`);
  }
  own.dependencies?.forEach((dependency, index) => {
    const inherited = base.dependencies?.[index];
    if (dependency.class === null) Object.assign(dependency, { class: inherited?.class });
  });
  return {
    ...own,
    tools: Object.fromEntries(tools),
    templates: Object.fromEntries(templates),
    persisted: { ...base.persisted, ...own.persisted },
  };
}

/** @param isSameMethod Defaults are applied by the method's own code, so an override does not inherit them. */
function inheritTool(tool: ToolStamp, base: ToolStamp, isSameMethod: boolean): void {
  const { field } = overlay(tool.definitions, base.definitions);
  const inherited = base.parameters.filter(Boolean);
  fill(tool, base, ['description', 'examples', 'groups']);
  tool.parameters.filter(Boolean).forEach((parameter, index) => {
    const isRenamed = !tool.parameters.some((one) => one?.name === inherited[index]?.name);
    const match = inherited.find((one) => one!.name === parameter!.name) ?? (isRenamed ? inherited[index] : undefined);
    if (match && isSameMethod) Object.assign(parameter!, { name: match.name });
    if (match) field(parameter!, match, isSameMethod);
  });
}

interface Overlay {
  type(own: TypeNode | undefined, base: TypeNode | undefined, withDefaults?: boolean): void;
  field(own: Field, base: Field, withDefaults: boolean): void;
}

/** The keys that may hold such a `null`. */
const REFERENCES = ['class', 'owner', 'schema', 'helper', 'decode'];
const STRUCTURE =
  'kind value items required rest options fields keys values class className sent name side isReshaped'.split(' ');

/**
 * Walks a subclass's type and its base's together, and copies missing descriptions, limits and classes from the base.
 */
function overlay(ownDefinitions: Definitions = {}, baseDefinitions: Definitions = {}): Overlay {
  const visited = new Map<TypeNode, Set<TypeNode>>();
  const optionsOf = (node: TypeNode | undefined, definitions: Definitions): TypeNode[] => {
    if (node?.kind === 'ref') return optionsOf(definitions[node.name], definitions);
    return node?.kind === 'union' ? node.options.flatMap((one) => optionsOf(one, definitions)) : node ? [node] : [];
  };
  const field: Overlay['field'] = (own, base, withDefaults) => {
    fill(
      own,
      base,
      withDefaults
        ? ['description', 'optional', 'default', 'computed', 'bindings', 'filled', 'stated']
        : ['description'],
    );
    fillReferences(own, base);
    type(own.type, base.type, withDefaults);
  };
  const type: Overlay['type'] = (ownType, baseType, withDefaults = false) => {
    const bases = optionsOf(baseType, baseDefinitions);
    for (const own of optionsOf(ownType, ownDefinitions)) {
      const base = bases.find((one) => isAlike(own, one)) ?? bases.find((one) => one.kind === 'unknown');
      if (!base || visited.get(own)?.has(base)) continue;
      visited.set(own, (visited.get(own) ?? new Set()).add(base));
      fill(
        own,
        base,
        Object.keys(base).filter((key) => !STRUCTURE.includes(key) && !REFERENCES.includes(key)),
      );
      fillReferences(own, base);
      if (own.kind === 'object' && base.kind === 'object') {
        const fields = new Map(base.fields.map((one) => [one.name, one]));
        for (const one of own.fields)
          if (fields.has(one.name)) field(one, fields.get(one.name)!, withDefaults || !!own.className);
      }
      const parts = partsOf(base);
      partsOf(own).forEach((part, index) => type(part, parts[index], withDefaults));
    }
  };
  return { type, field };
}

/** Whether two alternatives are of one kind and class, and no literal field tells them apart. */
function isAlike(own: TypeNode, base: TypeNode): boolean {
  const family = ({ kind }: TypeNode): string => (kind === 'integer' ? 'number' : kind);
  if (own.kind === 'schema' && base.kind === 'schema') return own.name === base.name;
  if (own.kind !== 'object' || base.kind !== 'object') return family(own) === family(base);
  const clashes = ({ name, type }: Field): boolean =>
    type.kind === 'literal' &&
    base.fields.some((one) => one.name === name && 'value' in one.type && one.type.value !== type.value);
  return own.className === base.className && !own.fields.some(clashes);
}

function partsOf(node: TypeNode): (TypeNode | undefined)[] {
  if (node.kind === 'schema') return [];
  const { rest, keys, values, sent, items } = node as Partial<
    Record<'rest' | 'keys' | 'values' | 'sent' | 'items', TypeNode>
  >;
  return [rest, keys, values, sent, items].flat();
}

function fill(own: object, base: object, keys: readonly string[]): void {
  for (const key of keys) if (key in base && !(key in own)) Reflect.set(own, key, Reflect.get(base, key));
}

function fillReferences(own: object, base: object): void {
  for (const key of REFERENCES) {
    if (Reflect.get(own, key) === null) Reflect.set(own, key, Reflect.get(base, key) ?? null);
  }
}

function checkClasses(value: unknown, place: string): void {
  if (typeof value !== 'object' || !value) return;
  for (const [key, part] of Object.entries(value)) {
    if (part === null && REFERENCES.includes(key)) {
      const { className, name } = value as { className?: string; name?: string };
      throw new ConfigError(
        `${place} needs ${className ?? (key === 'schema' ? name : 'a class')}, which its file does not export. Export it.`,
      );
    }
    if (key !== 'default' && key !== 'stated') checkClasses(part, place);
  }
}
