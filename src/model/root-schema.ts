import type { JsonSchema } from '../core/types';
import { isRecord } from '../schema/parse';
import { resolve } from '../schema/subschemas';

const COMBINING = ['anyOf', 'oneOf', 'allOf', '$ref'];
const REFUSED = [...COMBINING, 'not', 'enum', 'const'];

interface ObjectFields {
  /** Each field's forms. */
  readonly forms: readonly (readonly [string, unknown])[];
  readonly required: readonly string[];
}

/**
 * A schema whose root is a plain object, since OpenAI and Anthropic refuse a union there. It has the fields of every
 * branch and requires those that all of them do, so arguments must still be checked against the original.
 */
export function objectRoot(schema: JsonSchema): JsonSchema {
  if (REFUSED.every((keyword) => schema[keyword] === undefined)) return schema;
  const { forms, required } = fieldsOf(schema, schema, new Map());
  const byName = new Map<string, Map<string, unknown>>();
  for (const [name, form] of forms) byName.set(name, (byName.get(name) ?? new Map()).set(JSON.stringify(form), form));
  const properties = [...byName].map(([name, distinct]) => {
    const anyOf = [...distinct.values()];
    return [name, anyOf.length > 1 ? { anyOf } : anyOf[0]];
  });
  return {
    ...Object.fromEntries(Object.entries(schema).filter(([keyword]) => !REFUSED.includes(keyword))),
    type: 'object',
    properties: Object.fromEntries(properties),
    required: [...new Set(required)].filter((name) => byName.has(name)),
  };
}

/** @param seen What each schema requires. A schema gives its forms only once, which also ends a cycle. */
function fieldsOf(schema: unknown, root: JsonSchema, seen: Map<unknown, readonly string[]>): ObjectFields {
  if (!isRecord(schema) || seen.has(schema)) return { forms: [], required: seen.get(schema) ?? [] };
  seen.set(schema, []);
  const each = (members: unknown): ObjectFields[] => [members ?? []].flat().map((one) => fieldsOf(one, root, seen));
  const all = [...each(schema.allOf), ...each(resolve(root, schema.$ref))];
  const some = [...each(schema.anyOf), ...each(schema.oneOf)];
  const required = new Set([
    ...(Array.isArray(schema.required) ? (schema.required as string[]) : []),
    ...all.flatMap((member) => member.required),
    ...(some[0]?.required.filter((name) => some.every((branch) => branch.required.includes(name))) ?? []),
  ]);
  seen.set(schema, [...required]);
  const own = isRecord(schema.properties) ? Object.entries(schema.properties) : [];
  return { forms: [...own, ...[...all, ...some].flatMap(({ forms }) => forms)], required: [...required] };
}
