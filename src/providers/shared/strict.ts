import type { JsonSchema } from '../../core/types';
import { isRecord } from '../../schema/parse';
import { resolve } from '../../schema/subschemas';
import { describe, keptKeywords } from './strict-keywords';
import { withinLimits } from './strict-limits';
import type { Fields } from './types';

/** Strict mode lacks these keywords. They decide which values or fields are allowed, so they cannot move to the description. */
const STRUCTURAL = ['allOf', 'if', 'patternProperties', 'dependentSchemas', 'dependencies', '$dynamicRef'];

/** A guard on recursion. It is well above strict mode's 10 levels, since unions and references count here too. */
const MAX_NESTING = 100;

/** A limit on inlining references, which could otherwise grow a schema exponentially. No valid schema comes near it. */
const MAX_SUBSCHEMAS = 50_000;

/** Thrown when a schema has no strict form, and caught in this file. */
class Inexpressible extends Error {}

/**
 * The form of a schema that OpenAI's strict mode takes, or `undefined` if there is none with the same meaning.
 * Every field becomes required, and an optional one admits `null`, which the decoder reads as absent.
 */
export function strictSchema(schema: JsonSchema): JsonSchema | undefined {
  try {
    const strict = new StrictConverter(schema).result();
    return withinLimits(strict) ? strict : undefined;
  } catch (error) {
    if (error instanceof Inexpressible) return undefined;
    throw error;
  }
}

/** Gives up on strict mode unless the condition holds. */
function need(condition: unknown): asserts condition {
  if (!condition) throw new Inexpressible();
}

class StrictConverter {
  /** How often each reference occurs. One that occurs once is written in place. */
  private readonly uses = new Map<unknown, number>();
  private readonly references = new Map<unknown, string>([['#', '#']]);
  private readonly definitions = new Map<string, Fields | undefined>();
  private nesting = 0;
  private subschemas = 0;

  constructor(private readonly root: JsonSchema) {
    JSON.stringify(root, (key, value: unknown) => {
      if (key === '$ref') this.uses.set(value, (this.uses.get(value) ?? 0) + 1);
      return value;
    });
  }

  result(): Fields {
    const { $ref, ...rest } = this.root;
    if ($ref) this.references.set($ref, '#');
    const root = this.convert($ref ? merge(resolve(this.root, $ref), rest) : rest);
    need(root.type === 'object');
    return this.definitions.size > 0 ? { ...root, $defs: Object.fromEntries(this.definitions) } : root;
  }

  private convert(schema: unknown): Fields {
    need(isRecord(schema) && ++this.nesting <= MAX_NESTING && ++this.subschemas <= MAX_SUBSCHEMAS);
    const converted = this.convertFlat(this.flatten(schema));
    this.nesting--;
    return converted;
  }

  /** Folds in `allOf` with one member, and a reference that is used only here. */
  private flatten(schema: Fields): Fields {
    for (let step = 0; step < MAX_NESTING; step++) {
      const { allOf, $ref } = schema;
      if (Array.isArray(allOf) && allOf.length === 1) schema = merge(allOf[0], { ...schema, allOf: undefined });
      else if (this.uses.get($ref) !== 1 || this.references.has($ref)) return schema;
      else schema = merge(resolve(this.root, $ref), { ...schema, $ref: undefined });
    }
    throw new Inexpressible();
  }

  private convertFlat(schema: Fields): Fields {
    need(STRUCTURAL.every((keyword) => schema[keyword] === undefined));
    const union = schema.anyOf ?? schema.oneOf;
    const indirect = [schema.$ref, schema.anyOf, schema.oneOf].filter(Boolean).length;
    need(indirect === 0 || (indirect === 1 && !schema.properties && !schema.items && !schema.enum && !schema.required));
    let strict = schema.$ref ? { $ref: this.reference(schema.$ref) } : union ? this.union(union) : this.typed(schema);
    const description = describe(schema, strict);
    if (schema.nullable === true) strict = orNull(strict);
    if (!description) return strict;
    // A reference must stand alone.
    if (strict.$ref) return { anyOf: [strict], description };
    return { ...strict, description: [description, strict.description].filter(Boolean).join(' ') };
  }

  private union(members: unknown): Fields {
    need(Array.isArray(members) && members.length > 0);
    const branches = members
      .map((member) => this.convert(member))
      .flatMap((each) => (only(each, 'anyOf') ? (each.anyOf as Fields[]) : [each]));
    const others = branches.filter((branch) => branch.type !== 'null');
    const [first] = others;
    if (!first) return { type: 'null' };
    let union = others.length === 1 ? first : { anyOf: others };
    if (others.every((branch) => branch.type === first.type && only(branch, 'type', 'enum'))) {
      union = { type: first.type, enum: [...new Set(others.flatMap((branch) => branch.enum))] };
    }
    return others.length < branches.length ? orNull(union) : union;
  }

