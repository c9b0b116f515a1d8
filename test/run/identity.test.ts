import { Agent, BaseAgent, type ErrorSource, type RunIdentity, Tool, Toolset } from 'toolhand';
import { call } from 'toolhand/testing';
import { gate, setUp } from '../support/run';

@Toolset()
class Tools {
  @Tool({ needsApproval: true }) pay() {}
  @Tool({ background: true }) crashLater() {
    throw new Error('Broken.');
  }
  @Tool() crash() {
    throw new Error('Broken.');
  }
}
@Agent({ toolsets: [Tools] })
class Clerk extends BaseAgent {}
@Agent({ delegates: () => [Clerk] })
class Boss extends BaseAgent {}

const options = { session: { id: 's', userId: 'ann' }, runId: 'one', metadata: { plan: 'pro' } };
const identity = {
  runId: 'one',
  agent: 'Boss',
  userId: 'ann',
  sessionId: 's',
  tenantId: 'acme',
  metadata: { plan: 'pro' },
};

test("each event comes with its own run, also in a delegate and when another run's message ends it", async () => {
  const heard: [string, RunIdentity][] = [];
  const hooks = [{ onEvent: ({ runId }: { runId: string }, run: RunIdentity) => heard.push([runId, run]) }];
  const acme = setUp([call('Clerk', { input: 'x' }), call('pay'), 'Ok.'], { hooks }).runner.tenant('acme');
  await acme.run(Boss, 'Pay', options);
  const paused = heard.length;
  await acme.run(Clerk, 'Never mind', { session: options.session, runId: 'two' });

  expect(heard.slice(paused).map(([runId]) => runId)).toContain('one');
  const second = { ...identity, runId: 'two', agent: 'Clerk', metadata: undefined };
  for (const [runId, run] of heard) expect(run).toEqual(runId === 'one' ? identity : second);
});

test.each([
  ['a tool', [call('Clerk', { input: 'x' }), call('crash'), 'No.', 'No.'], undefined],
  ['a run that nobody awaits', [new Error('Down.')], undefined],
  ["a worker's context", [], new Date(0)],
])('an error of %s says whose run it is', async (_, script, at) => {
  const reported = gate<ErrorSource>();
  const { runner } = setUp(script, { onError: (_, source) => reported.open(source) });
  await runner.tenant('acme').start(Boss, 'Go', { ...options, at });
  if (at) await runner.work({ agents: [Boss], once: true, context: () => Promise.reject(new Error('No.')) }).closed;
  expect(await reported.opened).toMatchObject(identity);
  await runner.close();
});

test('a background call is reported under the run that made it', async () => {
  const [reported, heard] = [gate<ErrorSource>(), gate<RunIdentity>()];
  const { runner } = setUp([call('crashLater'), 'Started.', 'It broke.'], {
    onError: (_, source) => reported.open(source),
    hooks: [{ onEvent: ({ type }, run) => type === 'tool_finished' && heard.open(run) }],
  });
  await runner.tenant('acme').run(Clerk, 'Go', options);
  expect(await reported.opened).toMatchObject({ ...identity, agent: 'Clerk' });
  expect(await heard.opened).toEqual({ ...identity, agent: 'Clerk' });
});
