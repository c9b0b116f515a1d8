import { Runner } from 'toolhand';
import { openStore } from '../../src/store/open';
import { newPath } from '../store/folders';
import { handoverRules } from './handover';
import { Desk, lineRules, open, resetBeforeEach, runnerOptions, session, withRunners } from './line';

describe('in memory', () => {
  describe('the line', () => lineRules(() => withRunners(openStore(':memory:'))));
  describe('between runners', () => handoverRules(() => ':memory:'));
});

describe('on SQLite', () => {
  describe('the line', () => lineRules(() => withRunners(newPath())));
  describe('between runners', () => handoverRules(newPath));
});

describe('a queued run that is cancelled', () => {
  resetBeforeEach();

  it('does not supersede the run ahead, which a deploy has left', async () => {
    const store = openStore(':memory:');
    const [old, next] = [new Runner({ ...runnerOptions(), store }), new Runner({ ...runnerOptions(), store })];
    await old.start(Desk, 'm1 wait', { session, runId: 'ahead' });
    await old.start(Desk, 'm2', { session, runId: 'behind' });
    await old.close({ graceMs: 0 });
    await store.markRuns(['behind'], 'cancelled');

    await expect(next.resume(Desk, 'behind')).rejects.toMatchObject({ code: 'cancelled' });
    expect(await store.getRun('behind')).toMatchObject({ status: 'failed', failure: 'cancelled' });
    open('m1');
    expect((await next.resume(Desk, 'ahead')).finalOutput).toBe('OK.');
    await next.close();
  });
});