  private typed(schema: Fields): Fields {
    const values = schema.const === undefined ? (schema.enum as unknown[] | undefined) : [schema.const];
    need(values === undefined || (Array.isArray(values) && values.length > 0 && values.every(isLiteral)));
    const implied =
      values?.map((value) => (value === null ? 'null' : typeof value)) ?? (schema.properties ? 'object' : []);
    const types = [...new Set([schema.type ?? implied].flat())] as string[];
    need(types.length > 0 && types.every((type) => /^(string|number|integer|boolean|null|object|array)$/.test(type)));
    const strict: Fields = { type: types.length === 1 ? types[0] : types };
    if (values && strict.type !== 'null') strict.enum = values;
    Object.assign(strict, keptKeywords(schema, types));
    if (types.includes('array')) Object.assign(strict, this.array(schema));
    if (types.includes('object')) Object.assign(strict, this.object(schema));
    return strict;
  }

  private array({ items, prefixItems, maxItems, additionalItems }: Fields): Fields {
    const tuple = prefixItems ?? (Array.isArray(items) && items);
    if (!tuple) return { items: this.convert(items) };
    // A tuple fits only if its elements are all alike.
    need(Array.isArray(tuple));
    const rest = prefixItems ? items : additionalItems;
    const closed = rest === false || (typeof maxItems === 'number' && maxItems <= tuple.length);
    need(new Set([...(tuple as unknown[]), ...(closed ? [] : [rest])].map((each) => JSON.stringify(each))).size === 1);
    const limit = Math.min(tuple.length, (maxItems as number | undefined) ?? Infinity);
    return { items: this.convert(tuple[0]), ...(closed && { maxItems: limit }) };
  }

  private object(schema: Fields): Fields {
    const { properties = {}, required = [], additionalProperties = schema.unevaluatedProperties } = schema;
    need(isRecord(properties) && Array.isArray(required) && !additionalProperties);
    // An object with no `additionalProperties` is treated as closed, unless it has no properties and so accepts any.
    const names = Object.keys(properties).filter((name) => properties[name] !== false);
    need(names.length > 0 || additionalProperties === false || (this.nesting === 1 && schema.properties));
    need(names.every(isLiteral) && required.every((name: string) => Object.hasOwn(properties, name)));
    const needed = new Set(required);
    const fields = names.map((name) => {
      const field = this.convert(properties[name]);
      if (needed.has(name)) return [name, field];
      if (!this.admitsNull(properties[name])) return [name, orNull(field)];
      // A forced null would clear a value that the model meant to leave, unless leaving it out means null anyway.
      need((properties[name] as Fields).default === null);
      return [name, field];
    });
    return { properties: Object.fromEntries(fields), required: names, additionalProperties: false };
  }

  /** Takes a schema in its original form. */
  private admitsNull(schema: unknown, seen = new Set<unknown>()): boolean {
    if (!isRecord(schema) || seen.has(schema)) return false;
    seen.add(schema);
    if (schema.nullable === true) return true;
    if (schema.$ref) return this.admitsNull(resolve(this.root, schema.$ref), seen);
    const branches = schema.anyOf ?? schema.oneOf ?? schema.allOf;
    if (Array.isArray(branches)) return branches.some((branch) => this.admitsNull(branch, seen));
    if (Array.isArray(schema.enum) && !schema.enum.includes(null)) return false;
    return schema.type ? [schema.type].flat().includes('null') : schema.const === null || Array.isArray(schema.enum);
  }

  private reference(pointer: unknown): string {
    if (this.references.has(pointer)) return this.references.get(pointer)!;
    const target = resolve(this.root, pointer);
    need(target);
    let name = (pointer as string).replace(/.*\//, '').replace(/[^\w.-]/g, '_');
    if (this.definitions.has(name)) name += `_${this.definitions.size}`;
    const reference = `#/$defs/${name}`;
    this.references.set(pointer, reference);
    // The name is reserved first, since converting the target may define others.
    this.definitions.set(name, undefined);
    this.definitions.set(name, this.convert(target));
    return reference;
  }
}

/** The outer schema's annotations, such as its description, win. Any other keyword that both set to different values cannot be merged. */
function merge(inner: unknown, outer: Fields): Fields {
  need(isRecord(inner));
  const merged = { ...inner };
  for (const [keyword, value] of Object.entries(outer)) {
    if (value === undefined) continue;
    need(/^(description|title|default|examples)$/.test(keyword) || (merged[keyword] ?? value) === value);
    merged[keyword] = value;
  }
  return merged;
}

/** Strict mode refuses quotes and line breaks in the strings that the model must write exactly. */
function isLiteral(value: unknown): boolean {
  return typeof value === 'string' ? !/["\n\r\t]/.test(value) : value === null || typeof value !== 'object';
}

/** Whether the schema has exactly these keywords. */
function only(schema: Fields, ...keywords: string[]): boolean {
  return Object.keys(schema).length === keywords.length && keywords.every((keyword) => keyword in schema);
}

function orNull(schema: Fields): Fields {
  const { anyOf, type, enum: values } = schema;
  if (anyOf)
    return { ...schema, anyOf: [...(anyOf as Fields[]).filter((each) => each.type !== 'null'), { type: 'null' }] };
  if (!type) return { anyOf: [schema, { type: 'null' }] };
  const types = [...new Set([type, 'null'].flat())];
  if (values === undefined) return { ...schema, type: types };
  return { ...schema, type: types, enum: [...new Set([...(values as unknown[]), null])] };
}
