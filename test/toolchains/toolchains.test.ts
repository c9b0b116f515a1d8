import { cpSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { link, write } from '../compiler/files';
import { app, kit, units } from './fixture';
import { createWorkspace, nodes, run } from './workspace';

const PACKAGES = [
  'typescript@~6.0',
  'typescript5@npm:typescript@~5.9',
  'typescript7@npm:typescript@7',
  '@types/node@20',
  'ts-node@10',
  'tsx@4',
  'zod@4',
  'jest@30',
  'ts-jest@29',
  '@swc/core@1',
  '@swc/jest@0.2',
  'vitest@4',
  'esbuild@0.28',
  'publint@0.3',
  '@arethetypeswrong/cli@0.18',
];

interface Toolchain {
  name: string;
  /** Arguments to Node. A first word that names a command in `node_modules/.bin` runs that command. */
  commands: string[];
  type?: 'module';
  typescript?: string;
}

const build = ['toolhand build -b', 'dist/main.js'];
const register = ['--import toolhand/register src/main.ts'];
const toolchains: Toolchain[] = [
  { name: 'toolhand/register, CommonJS', typescript: 'typescript7', commands: register },
  { name: 'toolhand/register, ES modules', type: 'module', typescript: 'typescript7', commands: register },
  { name: 'ts-node', commands: ['ts-node src/main.ts'] },
  { name: 'tsx, CommonJS', commands: ['tsx -r toolhand/register src/main.ts'] },
  { name: 'tsx, ES modules', type: 'module', commands: ['--import toolhand/register --import tsx src/main.ts'] },
  { name: 'ts-jest', commands: ['jest --preset toolhand --cacheDirectory .jest'] },
  { name: '@swc/jest', commands: ['jest -c swc.config.cjs --cacheDirectory .jest'] },
  { name: 'Vitest', type: 'module', commands: ['vitest run'] },
  { name: 'a minified esbuild bundle', commands: ['bundle.mjs', 'bundle.cjs'] },
  { name: 'toolhand build, TypeScript 5.9', typescript: 'typescript5', commands: build },
  { name: 'toolhand build, TypeScript 6, ES modules', type: 'module', commands: build },
  { name: 'toolhand build, TypeScript 7', typescript: 'typescript7', commands: build },
];

const workspace = createWorkspace(PACKAGES);
const { root, install, pack, runNode } = workspace;
const modules = join(root, 'node_modules');

beforeAll(() => {
  write(join(root, 'kit'), kit);
  runNode(join(root, 'kit'), 'toolhand build');
  install(pack(join(root, 'kit')));
  write(join(root, 'built'), app('commonjs'));
  runNode(join(root, 'built'), 'toolhand build -p shared');
}, 600_000);

function createApp({ type, typescript, commands }: Omit<Toolchain, 'name'>) {
  const folder = workspace.createApp(app(type ?? 'commonjs'));
  link(folder, '@shop/shared', join(folder, 'shared'));
  if (typescript) link(folder, 'typescript', join(modules, typescript));
  if (commands !== build) cpSync(join(root, 'built/shared/dist'), join(folder, 'shared/dist'), { recursive: true });
  return folder;
}

function reportOf(folder: string, commands: string[], node?: string) {
  rmSync(join(folder, 'report.json'), { force: true });
  for (const command of commands) runNode(folder, command, node);
  return JSON.parse(readFileSync(join(folder, 'report.json'), 'utf8'));
}

function expected(unitNames: string[]) {
  const line = { properties: { count: { type: 'number', minimum: 1 }, unit: { enum: unitNames } } };
  const item = { description: 'The new one', properties: { title: { minLength: 2 } } };
  const audit = { properties: { level: { type: 'integer', description: 'How urgent', maximum: 3, default: 1 } } };
  return {
    tools: {
      order: { description: 'Place an order.', parameters: { properties: { lines: { items: line } } } },
      pay: { description: 'Move money.', parameters: { required: ['to', 'from'] } },
      create: { description: 'Store one.', parameters: { properties: { item, audit }, required: ['item', 'audit'] } },
      list: { description: 'List them.', parameters: { properties: { limit: { maximum: 50, default: 5 } } } },
      now: { description: 'Tell the time.', parameters: { properties: { zone: { enum: ['utc', 'local'] } } } },
    },
    noted: expect.stringContaining('- note: '),
    paid: 'Ann pays Bob',
    created: 'create,title,true,1',
    refused: expect.stringContaining('lines[0].count'),
    listed: 'books: first 5',
    history: expect.stringContaining('1 from the shelf'),
    year: 2030,
  };
}

describe.each(nodes.map((node) => [run(root, node, ['--version']).trim(), node]))('on Node %s', (_, node) => {
  // Node's module hooks differ in each version. The other toolchains run on the oldest and the newest.
  const isBetween = node !== nodes[0] && node !== nodes.at(-1);
  test.each(toolchains.filter(({ name }) => !isBetween || /register|ts-node|tsx/.test(name)))(
    '$name runs the app, and sees an edit two imports away',
    (toolchain) => {
      const folder = createApp(toolchain);
      expect(reportOf(folder, toolchain.commands, node)).toMatchObject(expected(['kg', 'g']));
      write(folder, units(`'t' | 'kg' | 'g'`));
      expect(reportOf(folder, toolchain.commands, node)).toMatchObject(expected(['t', 'kg', 'g']));
    },
  );
});

test('built output runs without its sources, and never loads a compiler', () => {
  const folder = createApp({ commands: build });
  runNode(folder, 'toolhand build -b');
  for (const sources of ['src', 'shared/src']) rmSync(join(folder, sources), { recursive: true });
  write(folder, { 'list.js': `process.on('exit', () => console.log(Object.keys(require.cache).join()));` });
  expect(reportOf(folder, ['dist/main.js'])).toMatchObject(expected(['kg', 'g']));
  const loaded = runNode(folder, '-r ./list.js dist/main.js');
  expect(loaded).toContain('crud-kit');
  expect(loaded).not.toMatch(/ts-morph|typescript/);
});

test('without the build step, the error gives each set-up', () => {
  expect(() => runNode(createApp({ commands: [] }), 'tsx src/main.ts')).toThrow('tsx -r toolhand/register');
});

test('a source package that tsx compiles without its tsconfig is told why', () => {
  const tsconfig = { extends: 'toolhand/tsconfig.base.json', include: ['src'] };
  const folder = workspace.createApp({
    'package.json': { type: 'module' },
    'tools/tsconfig.json': tsconfig,
    'tools/src/index.ts': `import { Persist } from 'toolhand';\nexport class Cart {\n  @Persist() items = 0;\n}`,
    'app/tsconfig.json': tsconfig,
    'app/src/main.ts': `import '../../tools/src/index.js';`,
  });
  expect(() => runNode(join(folder, 'app'), '--import toolhand/register --import tsx src/main.ts')).toThrow(
    /@Persist on items was compiled without experimentalDecorators.*"include"/,
  );
  expect(runNode(join(folder, 'app'), register[0]!)).toBe('');
});

test('publint finds nothing wrong with the package', () => {
  expect(
    run(root, join(modules, '.bin/publint'), ['run', workspace.tarball, '--strict', '--level', 'warning']),
  ).toContain('All good');
});

test('the types of every entry point resolve, also under "module": "commonjs"', () => {
  const args = [workspace.tarball, '--format', 'ascii', '--exclude-entrypoints', 'jest-preset'];
  expect(run(root, join(modules, '.bin/attw'), args)).toContain('toolhand/testing');
});
