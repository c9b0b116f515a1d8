import { DefaultLogger, Runtime } from '@temporalio/worker';
import { call } from 'toolhand/testing';
import { startWorker, type Worker } from 'toolhand/temporal';
import { Clerk, echoModel, order, reset, until, world } from '../run/waiting-app';
import { type Cluster, openCluster, type Servers, startServers } from './cluster';

let servers: Servers;
let cluster: Cluster;
let worker: Worker;

beforeAll(async () => {
  Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: 'ERROR' } } });
  servers = await startServers();
  cluster = await openCluster(servers);
  worker = await startWorker({ ...cluster.settings, agents: [Clerk], model: echoModel, shutdownGraceMs: 100 });
});
beforeEach(reset);
afterAll(async () => {
  await worker?.close();
  await cluster?.close();
  await servers?.stop();
});

function chat(id: string) {
  const client = cluster.client.tenant('acme');
  const session = { id, userId: 'ann' };
  return {
    client,
    send: async (text: string) => (await client.start(Clerk, text, { session })).result(),
    answerWith: (text: string) =>
      until(async () =>
        (await client.sessions.events(session)).some(
          (event) => event.type === 'run_finished' && event.output.includes(text),
        ),
      ),
  };
}

test("the app's approval outlasts a message, and is paid once", async () => {
  const { client, send } = chat('approval');
  const { runId, approvals } = await send(order(call('pay', { id: 'A' })));
  await send('ok thanks');
  const run = await client.get(Clerk, runId);
  await Promise.all([run.approve(approvals[0]!.callId), run.approve(approvals[0]!.callId)]);
  expect((await run.result()).finalOutput).toContain('paid A');
  expect(world.paid).toEqual(['A']);
});

test.each([false, true])('the agent is told of a deadline (set aside: %s)', async (isSetAside) => {
  const { send, answerWith } = chat(`deadline ${isSetAside}`);
  world.expiresInMs = 2000;
  await send(order(call('pay', { id: 'A' })));
  if (isSetAside) await send('ok thanks');
  await answerWith('before the deadline');
  expect(world.paid).toEqual([]);
});

test('a background call and a reminder each bring a turn', async () => {
  const { client, send, answerWith } = chat('later');
  await send(order(call('report'), call('remind', { ms: 500 })));
  await Promise.all([answerWith('the report'), answerWith('Call the bank.')]);
  expect(await client.runs.list({ session: { id: 'later', userId: 'ann' } })).toHaveLength(3);
});
