import { Agent, BaseAgent, Ctx, Persist, type RunEvent, Runner, Tool, ToolContext, Toolset } from 'toolhand';
import { call, scriptedModel } from 'toolhand/testing';
import { collect, expectPaired, failure, gate, remote, resultsIn, setUp } from '../support/run';

let paid: number[];
beforeEach(() => (paid = []));

class Till {
  open = true;
  @Persist() seen: Date[] = [];
}
const till = () => ({ context: new Till() });
const session = { id: 's', userId: 'u' };

@Toolset()
class Refunds {
  @Tool({ needsApproval: ({ euros }) => euros > 10, enabled: ({ context }) => context.open })
  refund(euros: number) {
    paid.push(euros);
    return `Refunded ${euros}.`;
  }
  @Tool() async prepare(@Ctx() ctx: ToolContext<Till>) {
    ctx.context.seen.push(new Date(0));
    ctx.state.set('step', 1);
    await ctx.artifacts.save('draft.txt', 'Dear customer');
  }
  @Tool({ readOnly: true }) async review(@Ctx() ctx: ToolContext<Till>) {
    return [ctx.context.seen[0]?.getTime(), ctx.state.get('step'), (await ctx.artifacts.load('draft.txt'))?.text()];
  }
}

@Agent({ toolsets: [Refunds] })
class Cashier extends BaseAgent<Till> {}
@Agent({ delegates: () => [Cashier] })
class Manager extends BaseAgent<Till> {}

const refund = (euros: number | string) => call('refund', { euros });

test('pauses only when the predicate holds, and lets nothing overtake', async () => {
  const { runner, ofType } = setUp([[refund(5), refund('50'), call('review')]]);
  const result = await runner.run(Cashier, 'go', till());
  expect(result).toMatchObject({ status: 'paused', approvals: [{ toolName: 'refund', arguments: { euros: 50 } }] });
  expect(() => result.finalOutput).toThrow('paused for approval of refund');
  expect(ofType('tool_started')).toHaveLength(1);
  expect(await runner.runs.approvals()).toMatchObject([{ ...result.approvals[0], runId: result.runId }]);
});

test('takes a run without a session to another runner, with its state and files', async () => {
  const { runner } = setUp([call('prepare'), [refund(50), call('review')]]);
  const { runId, approvals } = await runner.run(Cashier, 'go', till());
  const other = new Runner({ model: scriptedModel(['All done.']), store: remote(runner.services.store) });
  const stream = other.resumeStream(Cashier, runId, { ...till(), approve: [approvals[0]!.callId] });
  expect((await collect(stream.text)).join('')).toBe('All done.');
  const result = await stream.result;
  expect(resultsIn(result.toInputList())).toEqual(['Done.', 'Refunded 50.', '[0,1,"Dear customer"]']);
  expect(result.usage.requests).toBe(3);
  expect(await runner.runs.unfinished()).toEqual([]);
});

test('runs a call once however often it is approved, even after the session has moved on', async () => {
  const { runner } = setUp([refund(50), 'Refunded.', 'Bye.']);
  const { runId, approvals } = await runner.run(Cashier, 'go', { ...till(), session });
  const approve = () => runner.resume(Cashier, runId, { ...till(), approve: [approvals[0]!.callId] });
  const results = await Promise.all([approve(), approve()]);
  await runner.run(Cashier, 'Thanks', { ...till(), session });
  results.push(await approve());
  expect(results.map(({ finalOutput }) => finalOutput)).toEqual(['Refunded.', 'Refunded.', 'Refunded.']);
  expect(paid).toEqual([50]);
  expectPaired((await runner.sessions.read(session))!.items);
});

test('lists all calls of a reply, takes decisions in any order, and tells the model why one was rejected', async () => {
  const { runner, results } = setUp([[refund(50), refund(60)], 'ok']);
  const { runId, approvals } = await runner.run(Cashier, 'go', till());
  const [first, second] = approvals.map(({ callId }) => callId);
  expect((await runner.resume(Cashier, runId, { ...till(), approve: [second!] })).approvals).toEqual([approvals[0]]);
  expect(paid).toEqual([]);
  await runner.resume(Cashier, runId, { ...till(), reject: [{ callId: first!, reason: 'Too late' }] });
  expect(results()).toEqual([expect.stringMatching('Reason: Too late'), 'Refunded 60.']);
  await expect(runner.resume(Cashier, runId, { ...till(), approve: [first!] })).rejects.toThrow('rejected already');
});

test('pauses and resumes inside a delegate', async () => {
  const { runner, results } = setUp([call('Cashier', { input: 'Refund 50' }), [refund(5), refund(50)], 'Paid.', 'ok']);
  const { runId, approvals } = await runner.run(Manager, 'go', till());
  await runner.resume(Manager, runId, { ...till(), approve: [approvals[0]!.callId] });
  expect(paid).toEqual([5, 50]);
  expect(results()).toEqual(['Paid.']);
});

test('does not let a caching hook take a paused delegate for a result', async () => {
  const cache = new Map<string, unknown>();
  const { runner, results } = setUp([call('Cashier', { input: 'x' }), refund(50), 'Paid.', 'ok'], {
    hooks: [
      {
        aroundTool: async ({ toolName }, next) =>
          (cache.has(toolName) ? cache : cache.set(toolName, await next())).get(toolName),
      },
    ],
  });
  const { runId, approvals } = await runner.run(Manager, 'go', till());
  await runner.resume(Manager, runId, { ...till(), approve: [approvals[0]!.callId] });
  expect([paid, results()]).toEqual([[50], ['Paid.']]);
});

