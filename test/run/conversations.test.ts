import { Agent, BaseAgent, Ctx, Tool, ToolContext, Toolset } from 'toolhand';
import { call } from 'toolhand/testing';
import { failure, setUp } from '../support/run';

@Toolset()
class Tools {
  @Tool() send(to: string) {
    return `Sent to ${to}.`;
  }
  @Tool({ readOnly: true }) look() {}
  @Tool({ needsApproval: true }) pay() {}
  @Tool() async count(@Ctx() { state, tenantId }: ToolContext) {
    const add = (n = 0) => n + 1;
    return [tenantId, await state.update('app:n', add), await state.update('user:n', add)];
  }
}
@Agent({ toolsets: [Tools], guardrails: { input: [({ text }) => (text === 'bad' ? { block: 'No.' } : undefined)] } })
class Chat extends BaseAgent {}
@Agent({ delegates: () => [Chat] })
class Boss extends BaseAgent {}

const session = { id: 's', userId: 'ann' };

describe('a rewind', () => {
  test('drops the later turns, and tells the model of their side effects, however often it is done', async () => {
    const { runner, model } = setUp([
      'One.',
      call('Chat', { input: 'x' }),
      [call('look'), call('send', { to: 'bob' })],
      'ok',
      'Two.',
      'Three.',
      'Four.',
    ]);
    const first = await runner.run(Boss, 'one', { session });
    const second = await runner.run(Boss, 'two', { session });
    await runner.sessions.rewind(session, second.runId);
    await runner.run(Boss, 'three', { session });
    const seen = () => model.requests.at(-1)!.items.map(({ content }) => content);
    const note = expect.stringMatching(/stands:\n- send \{"to":"bob"\} gave: Sent to bob\.$/);
    expect(seen()).toEqual(['one', 'One.', note, 'three']);
    await expect(runner.sessions.rewind(session, second.runId)).rejects.toThrow('not part of this session');
    await runner.run(Boss, 'four', { session, rewind: { runId: first.runId } });
    expect(seen()).toEqual([note, 'four']);
    expect((await runner.sessions.read(session))!.items.map(({ content }) => content)).toEqual(['four', 'Four.']);
  });

  test('can keep the calls and replace only the answer', async () => {
    const { runner, model } = setUp([call('send', { to: 'bob' }), 'One.', 'Two.', 'Three.']);
    let { runId } = await runner.run(Chat, 'go', { session });
    for (let n = 0; n < 2; n++)
      ({ runId } = await runner.run(Chat, [], { session, rewind: { runId, keepCalls: true } }));
    expect(model.requests.at(-1)!.items).toEqual(model.requests[1]!.items);
  });

  test('changes nothing when the new input is blocked, and ends a run that waits', async () => {
    const { runner } = setUp([call('pay')]);
    const { runId, approvals } = await runner.run(Chat, 'go', { session });
    await failure(runner.run(Chat, 'bad', { session, rewind: { runId } }));
    expect(await runner.runs.approvals()).toHaveLength(1);
    await runner.sessions.rewind(session, runId);
    expect((await failure(runner.resume(Chat, runId, { approve: [approvals[0]!.callId] }))).code).toBe('superseded');
    expect(await runner.sessions.events(session)).toEqual([]);
  });
});

test('sessions have titles, come in pages, and can be pruned', async () => {
  const { runner } = setUp(Array(4).fill('ok'));
  for (const id of ['a', 'b', 'c']) await runner.run(Chat, ` About\n${id}`, { session: { id } });
  await runner.sessions.rename({ id: 'a' }, 'First');
  const page = await runner.sessions.list({ limit: 2 });
  const rest = await runner.sessions.list({ limit: 2, after: page[1]!.cursor });
  expect([...page, ...rest].map(({ title }) => title)).toEqual(['About c', 'About b', 'First']);
  expect(await runner.sessions.prune({ olderThan: 60_000 })).toEqual({ erased: 0, skipped: 0 });
  await expect(runner.sessions.prune({ olderThan: Date.now() })).rejects.toThrow('olderThan must be');
  expect(await runner.sessions.prune({ olderThan: new Date(Date.now() + 1000) })).toEqual({ erased: 3, skipped: 0 });
  expect(await runner.sessions.list()).toEqual([]);
});

test('tenants that use the same ids share nothing', async () => {
  const { runner } = setUp(
    Array(4)
      .fill([call('count'), 'ok'])
      .flat(),
  );
  const count = async (id: string | undefined, runId = 'r') =>
    (await (id ? runner.tenant(id) : runner).run(Chat, 'go', { session, runId })).calls[0]!.output;
  expect([await count('a'), await count('b'), await count(undefined)]).toEqual([
    '["a",1,1]',
    '["b",1,1]',
    '[null,1,1]',
  ]);
  await runner.tenant('a').sessions.deleteAll();
  expect([await runner.tenant('a').runs.list(), await count('b', 'r2')]).toEqual([[], '["b",2,2]']);
  await expect(runner.sessions.deleteAll()).rejects.toThrow('erases one tenant');
  expect(() => runner.tenant('a').tenant('b')).toThrow("cannot give another's");
});
