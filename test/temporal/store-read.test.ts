import { StoreError } from '../../src';
import { Clerk, setUp, sharedStore } from './support';
test('a failed read in mid-run leaves the run for a later attempt', async () => {
  const inner = sharedStore();
  // As on PostgreSQL, state cannot be read without waiting.
  const store = Object.create(inner, {
    readStateNow: { value: undefined },
    commit: { value: inner.commit.bind(inner) },
  }) as typeof inner;
  const { client, advance } = setUp({
    store,
    onCall: ({ state }) => {
      if (state.get('app:seen')) return;
      state.set('app:seen', true);
      jest.spyOn(store, 'readState').mockRejectedValueOnce(new StoreError('The database is down.'));
    },
  });
  const run = await client.start(Clerk, 'charge charge');
  await expect(advance(run)).rejects.toThrow('The database is down.');
  await advance(run);
  expect((await run.result()).finalOutput).toContain('saved 2');
});
