import { type ChildProcess, fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { WorkerClient } from 'toolhand/temporal';
import { freePort, startPostgres } from '../support/postgres';
import type { Effect } from './agents';

export type Servers = Awaited<ReturnType<typeof startServers>>;
export type Cluster = Awaited<ReturnType<typeof openCluster>>;

export async function until<T>(what: string, check: () => T | Promise<T>, ms = 90_000): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + ms; Date.now() < deadline; await sleep(50)) {
    const found = await check();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}

export async function end(child: ChildProcess, signal: NodeJS.Signals = 'SIGKILL') {
  if (child.exitCode !== null || child.signalCode !== null) return;
  child.kill(signal);
  await once(child, 'exit');
}

/** A throw-away Temporal dev server and PostgreSQL, on 127.0.0.1 and free ports. */
export async function startServers() {
  const port = await freePort();
  const address = `127.0.0.1:${port}`;
  const server = spawn(
    'temporal',
    ['server', 'start-dev', '--headless', '--ip', '127.0.0.1', '--port', `${port}`, '--disable-config-file'],
    { stdio: 'ignore', env: { ...process.env, TEMPORAL_VERSION_CHECK_DISABLED: '1', DO_NOT_TRACK: '1' } },
  );
  await once(server, 'spawn').catch(() => {
    throw new Error("These tests need Temporal's command line on PATH. conda-forge has it as temporalio-cli.");
  });
  try {
    const connection = await until('Temporal', () => Connection.connect({ address }).catch(() => undefined));
    const describe = () => connection.workflowService.describeNamespace({ namespace: 'default' });
    await until('its namespace', () => describe().catch(() => undefined));
    const postgres = await startPostgres();
    return {
      address,
      postgres,
      temporal: new Client({ connection }),
      stop: () => Promise.all([connection.close(), end(server), postgres.stop()]),
    };
  } catch (error) {
    await end(server);
    throw error;
  }
}

let clusters = 0;

/** An empty database, a task queue and a client, with no worker yet. */
export async function openCluster(servers: Servers) {
  const folder = mkdtempSync(join(tmpdir(), 'toolhand-cluster-'));
  const store = await servers.postgres.createDatabase();
  const settings = { store, temporal: { address: servers.address, taskQueue: `queue-${++clusters}` } };
  const client = new WorkerClient(settings);
  const workers: ChildProcess[] = [];
  writeFileSync(join(folder, 'effects'), '');

  return {
    folder,
    settings,
    client,
    open: (gate: string) => writeFileSync(join(folder, gate), ''),
    effects: (kind: Effect['kind'], runId?: string) =>
      readFileSync(join(folder, 'effects'), 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line) as Effect)
        .filter((effect) => effect.kind === kind && (runId === undefined || effect.runId === runId)),

    /** Starts a worker process, on the built package, and waits until it takes runs. */
    async addWorker(options: object = {}) {
      const worker = fork(join(__dirname, 'worker-process.ts'), [JSON.stringify({ folder, ...settings, ...options })], {
        execArgv: ['-r', 'ts-node/register/transpile-only'],
        cwd: join(__dirname, '../..'),
      });
      workers.push(worker);
      const [message] = await Promise.race([once(worker, 'message'), once(worker, 'exit')]);
      if (message !== 'ready') throw new Error(`A worker exited with ${message}.`);
      return worker;
    },

    async close() {
      await Promise.all([client.close(), ...workers.map((worker) => end(worker))]);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

export async function workflowOf({ temporal }: Servers, runId: string) {
  const workflowId = await until(`the workflow of ${runId}`, async () => {
    const query = `WorkflowId STARTS_WITH '${runId}-'`;
    for await (const execution of temporal.workflow.list({ query })) return execution.workflowId;
  });
  return temporal.workflow.getHandle(workflowId);
}

/** The history of each execution of a run's workflow, oldest first, once the last has closed. */
export async function historiesOf(servers: Servers, runId: string) {
  const handle = await workflowOf(servers, runId);
  const { workflowId } = handle;
  await until(`${workflowId} to close`, async () => (await handle.describe()).status.name !== 'RUNNING');
  const histories = [await handle.fetchHistory()];
  for (;;) {
    const previous = histories[0]!.events![0]!.workflowExecutionStartedEventAttributes!.continuedExecutionRunId;
    if (!previous) return histories.map(({ events }) => events!);
    histories.unshift(await servers.temporal.workflow.getHandle(workflowId, previous).fetchHistory());
  }
}
