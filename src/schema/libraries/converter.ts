import { ConfigError, messageOf, ToolError } from '../../core/errors';
import { memo } from '../../core/memo';
import type { SchemaNode, ValueNode } from '../../core/metadata';
import { type JsonSchema, own } from '../../core/types';
import { LENIENT, libraryOf, SENT_AS, typebox } from './libraries';
import { messages } from '../messages';
import { isRecord } from '../parse';
import { type Converter, LENIENCY, REVIVAL } from '../describe/revival';
import { mapSubschemas, resolve } from '../subschemas';

/** @param isAnswer The value goes straight on to a model, so one that has no JSON of its own stays as it was sent. */
export function valueConverter({ className, decode, class: target }: ValueNode, isAnswer = false): Converter {
  const make = decode?.() ?? ((value: unknown): unknown => Reflect.construct(target!(), [value]));
  return {
    convert(value) {
      try {
        const made = make(value as never);
        return { value: isAnswer && typeof made === 'object' && made && !('toJSON' in made) ? value : made };
      } catch (error) {
        // Only a `ToolError` was written for the model.
        return { issues: [{ message: error instanceof ToolError ? error.message : messages.invalid(className) }] };
      }
    },
  };
}

/** Throws a `ConfigError` if the schema has no JSON Schema, or lacks the part that the type takes from it. */
export const schemaConverter = memo(
  (node: SchemaNode): Converter & { readonly schema: JsonSchema; readonly hasDefault: boolean } => {
    const source = partOf(node);
    const [library, helper] = [libraryOf(source), node.helper?.()];
    let schema: JsonSchema;
    let hasDefault: boolean;
    try {
      const describe = (): JsonSchema => withRoot(library.describe(source, helper));
      const described = describe();
      hasDefault = 'default' in described;
      schema = tidy(described, JSON.stringify(described).includes('"default":') ? constantsIn(describe()) : new Set());
    } catch (cause) {
      if (cause instanceof ConfigError) throw cause;
      const fix = 'Describe the input as JSON data, and convert it in a transform.';
      throw new ConfigError(`${node.name} has no JSON Schema (${messageOf(cause)}). ${fix}`, { cause });
    }
    return {
      schema,
      hasDefault,
      checksFormats: library !== typebox,
      convert: (value) => library.validate(source, value, helper, node.side),
    };
  },
);

function partOf({ name, schema, keys = [], isReshaped }: SchemaNode): unknown {
  return keys.reduce((whole, key, index) => {
    const library = libraryOf(whole);
    const part = key === null ? library.item?.(whole) : own(library.fields?.(whole), key);
    if (part && !(isReshaped && index === keys.length - 1 && library.hasRules?.(whole))) return part;
    throw new ConfigError(
      `A type takes ${key ?? 'an item'} out of ${name}, which is refined, transformed or wrapped as a whole. Make a schema of that part, and infer the type from it.`,
    );
  }, schema());
}

/** Puts the target of a reference at the root in its place. */
function withRoot(schema: JsonSchema): JsonSchema {
  const { $ref, ...rest } = schema;
  return typeof $ref === 'string' ? { ...(resolve(schema, $ref) as JsonSchema), ...rest } : schema;
}

/** Collects a schema's defaults as JSON. Dates and timestamps are skipped, since they may come from the clock. */
function constantsIn(schema: JsonSchema, found = new Set<string>()): Set<string> {
  const json = JSON.stringify(schema.default);
  if (json && !/"\d{4}-\d\d-\d\d|^1\d{9}(?:\d{3})?\b/.test(json)) found.add(json);
  const visit = (part: JsonSchema): JsonSchema => {
    constantsIn(part, found);
    return part;
  };
  mapSubschemas(schema, visit, true);
  return found;
}

/**
 * Forbids unknown properties where the library would silently drop them, and removes keywords that tell a model
 * nothing.
 * @param constants The defaults from describing the schema a second time. A default that is not among them comes from a
 * function, such as one that makes a new id.
 */
function tidy(root: JsonSchema, constants: ReadonlySet<string>): JsonSchema {
  // A definition may be one half of an intersection, and must then let the other half's properties in.
  const shared = new Set(JSON.stringify(root).includes('"allOf":') ? Object.values(root.$defs ?? {}) : []);
  const visit = (schema: JsonSchema, isOpen: boolean): JsonSchema => {
    const isHalf = (part: JsonSchema): boolean =>
      shared.has(part) ||
      ['allOf', ...(isOpen ? ['anyOf', 'oneOf'] : [])].some((key) => [schema[key]].flat().includes(part));
    const {
      $schema: _draft,
      [SENT_AS]: revival,
      [LENIENT]: leniency,
      ...copy
    } = mapSubschemas(schema, (part) => visit(part, isHalf(part)), true);
    if (!constants.has(JSON.stringify(copy.default))) delete copy.default;
    if (copy.type === 'integer' && copy.minimum === Number.MIN_SAFE_INTEGER) delete copy.minimum;
    if (copy.type === 'integer' && copy.maximum === Number.MAX_SAFE_INTEGER) delete copy.maximum;
    if (isRecord(copy.properties) && !copy.allOf && !isOpen) copy.additionalProperties ??= false;
    if (leniency) Object.defineProperty(copy, LENIENCY, { value: leniency });
    return revival ? Object.defineProperty(copy, REVIVAL, { value: revival }) : copy;
  };
  return visit(root, false);
}
