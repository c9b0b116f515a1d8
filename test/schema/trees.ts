import type { Constraints, Definitions, Field, ObjectNode, TypeNode } from '../../src/core/metadata';
import type { Shape } from '../../src/schema/shape';
import { shapeOf } from '../../src/schema/type-shape';

const leaf =
  (kind: 'string' | 'number' | 'integer' | 'boolean' | 'null' | 'date' | 'bigint' | 'unknown') =>
  (constraints: Constraints = {}): TypeNode => ({ kind, ...constraints });

type Fields = Record<string, TypeNode | Omit<Field, 'name'>>;

/** Builds the type trees that the build step emits. A field name that ends in `?` is optional. */
export const t = {
  string: leaf('string'),
  number: leaf('number'),
  integer: leaf('integer'),
  boolean: leaf('boolean'),
  null: leaf('null'),
  date: leaf('date'),
  bigint: leaf('bigint'),
  unknown: leaf('unknown'),
  literal: (value: string | number | boolean): TypeNode => ({ kind: 'literal', value }),
  array: (items: TypeNode, constraints?: Constraints): TypeNode => ({ kind: 'array', items, ...constraints }),
  tuple: (items: TypeNode[], required = items.length, rest?: TypeNode): TypeNode => ({
    kind: 'tuple',
    items,
    required,
    rest,
  }),
  union: (...options: TypeNode[]): TypeNode => ({ kind: 'union', options }),
  ref: (name: string): TypeNode => ({ kind: 'ref', name }),
  record: (rest: TypeNode): TypeNode => ({ kind: 'object', fields: [], rest }),
  object: (fields: Fields, more?: Partial<ObjectNode>): TypeNode => ({
    kind: 'object',
    fields: Object.entries(fields).map(([name, field]) => ({
      name: name.replace('?', ''),
      ...('kind' in field ? { type: field } : field),
      ...(name.endsWith('?') && { optional: true as const }),
    })),
    ...more,
  }),
};

export const argumentsOf = (fields: Fields, definitions?: Definitions): Shape =>
  shapeOf({ type: t.object(fields), definitions });

const textOf = (input: unknown) => (typeof input === 'string' ? input : JSON.stringify(input));

export async function valueOf(shape: Shape, input: unknown) {
  const decoded = await shape.decode(textOf(input));
  if (!decoded.ok) throw new Error(JSON.stringify(decoded.problems));
  return decoded.value as Record<string, unknown>;
}

/** Each problem as `path: message`. */
export async function problemsOf(shape: Shape, input: unknown) {
  const decoded = await shape.decode(textOf(input));
  return decoded.ok ? [] : decoded.problems.map(({ path, message }) => `${path}: ${message}`);
}

export const pathsOf = async (shape: Shape, input: unknown) =>
  (await problemsOf(shape, input)).map((problem) => problem.split(':')[0]);
