import type { ElicitRequestFormParams, ElicitResult } from '@modelcontextprotocol/client';
import { ask, defineTool, type Integer, type Question, Tool, Toolset } from 'toolhand';
import { MemoryStore } from '../../src/store/memory';
import { clientOf, connect, serve, textOf } from './support';

@Toolset({ lifetime: 'singleton' })
class Deploys {
  readonly ran: string[] = [];

  @Tool()
  pickTarget(service: string): Question<'staging' | 'live'> {
    this.ran.push(service);
    return ask({ text: `Where should ${service} go?` });
  }

  @Tool({ needsApproval: true })
  plan(): Question<{ replicas: Integer; at: Date; notify?: boolean; limits: { cpu: number }[] }> {
    this.ran.push('plan');
    return ask();
  }

  @Tool()
  region(known: boolean): { name: string } | Question<Integer> {
    return known ? { name: 'eu' } : ask('Which region?');
  }
}

const accept = (content: ElicitResult['content']): ElicitResult => ({ action: 'accept', content });
const pick = { name: 'pickTarget', arguments: { service: 'api' } };

async function answering(...answers: ElicitResult[]) {
  const deploys = new Deploys();
  const forms: ElicitRequestFormParams[] = [];
  const client = clientOf('auto', { capabilities: { elicitation: {} } });
  client.setRequestHandler('elicitation/create', ({ params }) => answers[forms.push(params as never) - 1]!);
  const tools = [defineTool({ name: 'open', description: '', execute: () => ask({ link: 'x' }) })];
  await connect((await serve({ toolsets: [deploys], tools })).url, client);
  await client.listTools();
  return { client, forms, ran: deploys.ran };
}

it('shows a form made from the return type, asks again after a wrong answer, and runs the method once', async () => {
  const { client, forms, ran } = await answering(accept({ answer: 'moon' }), accept({}), accept({ answer: 'live' }));
  expect(textOf(await client.callTool(pick))).toBe('live');
  expect(forms.map(({ message }) => message)).toEqual([
    'Where should api go?',
    expect.stringMatching(/^That answer does not fit.\n.*"staging"/),
    'That answer does not fit.',
  ]);
  expect(forms[0]!.requestedSchema.properties).toEqual({ answer: { type: 'string', enum: ['staging', 'live'] } });
  expect(ran).toEqual(['api']);
});

it('asks after an approval, with a field for each property and JSON for what is deeper', async () => {
  const filled = { replicas: 2, at: '2030-01-02T03:04:05Z', limits: '[{"cpu":0.5}]' };
  const { client, forms, ran } = await answering(accept({ approve: true }), accept(filled));
  const answer = JSON.parse(textOf(await client.callTool({ name: 'plan' })));
  expect(answer).toEqual({ replicas: 2, at: '2030-01-02T03:04:05.000Z', limits: [{ cpu: 0.5 }] });
  expect(forms[1]!.requestedSchema).toMatchObject({
    properties: {
      replicas: { type: 'integer' },
      at: { type: 'string', format: 'date-time' },
      notify: { type: 'boolean' },
      limits: { type: 'string', description: expect.stringContaining('"cpu"') },
    },
    required: ['replicas', 'at', 'limits'],
  });
  expect(ran).toEqual(['plan']);
});

it('serves a tool that only sometimes asks, and one with no type', async () => {
  const { client, forms } = await answering(accept({ answer: 7 }), accept({ answer: 'done' }));
  expect(textOf(await client.callTool({ name: 'region', arguments: { known: true } }))).toBe('{"name":"eu"}');
  expect(textOf(await client.callTool({ name: 'region', arguments: { known: false } }))).toBe('7');
  expect(textOf(await client.callTool({ name: 'open' }))).toBe('done');
  expect(forms.map(({ message }) => message)).toEqual(['Which region?', 'open needs an answer.\n{"link":"x"}']);
});

it.each(['decline', 'cancel'] as const)('gives an error for %s', async (action) => {
  const { client } = await answering({ action });
  expect(await client.callTool(pick)).toMatchObject({
    isError: true,
    content: [{ text: 'The question was not answered.' }],
  });
});

it('says so to a client that cannot ask', async () => {
  const client = await connect((await serve({ toolsets: [Deploys] })).url);
  expect(textOf(await client.callTool(pick))).toContain('nobody can be asked');
});

describe('replicas that share a store', () => {
  async function replicas() {
    const deploys = new Deploys();
    const store = Object.assign(new MemoryStore(), { shared: true });
    const context = ({ headers }: { headers: { authorization?: string } }) => ({ tenantId: headers.authorization });
    const clientAt = async (authorization: string) => {
      const { url } = await serve({ toolsets: [deploys], store, context });
      const client = await connect(url, clientOf('auto', { capabilities: { elicitation: {} } }), { authorization });
      return (params: object) => client.callTool({ ...pick, ...params }, { allowInputRequired: true });
    };
    return { clientAt, store, ran: deploys.ran };
  }
  const inputResponses = { question: accept({ answer: 'live' }) };

  it("take each other's answers, once, and only from the caller who was asked", async () => {
    const { clientAt, ran } = await replicas();
    const [first, second, stranger] = [await clientAt('acme'), await clientAt('acme'), await clientAt('other')];
    const { requestState } = await first({});
    const answer = { requestState, inputResponses };
    const refused = [await stranger(answer), await second({ ...answer, arguments: { service: 'db' } })];
    expect(textOf(await second(answer))).toBe('live');
    refused.push(await first(answer));
    expect(refused.map(textOf)).toEqual(Array(3).fill(expect.stringContaining('was not taken')));
    expect(ran).toEqual(['api']);
  });

  it('refuse an answer after ten minutes, and clear its question away', async () => {
    const { clientAt, store } = await replicas();
    const first = await clientAt('acme');
    const { requestState } = await first({});
    const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 601_000);
    try {
      expect(textOf(await first({ requestState, inputResponses }))).toContain('was not taken');
      const fresh = await (await clientAt('acme'))({});
      expect(await store.readState(['log:mcp:elicitations'])).toMatchObject([{ key: fresh.requestState }]);
    } finally {
      clock.mockRestore();
    }
  });
});
