import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { project, run, start } from './command';

const tools = (constructorParameters: string, count: string) => `
  import { Inject, Injectable, Scope } from '@nestjs/common';
  import { REQUEST } from '@nestjs/core';
  import { Agent, BaseAgent, Tool, Toolset } from 'toolhand';
  @Injectable({ scope: Scope.REQUEST }) export class Orders {
    constructor(@Inject(REQUEST) readonly customer: { name: string }, ${constructorParameters}) {
      if (!customer.name) throw new Error('It was built outside a run');
    }
    open() { return this.customer.name + ' has ' + ${count} + ' open orders.'; }
  }
  @Toolset() export class OrderTools {
    constructor(private readonly orders: Orders) {}
    /** Count the open orders. */ @Tool() countOrders() { return this.orders.open(); }
  }
  @Agent({ toolsets: [OrderTools] }) export class Clerk extends BaseAgent<{ name: string }> {}
  export const context = { name: 'Ann' };`;

const nestApp = (providers = 'Orders, OrderTools, Clerk, database') =>
  project({
    'orders.ts': tools("@Inject('DB') readonly db: { count: number }", 'this.db.count'),
    'orders.module.ts': `
      import { appendFileSync } from 'node:fs';
      import { Module } from '@nestjs/common';
      import { Clerk, Orders, OrderTools } from './orders';
      const connect = () => (appendFileSync('log', 'open '), { count: 2, onModuleDestroy: () => appendFileSync('log', 'close') });
      const database = { provide: 'DB', useFactory: connect };
      @Module({ providers: [${providers}] }) export class OrdersModule {}`,
    'app.module.ts': `
      import { Module } from '@nestjs/common';
      import { ToolhandModule } from 'toolhand/nest';
      import { call, scriptedModel } from 'toolhand/testing';
      import { OrdersModule } from './orders.module';
      const model = scriptedModel([call('countOrders'), ({ items }) => 'It says: ' + items.at(-1)!.content]);
      @Module({ imports: [ToolhandModule.forRootAsync({ useFactory: () => ({ model }) }), OrdersModule] })
      export class AppModule {}
      export { context } from './orders';`,
    'main.ts': "throw new Error('The server was started');",
  });

describe('a NestJS app', () => {
  it.each([[[]], [['app.module.ts']]])('passes check %j, which builds none of its providers', async (file) => {
    const folder = nestApp();
    const outcome = await run(folder, ['check', ...file, '--snapshot', 'prompts.txt', '--update']);
    expect(outcome).toMatchObject({ code: 0, stdout: expect.stringContaining('Checked 1 agent and 1 tool') });
    expect(readFileSync(join(folder, 'prompts.txt'), 'utf8')).toContain('tool countOrders');
    expect(existsSync(join(folder, 'log'))).toBe(false);
  });

  it.each([
    ['OrderTools, Clerk', /^orders.ts:\d+: error: Nest could not start: .*dependencies of the OrderTools/],
    ['Orders, OrderTools, Clerk', /error: Nest could not start: .*of the Orders .*"DB".*OrdersModule/],
    ['Clerk', /^orders.ts:\d+: error: Nest does not provide OrderTools/],
  ])('fails check if its module provides only %s', async (providers, message) => {
    expect(await run(nestApp(providers), ['check'])).toMatchObject({ code: 1, stdout: expect.stringMatching(message) });
  });

  it("calls a tool with Nest's providers, and shuts them down", async () => {
    const folder = nestApp();
    const outcome = await run(folder, ['call', 'app.module.ts', 'countOrders']);
    expect(outcome).toMatchObject({ code: 0, stdout: 'Ann has 2 open orders.\n' });
    expect(readFileSync(join(folder, 'log'), 'utf8')).toBe('open close');
  });

  it("runs under dev with the module's model", async () => {
    const url = new URL(await start(nestApp(), 'dev', 'app.module.ts').waitFor(/http:\S+(?=\n)/));
    const ask = async (name: string, input: object) =>
      (await fetch(`${url.origin}/api/${name}${url.search}`, { method: 'POST', body: JSON.stringify(input) })).text();
    const { runId } = JSON.parse(await ask('send', { agent: 'Clerk', sessionId: 'one', text: 'How many?' }));
    let view = '';
    while (!/run_finished|run_failed/.test(view)) view = await ask('run', { runId, skip: 0 });
    expect(view).toContain('It says: Ann has 2 open orders.');
  });

  it('needs no module if its classes depend only on classes, and otherwise asks for one', async () => {
    const folder = project({
      'orders.ts': tools('', '3'),
      'token.ts': tools("@Inject('DB') db: object", '3').replace('@Inject(REQUEST)', "@Inject('USER')"),
    });
    expect((await run(folder, ['check', 'orders.ts'])).code).toBe(0);
    expect((await run(folder, ['call', 'orders.ts', 'countOrders'])).stdout).toBe('Ann has 3 open orders.\n');
    expect((await run(folder, ['check', 'token.ts'])).stdout).toContain('Export your root module');
  });
});
