import { call } from 'toolhand/testing';
import { inPython } from './in-python';
import { inToolhand } from './in-toolhand';
import type { Seen, System, Turn } from './system';

const agents = inPython('in_openai_agents');
const adk = inPython('in_adk');

type Call = ReturnType<typeof call>;

/** A script that makes each call in a reply of its own, and then answers. */
const calling = (...calls: Call[]) => [...calls.map((one) => [one]), 'OK'];
const add = (product: string, delay = 0) => call('add', { product, delay });
const put = (key: string, value: string) => call('put', { key, value });
const get = (key: string) => call('get', { key });
const save = (name: string, text: string) => call('save', { name, text });
const load = (name: string, version?: number) => call('load', { name, version });

const lastRequest = ({ requests }: Seen) => requests.at(-1)!;
const results = (seen: Seen) => lastRequest(seen).items.flatMap((line) => /^result: (.*)/s.exec(line)?.[1] ?? []);

/** Plays the turns on each system, and gives what came of the last turn. */
async function endOn<const S extends System[]>(systems: S, ...turns: Turn[]) {
  const ends = await Promise.all(systems.map(async (system) => (await system.play(turns)).at(-1)!));
  return ends as { [K in keyof S]: Seen };
}

/** All but the tool lists, and the paragraphs that ADK adds to instructions. */
const comparable = ({ requests, ...rest }: Seen) => ({
  ...rest,
  requests: requests.map(({ instructions, items }) => ({ instructions: instructions.split('\n')[0], items })),
});

/** Asserts that every request and outcome is the same here and there, and gives ours. */
async function agreed(peer: System, ...turns: Turn[]): Promise<Seen[]> {
  const [ours, theirs] = await Promise.all([inToolhand.play(turns), peer.play(turns)]);
  expect(ours.map(comparable)).toEqual(theirs.map(comparable));
  expect(ours.map(({ error }) => error)).toEqual(turns.map(() => undefined));
  return ours;
}

describe.each([
  ['the Agents SDK', agents],
  ['ADK', adk],
])('beside %s', (_, peer) => {
  it('agrees that tools change the context in place, and instructions see it on the next turn', async () => {
    const [seen] = await agreed(peer, { script: calling(add('mug'), add('pot')) });
    expect(seen!.basket).toEqual(['mug', 'pot']);
    expect(seen!.requests.map(({ instructions }) => /\d/.exec(instructions)![0])).toEqual(['0', '1', '2']);
  });

  it('agrees on the history of a session, and keeps sessions apart', async () => {
    const [, again, other] = await agreed(
      peer,
      { session: 'a', script: calling(add('mug')) },
      { session: 'a', input: 'More', script: ['OK'] },
      { session: 'b', script: ['OK'] },
    );
    expect([again, other].map((seen) => lastRequest(seen!).items.length)).toEqual([5, 1]);
  });

  it('agrees that a result can be the answer, with no further request', async () => {
    const [seen] = await agreed(peer, { session: 'a', script: [[call('hours')]] }, { session: 'a', script: ['OK'] });
    expect(seen).toMatchObject({ output: '9 to 5', requests: { length: 1 } });
  });

  it('agrees that a delegate shares the context, has its own history and answers its caller', async () => {
    const script = (args: object) => [[call('Researcher', args)], [add('mug')], 'A fact', 'OK'];
    const [ours] = await endOn([inToolhand], { script: script({ input: 'Why?' }) });
    const [theirs] = await endOn([peer], { script: script(peer === adk ? { request: 'Why?' } : { input: 'Why?' }) });
    expect(comparable(ours)).toEqual(comparable(theirs));
    expect([ours.requests[1]!.items, results(ours), ours.basket]).toEqual([['user: Why?'], ['A fact'], ['mug']]);
  });

  it('differs on the calls of one reply, which only we run in order', async () => {
    const [ours, theirs] = await endOn([inToolhand, peer], { script: [[add('slow', 0.5), add('fast')], 'OK'] });
    expect(ours.basket).toEqual(['slow', 'fast']);
    expect(theirs.basket).toEqual(['fast', 'slow']);
    expect(results(ours)).toEqual(results(theirs));
  });

  it('differs on an unknown argument, which only we refuse', async () => {
    const [ours, theirs] = await endOn([inToolhand, peer], {
      script: calling(call('add', { product: 'mug', dryRun: true })),
    });
    expect([ours.basket, theirs.basket]).toEqual([[], ['mug']]);
    expect(results(ours)[0]).toContain('dryRun: unknown property');
  });
});

