import { join } from 'node:path';
import { type Analysis, analyze } from '../../src/compiler/analyze';
import { transform } from '../../src/compiler/transform';
import { createProject } from './project';

const HEAD = `import { Ctx, Persist, Tool, type ToolContext } from 'toolhand'; import type { Gone } from './gone';
  interface Heir extends Gone { a: string } type Some = Pick<Gone, never>;
  import { z } from 'zod'; import { z as old } from 'zod/v3'; import { ask } from 'toolhand';
  const User = z.object({ email: z.email(), home: z.object({ zip: z.string() }) }), Note = z.string().nullable();
  const Range = z.object({ to: z.number() }).refine(Boolean), Old = old.string(), Ids = z.object({ ids: z.set(z.int()) });
  const make = () => z.string(), Stock = z.record(z.string(), z.int()); type User = z.infer<typeof User>;
  type Deep<T> = { [K in keyof T]?: Deep<T[K]> }; /** @minimum 1 */ type Text = string | boolean;
  class Money { private cents = 0; add() {} } class Priced { private c; unit = ''; constructor(c: number) {} }
  /** @decodeWith absent */ type Lost = Money; /** @decodeWith count */ type Wrong = Money; const count = (a: string) => 1;
  const Mails = z.array(z.email()); type Mails = z.infer<typeof Mails>; interface More extends Mails {}
  declare const user: User; /** @format uuid */ type Id = string; type Ids = Id[];
  declare const Min: Function; class Dto { @Min(1) n!: number; @Min(1) m = 1 } type Count = Dto['n'];
  /** @minimum 1 */ interface Tagged { a: number }`.replaceAll('\n', '');

