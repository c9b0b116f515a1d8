import { Expose } from 'class-transformer';
import fc from 'fast-check';
import {
  Agent,
  ask,
  BaseAgent,
  Ctx,
  type GuardedCall,
  type Hooks,
  image,
  type Model,
  ModelError,
  Persist,
  type Question,
  RunError,
  Runner,
  type RunResult,
  Tool,
  ToolContext,
  ToolError,
  Toolset,
  toolsOf,
} from 'toolhand';
import { call } from 'toolhand/testing';
import { openStore } from '../../src/store/open';
import { collect, expectPaired, remote } from '../support/run';

/* Features in random combination, on a scripted model. Add each new one here, with the invariants that it must keep. */

class Payment {
  @Expose({ name: 'amount_eur' }) amount: number = 30;
}
class Books {
  @Persist() paid: Record<string, number> = {};
}

/** What really happened, outside any transaction. */
let world: { paid: [callId: string, amount: number][]; asked: string[] };

@Toolset()
class Tools {
  @Tool({ concurrent: true, needsApproval: ({ amount_eur }) => amount_eur > 20 })
  async pay(@Ctx() { callId, context }: ToolContext<Books>, payment: Payment) {
    world.paid.push([callId, payment.amount]);
    context.paid[callId] = payment.amount;
    await null;
    return 'x'.repeat(300);
  }
  @Tool() async fail(@Ctx() ctx: ToolContext<Books>) {
    ctx.context.paid.failed = 1;
    await ctx.artifacts.save('failed', 'x');
    ctx.actions.skipSummarization();
    throw new ToolError('It broke.');
  }
  @Tool() async nest(@Ctx() ctx: ToolContext<Books>, amount_eur: number) {
    return [await inner.fail!.invoke('{}', ctx), await inner.pay!.invoke(JSON.stringify({ amount_eur }), ctx)];
  }
  @Tool() pick(@Ctx() { callId }: ToolContext): Question<number> {
    world.asked.push(callId);
    return ask();
  }
  @Tool({ readOnly: true }) chart() {
    return image(Uint8Array.of(1), 'image/png');
  }
}
const inner = Object.fromEntries(toolsOf(new Tools()).map((tool) => [tool.name, tool]));
const limit = ({ toolName, arguments: args }: GuardedCall) =>
  toolName === 'pay' && Number(args.amount_eur) > 100 ? { block: 'Too much.' } : undefined;

@Agent({ toolsets: [Tools] })
class Helper extends BaseAgent<Books> {}
@Agent({
  toolsets: [Tools],
  scripts: true,
  delegates: () => [{ agent: Helper, concurrent: true }],
  handoffs: () => [Desk],
})
class Billing extends BaseAgent<Books> {}
@Agent({
  toolsets: [Tools],
  scripts: true,
  delegates: () => [Helper],
  handoffs: () => [Billing],
  guardrails: { tool: [limit] },
})
class Desk extends BaseAgent<Books> {}

const amount = fc.constantFrom({ amount_eur: 5 }, { amount_eur: 50 }, { amount_eur: 5000 }, {});
const oneCall = fc.oneof(
  amount.map((args) => call('pay', args)),
  amount.map((args) => call('nest', args)),
  fc
    .array(amount, { maxLength: 3 })
    .map((all) =>
      call('runScript', { code: `await Promise.allSettled([...${JSON.stringify(all)}.map(tools.pay), tools.fail()])` }),
    ),
  fc.constantFrom(
    ...['fail', 'pick', 'chart', 'transferToBilling', 'transferToDesk'].map((name) => call(name)),
    call('Helper', { input: 'x' }),
  ),
);
const scenario = fc.record({
  replies: fc.array(
    fc.oneof({ weight: 6, arbitrary: fc.array(oneCall, { maxLength: 3 }) }, fc.constantFrom(400, 503)),
    { minLength: 4, maxLength: 14 },
  ),
  /** What the caller does each time that the run stops short. */
  moves: fc.infiniteStream(fc.constantFrom('approve', 'approve', 'edit', 'reject', 'message', 'rewind', 'cancel')),
  abortsAt: fc.uniqueArray(fc.nat(60), { maxLength: 2 }),
  hook: fc.constantFrom<Hooks>(
    {},
    { aroundTool: (_, next) => next().catch(() => 'Caught.') },
    { aroundModel: (_, next) => next().catch(() => next()) },
  ),
  history: fc.constantFrom({}, { maxTokens: 150 }, { maxTokens: 150, strategy: 'window' }, {
    strategy: 'clear',
    clearTokens: 50,
  } as const),
  isStreamed: fc.boolean(),
});

