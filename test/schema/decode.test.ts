import type { TypeNode } from '../../src/core/metadata';
import { MAX_CHARACTERS, MAX_DEPTH, normalizeAllArguments, normalizeArguments } from '../../src/schema/parse';
import { MAX_PROBLEMS } from '../../src/schema/problems';
import { argumentsOf, pathsOf, problemsOf, t, valueOf } from './trees';

const one = (type: TypeNode) => argumentsOf({ v: type });
const nest = (depth: number) => `{"v":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`;

describe('repairs', () => {
  it.each<[string, TypeNode, string, unknown]>([
    ['a number as text', t.number(), '{"v":"4"}', 4],
    ['a boolean as text', t.boolean(), '{"v":"false"}', false],
    ['a listed number as text', t.union(t.literal('all'), t.literal(4)), '{"v":"4"}', 4],
    ['an object as text', t.object({ n: t.number() }), '{"v":"{\\"n\\":\\"1\\"}"}', { n: 1 }],
    ['an array as text', t.array(t.string()), '{"v":"[\\"a\\"]"}', ['a']],
    ['a fence', t.number(), '```json\r\n{"v":3}\r\n```', 3],
    ['a byte order mark', t.number(), '\uFEFF{"v":3}', 3],
    ['double encoding', t.number(), '"{\\"v\\":3}"', 3],
  ])('reads %s', async (_name, type, text, v) => {
    expect(await one(type).decode(text)).toEqual({ ok: true, value: { v }, repaired: JSON.stringify({ v }) });
  });

  it.each(['', ' \n', 'null'])('reads %j as no arguments', async (text) => {
    expect(await argumentsOf({}).decode(text)).toEqual({ ok: true, value: {}, repaired: '{}' });
  });

  it.each(['4', '{"n":1}', 'null', ' x ', '```a```'])('leaves the string %j alone', async (v) => {
    const shape = one(t.union(t.number(), t.object({ n: t.number() }), t.null(), t.string()));
    expect(await shape.decode(JSON.stringify({ v }))).toStrictEqual({ ok: true, value: { v } });
  });

  it.each<[TypeNode, unknown]>([
    [t.number(), 'four'],
    [t.number(), ''],
    [t.number(), '0x10'],
    [t.number(), '1,000'],
    [t.number(), null],
    [t.integer(), '4.5'],
    [t.boolean(), 1],
    [t.string(), 4],
    [t.array(t.string()), 'a'],
    [t.literal('a'), '"a"'],
  ])('does not guess that %j means %j', async (type, v) => {
    expect(await pathsOf(one(type), { v })).toEqual(['v']);
  });

  it('drops null for an optional, and keeps it where the type has it', async () => {
    const note = t.union(t.string(), t.null());
    const shape = argumentsOf({ 'limit?': t.number(), 'tag?': note, note });
    expect(await valueOf(shape, { limit: null, tag: null, note: null })).toStrictEqual({ tag: null, note: null });
  });

  it('refuses a value that two different repairs would fit', async () => {
    const shape = one(t.union(t.object({ a: t.number(), b: t.string() }), t.object({ a: t.string(), b: t.number() })));
    expect(await problemsOf(shape, { v: { a: '1', b: '2' } })).toEqual([
      expect.stringContaining('more than one thing'),
    ]);
  });

  it("gives each decoding of a reply's arguments a value of its own", async () => {
    const [text] = normalizeAllArguments([JSON.stringify({ v: ['x'] })]) as [string];
    const shape = one(t.array(t.string()));
    ((await valueOf(shape, text)).v as string[]).pop();
    expect(await valueOf(shape, text)).toEqual(JSON.parse(text));
  });
});