describe('beside the Agents SDK', () => {
  it('agrees that an input list carries a conversation on, and that nothing else does', async () => {
    const [, carried, fresh] = await agreed(
      agents,
      { script: calling(add('mug')) },
      { continues: true, input: 'More', script: ['OK'] },
      { script: ['OK'] },
    );
    expect([carried, fresh].map((seen) => lastRequest(seen!).items.length)).toEqual([5, 1]);
  });

  it('agrees on what a tool knows of its call and of usage', async () => {
    const [seen] = await agreed(agents, { script: calling(add('mug'), call('introspect', '{ }', 'call_x')) });
    expect(results(seen!)[1]).toBe('introspect call_x { } 2');
  });

  it('hands off under another tool name, and only we stay with the new agent', async () => {
    const handOff = (system: System, name: string) =>
      system.play([
        { session: 'a', script: calling(call(name)) },
        { session: 'a', script: ['OK'] },
      ]);
    const [ours, theirs] = [
      await handOff(inToolhand, 'transferToBilling'),
      await handOff(agents, 'transfer_to_billing'),
    ];
    expect(ours.map(({ lastAgent }) => lastAgent)).toEqual(['Billing', 'Billing']);
    expect(theirs.map(({ lastAgent }) => lastAgent)).toEqual(['Billing', 'Desk']);
    for (const [first] of [ours, theirs])
      expect(lastRequest(first!)).toMatchObject({
        instructions: 'Handle invoices.{topic?}',
        tools: ['add'],
        items: { length: 3, 0: 'user: Hello' },
      });
  });
});