test('features keep their promises in any combination', async () => {
  const seen = new Set<string>();
  await fc.assert(
    fc.asyncProperty(scenario, async ({ replies, moves, abortsAt, hook, history, isStreamed }) => {
      world = { paid: [], asked: [] };
      const store = openStore(':memory:');
      const session = { id: 's' };
      const script = [...replies];
      const approved = new Map<string, unknown>();
      let [billed, events, stop] = [0, 0, new AbortController()];
      const errors: unknown[] = [];
      const model: Model = {
        name: 'scripted',
        async respond({ items, tools }) {
          try {
            expectPaired(items);
          } catch (error) {
            errors.push(error);
          }
          const next = (tools.length && script.shift()) || [];
          if (typeof next === 'number') throw new ModelError('No.', { status: next });
          return {
            text: 'ok',
            calls: next.map((one) => ({ ...one, id: '' })),
            finish: 'stop',
            usage: { inputTokens: (billed++, 1) },
          };
        },
      };
      const onEvent: Hooks['onEvent'] = ({ type }) => (seen.add(type), abortsAt.includes(events++) && stop.abort());
      // Each move is made by a new runner, as if in another process.
      const fresh = () =>
        new Runner({
          model,
          store: remote(store),
          history,
          hooks: [hook, { onEvent }],
          onError: (error) => error instanceof ModelError || errors.push(error),
        });
      const options = () => ({ context: new Books(), signal: (stop = new AbortController()).signal });
      const settle = (work: Promise<RunResult>) =>
        work.catch((error) => (error instanceof RunError ? error : Promise.reject(error)));
      const send = (more = {}) =>
        settle(
          isStreamed
            ? fresh().stream(Desk, 'go', { session, ...options(), ...more }).result
            : fresh().run(Desk, 'go', { session, ...options(), ...more }),
        );

      let last = await send();
      for (
        let steps = 0;
        steps < 30 && (script.length || last instanceof RunError || last.status === 'paused');
        steps++
      ) {
        const move = moves.next().value;
        const { runId } = last instanceof RunError ? last.run : last;
        if (move === 'cancel') await fresh().runs.cancel(runId);
        if (move === 'rewind') last = await send({ rewind: { runId } });
        else if (move === 'cancel' || move === 'message' || (last as RunResult).status === 'done') last = await send();
        else {
          const { approvals = [], questions = [] } = last as RunResult;
          const edited = move === 'edit' ? { amount_eur: 21 } : undefined;
          if (move !== 'reject')
            for (const one of approvals) approved.set(one.callId, (edited ?? one.arguments).amount_eur);
          const ids = approvals.map(({ callId }) => callId);
          const decisions =
            move === 'reject' ? { reject: ids } : { approve: ids.map((callId) => ({ callId, arguments: edited })) };
          const answers = Object.fromEntries(questions.map(({ callId }) => [callId, 1]));
          last = await settle(fresh().resume(Desk, runId, { ...options(), ...decisions, answers }));
        }
      }
      script.length = abortsAt.length = 0;
      expect(await send()).toMatchObject({ finalOutput: 'ok' });

      const { runs, sessions } = fresh();
      const log = (await Promise.all((await runs.list()).map(({ runId }) => collect(runs.follow(runId))))).flat();
      const { state, artifacts, items } = (await sessions.read(session))!;
      const results = new Map(
        log.flatMap((event) => (event.type === 'tool_finished' ? [[event.callId, event] as const] : [])),
      );
      const made = log.flatMap((event) =>
        event.type === 'model_replied' ? event.callIds : event.type === 'script_called' ? event.callId : [],
      );
      expect(errors).toEqual([]);
      expectPaired(items);
      expect(log.filter(({ type }) => type === 'tool_finished')).toHaveLength(made.length);
      // No method ran twice, past its guardrail, or with anything but what was approved.
      for (const ids of [world.paid.map(([id]) => id), world.asked]) expect(new Set(ids).size).toBe(ids.length);
      for (const [callId, amount] of world.paid)
        expect(amount).toBe(amount > 20 ? Math.min(Number(approved.get(callId)), 100) : 5);
      // The state is that of the calls which returned, and nothing of a failed call is left.
      const kept = world.paid.filter(([callId]) => !results.get(callId.split('/')[0]!)!.failure);
      expect(state.paid ?? {}).toEqual(Object.fromEntries(kept));
      expect(await artifacts.list()).not.toContain('failed');
      expect(log.filter((event) => event.type === 'run_finished' && event.output !== 'ok')).toEqual([]);
      const bills = log.filter(({ type }) => ['model_replied', 'reply_dropped', 'summary_written'].includes(type));
      expect(bills).toHaveLength(billed);
    }),
    { seed: 12, numRuns: Number(process.env.TOOLHAND_CROSSINGS ?? 120) },
  );
  const exercised = [
    'approval_decided',
    'question_answered',
    'delegate_finished',
    'handoff',
    'script_called',
    'history_compacted',
    'history_rewound',
    'run_failed',
  ];
  expect([...seen]).toEqual(expect.arrayContaining(exercised));
});
