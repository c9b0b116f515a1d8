import type { Progress } from '@modelcontextprotocol/client';
import {
  Agent,
  BaseAgent,
  Ctx,
  file,
  image,
  type Integer,
  type ModelRequest,
  Runner,
  Tool,
  ToolContext,
  Toolset,
} from 'toolhand';
import { mcpTools } from 'toolhand/mcp';
import { call, scriptedModel } from 'toolhand/testing';
import { clientOf, connect, ERAS, hold, serve, textOf } from './support';

const PNG = Buffer.alloc(30_000, 7);
const PDF = Buffer.from('%PDF-1.4');

@Toolset()
class Reports {
  @Tool({ readOnly: true })
  chart() {
    return image(PNG, 'image/png');
  }

  @Tool()
  async report(@Ctx() ctx: ToolContext) {
    await ctx.artifacts.save('notes.txt', 'Draft');
    return { pages: 1, document: file(PDF, 'report.pdf') };
  }

  @Tool()
  build(@Ctx() ctx: ToolContext, steps: unknown[]): string {
    for (const step of steps) ctx.progress(step);
    return 'Built.';
  }

  @Tool()
  count(@Ctx() { state, tenantId }: ToolContext): string {
    state.set('user:count', state.get('user:count', 0) + 1);
    return `${tenantId} ${state.get('user:count')}`;
  }

  @Tool()
  echo(id?: bigint, count?: Integer, mass?: number, note?: string): string {
    return [id, count, mass, note].join();
  }
}

const reports = async (era: (typeof ERAS)[number] = 'auto') =>
  connect((await serve({ toolsets: [Reports] })).url, clientOf(era));

describe.each(ERAS)('our server (%s)', (era) => {
  it('sends each picture and document once, and never as text', async () => {
    const client = await reports(era);
    await client.listTools();
    expect((await client.callTool({ name: 'chart' })).content).toEqual([
      { type: 'text', text: expect.stringMatching(/^\[Attached.{0,60}$/) },
      { type: 'image', mimeType: 'image/png', data: PNG.toString('base64') },
    ]);
    expect((await client.callTool({ name: 'report' })).content).toMatchObject([
      { text: expect.stringContaining('"pages":1') },
      { resource: { uri: 'artifact:report.pdf', mimeType: 'application/pdf', blob: PDF.toString('base64') } },
      { resource: { text: 'Draft' } },
    ]);
  });

  it('sends progress that always rises', async () => {
    const steps = ['Starting', { step: 'link' }, { progress: 5, total: 9, message: 'Half' }, { progress: 4 }, 'Last'];
    const heard: Progress[] = [];
    const client = await reports(era);
    await client.callTool({ name: 'build', arguments: { steps } }, { onprogress: (one) => heard.push(one) });
    expect(heard).toEqual([
      { progress: 1, message: 'Starting' },
      { progress: 2, message: '{"step":"link"}' },
      { progress: 5, total: 9, message: 'Half' },
      { progress: 6, message: 'Last' },
    ]);
  });
});

it("gives an agent a server's picture, progress and instructions", async () => {
  const { url } = await serve({ toolsets: [Reports], instructions: 'Charts are in UTC.' });
  @Agent({ toolsets: [mcpTools({ url })], instructions: 'Be brief.' })
  class Analyst extends BaseAgent {}
  let seen!: ModelRequest;
  const calls = [call('chart'), call('build', { steps: [{ progress: 1, total: 2 }] })];
  const model = scriptedModel([calls, (request) => ((seen = request), 'Done.')]);
  const stream = hold(new Runner({ model, store: ':memory:' })).stream(Analyst, 'Go');
  const progress = [];
  for await (const event of stream) if (event.type === 'tool_progress') progress.push([event.toolName, event.data]);

  expect(progress).toEqual([['build', { progress: 1, total: 2 }]]);
  expect(seen.instructions).toMatch(/^Be brief\.\n\n.*\nCharts are in UTC\.$/);
  const result = seen.items.find((item) => item.role === 'tool')!;
  expect(result.content.length).toBeLessThan(200);
  expect(result.media).toMatchObject([{ mimeType: 'image/png', bytes: PNG.length }]);
});

it("keeps tenants' data apart, and lets in no caller whose tenant is missing", async () => {
  const { url } = await serve({
    toolsets: [Reports],
    context: ({ headers }) => ({ userId: 'ann', tenantId: headers.authorization }),
  });
  const counts = [];
  for (const authorization of ['acme', 'acme', 'other']) {
    counts.push(textOf(await (await connect(url, clientOf(), { authorization })).callTool({ name: 'count' })));
  }
  expect(counts).toEqual(['acme 1', 'acme 2', 'other 1']);
  expect((await fetch(url, { method: 'POST' })).status).toBe(500);
});

it('takes no integer for exact that JSON has rounded', async () => {
  const client = await reports();
  const echo = async (args: Record<string, unknown>) =>
    textOf(await client.callTool({ name: 'echo', arguments: args }));
  expect(await echo({ id: 2 ** 53 })).toContain('did not run');
  expect(await echo({ count: -(2 ** 53) })).toContain('did not run');
  const note = '"\\ 12345678901234567890';
  expect(await echo({ id: '9007199254740993', count: 2 ** 53 - 1, mass: 6e18, note })).toBe(
    `9007199254740993,9007199254740991,6000000000000000000,${note}`,
  );
});