const errors: [member: string, message: RegExp][] = [
  ['@Tool() run(a: any) {}', /^Tools\d+\.run: a has type any.*use unknown/],
  ['@Tool() run(a) {}', /a has type any/],
  ['@Tool() run(a: { b: { c: () => void }[] }) {}', /a\.b\[\]\.c has type \(\) => void/],
  ['@Tool() run(a: Map<string, string>) {}', /Use a Record/],
  ['@Tool() run(a: Promise<string>) {}', /It has methods/],
  ['@Tool() run(a: symbol) {}', /has type symbol/],
  ['@Tool() run<T>(a: Partial<T>) {}', /needs a concrete type/],
  ['@Tool() run(a: Gone) {}', /cannot be resolved/],
  ['@Tool() run(a: Partial<Gone>) {}', /cannot be resolved/],
  ['@Tool() run(a: Pick<Gone, never>) {}', /cannot be resolved/],
  ['@Tool() run(a: { b: Some[] }) {}', /cannot be resolved/],
  ['@Tool() run(a: Partial<Heir>) {}', /cannot be resolved/],
  ['@Tool() run(a: [Gone] extends [string] ? 1 : 2) {}', /cannot be resolved/],
  ['@Tool() run(a: Record<keyof Absent & string, 1>) {}', /cannot be resolved/],
  ['@Tool() run(...a: string[]) {}', /rest parameter/],
  ['@Tool() run(a: ToolContext) {}', /Mark it @Ctx\(\)/],
  ['@Tool() static run() {}', /is static/],
  ['@Tool() private run() {}', /not public/],
  ['@Tool() run = () => 1;', /not a method/],
  ['run(a: string): void; run(a: number): void; @Tool() run(a: unknown) {}', /overloaded/],
  ['/** @minimum 1 */ @Tool() run(a: number) {}', /Put it on the parameter/],
  ['@Tool() run(/** @minimum 1 */ a: string) {}', /applies only to these types: number/],
  ['@Tool() run(/** @min 1 */ a: number) {}', /@min, which limits nothing/],
  ['@Tool() run(/** @minimum one */ a: number) {}', /Write a number/],
  ['@Tool() run(/** @pattern ( */ a: string) {}', /regular expression/],
  ['@Tool() run(a: Text) {}', /applies only to these types/],
  ['@Tool() run(a: Tagged) {}', /applies only to these types/],
  ['@Tool() run(/** @minimum: 1 */ a: number) {}', /only a space/],
  ['@Tool() run(/** @uniqueItems */ a: number[]) {}', /limits nothing/],
  ['@Tool() run(/** @pattern a @pattern b */ a: string) {}', /twice/],
  ['@Tool() run(/** @pattern a */ a: `a${string}`) {}', /has a pattern already/],
  ['@Tool() run(/** @format email */ a: Date) {}', /applies only to these types/],
  ['@Tool() run({ /** @minimum 1 */ a }: { a: number }) {}', /in its pattern/],
  ['@Tool() run(a: Money) {}', /type Money.*@decodeWith/],
  ['@Tool() run(a: Money | null) {}', /type Money.*@decodeWith/],
  ['@Tool() run(a: Partial<Money>) {}', /@decodeWith/],
  ['@Tool() run(a: Priced) {}', /type Priced.*@decodeWith/],
  ['@Tool() run(a: Lost) {}', /must name a function/],
  ['@Tool() run(a: Wrong) {}', /does not return/],
  ['@Tool() run(a: string | { b: any }) {}', /a\.b has type any/],
  ['@Tool() run(a: Record<string, any>) {}', /has type any/],
  ['@Tool() run(a: z.infer<ReturnType<typeof make>>) {}', /Keep the schema in a const/],
  ['@Tool() run(a: z.infer<typeof Old>) {}', /zod 3/],
  ['@Tool() run(a: z.infer<typeof Ids>) {}', /takes a Set/],
  ['@Tool() run(a: Partial<z.infer<typeof Range>>) {}', /rules speak of the whole object/],
  ['@Tool() run(a: Deep<User>) {}', /a\.home .*would lose its rules/],
  ['@Tool() run(a: NonNullable<z.infer<typeof Note>>) {}', /would lose its rules/],
  ['@Tool() run(a: Exclude<z.infer<typeof Note>, null>) {}', /would lose its rules/],
  ['@Tool() run(a: Partial<z.infer<typeof Stock>>) {}', /would lose its rules/],
  ["@Tool() run(a: User['email'] & { brand: 1 }) {}", /would lose its rules/],
  ['@Tool() run(a: ReturnType<typeof User.parse>) {}', /would lose its rules/],
  ['@Tool() run(a: ReturnType<typeof Note.parse>) {}', /would lose its rules/],
  ['@Tool() run(a = User.parse({})) {}', /would lose its rules/],
  ['@Tool() run(a: [string, ...Mails]) {}', /would lose its rules/],
  ['@Tool() run(a: More) {}', /would lose its rules/],
  ["@Tool() run(a: (typeof user)['email']) {}", /would lose its rules/],
  ['@Tool() run(a: [number, ...Ids]) {}', /would lose tags/],
  ['@Tool() run(a: Count[]) {}', /lose its @Min\. Take Pick/],
  ["@Tool() run(a: Dto['m']) {}", /lose its @Min/],
  ['@Tool() run(a: Partial<Record<Id, number>>) {}', /has keys with a tag/],
  ["@Tool() run(a: { [key: User['email']]: number }) {}", /has keys with a tag or a schema/],
  ['@Tool() run() { return ask(); }', /asks for no type/],
  ['@Persist() a = { close: () => 1 };', /a\.close has type .* cannot be stored/],
  ['@Persist() static a = 1;', /ordinary instance field/],
];
const warnings: [member: string, message: RegExp][] = [
  ['@Tool() run() {}', /has no description/],
  ['/** Run. @param b Text */ @Tool() run(a: string) {}', /"@param b" names no parameter/],
  ['/** Run. @param c Text */ @Tool() run(@Ctx() c: ToolContext) {}', /describes the context/],
];
const cases = [...errors, ...warnings];
const source = [HEAD, ...cases.map(([member], index) => `class Tools${index} { ${member} }`)].join('\n');

