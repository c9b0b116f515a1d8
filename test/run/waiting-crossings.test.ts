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
  Tool,
  ToolContext,
  Toolset,
} from 'toolhand';
import { call } from 'toolhand/testing';
import { storeDecisions } from '../../src/run/line/stored-decisions';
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
