import { once } from 'node:events';
import { Runner, type RunResult, type Store } from '../../../src';
import type { SessionRef } from '../../../src/log/names';
import { openStore } from '../../../src/store/open';
import { Customer, Desk, scripted, witness } from './shop';

/** A message to send, or without one a run to resume. */
export interface Task {
  readonly input?: string;
  readonly session?: SessionRef;
  readonly userId?: string;
  readonly runId?: string;
  readonly approve?: readonly string[];
  /** Approve whatever the run asks, until it is done. */
  readonly approveAll?: boolean;
}

export interface Job {
  readonly location: string;
  readonly tasks: readonly Task[];
  readonly leaseMs?: number;
  /** The point at which to die: 0 is before the first commit, 1 after it, and so on. */
  readonly killAt?: number;
}

export interface Report {
  readonly results: readonly {
    readonly runId: string;
    readonly output?: string;
    readonly approvals: readonly string[];
    readonly items?: ReturnType<RunResult['toInputList']>;
  }[];
  /** How many points there were to die at. */
  readonly points: number;
  /** What keeps the process alive once the tasks are done. */
  readonly resources: readonly string[];
}

let points = 0;

function mortal(store: Store, { killAt, tasks }: Job): Store {
  const commit = store.commit.bind(store);
  const acknowledged: string[] = [];
  const point = (): void => {
    if (points++ !== killAt) return;
    witness({ userId: tasks[0]!.session!.userId, acknowledged });
    process.kill(process.pid, 'SIGKILL');
  };
  store.commit = async (changes) => {
    point();
    const outcome = await commit(changes);
    if (typeof outcome !== 'string') acknowledged.push(...(changes.log?.events ?? []));
    point();
    return outcome;
  };
  return store;
}

async function perform(runner: Runner, { input, approveAll, ...options }: Task): Promise<Report['results'][number]> {
  const resume = (runId: string, approve?: readonly string[]) =>
    runner.resume(Desk, runId, { context: new Customer(), approve });
  const asked = ({ approvals }: RunResult) => approvals.map(({ callId }) => callId);
  let result = await (input === undefined
    ? resume(options.runId!, options.approve)
    : runner.run(Desk, input, { ...options, context: new Customer() }));
  while (approveAll && result.status === 'paused') result = await resume(result.runId, asked(result));
  const end = result.status === 'done' && { output: result.finalOutput, items: result.toInputList() };
  return { runId: result.runId, approvals: asked(result), ...end };
}

/** Never closes the runner, so the process ends only if an idle store lets it. */
async function main(): Promise<void> {
  process.send!('ready');
  const [job] = (await once(process, 'message')) as [Job];
  const runner = new Runner({ model: scripted, store: mortal(openStore(job.location), job), leaseMs: job.leaseMs });
  const results = [];
  for (const task of job.tasks) results.push(await perform(runner, task));
  await new Promise((resolve) => setImmediate(resolve));
  process.send!({ results, points, resources: process.getActiveResourcesInfo() } satisfies Report);
}

void main();
