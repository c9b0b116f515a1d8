import type { JsonSchema } from '../core/types';

/** Prints JSON Schemas as TypeScript types. What a schema refers to with `$ref` becomes a named type. */
export class TypePrinter {
  /** The text of each named type. */
  private readonly named = new Map<string, string>();

  /** @param taken Names that the surrounding file uses. */
  constructor(private readonly taken: readonly string[] = []) {}

  /** The named types that the printed ones need. */
  get declarations(): string[] {
    return [...this.named].map(([name, text]) => `type ${name} = ${text};`);
  }

  /**
   * @param prefix Begins the names of the types that this schema refers to.
   * @param root The schema that `$ref` paths start from, if `schema` is only a part of it.
   */
  print(schema: JsonSchema, prefix = '', root = schema): string {
    const names = new Map<string, string>();
    const nameOf = (ref: string): string => {
      if (names.has(ref)) return names.get(ref)!;
      const name = this.freeName(`${prefix} ${ref === '#' ? 'Value' : ref.split('/').at(-1)}`);
      names.set(ref, name);
      // The name is reserved first, since the type may refer to itself.
      this.named.set(name, '');
      this.named.set(name, unionText(alternativesOf(referredTo(root, ref), nameOf)));
      return name;
    };
    return unionText(alternativesOf(schema, nameOf));
  }

  private freeName(words: string): string {
    const stem = typeName(words);
    let name = stem;
    for (let count = 2; this.named.has(name) || this.taken.includes(name); count++) name = stem + count;
    return name;
  }
}

/** The part of a schema at a path such as `#/$defs/Line`. */
export function referredTo(root: JsonSchema, ref: string): JsonSchema | undefined {
  const keys = ref.split('/').map((key) => decodeURIComponent(key).replaceAll('~1', '/').replaceAll('~0', '~'));
  return keys.slice(1).reduce<JsonSchema | undefined>((part, key) => part?.[key] as JsonSchema | undefined, root);
}

/** Any text as an identifier in PascalCase. */
export function typeName(words: string): string {
  const name = words.replace(/(?:^|\P{ID_Continue})+(\p{ID_Continue}?)/gu, (_, first: string) => first.toUpperCase());
  return /^\p{ID_Start}/u.test(name) ? name : `_${name}`;
}

/** Sorted, because the compiler's own order depends on which files it happened to read first. */
export function unionText(alternatives: readonly string[]): string {
  if (alternatives.includes('unknown')) return 'unknown';
  const sorted = [...new Set(alternatives)].sort().sort((a, b) => Number(a === 'null') - Number(b === 'null'));
  return sorted.join(' | ') || 'never';
}

export interface Member {
  readonly name: string;
  readonly type: string;
  readonly isOptional?: boolean;
  readonly description?: string;
}

/** An object type with a member on each line. */
export function objectText(members: readonly Member[], indexType?: string): string {
  const lines = members.flatMap(({ name, type, isOptional, description }) => {
    const key = /^[a-z_$][\w$]*$/i.test(name) ? name : JSON.stringify(name);
    const comment = description ? [`/** ${description.replace(/\s+/g, ' ').replaceAll('*/', '*\\/')} */`] : [];
    return [...comment, `${key}${isOptional ? '?' : ''}: ${type};`];
  });
  if (!lines.length) return `{ [key: string]: ${indexType ?? 'never'} }`;
  if (indexType) lines.push(`[key: string]: ${indexType};`);
  return `{\n  ${lines.join('\n').replaceAll('\n', '\n  ')}\n}`;
}

type Namer = (ref: string) => string;

function alternativesOf(given: unknown, nameOf: Namer): string[] {
  if (typeof given !== 'object' || !given) return given === false ? [] : ['unknown'];
  const schema = given as JsonSchema;
  const { $ref, type, allOf, anyOf = schema.oneOf } = schema;
  const inner = (part: unknown): string[] => alternativesOf(part, nameOf);
  if (typeof $ref === 'string') return [nameOf($ref)];
  if ('const' in schema) return [JSON.stringify(schema.const)];
  if (Array.isArray(schema.enum)) return schema.enum.map((value) => JSON.stringify(value));
  if (Array.isArray(type)) return type.flatMap((one: unknown) => inner({ ...schema, type: one }));
  if (type === 'object' && (schema.properties || !anyOf)) return [objectOf(schema, inner)];
  if (Array.isArray(anyOf)) return anyOf.flatMap(inner);
  if (Array.isArray(allOf)) return [allOf.map((part) => grouped(inner(part))).join(' & ')];
  if (type === 'array') return [arrayOf(schema, inner)];
  if (type === 'integer') return ['number'];
  if (type === 'string' || type === 'number' || type === 'boolean' || type === 'null') return [type];
  return JSON.stringify(schema.not) === '{}' ? [] : ['unknown'];
}

function grouped(alternatives: readonly string[]): string {
  const text = unionText(alternatives);
  return alternatives.length > 1 || text.includes(' & ') ? `(${text})` : text;
}

function arrayOf(
  { items, prefixItems, minItems = 0, maxItems }: JsonSchema,
  inner: (part: unknown) => string[],
): string {
  const list = (): string => `${grouped(inner(items))}[]`;
  if (!Array.isArray(prefixItems)) return list();
  const fixed = prefixItems.map((item, index) => grouped(inner(item)) + (index < Number(minItems) ? '' : '?'));
  const isClosed = items === false || Number(maxItems) <= fixed.length;
  return `[${(isClosed ? fixed : [...fixed, `...${list()}`]).join(', ')}]`;
}

function objectOf(schema: JsonSchema, inner: (part: unknown) => string[]): string {
  const { properties, required = [], additionalProperties: rest = !properties } = schema;
  const members = Object.entries((properties ?? {}) as Record<string, JsonSchema>).map(([name, field]) => ({
    name,
    type: unionText(inner(field)),
    isOptional: !(required as string[]).includes(name),
    description: field.description as string | undefined,
  }));
  if (!rest) return objectText(members);
  // TypeScript wants an index signature to cover the named members too.
  const named = members.flatMap(({ type, isOptional }) => (isOptional ? [type, 'undefined'] : type));
  return objectText(members, unionText([...inner(rest), ...named]));
}
