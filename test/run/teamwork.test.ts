import { Min } from 'class-validator';
import {
  Agent,
  BaseAgent,
  Ctx,
  type GuardedCall,
  type GuardedInput,
  type GuardedOutput,
  GuardrailError,
  Injectable,
  RefusalError,
  RunContext,
  Tool,
  ToolContext,
  Toolset,
} from 'toolhand';
import { call } from 'toolhand/testing';
import { collect, expectPaired, failure, setUp } from '../support/run';

class Case {
  banned = 'forbidden';
  work: (ctx: ToolContext<Case>) => unknown = () => undefined;
}
const given = (work?: Case['work']) => ({ context: Object.assign(new Case(), work && { work }) });
const session = { id: 's', userId: 'u' };

@Toolset()
class Tools {
  @Tool() act(@Ctx() ctx: ToolContext<Case>, _note?: string) {
    return ctx.context.work(ctx);
  }
}

/** Knows about invoices. */
@Agent({ toolsets: [Tools], handoffs: () => [Desk], instructions: 'billing' })
class Billing extends BaseAgent<Case> {}
@Agent({ instructions: 'urgent' })
class Urgent extends BaseAgent {}
@Agent()
class Sales extends BaseAgent {}
/** Looks things up. */
@Agent({ toolsets: [Tools], delegates: () => [Researcher], instructions: 'research' })
class Researcher extends BaseAgent<Case> {}
@Agent({
  toolsets: [Tools],
  handoffs: () => [Billing, Sales, { agent: Urgent, hidden: true }],
  delegates: () => [Researcher],
})
class Desk extends BaseAgent<Case> {}

describe('handoffs', () => {
  test('carry the history, and the session remembers them', async () => {
    const { runner, model } = setUp([call('transferToBilling'), 'Hello.', call('transferToDesk'), 'Back.']);
    expect((await runner.run(Desk, 'Invoice?', { ...given(), session })).lastAgent).toBe(Billing);
    expect(model.requests[0]!.tools.map(({ name }) => name)).toEqual([
      'act',
      'Researcher',
      'transferToBilling',
      'transferToSales',
    ]);
    expect(model.requests[0]!.tools[2]!.description).toContain('Knows about invoices.');
    expect((await runner.run(Desk, 'More', { ...given(), session })).lastAgent).toBe(Desk);
    expect(model.requests.map(({ instructions }) => instructions)).toEqual(['', 'billing', 'billing', '']);
    expect(model.requests[3]!.items[0]).toEqual({ role: 'user', content: 'Invoice?' });
  });

  test('answer every call when one reply holds two', async () => {
    const { runner, results } = setUp([[call('transferToSales'), call('transferToBilling'), call('act')], 'ok']);
    expect((await runner.run(Desk, 'go', given())).lastAgent).toBe(Sales);
    expect(results()).toEqual(['Transferred to Sales.', expect.stringMatching('^Not transferred'), 'Done.']);
  });

  test('reach a hidden agent from a tool, but not from the model', async () => {
    const { runner, results } = setUp([call('transferToUrgent'), call('act'), 'ok']);
    const result = await runner.run(
      Desk,
      'go',
      given(({ actions }) => actions.transferToAgent('Urgent')),
    );
    expect(result.lastAgent).toBe(Urgent);
    expect(results()[0]).toMatch('No tool named');
  });

  test('refuse an agent that is not listed', async () => {
    const { runner, errors } = setUp([call('act'), 'ok']);
    const result = await runner.run(
      Desk,
      'go',
      given(({ actions }) => actions.transferToAgent(Researcher)),
    );
    expect(result.lastAgent).toBe(Desk);
    expect(String(errors[0])).toMatch('Desk cannot transfer to Researcher, which is not among its handoffs');
  });

  test('fail at the start when any reachable agent is set up wrongly', async () => {
    @Agent({ toolsets: [Tools, Tools] })
    class Broken extends BaseAgent<Case> {}
    @Agent({ handoffs: () => [Broken] })
    class Front extends BaseAgent<Case> {}
    await expect(setUp([]).runner.run(Front, 'go', given())).rejects.toThrow('both named act');
  });
});

