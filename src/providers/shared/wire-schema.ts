import type { JsonSchema } from '../../core/types';
import { objectRoot } from '../../model/root-schema';
import { isRecord } from '../../schema/parse';
import { resolve } from '../../schema/subschemas';
import { type Capabilities, PLAIN } from './capabilities';
import { strictSchema } from './strict';
import { ADVANCED_PATTERN } from './strict-keywords';
import type { Fields, WireSchema } from './types';

const SCHEMA_MAPS = ['properties', 'patternProperties', '$defs', 'definitions'];
const SUBSCHEMAS = ['items', 'prefixItems', 'additionalProperties', 'anyOf', 'oneOf', 'allOf'];

/** A limit on inlining references, which could otherwise grow a schema exponentially. */
const MAX_INLINED = 1000;

type SchemaSupport = Pick<Capabilities, 'references' | 'typeLists'>;

/** The strict form of a schema if that is wanted and there is one, or else its plain form. */
export function wireSchema(schema: JsonSchema, strict: boolean, capabilities: SchemaSupport = PLAIN): WireSchema {
  const derived = strict ? strictSchema(schema) : undefined;
  return derived ? { schema: derived, strict: true } : { schema: plainSchema(schema, capabilities), strict: false };
}

/** The schema without the parts that servers refuse or drop even outside strict mode. */
function plainSchema(root: JsonSchema, { references, typeLists }: SchemaSupport): JsonSchema {
  let inlined = 0;

  /** @param within The references that led here. */
  function convert(schema: unknown, within: readonly unknown[]): unknown {
    if (Array.isArray(schema)) return schema.map((each) => convert(each, within));
    if (!isRecord(schema)) return schema;
    if (schema.$ref && !references) {
      const { $ref, ...rest } = schema;
      const target = resolve(root, $ref) as Fields | undefined;
      const ends = within.includes($ref) || ++inlined > MAX_INLINED;
      return convert({ ...(ends ? { type: target?.type } : target), ...rest }, [...within, $ref]);
    }
    const copy: Fields = references ? { ...schema } : { ...schema, $defs: undefined, definitions: undefined };
    for (const keyword of SUBSCHEMAS) if (copy[keyword]) copy[keyword] = convert(copy[keyword], within);
    for (const keyword of SCHEMA_MAPS) {
      const named = copy[keyword];
      if (!isRecord(named)) continue;
      copy[keyword] = Object.fromEntries(Object.entries(named).map(([name, each]) => [name, convert(each, within)]));
    }
    return typeLists ? withoutRefusedKeywords(copy) : withOneType(withoutRefusedKeywords(copy));
  }

  // OpenAI refuses a root without `properties`.
  return convert({ type: 'object', properties: {}, ...objectRoot(root), $schema: undefined }, ['#']) as JsonSchema;
}

function withoutRefusedKeywords(schema: Fields): Fields {
  const { required, pattern, description } = schema;
  // Groq refuses `required` beside no properties.
  if (Array.isArray(required) && required.length === 0) delete schema.required;
  if (typeof pattern === 'string' && ADVANCED_PATTERN.test(pattern)) {
    schema.description =
      typeof description === 'string' ? `${description} (pattern: ${pattern})` : `pattern: ${pattern}`;
    delete schema.pattern;
  }
  // OpenAI refuses an array without `items`.
  if (![schema.type].flat().includes('array') || schema.items) return schema;
  if (schema.items === false) schema.maxItems ??= (schema.prefixItems as unknown[] | undefined)?.length ?? 0;
  return { ...schema, items: {} };
}

function withOneType(schema: Fields): Fields {
  const { type: types, description, $defs, definitions, ...rest } = schema;
  if (!Array.isArray(types)) return schema;
  const values = (rest.enum as unknown[] | undefined)?.filter((value) => value !== null);
  const anyOf = (types as string[]).map((type) => (type === 'null' ? { type } : { ...rest, type, enum: values }));
  return { anyOf, description, $defs, definitions };
}
