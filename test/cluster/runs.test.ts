import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { startWorker, TemporalError, type Worker, WorkerClient } from 'toolhand/temporal';
import { HEARTBEAT_MS } from '../../src/workers/temporal/protocol';
import { freePort } from '../support/postgres';
import { Clerk, plan, type Step, workerOptions } from './agents';
import { type Cluster, historiesOf, openCluster, type Servers, startServers, until, workflowOf } from './cluster';

jest.setTimeout(240_000);

let servers: Servers;
let cluster: Cluster;
let worker: Worker;
/** A client that can reach the store, and Temporal only at a port where nothing listens. */
let cutOff: WorkerClient;
let deadAddress: string;

beforeAll(async () => {
  Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: 'ERROR' } } });
  servers = await startServers();
  cluster = await openCluster(servers);
  worker = await startWorker({ ...workerOptions(cluster.folder), ...cluster.settings, shutdownGraceMs: 100 });
  deadAddress = `127.0.0.1:${await freePort()}`;
  cutOff = new WorkerClient({ ...cluster.settings, temporal: { ...cluster.settings.temporal, address: deadAddress } });
});

afterAll(async () => {
  await Promise.allSettled([worker?.close(), cutOff?.close()]);
  await cluster?.close();
  await servers?.stop();
});

const start = (runId: string, steps: Step[], options = {}) =>
  cluster.client.start(Clerk, plan(steps), { runId, ...options });
const stepsOf = (runId: string) => cluster.effects('began', runId).map(({ step }) => step);

test('a client follows a run, decides its approvals and gets a typed answer', async () => {
  const run = await start('followed', [{ tool: 'refund' }, { tool: 'refund' }]);
  const seen = [];
  let asked = 0;
  for await (const event of run.events()) {
    seen.push(event);
    if (event.type !== 'approval_requested') continue;
    await (asked++ ? run.reject(event.callId, 'Once is enough.') : run.approve(event.callId));
  }
  const { finalOutput } = await run.result();

  expect([finalOutput.calls, finalOutput.at.getTime()]).toEqual([1, 0]);
  expect(seen).toEqual(await cluster.client.runs.events('followed'));
  expect(seen.findLast((event) => event.type === 'tool_finished')!.output).toContain('Once is enough.');
  expect(stepsOf('followed')).toEqual([0]);
});

test('starting many times with one key starts once, even after the run has ended', async () => {
  const again = () => start('keyed', [{ tool: 'charge' }], { session: { id: 'keyed' } });
  const runs = await Promise.all([again(), again(), again(), again()]);
  await Promise.all(runs.map((run) => run.result()));
  expect((await (await again()).result()).finalOutput.calls).toBe(1);
  expect(stepsOf('keyed')).toEqual([0]);
});

test('no prompt, result, context, error, user or session passes through Temporal', async () => {
  const run = await start('shaky', [{ tool: 'charge' }, { tool: 'refund' }], {
    session: { id: 'SECRET-session', userId: 'SECRET-user' },
    files: [{ name: 'SECRET-name.txt', data: 'SECRET-file' }],
  });
  await run.reject((await run.result()).approvals[0]!.callId, 'SECRET-reason');
  expect((await run.result()).finalOutput.remark).toBe('SECRET-answer');
  expect(cluster.effects('error', 'shaky')).toMatchObject([{ message: 'Error: SECRET-error' }]);

  const texts: string[] = [];
  const payloads = new Set<string>();
  const walk = (value: unknown, key = ''): unknown => {
    if (ArrayBuffer.isView(value)) {
      const text = Buffer.from(value as Uint8Array).toString();
      return key === 'data' ? payloads.add(text) : texts.push(text);
    }
    if (typeof value === 'string') return texts.push(value);
    return Object.entries(value ?? {}).forEach(([name, inner]) => walk(inner, name));
  };
  walk(await historiesOf(servers, 'shaky'));

  expect([...payloads].filter(Boolean).sort()).toEqual([
    '"ended"',
    '"shaky"',
    '"unready"',
    '"waiting"',
    '{"unready":1}',
    '{}',
  ]);
  expect(texts.join('\n')).toContain('toolhandRun');
  expect(texts.join('\n')).not.toMatch(/SECRET|Clerk|refund/);
});

