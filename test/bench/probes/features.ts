/* Features that the peers have no like of, each at its usual size and ten times that, on a model in the process. */
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  Agent,
  ask,
  BaseAgent,
  Ctx,
  image,
  type Model,
  type Question,
  Runner,
  skills,
  Tool,
  ToolContext,
  Toolset,
  toolsOf,
} from 'toolhand';
import { times } from '../job';
import { report, spend } from '../measure';

const DAY = 86_400_000;

@Toolset()
class Tools {
  @Tool({ readOnly: true }) look(id: number): { id: number } {
    return { id };
  }
  @Tool() pick(): Question<number> {
    return ask({ text: 'Which?' });
  }
  @Tool({ readOnly: true }) chart(kilobytes: number) {
    return image(Buffer.alloc(kilobytes * 1024), 'image/png');
  }
  @Tool() async nest(@Ctx() ctx: ToolContext, count: number) {
    for (let id = 0; id < count; id++) await look!.invoke(`{"id":${id}}`, ctx);
  }
  @Tool() load(rows: { id: number; name: string }[]) {
    return rows.length;
  }
  @Tool({ needsApproval: () => ({ from: 'app', expiresInMs: DAY }) }) refund(order: number) {
    return order;
  }
  @Tool({ background: true }) report(year: number) {
    return `Report ${year}`;
  }
  @Tool() remind(@Ctx() ctx: ToolContext) {
    ctx.schedule({ at: new Date(Date.now() + DAY), message: 'Tea' });
  }
}
const [look] = toolsOf(new Tools());

@Agent({ toolsets: [Tools], scripts: true })
class Worker extends BaseAgent {}
@Agent({ guardrails: { tool: [() => {}] } })
class Guarded extends Worker {}

/** Emits "told" with the number of background calls whose outcome the model has been given. */
const outcomes = new EventEmitter();

/** Makes the calls that the message lists, and then says "done", or streams a message that lists none. */
const model: Model = {
  name: 'gpt-4o-mini',
  provider: 'openai',
  async respond({ items, onText }) {
    const { role, content } = items.at(-1)!;
    const usage = { inputTokens: 10, outputTokens: 5 };
    const text = String(content);
    if (text.includes('Report ')) {
      outcomes.emit('told', items.filter((item) => String(item.content).includes('Report ')).length);
      return { text: 'done', calls: [], finish: 'stop', usage };
    }
    if (role === 'user' && text.startsWith('[')) return { text: '', calls: JSON.parse(text), finish: 'stop', usage };
    if (role === 'tool' && 'failed' in items.at(-1)!) throw new Error(text);
    if (role === 'user' && onText) for (const letter of text) onText(letter);
    return { text: role === 'user' ? text : 'done', calls: [], finish: 'stop', usage };
  },
};
const calls = (name: string, args: object, count = 1) =>
  JSON.stringify(times(count, () => ({ id: '', name, arguments: JSON.stringify(args) })));
const script = (code: string) => calls('runScript', { code });

