import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Files, write } from '../compiler/files';
import { createWorkspace, environmentOf, newestNode, nodes } from './workspace';

/* An edit to a type reaches the schema under each watcher. Next.js and toolhand's own are tested with those. */

const workspace = createWorkspace(
  [
    ...['typescript@~6.0', '@types/node@24', 'tsx@4', 'vite@8', 'vitest@5', 'esbuild@0.28', 'jest@30', 'ts-jest@29'],
    ...['@nestjs/cli@11', '@nestjs/common@11', '@nestjs/core@11', 'rxjs@7', '@swc/cli@0.7', '@swc/core@1'],
  ],
  // The Nest CLI passes paths to a shell without quotes.
  'toolhand-watchers-',
);

/** The tool's file imports a value from this one too, so a watcher sees it as an ordinary import. */
const address = (country: string): Files => ({
  'src/address.ts': `import type { Weight } from './weight.js';
    export const FEE = 1;
    export interface Address { country: '${country}'; weight: Weight }`,
});
/** No code is ever loaded from this one. */
const weight = (maximum: number): Files => ({
  'src/weight.ts': `/** @maximum ${maximum} */\nexport type Weight = number;`,
});

const shop: Files = {
  'package.json': { type: 'module' },
  'tsconfig.json': { extends: 'toolhand/tsconfig.base.json', include: ['src'] },
  ...address('DE'),
  ...weight(1),
  'src/shop.ts': `
    import { writeFileSync } from 'node:fs';
    import { Tool, Toolset, toolsOf } from 'toolhand';
    import { type Address, FEE } from './address.js';

    @Toolset()
    export class Shop {
      /** Ship. */
      @Tool() ship(to: Address) { return FEE; }
    }

    export const report = () => writeFileSync('schema.txt', JSON.stringify(toolsOf(new Shop())[0]!.parameters));`,
  'src/main.ts': `import { report } from './shop.js'; report();`,
};

const spec = { 'src/shop.spec.ts': `import { report } from './shop'; test('reports', () => report());` };
const vitestConfig = (config: string) => ({
  ...spec,
  'vitest.config.mjs': `import toolhand from 'toolhand/unplugin';
    const project = { plugins: [toolhand.vite()], test: { globals: true } };
    export default ${config};`,
});

const STEP = 'toolhand build --no-compile -p tsconfig.build.json';
/** The files of a new Nest app that matter here, with the documented set-up. */
const nest: Files = {
  'package.json': {},
  'nest-cli.json': { sourceRoot: 'src', exec: `${STEP} && node`, compilerOptions: { deleteOutDir: true } },
  'tsconfig.json': {
    compilerOptions: {
      ...{
        module: 'nodenext',
        target: 'es2023',
        rootDir: './src',
        outDir: './dist',
        types: ['node'],
        skipLibCheck: true,
      },
      ...{ declaration: true, removeComments: true, isolatedModules: true, sourceMap: true },
      ...{ experimentalDecorators: true, emitDecoratorMetadata: true },
    },
  },
  'tsconfig.build.json': { extends: './tsconfig.json', exclude: ['node_modules', 'test', 'dist'] },
  'src/main.ts': `
    import { Module } from '@nestjs/common';
    import { NestFactory } from '@nestjs/core';
    import { ToolhandModule } from 'toolhand/nest';
    import { report, Shop } from './shop';

    @Module({ imports: [ToolhandModule.forRoot()], providers: [Shop] })
    class App {}

    void NestFactory.createApplicationContext(App, { logger: false }).then(() => (console.log('started'), report()));`,
};

interface Watcher {
  name: string;
  command: string;
  files?: Files;
  node?: string;
}

