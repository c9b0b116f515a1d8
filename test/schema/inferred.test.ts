import { FormatRegistry, type Static, type StaticDecode, Type } from '@sinclair/typebox';
import { Agent, BaseAgent, Tool, toolsOf } from 'toolhand';
import * as v from 'valibot';
import { z } from 'zod';
import * as mini from 'zod/mini';
import { definitionsOf } from '../../src/tool/toolset';
import { setUp } from '../support/run';
import { type Refund as Imported, schemas } from './schemas';
import { pathsOf, valueOf } from './trees';

/* eslint-disable @typescript-eslint/no-unused-vars -- Only the signatures matter here. */

export const Zod = z.object({
  email: z.email().describe('Who to tell'),
  cents: z.int().min(1).default(100),
  code: z.string().transform((code) => code.length),
  at: z.date().optional(),
});
const Mini = mini.object({
  email: mini.email().check(mini.describe('Who to tell')),
  cents: mini._default(mini.int().check(mini.minimum(1)), 100),
  code: mini.pipe(
    mini.string(),
    mini.transform((code) => code.length),
  ),
  at: mini.optional(mini.date()),
});
const Valibot = v.object({
  email: v.pipe(v.string(), v.email(), v.description('Who to tell')),
  cents: v.optional(v.pipe(v.number(), v.integer(), v.minValue(1)), 100),
  code: v.pipe(
    v.string(),
    v.transform((code) => code.length),
  ),
  at: v.optional(v.date()),
});
const Box = Type.Object({
  email: Type.String({ format: 'email', description: 'Who to tell' }),
  cents: Type.Integer({ minimum: 1, default: 100 }),
  code: Type.Transform(Type.String())
    .Decode((code) => code.length)
    .Encode(String),
  at: Type.Optional(Type.Date()),
});

type Refund = z.infer<typeof Zod>;
const Email = z.email();
const Even = z.number().refine((n) => Promise.resolve(n % 2 === 0), 'Make it even');
const Large = z
  .number()
  .refine((n) => n > 100, 'Make it large')
  .transform((n) => -n);
const Limit = z.int().default(20);
const Folder = z.object({
  name: z.string().min(1),
  get children() {
    return z.array(Folder);
  },
});
const Tree = Type.Recursive((self) => Type.Object({ size: Type.Number({ minimum: 1 }), parts: Type.Array(self) }));
declare function notify(to: z.infer<typeof Email>): void;
interface Page<T> {
  items: T[];
}
interface Noted extends Omit<Refund, 'code'> {
  note: string;
}

class Tools {
  @Tool() zod(input: Refund) {}
  @Tool() mini(input: mini.infer<typeof Mini>) {}
  @Tool() valibot(input: v.InferOutput<typeof Valibot>) {}
  @Tool() box(input: StaticDecode<typeof Box>) {}

  @Tool() zodPatch(input: Partial<Refund>) {}
  @Tool() miniPatch(input: Partial<mini.infer<typeof Mini>>) {}
  @Tool() valibotPatch(input: Partial<v.InferOutput<typeof Valibot>>) {}
  @Tool() boxPatch(input: Partial<StaticDecode<typeof Box>>) {}

  @Tool() zodPick(input: Pick<Refund, 'cents'>) {}
  @Tool() miniPick(input: Pick<mini.output<typeof Mini>, 'cents'>) {}
  @Tool() valibotPick(input: Pick<v.InferOutput<typeof Valibot>, 'cents'>) {}
  @Tool() boxPick(input: Pick<StaticDecode<typeof Box>, 'cents'>) {}

  @Tool() raw(input: z.input<typeof Zod>) {}
  @Tool() inside(
    list?: z.infer<typeof Email>[],
    page?: Page<z.infer<typeof Email>>,
    plain?: Page<string>,
    record?: Record<string, z.infer<typeof Email> | null>,
    pair?: [number, Refund['email']],
    noted?: Noted,
    both?: Pick<Refund, 'email'> & { more: number },
    items?: Page<z.infer<typeof Email>>['items'],
    imported?: Readonly<Imported>,
    line?: Imported['lines'][number],
    member?: z.infer<typeof schemas.name>,
    folders?: z.infer<typeof Folder>[],
    tree?: Static<typeof Tree>,
    passed?: Parameters<typeof notify>[0],
    byName?: Partial<Record<string, z.infer<typeof Email>>>,
    deep?: { refund: Refund }['refund']['email'],
    mails?: Record<string, z.infer<typeof Email>>,
    either?: z.infer<typeof Even> | z.infer<typeof Large>,
  ) {}
  @Tool() limited(limit: z.infer<typeof Limit>) {}
}

