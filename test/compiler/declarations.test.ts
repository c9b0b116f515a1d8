import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { transform } from '../../src/compiler/transform';
import { link, write } from './files';
import { compiler, createProject, evaluate, node } from './project';

const types = (maximum: number) => ({
  'src/index.ts': `
    /** @minLength 2 */
    export type Code = string;
    export interface Refund {
      /**
       * In cents.
       * @maximum ${maximum}
       */
      amount: number;
      code: Code;
      'a/** b */ c': 'x/** y */ z';
      way: { kind: 'card'; /** @maxLength 4 */ id: string } | { kind: 'bank'; /** @maxLength 22 */ id: string };
      tags: Array</** @pattern ^[a-z]+$ */ string>;
      shares: { /** @minimum 0 */ [Key in 'a' | 'b']: number };
      extra: { /** @maximum 3 */ [key: string]: number };
      note: Note;
    }
    export class Note {
      /** Secret */ private readonly seen = false;
      /** @maxLength 9 */ text = '';
      constructor(/** @maximum 7 */ readonly stars: number = 1) {}
      /** Secret */ show() { const local: /** @maximum 1 */ number = 1; return local; }
    }`,
});

const typesPackage = () =>
  createProject({
    'package.json': { name: 'dto', main: 'dist/index.js' },
    'tsconfig.json': {
      extends: 'toolhand/tsconfig.base.json',
      compilerOptions: {
        rootDir: 'src',
        outDir: 'dist',
        types: [],
        lib: ['es2022'],
        composite: true,
        removeComments: true,
      },
    },
    ...types(5000),
  });

const main = (from: string) => ({
  'main.ts': `import { Tool } from 'toolhand'; import type { Refund } from '${from}';
    export class Pay {\n@Tool() refund(refund: Refund) {} }`,
});
const schemaIn = (folder: string) => evaluate(folder, 'toolsOf(new main.Pay())[0].parameters');

let fromSource: object;
beforeAll(() => {
  fromSource = schemaIn(createProject({ ...main('./src'), ...types(5000) }));
  expect(JSON.stringify(fromSource).match(/"(?:m(?:in|ax)\w+|pattern)"/g)).toHaveLength(10);
});

test('a package that toolhand builds with removeComments keeps its limits, also after an edit to one', () => {
  const dto = typesPackage();
  const build = () => expect(node(dto, '-e', `${compiler('build')}.build()`)).toEqual({ status: 0, output: '' });
  const declarations = () => readFileSync(join(dto, 'dist/index.d.ts'), 'utf8');
  build();
  const app = createProject({ ...main('dto'), 'node_modules/dto/package.json': { main: 'index.js' } });
  cpSync(join(dto, 'dist'), join(app, 'node_modules/dto'), { recursive: true });
  expect(schemaIn(app)).toEqual(fromSource);

  const first = declarations();
  expect(first).not.toContain('Secret');
  write(dto, types(60));
  build();
  expect(declarations()).toBe(first.replace('5000', '60'));
});

test('so does a workspace package that tsc alone builds', () => {
  const dto = typesPackage();
  const build = () => expect(node(dto, 'node_modules/typescript/bin/tsc')).toEqual({ status: 0, output: '' });
  build();
  const app = createProject(main('dto'));
  link(app, 'dto', dto);
  expect(schemaIn(app)).toEqual(fromSource);

  const stamped = () => transform(main('dto')['main.ts'] + ' ', join(app, 'main.ts'), { format: 'commonjs' });
  expect(stamped()).toContain('"maximum":5000');
  write(dto, types(60));
  expect(stamped()).toContain('"maximum":60');
});
