/* One measurement in a process of its own: node sample.js CONTENDER WORKLOAD DATABASE WARM_MS MEASURE_MS */
import assert from 'node:assert';
import type { Contender, Job } from './job';
import { cpuMs, heapBytes, peakMB, report, spend } from './measure';
import { Mock } from './mock';
import { core, shop, wide } from './workloads';

const JOBS_FOR_MEMORY = 5;
const [name, id, database, warmMs, measureMs] = process.argv.slice(2) as [string, string, string, string, string];

// The CommonJS contenders must not pay for starting the ES module loader.
const load = async (): Promise<Contender> =>
  name === 'toolhand' || name === 'floor' ? require(`./contenders/${name}`) : import(`./contenders/${name}.mjs`);

/** Gives a function that does the job once and asserts that it was done. */
async function checked(job: Job) {
  const mock = new Mock(job);
  const padding = 'x'.repeat(job.padding ?? 0);
  const resultOf = (args: { query?: string; orderId?: string; rows?: unknown[] }) =>
    `<${args.query ?? args.orderId ?? args.rows!.length}>${padding}`;
  const calls = job.replies.flatMap(({ calls = [] }) => calls).filter((call) => /^(tool_|getOrder)/.test(call.name));
  const { pieces } = job.replies.at(-1)!;
  const answer = pieces!.join('');
  let executed = 0;
  let deltas = 0;
  const perform = await (
    await load()
  ).prepare({ ...job, mock, database, execute: async (args) => (executed++, resultOf(args)) });

  return async () => {
    executed = deltas = mock.asked = 0;
    assert.equal(await perform(() => deltas++), answer);
    assert.equal(executed, calls.length);
    assert.equal(mock.asked, job.replies.length);
    assert.equal(deltas, job.stream ? pieces!.length : 0);
    const { requests } = mock;
    if (!requests) return undefined;
    for (const call of calls)
      assert(requests.at(-1)!.includes(resultOf(JSON.parse(call.arguments))), 'A result was not sent.');
    if (job.feature !== 'deferred')
      assert(JSON.parse(requests[0]!).tools.length >= job.tools.count, 'A tool was not sent.');
    mock.requests = undefined;
    return requests;
  };
}

/** The heap that each of 1,000 runs holds while it waits in a tool. */
async function waiting(job: Job) {
  const mock = Object.assign(new Mock(job), { requests: undefined });
  let held: (() => void)[] = [];
  let released = false;
  mock.choose = () => Number(released);
  const execute = () => new Promise<string>((resolve) => held.push(() => resolve('ok')));
  const perform = await (await load()).prepare({ ...job, mock, database, execute });
  let heapKB = 0;
  for (const count of [50, 1000]) {
    [held, released] = [[], false];
    const before = await heapBytes();
    const runs = Promise.all(Array.from({ length: count }, () => perform(() => {})));
    while (held.length < count) await Promise.race([runs, new Promise(setImmediate)]);
    heapKB = ((await heapBytes()) - before) / count / 1024;
    released = true;
    held.forEach((release) => release());
    assert.deepEqual(new Set(await runs), new Set(['done']));
  }
  return { value: heapKB };
}

report(async () => {
  if (id.startsWith('shop-')) return { requests: await (await checked(shop(id.slice(5) as Job['api'])))() };
  const { job, method, per = [1] } = core[id] ?? wide[id]!;
  if (method === 'waiting') return waiting(job());
  const once = await checked(job());
  await once();
  if (method === 'cold') return { value: cpuMs() };
  // Memory is read after the same amount of work, since in a given time a faster contender makes more garbage.
  for (let job = 1; job < JOBS_FOR_MEMORY; job++) await spend(once, 0);
  const memory = peakMB();
  await spend(once, Number(warmMs));
  return { value: (await spend(once, Number(measureMs))) / per[0], peakMB: memory };
});
