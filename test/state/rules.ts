import {
  Agent,
  BaseAgent,
  Ctx,
  type Model,
  Persist,
  Runner,
  type RunOptions,
  type Store,
  Tool,
  type ToolContext,
  Toolset,
  toolsOf,
} from 'toolhand';
import { call } from 'toolhand/testing';
import { sessionLog } from '../../src/log/names';
import { barrier, failure, gate, resultsIn } from '../support/run';

const DEFAULT_ADDRESS = { street: '' };

class Wallet {
  cents = 0;
  coupon?: string = 'WELCOME';
  add(cents: number): number {
    return (this.cents += cents);
  }
}
class Customer {
  @Persist('user') wallet: Wallet = new Wallet();
  @Persist('user') old: Wallet[] = [];
  @Persist('user') settings: { language: string } = { language: 'en' };
  @Persist('user') name = '';
  @Persist('user') seen: Map<string, number> = new Map();
  @Persist() addresses: { street: string }[] = [DEFAULT_ADDRESS];
}

/** The same classes, one deploy later. */
class Purse extends Wallet {
  tags: string[] = [];
  private seen = new Set(['first']);
  get sights(): number {
    return this.seen.size;
  }
}
class Member {
  @Persist('user', { name: 'wallet' }) purse: Purse = new Purse();
  @Persist('user') old: Purse[] = [];
  @Persist('user') settings: { language: string; theme: string } = { language: 'en', theme: 'dark' };
}

type Work<C = Customer> = (ctx: ToolContext<C>) => unknown;
const works: Work<never>[] = [];

@Toolset()
class Tools {
  @Tool() act(@Ctx() ctx: ToolContext, n: number) {
    return (works[n] as Work<unknown>)(ctx);
  }
  @Tool({ needsApproval: true }) approved(@Ctx() ctx: ToolContext, n: number) {
    return this.act(ctx, n);
  }
}
@Agent({ toolsets: [Tools] })
class Shop extends BaseAgent {}

/** Scripted: makes the calls that the message lists, then answers with their results. */
const model: Model = {
  name: 'scripted',
  async respond({ items }) {
    const asked = items.findLastIndex(({ role }) => role === 'user');
    const results = resultsIn(items.slice(asked));
    const calls = results.length ? [] : (JSON.parse(items[asked]!.content as string) as [string, object][]);
    return { text: results.join(' | '), calls: calls.map(([name, args]) => call(name, args)), finish: 'stop' };
  },
};
const step = <C>(work: Work<C>, tool = 'act') => [tool, { n: works.push(work as Work<never>) - 1 }];
const session = { id: 's', userId: 'ann' };