const folder = createProject({
  'bad.ts': source,
  'types.ts': `class Line { count = 1 }
    export interface Order { lines: Line[] }
    export type Endless<T> = { next: Endless<T[]> };`,
  'nested.ts': `${HEAD} import type { Endless, Order } from './types';
    class Nested { /** A */ @Tool() order(a: Order) {} /** B */ @Tool() endless(a: Endless<string>) {} }`,
  'main.ts': `import './good';`,
  'kit.ts': `export { Tool as Action } from 'toolhand'; export * from 'toolhand';`,
  'good.ts': `import { Toolset as Kit } from 'toolhand';
    import { Action, Tool } from './kit';
    import * as all from './kit';
    import { Injectable, Tool as Foreign } from 'other';
    const Reader = (description: string) => Tool({ readOnly: true, description });
    @Kit() class Shop {
      @Action({ description: 'A' }) first() {}
      /** B */ @all.Tool()
      second() {}
      /** C */ @Reader('C') third() {}
      @Foreign() fourth(a: any) {}
    }
    @Injectable() class Service {}`,
  'node_modules/other/index.d.ts': `export function Injectable(): any; export function Tool(): any;`,
});

let analysis: Analysis;
beforeAll(() => void (analysis = analyze({ tsconfig: folder })));

test.each(cases.map(([member, message], index) => ({ member, message, index })))(
  'reports $member',
  ({ message, index }) => {
    const severity = index < errors.length ? 'error' : 'warning';
    const ofClass = analysis.problems.filter(
      (one) => one.message.startsWith(`Tools${index}.`) && one.severity === severity,
    );
    expect(ofClass).toEqual([
      {
        severity,
        file: join(folder, 'bad.ts'),
        line: /Text|Tagged|Lost|Wrong/.test(cases[index]![0]) ? expect.any(Number) : index + 2,
        message: expect.stringMatching(message),
      },
    ]);
  },
);

test('points at the field when the fault lies inside a type', () => {
  expect(analysis.problems.filter(({ file }) => file === join(folder, 'types.ts'))).toMatchObject([
    { line: 2, message: expect.stringMatching(/Nested\.order: a\.lines\[\] needs the class Line.*Export it/) },
    { line: 3, message: expect.stringContaining('nested over 100 deep') },
  ]);
});

test('knows our decorators under any name, and no others, in all that a file imports', () => {
  const file = join(folder, 'good.ts');
  const tools = Object.entries({ first: 7, second: 9, third: 10 }).map(([method, line]) => ({ method, file, line }));
  expect(analyze({ files: [join(folder, 'main.ts')] })).toEqual({
    classes: [{ name: 'Shop', decorator: 'Toolset', file, line: 6, tools }],
    problems: [],
  });
});

test('loading a file fails with all of its errors, each with its line', () => {
  expect(() => transform(source, join(folder, 'bad.ts'), { format: 'commonjs' })).toThrow(
    /bad\.ts:2: Tools0[^]*bad\.ts:3: Tools1/,
  );
});

test('names a file or tsconfig that does not exist', () => {
  expect(() => analyze({ files: ['absent.ts'] })).toThrow('absent.ts does not exist');
  expect(() => analyze({ tsconfig: 'absent.json' })).toThrow('absent.json');
});

test('a tsconfig without experimentalDecorators is one error, however many files need it', () => {
  const tools = `import { Tool } from 'toolhand';\nexport class Tools {\n/** Run. */ @Tool() run() {} }`;
  const folder = createProject({ 'tsconfig.json': {}, 'one.ts': tools, 'two.ts': tools });
  expect(analyze({ tsconfig: folder }).problems).toEqual([
    {
      severity: 'error',
      file: join(folder, 'tsconfig.json'),
      line: 1,
      message: expect.stringContaining('experimentalDecorators'),
    },
  ]);
});