test("a run of 500 turns and 50 pauses stays far within Temporal's history limits", async () => {
  const steps = Array.from({ length: 500 }, (_, index): Step => ({ tool: index % 10 ? 'charge' : 'refund' }));
  const run = await start('long', steps, { maxTurns: 501 });
  let result = await run.result();
  for (; result.status === 'paused'; result = await run.result()) await run.approve(result.approvals[0]!.callId);
  const histories = await historiesOf(servers, 'long');

  expect(result.finalOutput.calls).toBe(500);
  expect(stepsOf('long')).toEqual(steps.map((_, index) => index));
  expect(histories.length).toBeGreaterThan(1);
  // Temporal warns at 10,240 events or 10 MB.
  for (const events of histories) {
    expect(events.length).toBeLessThan(350);
    expect(JSON.stringify(events).length).toBeLessThan(500_000);
  }
});

test('cancel ends a running run, a paused one, and one that is queued behind another', async () => {
  const session = { id: 'cancels' };
  const paused = await start('paused', [{ tool: 'refund' }]);
  const running = await start('running', [{ tool: 'charge', gate: 'never' }, { tool: 'charge' }], { session });
  const queued = await start('queued', [{ tool: 'charge' }], { session });
  const last = await start('last', [{ tool: 'charge' }], { session });
  await paused.result();
  await until('the call to begin', () => stepsOf('running').length);

  await queued.cancel();
  expect(await running.status()).toBe('running');
  await Promise.all([running.cancel(), paused.cancel()]);

  for (const run of [running, paused, queued]) {
    await expect(run.result()).rejects.toMatchObject({ name: 'RunError', code: 'cancelled' });
    const [events] = await historiesOf(servers, run.runId);
    expect(events!.at(-1)!.workflowExecutionCompletedEventAttributes).toBeTruthy();
  }
  expect((await last.result()).finalOutput.calls).toBe(1);
  expect(['running', 'paused', 'queued'].map(stepsOf)).toEqual([[0], [], []]);
});

test("Temporal's own cancel ends a run, and reaches its tool", async () => {
  const run = await start('from-console', [{ tool: 'charge', gate: 'never' }]);
  await until('the call to begin', () => stepsOf('from-console').length);
  await (await workflowOf(servers, run.runId)).cancel();
  await expect(run.result()).rejects.toMatchObject({ code: 'cancelled' });
  expect(cluster.effects('aborted', run.runId)).toHaveLength(1);
});

test('a run whose workflow is terminated is started again by whoever waits, and repeats no call', async () => {
  const run = await start('terminated', [{ tool: 'charge', gate: 'late' }, { tool: 'charge' }]);
  await until('the call to begin', () => stepsOf('terminated').length);
  await (await workflowOf(servers, run.runId)).terminate();
  // The worker hears of it in answer to its first heartbeat, and leaves the run after this step.
  await sleep(HEARTBEAT_MS + 1500);
  cluster.open('late');
  expect((await run.result()).finalOutput.calls).toBe(2);
  expect(stepsOf('terminated')).toEqual([0, 1]);
  expect((await (await workflowOf(servers, run.runId)).describe()).status.name).not.toBe('TERMINATED');
});

test("a run that only another app's workers take is an error, and harms no run of theirs", async () => {
  await using other = new WorkerClient({ ...cluster.settings, store: await servers.postgres.createDatabase() });
  const theirs = await start('twin', [{ tool: 'refund' }]);
  await theirs.result();
  const ours = await other.start(Clerk, plan([]), { runId: 'twin' });
  await expect(ours.result()).rejects.toThrow(/task queue queue-\d+ do not have run twin.*its own taskQueue/);
  await ours.cancel();
  expect(await theirs.status()).toBe('paused');
});

