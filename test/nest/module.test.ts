import {
  Controller,
  Get,
  type INestApplicationContext,
  Inject,
  Injectable,
  Module,
  type ModuleMetadata,
  Param,
  Scope,
} from '@nestjs/common';
import { NestFactory, REQUEST } from '@nestjs/core';
import { Agent, BaseAgent, type Model, RunContext, Runner, Tool, Toolset } from 'toolhand';
import { mcpTools, serveMcp } from 'toolhand/mcp';
import { NestInjector, ToolhandModule, type ToolhandModuleOptions } from 'toolhand/nest';
import { call, scriptedModel } from 'toolhand/testing';

const log: string[] = [];
const apps: INestApplicationContext[] = [];
afterEach(async () => {
  for (const app of apps.splice(0)) await app.close();
  log.length = 0;
});

interface User {
  name: string;
}

@Injectable()
class Database {
  onModuleDestroy() {
    log.push('database');
  }
}

@Injectable({ scope: Scope.TRANSIENT })
class Timer {
  [Symbol.dispose]() {
    log.push('timer');
  }
}

@Injectable({ scope: Scope.REQUEST })
class Transaction {
  constructor(
    readonly database: Database,
    @Inject(REQUEST) readonly user: User,
  ) {}

  async onModuleDestroy() {
    log.push(`transaction of ${this.user.name}`);
  }
}

@Toolset()
class Orders {
  @Inject() timer!: Timer;

  constructor(
    private readonly transaction: Transaction,
    private readonly run: RunContext<User>,
    @Inject('POOL') readonly pool: Database,
  ) {}

  @Tool()
  async whose(): Promise<string> {
    await new Promise((resolve) => setTimeout(resolve, 10));
    this.run.state.set('seen', true);
    return `${this.transaction.user.name} ${this.run.context.name}`;
  }

  @Tool({ needsApproval: true })
  cancel(): void {}

  @Tool()
  hang(): Promise<void> {
    return new Promise(() => log.push('hanging'));
  }

  onModuleDestroy() {
    log.push('orders');
  }
}

@Agent({ toolsets: [Orders] })
class Clerk extends BaseAgent<User> {
  constructor(readonly transaction: Transaction) {
    super();
  }
}

@Controller()
class Chat {
  constructor(private readonly runner: Runner) {}

  @Get(':name')
  async ask(@Param('name') name: string) {
    return (await this.runner.run(Clerk, 'whose', { context: { name } })).finalOutput;
  }
}

const pool = { provide: 'POOL', scope: Scope.REQUEST, inject: [Database], useFactory: (given: Database) => given };

@Module({ providers: [Database, Timer, Transaction, Orders, Clerk, pool], controllers: [Chat] })
class OrdersModule {}

/** Scripted: calls the tool that the user names, then repeats its result. */
const parrot: Model = {
  name: 'parrot',
  async respond({ items }) {
    const { role, content } = items.at(-1)!;
    const text = String(content);
    return role === 'user' ? { text: '', calls: [call(text)], finish: 'stop' } : { text, calls: [], finish: 'stop' };
  },
};

async function start(metadata: ModuleMetadata = { imports: [OrdersModule] }, options: ToolhandModuleOptions = {}) {
  const toolhand = ToolhandModule.forRoot({ model: parrot, store: ':memory:', ...options });
  @Module({ ...metadata, imports: [toolhand, ...(metadata.imports ?? [])] })
  class App {}
  const app = await NestFactory.create(App, { logger: false, abortOnError: false });
  apps.push(app);
  return app.listen(0, '127.0.0.1').then(() => app);
}

const destroyed = (name: string) => ['orders', 'timer', `transaction of ${name}`];

it('gives each of many overlapping runs its own request scope', async () => {
  const url = await (await start()).getUrl();
  const names = Array.from({ length: 20 }, (_, index) => `user${index}`);
  const answers = await Promise.all(names.map(async (name) => (await fetch(`${url}/${name}`)).text()));
  expect(answers).toEqual(names.map((name) => `${name} ${name}`));
  expect(log.sort()).toEqual(names.flatMap(destroyed).sort());
});

it('destroys dependants first, on a pause and after a resume, and leaves singletons and the context alone', async () => {
  const runner = (await start()).get(Runner);
  const context = { name: 'ann', onModuleDestroy: () => log.push('context') };
  const { runId, approvals } = await runner.run(Clerk, 'cancel', { context });
  expect(log.splice(0)).toEqual(destroyed('ann'));
  await runner.resume(Clerk, runId, { context, approve: [approvals[0]!.callId] });
  expect(log).toEqual(destroyed('ann'));
});

it('aborts runs and destroys their instances when the app closes', async () => {
  const run = (await start()).get(Runner).run(Clerk, 'hang', { context: { name: 'ann' } });
  const aborted = expect(run).rejects.toMatchObject({ code: 'aborted' });
  while (!log.length) await new Promise(setImmediate);
  await apps.pop()!.close();
  await aborted;
  expect(log).toEqual(expect.arrayContaining(destroyed('ann')));
});