const watchers: Watcher[] = [
  ...[...new Set([nodes[0]!, newestNode])].flatMap((node) =>
    ['module', 'commonjs'].map((type) => ({
      name: `node --watch, ${type}, on ${node === newestNode ? 'the newest' : 'the oldest'} Node`,
      command: '--watch --import toolhand/register src/main.ts',
      files: { 'package.json': { type } },
      node,
    })),
  ),
  {
    name: 'tsx watch',
    command: 'tsx watch --include src -r toolhand/register src/main.ts',
    files: { 'package.json': {} },
  },
  { name: 'vitest --watch', command: 'vitest --watch', files: vitestConfig('project') },
  {
    name: 'vitest --watch with projects',
    command: 'vitest --watch',
    files: vitestConfig('{ test: { projects: [project] } }'),
  },
  {
    name: 'jest --watchAll',
    command: 'jest --watchAll --no-watchman --preset toolhand --cacheDirectory node_modules/.jest',
    files: { ...spec, 'package.json': { jest: { moduleNameMapper: { '^(\\./address)\\.js$': '$1' } } } },
  },
  {
    name: "Vite's dev server",
    command: 'serve.mjs',
    files: {
      'serve.mjs': `
        import { setTimeout as sleep } from 'node:timers/promises';
        import toolhand from 'toolhand/unplugin';
        import { createServer } from 'vite';
        const server = await createServer({ plugins: [toolhand.vite()], server: { middlewareMode: true, ws: false } });
        for (;;) await server.ssrLoadModule('/src/shop.ts').then(({ report }) => report(), console.error).then(() => sleep(100));`,
    },
  },
  {
    name: "esbuild's watch",
    command: 'watch.mjs',
    files: {
      'watch.mjs': `
        import { spawnSync } from 'node:child_process';
        import { context } from 'esbuild';
        import toolhand from 'toolhand/unplugin';
        const run = { name: 'run', setup: (build) => build.onEnd(() => void spawnSync('node', ['out.cjs'])) };
        const options = { entryPoints: ['src/main.ts'], outfile: 'out.cjs', platform: 'node', bundle: true };
        await (await context({ ...options, plugins: [toolhand.esbuild(), run] })).watch();`,
    },
  },
  { name: 'nest start --watch', command: 'nest start --watch', files: nest },
  { name: 'nest start --watch with SWC', command: 'nest start --watch -b swc', files: nest },
];

let running: ChildProcess | undefined;

afterEach(async () => {
  if (running?.exitCode !== null) return;
  // The watcher leads a process group of its own, with the app that it started.
  process.kill(-running.pid!, 'SIGKILL');
  await once(running, 'exit');
  running = undefined;
});

const schemaIn = (folder: string) =>
  existsSync(join(folder, 'schema.txt')) ? readFileSync(join(folder, 'schema.txt'), 'utf8') : '';

test.each(watchers)(
  '$name sees an edit to a type',
  async ({ command, files, node = newestNode }) => {
    const folder = workspace.createApp({ ...shop, ...files });
    const env = environmentOf(node);
    env.PATH += delimiter + dirname(workspace.bin('toolhand'));
    running = spawn(node, workspace.argumentsOf(command), { cwd: folder, env, detached: true });
    let output = '';
    for (const stream of [running.stdout!, running.stderr!]) stream.on('data', (data) => (output += data));

    /** Saves the edit again now and then, since a watcher misses one that comes before it is ready. */
    const expectAfter = async (edit: Files, text: string) => {
      for (let tick = 0; tick < 600 && !schemaIn(folder).includes(text) && running!.exitCode === null; tick++) {
        if (tick % 200 === 10) write(folder, edit);
        await sleep(100);
      }
      if (!schemaIn(folder).includes(text)) throw new Error(`No ${text} in ${schemaIn(folder)}\n${output}`);
    };
    await expectAfter({}, '"DE"');
    await expectAfter(address('ES'), '"ES"');
    await expectAfter(weight(2), '"maximum":2');
  },
  240_000,
);

test("Vitest's cache on disk keeps no old schema", () => {
  const folder = workspace.createApp({ ...shop, ...vitestConfig('project') });
  for (const maximum of [1, 2]) {
    write(folder, weight(maximum));
    workspace.runNode(folder, 'vitest run --fsModuleCache', newestNode);
    expect(schemaIn(folder)).toContain(`"maximum":${maximum}`);
  }
});

test.each([
  ['tsc', 'dist/main.js'],
  ['swc', 'dist/src/main.js'],
])('nest build with %s needs the step after it, and says so at start-up', (builder, main) => {
  const folder = workspace.createApp({ ...shop, ...nest });
  workspace.runNode(folder, `nest build -b ${builder}`);
  expect(() => workspace.runNode(folder, main)).toThrow(
    /^(?![^]*^started)[^]*Shop was loaded without[^]*--no-compile/m,
  );
  workspace.runNode(folder, STEP);
  workspace.runNode(folder, main);
  expect(schemaIn(folder)).toMatch(/"DE".*"maximum":1/);
});
