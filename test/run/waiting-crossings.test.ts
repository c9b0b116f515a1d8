import {
  Agent,
  ask,
  BaseAgent,
  Ctx,
  type Item,
  type Model,
  type Question,
  Runner,
  type RunnerOptions,
  skills,
  Tool,
  ToolContext,
  Toolset,
} from 'toolhand';
import { call } from 'toolhand/testing';
import { storeDecisions } from '../../src/run/line/stored-decisions';
import { folderOf, manifest } from '../skills/support';
import { expectPaired, gate } from '../support/run';
import { Clerk, echoModel, order, Payables, reset, until, world } from './waiting-app';

/* Calls that are set aside, where they meet other features. The model is scripted. */

@Toolset()
class Bank {
  @Tool({ background: true })
  async check(@Ctx() ctx: ToolContext): Promise<Question<number>> {
    await world.work(ctx as never);
    return ask('score', { from: 'app' });
  }

  @Tool()
  async checkNow(@Ctx() ctx: ToolContext): Promise<Question<number>> {
    return this.check(ctx);
  }
}

@Agent({ toolsets: [Bank] })
class Banker extends BaseAgent {}

@Agent({ toolsets: [Payables], modelSettings: { toolChoice: { name: 'report' } } })
class Reporter extends BaseAgent {}

const session = { id: 's', userId: 'ann' };
const pay = (id: string) => call('pay', { id });
const script = (code: string) => order(call('runScript', { code }));
let runner: Runner;
let requests: (readonly Item[])[];
let errors: unknown[];

function open(respond: Model['respond'] = echoModel.respond, options: RunnerOptions = {}) {
  const model: Model = {
    name: 'scripted',
    respond: (request) => (requests.push([...request.items]), respond(request)),
  };
  runner = new Runner({ model, store: ':memory:', onError: (error) => void errors.push(error), ...options });
}
const send = (text: string, agent = Clerk) => runner.run(agent, text, { session });
const told = (text: string) => until(() => requests.some((items) => String(items.at(-1)!.content).includes(text)));
async function approveFirst(agent = Clerk) {
  const [{ runId, callId }] = await runner.runs.approvals();
  return runner.resume(agent, runId, { approve: [callId] });
}

beforeEach(() => {
  reset();
  [requests, errors] = [[], []];
  open();
});
afterEach(async () => {
  await runner.close({ graceMs: 0 });
  requests.forEach(expectPaired);
  expect(errors).toEqual([]);
});

it.each([[undefined], [{ id: 'C' }]])(
  'keeps a call that staff approved while an earlier one still waits (edit: %j)',
  async (edit) => {
    const { runId, approvals } = await send(order(pay('A'), pay('B')));
    await runner.resume(Clerk, runId, { approve: [{ callId: approvals[1]!.callId, arguments: edit }] });
    await send('ok thanks');
    await told(`paid ${edit?.id ?? 'B'}`);
    await approveFirst();
    expect(world.paid).toEqual([edit?.id ?? 'B', 'A']);
  },
);

it('keeps such a call when its edit is only stored, and checks it against what was shown', async () => {
  const { runId, approvals } = await send(order(pay('A'), pay('big')));
  const approve = [{ callId: approvals[1]!.callId, arguments: { id: 'C' } }];
  await storeDecisions(runner.services, undefined, (await runner.services.store.getRun(runId))!, { approve });
  await send('ok thanks');
  await told('paid C');
});

it('does not run such a call when the user edits the message that asked for it', async () => {
  const { runId, approvals } = await send(order(pay('A'), pay('B')));
  await runner.resume(Clerk, runId, { approve: [approvals[1]!.callId] });
  await runner.run(Clerk, 'Never mind.', { session, rewind: { runId } });
  await runner.work({ agents: [Clerk], once: true }).closed;
  expect(await runner.runs.approvals()).toEqual([]);
  expect(await runner.runs.list()).toMatchObject([{ status: 'done' }, { failure: 'superseded' }]);
  expect(world.paid).toEqual([]);
});

it('does not start a script again while it is set aside', async () => {
  const message = script('await tools.ship({}); return await tools.pay({ id: "A" })');
  await send(message);
  expect((await send(message)).finalOutput).toContain('already');
  expect(world.paid).toEqual(['shipped']);
});

it('does not ask twice for the second thing that a script waits for', async () => {
  await send(script('await tools.pay({ id: "A" }); return await tools.pay({ id: "B" })'));
  await send('ok');
  expect(await approveFirst()).toMatchObject({ status: 'paused', approvals: [{ arguments: { id: 'B' } }] });
  await send(order(pay('B')));
  expect(await runner.runs.approvals()).toHaveLength(1);
  expect((await approveFirst()).finalOutput).toContain('paid B');
  expect(world.paid).toEqual(['A', 'B']);
});

it('lists a reminder once, when the script that made it was set aside', async () => {
  await send(script('await tools.remind({ ms: 1e9 }); return await tools.pay({ id: "A" })'));
  await send('ok');
  await approveFirst();
  expect((await send(order(call('cancelPending')))).finalOutput.match(/Scheduled/g)).toHaveLength(1);
});

describe.each(['check', 'checkNow'])('a webhook that answers before %s has asked', (name) => {
  it.each(['resume', 'a worker'])('waits for the question, through %s', async (way) => {
    const [started, finish] = [gate<ToolContext>(), gate()];
    world.work = (ctx) => (started.open(ctx), finish.opened);
    const sending = send(order(call(name)), Banker);
    const { runId, callId } = await started.opened;
    const decisions = { answers: { [callId]: 720 } };
    const { services } = runner;
    const answering =
      way === 'resume'
        ? runner.resume(Banker, runId, decisions)
        : storeDecisions(services, undefined, (await services.store.getRun(runId))!, decisions);
    setTimeout(finish.open, 50);
    await Promise.all([answering, sending]);
    await runner.work({ agents: [Banker], once: true }).closed;
    await told('720');
  });
});

