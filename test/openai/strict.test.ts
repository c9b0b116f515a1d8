import Ajv from 'ajv/dist/2020';
import fc from 'fast-check';
import { z } from 'zod';
import type { JsonSchema } from '../../src/core/types';
import { wireSchema } from '../../src/providers/shared/wire-schema';
import { strictProblems } from './strict-rules';

const string = { type: 'string' };
const object = (properties: object, required = Object.keys(properties)) => ({
  type: 'object',
  properties,
  required,
  additionalProperties: false,
});
const range = (length: number) => Array.from({ length }, (_, index) => `n${index}`);
const nested = (levels: number): JsonSchema => (levels ? object({ a: nested(levels - 1) }) : string);

function strict(schema: JsonSchema) {
  const wire = wireSchema(schema, true);
  if (!wire.strict) return undefined;
  expect(strictProblems(wire.schema)).toEqual([]);
  return wire.schema;
}

it.each<[object, object]>([
  [string, { type: ['string', 'null'] }],
  [{ enum: ['a'] }, { type: ['string', 'null'], enum: ['a', null] }],
  [
    { type: 'integer', default: 1, description: 'Count' },
    { type: ['integer', 'null'], description: 'Count (default: 1)' },
  ],
  [{ anyOf: [string, { type: 'number' }] }, { anyOf: [string, { type: 'number' }, { type: 'null' }] }],
  [{ anyOf: [string, { type: 'null' }], default: null, title: 'A' }, { type: ['string', 'null'] }],
])('makes the optional %j required and nullable', (given, sent) => {
  expect(strict(object({ a: given }, []))).toEqual(object({ a: sent }));
});

it.each<[object, object]>([
  [
    { ...string, format: 'uri', maxLength: 9 },
    { ...string, description: 'format: uri, maxLength: 9' },
  ],
  [
    { ...string, format: 'date', pattern: '^2' },
    { ...string, format: 'date', pattern: '^2' },
  ],
  [
    { ...string, pattern: '^(?!x)' },
    { ...string, description: 'pattern: ^(?!x)' },
  ],
  [{ ...string, nullable: true }, { type: ['string', 'null'] }],
  [
    { type: 'number', minimum: 0, multipleOf: 2 },
    { type: 'number', minimum: 0, multipleOf: 2 },
  ],
  [
    { type: 'array', items: string, uniqueItems: true },
    { type: 'array', items: string, description: 'uniqueItems' },
  ],
  [
    { type: 'array', prefixItems: [string, string], items: false },
    { type: 'array', items: string, maxItems: 2 },
  ],
  [{ oneOf: [{ const: 'a' }, { const: 'b' }] }, { ...string, enum: ['a', 'b'] }],
  [{ oneOf: [object({ a: string }), object({})] }, { anyOf: [object({ a: string }), object({})] }],
  [
    { allOf: [string], description: 'A' },
    { ...string, description: 'A' },
  ],
  [{ properties: { default: string }, required: ['default'] }, object({ default: string })],
])('sends %j as %j', (given, sent) => expect(strict(object({ a: given }))).toEqual(object({ a: sent })));

it.each([
  {},
  true,
  { type: 'object' },
  { type: 'object', additionalProperties: string },
  { ...object({}), patternProperties: { '^x': string } },
  { type: 'array' },
  { type: 'array', prefixItems: [string, { type: 'number' }], items: false },
  { allOf: [object({ a: string }), object({ b: string })] },
  { ...object({ a: string }), if: { required: ['a'] }, then: false },
  { enum: [{ a: 1 }] },
  { enum: ['5"'] },
  { $ref: 'https://example.com/schema' },
  { $ref: '#/$defs/missing' },
  { $ref: '#/properties/a' },
  object({ b: { type: ['string', 'null'] } }, []),
])('gives up strict mode for %j', (a) => expect(strict(object({ a }))).toBeUndefined());

it.each<[string, (size: number) => JsonSchema, number]>([
  ['levels', nested, 10],
  ['properties', (size) => object(Object.fromEntries(range(size).map((name) => [name, string]))), 5000],
  ['enum values', (size) => object({ a: { enum: range(size) } }), 1000],
  ['characters', (size) => object({ a: { const: 'x'.repeat(size - 1) } }), 120_000],
  [
    'characters of a large enum',
    (size) => object({ a: { enum: [...range(300).map((name) => name.padEnd(10)), 'x'.repeat(size - 3000)] } }),
    15_000,
  ],
])('stays strict up to the limit on %s', (_, make, limit) => {
  expect(strict(make(limit))).toBeDefined();
  expect(strict(make(limit + 1))).toBeUndefined();
});

