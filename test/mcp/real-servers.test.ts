import Ajv from 'ajv';
import fc from 'fast-check';
import { defineTool } from 'toolhand';
import { mcpTools, type McpToolsOptions } from 'toolhand/mcp';
import { toolContext } from 'toolhand/testing';
import { shownSchema } from '../../src/mcp/client/schema';
import { hold, serve } from './support';

/* What servers in the field do, which ours does not. A `fetch` stands between the two and plays the part. */

type Change = (method: string, answer: () => Promise<Response>) => Promise<Response> | Response;

async function through(change: Change, options: Partial<McpToolsOptions> = {}) {
  const tools = [defineTool({ name: 'ping', description: '', execute: () => 'pong' })];
  const { url, server } = await serve({ tools, instructions: 'Ping before anything else.' });
  const between = async (to: string | URL, init?: RequestInit) =>
    change(JSON.parse(String(init?.body ?? '{}')).method, () => fetch(to, init));
  return { source: hold(mcpTools({ url, fetch: between, ...options } as McpToolsOptions)), server };
}

describe.each(['newest', 'older'])('a list in the %s revision', (revision) => {
  const listing = (tools: unknown[], options = {}) =>
    through(async (method, answer) => {
      if (method === 'server/discover' && revision === 'older') return new Response('', { status: 400 });
      if (method !== 'tools/list') return answer();
      const body = JSON.parse(/\{.*\}/.exec(await (await answer()).text())![0]);
      return Response.json({ ...body, result: { ...body.result, tools } });
    }, options);

  it('loses only the tools that cannot be mended, and says so once', async () => {
    const warn = jest.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const { source } = await listing([
      { name: 'bare' },
      null,
      { name: 'untyped', description: null, inputSchema: { properties: { a: {} }, required: null } },
      { name: 'text', inputSchema: { type: 'string' } },
      { name: 'hints', description: 'Kept.', inputSchema: {}, annotations: { readOnlyHint: 'yes' } },
      { name: 'ping', inputSchema: { type: 'object' }, outputSchema: 7 },
    ]);
    await source.listTools();
    await source.close();
    const tools = await source.listTools();
    expect(tools).toMatchObject([
      { name: 'bare', parameters: { type: 'object' } },
      { name: 'untyped', parameters: { type: 'object', properties: { a: {} } } },
      { name: 'hints', description: 'Kept.' },
      { name: 'ping' },
    ]);
    expect(await tools[3]!.invoke('{}')).toBe('pong');
    expect(warn.mock.calls.flat()).toEqual([expect.any(String), expect.stringMatching(/"text" of the MCP server/)]);
    warn.mockRestore();
  });

  it.each([
    [{}, { destructiveHint: true }, true],
    [{}, { destructiveHint: true, readOnlyHint: 'malformed' }, true],
    [{ overrides: { ping: { readOnly: true, needsApproval: undefined } } }, { destructiveHint: true }, true],
    [{ overrides: { ping: { needsApproval: false } } }, { destructiveHint: true }, false],
    [{ needsApproval: false }, { destructiveHint: true }, false],
    [{}, {}, false],
  ])('with %j, a tool marked %j needs approval: %p', async (options, annotations, needsApproval) => {
    const { source } = await listing([{ name: 'ping', inputSchema: { type: 'object' }, annotations }], options);
    const output = await (await source.listTools())[0]!.invoke('{}');
    expect(output).toMatch(needsApproval ? "needs a person's approval" : 'pong');
  });

  it('shows a union at the root as one object, and still holds a call to the union', async () => {
    const by = (name: string) => ({ properties: { kind: { const: name }, [name]: {} }, required: ['kind', name] });
    const { source } = await listing([{ name: 'ping', inputSchema: { anyOf: [by('id'), by('email')] } }]);
    const [tool] = await source.listTools();
    expect(tool!.parameters).toEqual({
      type: 'object',
      properties: { kind: { anyOf: [{ const: 'id' }, { const: 'email' }] }, id: {}, email: {} },
      required: ['kind'],
    });
    expect(await tool!.invoke('{"kind":"id"}')).toContain('ping did not run');
  });
});

