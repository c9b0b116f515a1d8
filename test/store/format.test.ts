import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Runner } from '../../src';
import { App } from './app/launch';
import { newPath, openFile } from './folders';
import { runsOfFormat2 } from './released/format-2/suite';
import { dumpOf, releasedStore } from './released/suite';

const restoring = (format: 1 | 2) => () => {
  const path = newPath();
  openFile(path, dumpOf('sqlite', format)).close();
  return path;
};

describe('a released SQLite store of format 1', () => releasedStore(restoring(1)));
describe('a released SQLite store of format 2', () => {
  releasedStore(restoring(2), 16);
  runsOfFormat2(restoring(2), false);
});

it('opens a store of format 1 whole, and finishes the run that was paused in it', async () => {
  const app = new App(newPath());
  openFile(app.location, readFileSync(join(__dirname, 'format-1.sql'), 'utf8')).close();
  const runner = new Runner({ store: app.location });
  const session = { id: 'chat', userId: 'ann' };
  const hashed = { id: '\0'.repeat(42), userId: '😀' };

  expect(await runner.sessions.list()).toMatchObject([session, hashed]);
  expect((await runner.sessions.read(hashed))!.items).toMatchObject([{ role: 'user' }, { content: 'hello' }]);
  expect(await runner.sessions.read(session)).toMatchObject({
    agent: 'Billing',
    state: { note: 'Annie', charged: ['a', 'b'] },
  });
  const approvals = await runner.runs.approvals();
  expect(approvals).toMatchObject([{ runId: 'paused', toolName: 'refund' }]);

  const { results } = await app.run({
    tasks: [
      { runId: 'finished' },
      { runId: 'paused', approve: [approvals[0]!.callId] },
      { input: 'swap Anne', session: { id: 'other', userId: 'ann' } },
    ],
  });
  expect(results.map(({ output }) => output)).toEqual(['settled', 'settled', 'settled']);
  expect(app.facts('ann')).toMatchObject([{ label: 'refund' }]);
  expect(results[2]!.items!.at(-2)!.content).toBe('["Annie",null,null,"Annie","Annie"]');
  expect((await (await runner.sessions.read(session))!.artifacts.load('note'))!.text()).toBe('Annie');
  await runner.close();
});

it("prices format 2's requests by the runner's own prices, and prunes tenants whose ids it does not know", async () => {
  const store = newPath();
  const dump = readFileSync(join(__dirname, 'released/format-2/sqlite.sql'), 'utf8');
  const tokens = (count: number) => `"inputTokens":${count},"outputTokens":0,"totalTokens":${count}`;
  openFile(store, dump.replaceAll(tokens(0), tokens(1000))).close();
  await using runner = new Runner({ store, prices: { scripted: { input: 1000, output: 0 } } });
  const tenant = runner.tenant('société 😀');
  expect(await tenant.usage({ by: 'tenant' })).toMatchObject([{ key: 'société 😀', cost: 1, unpriced: 0 }]);
  await runner.sessions.prune({ olderThan: new Date(8e15) });
  expect(await tenant.sessions.list()).toEqual([]);
  expect(await runner.tenant('acme').runs.approvals()).toHaveLength(1);
});