/** The rules that state keeps on every store. `create` gives a new, empty one. */
export function stateRules(create: () => Store | Promise<Store>): void {
  let store: Store;
  let runner: Runner;
  let errors: string[];
  beforeEach(async () => {
    [store, errors] = [await create(), []];
    runner = new Runner({ model, store, onError: (error) => errors.push(String(error)) });
  });
  afterEach(() => runner.close().then(() => store.close()));

  type Options = RunOptions & { context?: unknown; on?: Runner };
  const start = ({ on = runner, ...options }: Options, ...steps: unknown[]) =>
    on.run(Shop, JSON.stringify(steps), options);
  const go = async <C = Customer>(options: Options, ...all: Work<C>[]) =>
    (await start(options, ...all.map((work) => step(work)))).finalOutput;
  const as = (userId: string, context: unknown = new Customer()) => ({ session: { id: 's', userId }, context });

  describe('a call that is over', () => {
    it.each(['was aborted', 'has returned'])('and %s writes by no route, even into the next run', async (how) => {
      const [inside, wake, wrote] = [gate(), gate(), gate<PromiseSettledResult<unknown>[]>()];
      const [context, controller] = [new Customer(), new AbortController()];
      const late: Work = async ({ state, artifacts }) => {
        await wake.opened;
        const writes = [
          () => (context.name = 'Ann'),
          () => context.wallet.add(1),
          () => context.seen.set('x', 1),
          () => state.set('user:late', 1),
          () => state.update('app:late', () => 1),
          () => artifacts.save('user:late', 'x'),
        ];
        wrote.open(await Promise.allSettled(writes.map(async (write) => write())));
      };
      const aborts = how === 'was aborted';
      const work: Work = (ctx) => (aborts ? (inside.open(), late(ctx)) : void late(ctx));
      void inside.opened.then(() => controller.abort());
      await go({ ...as('ann', context), signal: controller.signal }, work).catch(() => {});

      const look: Work = ({ state }) => [context.name, context.wallet.cents, state.get('app:late', 0)];
      expect(await go(as('bob', context), () => (wake.open(), wrote.opened.then(() => 0)), look)).toBe('0 | ["",0,0]');
      expect((await wrote.opened).map(({ status }) => status)).toEqual(Array(6).fill('rejected'));
      expect(await store.listArtifacts('user:ann')).toEqual([]);
    });

    it('cannot assign a field between runs, while the caller can', async () => {
      const [context, wake] = [new Customer(), gate()];
      let late!: Promise<unknown>;
      await go(as('ann', context), () => void (late = wake.opened.then(() => (context.name = 'late'))));
      wake.open();
      await expect(late).rejects.toThrow('user:name cannot be changed after its run has ended');
      context.name = 'Bob';
      expect(await go(as('bob', context), () => context.name)).toBe('Bob');
    });
  });

  describe('erasure', () => {
    const traces = async () => [
      ...(await store.readState(['user:ann'])),
      ...(await store.listArtifacts('user:ann')),
      ...(await store.listRuns({})),
    ];
    const erase: Work = () => runner.sessions.deleteUser('ann');

    it.each<[string, unknown]>([
      ['set', step(({ state }) => state.set('user:k', 1))],
      ['update', step(({ state }) => state.update('user:k', () => 1))],
      ['an artifact', step(({ artifacts }) => artifacts.save('user:k', 'text'))],
      ['a pause', step(() => 0, 'approved')],
    ])('is not undone by %s in a run without a session that began before it', async (_, write) => {
      await start({ userId: 'ann' }, step(erase), write).catch((error: unknown) => errors.push(String(error)));
      expect(await traces()).toEqual([]);
      expect(errors).toEqual([expect.stringContaining('user was deleted')]);
      await start({ userId: 'ann' }, write);
      expect(await traces()).toHaveLength(1);
    });

    it('is not undone by a run that was waiting for its session', async () => {
      const [inside, leave] = [gate(), gate()];
      const first = go({ session }, () => (inside.open(), leave.opened));
      await inside.opened;
      const second = go({ session }, ({ state }) => state.set('user:k', 1));
      const ends = Promise.allSettled([first, second]);
      await store.listRuns({});
      await runner.sessions.deleteUser('ann');
      leave.open();
      expect((await ends).map(({ status }) => status)).toEqual(['rejected', 'rejected']);
      expect([await traces(), await store.poll([{ logId: sessionLog(session).id }])]).toEqual([[], [undefined]]);
    });

    it('of a tenant is not undone by such a run', async () => {
      const on = runner.tenant('acme');
      const write: Work = ({ state }) => state.set('app:k', 1);
      expect((await failure(go({ on }, () => on.sessions.deleteAll(), write))).code).toBe('store');
      expect(await store.tenant('acme').readState(['app'])).toEqual([]);
    });

    it('is not undone by a context, a result or a session that the app has kept', async () => {
      const context = new Customer();
      const result = await start(
        as('ann', context),
        step<Customer>(() => (context.name = 'Ann')),
      );
      const read = (await runner.sessions.read(session))!;
      await runner.sessions.deleteUser('ann');
      for (const { artifacts } of [result, read])
        await expect(artifacts.save('user:k', 'x')).rejects.toThrow('deleted');
      expect(await go(as('ann', context), () => [context.name])).toBe('[""]');
      // A session of the same id has begun since.
      for (const { artifacts } of [result, read]) await expect(artifacts.save('k', 'x')).rejects.toThrow('deleted');
    });
  });

  describe("one user's data", () => {
    it('never lands in an object that the app shares', async () => {
      const move: Work = ({ context }) => context.addresses.forEach((address) => (address.street = 'Ann Street'));
      const add: Work = ({ context }) => context.addresses.push(DEFAULT_ADDRESS);
      await go(as('ann'), move, add, move, ({ context }) => (context.addresses = [DEFAULT_ADDRESS]), move);
      expect(DEFAULT_ADDRESS).toEqual({ street: '' });
      expect((await runner.sessions.read(session))!.state.addresses).toEqual([{ street: 'Ann Street' }]);
    });

    it('never lands in a shared object that a call sets and reads back, while changes to its own still count', async () => {
      const empty = { items: [] as string[] };
      await go(as('ann'), ({ context, state }) => {
        context.addresses = [DEFAULT_ADDRESS];
        const first = context.addresses[0]!;
        context.addresses = context.addresses.filter(Boolean);
        context.addresses.push({ street: 'New Street' });
        first.street = 'Ann Street';
        state.set('cart', empty);
        state.get<typeof empty>('cart')!.items.push('pills');
        const own = { a: 0, b: 0 };
        state.set('own', own);
        state.get<typeof own>('own')!.a++;
        own.b++;
      });
      expect([DEFAULT_ADDRESS, empty]).toEqual([{ street: '' }, { items: [] }]);
      expect((await runner.sessions.read(session))!.state).toEqual({
        addresses: [{ street: 'Ann Street' }, { street: 'New Street' }],
        cart: { items: ['pills'] },
        own: { a: 1, b: 1 },
      });
    });

    it("does not reach a run inside, of another user or session, that is given the outer one's context", async () => {
      for (const inner of [as('bob'), { userId: 'bob' }, { session: { id: 'guest' } }]) {
        await go(as('ann'), ({ context }) => go({ ...inner, context }, () => 'ran'));
      }
      expect(errors).toEqual(Array(3).fill(expect.stringContaining('another run is using it')));
    });

    it('does not reach the same user id in another tenant through a context', async () => {
      const context = new Customer();
      await go({ userId: 'ann', context }, () => ((context.name = 'Ann'), context.addresses.pop()));
      const look: Work = () => [context.name, context.addresses.length];
      expect(await go({ userId: 'ann', context, on: runner.tenant('acme') }, look)).toBe('["",1]');
    });
  });

  it("lets a run wait for another tenant's session of the same name, but not for its own through another runner", async () => {
    const other = new Runner({ model, store: Object.create(store) as Store });
    const { id } = sessionLog(session);
    await store.tenant('acme').acquire({ log: { id }, holder: 'elsewhere', ttlMs: 100, create: true });
    expect(await go({ session }, () => go({ session, on: runner.tenant('acme') }, () => 'ran'))).toBe('ran');
    await go({ session }, () => go({ session, on: other }, () => 'ran'));
    expect(errors).toEqual([expect.stringContaining('would wait for ever')]);
  });

  describe('conflicts', () => {
    it.each<[string, (value: number) => Work]>([
      [
        'set',
        (value) =>
          ({ state }) =>
            state.set('user:name', `${value}`),
      ],
      [
        'a field',
        (value) =>
          ({ context }) =>
            (context.name = `${value}`),
      ],
      [
        'an invoked tool',
        (value) => (ctx) =>
          toolsOf(new Tools())[0]!.invoke(
            JSON.stringify(step(({ state }) => state.set('user:name', `${value}`))[1]),
            ctx,
          ),
      ],
    ])('do not come of a key that was written unread by %s, and the last write wins', async (_, write) => {
      await go(as('ann'), write(1));
      const slow: Work = async (ctx) => {
        ctx.state.set('order', 'soup');
        await write(1)(ctx);
        await go({ userId: 'ann', context: new Customer() }, write(2));
      };
      expect(await go(as('ann'), slow, ({ state }) => [state.get('order'), state.get('user:name')])).toBe(
        'Done. | ["soup","1"]',
      );
      expect(errors).toEqual([]);
    });

    it('cost N overlapping updates a bounded number of attempts each', async () => {
      let attempts = 0;
      const meet = barrier(30);
      const count: Work = ({ state }) =>
        meet().then(() => state.update<number>('app:n', (n = 0) => (attempts++, n + 1)));
      const numbers = await Promise.all(Array.from({ length: 30 }, (_, id) => go({ session: { id: `${id}` } }, count)));
      expect(new Set(numbers).size).toBe(30);
      expect(attempts).toBeLessThanOrEqual(60);
    });
  });

  describe('classes', () => {
    it('are kept by a run that does not know them, whose read writes nothing', async () => {
      await go(as('ann'), ({ context }) => context.wallet.add(5));
      const before = await store.readState(['user:ann']);
      await go({ session }, ({ state }) => state.get('user:wallet'));
      expect(await store.readState(['user:ann'])).toEqual(before);
      await go({ session }, ({ state }) => state.get<Wallet>('user:wallet')!.cents++);
      expect(await go(as('ann'), ({ context }) => context.wallet.add(1))).toBe('7');
    });

    it('give what a deploy added its default, but not what was cleared, under a stored name', async () => {
      await go(as('ann'), ({ context }) => {
        context.old.push(new Wallet());
        context.settings.language = 'fr';
        context.wallet.add(5);
        delete context.wallet.coupon;
      });
      const before = await store.readState(['user:ann']);
      const look: Work<Member> = ({ context: { purse, old, settings } }) => [
        purse.cents,
        purse.coupon,
        purse.tags,
        old[0]!.sights,
        settings,
      ];
      expect(await go(as('ann', new Member()), look)).toBe('[5,null,[],1,{"language":"fr","theme":"dark"}]');
      expect(await store.readState(['user:ann'])).toEqual(before);
      const tag: Work<Member> = ({ context }) => context.old[0]!.tags.push('vip');
      expect(await go(as('ann', new Member()), tag, tag)).toBe('1 | 2');
    });
  });

  it.each([{ session }, {}])(
    'refuses by name a temp: key that pauses have lost, until it is set (%j)',
    async (options) => {
      const read: Work = ({ state }) => state.get('temp:token', 'fallback');
      const write: Work = ({ state }) => state.set('temp:token', 'hunter2');
      const others: Work[] = [({ state }) => state.get('temp:other', 'unset'), write, read];
      let result = await start(
        options,
        step(write),
        step(() => 0, 'approved'),
        step(read, 'approved'),
        ...others.map((work) => step(work)),
      );
      expect(JSON.stringify(await runner.runs.events(result.runId))).not.toContain('hunter2');
      while (result.status === 'paused')
        result = await runner.resume(Shop, result.runId, { approve: [result.approvals[0]!.callId] });
      expect(result.finalOutput).toMatch(/unset \| Done. \| hunter2$/);
      expect(errors).toEqual([expect.stringContaining('temp:token was set before the run paused')]);
    },
  );

  it("fetches no key twice, and sees another process's changes at the next call", async () => {
    const fill: Work = ({ state }) =>
      Array.from({ length: 200 }, (_, index) => state.set(`app:${index}`, index)).length;
    await go({}, fill, () => 0);
    const reads = (['readState', 'readChanges'] as const).flatMap((name) =>
      store[name] ? jest.spyOn(store, name) : [],
    );
    const change: Work = ({ state }) => (state.delete('app:1'), state.set('app:2', 'new'));
    const other = new Runner({ model, store: Object.create(store) as Store });
    const look: Work = ({ state }) => [1, 2, 3].map((key) => state.get(`app:${key}`));
    await go({ on: other }, () => 0);
    reads.forEach((read) => read.mockClear());
    expect(await go({}, look, () => go({ on: other }, change), look)).toBe('[1,2,3] | Done. | [null,"new",3]');
    const answers = await Promise.all(reads.flatMap((read) => read.mock.results.map(({ value }) => value as unknown)));
    expect(JSON.stringify(answers)).not.toContain('app:3');
  });

  it('lets the model read a slice of a long upload without loading the rest', async () => {
    const text = Array.from({ length: 100_000 }, (_, index) => `${index};café €\n`).join('');
    const load = jest.spyOn(store, 'loadArtifact');
    const files = [{ name: 'cafe\u0301.csv', data: Buffer.from(`\ufeff${text}`, 'utf16le') }];
    const read = ['readArtifact', { name: 'caf\u00e9.csv', offset: 900_000, length: 30 }];
    const { finalOutput } = await start({ session, files }, read);
    expect(finalOutput).toBe(`${text.slice(900_000, 900_030)}\n[Continues at offset 900030 of ${text.length}.]`);
    const loaded = await Promise.all(load.mock.results.map(async ({ value }) => (await value).data.length as number));
    expect(loaded.reduce((sum, length) => sum + length)).toBeLessThan(files[0]!.data.length / 4);
  });
}
