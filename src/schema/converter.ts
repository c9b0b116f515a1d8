import { ConfigError, messageOf, ToolError } from '../core/errors';
import { memo } from '../core/memo';
import type { SchemaNode, ValueNode } from '../core/metadata';
import { type Awaitable, type JsonSchema, own } from '../core/types';
import { libraryOf, SENT_AS, typebox, type Verdict } from './libraries';
import { messages } from './messages';
import { isRecord } from './parse';
import { type Plan, planOf } from './plan';
import { REVIVAL } from './revival';
import { mapSubschemas, resolve } from './subschemas';

/** The app's own step from what was sent to what the method gets: a library's schema, or the decoder of a value class. */
export interface Converter {
  convert(value: unknown): Awaitable<Verdict>;
  /** A library's own schema, as it is fitted before `convert`. */
  readonly plan?: Plan;
}

export function valueConverter({ className, decode, class: target }: ValueNode): Converter {
  const make = decode?.() ?? ((value: unknown): unknown => Reflect.construct(target!(), [value]));
  return {
    convert(value) {
      try {
        return { value: make(value as never) };
      } catch (error) {
        // Only a `ToolError` was written for the model.
        return { issues: [{ message: error instanceof ToolError ? error.message : messages.invalid(className) }] };
      }
    },
  };
}

/** Throws a `ConfigError` if the schema has no JSON Schema, or lacks the part that the type takes from it. */
export const schemaConverter = memo((node: SchemaNode): Converter & { readonly schema: JsonSchema } => {
  const source = partOf(node);
  const [library, helper] = [libraryOf(source), node.helper?.()];
  let schema: JsonSchema;
  try {
    schema = tidy(withRoot(library.describe(source, helper)));
  } catch (cause) {
    const fix = 'Describe the input as JSON data, and convert it in a transform.';
    throw new ConfigError(`${node.name} has no JSON Schema (${messageOf(cause)}). ${fix}`, { cause });
  }
  let plan: Plan | undefined;
  return {
    schema,
    get plan() {
      return (plan ??= planOf(schema, library === typebox ? 'own' : 'library'));
    },
    convert: (value) => library.validate(source, value, helper, node.side),
  };
});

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

/** Closes the objects that would drop unknown properties in silence, and leaves out what tells a model nothing. */
function tidy(root: JsonSchema): JsonSchema {
  // A definition may be one half of an intersection, and must then let the other half's properties in.
  const shared = new Set(JSON.stringify(root).includes('"allOf":') ? Object.values(root.$defs ?? {}) : []);
  const visit = (schema: JsonSchema, isOpen: boolean): JsonSchema => {
    const isHalf = (part: JsonSchema): boolean =>
      shared.has(part) ||
      ['allOf', ...(isOpen ? ['anyOf', 'oneOf'] : [])].some((key) => [schema[key]].flat().includes(part));
    const {
      $schema: _draft,
      [SENT_AS]: revival,
      ...copy
    } = mapSubschemas(schema, (part) => visit(part, isHalf(part)), true);
    if (copy.type === 'integer' && copy.minimum === Number.MIN_SAFE_INTEGER) delete copy.minimum;
    if (copy.type === 'integer' && copy.maximum === Number.MAX_SAFE_INTEGER) delete copy.maximum;
    if (isRecord(copy.properties) && !copy.allOf && !isOpen) copy.additionalProperties ??= false;
    return revival ? Object.defineProperty(copy, REVIVAL, { value: revival }) : copy;
  };
  return visit(root, false);
}
