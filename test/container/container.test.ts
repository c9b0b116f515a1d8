import { Agent, BaseAgent, Container, Inject, Injectable, RunContext, Runner, token, Tool, Toolset } from 'toolhand';
import { call, scriptedModel } from 'toolhand/testing';
import { collect, failure, gate, setUp } from '../support/run';
import { Hen } from './circular/hen';

const URL = token<string>('URL');
let log: string[];
beforeEach(() => (log = []));

@Injectable()
class Database {
  constructor(@Inject(URL) readonly url: string) {}
  async [Symbol.asyncDispose]() {
    log.push('database');
  }
}

@Injectable()
class Orders {
  constructor(readonly database: Database) {}
  [Symbol.dispose]() {
    log.push('orders');
  }
}

@Injectable()
class Visitor {
  constructor(readonly ctx: RunContext) {}
  [Symbol.dispose]() {
    log.push(`visitor ${this.ctx.userId}`);
  }
}

@Toolset()
class VisitorTools {
  constructor(private readonly visitor: Visitor) {}
  @Tool() who() {
    return this.visitor.ctx.userId;
  }
  @Tool({ needsApproval: true }) leave() {}
}

@Agent({ toolsets: [VisitorTools] })
class Host extends BaseAgent {}

const url = { provide: URL, useFactory: async () => 'db://one' };

test('awaits async factories, shares singletons and disposes of dependants first', async () => {
  const container = new Container([url]);
  const [first, second] = await Promise.all([container.resolve(Orders), container.resolve(Orders)]);
  expect(first).toBe(second);
  expect(first.database.url).toBe('db://one');
  await container.close();
  expect(log).toEqual(['orders', 'database']);
});

test('lets a later provider override an earlier one, and leaves given values to their owner', async () => {
  const database = new Database('db://test');
  const container = new Container([url, Database, { provide: Database, useValue: database }]);
  expect((await container.resolve(Orders)).database).toBe(database);
  await container.close();
  expect(log).toEqual(['orders']);
});

test('disposes of the rest when one disposal throws', async () => {
  const dispose = () => Promise.reject(new Error('stuck'));
  const container = new Container([url, { provide: Orders, useClass: Orders, dispose }]);
  await container.resolve(Orders);
  await expect(container.close()).rejects.toThrow('stuck');
  expect(log).toEqual(['database']);
});

test('tries a failed factory again', async () => {
  const useFactory = jest.fn().mockRejectedValueOnce(new Error('down')).mockResolvedValue('db://two');
  const container = new Container([{ provide: URL, useFactory }]);
  await expect(container.resolve(Database)).rejects.toThrow('down');
  expect((await container.resolve(Database)).url).toBe('db://two');
});

test('gives a subclass the constructor that it inherits, or its own', async () => {
  @Injectable()
  class Replica extends Database {}
  @Injectable()
  class Archive extends Database {
    constructor(readonly orders: Orders) {
      super('db://archive');
    }
  }
  const container = new Container([url]);
  expect((await container.resolve(Replica)).url).toBe('db://one');
  expect((await container.resolve(Archive)).orders).toBeInstanceOf(Orders);
});

test('leaves an optional parameter out when nothing provides it', async () => {
  class Cache {}
  @Injectable()
  class Reader {
    constructor(
      readonly cache?: Cache,
      readonly size = 3,
    ) {}
  }
  expect(await new Container().resolve(Reader)).toEqual({ size: 3 });
});

test('names the path to a missing provider', async () => {
  await expect(new Container().resolve(Orders)).rejects.toThrow(
    'Database needs URL (constructor argument 1). Add a provider for it. Path: Orders -> Database -> URL.',
  );
});

test('names a parameter that is not a class', async () => {
  @Injectable()
  class Mailer {
    constructor(readonly host: string) {}
  }
  await expect(new Container().resolve(Mailer)).rejects.toThrow(/Mailer .* argument 1: string is not a class/);
});

test('names each link of a cycle', async () => {
  const container = new Container([{ provide: URL, inject: [Orders], useFactory: () => '' }]);
  await expect(container.resolve(Orders)).rejects.toThrow(
    'Orders (constructor argument 1) -> Database (constructor argument 1) -> URL (factory argument 1) -> Orders',
  );
});

test('refuses a singleton that would hold the data of one run, before any request', async () => {
  const { runner, model } = setUp([], {
    providers: [{ provide: VisitorTools, useClass: VisitorTools, lifetime: 'singleton' }],
  });
  await expect(runner.run(Host, 'hi')).rejects.toThrow('VisitorTools -> Visitor -> RunContext');
  expect(model.requests).toEqual([]);
});

test('gives each run its own instance of whatever depends on the run', async () => {
  const { runner, ofType } = setUp([call('who'), 'ok', call('who'), 'ok']);
  await runner.run(Host, 'hi', { userId: 'a' });
  await runner.run(Host, 'hi', { userId: 'b' });
  expect(ofType('tool_finished').map(({ output }) => output)).toEqual(['a', 'b']);
  expect(log).toEqual(['visitor a', 'visitor b']);
});

test('disposes of a run on pause, failure and an abandoned stream', async () => {
  const { runner } = setUp([call('leave'), new Error('down'), () => new Promise(() => {})]);
  await runner.run(Host, 'hi', { userId: 'paused' });
  await failure(runner.run(Host, 'hi', { userId: 'failed' }));
  for await (const event of runner.stream(Host, 'hi', { userId: 'left' })) if (event) break;
  expect(log).toEqual(['visitor paused', 'visitor failed', 'visitor left']);
});

test('builds the runner, and closes it with itself', async () => {
  const container = new Container([{ provide: Runner.options, useValue: { model: scriptedModel(['hello']) } }]);
  const runner = await container.resolve(Runner);
  expect(await collect(runner.stream(Host, 'hi').text)).toEqual(['hello']);
  await container.close();
  await expect(runner.run(Host, 'hi')).rejects.toThrow('closed');
});

test('ends the runs that use its singletons before it closes those', async () => {
  const asked = gate();
  const model = scriptedModel([() => new Promise(() => asked.open())]);
  const container = new Container([url, { provide: Runner.options, useValue: { model } }]);
  const run = failure((await container.resolve(Runner)).run(Host, 'hi', { userId: 'u' }));
  await Promise.all([asked.opened, container.resolve(Database)]);
  await Promise.all([container.close(), run]);
  expect(log).toEqual(['visitor u', 'database']);
});

test('names the classes and positions of two files that import each other', async () => {
  await expect(new Container().resolve(Hen)).rejects.toThrow(
    'Hen (constructor argument 1) -> Egg (constructor argument 1) -> Hen',
  );
});
