import type { StandardSchemaV1 } from '@standard-schema/spec';
import { ConfigError, messageOf } from '../core/errors';
import { isThenable, type JsonSchema } from '../core/types';
import { objectRoot } from '../model/root-schema';
import { jsonSchemaShape, standardShape } from '../schema/foreign-shape';
import type { Decoded, Shape } from '../schema/shape';
import { AI_SCHEMA, type ForeignSchema, type ForeignTool } from './types';

/* An AI SDK tool's schema is a Standard Schema, the SDK's own `Schema`, or a function that makes one of those. */

export function inputShapeOf(tool: ForeignTool): Shape {
  const { inputSchema = { [AI_SCHEMA]: true, jsonSchema: { type: 'object', properties: {} } } } = tool;
  const standard = standardOf(inputSchema);
  if (standard?.jsonSchema && !(AI_SCHEMA in (inputSchema as object)))
    return standardShape(inputSchema as StandardSchemaV1);
  const shape = foreignShape(tool, inputSchema);
  const { $schema: _, ...schema } = objectRoot(shape.schema);
  return { ...shape, schema };
}

function standardOf(
  schema: unknown,
): (StandardSchemaV1.Props & { readonly jsonSchema?: { input(options: object): JsonSchema } }) | undefined {
  return (schema as Partial<StandardSchemaV1>)['~standard'];
}

/** Repairs a value by the JSON Schema, and then applies the schema's own validation. */
export function foreignShape(tool: ForeignTool, source: unknown): Shape {
  const { jsonSchema, validate } = asForeignSchema(tool, source);
  const shape = jsonSchemaShape(jsonSchema);
  if (!validate) return shape;
  const decode = async (text: string): Promise<Decoded<unknown>> => {
    const decoded = await shape.decode(text);
    if (!decoded.ok) return decoded;
    const { success, value, error } = await validate(decoded.value);
    return success ? { ...decoded, value } : { ok: false, problems: [{ path: '', message: messageOf(error) }] };
  };
  return { ...shape, decode };
}

function asForeignSchema({ name }: ForeignTool, source: unknown): ForeignSchema {
  const standard = standardOf(source);
  if (standard?.jsonSchema) return { jsonSchema: standard.jsonSchema.input({ target: 'draft-2020-12' }) };
  const schema = (typeof source === 'function' && !standard ? source() : source) as ForeignSchema;
  if (AI_SCHEMA in schema && !isThenable(schema.jsonSchema)) return schema;
  throw new ConfigError(
    `A schema of ${name} does not give its JSON Schema at once. If it is from zod 3, wrap it in zodSchema() from ai. Otherwise pass its JSON Schema to jsonSchema().`,
  );
}
