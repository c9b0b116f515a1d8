import { once } from 'node:events';
import { spawn } from 'node:child_process';
import { text } from 'node:stream/consumers';
import type { ElicitResult } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { type ApprovalNeed, ask, type Question, Tool, Toolset } from 'toolhand';
import { clientOf, connect, ERAS, fixture, serve, textOf } from './support';

@Toolset({ lifetime: 'singleton' })
class Refunds {
  readonly paid: number[] = [];

  @Tool({ needsApproval: ({ amount }) => amount > 10 })
  refund(amount: number): string {
    this.paid.push(amount);
    return 'Refunded.';
  }
}

const YES: ElicitResult = { action: 'accept', content: { approve: true } };
const refund = (amount: unknown) => ({ name: 'refund', arguments: { amount } });

function asking(answer: ElicitResult, era: (typeof ERAS)[number] = 'auto') {
  const client = clientOf(era, { capabilities: { elicitation: {} } });
  const questions: string[] = [];
  client.setRequestHandler('elicitation/create', ({ params }) => (questions.push(params.message), answer));
  return { client, questions };
}

it.each(ERAS)('does not run a call that nobody can approve (%s)', async (era) => {
  const refunds = new Refunds();
  const client = await connect((await serve({ toolsets: [refunds] })).url, clientOf(era));
  expect(await client.callTool(refund(50))).toMatchObject({ isError: true });
  await client.callTool(refund(5));
  expect(refunds.paid).toEqual([5]);
});

it.each<[ElicitResult, number[]]>([
  [YES, [50]],
  [{ action: 'accept', content: { approve: false } }, []],
  [{ action: 'accept', content: { approve: 'yes' } }, []],
  [{ action: 'decline' }, []],
  [{ action: 'cancel' }, []],
])("shows the client's user the repaired call, and obeys %j", async (answer, paid) => {
  const refunds = new Refunds();
  const { client, questions } = asking(answer);
  await connect((await serve({ toolsets: [refunds] })).url, client);
  await client.callTool(refund('50'));
  expect(questions).toEqual(['Run refund with these arguments?\n{"amount":50}']);
  expect(refunds.paid).toEqual(paid);
});

it("leaves the decision to the app's own function, if it has one", async () => {
  const refunds = new Refunds();
  const { client, questions } = asking(YES);
  const { url } = await serve({ toolsets: [refunds], approve: (call) => JSON.parse(call.arguments).amount < 100 });
  await connect(url, client);
  for (const amount of [50, 500]) await client.callTool(refund(amount));
  expect([refunds.paid, questions]).toEqual([[50], []]);
});

it('counts an answer once, and only for the user and arguments that were shown', async () => {
  const refunds = new Refunds();
  const { url } = await serve({ toolsets: [refunds], context: ({ headers }) => ({ userId: headers.authorization }) });
  const send = async (authorization: string, amount: number, requestState?: string) => {
    const client = await connect(url, asking(YES).client, { authorization });
    const params = { ...refund(amount), requestState, inputResponses: { approval: YES } };
    return (await client.callTool(params, { allowInputRequired: true })).requestState as string | undefined;
  };
  const id = await send('ann', 50);
  await send('ann', 50, 'made-up');
  await send('ann', 5000, id);
  await send('bob', 50, id);
  expect(refunds.paid).toEqual([]);
  await Promise.all([send('ann', 50, id), send('ann', 50, id)]);
  expect(refunds.paid).toEqual([50]);
});

describe('over stdio', () => {
  it.each(ERAS)('asks for approval, and keeps what tools print out of the protocol (%s)', async (era) => {
    const { client, questions } = asking(YES, era);
    const errors: Error[] = [];
    client.onerror = (error) => errors.push(error);
    const transport = new StdioClientTransport({ ...fixture('noisy-server.js'), stderr: 'pipe' });
    const printed = text(transport.stderr as never);
    await client.connect(transport);
    expect(textOf(await client.callTool({ name: 'noisy' }))).toBe('quiet');
    expect(textOf(await client.callTool({ name: 'refund' }))).toBe('Refund 1.');
    await client.close();
    expect([questions.length, errors, await printed]).toEqual([1, [], 'logged\nhalf a linereleased\n']);
  });

  it.each(ERAS)('asks a question after an approval, and sends more than a pipe holds (%s)', async (era) => {
    const { client, questions } = asking({ action: 'accept', content: { approve: true, answer: 'Ann' } }, era);
    await client.connect(new StdioClientTransport({ ...fixture('noisy-server.js'), stderr: 'ignore' }));
    const results = await Promise.all(['long', 'long', 'name'].map((name) => client.callTool({ name })));
    expect(results.map((result) => textOf(result).length)).toEqual([1e6, 1e6, 3]);
    expect(questions).toEqual([expect.stringContaining('Run name'), 'Your name?']);
  });

  it('ends when the client hangs up without a word', async () => {
    const { command, args } = fixture('noisy-server.js');
    expect(await once(spawn(command, args, { stdio: 'ignore' }), 'exit')).toEqual([0, null]);
  });
});

describe("what is the app's to decide or answer", () => {
  let cents = 0;
  const paid: number[] = [];
  @Toolset()
  class Payables {
    @Tool({ needsApproval: 'review' }) pay() {
      paid.push(cents);
    }
    review(): ApprovalNeed {
      return { from: 'app', details: { cents } };
    }
    @Tool() screen(): Question<boolean> {
      return ask('Is this fraud?', { from: 'app' });
    }
  }

  it("is never put to the client's user", async () => {
    const { client, questions } = asking(YES);
    await connect((await serve({ toolsets: [Payables] })).url, client);
    for (const name of ['pay', 'screen']) expect(await client.callTool({ name })).toMatchObject({ isError: true });
    expect({ paid, questions }).toEqual({ paid: [], questions: [] });
  });

  it('goes to approve with its details, and lapses if they change meanwhile', async () => {
    const approve = jest.fn(() => true).mockImplementationOnce(() => ++cents > 0);
    const client = await connect((await serve({ toolsets: [Payables], approve })).url);
    expect(textOf(await client.callTool({ name: 'pay' }))).toMatch('has changed');
    await client.callTool({ name: 'pay' });
    expect(paid).toEqual([1]);
    expect(approve).toHaveBeenLastCalledWith(
      { toolName: 'pay', arguments: '{}', from: 'app', details: { cents: 1 } },
      expect.anything(),
    );
  });
});