describe('problems', () => {
  it('are all listed, each with its path and what was expected', async () => {
    const shape = argumentsOf({
      title: t.string(),
      lines: t.array(t.object({ qty: t.integer({ minimum: 1 }) }), { maxItems: 1 }),
      stock: t.record(t.boolean()),
    });
    expect(
      await problemsOf(shape, { titel: 'x', lines: [{ qty: 0 }, { qty: 'x' }], stock: { 'red pen': 2 }, dryRun: true }),
    ).toEqual([
      'titel: unknown property: did you mean title?',
      'lines[0].qty: expected at least 1, got 0',
      'lines[1].qty: expected an integer, got "x"',
      'lines: expected at most 1 item, got 2',
      'stock["red pen"]: expected true or false, got 2',
      'dryRun: unknown property: expected only title, lines or stock',
      'title: is required: expected a string',
    ]);
  });

  it('are bounded in number and length', async () => {
    const problems = await problemsOf(one(t.array(t.number())), { v: Array(500).fill('x'.repeat(1000)) });
    expect(problems).toHaveLength(MAX_PROBLEMS + 1);
    expect(problems.at(-1)).toBe(': and 450 more problems');
    expect(problems[0]!.length).toBeLessThan(120);
  });

  it('do not take an inherited property for an argument', async () => {
    expect(await pathsOf(argumentsOf({ constructor: t.string() }), { toString: 1 })).toEqual([
      'toString',
      'constructor',
    ]);
  });

  it.each<[TypeNode, unknown, unknown]>([
    [t.number({ exclusiveMinimum: 0 }), 0.1, 0],
    [t.number({ exclusiveMaximum: 1 }), 0.9, 1],
    [t.number({ multipleOf: 0.01 }), 0.07, 0.071],
    [t.string({ maxLength: 1 }), '😀', 'ab'],
    [t.string({ pattern: '^\\p{Lu}$' }), 'É', 'é'],
    [t.string({ pattern: '^a\\-b$' }), 'a-b', 'ab'],
    [t.string({ format: 'email' }), 'a.b+c@example.com', 'a@b'],
    [t.string({ format: 'date' }), '2028-02-29', '2030-02-29'],
    [t.string({ format: 'time' }), '09:00:00+01:00', '25:00:00Z'],
    [t.string({ format: 'duration' }), 'P1DT2H', 'PT'],
    [t.string({ format: 'hostname' }), 'example.com', '-example.com'],
    [t.string({ format: 'ipv4' }), '192.0.2.1', '192.0.2.256'],
    [t.string({ format: 'ipv6' }), '2001:db8::1', '2001:db8:::1'],
    [t.string({ format: 'uri' }), 'mailto:a@example.com', '/path'],
    [t.string({ format: 'url' }), 'https://example.com/é', 'example.com'],
    [t.string({ format: 'uuid' }), '123e4567-e89b-12d3-a456-426614174000', '123e4567'],
    [t.tuple([t.string(), t.number()], 1), ['a'], ['a', 1, 2]],
    [t.bigint({ minimum: 1 }), '90071992547409931', 0],
  ])('hold %j: %j passes and %j does not', async (type, good, bad) => {
    expect([await pathsOf(one(type), { v: good }), await pathsOf(one(type), { v: bad })]).toEqual([[], ['v']]);
  });
});

describe('unions', () => {
  const payment = one(
    t.union(t.object({ kind: t.literal('card'), last4: t.string() }), t.object({ kind: t.literal('cash') })),
  );

  it('speak of the branch that the tag selects', async () => {
    expect(await problemsOf(payment, { v: { kind: 'card' } })).toEqual(['v.last4: is required: expected a string']);
  });

  it('list the tags when none is given or known', async () => {
    expect(await problemsOf(payment, { v: { kind: 'iou' } })).toEqual(['v.kind: expected "card" or "cash", got "iou"']);
    expect(await problemsOf(payment, { v: {} })).toEqual(['v.kind: is required: expected "card" or "cash"']);
  });

  it('speak of the nearest branch when there is no tag', async () => {
    const shape = one(t.union(t.object({ id: t.number() }), t.object({ name: t.string(), age: t.number() })));
    expect(await pathsOf(shape, { v: { name: 'x', age: 'old' } })).toEqual(['v.age']);
  });

  it('revive by the branch that fits', async () => {
    const shape = one(t.array(t.union(t.object({ at: t.string(), a: t.null() }), t.object({ at: t.date() }))));
    const at = '2030-01-01T00:00:00Z';
    expect(await valueOf(shape, { v: [{ at, a: null }, { at }] })).toEqual({
      v: [{ at, a: null }, { at: new Date(at) }],
    });
  });

  it.each([
    ['1', true],
    [1, true],
    ['x', false],
  ])('finish on 200 nested untagged levels that end in %j', async (end, ok) => {
    const branch = (name: string) => t.object({ 'next?': t.ref('Node'), 'at?': t.date(), [name]: t.number() });
    const shape = argumentsOf({ v: t.ref('Node') }, { Node: t.union(branch('a'), branch('b'), branch('c')) });
    let v: object = { c: end };
    for (let level = 0; level < 200; level++) v = { next: v, c: 1 };
    expect((await shape.decode(JSON.stringify({ v }))).ok).toBe(ok);
  });
});

