import { Agent, BaseAgent, type Model, Runner, type Store } from 'toolhand';
import { MemoryStore } from '../../src/store/memory';
import { chatOn, endOf } from '../run/line';
import { Clock } from './clock';
import { Random } from './random';

/* What takes minutes, or is a rate, on the simulation's clock. */

@Agent()
class Desk extends BaseAgent {}

const MINUTE = 60_000;
const silent: Model = { name: 'scripted', respond: () => new Promise(() => {}) };
const prompt: Model = { name: 'scripted', respond: async () => ({ text: 'OK.', calls: [], finish: 'stop' }) };

function onClock(test: (clock: Clock) => Promise<void>) {
  const clock = new Clock();
  return () => clock.run(new Random(1), 60 * MINUTE, () => test(clock));
}

function counted(store: Store, count: () => void): Store {
  return new Proxy(store, {
    get(_, name: keyof Store) {
      if (name === 'tenant') return (id: string) => counted(store.tenant(id), count);
      const method = store[name] as (...args: unknown[]) => unknown;
      return typeof method === 'function' ? (...args: unknown[]) => (count(), method.apply(store, args)) : method;
    },
  });
}

it(
  'polls as often for 200 tenants and 200 followers as for one',
  onClock(async (clock) => {
    let operations = 0;
    const store = counted(new MemoryStore(), () => operations++);
    const [here, there] = [new Runner({ model: silent, store }), new Runner({ model: silent, store })];
    const rateWith = async (tenants: string[]) => {
      for (const tenant of tenants) {
        await chatOn(here.tenant(tenant), Desk).send('m1');
        void (await chatOn(there.tenant(tenant), Desk).stream()).text();
        void (await chatOn(there.tenant('0'), Desk).stream()).text();
      }
      await clock.sleep(1000);
      operations = 0;
      await clock.sleep(3000);
      return operations / 3;
    };
    const one = await rateWith(['0']);
    expect(one).toBeLessThan(25);
    expect(await rateWith(Array.from({ length: 199 }, (_, index) => `${index + 1}`))).toBeLessThanOrEqual(one + 1);
  }),
);

it(
  'polls a thousand silent runs less often, and still stops one from another runner within half a second',
  onClock(async (clock) => {
    const store = new MemoryStore();
    const here = new Runner({ model: silent, store });
    const runs = await Promise.all(Array.from({ length: 1000 }, () => here.start(Desk, 'Hi')));
    const poll = jest.spyOn(store, 'poll');
    await clock.sleep(2000);
    expect(poll.mock.calls.flatMap(([watches]) => watches).length).toBeLessThanOrEqual(5000);
    const asked = clock.now;
    expect(await new Runner({ store }).runs.cancel(runs[0]!.runId)).toBe(true);
    expect(clock.now - asked).toBeLessThanOrEqual(500);
  }),
);

it(
  'accepts work with no worker up, and tells onError once when it has waited a minute',
  onClock(async (clock) => {
    const errors: unknown[] = [];
    const runner = new Runner({ model: prompt, store: ':memory:', onError: (error) => errors.push(error) });
    const run = await runner.start(Desk, 'Hi', { at: clock.date(MINUTE) });
    await clock.sleep(2 * MINUTE - 1000);
    expect(errors).toEqual([]);
    await clock.sleep(5 * MINUTE);
    expect(errors.map(String)).toEqual([expect.stringContaining('due for a minute, and no worker has taken it')]);
    await runner.work({ agents: [Desk], once: true }).closed;
    expect(await run.status()).toBe('done');
  }),
);

it.each([
  [9, 'done'],
  [11, 'failed'],
])('ends the stream of a run that was left %d minutes ago as %s', (minutes, status) =>
  onClock(async (clock) => {
    const store = new MemoryStore();
    const old = new Runner({ model: silent, store });
    await chatOn(old, Desk).send('m1');
    await old.close({ graceMs: 0 });
    await clock.sleep(minutes * MINUTE);
    expect(await endOf(chatOn(new Runner({ model: prompt, store, onError() {} }), Desk).stream())).toBe(status);
  })(),
);

it(
  'gives the runs at work 25 seconds to finish',
  onClock(async (clock) => {
    const runner = new Runner({ model: silent, store: ':memory:' });
    await runner.start(Desk, 'Hi');
    await runner.close();
    expect(clock.now).toBe(25_000);
  }),
);