const shape = (name: string, of: object = Tools) =>
  definitionsOf(of as typeof Tools).find((one) => one.name === name)!.shape;
const email = 'jo@example.com';

// ArkType and TypeBox 1 are ES modules, which jest cannot require. The toolchains suite has them.
describe.each(['zod', 'mini', 'valibot', 'box'])('a type inferred with %s', (name) => {
  it('shows the texts, defaults and limits of its schema', () => {
    expect(shape(name).schema).toMatchObject({
      type: 'object',
      properties: {
        email: { format: 'email', description: 'Who to tell' },
        cents: { type: 'integer', minimum: 1, default: 100 },
        at: { format: 'date-time' },
      },
      additionalProperties: false,
    });
  });

  it('is repaired, validated and transformed', async () => {
    const at = '2030-01-01T00:00:00Z';
    expect(await valueOf(shape(name), { email, cents: '5', code: 'abc', at })).toEqual({
      email,
      cents: 5,
      code: 3,
      at: new Date(at),
    });
    expect(await valueOf(shape(name), { email, code: '', at: null })).toEqual({ email, cents: 100, code: 0 });
    expect((await pathsOf(shape(name), { email: 'nope', cents: -9, code: 'a' })).sort()).toEqual(['cents', 'email']);
  });

  it('keeps its rules but not its defaults under Partial', async () => {
    const patch = shape(`${name}Patch`);
    expect(JSON.stringify(patch.schema)).not.toMatch(/"default"|"required"/);
    expect(await valueOf(patch, { code: 'ab' })).toEqual({ code: 2 });
    expect((await pathsOf(patch, { email: 'nope', cents: 0 })).sort()).toEqual(['cents', 'email']);
  });

  it('keeps its defaults under Pick', async () => {
    expect(await valueOf(shape(`${name}Pick`), {})).toEqual({ cents: 100 });
    expect((await pathsOf(shape(`${name}Pick`), { email, cents: 0 })).sort()).toEqual(['cents', 'email']);
  });
});

test('the input type of a schema is validated, and arrives as it was sent', async () => {
  expect(await valueOf(shape('raw'), { email, code: 'ab' })).toEqual({ email, code: 'ab' });
  expect(await pathsOf(shape('raw'), { email: 'nope', code: 'ab' })).toEqual(['email']);
});

test.each<[string, unknown, unknown, string]>([
  ['list', [email], ['x'], 'list[0]'],
  ['page', { items: [email] }, { items: ['x'] }, 'page.items[0]'],
  ['plain', { items: ['x'] }, { items: [1] }, 'plain.items[0]'],
  ['record', { a: email, b: null }, { a: 'x' }, 'record.a'],
  ['pair', [1, email], [1, 'x'], 'pair[1]'],
  ['noted', { email, cents: 1, note: '' }, { email: 'x', note: '' }, 'noted.email'],
  ['both', { email, more: 1 }, { email: 'x', more: 1 }, 'both.email'],
  ['items', [email], ['x'], 'items[0]'],
  ['imported', { lines: [{ count: 1 }] }, { lines: [] }, 'imported'],
  ['line', { count: 1 }, { count: 0 }, 'line.count'],
  ['member', 'Jo', 'J', 'member'],
  [
    'folders',
    [{ name: 'a', children: [] }],
    [{ name: 'a', children: [{ name: '', children: [] }] }],
    'folders[0].children[0].name',
  ],
  ['tree', { size: 1, parts: [] }, { size: 1, parts: [{ size: 0, parts: [] }] }, 'tree.parts[0].size'],
  ['passed', email, 'x', 'passed'],
  ['byName', { a: email }, { a: 'x' }, 'byName.a'],
  ['deep', email, 'x', 'deep'],
  ['mails', { a: email }, { a: 'x' }, 'mails.a'],
  ['either', 2, 3, 'either'],
])('a schema holds inside another type: %s', async (key, good, bad, path) => {
  expect(await valueOf(shape('inside'), { [key]: good })).toEqual({ [key]: good });
  expect(await pathsOf(shape('inside'), { [key]: bad })).toEqual([path]);
});

