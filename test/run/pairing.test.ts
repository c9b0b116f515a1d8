import fc from 'fast-check';
import { Agent, BaseAgent, Ctx, type Model, RunError, Runner, Tool, ToolContext, Toolset } from 'toolhand';
import { expectPaired } from '../support/run';

@Toolset()
class Tools {
  @Tool() async plain(@Ctx() ctx: ToolContext<string[]>, _input?: string) {
    ctx.context.push(ctx.idempotencyKey);
    await new Promise(setImmediate);
  }
  @Tool({ concurrent: true }) overlap(@Ctx() ctx: ToolContext<string[]>, _input?: string) {
    return this.plain(ctx);
  }
  @Tool({ needsApproval: true, concurrent: true }) risky(@Ctx() ctx: ToolContext<string[]>, _input?: string) {
    ctx.context.push(`risky ${ctx.idempotencyKey}`);
  }
  @Tool() broken(_input?: string): never {
    throw new Error('broken');
  }
  @Tool() last(@Ctx() { actions }: ToolContext, _input?: string) {
    actions.skipSummarization();
  }
}
@Agent({ toolsets: [Tools], handoffs: () => [Second], delegates: () => [{ agent: Second, concurrent: true }] })
class First extends BaseAgent<string[]> {}
@Agent({ toolsets: [Tools], handoffs: () => [First], delegates: () => [First] })
class Second extends BaseAgent<string[]> {}

const call = fc
  .record({
    id: fc.constantFrom('', 'a', 'b'),
    name: fc.constantFrom(
      ...'plain overlap risky risky broken last nonsense First Second Second transferToFirst transferToSecond'.split(
        ' ',
      ),
    ),
    valid: fc.nat(5),
  })
  .map(({ id, name, valid }) => ({
    id,
    name,
    arguments: !valid ? '{"x":' : /^[A-Z]/.test(name) ? '{"input":"x"}' : '',
  }));
const reply = fc.record({
  calls: fc.array(call, { maxLength: 4 }),
  finish: fc.constantFrom(...(['stop', 'stop', 'stop', 'stop', 'stop', 'length', 'error'] as const)),
});
const move = fc.record({ onPause: fc.constantFrom('approve', 'approve', 'reject', 'message'), abortAt: fc.nat(60) });

test('whatever the replies, aborts and decisions, each call has one result and runs at most once', async () => {
  const seen = new Set<string>();
  await fc.assert(
    fc.asyncProperty(
      fc.array(reply, { minLength: 4, maxLength: 14 }),
      fc.array(move, { minLength: 4 }),
      async (replies, moves) => {
        const script = [...replies];
        const requests: Parameters<typeof expectPaired>[0][] = [];
        const model: Model = {
          name: 'scripted',
          async respond({ items }) {
            requests.push(items);
            const { calls, finish } = script.shift() ?? { calls: [], finish: 'stop' };
            if (finish === 'error') throw new Error('down');
            return { text: 'text', calls, finish };
          },
        };
        let countdown = 0;
        let controller = new AbortController();
        const issued: string[] = [];
        const answered: string[] = [];
        const runner = new Runner({
          model,
          store: ':memory:',
          onError: () => {},
          hooks: [
            {
              onEvent(event) {
                seen.add(event.type + (event.delegateCallId ? ' inside' : ''));
                if (event.type === 'model_replied') issued.push(...event.callIds);
                if (event.type === 'tool_finished') answered.push(event.callId);
                if (countdown-- === 0) controller.abort();
              },
            },
          ],
        });

        const session = { id: 's' };
        const context: string[] = [];
        const approved: string[] = [];
        for (const { onPause, abortAt } of moves) {
          [countdown, controller] = [abortAt, new AbortController()];
          const options = { context, signal: controller.signal };
          const waiting = (await runner.runs.approvals()).at(-1);
          if (waiting && onPause === 'approve') approved.push(`risky ${waiting.callId}`);
          const outcome = await (
            waiting && onPause !== 'message'
              ? runner.resume(First, waiting.runId, { ...options, [onPause]: [waiting.callId] })
              : runner.run(First, 'go', { ...options, session, maxTurns: 5 })
          ).catch((error: RunError) => error);
          if (outcome instanceof Error) expect(['aborted', 'model', 'truncated', 'max_turns']).toContain(outcome.code);
        }
        for (const { runId } of await runner.runs.list({ status: ['paused'] })) await runner.runs.cancel(runId);

        [...requests, (await runner.sessions.read(session))!.items].forEach(expectPaired);
        expect(new Set(issued).size).toBe(issued.length);
        expect(new Set(answered).size).toBe(answered.length);
        const logged = (
          await Promise.all((await runner.runs.list()).map(({ runId }) => runner.runs.events(runId)))
        ).flat();
        expect(logged.flatMap((event) => (event.type === 'tool_finished' ? event.callId : [])).sort()).toEqual(
          issued.sort(),
        );
        expect(new Set(context).size).toBe(context.length);
        expect(approved).toEqual(expect.arrayContaining(context.filter((key) => key.startsWith('risky'))));
      },
    ),
    { seed: 4, numRuns: 300 },
  );
  expect([...seen]).toEqual(
    expect.arrayContaining(['handoff inside', 'approval_requested inside', 'run_resumed', 'run_failed']),
  );
});
