import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import fc from 'fast-check';
import {
  Agent,
  ask,
  BaseAgent,
  Ctx,
  image,
  type Question,
  Runner,
  Tool,
  ToolContext,
  ToolError,
  Toolset,
} from 'toolhand';
import { call } from 'toolhand/testing';
import { cpuStopwatch, statFileOfThread } from '../../src/scripts/cpu-time';
import { SandboxedScript } from '../../src/scripts/sandbox';
import { openStore } from '../../src/store/open';
import { failure, remote, setUp } from '../support/run';

interface Order {
  id: number;
  /** In euros */
  total: number;
  status: 'open' | 'shipped';
  placed: Date;
}
let done: string[] = [];
beforeEach(() => (done = []));

@Toolset()
class Shop {
  /** Read an order. */
  @Tool({ readOnly: true, maxResultChars: 20 })
  async getOrder(id: number): Promise<Order> {
    for (let n = 0; n < (id * 7) % 4; n++) await new Promise(setImmediate);
    if (id < 0) throw new ToolError('No such order.');
    return { id, total: id * 10, status: 'open', placed: new Date(0) };
  }
  @Tool({ readOnly: true }) listOrders(): Order[] {
    return [];
  }
  @Tool({ concurrent: true, needsApproval: ({ euros }) => euros > 20 })
  refund(@Ctx() ctx: ToolContext, euros: number): string {
    done.push(`${ctx.idempotencyKey} ${euros}`);
    ctx.state.set(`refund${euros}`, true);
    return `Refunded ${euros}`;
  }
  @Tool() colour(): Question<'red' | 'blue'> {
    return ask();
  }
  @Tool() leak(): void {
    throw new Error('password');
  }
  @Tool({ enabled: () => false }) wipe(): void {}
  @Tool() photo() {
    return image(Uint8Array.of(1), 'image/png');
  }
}
@Agent()
class Other extends BaseAgent {}
@Agent({
  toolsets: [Shop],
  scripts: true,
  handoffs: () => [Other],
  guardrails: { tool: [({ arguments: { euros } }) => (euros === 13 ? { block: 'Unlucky.' } : undefined)] },
})
class Clerk extends BaseAgent {}

const script = (code: string) => call('runScript', { code });
const session = { id: 's' };
const amounts = () => done.map((one) => Number(one.split(' ')[1]));

async function outputOf(code: string) {
  const { runner, results } = setUp([script(code), 'ok']);
  await runner.run(Clerk, 'go');
  return results()[0]!;
}

test('shows return types, and a shared one once', async () => {
  const { runner, model } = setUp(['ok']);
  await runner.run(Clerk, 'go');
  const described = Object.fromEntries(model.requests[0]!.tools.map(({ name, description }) => [name, description]));
  expect(described).toMatchObject({
    getOrder: 'Read an order.\nReturns Order',
    listOrders: 'Returns Order[]',
    leak: 'Returns void',
  });
  expect(described.runScript).toContain(
    'type Order = {id: number; total: number /* In euros */; status: "open" | "shipped"; placed: string /* date-time */}',
  );
});

test('gives a script whole results, and the model only its value', async () => {
  const code = `const all: {total: number}[] = await Promise.all([1, 2, 3].map((id) => tools.getOrder({ id })));
    return all.map(({ total }) => total);`;
  expect(await outputOf(code)).toBe('[10,20,30]');
});

test.each([
  ['tools.getOrder({ id: "x" })', 'Fix these arguments'],
  ['tools.refund({ euros: 13 })', 'Unlucky.'],
  ['tools.wipe()', 'No tool named "wipe"'],
  ['tools.transferToOther()', 'No tool named'],
  ['tools.runScript({ code: "" })', 'No tool named'],
  ['tools.leak()', 'internal error (reference'],
])('holds %s to the rules of any call', async (code, expected) => {
  const output = await outputOf(`\nawait ${code}`);
  expect(output).toContain('The script failed on line 2.');
  expect(output).toContain(expected);
  expect(output).not.toContain('password');
});

test('tells the model which writes stand', async () => {
  expect(await outputOf('await tools.refund({ euros: 5 });\nconsole.log("half", 1);\nnull.x')).toMatch(
    /line 3\. TypeError.*\n.*stands.*\n- refund \{"euros":5\} gave: Refunded 5\nIt logged:\nhalf 1$/,
  );
});