it('keeps a reused type in $defs with each $ref alone, inlines one used once and drops one unused', () => {
  const place = { $ref: '#/definitions/Place' };
  const definitions = { Place: object({ a: string }), Once: string, Unused: {} };
  const given = object({ from: { ...place, description: 'Start' }, to: place, by: { $ref: '#/definitions/Once' } }, [
    'from',
    'by',
  ]);
  const sent = { $ref: '#/$defs/Place' };
  expect(strict({ ...given, definitions })).toEqual({
    ...object({ from: { anyOf: [sent], description: 'Start' }, to: { anyOf: [sent, { type: 'null' }] }, by: string }),
    $defs: { Place: definitions.Place },
  });
});

it('keeps recursion, through a definition or the root', () => {
  const folder = ($ref: string) => object({ children: { type: 'array', items: { $ref } } });
  const $defs = { Folder: folder('#/$defs/Folder') };
  const field = { ...object({ top: { $ref: '#/$defs/Folder' } }), $defs };
  expect(strict(field)).toEqual(field);
  expect(strict({ $ref: '#/$defs/Folder', $defs })).toEqual(folder('#'));
});

it('gives up on references that double at every level', () => {
  const level = (path: string, left: number): JsonSchema =>
    left ? object({ a: level(`${path}/properties/a`, left - 1), b: { $ref: `${path}/properties/a` } }) : string;
  expect(strict(level('#', 60))).toBeUndefined();
});

it('sees null behind a reference', () => {
  const name = { $ref: '#/$defs/Name' };
  expect(
    strict({ ...object({ a: name, b: name }, ['a']), $defs: { Name: { type: ['string', 'null'] } } }),
  ).toBeUndefined();
});

it('drops what zod spells out and the model does not need', () => {
  const schema = z.toJSONSchema(z.object({ id: z.uuid(), count: z.int(), mail: z.email().optional() }), {
    io: 'input',
  });
  expect(strict(schema)).toEqual(
    object({
      id: { ...string, format: 'uuid' },
      count: { type: 'integer' },
      mail: { type: ['string', 'null'], format: 'email' },
    }),
  );
});

it('adds what OpenAI demands even of a schema that is not strict', () => {
  expect(wireSchema({ type: 'object', $schema: 'x' }, true)).toEqual({
    strict: false,
    schema: { type: 'object', properties: {} },
  });
  const pair = { type: 'array', prefixItems: [string, { type: 'number' }], default: { type: 'array' } };
  expect(wireSchema(object({ a: { ...pair, items: false } }), true).schema).toEqual(
    object({ a: { ...pair, items: {}, maxItems: 2 } }),
  );
});

it('accepts exactly the values of the original, with null for each field left out', () => {
  // Each sample is a schema, a value that it takes, that value as strict mode spells it, and one that neither takes.
  type Sample = { schema: object; value: unknown; filled: unknown; wrong: unknown };
  const leaf = (schema: object, value: unknown, wrong: unknown): Sample => ({ schema, value, filled: value, wrong });
  const { record } = fc.letrec<{ any: Sample; record: Sample }>((tie) => ({
    any: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(
        leaf({ ...string, pattern: '^a' }, 'a', 'b'),
        leaf({ type: 'integer', maximum: 5, default: 2 }, 5, 6),
        leaf({ enum: ['a', 1] }, 1, 2),
        leaf({ oneOf: [{ const: true }, { type: 'null' }] }, null, false),
        leaf({ $ref: '#/$defs/Code', description: 'A code' }, 'x', 'y'),
      ),
      tie('any').map((item) => ({
        schema: { type: 'array', items: item.schema },
        value: [item.value],
        filled: [item.filled],
        wrong: [item.wrong],
      })),
      tie('any').map((one) => ({ ...one, schema: { anyOf: [one.schema, { const: 'other' }] } })),
      tie('record'),
    ),
    record: fc.tuple(tie('any'), tie('any'), fc.boolean()).map(([a, b, given]) => ({
      schema: object({ a: a.schema, b: b.schema }, ['a']),
      value: { a: a.value, ...(given && { b: b.value }) },
      filled: { a: a.filled, b: given ? b.filled : null },
      wrong: given ? { a: a.filled, b: b.wrong } : { a: a.wrong, b: null },
    })),
  }));
  const ajv = new Ajv({ strict: false });
  let derived = 0;
  const property = fc.property(record, ({ schema, value, filled, wrong }) => {
    const original = { ...schema, $defs: { Code: { const: 'x' } } };
    const sent = strict(original);
    if (!sent) return;
    derived++;
    expect([ajv.validate(original, value), ajv.validate(sent, filled), ajv.validate(sent, wrong)]).toEqual([
      true,
      true,
      false,
    ]);
  });
  fc.assert(property, { seed: 4, numRuns: 100 });
  expect(derived).toBeGreaterThan(50);
});
