import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { encode } from 'gpt-tokenizer/encoding/o200k_base';
import { openai, Runner } from 'toolhand';
import type { ToolsView } from '../../src/inspector/protocol';
import { DESK, LAB, project, run } from './command';
import { Billing, context, MARKUP, options } from './fixtures/desk';

const folder = project({
  'empty.ts': 'export const answer = 42;',
  'throws.ts': '\nthrow new Error("No database");',
  'broken.js': '\n\nconst = 1;',
  'twins.ts': `
    import { defineTool, Tool, Toolset } from 'toolhand';
    setInterval(() => {}, 1000);
    console.log('loading');
    @Toolset() export class Left { /** <|endoftext|> */ @Tool() side(): string { return 'left'; } }
    @Toolset({ deferred: true }) export class Right { /** Right. */ @Tool() side(): string { return 'right'; } }
    export const all = [defineTool({ name: 'ping', description: 'Ping.', execute: () => 'pong' })];`,
  'stuck.ts': `
    export const ping = require('toolhand').defineTool({ name: 'ping', description: 'Ping.', execute: () => 'pong' });
    export const context = () => new Promise(() => {});`,
  'waits.ts': 'export const answer = await Promise.resolve(42);',
  'note.txt': 'Café',
});
const call = (...args: string[]) => run(folder, ['call', DESK, ...args]);

describe('toolhand', () => {
  it.each([
    [['tools', 'missing.ts'], 'error: There is no file missing.ts.\n'],
    [['tools', 'empty.ts'], 'error: empty.ts exports no agent, toolset or tool. Put "export" before one.\n'],
    [['tools', 'throws.ts'], 'error: No database (at throws.ts:2)\n'],
    [['tools', 'broken.js'], "error: Unexpected token '=' (at broken.js:3)\n"],
    [['tools', 'note.txt'], 'error: note.txt is not a TypeScript or JavaScript file.\n'],
    [
      ['call', 'stuck.ts', 'ping'],
      'error: The command cannot finish: the app awaits a promise that nothing will settle.\n',
    ],
    [['call', DESK, 'refnd'], 'error: There is no tool refnd. The nearest names are: refund, read.\n'],
    [['call', DESK, 'Researcher'], 'error: Researcher is the delegate Researcher, which only a run can call.\n'],
  ])('fails in one line for %j', async (args, stderr) => {
    expect(await run(folder, args)).toEqual({ code: 1, stdout: '', stderr });
  });

  it('explains that a file cannot use top-level await', async () => {
    const stderr = expect.stringMatching(/error: waits\.ts:\d+: .*cannot use top-level await/);
    expect(await run(folder, ['tools', 'waits.ts'])).toMatchObject({ code: 1, stderr });
  });

  it('exits with 2 when it is called wrongly, and with 0 for help', async () => {
    expect((await run(folder, ['dev', DESK, '--port', 'x'])).code).toBe(2);
    expect(await run(folder, ['call', '--help'])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/--approve/),
    });
  });
});

describe('toolhand tools', () => {
  it('shows and counts exactly what the Responses API is sent', async () => {
    let sent: object[] = [];
    const fetch = async (_: unknown, init?: RequestInit) => {
      sent = JSON.parse(init!.body as string).tools;
      return new Response('{}', { status: 400 });
    };
    const model = openai('any', { server: 'openai', apiKey: 'none', baseURL: 'http://127.0.0.1/v1', fetch });
    await using runner = new Runner({ ...options, model, store: ':memory:' });
    await expect(runner.run(Billing, 'Hello', { context: await context(), userId: 'sam' })).rejects.toThrow();

    const { groups } = JSON.parse((await run(folder, ['tools', DESK, 'Billing', '--json'])).stdout) as ToolsView;
    expect(sent).toHaveLength(2);
    expect(groups[0]!.tools.map(({ wire }) => wire)).toEqual(sent);
    expect(groups[0]!.tools.map(({ tokens }) => tokens)).toEqual(sent.map((one) => encode(JSON.stringify(one)).length));
  });

  it.each([
    ['RefundTools', ['refund']],
    ['OddTools.echo', ['echo']],
  ])('narrows the list to %s', async (name, names) => {
    const { groups } = JSON.parse((await run(folder, ['tools', DESK, name, '--json'])).stdout) as ToolsView;
    expect(groups.flatMap(({ tools }) => tools.map((tool) => tool.name))).toEqual(names);
  });

  it("keeps the file's own output off stdout, and ends despite its timer", async () => {
    const { code, stdout, stderr } = await run(folder, ['tools', 'twins.ts']);
    expect({ code, stderr }).toEqual({ code: 0, stderr: 'loading\n' });
    expect(stdout).toMatch(/^Left {2}1 tool, \d+ tokens[^]*Right {2}0 tools, 0 tokens, 1 more deferred[^]*ping/);
  });
});

