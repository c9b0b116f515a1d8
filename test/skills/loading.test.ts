import { Agent, BaseAgent, Ctx, type ModelRequest, Runner, skills, Tool, ToolContext, Toolset } from 'toolhand';
import { call, scriptedModel } from 'toolhand/testing';
import { folderOf, manifest, outputsOf, setUp } from './support';

@Toolset()
class Refunds {
  /** Refund an order. */
  @Tool({ needsApproval: ({ euros }) => euros > 100 })
  refund(@Ctx() ctx: ToolContext, euros: number): string {
    return `Refunded ${euros} to ${ctx.userId ?? 'nobody'}.`;
  }
}

const POLICY = 'Refund within 30 days only.';
const folder = folderOf({
  'refunds/SKILL.md': manifest('refunds', POLICY).replace('\n---', '\nallowed-tools: refund\n---'),
  'writing/tone/SKILL.md': manifest('tone'),
});
const library = skills(folder, { toolsets: { refunds: [Refunds] } });
const load = (name = 'refunds') => call('loadSkill', { name });
const namesIn = ({ tools }: ModelRequest) => tools.map(({ name }) => name);
const copiesIn = ({ instructions, items }: ModelRequest, text = POLICY) =>
  JSON.stringify([instructions, items]).split(text).length - 1;

it('shows names and descriptions, and adds text and tools only at the end of the request', async () => {
  const { Desk, runner, model } = setUp([library], [load(), call('refund', { euros: 5 }), 'Done.']);
  const { calls } = await runner.run(Desk, 'Refund me', { userId: 'ann' });
  const [before, after] = model.requests as [ModelRequest, ModelRequest];
  expect(before.instructions).toMatch(/^Be brief\.\n\n.*\n- refunds: Use for refunds\.\n- tone: Use for tone\.$/);
  expect({ tools: namesIn(before), copies: copiesIn(before) }).toEqual({ tools: ['loadSkill'], copies: 0 });
  expect({ tools: namesIn(after), copies: copiesIn(after) }).toEqual({ tools: ['loadSkill', 'refund'], copies: 1 });
  expect(after.instructions).toBe(before.instructions);
  expect(after.joinedAt?.get('refund')).toBe(3);
  expect(calls[1]!.output).toBe('Refunded 5 to ann.');
});

it("refuses a skill's tool until the skill is loaded, and sends its text once", async () => {
  const refund = () => call('refund', { euros: 5 });
  const { Desk, runner } = setUp([library], [[refund(), load('refund'), load(), refund()], load(), 'Done.']);
  expect((await runner.run(Desk, 'Go')).calls.map(({ output }) => output)).toEqual([
    expect.stringContaining('Call loadSkill with the name "refunds" first'),
    'There is no such skill. The nearest are: refunds.',
    expect.stringContaining(POLICY),
    'Refunded 5 to nobody.',
    expect.stringContaining('loaded already'),
  ]);
});

it('leaves a toolset available that the agent also lists itself', async () => {
  expect(await outputsOf([library, Refunds], call('refund', { euros: 5 }))).toEqual(['Refunded 5 to nobody.']);
});

it('keeps what one conversation loaded from another', async () => {
  const { Desk, runner, model } = setUp([library], [load(), 'Done.', 'Hello.', 'Again.']);
  await runner.run(Desk, 'Go', { session: { id: 'a', userId: 'ann' } });
  await runner.run(Desk, 'Go', { session: { id: 'b', userId: 'bob' } });
  await runner.run(Desk, 'Go', { session: { id: 'a', userId: 'ann' } });
  expect(model.requests.slice(2).map(namesIn)).toEqual([['loadSkill'], ['loadSkill', 'refund']]);
});

it('knows a loaded skill in a history that the app passes back', async () => {
  const { Desk, runner } = setUp([library], [load(), 'Done.', call('refund', { euros: 5 }), 'Done.']);
  const history = (await runner.run(Desk, 'Go')).toInputList();
  const { calls } = await runner.run(Desk, [...history, { role: 'user', content: 'Now refund' }]);
  expect(calls[0]!.output).toBe('Refunded 5 to nobody.');
});

