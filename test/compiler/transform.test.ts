import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { print } from '../../src/compiler/codegen/print';
import { transform } from '../../src/compiler/transform';
import { write } from './files';
import { createProject, evaluate } from './project';

const toolset = (parameters: string, head = '') =>
  `import { Tool, Toolset } from 'toolhand'; ${head}\n@Toolset()\nexport class Tools {\n  @Tool() run(${parameters}) {}\n}\n`;
const stamped = (folder: string, file = 'main.ts') =>
  transform(readFileSync(join(folder, file), 'utf8'), join(folder, file), { format: 'commonjs' });
const SCHEMA = 'toolsOf(new main.Tools())[0].parameters';

test('any JSON prints as one line of code that gives it back, and closes no comment', () => {
  const text = fc.string({ unit: fc.constantFrom(...'*/#@"\\`$\n\u2028é', '__proto__', '\ud800') });
  fc.assert(
    fc.property(fc.oneof(fc.jsonValue(), fc.dictionary(text, text)), (value) => {
      expect(print(value)).not.toMatch(/[\n\r\u2028\u2029]|\*\//);
      expect(JSON.stringify(new Function(`return ${print(value)}`)())).toBe(JSON.stringify(value));
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('awkward text and names reach the schema unchanged from a file with a BOM and CRLF', () => {
  const text = '"It\'s" `${x}` *\\/ </script> 日本語 🙂 \\n';
  const source = `import { Tool } from 'toolhand';
    export class Tools {
      /**
       * ${text}
       * Second line.
       */
      @Tool() run(__proto__: { 'a-b': string; class: string }, note = ${JSON.stringify(`${text} */`)}) {
        return new Error().stack!.match(/main.ts:(\\d+)/)![1] + __proto__['a-b'];
      }
    }`;
  const folder = createProject({ 'main.ts': `\uFEFF${source.replaceAll('\n', '\r\n')}` });
  const args = JSON.stringify('{"__proto__":{"a-b":"!","class":""}}');
  const [tool, result] = evaluate(
    folder,
    `(async ([tool]) => [tool, await tool.invoke(${args})])(toolsOf(new main.Tools()))`,
  );
  expect(tool.description).toBe(`${text}\nSecond line.`);
  expect(Object.keys(tool.parameters.properties)).toEqual(['__proto__', 'note']);
  expect(tool.parameters.properties.note.default).toBe(`${text} */`);
  expect(result).toBe('8!');
});

test('a file without our decorators is left alone', () => {
  const source = `declare const Tool: any;\nclass Other {\n  @Tool() run(a: any) {}\n}`;
  expect(stamped(createProject({ 'main.ts': source }))).toBe(source);
});

test('a long-lived process sees each edit: through barrels, to constants and to the tsconfig', () => {
  const config = (file: string) => ({
    extends: 'toolhand/tsconfig.base.json',
    compilerOptions: { paths: { units: [file] } },
  });
  const folder = createProject({
    'tsconfig.json': config('./metric.ts'),
    'main.ts': toolset('line: Line, limit = LIMIT', `import { LIMIT, type Line } from './all';`),
    'all.ts': `export * from './model';`,
    'model.ts': `export * from './line';`,
    'line.ts': `import type { Unit } from 'units'; export interface Line { unit: Unit } export const LIMIT = 11;`,
    'metric.ts': `export type Unit = 'kg';`,
    'imperial.ts': `export type Unit = 'lb';`,
    'other.ts': `export interface Line { other: true } export const LIMIT = 22;`,
  });
  expect(stamped(folder)).toMatch(/"kg".*"default":11/);
  write(folder, { 'metric.ts': `export type Unit = 'mg';` });
  expect(stamped(folder)).toContain('"mg"');
  write(folder, { 'tsconfig.json': config('./imperial.ts') });
  expect(stamped(folder)).toContain('"lb"');
  write(folder, { 'model.ts': `export * from './other';` });
  expect(stamped(folder)).toMatch(/"other".*"default":22/);
});

test('a result with an unresolved import is not kept', () => {
  const source = `import { Injectable } from 'toolhand'; import type { Db } from './db';\n@Injectable() class Service { constructor(db: Db) {} }`;
  const folder = createProject({ 'main.ts': source });
  expect(stamped(folder)).not.toContain('require("./db")');
  write(folder, { 'db.ts': 'export class Db {}' });
  expect(stamped(folder)).toContain('require("./db")');
});

test('a warm start loads no compiler, and a damaged cache is made anew', () => {
  const folder = createProject({
    'main.ts': toolset('unit: Unit', `import type { Unit } from './unit';`),
    'unit.ts': `export type Unit = 'kg';`,
  });
  const start = () =>
    evaluate(folder, `[${SCHEMA}.required, Object.keys(require.cache).some((file) => file.includes('ts-morph'))]`);
  expect(start()).toEqual([['unit'], true]);
  expect(start()).toEqual([['unit'], false]);
  const cache = join(folder, 'node_modules/.cache/toolhand');
  for (const file of readdirSync(cache)) writeFileSync(join(cache, file), '{"key');
  expect(start()).toEqual([['unit'], true]);
});

test('types from packages, global declarations and Node are loaded when a signature needs them', () => {
  const head = `import type { z } from 'zod'; import type { shape } from './shape';`;
  const folder = createProject({
    'main.ts': toolset(
      `a: Partial<z.infer<typeof shape>>, b: Partial<Ambient>, c: Extract<BufferEncoding, 'hex'>`,
      head,
    ),
    'shape.ts': `import { z } from 'zod'; export const shape = z.object({ size: z.number() });`,
    'globals.ts': 'export {}; declare global { interface Ambient { flag: boolean } }',
  });
  expect(evaluate(folder, `${SCHEMA}.properties`)).toMatchObject({
    a: { properties: { size: { type: 'number' } } },
    b: { properties: { flag: { type: 'boolean' } } },
    c: { enum: ['hex'] },
  });
});

test('null survives a tsconfig that is not strict, found through a solution file', () => {
  const folder = createProject({
    'tsconfig.json': { files: [], references: [{ path: './tsconfig.app.json' }] },
    'tsconfig.app.json': { compilerOptions: { strict: false, paths: { '#note': ['./note.ts'] } } },
    'main.ts': toolset('note: Note', `import type { Note } from '#note';`),
    'note.ts': 'export type Note = string | null;',
  });
  expect(stamped(folder)).toContain('"options":[{"kind":"string"},{"kind":"null"}]');
});

test('classes are reached as default exports, in namespaces and in files that import each other', () => {
  const folder = createProject({
    'main.ts': toolset(
      'a: First, b: Deep.Second',
      `import type First from './dto'; import type { Deep } from './dto';`,
    ),
    'dto.ts': `import { Min } from 'class-validator'; import { Tools } from './main';
      export class More extends Tools {}
      export default class { @Min(1) x!: number }
      export namespace Deep { export class Second { @Min(2) y!: number } }`,
  });
  expect(evaluate(folder, `${SCHEMA}.properties`)).toMatchObject({
    a: { properties: { x: { minimum: 1 } } },
    b: { properties: { y: { minimum: 2 } } },
  });
});

describe('the loader', () => {
  test('runs an ES module project with path aliases, .js imports and import.meta', () => {
    const folder = createProject({
      'package.json': { type: 'module' },
      'tsconfig.json': { extends: 'toolhand/tsconfig.base.json', compilerOptions: { paths: { '@/*': ['./lib/*'] } } },
      'main.ts': `export { one } from './lib/one.js'; export { two } from '@/two.mjs'; export const file = import.meta.filename;`,
      'lib/one.ts': 'export const one: number = 1;',
      'lib/two.mts': 'export const two: number = 2;',
    });
    expect(evaluate(folder, 'main')).toEqual({ one: 1, two: 2, file: join(folder, 'main.ts') });
  });

  test('gives the line of a syntax error', () => {
    expect(() => evaluate(createProject({ 'main.ts': '\nconst a = ;' }), 'main')).toThrow(
      'main.ts:2: Expression expected',
    );
  });
});