it("continues a call whose decision is only stored, at the user's next message", async () => {
  const { runId, approvals } = await send(order(pay('A')));
  await send('ok');
  const { services } = runner;
  await storeDecisions(services, undefined, (await services.store.getRun(runId))!, { approve: [approvals[0]!.callId] });
  await send('Any news?');
  await told('paid A');
});

it("does not force a tool again in its outcome's turn", async () => {
  const work = (world.work = jest.fn(() => 'the report'));
  open(async (request) =>
    request.settings.toolChoice === 'auto'
      ? echoModel.respond(request)
      : { text: '', calls: [{ ...call('report'), id: '' }], finish: 'stop' },
  );
  await send('Report, please.', Reporter);
  await told('the report');
  await until(async () => !(await runner.runs.list({ status: ['queued', 'running'] })).length || work.mock.calls[1]);
  expect(work).toHaveBeenCalledTimes(1);
});

it('goes on after an outcome that the model refuses to read', async () => {
  open(async (request) =>
    JSON.stringify(request.items).includes('paid A')
      ? { text: '', calls: [], finish: 'stop', refusal: 'No.' }
      : echoModel.respond(request),
  );
  await send(order(pay('A')));
  await send('ok');
  await expect(approveFirst()).rejects.toMatchObject({ code: 'refusal' });
  expect((await send('Hello?')).finalOutput).toBe('Hello?');
});

it("does not show an old message as unanswered after a summary in an outcome's turn", async () => {
  open(
    async (request) =>
      request.tools.length ? echoModel.respond(request) : { text: 'A summary.', calls: [], finish: 'stop' },
    { history: { maxTokens: 1500 } },
  );
  await send(order(pay('A')));
  await send(`Ship it. ${'Please. '.repeat(450)}`);
  expect((await approveFirst()).finalOutput).toContain('paid A');
  expect(requests.at(-1)!.map((item) => ('note' in item ? item.note : item.role))).toEqual([
    'summary',
    'news',
    'assistant',
    'tool',
  ]);
});

describe("a skill's tool that is set aside", () => {
  const library = skills(folderOf({ 'bills/SKILL.md': manifest('bills') }), { toolsets: { bills: [Payables] } });
  @Agent({ toolsets: [library], scripts: true })
  class Learner extends BaseAgent {}
  const load = call('loadSkill', { name: 'bills' });

  it.each([
    ['in an earlier turn', [order(load), order(pay('A'))]],
    ['in the same reply', [order(load, pay('A'))]],
    ['before a script', [order(load), script('return await tools.pay({ id: "A" })')]],
  ])('runs once it is approved, if the skill was loaded %s', async (_, messages) => {
    for (const text of [...messages, 'Any news?']) await send(text, Learner);
    expect((await approveFirst(Learner)).finalOutput).toContain('paid A');
    expect(world.paid).toEqual(['A']);
    const results = requests.at(-1)!.filter(({ role }) => role === 'tool');
    expect(results.filter(({ content }) => String(content).includes('Do bills well.'))).toHaveLength(1);
  });

  it('runs in the background', async () => {
    await send(order(load, call('report')), Learner);
    await told('the report');
  });
});

describe("a call that is set aside, under the history strategy 'clear'", () => {
  const long = (word: string) => `${word} `.repeat(1000);
  /** Sends turns with long results, until the earlier results have been cleared. */
  async function fillHistory() {
    world.work = () => long('filler');
    for (let turn = 0; turn < 3; turn++) await send(order(call('act')));
  }
  beforeEach(async () => {
    await runner.close();
    open(undefined, { history: { strategy: 'clear', clearTokens: 500 } });
  });

  it('is still refused as a repeat, and runs once when it is approved', async () => {
    await send(order(pay('A')));
    await fillHistory();
    expect((await runner.sessions.events(session)).map(({ type }) => type)).toContain('history_cleared');
    expect((await send(order(pay('A')))).calls).toMatchObject([{ failure: 'model' }]);
    expect((await approveFirst()).finalOutput).toContain('paid A');
    expect(world.paid).toEqual(['A']);
  });

  it('gives its outcome whole, which the model can read again once it has been cleared', async () => {
    const { open: finish, opened } = gate();
    world.work = () => opened.then(() => long('finding'));
    await send(order(call('report')));
    await fillHistory();
    finish();
    await told(long('finding').trim());
    await fillHistory();

    const results = requests.at(-1)!.filter(({ role }) => role === 'tool');
    expect(JSON.stringify(results)).not.toContain('finding finding');
    const stubs = results.flatMap(({ content }) => /\{"name".*\}/.exec(content as string) ?? []);
    const { calls } = await send(order(...stubs.map((stub) => call('readArtifact', JSON.parse(stub)))));
    expect(calls.filter(({ output }) => output!.includes(long('finding').trim()))).toHaveLength(1);
  });
});

it('does not give a call that it sets aside the model of the message that overtakes it', async () => {
  const used: string[] = [];
  const named = (name: string): Model => ({
    name,
    respond: (request) => (used.push(name), echoModel.respond(request)),
  });
  const { runId, approvals } = await send(order(call('confirm'), pay('A')));
  await runner.resume(Clerk, runId, { approve: [approvals[1]!.callId] });
  await runner.run(Clerk, 'Never mind', { session, model: named('private') });
  await until(async () => (await runner.runs.list({ status: ['done'] })).length === 3);
  expect({ used, paid: world.paid }).toEqual({ used: ['private'], paid: ['A'] });
});
