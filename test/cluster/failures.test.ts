import type { ChildProcess } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { Clerk, plan, type Step } from './agents';
import { type Cluster, end, openCluster, type Servers, startServers, until, workflowOf } from './cluster';

jest.setTimeout(240_000);

let servers: Servers;
let cluster: Cluster;

beforeAll(async () => void (servers = await startServers()));
afterAll(() => servers?.stop());
beforeEach(async () => void (cluster = await openCluster(servers)));
afterEach(() => cluster.close());

/** The third of five steps waits: in a call that is not idempotent, in one that is, or in the model. */
const WAITS: Step[] = [
  { tool: 'charge', gate: 'go' },
  { tool: 'sync', gate: 'go' },
  { tool: 'charge', modelGate: 'go' },
];
const stepsWith = (wait: Step): Step[] => [
  { tool: 'charge' },
  { tool: 'sync' },
  wait,
  { tool: 'charge' },
  { tool: 'sync' },
];
const waiting = () => [...cluster.effects('began'), ...cluster.effects('thinking')].filter(({ step }) => step === 2);

/** Starts runs, and gives them once each is waiting in some worker. */
async function startWaitingRuns(count: number) {
  const runs = await Promise.all(
    Array.from({ length: count }, async (_, index) => {
      const wait = WAITS[index % 3]!;
      const session = index % 2 ? { id: 'chat', userId: `user-${index}` } : undefined;
      return { wait, run: await cluster.client.start(Clerk, plan(stepsWith(wait)), { session }) };
    }),
  );
  await until('every run to reach its gate', () => waiting().length === count);
  const places = waiting();
  return runs.map((one) => ({ ...one, pid: places.find(({ runId }) => runId === one.run.runId)!.pid }));
}

type Runs = Awaited<ReturnType<typeof startWaitingRuns>>;

/** Every run has finished, and only an idempotent call that the victim was in has run twice. */
async function expectGuarantees(runs: Runs, victim?: ChildProcess) {
  for (const { run, wait, pid } of runs) {
    const hit = pid === victim?.pid;
    const unknown = hit && wait === WAITS[0];
    const { finalOutput } = await run.result();
    const began = cluster.effects('began', run.runId);
    const events = await cluster.client.runs.events(run.runId);
    const finished = events.filter((event) => event.type === 'tool_finished');

    expect(began.map(({ step }) => step)).toEqual(hit && wait === WAITS[1] ? [0, 1, 2, 2, 3, 4] : [0, 1, 2, 3, 4]);
    expect([...new Set(began.map(({ key }) => key))]).toEqual(finished.map(({ callId }) => callId));
    expect(finished.map(({ failure }) => failure ?? 'ok')).toEqual(['ok', 'ok', unknown ? 'tool' : 'ok', 'ok', 'ok']);
    if (unknown) expect(finished[2]!.output).toMatch(/unknown/);
    expect(finalOutput.calls).toBe(unknown ? 4 : 5);
  }
}

/** With room for 30 each, both workers must take a share of 50. */
async function twoBusyWorkers() {
  const [victim, survivor] = await Promise.all([1, 2].map(() => cluster.addWorker({ maxConcurrentRuns: 30 })));
  const runs = await startWaitingRuns(50);
  const hit = runs.filter(({ pid }) => pid === victim!.pid);
  expect(new Set(hit.map(({ wait }) => wait)).size).toBe(3);
  return { victim: victim!, survivor: survivor!, runs, hit };
}

test('50 runs survive the killing of one of two workers', async () => {
  const { victim, runs } = await twoBusyWorkers();
  await end(victim, 'SIGKILL');
  cluster.open('go');
  await expectGuarantees(runs, victim);
});

test('50 runs survive a frozen worker, which changes nothing when it thaws and then works on', async () => {
  const { victim, survivor, runs, hit } = await twoBusyWorkers();
  victim.kill('SIGSTOP');
  cluster.open('go');
  await Promise.all(runs.map(({ run }) => run.result()));
  const logs = () => Promise.all(runs.map(({ run }) => cluster.client.runs.events(run.runId)));
  const before = await logs();

  victim.kill('SIGCONT');
  const late = () =>
    [...cluster.effects('ended'), ...cluster.effects('thought')].filter((e) => e.step === 2 && e.pid === victim.pid);
  await until('the late steps to end', () => late().length === hit.length);
  await end(survivor, 'SIGTERM');
  const next = await cluster.client.start(Clerk, plan([{ tool: 'charge' }]));
  expect((await next.result()).finalOutput.calls).toBe(1);
  // A worker exits only once its activities have, so any late commit has been tried by now.
  await end(victim, 'SIGTERM');

  expect(victim.exitCode).toBe(0);
  expect(await logs()).toEqual(before);
  await expectGuarantees(runs, victim);
});

