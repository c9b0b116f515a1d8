import { Runner } from '../../src';
import { Cancellation } from '../../src/core/cancellation';
import { checkSettings, scan } from '../../src/run/line/work';
import { Clerk, wordModel } from './support';

afterEach(() => jest.useRealTimers());

test("hands a run over less and less often, and does not make its session's next run wait for that", async () => {
  jest.useFakeTimers({ doNotFake: ['setImmediate', 'nextTick'] });
  const runner = new Runner({ model: wordModel, store: ':memory:', onError: () => {} });
  const schedule = (runId: string, inMs: number) =>
    runner.start(Clerk, 'charge', { runId, session: { id: 's' }, at: new Date(Date.now() + inMs) } as never);
  await schedule('first', 0);
  await schedule('second', 5000);

  const [start, stopping] = [Date.now(), new Cancellation()];
  const seconds: Record<string, number[]> = { first: [], second: [] };
  const settings = checkSettings(runner.services, { agents: [Clerk] });
  const scanning = scan(runner.services, { ...settings, stopping, handsOver: true }, async (_, { runId }) => {
    seconds[runId]!.push(Math.round((Date.now() - start) / 1000));
    if (runId === 'first') await runner.runs.cancel(runId);
    return true;
  });
  await jest.advanceTimersByTimeAsync(100_000);
  stopping.abort(undefined);
  await scanning;
  expect(seconds).toEqual({ first: [0], second: [5, 7, 11, 19, 35, 65, 95] });
});
