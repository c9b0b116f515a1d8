import type { Model } from 'toolhand';
import { CASES } from '../../src/probe/cases';
import { Meter } from '../../src/probe/meter';
import { runCase } from '../../src/probe/run-case';

const MINUTE_MS = 60_000;

beforeEach(() => jest.useFakeTimers({ doNotFake: ['setImmediate', 'nextTick'] }));
afterEach(() => jest.useRealTimers());

/** Probes a scripted model that is silent for a while, and then gives the right answer. */
async function probe(silenceMs: number, idleTimeoutMs: number) {
  const model: Model = {
    name: 'slow',
    idleTimeoutMs,
    async respond() {
      await new Promise((resolve) => setTimeout(resolve, silenceMs));
      return { text: 'Paris.', calls: [], finish: 'stop' };
    },
  };
  const outcome = runCase(CASES.text!, model, new Meter(1));
  await jest.advanceTimersByTimeAsync(silenceMs + MINUTE_MS);
  return outcome;
}

it('waits for a model whose idle timeout is longer than the default', async () => {
  expect(await probe(20 * MINUTE_MS, 30 * MINUTE_MS)).toMatchObject({ status: 'ok' });
});

it('gives up on a model whose idle timeout is shorter than the default', async () => {
  const detail = expect.stringContaining('nothing came for 5 s');
  expect(await probe(MINUTE_MS, 5000)).toEqual({ status: 'failed', detail });
});