/** Freezes a worker until Temporal has given up on its runs. */
async function missHeartbeats(worker: ChildProcess, runs: Runs) {
  worker.kill('SIGSTOP');
  for (const { run } of runs) {
    const workflow = await workflowOf(servers, run.runId);
    await until('a second attempt', async () => (await workflow.describe()).raw.pendingActivities![0]!.attempt! > 1);
  }
  worker.kill('SIGCONT');
  // Time for the first attempts to hear, in answer to a heartbeat, that Temporal has given up on them.
  await sleep(3000);
}

test('a worker that misses its heartbeats and still has the lease loses no step, and still hears a cancel', async () => {
  const worker = await cluster.addWorker({ leaseMs: 200_000 });
  const [cancelled, ...runs] = await startWaitingRuns(4);
  await missHeartbeats(worker, [cancelled!, ...runs]);
  await cancelled!.run.cancel();
  expect(cluster.effects('aborted').map(({ runId }) => runId)).toEqual([cancelled!.run.runId]);
  cluster.open('go');
  await expectGuarantees(runs);
});

test('a worker that has missed its heartbeats still stops when its grace period is over', async () => {
  const worker = await cluster.addWorker({ leaseMs: 200_000, shutdownGraceMs: 200 });
  await missHeartbeats(worker, await startWaitingRuns(1));
  worker.kill('SIGTERM');
  await until('the tool to be aborted', () => cluster.effects('aborted').length, 30_000);
});

test('a follower reads live text from a worker, and from its successor', async () => {
  const first = await cluster.addWorker({ leaseMs: 1000 });
  const run = await cluster.client.start(Clerk, plan([{ tool: 'charge', modelGate: 'go' }]));
  const heard = [];
  for await (const event of run.follow()) {
    if (event.type === 'reply_restarted' || event.type === 'run_finished') heard.push(event.type);
    if (event.type !== 'text_delta' || event.delta !== 'Thinking.') continue;
    if (heard.push(event.delta) > 1) cluster.open('go');
    else await end(first, 'SIGKILL').then(() => cluster.addWorker());
  }
  expect(heard).toEqual(['Thinking.', 'reply_restarted', 'Thinking.', 'run_finished']);
});

test('crashes do not use up maxSetUpAttempts', async () => {
  const first = await cluster.addWorker({ maxSetUpAttempts: 2, leaseMs: 1000 });
  const run = await cluster.client.start(Clerk, plan([{ tool: 'sync', gate: 'go' }]), { runId: 'shaky' });
  await until('the call to begin', () => cluster.effects('began').length);
  await end(first, 'SIGKILL');
  cluster.open('go');
  await cluster.addWorker({ maxSetUpAttempts: 3 });
  // Each worker fails to set it up once, and a crash lies between.
  expect((await run.result()).finalOutput.calls).toBe(1);
  expect(cluster.effects('error')).toHaveLength(2);
});

test('an approval sent while all workers are down is honoured, ahead of a later message', async () => {
  const worker = await cluster.addWorker();
  const session = { id: 'chat', userId: 'ann' };
  const run = await cluster.client.start(Clerk, plan([{ tool: 'charge' }, { tool: 'refund' }]), { session });
  const { approvals } = await run.result();
  await end(worker, 'SIGKILL');

  await run.approve(approvals[0]!.callId);
  const later = await cluster.client.start(Clerk, plan([]), { session });
  expect(cluster.effects('began')).toHaveLength(1);
  await cluster.addWorker();

  expect((await run.result()).finalOutput.calls).toBe(2);
  expect((await later.result()).finalOutput.calls).toBe(2);
  expect(cluster.effects('began').map(({ step }) => step)).toEqual([0, 1]);
});

test('a crash and restart of the database in mid-run loses nothing', async () => {
  await cluster.addWorker();
  const runs = await startWaitingRuns(12);
  const results = Promise.all(runs.map(({ run }) => run.result()));
  await servers.postgres.restart('immediate', async () => {
    cluster.open('go');
    const released = () => [...cluster.effects('ended'), ...cluster.effects('thought')].filter((e) => e.step === 2);
    await until('results with nowhere to go', () => released().length === 12);
    await sleep(1000);
  });
  await results;
  await expectGuarantees(runs);
});

test('a worker that is told to stop finishes its steps, and another finishes its runs', async () => {
  const first = await cluster.addWorker();
  const runs = await startWaitingRuns(3);
  const stopped = end(first, 'SIGTERM');
  const second = await cluster.addWorker();
  cluster.open('go');
  await stopped;

  await expectGuarantees(runs);
  expect(first.exitCode).toBe(0);
  const lastSteps = cluster.effects('began').filter(({ step }) => step! > 2);
  expect(new Set(lastSteps.map(({ pid }) => pid))).toEqual(new Set([second.pid]));
  expect(cluster.effects('error')).toEqual([]);
});

test('steps that outlast the grace period are left as after a crash, and fail no run', async () => {
  const first = await cluster.addWorker({ shutdownGraceMs: 200 });
  const runs = await startWaitingRuns(3);
  first.kill('SIGTERM');
  await cluster.addWorker();
  await until('the other worker to take over', () => waiting().length === 5);
  cluster.open('go');
  await expectGuarantees(runs, first);
});