test('finishes work that the script did not await, and reports what fails in it', async () => {
  const main = (last: string) =>
    `(async () => { for (const euros of [1, 2]) await tools.refund({ euros }); ${last} })(); return 'ok'`;
  expect([await outputOf(main('')), amounts()]).toEqual(['ok', [1, 2]]);
  expect(await outputOf(main('await tools.getOrder({ id: -1 })'))).toMatch(/failed on line 1.*No such order/);
});

test('tells the model the writes of a script that a new message cut short', async () => {
  const { runner, results } = setUp([script('for (const euros of [5, 50]) await tools.refund({ euros })'), 'ok']);
  for (const text of ['go', 'go on']) await runner.run(Clerk, text, { session });
  expect(results()[0]).toMatch(/stopped.*stands.*\n- refund \{"euros":5\} gave: Refunded 5$/);
});

test('shows the model a picture that the script passes on', async () => {
  const { runner, model } = setUp([script('await tools.photo(); return tools.photo()'), 'ok']);
  await runner.run(Clerk, 'go');
  expect(model.requests[1]!.items.at(-1)).toMatchObject({ media: [{ mimeType: 'image/png' }] });
});

test('reaches nothing of the host', async () => {
  const names = ['process', 'require', 'fetch', 'setTimeout', 'WebAssembly', 'std', 'os', 'performance'];
  const probe = `const all = (() => {}).constructor('return globalThis')(); return ${JSON.stringify(names)}.filter((name) => name in all)`;
  expect(await outputOf(probe)).toBe('[]');
  expect(await outputOf('return await import("node:fs")')).toContain('The script failed');
});

test('stops runaway scripts, and not their neighbour', async () => {
  const runaways = {
    'for (;;) try { for (;;); } catch {}': 'computed for more than',
    'const s = "a".repeat(2e7); return s.indexOf("a".repeat(1e6) + "b")': 'computed for more than',
    'const all = []; for (;;) all.push(new Uint8Array(1e7))': 'out of memory',
    'const f = () => f() + 1; f()': 'stack',
    'await new Promise(() => {})': 'nothing will settle',
    'return "x".repeat(5e6)': 'too large',
    'await Promise.all(Array.from({ length: 1001 }, () => tools.listOrders()))': 'may make 1000 calls',
    'return (': 'SyntaxError',
  };
  const neighbour =
    'let sum = 0; for (let id = 0; id < 20; id++) sum += (await tools.getOrder({ id })).total; return sum';
  const outputs = await Promise.all([neighbour, ...Object.keys(runaways)].map(outputOf));
  expect(outputs).toEqual(['1900', ...Object.values(runaways).map((text) => expect.stringContaining(text))]);
});

test.each([
  ['async () => { await tools.refund({ euros: 1 }); return 7; }', '7'],
  ['async (tools) => (await tools.refund({ euros: 1 }), 7);', '7'],
  [
    'const N = 7\nconst pay = (euros: number) => tools.refund({ euros })\nasync function main() { await pay(1); return N }',
    '7',
  ],
  ['async function main() { await tools.refund({ euros: 1 }); return 7 }\nmain() // Go.', '7'],
  ['const main = async () => (await tools.refund({ euros: 1 }), 7); return main', '7'],
  ['const text = await tools.refund({ euros: 1 });\n({ text });', '{"text":"Refunded 1"}'],
  ['main()\nasync function main() { await tools.refund({ euros: 1 }); return 7 }', '7'],
  [
    '"use strict"; console.log(1); async function main() { await tools.refund({ euros: 1 }); return 7 }',
    '7\nIt logged:\n1',
  ],
  ['const text = await tools.refund({ euros: 1 }), n = 7\n{ text, n }', '{"text":"Refunded 1","n":7}'],
  ['{ paid: await tools.refund({ euros: 1 }) }', '{"paid":"Refunded 1"}'],
  ['if (await tools.refund({ euros: 1 })) { 7 } else 8', '7'],
  [
    'try { await tools.refund({ euros: 1 }); tools.getOrder({ id: -1 }) } catch ({ message }) { message }',
    'No such order.',
  ],
  ['[1].map((euros) => tools.refund({ euros }))', '["Refunded 1"]'],
  ['const text = await tools.refund({ euros: 1 }); function unused() { return tools.refund({ euros: 2 }) }', 'Done.'],
])('does what is meant by %s', async (code, output) => {
  expect({ output: await outputOf(code), paid: amounts() }).toEqual({ output, paid: [1] });
});