test("two tenants' runs with one id are apart, through a pause and Temporal's cancel", async () => {
  const startFor = (tenantId: string) =>
    cluster.client.tenant(tenantId).start(Clerk, plan([{ tool: 'refund' }]), { runId: 'shared' });
  const acme = await startFor('acme');
  const { callId } = (await acme.result()).approvals[0]!;
  const workflow = await workflowOf(servers, 'shared');
  const other = await startFor('other');
  const { approvals } = await other.result();

  await expect(other.approve(callId)).rejects.toMatchObject({ code: 'unknown' });
  await workflow.cancel();
  await until('the cancel', async () => (await acme.status()) === 'failed');
  await other.approve(approvals[0]!.callId);
  expect((await other.result()).finalOutput.calls).toBe(1);
});

test('the runs of a session go one at a time, in the order of their start', async () => {
  const runs = [];
  for (let index = 0; index < 6; index++) {
    runs.push(await start(`line${index}`, [{ tool: 'charge', gate: 'line' }], { session: { id: 'line' } }));
  }
  cluster.open('line');
  const results = await Promise.all(runs.map((run) => run.result()));
  expect(results.map(({ finalOutput }) => finalOutput.calls)).toEqual([1, 2, 3, 4, 5, 6]);
});

test('a start or an approval that was stored and never reached Temporal is made good', async () => {
  const paused = await start('unwoken', [{ tool: 'refund' }]);
  const { callId } = (await paused.result()).approvals[0]!;
  const failures = await Promise.allSettled([
    (await cutOff.get(Clerk, 'unwoken')).approve(callId),
    cutOff.start(Clerk, plan([{ tool: 'charge' }]), { runId: 'orphan' }),
    cutOff.start(Clerk, plan([{ tool: 'charge' }]), { runId: 'ahead', session: { id: 'mended' } }),
  ]);
  expect(failures).toEqual(Array(3).fill({ status: 'rejected', reason: expect.any(TemporalError) }));

  // The workers find them in the store.
  const runs = [
    paused,
    await cluster.client.get(Clerk, 'orphan'),
    await start('behind', [], { session: { id: 'mended' } }),
  ];
  for (const run of runs) expect((await run.result()).finalOutput.calls).toBe(1);
});

test('a worker does not start without Temporal or its namespace', async () => {
  for (const temporal of [{ address: deadAddress }, { address: servers.address, namespace: 'absent' }]) {
    const starting = startWorker({ ...workerOptions(cluster.folder), ...cluster.settings, temporal });
    await expect(starting).rejects.toThrow(`Cannot use Temporal at ${temporal.address}`);
  }
});

describe('the workers sample', () => {
  const { OPENAI_API_KEY: _key, OPENAI_BASE_URL: _url, DATABASE_URL: _store, ...inherited } = process.env;
  const sample = (env: object) =>
    promisify(execFile)(process.execPath, [require.resolve('ts-node/dist/bin'), '-T', 'samples/workers.ts'], {
      cwd: join(__dirname, '../..'),
      env: { ...inherited, ...env },
    });

  test('finishes a run on a second worker', async () => {
    const env = { TEMPORAL_ADDRESS: servers.address, DATABASE_URL: await servers.postgres.createDatabase() };
    const { stdout } = await sample(env);
    expect(stdout).toMatch(/^The model's replies are scripted/);
    expect(stdout).toMatch(
      /worker A[^]*has stopped[^]*Approved refund[^]*< Refunded 40 for order 17, on worker B[^]*RefundDesk: /,
    );
  });

  test('says what to start when the servers are missing', async () => {
    await expect(sample({ TEMPORAL_ADDRESS: '' })).rejects.toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/temporal server start-dev[^]*DATABASE_URL/),
    });
  });
});
