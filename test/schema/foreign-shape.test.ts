import { z } from 'zod';
import { ConfigError } from '../../src/core/errors';
import { jsonSchemaShape, standardShape } from '../../src/schema/foreign-shape';
import { pathsOf, problemsOf, valueOf } from './trees';

describe('a Standard Schema', () => {
  const order = standardShape(
    z.object({
      count: z.int().default(1),
      name: z
        .string()
        .min(2, 'Give the full name')
        .transform((name) => name.toUpperCase()),
      to: z.object({ zip: z.string().optional() }).optional(),
    }),
  );

  it('is shown closed and without noise', () => {
    expect(order.schema).toEqual({
      type: 'object',
      properties: {
        count: { type: 'integer', default: 1 },
        name: { type: 'string', minLength: 2 },
        to: { type: 'object', properties: { zip: { type: 'string' } }, additionalProperties: false },
      },
      required: ['name'],
      additionalProperties: false,
    });
  });

  it('gets the repairs, then applies its own defaults and transforms', async () => {
    expect(await valueOf(order, { count: null, name: 'jo', to: '{"zip":null}' })).toEqual({
      count: 1,
      name: 'JO',
      to: {},
    });
  });

  it('reports its own problems beside ours, each once', async () => {
    expect(await pathsOf(order, { name: 4 })).toEqual(['name']);
    expect(await problemsOf(order, { name: 'j', to: { zap: '1' } })).toEqual([
      'to.zap: unknown property: did you mean zip?',
      'name: Give the full name',
    ]);
  });

  it('may be asynchronous', async () => {
    const shape = standardShape(z.object({ ids: z.array(z.number().refine((id) => Promise.resolve(id > 0))) }));
    expect(await pathsOf(shape, { ids: [1, 0] })).toEqual(['ids[1]']);
  });

  it('keeps loose objects, records, intersections and recursion whole', async () => {
    const Folder = z.object({
      get children() {
        return z.array(Folder);
      },
    });
    const both = z.intersection(z.object({ a: z.number() }).meta({ id: 'A' }), z.object({ b: z.number() }));
    const shape = standardShape(z.looseObject({ stock: z.record(z.string(), z.number()), both, folder: Folder }));
    const value = { extra: 1, stock: { pen: 2 }, both: { a: 1, b: 2 }, folder: { children: [{ children: [] }] } };
    expect(await valueOf(shape, value)).toEqual(value);
  });

  it.each([z.string(), z.object({ ids: z.set(z.number()) }), { type: 'object' }])(
    'is refused without a JSON Schema of an object (%#)',
    (schema) => {
      expect(() => standardShape(schema as z.ZodType)).toThrow(ConfigError);
    },
  );
});

describe('a remote JSON Schema', () => {
  const remote = (v: unknown, more?: object) => jsonSchemaShape({ type: 'object', properties: { v }, ...more });

  it('gets the repairs and checks that are certain', async () => {
    const shape = remote(
      { allOf: [{ $ref: '#/definitions/a%20b' }] },
      { definitions: { 'a b': { type: 'integer', minimum: 1 } } },
    );
    expect(await valueOf(shape, { v: '2', extra: '3' })).toEqual({ v: 2, extra: '3' });
    expect(await valueOf(shape, { v: null })).toStrictEqual({});
    expect(await problemsOf(shape, { v: 0 })).toEqual(['v: expected at least 1, got 0']);
  });

  it.each<[unknown, unknown]>([
    [{ type: 'string', format: 'email', pattern: '(?P<name>x)' }, 'x'],
    [{ allOf: [{ type: 'string' }], nullable: true }, null],
    [{ type: 'file' }, 1],
    [{ $ref: 'other.json#/a' }, 1],
    [{ $ref: '#/properties/v' }, 1],
    [{ anyOf: [{ $ref: '#/properties/v' }, { type: 'string' }] }, 1],
    [{ items: [{ type: 'string' }], additionalItems: { type: 'number' } }, ['a', 1]],
    [{ required: true, properties: 3, enum: 'x', minimum: '5' }, 1],
    [{ type: 'integer' }, 1e21],
  ])('passes on what %j may accept', async (schema, v) => {
    expect(await valueOf(remote(schema), { v })).toEqual({ v });
  });

  it('refuses an integer that would reach the server changed', async () => {
    expect(await pathsOf(remote({ type: 'integer' }), '{"v":9007199254740993}')).toEqual(['v']);
  });

  it('passes __proto__ on as plain data', async () => {
    const value = await valueOf(remote({ type: 'number' }), '{"v":"1","__proto__":{"polluted":true}}');
    expect([Object.keys(value), value.polluted]).toEqual([['v', '__proto__'], undefined]);
  });
});