describe('dates and large numbers', () => {
  it.each([
    ['2030-01-31T09:00:00.25+01:30', '2030-01-31T07:30:00.250Z'],
    ['2030-01-31 09:00:00-00:30', '2030-01-31T09:30:00.000Z'],
    ['0050-01-01T00:00:00z', '0050-01-01T00:00:00.000Z'],
  ])('reads %s', async (v, iso) => {
    expect(await valueOf(one(t.date()), { v })).toEqual({ v: new Date(iso) });
  });

  it.each(['2030-02-30T00:00:00Z', '2030-01-31T09:00:00', '2030-01-31', 'tomorrow', 0])(
    'refuses the date %j',
    async (v) => {
      expect(await problemsOf(one(t.date()), { v })).toEqual([expect.stringContaining('with its offset')]);
    },
  );

  it.each(['-9007199254740993', '"-9007199254740993"'])('keeps every digit of the bigint %s', async (literal) => {
    const text = `{"s":"\\" 12345678901234567890","v":${literal}}`;
    const decoded = await argumentsOf({ s: t.string(), v: t.bigint() }).decode(normalizeAllArguments([text])[0]!);
    expect(decoded.ok && decoded.value).toEqual({ s: '" 12345678901234567890', v: -9007199254740993n });
  });

  it.each<[TypeNode, string]>([
    [t.integer(), '9007199254740992'],
    [t.integer(), '1e21'],
    [t.integer(), '"9007199254740993"'],
    [t.number(), '9007199254740993'],
    [t.number(), '1e400'],
    [t.unknown(), '9007199254740993'],
    [t.union(t.number(), t.null()), '9007199254740993'],
    [t.bigint(), '1e21'],
    [t.bigint(), `"${'9'.repeat(1001)}"`],
  ])('refuses what %j cannot hold exactly (%#)', async (type, literal) => {
    expect(await pathsOf(one(type), `{"v":${literal}}`)).toEqual(['v']);
  });

  it.each(['5972000000000000000000000', '1152921504606846976', '6.022e23', '0.12345678901234567890'])(
    'takes %s as a number',
    async (literal) => {
      expect(await valueOf(one(t.number()), `{"v":${literal}}`)).toEqual({ v: Number(literal) });
    },
  );
});

describe('a bigint that is shown as an integer', () => {
  it('is told from a string, and keeps its digits in the repaired text', async () => {
    const shape = argumentsOf({ v: t.array(t.union(t.string(), t.bigint())), min: t.bigint({ minimum: 1 }) });
    expect(await shape.decode('{"v":[5,"5",9007199254740993],"min":"9007199254740995"}')).toEqual({
      ok: true,
      value: { v: [5n, '5', 9007199254740993n], min: 9007199254740995n },
      repaired: '{"v":[5,"5",9007199254740993],"min":9007199254740995}',
    });
  });
});

describe('limits', () => {
  it.each([t.unknown(), t.record(t.unknown()), t.object({})])('refuse __proto__ in %j', async (type) => {
    expect(await pathsOf(one(type), '{"v":{"__proto__":{"polluted":true}}}')).toEqual(['v.__proto__']);
  });

  it('hold for depth, also in JSON inside a string', async () => {
    expect(await problemsOf(one(t.unknown()), nest(MAX_DEPTH))).toEqual([]);
    expect(await problemsOf(one(t.unknown()), nest(MAX_DEPTH + 1))).toEqual([expect.stringContaining('too deeply')]);
    expect(await pathsOf(one(t.record(t.unknown())), { v: nest(100_000) })).toEqual(['v']);
    expect(await problemsOf(one(t.string()), { v: '"['.repeat(1000) })).toEqual([]);
  });

  it('hold for size', async () => {
    expect(await problemsOf(one(t.string()), { v: 'x'.repeat(MAX_CHARACTERS - 8) })).toEqual([]);
    expect(await problemsOf(one(t.string()), { v: 'x'.repeat(MAX_CHARACTERS) })).toEqual([
      expect.stringContaining('too large'),
    ]);
  });
});

describe('the arguments that a call replays with', () => {
  it('are the same text when that is a JSON object', () => {
    expect(normalizeArguments(' {"n": 3}')).toBe(' {"n": 3}');
  });

  it.each(['```json\n{"n":3}\n```', '"{\\"n\\":3}"', '```\n"{\\"n\\":3}"\n```'])('are unwrapped from %j', (text) => {
    expect(normalizeArguments(text)).toBe('{"n":3}');
  });

  it.each(['', '{"body":"Dear', '[1]', 'null', '"x"', nest(MAX_DEPTH + 1)])('are {} for anything else (%#)', (text) => {
    expect(normalizeArguments(text)).toBe('{}');
  });
});
