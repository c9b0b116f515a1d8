import { Transform } from 'class-transformer';
import { Agent, ask, BaseAgent, Ctx, file, image, type Question, Tool, ToolContext, Toolset, toolsOf } from 'toolhand';
import { call } from 'toolhand/testing';
import { collect, setUp } from '../support/run';

let ran: unknown[] = [];
beforeEach(() => (ran = []));
const PNG = Buffer.from('89504e470d0a1a0a0000', 'hex');

class InCents {
  @Transform(({ value }) => value * 100) amount!: number;
}
class Ticket {
  id: string = crypto.randomUUID();
}

@Toolset()
class Tools {
  @Tool() pick(@Ctx() { state }: ToolContext, service: string): Question<'staging' | 'live'> {
    state.set('asked', ran.push(service));
    return ask({ text: `Where should ${service} go?` });
  }
  @Tool({ needsApproval: true }) refund(/** @maximum 500 */ euros: number) {
    return ran.push(euros);
  }
  @Tool({ needsApproval: true }) charge(input: InCents) {
    ran.push(input.amount);
  }
  @Tool({ needsApproval: true }) open(ticket: Ticket) {
    ran.push(ticket.id);
  }
  @Tool({ readOnly: true }) chart(@Ctx() { progress }: ToolContext) {
    progress({ step: 1 });
    return { picture: image(PNG), table: file('a,b', 'user:table.csv') };
  }
}
@Agent({
  toolsets: [Tools],
  guardrails: { tool: [({ arguments: { euros } }) => (euros === 13 ? { block: 'No.' } : undefined)] },
})
class Ops extends BaseAgent {}
@Agent({ delegates: () => [Ops] })
class Boss extends BaseAgent {}

const session = { id: 's' };
const pick = call('pick', { service: 'api' });

describe('a question', () => {
  test.each([
    [Ops, [pick, 'ok']],
    [Boss, [call('Ops', { input: 'x' }), pick, 'ok', 'ok']],
  ])('brings back a checked value, and its body runs once (%p)', async (agent, script) => {
    const { runner } = setUp(script);
    const { runId, questions } = await runner.run(agent, 'go', { session });
    expect(questions).toMatchObject([
      { toolName: 'pick', arguments: { service: 'api' }, details: { text: 'Where should api go?' } },
    ]);
    expect(await runner.runs.questions()).toMatchObject([{ runId, ...questions[0] }]);
    const answer = (value: unknown) => runner.resume(agent, runId, { answers: { [questions[0]!.callId]: value } });
    const logged = await runner.runs.events(runId);
    await expect(answer('moon')).rejects.toMatchObject({ code: 'invalid' });
    expect(await runner.runs.events(runId)).toEqual(logged);
    expect((await answer('live')).calls.at(-1)).toMatchObject({ output: 'live' });
    expect((await answer('live')).status).toBe('done');
    await expect(answer('staging')).rejects.toMatchObject({ code: 'decided' });
    expect([ran, (await runner.sessions.read(session))!.state]).toEqual([['api'], { asked: 1 }]);
  });

  test('can be dismissed, or passed over by a new message', async () => {
    const { runner, results } = setUp([pick, 'ok', pick, 'ok']);
    const { runId, questions } = await runner.run(Ops, 'go', { session });
    await runner.resume(Ops, runId, { reject: [{ callId: questions[0]!.callId, reason: 'Later.' }] });
    await runner.run(Ops, 'go', { session });
    await runner.run(Ops, 'Never mind', { session });
    expect(results()).toEqual([expect.stringContaining('Later.'), expect.stringContaining('did not answer')]);
  });

  test('stands whatever a hook makes of it, and its answer goes through the hook', async () => {
    const { runner, results } = setUp([pick, 'ok'], {
      hooks: [{ aroundTool: async (_, next) => ({ data: await next().catch(() => 'none') }) }],
    });
    const { runId, questions } = await runner.run(Ops, 'go');
    await runner.resume(Ops, runId, { answers: { [questions[0]!.callId]: 'live' } });
    expect([results(), ran]).toEqual([['{"data":"live"}'], ['api']]);
  });

  test("holds a user's free text to the input guardrails", async () => {
    @Agent({ guardrails: { input: [({ text }) => (text.includes('rude') ? { block: 'No.' } : undefined)] } })
    class Polite extends Ops {}
    const { runner } = setUp([pick]);
    const { runId, questions } = await runner.run(Polite, 'go', { userId: 'ann' });
    const reject = [{ callId: questions[0]!.callId, reason: 'rude' }];
    await expect(runner.resume(Polite, runId, { userId: 'ann', reject })).rejects.toMatchObject({ code: 'guardrail' });
    expect(await runner.runs.questions()).toHaveLength(1);
  });

  test('fails where nobody can be asked', async () => {
    expect(await toolsOf(new Tools())[0]!.invoke('{"service":"api"}')).toContain('nobody can be asked');
  });
});

