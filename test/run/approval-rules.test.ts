import fc from 'fast-check';
import {
  Agent,
  type ApprovalNeed,
  ask,
  BaseAgent,
  Ctx,
  type GuardedCall,
  Injectable,
  type Question,
  Runner,
  Tool,
  ToolContext,
  ToolError,
  Toolset,
  toolsOf,
} from 'toolhand';
import { call, scriptedModel, toolContext } from 'toolhand/testing';
import { setUp } from '../support/run';

const DAY = 86_400_000;
let cents: Record<string, number>;
let paid: string[];
beforeEach(() => {
  cents = { small: 50, own: 500, other: 600, large: 9_000, larger: 9_500 };
  paid = [];
});

@Toolset()
class Payables {
  @Tool({ needsApproval: 'review' }) pay(id: string) {
    paid.push(id);
  }
  async review(id: string): Promise<ApprovalNeed> {
    const details = { cents: cents[id]! };
    return details.cents > 100 && { from: details.cents > 1_000 ? 'app' : 'user', details, expiresInMs: DAY };
  }
  @Tool() screen(): Question<boolean> {
    return ask({ risk: 9 }, { from: 'app', expiresInMs: DAY });
  }
}
@Agent({ toolsets: [Payables] })
class Clerk extends BaseAgent {}
@Agent({ delegates: () => [Clerk] })
class Chief extends BaseAgent {}
@Agent({ toolsets: [Payables], scripts: true })
class Coder extends BaseAgent {}

const pay = (id: string) => call('pay', { id });

describe('a rule that is a method', () => {
  it('says whose decision it is, what they see and until when', async () => {
    const { runner, ofType } = setUp([[pay('small'), pay('large'), pay('own')]]);
    const before = Date.now();
    const { approvals } = await runner.run(Clerk, 'go');
    expect(paid).toEqual(['small']);
    expect(approvals).toMatchObject([{ from: 'app', details: { cents: 9_000 } }, { details: { cents: 500 } }]);
    expect(approvals[1]).not.toHaveProperty('from');
    expect(approvals[0]!.expiresAt).toBeGreaterThanOrEqual(before + DAY);
    expect(approvals[0]!.expiresAt).toBeLessThanOrEqual(Date.now() + DAY);
    expect(await runner.runs.approvals()).toMatchObject(approvals);
    expect(ofType('approval_requested')).toMatchObject(approvals);
  });

  it.each([
    ['a reply', Clerk, [pay('large'), 'ok']],
    ['a delegate', Chief, [call('Clerk', { input: 'pay' }), pay('large'), 'ok', 'ok']],
    ['a script', Coder, [call('runScript', { code: "await tools.pay({ id: 'large' })" }), 'ok']],
  ])('is asked again before a call of %s runs, which then lapses if its details changed', async (_, agent, script) => {
    await fc.assert(
      fc.asyncProperty(fc.constantFrom(9_000, 990_000, 500, 5), async (now) => {
        [cents.large, paid] = [9_000, []];
        const { runner, ofType } = setUp(script);
        const { runId, approvals } = await runner.run(agent, 'go');
        cents.large = now;
        await runner.resume(agent, runId, { approve: [approvals[0]!.callId] });
        expect({ paid, reason: ofType('tool_finished')[0]!.reason }).toEqual(
          now === 9_000 ? { paid: ['large'], reason: undefined } : { paid: [], reason: 'changed' },
        );
      }),
      { seed: 1, numRuns: 4, examples: [[9_000], [990_000], [500], [5]] },
    );
  });

  it('gets the context and the defaults of the tool, and can be overridden', async () => {
    const seen: unknown[] = [];
    const usual = () => 7;
    @Toolset()
    class Tips {
      @Tool({ needsApproval: 'review' }) tip(@Ctx() _ctx: ToolContext, euros = 500, times = usual()) {
        return euros * times;
      }
      review(ctx: ToolContext, euros?: number): ApprovalNeed {
        seen.push(ctx.userId, euros);
        return false;
      }
    }
    class Careful extends Tips {
      override review(_ctx: ToolContext, _euros?: number, times?: number) {
        return times! > 5;
      }
    }
    expect(await toolsOf(new Tips())[0]!.invoke('{}', toolContext(0, { userId: 'ann' }))).toBe('3500');
    expect(seen).toEqual(['ann', 500]);
    const { invoke } = toolsOf(new Careful())[0]!;
    expect(await invoke('{"times":6}')).toMatch('approval');
    expect(await invoke('{}')).toMatch('a value for: times');
  });

  it.each<[(lines: Date[]) => unknown, string]>([
    [() => undefined, 'gave undefined'],
    [() => ({ form: 'app' }), 'has no option form'],
    [() => ({ from: 'manager' }), "gave from: 'manager'"],
    [() => ({ expiresInMs: NaN }), 'gave expiresInMs: NaN'],
    [(lines) => !lines[0]!.setTime(1), 'changed the arguments'],
  ])('lets nothing through if it is %s', async (rule, message) => {
    @Toolset()
    class Orders {
      @Tool({ needsApproval: 'review' }) order(lines: Date[]) {
        paid.push(String(lines));
      }
      review(lines: Date[]) {
        return rule(lines) as boolean;
      }
    }
    const onError = jest.fn();
    await toolsOf(new Orders())[0]!.invoke('{"lines":["2027-01-01T00:00:00Z"]}', toolContext(0, { onError }));
    expect(paid).toEqual([]);
    expect(String(onError.mock.calls[0][0])).toMatch(message);
  });
});

