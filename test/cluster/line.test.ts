import { DefaultLogger, Runtime } from '@temporalio/worker';
import { startWorker, WorkerClient } from 'toolhand/temporal';
import { Desk, GuardedDesk, lineRules, runnerOptions } from '../run/line';
import { type Servers, startServers } from './cluster';

let servers: Servers;
beforeAll(async () => {
  Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: 'ERROR' } } });
  servers = await startServers();
});
afterAll(() => servers.stop());

let queues = 0;
lineRules(async () => {
  const temporal = { address: servers.address, taskQueue: `line-${++queues}` };
  const settings = { store: await servers.postgres.createDatabase(), temporal };
  const worker = await startWorker({
    ...runnerOptions(),
    ...settings,
    agents: [Desk, GuardedDesk],
    shutdownGraceMs: 1,
  });
  const fronts = [new WorkerClient(settings), new WorkerClient(settings)] as const;
  return { fronts, close: () => Promise.all([worker, ...fronts].map((one) => one.close())) };
});
