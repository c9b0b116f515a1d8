import { StoreError } from '../../src';
import { Clerk, setUp, sharedStore } from './support';
test('an outage in mid-run leaves the run for a later attempt', async () => {
  const inner = sharedStore();
  // As on PostgreSQL, state cannot be read without waiting.
  const store = Object.create(inner, {
    readStateNow: { value: undefined },
    commit: { value: inner.commit.bind(inner), writable: true },
  }) as typeof inner;
  let outages = 0;
  const { client, advance } = setUp({
    store,
    leaseMs: 200,
    onCall: ({ state }) => {
      if (state.get('app:seen') || ++outages > 1) return;
      state.set('app:seen', true);
      jest.spyOn(store, 'commit').mockRejectedValueOnce(new StoreError('The database is down.'));
    },
  });
  const run = await client.start(Clerk, 'sync sync');
  await expect(advance(run)).rejects.toThrow('The database is down.');
  await advance(run);
  expect((await run.result()).finalOutput).toContain('saved 2');
});