describe('an edit', () => {
  async function edit(from: string, to: string, before = () => {}) {
    const { runner } = setUp([pay(from), 'ok']);
    const { runId, approvals } = await runner.run(Clerk, 'go');
    before();
    await runner.resume(Clerk, runId, { approve: [{ callId: approvals[0]!.callId, arguments: { id: to } }] });
    return paid;
  }

  it('runs with details of its own', async () => expect(await edit('large', 'larger')).toEqual(['larger']));
  it('may need no approval at all', async () => expect(await edit('large', 'small')).toEqual(['small']));
  it("lapses if it makes a user's decision the app's", async () => expect(await edit('own', 'large')).toEqual([]));
  it('lapses if the details that were shown have changed', async () =>
    expect(await edit('large', 'larger', () => void cents.large!++)).toEqual([]));

  it.each([
    [9_500, ['own', 'larger']],
    [990_000, ['own']],
  ])('is pinned when it is made, though the call runs later at %d cents', async (now, expected) => {
    const { runner } = setUp([[pay('own'), pay('large')], 'ok']);
    const { runId, approvals } = await runner.run(Clerk, 'go');
    await runner.resume(Clerk, runId, { approve: [{ callId: approvals[1]!.callId, arguments: { id: 'larger' } }] });
    cents.larger = now;
    await runner.resume(Clerk, runId, { approve: [approvals[0]!.callId] });
    expect(paid).toEqual(expected);
  });
});

test('a question says whose it is, and until when', async () => {
  const { questions } = await setUp([call('screen')]).runner.run(Clerk, 'go');
  expect(questions).toMatchObject([{ from: 'app', details: { risk: 9 }, expiresAt: expect.any(Number) }]);
});

