import fc from 'fast-check';
import { Agent, BaseAgent, defineTool, Runner, type ToolContext } from 'toolhand';
import { type McpTools, mcpTools, type McpToolsOptions } from 'toolhand/mcp';
import { call, scriptedModel, type ScriptedReply, toolContext } from 'toolhand/testing';
import { validNames } from '../../src/tool/definition';
import { fixture, hold, serve, signalled } from './support';

const remote = (options: Partial<McpToolsOptions> = {}, ...args: string[]) =>
  hold(mcpTools({ ...fixture('remote-server.js', ...args), ...options } as McpToolsOptions));
const namesOf = async (source: McpTools) => (await source.listTools()).map(({ name }) => name);
const invoke = async (source: McpTools, name: string, args = {}, ctx?: ToolContext) =>
  (await source.listTools()).find((tool) => tool.name === name)!.invoke(JSON.stringify(args), ctx);

function team(source: McpTools, script: ScriptedReply[]) {
  @Agent({ toolsets: [source] })
  class Assistant extends BaseAgent {}
  const errors: unknown[] = [];
  const runner = hold(new Runner({ model: scriptedModel(script), store: ':memory:', onError: (e) => errors.push(e) }));
  return { Assistant, runner, errors };
}

const repeat: ScriptedReply = ({ items }) =>
  items.flatMap((item) => (item.role === 'tool' ? item.content : [])).join(' | ');

describe('one server', () => {
  const source = mcpTools({ ...fixture('remote-server.js'), env: { GIVEN: 'yes', UNSET: undefined } });
  beforeAll(() => void (process.env.PARENT_SECRET = 'hunter2'));
  afterAll(() => source.close());

  it('gives every page of tools under names that a model can call', async () => {
    const [add, first, second, ...rest] = await namesOf(source);
    expect([add, first!.length, rest.length]).toEqual(['math_add', 64, 8]);
    expect([await invoke(source, first!), await invoke(source, second!)]).toEqual(['first', 'second']);
    expect(await source.listTools()).toBe(await source.listTools());
  });

  it('repairs and checks arguments before it sends them', async () => {
    expect(await invoke(source, 'math_add', { a: '4', b: 5 })).toBe('9');
    expect(await invoke(source, 'math_add', { a: 4 })).toContain('math_add did not run');
  });

  it("keeps this process's variables from the child", async () => {
    const names = Object.keys(JSON.parse(await invoke(source, 'env')));
    expect(names.filter((name) => !/^(HOME|LOGNAME|PATH|SHELL|TERM|USER|__CF.*)$/.test(name))).toEqual(['GIVEN']);
  });

  const text = (...texts: string[]) => texts.map((one) => ({ type: 'text', text: one }));
  it.each([
    [{ content: [] }, 'Done.'],
    [{ content: text('No stock.'), isError: true }, 'No stock.'],
    [{ content: [], structuredContent: { a: 1 } }, '{"a":1}'],
    [{ content: text('{ "a": 1 }'), structuredContent: { a: 1 } }, '{ "a": 1 }'],
    [{ content: text('a', 'b'), structuredContent: { result: ['a', 'b'] } }, 'a\nb'],
    [{ content: text('Found 1.'), structuredContent: { ids: [7] } }, 'Found 1.\n{"ids":[7]}'],
    [{ content: text('[ok] see [1]'), structuredContent: { ids: [7] } }, '[ok] see [1]\n{"ids":[7]}'],
    [{ content: text('{"count":1}'), structuredContent: { count: 1, id: 7 } }, '{"count":1}\n{"count":1,"id":7}'],
    [{ content: text('{"b":2,"a":1}'), structuredContent: { a: 1, b: 2 } }, '{"b":2,"a":1}'],
    [{ content: text('{"a":1}', '{"a":2}'), structuredContent: { result: [{ a: 1 }, { a: 2 }] } }, '{"a":1}\n{"a":2}'],
    [
      { content: text('[object Object]'), structuredContent: { result: { a: 1 } } },
      '[object Object]\n{"result":{"a":1}}',
    ],
    [{ content: [], structuredContent: { result: [] } }, '{"result":[]}'],
    [{ content: [{ type: 'resource', resource: { uri: 'note:1', text: 'Hi' } }] }, 'Resource note:1:\nHi'],
    [{ content: [{ type: 'resource_link', uri: 'note:1', name: 'Note' }] }, 'Link: note:1 - Note'],
  ])('reads %j', async (result, expected) => {
    expect(await invoke(source, 'give', { result })).toBe(expected);
  });

  it('keeps an image as an artifact', async () => {
    const ctx = toolContext();
    const result = { content: [{ type: 'image', mimeType: 'image/png', data: 'AQID' }] };
    const name = /Attached: "(.+)"/.exec(await invoke(source, 'give', { result }, ctx))![1]!;
    expect(await ctx.artifacts.load(name)).toMatchObject({ mimeType: 'image/png', data: Buffer.of(1, 2, 3) });
  });

  it("masks the server's internal errors", async () => {
    const onError = jest.fn();
    expect(await invoke(source, 'throw', {}, toolContext(undefined, { onError }))).toMatch(/^The tool failed with an/);
    expect(onError.mock.calls[0][0].message).toContain('hunter2');
  });

  it('tells the server of a cancelled call', async () => {
    const ctx = toolContext(undefined, { signal: AbortSignal.timeout(200) });
    expect(await invoke(source, 'wait', {}, ctx)).toContain('interrupted');
    expect(await invoke(source, 'cancelled')).toBe('1');
  });

  it('follows a change of tools', async () => {
    await invoke(source, 'grow');
    expect(await invoke(source, 'grown')).toBe('new');
  });
});

