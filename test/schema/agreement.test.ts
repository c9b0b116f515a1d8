import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Ajv from 'ajv/dist/2020';
import addFormats from 'ajv-formats';
import fc from 'fast-check';
import type { TypeNode } from '../../src/core/metadata';
import { TypePrinter } from '../../src/inspector/type-text';
import { jsonSchemaShape } from '../../src/schema/foreign-shape';
import { FORMATS } from '../../src/schema/formats';
import { typeErrors } from '../support/type-check';
import { argumentsOf, t } from './trees';

const ajv = addFormats(new Ajv({ strict: false, validateSchema: false, code: { optimize: false } }));
const settings = { seed: 7, numRuns: 200 };

/** A type, and values that have it or nearly do. */
type Sample = readonly [TypeNode, fc.Arbitrary<unknown>];

const number = fc.integer({ min: -2, max: 5 });
const word = fc.constantFrom('', 'a', 'ab', 'abc', '😀', '1', 'true', 'null', '[]', '{}', '{"a":1}');
const stray = fc.oneof(number, word, fc.constantFrom(1.5, true, null, [], {}, [1], { a: 1 }, { z: 1 }));
const noisy = (values: fc.Arbitrary<unknown>) =>
  fc.oneof(
    { weight: 12, arbitrary: values },
    stray,
    values.map((value) => JSON.stringify(value)),
  );

const Tree = t.object({ 'a?': t.integer(), 'b?': t.array(t.ref('Tree')) });
const leaves: Sample[] = [
  [t.string(), word],
  [t.string({ minLength: 1, maxLength: 2 }), word],
  [t.string({ pattern: '^a' }), word],
  [t.number({ exclusiveMinimum: 0, maximum: 4 }), number],
  [t.integer({ minimum: 0, multipleOf: 2 }), number],
  [t.boolean(), fc.boolean()],
  [t.null(), fc.constant(null)],
  [t.unknown(), stray],
  [t.date(), fc.constant('2030-01-31T09:00:00Z')],
  [t.bigint(), fc.bigInt().map(String)],
  [t.ref('Tree'), fc.constantFrom({ a: 1 }, { b: [{ b: [{ a: '1' }] }] }, { b: [{ b: [] }] })],
  ...['a', 'ab', 1, 1.5, true, false].map((value): Sample => [t.literal(value), fc.constant(value)]),
];

const { sample } = fc.letrec<{ sample: Sample }>((tie) => {
  const inner = tie('sample').map(([type, values]): Sample => [type, noisy(values)]);
  const pair = fc.tuple(inner, inner);
  const tagged = ([type, values]: Sample, kind: string): Sample => [
    t.object({ kind: t.literal(kind), a: type }),
    fc.record({ kind: noisy(fc.constant(kind)), a: values }),
  ];
  const union = (options: Sample[]): Sample => [
    t.union(...options.map(([type]) => type)),
    fc.oneof(...options.map(([, values]) => values)),
  ];
  return {
    sample: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(...leaves),
      inner.map(([type, values]): Sample => [t.array(type, { maxItems: 2 }), fc.array(values, { maxLength: 3 })]),
      inner.map(([type, values]): Sample => [t.record(type), fc.dictionary(word, values, { maxKeys: 2 })]),
      pair.map(([a, b]): Sample => [t.tuple([a[0], b[0]], 1), fc.tuple(a[1], b[1])]),
      pair.map(([a, b]): Sample => [
        t.object({ a: a[0], 'b?': b[0] }),
        fc.record({ a: a[1], b: b[1] }, { requiredKeys: ['a'] }),
      ]),
      pair.map(([a, b]) => union([tagged(a, 'x'), tagged(b, 'y')])),
      { weight: 2, arbitrary: fc.array(inner, { minLength: 2, maxLength: 3 }).map(union) },
    ),
  };
});

const cases = sample.chain(([type, values]) =>
  fc.record({ type: fc.constant(type), values: fc.array(noisy(values), { minLength: 10, maxLength: 10 }) }),
);