describe('an approver', () => {
  async function paused(first: ReturnType<typeof call>) {
    const all = setUp([first, 'ok']);
    const { runId, approvals } = await all.runner.run(Ops, 'go');
    const approve = (more = {}) =>
      all.runner.resume(Ops, runId, { approve: [{ callId: approvals[0]!.callId, ...more }] });
    return { ...all, approve, shown: approvals[0]!.arguments };
  }

  test('can edit, within the schema, and the model and the log are told', async () => {
    const { approve, results, ofType } = await paused(call('refund', { euros: 50 }));
    await expect(approve({ arguments: { euros: 900 } })).rejects.toMatchObject({ code: 'invalid' });
    await approve({ arguments: { euros: 20 }, by: 'ann' });
    expect([ran, results()[0], ofType('approval_decided')]).toMatchObject([
      [20],
      expect.stringContaining('{"euros":20}'),
      [{ by: 'ann' }],
    ]);
  });

  test('cannot edit past a guardrail, or into a value that a transform would change again', async () => {
    await (await paused(call('refund', { euros: 50 }))).approve({ arguments: { euros: 13 } });
    const { approve, shown } = await paused(call('charge', { amount: 5 }));
    await expect(approve({ arguments: { amount: 400 } })).rejects.toThrow('would get {"amount":40000}');
    await approve({ arguments: shown });
    await approve({ arguments: shown });
    expect(ran).toEqual([500]);
  });

  test('is shown the very default that the method then gets', async () => {
    const { approve, shown } = await paused(call('open'));
    await approve();
    expect(ran).toEqual([shown.id]);
  });

  test('is not asked again after a change that leaves the call as it was', async () => {
    @Toolset()
    class Reworded {
      /** Pay back. */
      @Tool({ needsApproval: true }) refund(/** Whole euros @maximum 900 */ euros: number, _note?: string) {
        ran.push(euros);
      }
    }
    @Agent({ name: 'Ops', toolsets: [Reworded] })
    class Redeployed extends BaseAgent {}
    const { runner } = setUp([call('refund', { euros: 50 }), 'ok']);
    const { runId, approvals } = await runner.run(Ops, 'go');
    await runner.resume(Redeployed, runId, { approve: [approvals[0]!.callId] });
    expect(ran).toEqual([50]);
  });
});

describe('media', () => {
  test('is stored once, referenced from the log, and loaded for the model', async () => {
    const { runner, model } = setUp([call('chart'), 'ok']);
    const events = await collect(runner.stream(Ops, 'go', { session }));
    const { items, loadMedia, tools } = model.requests[1]!;
    const { media } = items.findLast((item) => item.role === 'tool')!;
    expect(media).toMatchObject([{ mimeType: 'image/png', bytes: PNG.length }]);
    expect(await loadMedia!(media![0]!)).toEqual(PNG);
    expect(JSON.stringify(events)).not.toContain(PNG.toString('base64'));
    expect(events).toContainEqual(expect.objectContaining({ type: 'tool_progress', data: { step: 1 } }));
    expect(await (await runner.sessions.read(session))!.artifacts.list()).toEqual([media![0]!.name, 'user-table.csv']);
    expect(tools.at(-1)!.name).toBe('readArtifact');
  });

  test('that the user uploaded can be looked at', async () => {
    const { runner, model } = setUp([call('readArtifact', { name: 'a.png' }), 'ok']);
    await runner.run(Ops, 'go', { files: [{ name: 'a.png', data: PNG }] });
    expect(model.requests[1]!.items.at(-1)).toMatchObject({ media: [{ name: 'a.png', version: 0 }] });
  });

  test('never takes the name of another file', async () => {
    const files = [{ name: 'user-table.csv', data: 'mine' }];
    const { artifacts, calls } = await setUp([call('chart'), 'ok']).runner.run(Ops, 'go', { files });
    const [, name] = /(user-table-\w+\.csv)/.exec(calls[0]!.output!)!;
    expect([(await artifacts.load('user-table.csv'))!.text(), (await artifacts.load(name!))!.text()]).toEqual([
      'mine',
      'a,b',
    ]);
  });

  test('has a limit', () => {
    expect(() => image(Buffer.alloc(21 * 2 ** 20), 'image/png')).toThrow('20 MiB');
  });
});

test.each(['chart.png', './out/chart', 'C:\\chart', 'https://example.com/chart'])(
  '%s is not taken for a picture',
  (path) => {
    expect(() => image(path, 'image/png')).toThrow('not a path or a URL');
  },
);

test('a picture may be base64 of either alphabet, wrapped or in a data URL', () => {
  for (const text of ['/9j/4A==', '_9j_4A', '/9j/\n4A==\n', 'data:image/jpeg;base64,/9j/4A=='])
    expect([...image(text).data]).toEqual([0xff, 0xd8, 0xff, 0xe0]);
});

test.each([{}, null])('a forgotten context spends no approval, and %j then resumes the run', async (context) => {
  const { runner } = setUp([call('refund', { euros: 5 }), 'Done.']);
  const { runId, approvals } = await runner.run(Ops, 'Go', { context: {} });
  const approve = [approvals[0]!.callId];
  await expect(runner.resume(Ops, runId, { approve })).rejects.toThrow('began with a context');
  expect([ran, (await runner.runs.approvals()).length]).toEqual([[], 1]);
  expect((await runner.resume(Ops, runId, { approve, context })).finalOutput).toBe('Done.');
  // A stored result needs none.
  expect([(await runner.resume(Ops, runId, { approve })).finalOutput, ran]).toEqual(['Done.', [5]]);
});
