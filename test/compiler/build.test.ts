import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { write } from './files';
import { compiler, createProject, evaluate, node } from './project';

const script = (args: string[]) =>
  `${compiler('build')}.build(${JSON.stringify(args)}).then((code) => (process.exitCode = code))`;
const build = (folder: string, ...args: string[]) => node(folder, '-e', script(args));
const tsconfig = (options: object = {}) => ({
  extends: 'toolhand/tsconfig.base.json',
  compilerOptions: { rootDir: 'src', outDir: 'dist', types: [], lib: ['es2022'], ...options },
  files: ['src/main.ts'],
});

const sources = {
  'src/main.ts': `export { default } from './tools';`,
  'src/tools.ts': `import { Tool, Toolset } from 'toolhand'; import type { Line } from './line';
    @Toolset() export default class { @Tool() run(line: Line) {} }`,
  'src/line.ts': `export class Line { unit!: 'kg' }`,
};
const unitIn = (folder: string) =>
  node(
    folder,
    '-p',
    `require('toolhand').toolsOf(new (require('./dist/main').default)())[0].parameters.properties.unit.enum[0]`,
  ).output;

test('stamps the output, changes nothing the second time, and restamps what an incremental build skips', () => {
  const folder = createProject({ ...sources, 'tsconfig.json': tsconfig({ incremental: true, sourceMap: true }) });
  const output = () => readFileSync(join(folder, 'dist/tools.js'), 'utf8');
  expect(build(folder)).toEqual({ status: 0, output: '' });
  const first = output();
  expect([unitIn(folder), first.split('\n').at(-1)]).toEqual(['kg', '//# sourceMappingURL=tools.js.map']);
  build(folder, '-p', '.');
  expect(output()).toBe(first);
  write(folder, { 'src/line.ts': `export class Line { unit!: 'lb' }` });
  build(folder);
  expect(unitIn(folder)).toBe('lb');
});

test('never puts a new signature on old code, and fails on one that it cannot read', () => {
  const folder = createProject({ ...sources, 'tsconfig.json': tsconfig({ noEmitOnError: true }) });
  const method = (text: string) => ({ 'src/tools.ts': sources['src/tools.ts'].replace('run(line: Line) {}', text) });
  build(folder);
  write(folder, method('run(other: string): number {}'));
  expect(build(folder)).toEqual({ status: 1, output: expect.stringContaining('TS2355') });
  expect(unitIn(folder)).toBe('kg');
  write(folder, method('run(line: any) {}'));
  expect(build(folder)).toEqual({ status: 1, output: expect.stringMatching(/tools\.ts:2: .*line has type any/) });
});

test('names experimentalDecorators when it is missing or turned off', () => {
  const missing = { compilerOptions: { module: 'nodenext', target: 'es2022', types: [], skipLibCheck: true } };
  const off = tsconfig({ experimentalDecorators: false, emitDecoratorMetadata: false });
  const outputWith = (config: object) => build(createProject({ ...sources, 'tsconfig.json': config })).output;
  expect(outputWith(missing)).toContain('tsconfig.json:1: toolhand needs "experimentalDecorators": true');
  expect(outputWith(off)).toContain('tsconfig.json:1: This tsconfig turns "experimentalDecorators" off');
});

test('stamps after each round of --watch', async () => {
  const folder = createProject({ ...sources, 'tsconfig.json': tsconfig() });
  const watcher = spawn(process.execPath, ['-e', script(['--watch'])], { cwd: folder });
  const round = async () => {
    while (!String(await once(watcher.stdout, 'data')).includes('Watching for'));
    return unitIn(folder);
  };
  try {
    expect(await round()).toBe('kg');
    write(folder, { 'src/line.ts': `export class Line { unit!: 'lb' }` });
    expect(await round()).toBe('lb');
  } finally {
    watcher.kill();
    await once(watcher, 'close');
  }
});

describe('a base from a compiled package', () => {
  const subclass = (body: string) => {
    const folder = createProject({
      'main.ts': `import { Tool, Toolset } from 'toolhand'; import { Crud, Query } from 'kit';\n@Toolset() export class Tools extends ${body}`,
      'node_modules/kit/package.json': { name: 'kit', main: 'main.js' },
    });
    cpSync(join(kit, 'dist'), join(folder, 'node_modules/kit'), { recursive: true });
    return folder;
  };
  const kit = createProject({
    'tsconfig.json': tsconfig({ declaration: true, removeComments: true }),
    'src/main.ts': `import { Min } from 'class-validator'; import { Ctx, Tool, type ToolContext } from 'toolhand';
      class Page<T> { /** Rows */ @Min(1) size = 10; after?: T; next?: Page<T> }
      let made = 0;
      export class Query { text!: string; @Min(1) size = 10; id = ++made }
      export class Crud<T> {
        /** Find. @param page Where */
        @Tool() find(@Ctx() ctx: ToolContext, page: Page<T>, patch: Partial<Page<T>>, /** @maxLength 3 */ order = 'asc') {
          return [ctx.toolName, page instanceof Page, page.size, typeof page.after, order].join();
        }
        /** Count. */
        @Tool() count(/** @minimum 0 */ from = 0) { return from; }
        helper(each: (row: T) => void) {}
      }`,
  });
  beforeAll(() => expect(build(kit)).toEqual({ status: 0, output: '' }));

  test('gives its texts, defaults and private DTOs to the resolved generics', () => {
    const calls = [
      { page: { after: 5 }, patch: {} },
      { page: {}, patch: { size: 0 } },
    ].map((args) => JSON.stringify(args));
    const [[find, count, ...others], found, refused] = evaluate(
      subclass('Crud<number> { override count(start?: number) { return 1; } }'),
      `((tools) => Promise.all([tools, ...${JSON.stringify(calls)}.map((args) => tools[0].invoke(args))]))(toolsOf(new main.Tools()))`,
    );
    expect(find.description).toBe('Find.');
    expect(find.parameters).toMatchObject({
      properties: { page: { description: 'Where' }, order: { default: 'asc', maxLength: 3 } },
      required: ['page', 'patch'],
      $defs: {
        Page: { properties: { size: { description: 'Rows', default: 10, minimum: 1 }, after: { type: 'number' } } },
      },
    });
    expect(count).toMatchObject({ description: 'Count.', parameters: { properties: { start: { minimum: 0 } } } });
    expect([others, found, refused]).toEqual([[], 'find,true,10,number,asc', expect.stringContaining('patch.size')]);
  });

  test('gives the defaults of its DTOs to the tools of the app', () => {
    const [{ properties }, reply] = evaluate(
      subclass(`Object { @Tool() ask(whole: Query, part: Omit<Query, 'id'>, patch: Partial<Query>) {
        return [whole.size, part.size, patch.size].join(); } }`),
      `(([ask]) => Promise.all([ask.parameters, ask.invoke('{"whole":{"text":""},"part":{"text":""},"patch":{}}')]))(toolsOf(new main.Tools()))`,
    );
    expect(properties.whole).toMatchObject({ required: ['text'], properties: { size: { default: 10 } } });
    expect([properties.whole.properties.id, reply]).toEqual([{ type: 'number' }, '10,10,']);
  });

  test('refuses a type argument that is not data, with the line of the subclass', () => {
    expect(() => evaluate(subclass('Crud<symbol> {}'), 'toolsOf(new main.Tools())')).toThrow(
      /main\.ts:2: Tools\.find: page\.after/,
    );
  });
});
