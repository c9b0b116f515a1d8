import { Agent, BaseAgent, Persist, Runner, type Store } from 'toolhand';
import { scriptedModel } from 'toolhand/testing';
import { openStore } from '../../src/store/open';
import { newPath, openFile } from '../store/folders';
import { failure } from '../support/run';
import { stateRules } from './rules';

describe('in memory', () => stateRules(() => openStore(':memory:')));
describe('on SQLite', () => stateRules(() => openStore(newPath())));
describe('on a store that is read ahead', () => {
  stateRules(() => Object.assign(openStore(newPath()), { readStateNow: undefined }));
});

@Agent()
class Chat extends BaseAgent {}

it.each(['before the run', 'during it'])(
  'stops waiting for a store that was locked %s, and saves nothing later',
  async (when) => {
    const [store, session, controller] = [newPath(), { id: 's' }, new AbortController()];
    let other: ReturnType<typeof openFile> | undefined;
    const lock = () => {
      other = openFile(store, 'begin immediate');
      setTimeout(() => controller.abort(), 20);
    };
    const model = {
      name: 'scripted',
      respond: async ({ items }: { items: readonly unknown[] }) => {
        if (items.length > 1) lock();
        return { text: 'answer', calls: [], finish: 'stop' as const };
      },
    };
    const runner = new Runner({ model, store, onError: () => {} });
    await runner.run(Chat, 'one', { session });
    if (when === 'before the run') lock();
    // The lock outlasts both, so to wait for it would be to fail by the test's timeout.
    expect((await failure(runner.run(Chat, 'two', { session, signal: controller.signal }))).code).toBe('aborted');
    await runner.close();
    other!.close();
    await using later = new Runner({ model: scriptedModel([]), store });
    expect((await later.sessions.read(session))!.items).toHaveLength(when === 'during it' ? 3 : 2);
  },
);

it('names the methods that a custom store lacks', () => {
  const store = Object.assign(openStore(':memory:'), { lastErasure: undefined, tenant: undefined }) as unknown as Store;
  expect(() => new Runner({ model: scriptedModel([]), store })).toThrow('The store lacks lastErasure, tenant.');
});

it('refuses stored names that are mistaken or clash', async () => {
  expect(() => Persist('user', 'likes' as never)).toThrow("@Persist('session', { name })");
  expect(() => Persist('session', { name: 'user:likes' })({}, 'likes')).toThrow('Leave out the prefix');
  class Twins {
    @Persist() one = 1;
    @Persist('session', { name: 'one' }) two = 2;
  }
  const runner = new Runner({ model: scriptedModel([]), store: ':memory:' });
  await expect(runner.run(Chat, 'hi', { context: new Twins() })).rejects.toThrow('Twins.one and .two are both stored');
});
