import type { StandardSchemaV1 } from '@standard-schema/spec';
import { ConfigError } from '../core/errors';
import type { SchemaNode } from '../core/metadata';
import type { JsonSchema } from '../core/types';
import { schemaConverter } from './libraries/converter';
import { decode, type Decoder } from './decode/decode';
import { planOf } from './decode/plan';
import type { Shape } from './shape';
import { shapeOf } from './type-shape';
import { viewOf } from './decode/view';

/** The shape of a remote tool's arguments. The server validates them, so anything that it might accept is passed on. */
export function jsonSchemaShape(schema: JsonSchema): Shape {
  let decoder: Decoder | undefined;
  const built = (): Decoder => (decoder ??= { plan: planOf(schema, 'remote'), authority: 'remote' });
  return {
    schema,
    decode: (text) => decode(built(), text),
    view: (value) => viewOf(built().plan, value),
  };
}

/** The shape of a Standard Schema: our repairs, limits and refusal of unknown properties, then its own validation. */
export function standardShape<T>(source: StandardSchemaV1<unknown, T>): Shape<T> {
  const type: SchemaNode = { kind: 'schema', name: "The schema of a tool's parameters", schema: () => source };
  const { schema } = schemaConverter(type);
  if (schema.type !== 'object') {
    throw new ConfigError("A tool's parameters must be an object schema. Wrap the value: z.object({ value }).");
  }
  const { decode, view } = shapeOf({ type });
  return { schema, decode, view } as Shape<T>;
}
