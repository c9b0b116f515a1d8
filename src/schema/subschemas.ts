import { type JsonSchema, own } from '../core/types';
import { isRecord } from './parse';

const DIRECT = new Set(['items', 'prefixItems', 'additionalProperties', 'anyOf', 'oneOf']);
const PARTIAL = new Set(['allOf', 'not', 'propertyNames', 'contains', 'if', 'then', 'else']);
const BY_NAME = new Set(['properties', 'patternProperties', '$defs']);

/**
 * A plain copy of a schema, with `change` applied to each subschema that describes a whole value by itself.
 * @param all Applies it to the others too, such as the halves of an intersection.
 */
export function mapSubschemas(
  schema: JsonSchema,
  change: (subschema: JsonSchema) => JsonSchema,
  all = false,
): Record<string, unknown> {
  const visit = (value: unknown): unknown =>
    Array.isArray(value) ? value.map(visit) : isRecord(value) ? change(value) : value;
  const copy: Record<string, unknown> = {};
  for (const [keyword, value] of Object.entries(schema)) {
    if (BY_NAME.has(keyword) && isRecord(value)) {
      copy[keyword] = Object.fromEntries(Object.entries(value).map(([name, item]) => [name, visit(item)]));
    } else copy[keyword] = DIRECT.has(keyword) || (all && PARTIAL.has(keyword)) ? visit(value) : value;
  }
  return copy;
}

/** Follows a JSON Pointer within the schema. Anything else is unknown. */
export function resolve(root: JsonSchema, reference: unknown): unknown {
  if (typeof reference !== 'string' || !/^#(\/|$)/.test(reference)) return undefined;
  const { unescape } = require('node:querystring') as typeof import('node:querystring');
  return reference
    .split('/')
    .slice(1)
    .map((step) => unescape(step).replaceAll('~1', '/').replaceAll('~0', '~'))
    .reduce<unknown>(own, root);
}