const FEATURES: [
  title: string,
  unit: string,
  usual: number,
  prepare: (runner: Runner, size: number) => Promise<() => Promise<unknown>> | (() => Promise<unknown>),
][] = [
  [
    'Scripts that make no call',
    'script',
    1,
    (runner, n) => () => runner.run(Worker, calls('runScript', { code: 'return 1' }, n)),
  ],
  [
    'A script, calls side by side',
    'call',
    50,
    (runner, n) => () =>
      runner.run(Worker, script(`await Promise.all(Array.from({ length: ${n} }, (_, id) => tools.look({ id })))`)),
  ],
  [
    'A script, calls one by one',
    'call',
    50,
    (runner, n) => () => runner.run(Worker, script(`for (let id = 0; id < ${n}; id++) await tools.look({ id })`)),
  ],
  ['Nested invoke', 'call', 10, (runner, count) => () => runner.run(Worker, calls('nest', { count }))],
  [
    'Arguments under a guardrail',
    'object',
    100,
    (runner, n) => {
      const input = calls('load', { rows: times(n, (id) => ({ id, name: `row ${id}` })) });
      return () => runner.run(Guarded, input);
    },
  ],
  ['An image in a result', 'KB', 200, (runner, kilobytes) => () => runner.run(Worker, calls('chart', { kilobytes }))],
  [
    'Ask, store in memory, answer',
    'question',
    2,
    (runner, n) => async () => {
      let result = await runner.run(Worker, calls('pick', {}, n));
      while (result.status === 'paused')
        result = await runner.resume(Worker, result.runId, { answers: { [result.questions[0]!.callId]: 1 } });
    },
  ],
  [
    'start and follow, in a tenant',
    'delta',
    150,
    (runner, n) => async () => {
      const run = await runner.tenant('acme').start(Worker, 'x'.repeat(n));
      for await (const event of run.follow()) if (event.type === 'run_failed') throw new Error(event.code);
    },
  ],
  [
    'A session, then a rewind to its middle',
    'message',
    10,
    (runner, n) => async () => {
      const session = { id: randomUUID() };
      const ids = [];
      for (let sent = 0; sent < n; sent++) ids.push((await runner.run(Worker, 'Hello', { session })).runId);
      await runner.sessions.rewind(session, ids[n / 2]!);
    },
  ],
  [
    'Messages queued at once in one session',
    'message',
    5,
    (runner, n) => () => {
      const session = { id: randomUUID() };
      return Promise.all(times(n, async () => (await runner.start(Worker, 'Hello', { session })).result()));
    },
  ],
  [
    'Approvals set aside in one session, then given',
    'approval',
    3,
    (runner, n) => async () => {
      const session = { id: randomUUID() };
      const paused = [];
      for (let sent = 0; sent < n; sent++)
        paused.push(await runner.run(Worker, calls('refund', { order: sent }), { session }));
      for (const { runId, approvals } of paused)
        await runner.resume(Worker, runId, { approve: [approvals[0]!.callId] });
    },
  ],
  [
    'Background calls, until the model has each outcome',
    'call',
    3,
    (runner, n) => async () => {
      const input = JSON.stringify(times(n, (year) => ({ id: '', name: 'report', arguments: `{"year":${year}}` })));
      const allTold = async () => {
        while ((await once(outcomes, 'told'))[0] < n);
      };
      await Promise.all([allTold(), runner.run(Worker, input, { session: { id: randomUUID() } })]);
    },
  ],
  [
    'A run that loads one of the skills',
    'skill',
    10,
    (runner, n) => {
      const folder = join(__dirname, `skills-${n}`);
      for (const name of times(n, (id) => `skill-${id}`)) {
        mkdirSync(join(folder, name), { recursive: true });
        const text = `---\nname: ${name}\ndescription: Use it for the task ${name}.\n---\n${'Do it well. '.repeat(200)}`;
        writeFileSync(join(folder, name, 'SKILL.md'), text);
      }
      @Agent({ toolsets: [skills(folder)] })
      class Skilled extends BaseAgent {}
      return () => runner.run(Skilled, calls('loadSkill', { name: 'skill-1' }));
    },
  ],
  [
    'Reminders scheduled in one session',
    'reminder',
    5,
    (runner, n) => async () => {
      const session = { id: randomUUID() };
      for (let sent = 0; sent < n; sent++) await runner.run(Worker, calls('remind', {}), { session });
    },
  ],
  [
    "A user's sessions, then their export and erasure",
    'session',
    10,
    (runner, n) => async () => {
      const { sessions } = runner;
      for (let id = 0; id < n; id++) await runner.run(Worker, 'Hello', { session: { id: `${id}`, userId: 'ann' } });
      let exported = 0;
      for await (const { type } of sessions.exportUser('ann')) if (type === 'session') exported++;
      if (exported !== n) throw new Error('A session was not exported.');
      await sessions.deleteUser('ann');
    },
  ],
  [
    'Runs whose cost is read',
    'run',
    1,
    (runner, n) => async () => {
      for (let done = 0; done < n; done++) if (!(await runner.run(Worker, 'Hello')).cost) throw new Error('No cost.');
    },
  ],
];

report(async () => {
  const rows = [];
  for (const [title, unit, usual, prepare] of FEATURES) {
    const figures = [];
    for (const size of [usual, usual * 10]) {
      await using runner = new Runner({ model, store: ':memory:' });
      const work = await prepare(runner, size);
      await spend(work, 1000);
      figures.push((await spend(work, 700)) / size);
    }
    rows.push({ title, unit, usual, figures });
  }
  return { rows };
});