test('skipSummarization makes a result the answer, streamed too', async () => {
  const { runner } = setUp([call('act')]);
  const stream = runner.stream(
    Desk,
    'go',
    given(({ actions }) => (actions.skipSummarization(), 'The receipt.')),
  );
  expect(await collect(stream.text)).toEqual(['The receipt.']);
  expect((await stream.result).finalOutput).toBe('The receipt.');
});

describe('delegates', () => {
  const ask = () => call('Researcher', { input: 'Find it' });

  test('have their own history, and share context, state and usage', async () => {
    const { runner, model, results } = setUp([ask(), call('act'), 'Found.', call('act'), 'Here.']);
    const work: Case['work'] = ({ state, agentName }) => {
      if (agentName === 'Desk') return state.get('temp:k');
      state.set('temp:k', 'passed on');
      state.set('done', true);
    };
    const stream = runner.stream(Desk, 'go', { ...given(work), session });
    expect(await collect(stream.text)).toEqual(['Here.']);
    expect(await collect(stream)).toContainEqual(expect.objectContaining({ delta: 'Found.', agent: 'Researcher' }));
    expect((await stream.result).usage.requests).toBe(5);
    expect(model.requests[1]!.items).toEqual([{ role: 'user', content: 'Find it' }]);
    expect(results()).toEqual(['Found.', 'passed on']);
    expect((await runner.sessions.read(session))!.state).toEqual({ done: true });
  });

  test('stop at the depth limit', async () => {
    const { runner, ofType } = setUp([...Array.from({ length: 6 }, ask), ...'abcdef']);
    expect((await runner.run(Desk, 'go', given())).finalOutput).toBe('f');
    expect(ofType('tool_finished')[0]!.output).toMatch('nested too deeply');
  });

  test('fail alone when they run out of turns', async () => {
    const { runner, results, errors } = setUp([ask(), call('act'), call('act'), 'Sorry.']);
    await runner.run(Desk, 'go', { ...given(), maxTurns: 2 });
    expect(results()).toEqual([expect.stringMatching('Researcher could not finish')]);
    expect(errors).toMatchObject([{ code: 'max_turns' }]);
  });

  test('abort with their parent', async () => {
    const controller = new AbortController();
    let signal!: AbortSignal;
    const work: Case['work'] = (ctx) => new Promise(() => ((signal = ctx.signal), controller.abort()));
    const { runner } = setUp([ask(), call('act')]);
    const { run } = await failure(runner.run(Desk, 'go', { ...given(work), signal: controller.signal }));
    expect(signal.aborted).toBe(true);
    expectPaired(run.toInputList());
  });
});

