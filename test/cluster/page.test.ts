import { DefaultLogger, Runtime } from '@temporalio/worker';
import { chatHandler } from 'toolhand/http';
import { startWorker, WorkerClient } from 'toolhand/temporal';
import { call, scriptedModel } from 'toolhand/testing';
import { Desk, paid, slowly } from '../http/desk';
import { tab } from '../react/tab';
import { type Servers, startServers } from './cluster';

let servers: Servers;
beforeAll(async () => {
  Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: 'ERROR' } } });
  servers = await startServers();
});
afterAll(() => servers.stop());

test("the hook's page streams, decides, regenerates, edits and stops runs that are on a worker", async () => {
  const settings = { store: await servers.postgres.createDatabase(), temporal: { address: servers.address } };
  const script = [call('refund', { euros: 5 }), 'Paid.', 'It is paid.', slowly('One, ', 'two.').reply];
  const worker = await startWorker({ ...settings, model: scriptedModel(script), agents: [Desk], onError() {} });
  const client = new WorkerClient(settings);
  const handler = chatHandler(client, Desk, { auth: () => ({ userId: 'ann', canApprove: true }) });
  const [page, other] = [tab({ handler }), tab({ handler })];
  const bothShow = (...lines: string[]) => Promise.all([page.shows(...lines), other.shows(...lines)]);
  try {
    await page.sendMessage({ text: 'Refund' });
    await bothShow('Refund|', '|paused');
    await other.addToolApprovalResponse({ id: other.call.toolCallId, approved: true });
    await bothShow('Refund|', 'Paid.|done');
    await page.regenerate();
    await bothShow('Refund|', 'It is paid.|done');
    expect(paid).toEqual([5]);

    // It is the worker that runs the guardrail, after the handler has accepted the message.
    await page.sendMessage({ text: 'forbidden' });
    await page.shows('Refund|', 'It is paid.|done', 'forbidden|unsent');
    await other.shows('Refund|', 'It is paid.|done');
    page.discard(page.now.messages.at(-1)!.id);

    await page.sendMessage({ text: 'Count', messageId: page.now.messages[0]!.id });
    await bothShow('Count|', 'One, |streaming');
    await other.stop();
    await bothShow('Count|', 'One, |stopped');
  } finally {
    await Promise.all([client.close(), worker.close()]);
  }
});