describe('with Ajv as the judge', () => {
  it('the decoder takes what the schema accepts as it is, and anything else only by repairing it to fit', async () => {
    const seen = { accepted: 0, repaired: 0, refused: 0 };
    await fc.assert(
      fc.asyncProperty(cases, async ({ type, values }) => {
        const shape = argumentsOf({ v: type }, { Tree });
        const accepts = ajv.compile(shape.schema);
        for (const v of values) {
          const text = JSON.stringify({ v });
          const decoded = await shape.decode(text);
          const outcome = !decoded.ok ? 'refused' : decoded.repaired ? 'repaired' : 'accepted';
          seen[outcome]++;
          expect([text, outcome === 'accepted']).toEqual([text, accepts(JSON.parse(text))]);
          if (decoded.ok && decoded.repaired) expect(accepts(JSON.parse(decoded.repaired))).toBe(true);
          if (outcome === 'accepted')
            expect(await jsonSchemaShape(shape.schema).decode(text)).toEqual({ ok: true, value: { v } });
        }
      }),
      settings,
    );
    expect(Math.min(...Object.values(seen))).toBeGreaterThan(100);
  });

  it('a remote schema of any keywords never has a value refused or changed that it accepts', async () => {
    const { schema } = fc.letrec<{ schema: unknown }>((tie) => {
      const inner = tie('schema');
      const some = fc.array(inner, { minLength: 1, maxLength: 2 });
      const keywords = {
        type: fc.constantFrom('object', 'array', 'integer', 'string', ['number', 'null']),
        enum: fc.constantFrom([1, 'a', null], [{ a: 1 }, [1]]),
        minimum: number,
        maxLength: fc.constant(1),
        required: fc.constant(['a']),
        properties: fc.record({ a: inner }),
        patternProperties: fc.record({ '^z': inner }),
        ...{ additionalProperties: inner, items: inner, not: inner },
        ...{ prefixItems: some, anyOf: some, oneOf: some, allOf: some },
      };
      const entry = fc.oneof(
        ...Object.entries(keywords).map(([name, values]) =>
          fc.tuple(fc.constant(name), values as fc.Arbitrary<unknown>),
        ),
      );
      return {
        schema: fc.oneof({ maxDepth: 3 }, fc.boolean(), {
          weight: 4,
          arbitrary: fc.array(entry, { maxLength: 3 }).map(Object.fromEntries),
        }),
      };
    });
    await fc.assert(
      fc.asyncProperty(schema, fc.array(stray, { minLength: 10 }), async (v, values) => {
        const root = { type: 'object', properties: { v } };
        const accepts = ajv.compile(root);
        for (const value of values.map((each) => ({ v: each })).filter((each) => accepts(each))) {
          expect(await jsonSchemaShape(root).decode(JSON.stringify(value))).toEqual({ ok: true, value });
        }
      }),
      settings,
    );
  });

  it.each<[string, fc.Arbitrary<string>]>([
    [
      'date-time',
      fc.stringMatching(/^\d{4}-[01]\d-[0-3]\d[Tt ][0-2]\d:[0-5]\d:[0-6]\d(\.\d{1,9})?(Z|z|[+-][0-2]\d(:?[0-5]\d)?)$/),
    ],
    ['duration', fc.stringMatching(/^P(\d[YMWD]){0,3}(T(\d[HMS]){0,2})?$/)],
    ['email', fc.emailAddress()],
    ['hostname', fc.domain()],
    ['ipv4', fc.ipV4()],
    ['ipv6', fc.ipV6()],
    ['uri', fc.webUrl({ withQueryParameters: true, withFragments: true })],
    ['uuid', fc.uuid()],
  ])('every %s passes', (format, texts) => {
    const accepts = ajv.compile({ type: 'string', format });
    fc.assert(
      fc.property(
        texts.filter((text) => accepts(text)),
        FORMATS.get(format)!,
      ),
      settings,
    );
  });
});

it('with tsc as the judge, the type that toolhand types prints fits all arguments that the decoder lets through', async () => {
  const printer = new TypePrinter();
  const lines: string[] = [];
  for (const { type, values } of fc.sample(cases, settings)) {
    const shape = argumentsOf({ v: type }, { Tree });
    const sent: string[] = [];
    for (const text of values.map((v) => JSON.stringify({ v }))) {
      const decoded = await shape.decode(text);
      if (decoded.ok) sent.push(decoded.repaired ?? text);
    }
    if (sent.length)
      lines.push(`export const case${lines.length}: ${printer.print(shape.schema)}[] = [${sent.join()}];`);
  }
  expect(lines.length).toBeGreaterThan(150);
  const folder = mkdtempSync(join(tmpdir(), 'toolhand-'));
  writeFileSync(join(folder, 'cases.ts'), [...lines, ...printer.declarations].join('\n'));
  const errors = typeErrors([join(folder, 'cases.ts')]);
  rmSync(folder, { recursive: true });
  expect(errors).toEqual([]);
});
