import { inspect } from 'node:util';
import { ArrayMaxSize } from 'class-validator';
import { Agent, BaseAgent, Ctx, Persist, Tool, type ToolContext, Toolset } from 'toolhand';
import { call, scriptedModel } from 'toolhand/testing';
import { setUp } from '../support/run';

let work: (ctx: ToolContext<never>) => unknown;

@Toolset()
class Tools {
  @Tool() act(@Ctx() ctx: ToolContext) {
    return work(ctx as ToolContext<never>);
  }
}
@Agent({ toolsets: [Tools] })
class Desk extends BaseAgent {}

function start() {
  const { runner, errors } = setUp([]);
  async function run<C>(context: C, act: (ctx: ToolContext<C>) => unknown) {
    work = act;
    const model = scriptedModel([call('act'), 'Ok.']);
    return (await runner.run(Desk, 'Go', { userId: 'ann', context, model })).calls[0]!.output;
  }
  const store = (value: unknown) => run(undefined, ({ state }) => state.set('user:tasks', value));
  const stored = () => run(undefined, ({ state }) => state.get('user:tasks'));
  return { run, store, stored, errors };
}

type Task = { title: string; due?: Date; kind?: 'home' | 'work'; tags?: Set<string>; hours?: Record<string, number> };
class Planner {
  @Persist('user') @ArrayMaxSize(9) tasks: Task[] = [];
  @Persist('user') name = 'Ann';
}

test.each([
  ['tasks should be an array', 'tea'],
  ['tasks.0 should be an object', ['tea']],
  ['tasks.1.title should be present', [{ title: 'tea' }, {}]],
  ['tasks.0.due should be a Date', [{ title: 'tea', due: 'today' }]],
  ['tasks.0.kind should be a member of its union', [{ title: 'tea', kind: 'play' }]],
  ['tasks.0.tags.0 should be a string', [{ title: 'tea', tags: new Set([1]) }]],
  ['tasks.0.hours.0 should be a number', [{ title: 'tea', hours: { monday: '1' } }]],
])('reading a stored value is an error where %s', async (message, value) => {
  const { run, store, errors } = start();
  await store(value);
  await run(new Planner(), ({ context }) => context.tasks);
  expect(errors).toMatchObject([{ name: 'StateError', message: expect.stringContaining(message) }]);
});

test('a value that does not fit is kept, locks nobody out, and can be replaced', async () => {
  const { run, store, stored, errors } = start();
  await store(['tea']);
  const context = new Planner();
  expect(await run(context, ({ context }) => (context.name += '!'))).toBe('Ann!');
  expect(() => context.tasks).toThrow('The stored user:tasks does not fit');
  expect(inspect(context)).toContain('Ann!');
  expect(await stored()).toBe('["tea"]');

  await run(context, ({ context }) => void ((context.tasks = []), context.tasks.push({ title: 'mug' })));
  expect(context.tasks).toEqual([{ title: 'mug' }]);
  expect({ stored: await stored(), errors }).toEqual({ stored: '[{"title":"mug"}]', errors: [] });
});

class Upgraded {
  @Persist('user', { upgrade: (titles: string[]) => titles.map((title) => ({ title })) }) tasks: Task[] = [];
}

test('upgrade converts only what does not fit, and the result is saved with the next change', async () => {
  const { run, store, stored } = start();
  await store(['tea']);
  expect(await run(new Upgraded(), ({ context }) => context.tasks)).toBe('[{"title":"tea"}]');
  expect(await stored()).toBe('["tea"]');
  await run(new Upgraded(), ({ context }) => context.tasks.push({ title: 'mug' }));
  expect(await run(new Upgraded(), ({ context }) => context.tasks)).toBe('[{"title":"tea"},{"title":"mug"}]');
});

test.each([
  ['The upgrade of the stored user:tasks failed', 7],
  ['Make its upgrade convert it', [7]],
])('a bad upgrade loses nothing: %s', async (message, value) => {
  const { run, store, stored, errors } = start();
  await store(value);
  await run(new Upgraded(), ({ context }) => context.tasks);
  expect(errors).toMatchObject([{ message: expect.stringContaining(message) }]);
  expect(await stored()).toBe(JSON.stringify(value));
});

test('a renamed property is upgraded, and not given its default', async () => {
  class OldCard {
    stamps = 0;
  }
  class Card {
    count = 0;
    note?: string;
  }
  class Before {
    @Persist('user') card: OldCard = new OldCard();
  }
  class After {
    @Persist('user', { upgrade: ({ stamps }: OldCard) => Object.assign(new Card(), { count: stamps }) })
    card: Card = new Card();
  }
  const { run } = start();
  await run(new Before(), ({ context }) => (context.card.stamps = 4));
  expect(await run(new After(), ({ context }) => ++context.card.count)).toBe('5');
  expect(await run(new After(), ({ context }) => ++context.card.count)).toBe('6');
});

test('a property that was only added gets its default, and an older upgrade is left alone', async () => {
  class Settings {
    @Persist('user', { name: 'tasks', upgrade: (language: string) => ({ language }) })
    settings: { language: string; theme: string } = { language: 'en', theme: 'dark' };
  }
  for (const old of ['pl', { language: 'pl' }]) {
    const { run, store } = start();
    await store(old);
    expect(await run(new Settings(), ({ context }) => context.settings)).toBe('{"language":"pl","theme":"dark"}');
  }
});