describe('toolhand call', () => {
  it('reaches a tool of an agent with scripts, and shows its progress', async () => {
    expect(await run(project(), ['call', LAB, 'draw'])).toMatchObject({ code: 0, stderr: '… "mixing paint"\n' });
  });

  it("builds the toolset with the file's providers", async () => {
    const stdout = '{"item":"teapot","euros":24,"status":"delivered"}\n';
    expect(await call('lookUpOrder', '{"orderId":"A-1001"}')).toEqual({ code: 0, stdout, stderr: '' });
  });

  it.each([
    ['model', 'lookUpOrder', '{"orderId":1}', undefined],
    ['tool', 'trackParcel', '{"orderId":"A-1"}', expect.stringMatching(/503 for A-1 \(at .*desk.ts:\d+\)/)],
    ['result', 'tangle', '{}', expect.any(String)],
  ])('labels a failure of the %s', async (failure, tool, json, error) => {
    const { code, stdout } = await call(tool, json, '--json');
    expect(code).toBe(1);
    expect(JSON.parse(stdout)).toEqual({ failure, reason: expect.any(String), error, output: expect.any(String) });
  });

  it('runs a tool that needs approval only with --approve, and keeps its state for that user', async () => {
    const refund = (...flags: string[]) => call('refund', '{"orderId":"A-1","euros":5}', ...flags);
    expect(await refund()).toMatchObject({ code: 1, stderr: 'Pass --approve to approve it.\n' });
    expect((await refund('--approve')).stdout).toContain('That is refund 1.');
    expect((await refund('--approve')).stdout).toContain('That is refund 2.');
    expect((await refund('--approve', '--user', 'other')).stdout).toContain('That is refund 1.');
  });

  it('does not run a tool that is not enabled', async () => {
    const stderr = 'eraseOrders is not enabled for this context.\n';
    expect(await call('eraseOrders', '--approve')).toMatchObject({ code: 1, stderr });
  });

  it('spells out control characters, and keeps them exact in JSON', async () => {
    const json = JSON.stringify({ text: MARKUP });
    expect((await call('echo', json)).stdout).toContain('</b>\\u001b]0;title\\u0007\\u009b31m\\u202e\n');
    const { stdout } = await call('echo', json, '--json');
    expect(stdout).toMatch(/^[ -~\n]+$/);
    expect(JSON.parse(stdout)).toEqual({ output: MARKUP });
  });

  it('takes arguments from stdin, and files as artifacts', async () => {
    const args = ['call', DESK, 'read', '-', '--attach', 'note.txt'];
    expect((await run(folder, args, '\uFEFF{"name": "note.txt"}\r\n')).stdout).toBe('Café\n');
  });

  it('never guesses between two tools of one name', async () => {
    expect((await run(folder, ['call', 'twins.ts', 'side'])).stderr).toContain('instead: Left.side, Right.side.');
    expect((await run(folder, ['call', 'twins.ts', 'Right.side'])).stdout).toBe('right\n');
  });

  it('suggests a context only for an error that the lack of one could cause', async () => {
    const tool = (name: string, body: string) =>
      `exports.${name} = require('toolhand').defineTool({ name: '${name}', execute(_, c) { ${body} } });`;
    writeFileSync(join(folder, 'bare.js'), tool('who', 'c.context.name') + tool('down', 'throw new Error("Down")'));
    expect((await run(folder, ['call', 'bare.js', 'who'])).stderr).toContain('needs a context');
    expect((await run(folder, ['call', 'bare.js', 'down'])).stderr).not.toContain('needs a context');
  });

  it('takes a JavaScript file', async () => {
    const tool = "require('toolhand').defineTool({ name: 'who', description: '.', execute: (_, c) => c.context.name })";
    writeFileSync(join(folder, 'plain.js'), `module.exports = { who: ${tool}, context: { name: 'Sam' } };`);
    expect((await run(folder, ['call', 'plain.js', 'who'])).stdout).toBe('Sam\n');
  });
});