describe('guardrails', () => {
  const banned = ({ text }: GuardedInput | GuardedOutput, { context }: RunContext<Case>) =>
    text.includes(context.banned) ? { block: 'Banned word.' } : undefined;
  @Injectable()
  class NoNotes {
    async check(call: GuardedCall) {
      if (call.arguments._note) return { block: 'No notes.' };
    }
  }
  @Agent({ handoffs: () => [Billing], guardrails: { input: [banned], output: [banned], tool: [NoNotes] } })
  class Guarded extends Desk {}

  test('of the entry agent apply after a handoff, and blocked text is never streamed or stored', async () => {
    const { runner, model, events, results } = setUp([
      call('transferToBilling'),
      'Hi.',
      'It is forbidden.',
      call('act', { _note: 'x' }),
      'ok',
    ]);
    const options = { ...given(), session };
    await runner.run(Guarded, 'go', options);
    const input = await failure(runner.run(Guarded, 'Say forbidden', options));
    expect(input).toBeInstanceOf(GuardrailError);
    expect(input).toMatchObject({ stage: 'input', reason: 'Banned word.' });
    expect(await failure(collect(runner.stream(Guarded, 'Say it', options)))).toMatchObject({ stage: 'output' });
    expect(await collect(runner.stream(Guarded, 'Act', options).text)).toEqual(['ok']);
    expect(results().at(-1)).toMatch('blocked and did not run. No notes.');
    expect(JSON.stringify([events, model.requests, await runner.sessions.read(session)])).not.toContain('forbidden');
  });

  test.each([
    ['remarks beside a call', { text: 'forbidden', calls: [call('act')] }],
    ["a tool's own answer", call('act')],
  ])('block %s', async (_, reply) => {
    const { runner, events } = setUp([reply]);
    const stream = runner.stream(
      Guarded,
      'go',
      given(({ actions }) => (actions.skipSummarization(), 'forbidden')),
    );
    expectPaired((await failure(stream.result)).run.toInputList());
    expect(JSON.stringify(events)).not.toContain('forbidden');
  });

  test("apply to a delegate's calls", async () => {
    const { runner, ofType } = setUp([call('Researcher', { input: 'x' }), call('act', { _note: 'x' }), 'a', 'b']);
    await runner.run(Guarded, 'go', given());
    expect(ofType('tool_finished')[0]!.output).toMatch('No notes.');
  });

  test('add up in a subclass', async () => {
    @Agent({ guardrails: { input: undefined, output: [() => undefined] } })
    class Stricter extends Guarded {}
    expect(await failure(setUp([]).runner.run(Stricter, 'forbidden', given()))).toMatchObject({ stage: 'input' });
  });

  test('are refused in a form that would never run', async () => {
    @Agent({ guardrails: [banned] as never })
    class Listed extends BaseAgent {}
    await expect(setUp([]).runner.run(Listed, 'go')).rejects.toThrow('must be { input, output, tool }');
  });

  test('let nothing pass on an unclear verdict', async () => {
    @Agent({ guardrails: { input: [() => false as never] } })
    class Unclear extends BaseAgent {}
    await expect(setUp([]).runner.run(Unclear, 'go')).rejects.toThrow('must give nothing, or { block');
  });
});

describe('typed output', () => {
  class Invoice {
    @Min(1) total!: number;
    due!: Date;
  }
  @Agent({ toolsets: [Tools] })
  class Biller extends BaseAgent<Case, Invoice> {}
  @Agent({ toolsets: [Tools] })
  class Tagger extends BaseAgent<Case, ('red' | 'green')[]> {}
  const invoice = (total: number) => JSON.stringify({ total, due: '2030-01-02T00:00:00Z' });

  test('is requested by schema, corrected, and revived', async () => {
    const { runner, model } = setUp([invoice(0), invoice(5)]);
    const { finalOutput, runId } = await runner.run(Biller, 'go', { ...given(), session });
    expect(finalOutput).toBeInstanceOf(Invoice);
    expect(finalOutput.due.getUTCFullYear()).toBe(2030);
    expect(model.requests[0]!.output!.schema).toMatchObject({ required: ['total', 'due'] });
    expect(model.requests[1]!.items.at(-1)!.content).toMatch(/- total: /);
    expect((await runner.resume(Biller, runId, given())).finalOutput).toEqual(finalOutput);
  });

  test('travels wrapped when it is not an object', async () => {
    expect((await setUp(['{"value":["red"]}']).runner.run(Tagger, 'go', given())).finalOutput).toEqual(['red']);
  });

  test('gives up after three invalid answers', async () => {
    expect((await failure(setUp(['a', 'b', 'c']).runner.run(Biller, 'go', given()))).code).toBe('invalid_output');
  });

  test("validates a tool's own answer", async () => {
    const answers = [['blue'], ['green']];
    const { runner, ofType } = setUp([call('act'), call('act')]);
    const result = await runner.run(
      Tagger,
      'go',
      given(({ actions }) => (actions.skipSummarization(), answers.shift())),
    );
    expect(result.finalOutput).toEqual(['green']);
    expect(ofType('output_rejected')).toHaveLength(1);
  });

  test('is not confused with a refusal', async () => {
    await expect(setUp([{ refusal: 'No.' }]).runner.run(Biller, 'go', given())).rejects.toBeInstanceOf(RefusalError);
  });
});
