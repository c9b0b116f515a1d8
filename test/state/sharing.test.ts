import { Agent, BaseAgent, Ctx, type State, Tool, ToolContext, ToolError, Toolset, toolsOf } from 'toolhand';
import { call, scriptedModel } from 'toolhand/testing';
import { setUp } from '../support/run';

type Work = (state: State, ctx: ToolContext<Job>) => unknown;
type Job = { works: Work[] };

@Toolset()
class Tools {
  @Tool() act(@Ctx() ctx: ToolContext<Job>, n: number) {
    return ctx.context.works[n]!(ctx.state, ctx);
  }
}
@Agent({ toolsets: [Tools] })
class Desk extends BaseAgent<Job> {}

function start() {
  const { runner, errors } = setUp([]);
  const as = async (userId: string, ...works: Work[]) => {
    const model = scriptedModel([call('act', { n: 0 }), 'Ok.']);
    return (await runner.run(Desk, 'Go', { userId, model, context: { works } })).calls[0]!.output;
  };
  return { as, errors };
}

type Book = { addresses: string[] };
const adding = (address: string) => (book: Book) => (book.addresses.push(address), book);

test('update works on a copy of its fallback', async () => {
  const { as } = start();
  const EMPTY: Book = { addresses: [] };
  const save = (address: string) => (state: State) => state.update('user:book', adding(address), EMPTY);
  await as('ann', save('1 Ann St'));
  expect(await as('bob', save('2 Bob Rd'))).toBe('{"addresses":["2 Bob Rd"]}');
  expect(await as('ann', save('3 Ann St'))).toBe('{"addresses":["1 Ann St","3 Ann St"]}');
  expect(EMPTY).toEqual({ addresses: [] });
});

test.each<[string, (state: State, shared: Book, address: string) => unknown]>([
  ['update', (state, shared, address) => state.update<Book>('user:book', (book = shared) => adding(address)(book))],
  [
    'a shallow copy',
    (state, shared, address) => state.update<Book>('user:book', (book = { ...shared }) => adding(address)(book)),
  ],
  ['set', (state, shared, address) => (state.set('user:book', adding(address)(shared)), shared)],
  ['a change after set', (state, shared, address) => (state.set('user:book', shared), adding(address)(shared))],
  [
    'a change in place',
    (state, shared, address) => void state.get<Book[]>('user:book', []).push(adding(address)(shared)),
  ],
])("a constant that holds one user's data is not stored for the next, through %s", async (_, save) => {
  const { as, errors } = start();
  const shared: Book = { addresses: [] };
  await as('ann', (state) => save(state, shared, '1 Ann St'));
  expect(errors).toEqual([]);
  expect(await as('bob', (state) => save(state, shared, '2 Bob Rd'))).not.toContain('Ann');
  expect(await as('bob', (state) => state.get('user:book', 'nothing'))).toBe('nothing');
  expect(errors).toMatchObject([{ message: expect.stringContaining('was stored for another user') }]);
});

test('a constant that nobody changes is stored for everyone', async () => {
  const { as, errors } = start();
  const PLAN = { name: 'free', limits: [1, 2] };
  for (const user of ['ann', 'bob', 'ann']) await as(user, (state) => state.set('user:plan', PLAN));
  expect(await as('bob', (state) => state.get('user:plan'))).toBe(JSON.stringify(PLAN));
  expect(errors).toEqual([]);
});

describe('a call that fails after an update', () => {
  const charge: Work = (state) => state.update('user:credits', (credits) => credits - 30, 100);
  const failAfter =
    (work: Work): Work =>
    async (state, ctx) => {
      await work(state, ctx);
      throw new ToolError('Busy.');
    };
  const told = /^Busy\.\n.*"user:credits"\. That change stands/;

  test('tells the model what was kept', async () => {
    expect(await start().as('ann', failAfter(charge))).toMatch(told);
  });

  test('tells it of an update by an inner call', async () => {
    const inner: Work = (_, ctx) => toolsOf(new Tools())[0]!.invoke('{"n":1}', ctx);
    expect(await start().as('ann', failAfter(inner), charge)).toMatch(told);
  });

  test('says nothing of an update that changed nothing', async () => {
    expect(
      await start().as(
        'ann',
        failAfter((state) => state.update('user:credits', (same) => same)),
      ),
    ).toBe('Busy.');
  });
});