it('reaches a child that speaks only the newest revision', async () => {
  expect(await invoke(remote({}, 'reject'), 'math_add', { a: 1, b: 2 })).toBe('3');
});

it('filters, renames and prefixes', async () => {
  const overrides = { 'math.add': { name: 'sum', description: 'Add.' } };
  const source = remote({ prefix: 'r_', include: ['math.add', 'pid'], overrides });
  expect(await source.listTools()).toMatchObject([{ name: 'r_sum', description: 'Add.' }, { name: 'r_pid' }]);
  expect(await invoke(source, 'r_sum', { a: 1, b: 2 })).toBe('3');
});

it('refuses a misspelt name, which would leave a tool without its approval', async () => {
  const source = remote({ overrides: { math_add: { needsApproval: true } } });
  await expect(source.listTools()).rejects.toThrow(/names math_add.*nearest are: math\.add/);
});

it('pauses for approval whatever the annotations say', async () => {
  const source = remote({ needsApproval: true, overrides: () => ({ needsApproval: undefined }) });
  const { runner, Assistant } = team(source, [call('math_add', { a: 1, b: 2 }), repeat]);
  const { runId, approvals } = await runner.run(Assistant, 'Add');
  expect(approvals).toMatchObject([{ toolName: 'math_add', arguments: { a: 1, b: 2 } }]);
  expect((await runner.resume(Assistant, runId, { approve: [approvals[0]!.callId] })).finalOutput).toBe('3');
});

it('outlives a server that dies, and ends its successor when the runner closes', async () => {
  const { runner, Assistant, errors } = team(remote(), [[call('pid'), call('die'), call('pid')], repeat]);
  const [before, death, after] = (await runner.run(Assistant, 'Go')).finalOutput.split(' | ');
  expect([death, errors.length]).toEqual([expect.stringContaining('outcome is unknown'), 1]);
  expect(Number(after)).not.toBe(Number(before));
  expect(process.kill(Number(after), 0)).toBe(true);
  await runner.close();
  expect(() => process.kill(Number(after), 0)).toThrow('ESRCH');
});

it('fails a run before its first request if the server cannot start, and quotes no argument', async () => {
  const { runner, Assistant } = team(remote({ command: 'no-such-command', args: ['--key=hunter2'] }), []);
  await expect(runner.run(Assistant, 'Go')).rejects.toThrow(
    /^Cannot reach the MCP server no-such-command(?!.*hunter2)/,
  );
});

it.each([{}, { url: 'localhost:3000' }, { url: 'http://ann:hunter2@127.0.0.1' }])(
  'refuses the address %j',
  (address) => {
    expect(() => mcpTools(address as McpToolsOptions)).toThrow(/mcpTools(?!.*hunter2)/);
  },
);

it('closes a child that never answers', async () => {
  const source = remote({ args: ['-e', 'process.stdin.resume()'] });
  const listing = expect(source.listTools()).rejects.toThrow(/Cannot reach.*closed/);
  await source.close();
  await listing;
});

describe('over HTTP', () => {
  it("serves another server's tools, under the rules given to them", async () => {
    const { url } = await serve({ toolsets: [remote({ overrides: { pid: { needsApproval: true } } })] });
    const gateway = hold(mcpTools({ url }));
    expect(await invoke(gateway, 'math_add', { a: 1, b: 2 })).toBe('3');
    expect(await invoke(gateway, 'pid')).toContain("needs a person's approval");
  });

  it('sends its headers, and says when they are refused', async () => {
    const { url } = await serve({
      tools: [defineTool({ name: 'whoami', description: '', execute: (_, ctx) => ctx.userId })],
      context: ({ headers }) => (headers.authorization === 'Bearer key' ? { userId: 'ann' } : undefined),
    });
    expect(await invoke(hold(mcpTools({ url, headers: { authorization: 'Bearer key' } })), 'whoami')).toBe('ann');
    await expect(hold(mcpTools({ url })).listTools()).rejects.toThrow(/Cannot reach.*401.*headers/);
  });

  it("lets another runner's call finish when it is closed", async () => {
    const [started, released] = [signalled(), signalled<string>()];
    const execute = () => (started.resolve(), released.promise);
    const { url } = await serve({ tools: [defineTool({ name: 'slow', description: '', execute })] });
    const source = hold(mcpTools({ url }));
    const result = invoke(source, 'slow');
    await started.promise;
    const closed = source.close();
    setTimeout(released.resolve, 20, 'finished');
    expect(await Promise.all([result, closed])).toEqual(['finished', undefined]);
  });
});

it('maps distinct names to distinct valid ones, and keeps those that are valid', () => {
  const tail = fc.string({ unit: fc.constantFrom('a', '.', '_', '/', 'é'), maxLength: 3 });
  const name = fc.tuple(fc.constantFrom('', 'x'.repeat(62)), tail).map((parts) => parts.join(''));
  const valid = /^[\w-]{1,64}$/;
  const holds = fc.property(fc.uniqueArray(name), (names) => {
    const mapped = validNames(names);
    expect(new Set(mapped).size).toBe(names.length);
    return mapped.every((one, index) => valid.test(one) && (one === names[index] || !valid.test(names[index]!)));
  });
  fc.assert(holds, { seed: 7 });
});