describe('a rule that no compiler checks', () => {
  /** @decodeWith Money.parse */
  class Money {
    private constructor(readonly cents: number) {}
    static parse(text: string): Money {
      return new Money(Number(text.replace('.', '')));
    }
  }
  const LIMIT = 20;
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  type Rule = (args: any) => boolean;

  async function outcomeOf(rule: Rule, as: 'approval rule' | 'guardrail') {
    @Toolset({ needsApproval: as === 'approval rule' && rule })
    class Refunds {
      @Tool() refund(money: Money, text: string, order: { lines: { qty: number }[] }, note?: string) {
        paid.push(`${money.cents} ${text} ${order.lines.length} ${note}`);
      }
      @Tool() tip(tip: number) {
        return tip;
      }
    }
    const check = (subject: GuardedCall) => (rule(subject.arguments) ? { block: 'No.' } : undefined);
    @Agent({ toolsets: [Refunds], guardrails: { tool: as === 'guardrail' ? [check] : [] } })
    class Desk extends BaseAgent {}
    const args = { money: '5000.00', text: '5,000', order: { lines: [{ qty: 1 }] } };
    const { runner, errors } = setUp([call('refund', args), 'ok']);
    await runner.run(Desk, 'go');
    return { ran: paid.length, error: errors.join() };
  }

  describe.each(['approval rule', 'guardrail'] as const)('as %s', (as) => {
    it.each<[Rule, string]>([
      [({ euros }) => euros > 20, 'reads euros'],
      [({ order }) => order.lines.some((line: { count: number }) => line.count > 20), 'reads count'],
      [({ money }) => money.euros > 20, 'reads euros'],
      [({ money }) => money > LIMIT, 'compares money'],
      [({ money }) => Number(money) > 20, 'compares money'],
      [({ order }) => order.lines > 20, 'compares order.lines'],
    ])('%s lets nothing through', async (rule, message) => {
      expect(await outcomeOf(rule, as)).toEqual({ ran: 0, error: expect.stringContaining(message) });
    });

    it.each<Rule>([
      ({ tip, note }) => tip > 20 || note === 'urgent',
      ({ money, text }) => money.cents > 1e6 || text.length > 20 || text > '6',
      (args) => 'euros' in args || JSON.stringify(args).includes('secret') || args.order.lines[5] !== undefined,
    ])('%s lets the call run', async (rule) => {
      expect(await outcomeOf(rule, as)).toEqual({ ran: 1, error: '' });
    });
  });

  it.each<Rule>([({ text }) => text > 20, (args) => Number(args.text) > LIMIT, ({ text }) => 20 < text])(
    '%s lets no text through that is not a number',
    async (rule) => {
      expect(await outcomeOf(rule, 'approval rule')).toEqual({
        ran: 0,
        error: expect.stringContaining('compares text'),
      });
    },
  );

  it.each<Rule>([({ text }) => text.euros > 20, (args) => Number(args.text.euros) >= LIMIT])(
    '%s lets nothing through, since text has no such field',
    async (rule) => {
      expect(await outcomeOf(rule, 'approval rule')).toEqual({ ran: 0, error: expect.stringContaining('reads euros') });
    },
  );

  it('does not take a local variable for the argument of the same name', async () => {
    const rule: Rule = (args) => {
      const text = { size: args.text.length };
      return text.size > 20;
    };
    expect(await outcomeOf(rule, 'approval rule')).toEqual({ ran: 1, error: '' });
  });

  it("lets a guardrail read the arguments of a delegate's tools", async () => {
    @Injectable()
    class NoLarge {
      check({ arguments: { id } }: GuardedCall) {
        if (id === 'large') return { block: 'No.' };
      }
    }
    @Agent({ delegates: () => [Clerk], guardrails: { tool: [NoLarge] } })
    class Head extends BaseAgent {}
    const { runner, errors } = setUp([call('Clerk', { input: 'pay' }), pay('small'), 'ok', 'ok']);
    await runner.run(Head, 'go');
    expect({ paid, errors }).toEqual({ paid: ['small'], errors: [] });
  });
});

test.each(['guardrail', 'hook', 'deploy'])('a script that a %s refuses on resume reports its writes', async (by) => {
  let isOff = false;
  const refuses = (kind: string, { toolName }: GuardedCall) => isOff && by === kind && toolName === 'runScript';
  @Agent({
    name: 'Coder',
    guardrails: { tool: [(call) => (refuses('guardrail', call) ? { block: 'Off.' } : undefined)] },
  })
  class Guarded extends Coder {}
  @Agent({ name: 'Coder', toolsets: [Payables] })
  class Deployed extends BaseAgent {}
  const code = "await tools.pay({ id: 'small' }); await tools.pay({ id: 'own' })";
  const { runner, results } = setUp([call('runScript', { code }), 'ok'], {
    hooks: [{ aroundTool: (call, next) => (refuses('hook', call) ? Promise.reject(new ToolError('Off.')) : next()) }],
  });
  const { runId, approvals } = await runner.run(Guarded, 'go');
  isOff = true;
  await runner.resume(by === 'deploy' ? Deployed : Guarded, runId, { approve: [approvals[0]!.callId] });
  expect(results()[0]).toMatch('- pay {"id":"small"} gave: Done.');
  expect(paid).toEqual(['small']);
});

describe('formerly', () => {
  @Toolset()
  class Renamed extends Payables {
    @Tool({ name: 'settle', formerly: 'pay' }) override pay(id: string) {
      super.pay(id);
    }
  }

  it('finds a waiting call, which guardrails know by its new name', async () => {
    const names: string[] = [];
    @Agent({ name: 'Clerk', toolsets: [Renamed], guardrails: { tool: [({ toolName }) => void names.push(toolName)] } })
    class Deployed extends BaseAgent {}
    const { runner } = setUp([pay('large')]);
    const { runId, approvals } = await runner.run(Clerk, 'go');
    const model = scriptedModel(['ok']);
    const approve = [{ callId: approvals[0]!.callId, arguments: { id: 'larger' } }];
    await new Runner({ model, store: runner.services.store }).resume(Deployed, runId, { approve });
    expect({ paid, names }).toEqual({ paid: ['larger'], names: ['settle'] });
    expect(model.requests[0]!.tools.map(({ name }) => name)).toEqual(['settle', 'screen']);
  });

  it('refuses a name that another tool has', async () => {
    @Agent({ toolsets: [Renamed, Payables] })
    class Both extends BaseAgent {}
    await expect(setUp([]).runner.run(Both, 'go')).rejects.toThrow('Renamed.pay (by formerly) and Payables.pay');
  });
});