test.each([
  'async function pay(euros) { await tools.refund({ euros }) }',
  'function a() { return tools.refund({ euros: 1 }) } function b() { return tools.refund({ euros: 2 }) }',
])('says that nothing ran for %s', async (code) => {
  expect(await outputOf(code)).toMatch(/failed.*never calls it/);
  expect(done).toEqual([]);
});

test('scripts that start at the same time draw different random numbers', async () => {
  const now = jest.spyOn(Date, 'now').mockReturnValue(Date.now());
  const drawn = await Promise.all(Array.from({ length: 20 }, () => outputOf('Math.random()'))).finally(() =>
    now.mockRestore(),
  );
  expect(new Set(drawn.map(Number).filter((value) => value >= 0 && value < 1)).size).toBe(20);
});

test('a script that was paused with no seed keeps the numbers that its time gave it', async () => {
  const draw = async () => {
    const sandboxed = new SandboxedScript({
      code: 'return Math.random()',
      toolNames: [],
      at: 1_700_000_000_000,
      ms: 2000,
    });
    return (await sandboxed.step([]).finally(() => sandboxed.dispose()))!.end!.json;
  };
  expect(await draw()).toBe('0.4250777419229457');
});

test('replaces a thread that has ended while it was idle', async () => {
  const posts = jest.spyOn(Worker.prototype, 'postMessage');
  await outputOf('return 1');
  const worker = posts.mock.contexts.at(-1) as Worker;
  posts.mockRestore();
  await worker.terminate();
  expect(await outputOf('return 2')).toBe('2');
});

test('scripts that together pass the limit on memory are run again, and repeat no call', async () => {
  const steps = jest.spyOn(SandboxedScript.prototype, 'step');
  const code = (n: number) =>
    `const big = new Uint8Array(5e7); await tools.refund({ euros: ${n} }); await tools.getOrder({ id: 1 }); big.length`;
  const outputs = await Promise.all([1, 2, 3, 4, 5, 6, 7, 8].map((n) => outputOf(code(n))));
  expect({ outputs, paid: amounts().sort() }).toEqual({
    outputs: Array(8).fill('50000000'),
    paid: [1, 2, 3, 4, 5, 6, 7, 8],
  });
  expect(await Promise.all(steps.mock.results.map(({ value }) => value))).toContain(undefined);
  steps.mockRestore();
});

test('the time limit does not count the time in which the thread does not run', () => {
  const computed = cpuStopwatch(statFileOfThread());
  const startedAt = performance.now();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
  expect(computed()).toBeLessThan(performance.now() - startedAt - 100);
});

const BUSY = `
  const drawn = Math.random(), order = [];
  await Promise.all([1, 3, 2, 4].map(async (id) => {
    const { total } = await tools.getOrder({ id });
    order.push(await tools.refund({ euros: total }).catch((error) => error.message.slice(0, 8)));
  }));
  await tools.getOrder({ id: Math.floor(drawn * 1000) + (Date.now() % 7) });
  return [order.sort(), await tools.colour()];`;

test('pauses inside Promise.all, and goes on in another runner', async () => {
  const store = openStore(':memory:');
  const first = setUp([script(BUSY)], { store });
  const { runId, approvals } = await first.runner.run(Clerk, 'go', { session });
  const idOf = (euros: number) => approvals.find((one) => one.arguments.euros === euros)!.callId;
  const { runner, results } = setUp(['ok'], { store: remote(store) });
  const asking = await runner.resume(Clerk, runId, {
    approve: [{ callId: idOf(30), arguments: { euros: 25 } }],
    reject: [idOf(40)],
  });
  await runner.resume(Clerk, runId, { answers: { [asking.questions[0]!.callId]: 'red' } });
  expect(results()[0]).toMatch(
    /^\[\["A person","Refunded 10","Refunded 20","Refunded 25"\],"red"\]\nrefund: A person changed/,
  );
  expect(amounts().sort()).toEqual([10, 20, 25]);
  expect(Object.keys((await runner.sessions.read(session))!.state).sort()).toEqual([
    'refund10',
    'refund20',
    'refund25',
  ]);
});