test('can be approved from a listener', async () => {
  const resumed = gate<unknown>();
  const onEvent = (event: RunEvent) =>
    event.type === 'run_paused' &&
    resumed.open(runner.resume(Cashier, event.runId, { ...till(), approve: [event.approvals[0]!.callId] }));
  const { runner } = setUp([refund(50), 'ok'], { hooks: [{ onEvent: (event): unknown => onEvent(event) }] });
  await runner.run(Cashier, 'go', { ...till(), session });
  expect(await resumed.opened).toMatchObject({ status: 'done' });
});

test.each([
  [Cashier, [refund(50)]],
  [Manager, [call('Cashier', { input: 'x' }), refund(50)]],
])('lets a new message decline what waits (%p)', async (agent, script) => {
  const { runner, results } = setUp([...script, 'Fine.']);
  const { runId, approvals } = await runner.run(agent, 'go', { ...till(), session });
  await runner.run(agent, 'Never mind', { ...till(), session });
  expect(results()).toEqual([expect.stringMatching('the user sent a new message')]);
  const late = await failure(runner.resume(agent, runId, { ...till(), approve: [approvals[0]!.callId] }));
  expect(late.code).toBe('superseded');
  expect([paid, await runner.runs.approvals()]).toEqual([[], []]);
});

test('does not run a call whose tool has changed or been disabled since', async () => {
  @Toolset()
  class InCents {
    @Tool() refund(euros: number, cents = 0) {
      paid.push(euros + cents);
    }
  }
  @Agent({ name: 'Cashier', toolsets: [InCents] })
  class Redeployed extends BaseAgent<Till> {}

  const { runner, results } = setUp([refund(50), 'ok', refund(50), 'ok']);
  for (const [agent, open, expected] of [
    [Redeployed, true, 'the tool changed'],
    [Cashier, false, 'No tool named "refund"'],
  ] as const) {
    const { runId, approvals } = await runner.run(Cashier, 'go', till());
    await runner.resume(agent, runId, {
      context: Object.assign(new Till(), { open }),
      approve: [approvals[0]!.callId],
    });
    expect(results()).toEqual([expect.stringContaining(expected)]);
  }
  expect(paid).toEqual([]);
});

test('leaves the pause intact after a resume that is wrong', async () => {
  const { runner } = setUp([refund(50), 'ok']);
  const { runId, approvals } = await runner.run(Cashier, 'go', { ...till(), userId: 'u' });
  const approve = [approvals[0]!.callId];
  await expect(runner.resume(Cashier, runId, { ...till(), approve, userId: 'other' })).rejects.toThrow('no run');
  await expect(runner.resume(Cashier, runId, { ...till(), approve, userId: undefined })).rejects.toThrow('no run');
  await expect(runner.resume(Manager, runId, { ...till(), approve })).rejects.toThrow('began with Cashier');
  await expect(runner.resume(Cashier, runId, { ...till(), approve: [...approve, 'typo'] })).rejects.toThrow('typo');
  await failure(runner.resume(Cashier, runId, { ...till(), approve, signal: AbortSignal.abort() }));
  expect((await runner.resume(Cashier, runId, till())).status).toBe('paused');
  await runner.resume(Cashier, runId, { ...till(), approve, userId: 'u' });
  expect(paid).toEqual([50]);
});

test('continues after the model failed, without paying twice', async () => {
  const { runner } = setUp([refund(50), new Error('down'), 'Refunded.']);
  const { runId, approvals } = await runner.run(Cashier, 'go', till());
  const approve = () => runner.resume(Cashier, runId, { ...till(), approve: [approvals[0]!.callId] });
  await failure(approve());
  expect((await approve()).finalOutput).toBe('Refunded.');
  expect(paid).toEqual([50]);
});

test('cancels a paused run for good', async () => {
  const { runner } = setUp([refund(50)]);
  const { runId, approvals } = await runner.run(Cashier, 'go', till());
  await runner.runs.cancel(runId);
  expect((await failure(runner.resume(Cashier, runId, { ...till(), approve: [approvals[0]!.callId] }))).code).toBe(
    'cancelled',
  );
  await failure(runner.resume(Cashier, runId, till()));
  expect(paid).toEqual([]);
});

test('refuses a reused runId without declining what waits', async () => {
  const { runner } = setUp([refund(50)]);
  const options = () => ({ ...till(), session, runId: 'once' });
  await runner.run(Cashier, 'go', options());
  await expect(runner.run(Cashier, 'go', options())).rejects.toThrow('There is a run once already');
  expect(await runner.runs.approvals()).toHaveLength(1);
});

test('shows rules, guardrails and people the default that the tool will use', async () => {
  @Toolset()
  class Payments {
    @Tool({ needsApproval: ({ euros }) => euros > 20 }) pay(_to: string, euros = 500) {
      paid.push(euros);
    }
  }
  const check = jest.fn();
  @Agent({ toolsets: [Payments], guardrails: { tool: [(subject) => check(subject.arguments)] } })
  class Payer extends BaseAgent {}
  const { approvals } = await setUp([call('pay', { _to: 'x', euros: null })]).runner.run(Payer, 'go');
  expect(approvals).toMatchObject([{ arguments: { _to: 'x', euros: 500 } }]);
  expect([check.mock.calls, paid]).toEqual([[[{ _to: 'x', euros: 500 }]], []]);
});
