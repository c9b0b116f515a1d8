import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Files } from '../compiler/files';
import { createWorkspace, newestNode, nodes, run } from './workspace';

/* What a bundler or a tracer ships runs without node_modules, and Bun and Deno run an app too. */

const workspace = createWorkspace([
  ...['typescript@~6.0', '@types/node@20', 'quickjs-wasi@3', 'esbuild@0.28', 'tsdown@0.23', '@vercel/nft@1'],
  ...['bun@1', 'deno@2'],
]);
const { bin, createApp, runNode } = workspace;

/** Takes one turn in a stored session, in which a scripted model runs a script, and prints the conversation so far. */
const app: Files = {
  'package.json': { type: 'module' },
  'tsconfig.json': {
    extends: 'toolhand/tsconfig.base.json',
    compilerOptions: { outDir: 'dist', rootDir: 'src' },
    include: ['src'],
  },
  'src/count.ts': `/** @maximum 9 */\nexport type Count = number;\nexport interface Order { count: Count }`,
  'src/talk.ts': `
    import { Agent, BaseAgent, Ctx, Runner, Tool, ToolContext, Toolset } from 'toolhand';
    import { call, scriptedModel } from 'toolhand/testing';
    import type { Order } from './count.js';

    @Toolset()
    class Shop {
      /** Price an order. */
      @Tool() price(@Ctx() ctx: ToolContext, order: Order): number { return order.count * 7; }
    }

    @Agent({ toolsets: [Shop], scripts: true })
    class Clerk extends BaseAgent {}

    export async function talk(): Promise<string> {
      const code = 'const count: number = 3; return "total " + await tools.price({ count }) + await tools.price({ count: 10 }).catch(() => " refused");';
      const runner = new Runner({ model: scriptedModel([call('runScript', { code }), 'Done.']) });
      await runner.run(Clerk, 'Other', { session: { id: 'other', userId: 'bob' }, model: scriptedModel(['Fine.']) });
      await runner.sessions.deleteUser('bob');
      const result = await runner.run(Clerk, 'Hello', { session: { id: 'one' } });
      await runner.close();
      return JSON.stringify(result.toInputList());
    }`,
  'src/main.ts': `import { talk } from './talk.js'; void talk().then(console.log);`,
};

/** Runs the app twice. The second run must find the first one's turn, and neither may warn. */
function expectToWork(folder: string, program: string, ...args: string[]) {
  for (const turns of [1, 2]) {
    const { stdout, stderr } = spawnSync(program, args, { cwd: folder, encoding: 'utf8', env: environment });
    expect({ stderr, turns: stdout.match(/total 21 refused/g)?.length }).toEqual({ stderr: '', turns });
  }
}
const environment = { DO_NOT_TRACK: '1', DENO_NO_UPDATE_CHECK: '1', DENO_DIR: join(workspace.root, 'deno') };

/** A folder with no node_modules above it. */
let elsewhere: string;
beforeEach(() => void (elsewhere = mkdtempSync(join(tmpdir(), 'toolhand shipped é'))));
afterEach(() => rmSync(elsewhere, { recursive: true, force: true }));

const PLUGIN = `import toolhand from 'toolhand/unplugin';`;
const bundlers = {
  esbuild: (format: string, extension: string) => `${PLUGIN} import { build } from 'esbuild';
    await build({
      entryPoints: ['src/main.ts'], outfile: 'out/main.${extension}', format: '${format}', platform: 'node',
      bundle: true, minify: true, plugins: [toolhand.esbuild()],
    });`,
  tsdown: (format: string) => `${PLUGIN} import { build } from 'tsdown';
    await build({
      entry: 'src/main.ts', outDir: 'out', format: '${format}', dts: false,
      deps: { alwaysBundle: [/.*/] }, plugins: [toolhand.rolldown()],
    });`,
};

describe.each(['esbuild', 'tsdown'] as const)('one file from %s', (bundler) => {
  test.each([
    ['cjs', 'cjs'],
    ['esm', 'mjs'],
  ])('as %s keeps a session and runs scripts, with nothing beside it', (format, extension) => {
    expect(run(workspace.root, newestNode, ['-p', 'parseInt(process.versions.node) >= 24']).trim()).toBe('true');
    const folder = createApp({ ...app, 'bundle.mjs': bundlers[bundler](format, extension) });
    runNode(folder, 'bundle.mjs', newestNode);
    cpSync(join(folder, 'out'), elsewhere, { recursive: true });
    expect(readdirSync(elsewhere)).toEqual([`main.${extension}`]);
    expectToWork(elsewhere, newestNode, `main.${extension}`);
    // An older Node needs the SQLite addon, which it finds in the workspace.
    expectToWork(folder, nodes[0]!, `out/main.${extension}`);
  });
});

describe('built output', () => {
  let folder: string;
  beforeAll(() => void runNode((folder = createApp(app)), 'toolhand build'));

  test.each([...new Set([nodes[0]!, newestNode])])('runs from what @vercel/nft traces, on %s', (node) => {
    const trace = `require('@vercel/nft').nodeFileTrace([process.argv[1]]).then(({ fileList }) => console.log([...fileList].join('\\n')))`;
    const main = join(folder, 'dist/main.js');
    for (const file of run(workspace.root, node, ['-e', trace, main]).trim().split('\n')) {
      cpSync(join(workspace.root, file), join(elsewhere, file));
    }
    expectToWork(elsewhere, node, main.replace(workspace.root, elsewhere));
  });

  test('runs on Deno', () => {
    run(workspace.root, 'npm', ['rebuild', 'deno']);
    expectToWork(folder, bin('deno'), 'run', '-A', 'dist/main.js');
  });
});

describe('Bun', () => {
  const bunfig = { 'bunfig.toml': 'preload = ["toolhand/bun"]\n\n[test]\npreload = ["toolhand/bun"]\n' };
  beforeAll(() => void run(workspace.root, 'npm', ['rebuild', 'bun']));

  test('runs sources', () => expectToWork(createApp({ ...app, ...bunfig }), bin('bun'), 'run', 'src/main.ts'));

  test('tests sources', () => {
    const spec = `import { expect, test } from 'bun:test'; import { talk } from './src/talk';
      test('talks', async () => { console.log(await talk()); }, 100_000);`;
    expect(run(createApp({ ...app, ...bunfig, 'app.test.ts': spec }), bin('bun'), ['test'])).toContain(
      'total 21 refused',
    );
  });

  test('is told of the preload, and not to extend the tsconfig that it extends', () => {
    const main = `import { Tool } from 'toolhand'; class Shop { @Tool() ship() {} }`;
    expect(() => run(createApp({ ...app, 'src/main.ts': main }), bin('bun'), ['src/main.ts'])).toThrow(
      /^ConfigError: @Tool on ship .*toolhand\/bun/m,
    );
  });
});