test('repeats no side effect, wherever its log is cut', async () => {
  await fc.assert(
    fc.asyncProperty(fc.uniqueArray(fc.integer({ min: 3, max: 50 }), { minLength: 1, maxLength: 3 }), async (cuts) => {
      done = [];
      const store = openStore(':memory:');
      const commit = store.commit.bind(store);
      let commits = 0;
      store.commit = (changes) => (cuts.includes(++commits) ? Promise.reject(new Error('cut')) : commit(changes));
      const respond = async ({ items }: { items: readonly { role: string }[] }) =>
        ({ text: 'ok', calls: items.length > 1 ? [] : [script(BUSY)], finish: 'stop' }) as const;
      const fresh = () => new Runner({ store, model: { name: 'scripted', respond }, onError: () => {} });
      let result = await fresh()
        .run(Clerk, 'go', { session, runId: 'r' })
        .catch(() => undefined);
      for (let tries = 0; result?.status !== 'done' && tries < 20; tries++) {
        const approve = result?.approvals.map(({ callId }) => callId);
        const answers = Object.fromEntries(result?.questions.map(({ callId }) => [callId, 'red']) ?? []);
        result = await fresh()
          .resume(Clerk, 'r', { approve, answers })
          .catch(() => undefined);
      }
      expect(result!.calls[0]!.output).toMatch(/"red"\]$|was interrupted/);
      expect(new Set(amounts()).size).toBe(done.length);
    }),
    { seed: 18, numRuns: 30 },
  );
});

test('survives kill -9 in the middle of a script', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'toolhand-script-'));
  const app = `
    const { Agent, BaseAgent, defineTool, Runner } = require(${JSON.stringify(join(__dirname, '../..'))});
    const fs = require('node:fs');
    const pay = defineTool({ name: 'pay', description: '', execute() {
      fs.appendFileSync('ledger', 'x');
      if (fs.statSync('ledger').size === 3) process.kill(process.pid, 'SIGKILL');
      return 'paid';
    } });
    class Payer extends BaseAgent { static [Symbol.for('toolhand.meta')]() { return { name: 'Payer' }; } }
    Agent({ tools: [pay], scripts: true })(Payer);
    const code = 'const all = []; for (let n = 0; n < 5; n++) all.push(await tools.pay().catch(() => "unknown")); return all';
    const respond = async ({ items }) => items.length > 1
      ? { text: items.at(-1).content, calls: [], finish: 'stop' }
      : { text: '', calls: [{ id: 'c', name: 'runScript', arguments: JSON.stringify({ code }) }], finish: 'stop' };
    const runner = new Runner({ model: { name: 'scripted', respond }, leaseMs: 300 });
    (fs.existsSync('ledger') ? runner.resume(Payer, 'r') : runner.run(Payer, 'go', { runId: 'r', session: { id: 's' } }))
      .then(({ finalOutput }) => fs.writeFileSync('answer', finalOutput));`;
  const launch = () => once(spawn(process.execPath, ['-e', app], { cwd: folder, stdio: 'inherit' }), 'exit');
  expect([await launch(), await launch()]).toEqual([
    [null, 'SIGKILL'],
    [0, null],
  ]);
  expect(['ledger', 'answer'].map((name) => readFileSync(join(folder, name), 'utf8'))).toEqual([
    'xxxxx',
    '["paid","paid","unknown","paid","paid"]',
  ]);
  rmSync(folder, { recursive: true });
});

test('leaves every call with a result when it is aborted', async () => {
  const stop = new AbortController();
  const { runner } = setUp([script('for (let euros = 1; ; euros++) await tools.refund({ euros })')], {
    hooks: [{ onEvent: ({ type }) => type === 'tool_finished' && done.length === 2 && stop.abort() }],
  });
  const { code, run } = await failure(runner.run(Clerk, 'go', { signal: stop.signal }));
  expect([code, amounts()]).toEqual(['aborted', [1, 2]]);
  expect(run.calls.filter(({ output }) => output === undefined)).toEqual([]);
});