describe('beside ADK', () => {
  const keys = ['cart', 'user:cart', 'app:cart', 'temp:cart'];

  it('agrees on the four scopes of state', async () => {
    const read = () => keys.map(get);
    const seen = await agreed(
      adk,
      { session: 'a', script: calling(...keys.map((key) => put(key, 'x')), ...read()) },
      { session: 'a', script: calling(...read()) },
      { session: 'b', script: calling(...read()) },
      { session: 'a', user: 'kim', script: calling(...read()) },
    );
    expect(seen.map((one) => results(one).slice(-4).join(' '))).toEqual([
      'x x x x',
      'x x x unset',
      'unset x x unset',
      'unset unset x unset',
    ]);
  });

  it('agrees that a change made in place is stored', async () => {
    const steps = [put('cart', 'x'), call('push', { key: 'cart', value: 'y' }), get('cart')];
    const seen = await agreed(adk, ...steps.map((step) => ({ session: 'a', script: calling(step) })));
    expect(results(seen[2]!).at(-1)).toBe('x,y');
  });

  it('agrees that instructions see new state on the next turn', async () => {
    const [seen] = await agreed(adk, { script: calling(put('mood', 'brief')) });
    expect(seen!.requests.map(({ instructions }) => instructions.endsWith('Be brief.'))).toEqual([false, true]);
  });

  it('agrees on the versions and owners of artifacts', async () => {
    const [, again, sibling, stranger] = await agreed(
      adk,
      { session: 'a', script: calling(save('plan', 'one'), save('user:card', 'mine')) },
      {
        session: 'a',
        script: calling(save('plan', 'two'), load('plan'), load('plan', 0), load('plan', 2), call('files')),
      },
      { session: 'b', script: calling(load('plan'), load('user:card'), call('files')) },
      { session: 'a', user: 'kim', script: calling(load('plan'), load('user:card')) },
    );
    expect(results(again!).slice(2)).toEqual(['Version 1', 'two', 'one', 'missing', 'plan,user:card']);
    expect(results(sibling!)).toEqual(['missing', 'mine', 'user:card']);
    expect(results(stranger!)).toEqual(['missing', 'missing']);
  });

  it('agrees that a transfer by a tool lasts, but differs on what the new agent gets', async () => {
    const [ours, theirs] = await endOn(
      [inToolhand, adk],
      { session: 'a', script: calling(call('escalate')) },
      { session: 'a', script: ['OK'] },
    );
    expect([ours.lastAgent, theirs.lastAgent]).toEqual(['Billing', 'Billing']);
    expect([results(ours), results(theirs)]).toEqual([['Escalated.'], []]);
    expect(lastRequest(theirs).items).toContainEqual(expect.stringMatching(/^user: \[Desk\].*Escalated\./s));
    expect([lastRequest(ours).tools, lastRequest(theirs).tools]).toEqual([['add'], ['transfer_to_agent', 'add']]);
  });

  it("lets the model transfer with one tool for each agent, in place of ADK's one for all", async () => {
    const [ours] = await endOn([inToolhand], { script: calling(call('transferToBilling')) });
    const [theirs] = await endOn([adk], { script: calling(call('transfer_to_agent', { agent_name: 'Billing' })) });
    expect([ours.lastAgent, theirs.lastAgent]).toEqual(['Billing', 'Billing']);
  });

  it('differs on instructions, which only ADK fills in and adds to', async () => {
    const [ours, theirs] = await endOn([inToolhand, adk], { script: calling(put('topic', 'tax'), call('escalate')) });
    expect(lastRequest(ours).instructions).toBe('Handle invoices.{topic?}');
    expect(lastRequest(theirs).instructions).toMatch(/^Handle invoices\.\['tax'\]\n.*"Billing"/s);
  });
});

describe('the three systems', () => {
  const onAll = (...calls: Call[]) => endOn([inToolhand, agents, adk], { script: calling(...calls) });

  it('on a number as text: we and the Agents SDK convert it, and ADK passes the text', async () => {
    expect((await onAll(call('double', { n: '4' }))).map(results)).toEqual([['8'], ['8'], ['44']]);
  });

  it('on a wrong type: we name the problem, the Agents SDK does not, and ADK runs the tool', async () => {
    expect((await onAll(call('double', { n: 'four' }))).flatMap(results)).toEqual([
      expect.stringContaining('n: expected an integer, got "four"'),
      'An error occurred while running the tool.',
      'fourfour',
    ]);
  });

  it('on an unknown tool: only the Agents SDK ends the run', async () => {
    const [ours, inAgents, inAdk] = await onAll(call('dubble'));
    expect(results(ours)[0]).toContain('The nearest names are: double.');
    expect(inAgents.error).toBe('ModelBehaviorError');
    expect(results(inAdk)[0]).toContain('The tools you can call are');
  });

  it('on an exception: none tells the model its message, and only ADK ends the run', async () => {
    const all = await onAll(call('crash'));
    expect(all.map(({ output, error }) => output ?? error)).toEqual(['OK', 'OK', 'RuntimeError']);
    expect(JSON.stringify(all)).not.toContain('hunter2');
    expect(results(all[0])[0]).toContain('reference');
  });

  it("on an object as a result: only the Agents SDK sends Python's own text", async () => {
    const json = '{"mug":2,"sale":true}';
    expect((await onAll(call('stock'))).flatMap(results)).toEqual([json, "{'mug': 2, 'sale': True}", json]);
  });

  it('on a model that keeps calling: we stop at 20 turns, the Agents SDK at 10, and ADK is still going', async () => {
    const all = await onAll(...Array.from({ length: 25 }, () => call('stock')));
    expect(all.map(({ error, requests }) => [error, requests.length])).toEqual([
      ['max_turns', 20],
      ['MaxTurnsExceeded', 10],
      [undefined, 26],
    ]);
  });
});
