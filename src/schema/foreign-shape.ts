import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { ConfigError, messageOf } from '../core/errors';
import { isThenable, type JsonSchema } from '../core/types';
import { decode, type Decoder } from './decode';
import { isRecord } from './parse';
import { planOf } from './plan';
import type { Problems } from './problems';
import type { Shape } from './shape';
import { mapSubschemas, resolve } from './subschemas';
import { viewOf } from './view';

/** The shape of a remote tool's arguments. Its server has the last word, so whatever it might accept is passed on. */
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
  const schema = tidy(inputSchemaOf(source));
  const finish: Decoder['finish'] = (value, { problems }) => {
    const result = source['~standard'].validate(value);
    return isThenable(result) ? result.then((settled) => report(settled, problems)) : report(result, problems);
  };
  let decoder: Decoder | undefined;
  const shape: Shape = {
    schema,
    decode: (text) => decode((decoder ??= { plan: planOf(schema, 'library'), authority: 'library', finish }), text),
    view: (value) => viewOf(undefined, value),
  };
  return shape as Shape<T>;
}

function report(result: StandardSchemaV1.Result<unknown>, problems: Problems): { value: unknown } {
  if (!result.issues) return { value: result.value };
  for (const { path = [], message } of result.issues) {
    problems.add(
      Array.from(path, (step) => (typeof step === 'object' ? step.key : step)),
      () => message,
    );
  }
  return { value: undefined };
}

function inputSchemaOf(source: StandardSchemaV1): JsonSchema {
  const converter = (source as unknown as Partial<StandardJSONSchemaV1> | undefined)?.['~standard']?.jsonSchema;
  if (!converter) {
    throw new ConfigError(
      "A tool's parameters must be a Standard Schema that gives its JSON Schema, as zod 4.2 and ArkType do.",
    );
  }
  let schema: JsonSchema;
  try {
    schema = converter.input({ target: 'draft-2020-12' });
  } catch (cause) {
    const fix = 'Describe the input as JSON data, and convert it in a transform.';
    throw new ConfigError(`A tool's parameters have no JSON Schema (${messageOf(cause)}). ${fix}`, { cause });
  }
  const { $ref, ...rest } = schema;
  const root = typeof $ref === 'string' ? { ...(resolve(schema, $ref) as JsonSchema), ...rest } : schema;
  if (root.type === 'object') return root;
  throw new ConfigError("A tool's parameters must be an object schema. Wrap the value: z.object({ value }).");
}

/** Closes the objects that would drop unknown properties in silence, and leaves out what tells a model nothing. */
function tidy(schema: JsonSchema): JsonSchema {
  const copy = mapSubschemas(schema, tidy);
  delete copy.$schema;
  if (copy.type === 'integer' && copy.minimum === Number.MIN_SAFE_INTEGER) delete copy.minimum;
  if (copy.type === 'integer' && copy.maximum === Number.MAX_SAFE_INTEGER) delete copy.maximum;
  if (isRecord(copy.properties) && !copy.allOf) copy.additionalProperties ??= false;
  // A definition may be one half of an intersection, and must then let the other half's properties in.
  if (schema.$defs && JSON.stringify(schema).includes('"allOf":')) copy.$defs = schema.$defs;
  return copy;
}
