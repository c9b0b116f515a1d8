import type { JsonSchema } from '../../core/types';
import type { Fields, WireSchema } from './api';
import { strictSchema } from './strict';

/** The strict form of a schema if that is wanted and there is one, or else the schema as it is. */
export function wireSchema(schema: JsonSchema, strict: boolean): WireSchema {
  const derived = strict ? strictSchema(schema) : undefined;
  if (derived) return { schema: derived, strict: true };
  // Even outside strict mode, OpenAI refuses a root without `properties` and an array without `items`.
  return {
    schema: withItems({ type: 'object', properties: {}, ...schema, $schema: undefined }) as JsonSchema,
    strict: false,
  };
}

const SCHEMA_MAPS = ['properties', 'patternProperties', '$defs', 'definitions'];
const SUBSCHEMAS = ['items', 'prefixItems', 'additionalProperties', 'anyOf', 'oneOf', 'allOf'];

function withItems(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(withItems);
  if (!schema || typeof schema !== 'object') return schema;
  const copy: Fields = { ...schema };
  for (const keyword of SUBSCHEMAS) if (copy[keyword]) copy[keyword] = withItems(copy[keyword]);
  for (const keyword of SCHEMA_MAPS) {
    const named = copy[keyword] && Object.entries(copy[keyword]);
    if (named)
      copy[keyword] = Object.fromEntries((named as [string, unknown][]).map(([name, each]) => [name, withItems(each)]));
  }
  if (![copy.type].flat().includes('array') || copy.items) return copy;
  if (copy.items === false) copy.maxItems ??= (copy.prefixItems as unknown[] | undefined)?.length ?? 0;
  return { ...copy, items: {} };
}
