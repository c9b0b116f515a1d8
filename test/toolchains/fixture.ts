import type { Files } from '../compiler/files';

const tsconfig = (compilerOptions: object, rest?: object) => ({
  extends: 'toolhand/tsconfig.base.json',
  compilerOptions: { outDir: 'dist', rootDir: 'src', ...compilerOptions },
  include: ['src'],
  ...rest,
});

/** A second package. It ships `.js` and `.d.ts` without comments, and does not export its DTO. */
export const kit: Files = {
  'package.json': { name: 'crud-kit', version: '1.0.0', main: 'dist/index.js', files: ['dist'] },
  'tsconfig.json': tsconfig({ declaration: true, removeComments: true }),
  'src/index.ts': `
    import { Max } from 'class-validator';
    import { Ctx, type Integer, Tool, type ToolContext } from 'toolhand';

    class Audit {
      /** How urgent */
      @Max(3) level: Integer = 1;
    }

    export abstract class Crud<T extends object> {
      /**
       * Store one.
       * @param item The new one
       */
      @Tool()
      create(item: T, @Ctx() ctx: ToolContext, audit: Audit): string {
        return [ctx.toolName, Object.keys(item), audit instanceof Audit, audit.level].join();
      }

      /** List them. */
      @Tool()
      list(/** @maximum 50 */ limit: Integer = 20): string {
        return 'first ' + limit;
      }
    }`,
};

/** The type that is edited between runs, two imports away from its tool. */
export const units = (names: string): Files => ({ 'src/model/units.ts': `export type Unit = ${names};` });

/** A workspace: the app, and a project that it refers to. */
export function app(type: 'commonjs' | 'module'): Files {
  const js = type === 'module' ? '.js' : '';
  return {
    'shared/package.json': { name: '@shop/shared', main: 'dist/index.js' },
    'shared/tsconfig.json': tsconfig({ composite: true }),
    'shared/src/index.ts': `
      import { MinLength } from 'class-validator';
      import { Tool, Toolset } from 'toolhand';

      export class Book {
        @MinLength(2) title!: string;
      }

      @Toolset()
      export class Clock {
        /** Tell the time. */
        @Tool() now(zone: 'utc' | 'local'): string { return zone; }
      }`,

    'package.json': { name: 'app', type },
    'tsconfig.json': tsconfig(
      { incremental: true, sourceMap: true, paths: { '@/*': ['./src/*'] } },
      { references: [{ path: 'shared' }] },
    ),
    ...units(`'kg' | 'g'`),
    'src/model/line.ts': `
      import { Min } from 'class-validator';
      import type { Unit } from './units${js}';

      export class Line {
        @Min(1) count!: number;
        unit!: Unit;
      }`,
    'src/model/note.ts': `
      import { z } from 'zod/mini';

      export const Note = z.string().check(z.maxLength(3));
      export type Note = z.infer<typeof Note>;`,
    'src/stock.ts': `
      import { Injectable } from 'toolhand';

      @Injectable()
      export class Stock { readonly place = 'shelf'; }`,
    'src/orders.ts': `
      import { Tool, Toolset } from 'toolhand';
      import type { Line } from '@/model/line${js}';
      import type { Stock } from './stock${js}';

      @Toolset()
      export class Tools {
        constructor(private readonly stock: Stock) {}

        /** Place an order. */
        @Tool() order(lines: Line[]): string { return lines.length + ' from the ' + this.stock.place; }
      }`,
    'src/payments.ts': `
      import * as toolhand from 'toolhand';
      import { z } from 'zod';
      import type { Note } from './model/note${js}';

      export const Name = z.string().trim();

      @toolhand.Toolset()
      export class Tools {
        /** Move money. */
        @toolhand.Tool() pay(to: z.infer<typeof Name>, from: string, note?: Note): string { return from + ' pays ' + to; }
      }`,
    'src/books.ts': `
      import type { Book } from '@shop/shared';
      import { Crud } from 'crud-kit';
      import { Toolset } from 'toolhand';

      @Toolset()
      export class Books extends Crud<Book> {
        override list(limit = 5): string { return 'books: ' + super.list(limit); }
      }`,
    'src/report.ts': `
      import { writeFileSync } from 'node:fs';
      import { Clock } from '@shop/shared';
      import { Agent, BaseAgent, Runner, toolsOf } from 'toolhand';
      import { call as ask, scriptedModel } from 'toolhand/testing';
      import { Books } from './books${js}';
      import { Tools as Orders } from './orders${js}';
      import { Tools as Payments } from './payments${js}';
      import { Stock } from './stock${js}';

      @Agent({ toolsets: [Orders] })
      class Clerk extends BaseAgent<unknown, { due: Date }> {}

      export async function report(): Promise<void> {
        const tools = [new Orders(new Stock()), new Payments(), new Books(), new Clock()].flatMap((one) => toolsOf(one));
        const call = (name: string, args: object) => tools.find((tool) => tool.name === name)!.invoke(JSON.stringify(args));
        const order = ask('order', { lines: [{ count: 1, unit: 'g' }] });
        const model = scriptedModel([order, '{"due":"2030-01-02T00:00:00Z"}']);
        const result = await new Runner({ model }).run(Clerk, 'One gram');
        writeFileSync('report.json', JSON.stringify({
          tools: Object.fromEntries(tools.map(({ name, description, parameters }) => [name, { description, parameters }])),
          paid: await call('pay', { from: 'Ann', to: ' Bob ' }),
          noted: await call('pay', { from: 'Ann', to: 'Bob', note: 'long' }),
          created: await call('create', { item: { title: 'Emma' }, audit: {} }),
          refused: await call('order', { lines: [{ count: 0, unit: 'g' }] }),
          listed: await call('list', {}),
          history: JSON.stringify(result.toInputList()),
          year: result.finalOutput.due.getUTCFullYear(),
        }));
      }`,
    'src/main.ts': `import { report } from './report${js}'; void report();`,
    'app.spec.ts': `
      import { report } from './src/report${js}';
      declare const test: (name: string, run: () => Promise<void>) => void;
      test('reports', report);`,

    'vitest.config.mjs': `
      import toolhand from 'toolhand/unplugin';
      export default { plugins: [toolhand.vite()], test: { globals: true } };`,
    'bundle.mjs': `
      import { build } from 'esbuild';
      import toolhand from 'toolhand/unplugin';
      await build({
        entryPoints: ['src/main.ts'], outfile: 'bundle.cjs', platform: 'node', bundle: true, minify: true,
        plugins: [toolhand.esbuild()],
      });`,
    'swc.config.cjs': `
      module.exports = { transform: { '\\\\.ts$': ['toolhand/jest', { compiler: '@swc/jest' }] } };`,
  };
}