test('the definitions of recursive schemas are shown, and a union tries each schema', async () => {
  const { schema } = shape('inside');
  const references = [...JSON.stringify(schema).matchAll(/"\$ref":"(.*?)"/g)].map(([, to]) =>
    to!.replace('#/$defs/', ''),
  );
  expect(new Set(references)).toEqual(new Set(Object.keys(schema.$defs!)));
  expect(await valueOf(shape('inside'), { either: 101 })).toEqual({ either: -101 });
  expect(await valueOf(shape('limited'), {})).toEqual({ limit: 20 });
});

test('a generic base gets its schema from the subclass, and a mixin from its argument', async () => {
  abstract class Crud<S extends z.ZodType> {
    @Tool() create(item: z.infer<S>) {}
  }
  class Refunds extends Crud<typeof Zod> {
    @Tool() other() {}
  }
  function crud<S extends z.ZodType>(schema: S) {
    class Mixed {
      @Tool() create(item: z.infer<typeof schema>) {}
    }
    return Mixed;
  }
  class More extends crud(Zod) {
    @Tool() other() {}
  }
  for (const tools of [Refunds, More])
    expect(await pathsOf(shape('create', tools), { email: 'x', code: '' })).toEqual(['email']);
});

test('a typed output is held to its schema', async () => {
  @Agent()
  class Clerk extends BaseAgent<unknown, Refund> {}
  @Agent()
  class Finder extends BaseAgent<unknown, z.infer<typeof Email>> {}
  const { runner } = setUp([
    '{"email":"x","code":"a"}',
    `{"email":"${email}","code":"a"}`,
    '{"value":"x"}',
    `{"value":"${email}"}`,
  ]);
  expect((await runner.run(Clerk, 'go')).finalOutput).toEqual({ email, cents: 100, code: 1 });
  expect((await runner.run(Finder, 'go')).finalOutput).toBe(email);
});

test('what the source does not show of a schema is refused when the tool is made', () => {
  const refined = <S extends z.ZodObject>(schema: S): S => schema.refine(() => true);
  const Range = refined(z.object({ from: z.number() }));
  const Custom = z.object({ id: z.custom<string>() });
  class Patches {
    @Tool() run(input: Partial<z.infer<typeof Range>>) {}
  }
  class Customs {
    @Tool() run(input: z.infer<typeof Custom>) {}
  }
  expect(() => toolsOf(new Patches())).toThrow('takes from out of Range, which is refined');
  expect(() => toolsOf(new Customs())).toThrow('Custom has no JSON Schema');
});

test('a pipe inside a pipe hides no rule or transform', () => {
  const base = v.object({ from: v.number() });
  const Checked = v.pipe(
    v.pipe(
      base,
      v.check(({ from }) => from > 0),
    ),
    v.description('A range'),
  );
  const Moved = v.pipe(
    v.pipe(
      base,
      v.transform(({ from }) => ({ from: from + 1 })),
    ),
    v.description('A range'),
  );
  class Checks {
    @Tool() run(input: Partial<v.InferOutput<typeof Checked>>) {}
  }
  class Moves {
    @Tool() run(input: Partial<v.InferOutput<typeof Moved>>) {}
  }
  expect(() => toolsOf(new Checks())).toThrow('takes from out of Checked');
  expect(() => toolsOf(new Moves())).toThrow(/Moved|lose its rules/);
});

test('a default that is computed is supplied but not shown', async () => {
  let count = 0;
  const Payment = z.object({
    key: z.int().default(() => ++count),
    at: z.date().default(() => new Date()),
    time: z.number().default(Date.now),
    cents: z.int().default(5),
  });
  class Payments {
    @Tool() pay(input: z.infer<typeof Payment>) {}
    @Tool() pick(input: Pick<z.infer<typeof Payment>, 'key'>) {}
  }
  expect(JSON.stringify(shape('pay', Payments).schema).match(/"default":[^,}]*/g)).toEqual(['"default":5']);
  expect(await valueOf(shape('pick', Payments), {})).toEqual({ key: count });
});

test('a format that TypeBox cannot check is refused when the tool is made', async () => {
  const Link = Type.Object({ to: Type.String({ format: 'uri-reference' }) });
  class Links {
    @Tool() run(input: Static<typeof Link>) {}
  }
  expect(() => toolsOf(new Links())).toThrow('FormatRegistry.Set');
  FormatRegistry.Set('uri-reference', (text) => text.includes('/'));
  expect(await valueOf(shape('run', Links), { to: 'a/b' })).toEqual({ to: 'a/b' });
});
