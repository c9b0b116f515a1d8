import { ConfigError } from '../../src/core/errors';
import type { TypeNode } from '../../src/core/metadata';
import { shapeOf } from '../../src/schema/type-shape';
import { argumentsOf, t } from './trees';

const schemaOf = (type: TypeNode) => shapeOf({ type }).schema;

describe('the schema of a type', () => {
  it('requires only what has no default and is not optional, and closes the object', () => {
    const { schema } = argumentsOf({
      city: { type: t.string(), description: 'Where' },
      'limit?': { type: t.integer({ minimum: 1 }), default: 20 },
    });
    expect(schema).toStrictEqual({
      type: 'object',
      properties: {
        city: { type: 'string', description: 'Where' },
        limit: { type: 'integer', minimum: 1, default: 20 },
      },
      required: ['city'],
      additionalProperties: false,
    });
  });

  it.each<[string, TypeNode, object]>([
    ['no parameters', t.object({}), { type: 'object', properties: {}, additionalProperties: false }],
    ['an enum', t.union(t.literal('a'), t.literal('b')), { type: 'string', enum: ['a', 'b'] }],
    [
      'a nullable enum',
      t.union(t.literal(1), t.literal(2), t.null()),
      { type: ['integer', 'null'], enum: [1, 2, null] },
    ],
    ['true | false', t.union(t.literal(true), t.literal(false)), { type: 'boolean' }],
    [
      'scalars',
      t.union(t.string({ minLength: 2 }), t.number(), t.null()),
      { type: ['string', 'number', 'null'], minLength: 2 },
    ],
    [
      'a word or a number',
      t.union(t.literal('all'), t.number()),
      { anyOf: [{ type: 'string', enum: ['all'] }, { type: 'number' }] },
    ],
    ['Date', t.date(), { type: 'string', format: 'date-time' }],
    ['bigint', t.bigint(), { type: 'string', pattern: '^-?\\d+$' }],
    ['a bounded bigint', t.bigint({ minimum: 1 }), { type: 'integer', minimum: 1 }],
    ['unknown', t.unknown(), {}],
    ['a Record', t.record(t.number()), { type: 'object', additionalProperties: { type: 'number' } }],
    ['a Record of unknown', t.record(t.unknown()), { type: 'object' }],
    [
      'a pair',
      t.tuple([t.number(), t.number()]),
      { type: 'array', items: { type: 'number' }, minItems: 2, maxItems: 2 },
    ],
    [
      'a mixed tuple',
      t.tuple([t.string(), t.number()], 1),
      { type: 'array', prefixItems: [{ type: 'string' }, { type: 'number' }], minItems: 1, maxItems: 2 },
    ],
  ])('is short for %s', (_name, type, expected) => {
    expect(schemaOf(type)).toStrictEqual(expected);
  });

  it('has one definition for a recursive type, and an object at its root', () => {
    const Folder = t.object({ name: t.string(), children: t.array(t.ref('Folder')) });
    const { $defs, ...root } = shapeOf({ type: t.ref('Folder'), definitions: { Folder } }).schema;
    expect(root).toMatchObject({ type: 'object', properties: { children: { items: { $ref: '#/$defs/Folder' } } } });
    expect($defs).toEqual({ Folder: root });
  });

  it('refers to a large type used twice, with nothing beside the reference, and repeats a small one', () => {
    const text = { type: t.string(), description: 'As it is written on the envelope' };
    const definitions = { 'Address<"é">': t.object({ street: text, city: text, zip: text }), Id: t.object({}) };
    const [address, id] = [t.ref('Address<"é">'), t.ref('Id')];
    const { schema } = argumentsOf(
      { from: address, to: { type: address, description: 'Where to' }, a: id, b: id },
      definitions,
    );
    expect(Object.keys(schema.$defs!)).toEqual(['Address']);
    expect(schema.properties).toMatchObject({
      from: { $ref: '#/$defs/Address' },
      to: { anyOf: [{ $ref: '#/$defs/Address' }], description: 'Where to' },
      a: { type: 'object' },
    });
  });

  it('refuses to show a format that it cannot enforce', () => {
    expect(() => schemaOf(t.string({ format: 'colour' }))).toThrow(ConfigError);
  });

  it('touches no class until it is used', () => {
    const target = jest.fn();
    shapeOf({ type: t.object({}, { class: target }) });
    expect(target).not.toHaveBeenCalled();
  });
});