it('asks for approval whatever allowed-tools says, and goes on in another runner', async () => {
  const { Desk, runner } = setUp([library], [load(), call('refund', { euros: 500 })]);
  const { runId, approvals } = await runner.run(Desk, 'Go');
  const other = new Runner({ model: scriptedModel(['Done.']), store: runner.services.store });
  const approve = [{ callId: approvals[0]!.callId, arguments: { euros: 200 } }];
  expect((await other.resume(Desk, runId, { approve })).calls[1]!.output).toContain('Refunded 200');
});

it("lets a script call a skill's tool only once the skill is loaded", async () => {
  @Agent({ toolsets: [library], scripts: true })
  class Scripter extends BaseAgent {}
  const script = () => call('runScript', { code: 'return await tools.refund({ euros: 1 })' });
  const runner = new Runner({ model: scriptedModel([script(), load(), script(), 'Done.']), store: ':memory:' });
  const { calls } = await runner.run(Scripter, 'Go');
  expect(calls.filter(({ toolName }) => toolName === 'runScript').map(({ output }) => output)).toEqual([
    expect.stringContaining('Call loadSkill'),
    expect.stringContaining('Refunded 1'),
  ]);
});

it.each(['summary', 'window', 'clear'] as const)('has the text in every request under %s', async (strategy) => {
  const long = skills(folderOf({ 'refunds/SKILL.md': manifest('refunds', `${'Be fair. '.repeat(60)}${POLICY}`) }), {
    toolsets: { refunds: [Refunds] },
  });
  const writer = {
    name: 'scripted',
    respond: async () => ({ text: 'They chatted.', calls: [], finish: 'stop' as const }),
  };
  const { Desk, runner, model } = setUp([long], [load(), ...Array<string>(12).fill('Fine.')], {
    history: { maxTokens: 2000, strategy, model: writer },
  });
  for (let turn = 0; turn < 12; turn++) await runner.run(Desk, 'chat '.repeat(300), { session: { id: 's' } });
  const requests = model.requests.slice(1);
  expect(requests.map((request) => copiesIn(request))).toEqual(requests.map(() => 1));
  expect(requests.at(-1)!.instructions).toContain(POLICY);
  expect(namesIn(requests.at(-1)!)).toContain('refund');
});

it('carries the newest skills past a summary, and names the others', async () => {
  const names = ['a', 'b', 'c'];
  const files = names.map((name) => [`${name}/SKILL.md`, manifest(name, `${name} `.repeat(10_000))]);
  const replies = [names.map(load), ...Array<string>(4).fill('Fine.')];
  const { Desk, runner, model } = setUp([skills(folderOf(Object.fromEntries(files)))], replies, {
    history: { maxTokens: 40_000, strategy: 'window' },
  });
  for (const size of [1, 12_000, 12_000, 1]) await runner.run(Desk, 'chat '.repeat(size), { session: { id: 's' } });
  const { instructions } = model.requests.at(-1)!;
  expect(instructions.match(/<skill name="\w"|call loadSkill: .*/g)).toEqual([
    '<skill name="b"',
    '<skill name="c"',
    'call loadSkill: a.',
  ]);
});

it.each([200, 2000])('searches %i skills, and does not list them', async (count) => {
  const filler = 'Use this when the user asks about the procedure of this department. '.repeat(3);
  const files = Array.from({ length: count }, (_, n) => [`dept-${n}/SKILL.md`, manifest(`dept-${n}`, 'Text', filler)]);
  const many = folderOf({ ...Object.fromEntries(files), 'vat/SKILL.md': manifest('vat', POLICY, 'Filing taxes.') });
  const { Desk, runner, model } = setUp([skills(many)], [call('searchSkills', { query: 'tax' }), load('vat'), 'Ok.']);
  const { calls } = await runner.run(Desk, 'Go');
  const { instructions, tools } = model.requests[0]!;
  expect(JSON.stringify([instructions, tools]).length).toBeLessThan(3000);
  expect(calls.map(({ output }) => output)).toEqual(['- vat: Filing taxes.', expect.stringContaining(POLICY)]);
});