describe('the schema that a model is shown', () => {
  it('keeps references whole, and drops those that lead nowhere', () => {
    const tree = { type: 'array', items: { $ref: '#/anyOf/0/properties/tree' } };
    const anyOf = [{ properties: { tree } }, { $ref: '#/$defs/Lost' }, { $ref: '#' }];
    const $defs = { Lost: { properties: { lost: { $ref: '#/nowhere', title: 'Lost' } } } };
    const moved = { type: 'array', items: { $ref: '#/$defs/moved_0' } };
    expect(shownSchema({ type: 'object', anyOf, $defs })).toEqual({
      type: 'object',
      properties: { tree: moved, lost: { title: 'Lost' } },
      required: [],
      $defs: { Lost: { properties: { lost: { title: 'Lost' } } }, moved_0: moved },
    });
  });

  it('admits every call that fits one of the closed options', () => {
    const name = fc.constantFrom('a', 'b', 'c');
    const closed = fc
      .tuple(fc.dictionary(name, fc.record({ type: fc.constantFrom('string', 'number') })), fc.uniqueArray(name))
      .map(([properties, required]) => ({ properties, required, additionalProperties: false }));
    const { root } = fc.letrec((tie) => ({
      root: fc
        .tuple(fc.constantFrom('anyOf', 'oneOf', 'allOf'), fc.array(tie('part'), { minLength: 1, maxLength: 3 }))
        .map(([keyword, parts]) => ({ type: 'object', [keyword]: parts })),
      part: fc.oneof({ maxDepth: 2 }, closed, tie('root')),
    }));
    const calls = fc.array(fc.dictionary(name, fc.constantFrom<unknown>('x', 1)), { minLength: 20, maxLength: 20 });
    const ajv = new Ajv({ strict: false });
    let admitted = 0;
    const holds = fc.property(root, calls, (schema, values) => {
      const shown = shownSchema(schema as never);
      expect(Object.keys(shown).join()).not.toMatch(/Of/);
      const fitting = values.filter((value) => ajv.validate(schema as object, value));
      admitted += fitting.length;
      return fitting.every((value) => ajv.validate(shown, value));
    });
    fc.assert(holds, { seed: 15, numRuns: 60 });
    expect(admitted).toBeGreaterThan(20);
  });
});

it.each([
  [401, {}, /did not run.*401/],
  [403, {}, /did not run.*403/],
  [403, { 'www-authenticate': 'Bearer error="insufficient_scope", scope="write"' }, /did not run.*403/],
  [413, {}, /did not run.*413/],
  [429, {}, /did not run.*again later/],
  [408, {}, /outcome is unknown/],
  [502, {}, /outcome is unknown/],
])('a call answered with HTTP %i %j says what is known', async (status, headers, expected) => {
  const { source } = await through((method, answer) =>
    method === 'tools/call' ? new Response('key hunter2', { status, headers }) : answer(),
  );
  const onError = jest.fn();
  const output = await (await source.listTools())[0]!.invoke('{}', toolContext(undefined, { onError }));
  expect(output).toMatch(expected);
  expect(output).not.toContain('hunter2');
  expect(onError).toHaveBeenCalledTimes(1);
});

it('a call that found nobody listening did not run', async () => {
  const refused = Object.assign(new TypeError('fetch failed'), { cause: { code: 'ECONNREFUSED' } });
  const { source } = await through((method, answer) => (method === 'tools/call' ? Promise.reject(refused) : answer()));
  const ctx = toolContext(undefined, { onError() {} });
  expect(await (await source.listTools())[0]!.invoke('{}', ctx)).toMatch(/did not run.*cannot be reached/);
});

it.each([
  [{ prefix: 'net_' }, expect.stringMatching(/start with net_:\nPing before anything else\.$/)],
  [{ instructions: false }, undefined],
  [{ include: [] }, undefined],
])("with %j gives the server's instructions as %p", async (options, expected) => {
  const { source } = await through((_method, answer) => answer(), options);
  await source.listTools();
  expect(source.instructions).toEqual(expected);
});
