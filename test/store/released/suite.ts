import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Runner } from 'toolhand';
import { Bank, calling, Client, model } from './app';

export const dumpOf = (database: 'sqlite' | 'postgres', format: 1 | 2) =>
  readFileSync(join(__dirname, format === 1 ? '' : 'format-2', `${database}.sql`), 'utf8');

/** What a store that the released version wrote must still do. `restore` gives the location of a copy. */
export function releasedStore(restore: () => string | Promise<string>, runs = 12): void {
  let runner: Runner;
  const errors: unknown[] = [];
  beforeAll(async () => {
    runner = new Runner({ model, store: await restore(), onError: (error) => errors.push(error) });
  });
  afterEach(() => expect(errors).toEqual([]));
  afterAll(() => runner.close());

  const say = async (input: string, session: { id: string; userId?: string }) =>
    (await runner.run(Bank, input, { session, context: new Client() })).finalOutput;

  it('lists its sessions with titles, and its runs', async () => {
    // A dump of format 2 has more, which is newer.
    const sessions = (await runner.sessions.list()).slice(-5);
    expect(sessions.map(({ id }) => id)).toEqual(['upload', 'long', 'finished', 'delegated', 'paused']);
    expect(sessions[0]!.title).toBe('Here it is');
    expect(await runner.runs.list()).toHaveLength(runs);
    const waiting = (await runner.runs.approvals()).slice(-3);
    expect(waiting.map(({ runId }) => runId)).toEqual(['sessionless', 'delegated', 'paused']);
  });

  it.each([
    ['paused', 'ann', 1],
    ['delegated', 'bob', 2],
    ['sessionless', 'cat', 3],
  ])('resumes the run that is %s, with its state and files', async (runId, userId, receipt) => {
    const [approval] = await runner.runs.approvals({ userId });
    expect(approval).toMatchObject({ runId, toolName: 'refund', arguments: { cents: 200 } });
    const context = new Client();
    const result = await runner.resume(Bank, runId, { context, approve: [approval!.callId] });
    expect(result.finalOutput).toBe(`left 300, receipt ${receipt}, topped 500`);
    expect(context).toMatchObject({ refunds: [200], wallet: { opened: new Date(0) } });
    expect(await say(calling(['topUp', { cents: 5 }]), { id: runId, userId })).toBe('305');
  });

  it('gives the result of a finished run again', async () => {
    expect((await runner.resume(Bank, 'finished', { context: new Client() })).finalOutput).toBe('1');
  });

  it('continues a compacted session from its summary, and keeps all of it', async () => {
    const session = { id: 'long', userId: 'eve' };
    const seen = await say('history', session);
    expect(seen).toMatch(/SUMMARY.*turn 6/);
    expect(seen).not.toContain('turn 0');
    expect((await runner.sessions.read(session))!.items).toHaveLength(16);
  });

  it('reads an upload, under either spelling of its name', async () => {
    const session = { id: 'upload', userId: 'eve' };
    const { artifacts } = (await runner.sessions.read(session))!;
    expect((await artifacts.load('caf\u00e9.csv'))!.text()).toBe('name;price\r\nCafé;3,50 €\r\n');
    expect(await say(calling(['readArtifact', { name: 'caf\u00e9.csv', offset: 12 }]), session)).toMatch(
      /^Café;3,50 €/,
    );
    expect(await artifacts.save('caf\u00e9.csv', 'new')).toBe(1);
  });

  it('erases a user', async () => {
    await runner.sessions.deleteUser('dan');
    expect(await runner.runs.list({ userId: 'dan' })).toEqual([]);
    expect(await say(calling(['topUp', { cents: 5 }]), { id: 'finished', userId: 'dan' })).toBe('5');
  });
}
