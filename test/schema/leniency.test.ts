import { toStandardJsonSchema } from '@valibot/to-json-schema';
import * as v from 'valibot';
import { z } from 'zod';
import { standardShape } from '../../src/schema/foreign-shape';

const decode = async (schema: unknown, sent: unknown) =>
  standardShape(schema as never).decode(typeof sent === 'string' ? sent : JSON.stringify(sent));

const lower = (value: unknown) => String(value).toLowerCase();
const queue = z.preprocess(lower, z.enum(['billing', 'login']));

test.each<[string, z.ZodType, unknown]>([
  ['preprocess', queue, 'Billing'],
  ['preprocess of another type', z.preprocess((text) => String(text).split(','), z.array(z.string())), 'a,b'],
  ['preprocess that parses', z.preprocess((text) => JSON.parse(text as string), z.object({ a: z.int() })), '{"a":1}'],
  ['preprocess that renames', z.preprocess((old) => ({ a: (old as { b: 1 }).b }), z.object({ a: z.int() })), { b: 1 }],
  ['preprocess of a missing value', z.preprocess((given) => given ?? 1, z.int()), undefined],
  ['catch', z.enum(['low', 'high']).catch('low'), 'medium'],
  ['catch of a missing value', z.int().catch(0), undefined],
  ['catch around an object', z.object({ at: z.date() }).nullable().catch(null), { at: 5 }],
  ['coercion to text', z.coerce.string(), 12],
  ['coercion to a number', z.coerce.number(), true],
  ['coercion to a date', z.coerce.date(), 86_400_000],
  ['coercion to a bigint', z.coerce.bigint(), true],
  ['an optional part', queue.optional(), 'LOGIN'],
  ['a nullable part', queue.nullable(), 'LOGIN'],
  ['a part with a default', queue.default('login'), 'Billing'],
  ['the items of an array', z.array(queue), ['Billing', 'login']],
  ['an option of a union', z.union([z.int(), queue]), 'Billing'],
])('what zod accepts through %s reaches the tool', async (_, part, value) => {
  const schema = z.object({ value: part });
  const sent = value === undefined ? {} : { value };
  const decoded = await decode(schema, sent);
  expect(decoded).toMatchObject({ ok: true });
  expect(decoded.ok && decoded.value).toEqual(schema.parse(sent));
});

test.each<[string, v.GenericSchema, unknown]>([
  ['fallback', v.fallback(v.picklist(['low', 'high']), 'low'), 'medium'],
  ['fallback around a pipe', v.fallback(v.pipe(v.number(), v.integer()), 0), 'many'],
  ['fallback for a missing value', v.fallback(v.number(), 0), undefined],
  ['fallback for items', v.array(v.fallback(v.pipe(v.string(), v.trim()), '')), [1]],
  ['coercion', v.pipe(v.unknown(), v.transform(Number), v.number()), true],
])('what valibot accepts through %s reaches the tool', async (_, part, value) => {
  const schema = v.object({ value: part });
  expect(await decode(toStandardJsonSchema(schema), { value })).toMatchObject({
    value: v.parse(schema, value === undefined ? {} : { value }),
  });
});

test('the model is shown the declared type, and told what the library refuses', async () => {
  const schema = z.object({ queue, other: z.int() });
  expect(JSON.stringify(standardShape(schema).schema)).not.toContain('toolhand');
  expect(standardShape(schema).schema).toMatchObject({ properties: { queue: { enum: ['billing', 'login'] } } });
  expect(await decode(schema, { queue: 'sales' })).toMatchObject({ problems: [{ path: 'other' }, { path: 'queue' }] });
});

test('repairs, dates and limits still apply', async () => {
  const schema = z.object({
    count: z.int().catch(0),
    flag: z.coerce.boolean(),
    at: z.date().catch(new Date(0)),
    limit: z.coerce.number().optional(),
    id: z.coerce.string().optional(),
  });
  const decoded = await decode(
    schema,
    '{"count":"3","flag":"false","at":"2030-01-31","limit":null,"id":12345678901234567891}',
  );
  expect(decoded.ok && decoded.value).toEqual({
    count: 3,
    flag: false,
    at: new Date('2030-01-31'),
    id: '12345678901234567891',
  });
  expect(await decode(schema, '{"flag":true,"limit":12345678901234567891}')).toMatchObject({
    problems: [{ path: 'limit' }],
  });
});
