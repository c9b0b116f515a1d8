import { spawnSync } from 'node:child_process';
import { delimiter } from 'node:path';
import type { Files } from './files';
import { createProject } from './project';

/** The Node binaries to run on, listed like PATH. They differ in which module hooks they have. */
const nodes = (process.env.TOOLHAND_TEST_NODES ?? process.execPath).split(delimiter);

const app: Files = {
  'tsconfig.json': { extends: 'toolhand/tsconfig.base.json', compilerOptions: { paths: { '@/*': ['./lib/*'] } } },
  'lib/order.ts': `export interface Order { size: Size } export enum Size { Large = 'L' } export class Stock {}`,
  'lib/parts/index.ts': `export const part: string = 'index';`,
  'lib/late.ts': `export const late: string = 'late';`,
  'lib/module.mts': `export const module: string = 'mts';`,
  'main.ts': `import { Ctx, Tool, ToolContext, Toolset, toolsOf } from 'toolhand';
    import { Order, Stock as Shelf } from '@/order';
    import { module as mts } from './lib/module.mjs';
    import { part } from './lib/parts';

    @Toolset()
    class Shop {
      constructor(readonly shelf?: Shelf) {}
      @Tool() ship(@Ctx() ctx: ToolContext, order: Order) { return new Error().stack!.match(/main.ts:\\d+/)![0]; }
    }

    void import('./lib/late.js').then(async ({ late }) => {
      const [tool] = toolsOf(new Shop());
      const [type] = Reflect.getMetadata('design:paramtypes', Shop);
      const format = typeof require === 'undefined' ? 'module' : require.main === module && require.cache && 'commonjs';
      console.log(format, part, late, mts, type.name, await tool!.invoke('{"size":"L"}'));
    });`,
};

describe.each(nodes)('%s --import toolhand/register', (node) => {
  const start = (folder: string, flag = '--import') => {
    const { stdout, stderr } = spawnSync(node, [flag, 'toolhand/register', 'main.ts'], { cwd: folder });
    return `${stdout}${stderr}`.trim();
  };

  test.each(['module', 'commonjs'])(
    'runs a %s app that imports interfaces as values, with its metadata and its line numbers',
    (type) => {
      expect(start(createProject({ ...app, 'package.json': { type } }))).toBe(`${type} index late mts Stock main.ts:9`);
    },
  );

  test('also runs a CommonJS app when it is given to --require', () => {
    expect(start(createProject(app), '--require')).toBe('commonjs index late mts Stock main.ts:9');
  });

  test('lets an ES module import CommonJS sources, and CommonJS import a package that is only an ES module', () => {
    const folder = createProject({
      'package.json': { type: 'module' },
      'main.ts': `import one, { two, three, four } from './old/index.js'; console.log(one, two, three, await four());`,
      'old/package.json': {},
      'old/index.ts': `export * from './more'; export default 1; export const two: number = 2;`,
      'old/more.ts': `export const three = 3; export const four = async () => (await import('modern')).default;`,
      'node_modules/modern/package.json': { type: 'module', exports: { import: './index.js' } },
      'node_modules/modern/index.js': 'export default await 4;',
    });
    expect(start(folder)).toBe('1 2 3 4');
  });

  test('runs top-level await in an ES module, and says what CommonJS needs for it', () => {
    const main = { 'main.ts': `import 'toolhand';\nconsole.log(await Promise.resolve('awaited' as string));` };
    expect(start(createProject({ ...main, 'package.json': { type: 'module' } }))).toBe('awaited');
    expect(start(createProject(main))).toMatch(/main\.ts:2: .*top-level await.*"type": "module"/);
  });
});