it('destroys what was built when a neighbour cannot be, and reports a failure to destroy', async () => {
  const failure = new Error('Cannot close.');
  const slow = () =>
    new Promise((resolve) => setTimeout(resolve, 20, { onModuleDestroy: () => Promise.reject(failure) }));
  const providers = [
    ...[Database, Timer, Orders, Clerk, Transaction],
    { provide: 'SLOW', scope: Scope.REQUEST, useFactory: slow },
    { provide: 'BROKEN', scope: Scope.REQUEST, useFactory: () => Promise.reject(new Error('No connection.')) },
    { provide: 'POOL', inject: ['BROKEN', 'SLOW'], useFactory: () => ({}) },
  ];
  const onError = jest.fn();
  const runner = (await start({ providers }, { onError })).get(Runner);
  await expect(runner.run(Clerk, 'whose', { context: { name: 'ann' } })).rejects.toThrow('No connection.');
  expect(log).toEqual(['transaction of ann']);
  expect(onError.mock.calls).toMatchObject([[{ errors: [failure] }, {}]]);
});

it('takes its options from other providers, and shares an agent that needs no request', async () => {
  @Agent()
  class Greeter extends BaseAgent {
    constructor() {
      super();
      log.push('built');
    }
  }
  @Module({ providers: [{ provide: 'REPLY', useValue: 'Hello.' }], exports: ['REPLY'] })
  class Settings {}
  const useFactory = async (reply: string) => ({ model: scriptedModel([reply, reply]) });
  const toolhand = ToolhandModule.forRootAsync({ imports: [Settings], inject: ['REPLY'], useFactory });
  @Module({ imports: [toolhand], providers: [Greeter] })
  class App {}
  apps.push(await NestFactory.createApplicationContext(App, { logger: false }));
  for (const input of ['Hi', 'Hi again']) {
    expect((await apps[0]!.get(Runner).run(Greeter, input)).finalOutput).toBe('Hello.');
  }
  expect(log).toEqual(['built']);
});

it('names a class that no module provides', async () => {
  const runner = (await start({ providers: [Database, Transaction, Clerk] })).get(Runner);
  await expect(runner.run(Clerk, 'whose', { context: { name: 'ann' } })).rejects.toThrow(
    "Nest does not provide Orders. Add it to a module's providers.",
  );
});

it("refuses to start if Nest would share a toolset whose lifetime is 'run'", async () => {
  @Toolset({ lifetime: 'run' })
  class Basket {
    @Tool() add(): void {}
  }
  await expect(start({ providers: [Basket] })).rejects.toThrow(/Basket has lifetime 'run'.*Scope.REQUEST/);
  await expect(start({ providers: [{ provide: Basket, useFactory: () => new Basket() }] })).rejects.toThrow('Basket');
  await expect(
    start({ providers: [{ provide: Basket, useClass: Basket, scope: Scope.REQUEST }] }),
  ).resolves.toBeDefined();
});

it("serves Nest's toolsets over MCP", async () => {
  const container = (await start()).get(NestInjector);
  const context = () => ({ context: { name: 'ann' } });
  await using server = await serveMcp({ toolsets: [Orders], container, context, port: 0, store: ':memory:' });
  await using remote = mcpTools({ url: server.url! });
  const [whose] = await remote.listTools();
  log.length = 0;
  expect(await whose!.invoke('{}')).toBe('ann ann');
  expect(log).toEqual(destroyed('ann'));
});

it("gives a tenant's started run a request scope for each side of a pause, and closes with that tenant provided", async () => {
  const acme = { provide: 'ACME', inject: [Runner], useFactory: (runner: Runner) => runner.tenant('acme') };
  const app = await start({ imports: [OrdersModule], providers: [acme] });
  const run = await app.get<Runner>('ACME').start(Clerk, 'cancel', { context: { name: 'ann' } });
  await run.approve({ callId: (await run.result()).approvals[0]!.callId, by: 'max' });
  expect((await run.result()).status).toBe('done');
  expect(log).toEqual([...destroyed('ann'), ...destroyed('ann')]);
  expect(await app.get(Runner).runs.list()).toEqual([]);
  await apps.pop()!.close();
});

it('refuses options that it would ignore', async () => {
  const open = (options: object) =>
    NestFactory.createApplicationContext(ToolhandModule.forRoot(options), { logger: false, abortOnError: false });
  await expect(open({ context: {} })).rejects.toThrow('has no option context');
  await expect(open({ container: {} })).rejects.toThrow('ToolhandModule takes no providers or container');
  await expect(open({ providers: [] })).rejects.toThrow('ToolhandModule takes no providers or container');
  const stray = { useFactory: () => ({}), hooks: [] };
  expect(() => ToolhandModule.forRootAsync(stray)).toThrow('forRootAsync has no option hooks');
});
