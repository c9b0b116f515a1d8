import { inspect } from 'node:util';
import { Agent, BaseAgent, type Model, type RunContext, Runner } from 'toolhand';
import { mcpTools, type McpToolsOptions } from 'toolhand/mcp';
import { call, scriptedModel, toolContext } from 'toolhand/testing';
import { storeDecisions } from '../../src/run/line/stored-decisions';
import { until } from '../run/waiting-app';
import { setUp as setUpWorker } from '../temporal/support';
import { hold, signalled } from './support';

/**
 * A mock server behind `fetch`, which keeps a session for each connection. Each key has instructions and a tool of its
 * own, and `whoami` says which key opened the session and which made the call.
 */
function mockServer(intercept?: (key: string, method: string) => Promise<Response | undefined> | Response | undefined) {
  const sessions = new Map<string, string>();
  const counts = { opened: 0, mostOpen: 0 };
  const fetch = async (_url: string | URL, init: RequestInit = {}) => {
    const headers = new Headers(init.headers);
    const key = headers.get('authorization')!.slice('Bearer '.length);
    let session = headers.get('mcp-session-id')!;
    if (init.method === 'DELETE') sessions.delete(session);
    if (init.method !== 'POST') return new Response(null, { status: 405 });
    const { id, method } = JSON.parse(String(init.body));
    const intercepted = await intercept?.(key, method);
    if (intercepted) return intercepted;
    if (id === undefined) return new Response(null, { status: 202 });
    if (method === 'initialize') sessions.set((session = String(++counts.opened)), key);
    counts.mostOpen = Math.max(counts.mostOpen, sessions.size);
    const results: Record<string, object> = {
      initialize: {
        protocolVersion: '2025-06-18',
        capabilities: { tools: {} },
        serverInfo: { name: 'mock', version: '1' },
        instructions: `For ${key}.`,
      },
      'tools/list': { tools: ['whoami', `only_${key}`].map((name) => ({ name, inputSchema: { type: 'object' } })) },
      'tools/call': { content: [{ type: 'text', text: `${sessions.get(session)} ${key}` }] },
    };
    if (!results[method]) return new Response('', { status: 400 });
    return Response.json({ jsonrpc: '2.0', id, result: results[method] }, { headers: { 'mcp-session-id': session } });
  };
  return { fetch, sessions, counts };
}

/** A scripted model. It calls `whoami` if it can, and answers with all that it was shown. */
const model: Model = {
  name: 'scripted',
  async respond({ instructions, items, tools }) {
    if (tools.length && items.length === 1) return { text: '', calls: [call('whoami')], finish: 'stop' };
    const shown = [instructions.split('\n').at(-1), tools.map(({ name }) => name).join(), items[2]?.content];
    return { text: shown.join('|'), calls: [], finish: 'stop' };
  },
};
const shownTo = (key: string) => `For ${key}.|whoami,only_${key}|${key} ${key}`;

function setUp(server: ReturnType<typeof mockServer>, options: Partial<McpToolsOptions> = {}) {
  const headers = ({ context }: RunContext<string>) => ({ authorization: context && `Bearer ${context}` });
  const tools = mcpTools({ url: 'http://127.0.0.1/mcp', fetch: server.fetch, headers, ...options } as McpToolsOptions);
  @Agent({ toolsets: [tools] })
  class Desk extends BaseAgent {}
  const errors: unknown[] = [];
  const runner = hold(new Runner({ model, store: ':memory:', onError: (error) => errors.push(error) }));
  const say = async (userId: string, key: string | undefined, tenant?: string) =>
    (await (tenant ? runner.tenant(tenant) : runner).run(Desk, 'Hi', { userId, context: key })).finalOutput;
  return { tools, runner, errors, say, Desk };
}

it('lets nothing cross among 1,000 users, and bounds the open connections', async () => {
  const server = mockServer();
  const { runner, say, errors } = setUp(server, { maxConnections: 20 });
  const waiting = Array.from({ length: 1000 }, (_, index) => `user${index}`);
  const work = async () => {
    for (let user; (user = waiting.pop());) expect(await say(user, user)).toBe(shownTo(user));
  };
  await Promise.all(Array.from({ length: 10 }, work));
  // Each of the ten workers may have one connection that is still closing.
  expect(server.counts.mostOpen).toBeLessThanOrEqual(30);
  await runner.close();
  expect({ open: server.sessions.size, errors }).toEqual({ open: 0, errors: [] });
}, 180_000);

it('reuses a connection only for the same tenant, user and headers', async () => {
  const server = mockServer();
  const { say } = setUp(server);
  const opened = [];
  for (const args of [
    ['ann', 'a'],
    ['ann', 'a'],
    ['bob', 'a'],
    ['ann', 'a', 'acme'],
    ['ann', 'b'],
  ] as const) {
    expect(await say(args[0], args[1], args[2])).toBe(shownTo(args[1]));
    opened.push(server.counts.opened);
  }
  expect(opened).toEqual([1, 1, 2, 3, 4]);
});

it('leaves a user with no headers without the tools, and fails nobody', async () => {
  const { tools, say, errors } = setUp(mockServer());
  expect(await Promise.all([say('ann', 'a'), say('bob', undefined)])).toEqual([shownTo('a'), '||']);
  expect({ errors, listed: await tools.listTools(), instructions: tools.instructions }).toEqual({
    errors: [],
    listed: [],
  });
});

it("makes a call with its own user's headers, whoever listed the tool", async () => {
  const { tools } = setUp(mockServer());
  const [whoami] = await hold(tools).listTools(toolContext('a', { userId: 'ann' }));
  expect(await whoami!.invoke('{}', toolContext('b', { userId: 'bob' }))).toBe('b b');
  expect(await whoami!.invoke('{}', toolContext(undefined, { userId: 'cat' }))).toContain('no access');
});

it("goes on without a server that refuses one user's key, and quotes the key nowhere", async () => {
  const server = mockServer((key) =>
    key === 'expired-key' ? new Response(`Bad key: ${key}`, { status: 401 }) : undefined,
  );
  const { say, errors } = setUp(server);
  expect(await Promise.all([say('ann', 'a'), say('bob', 'expired-key'), say('cat', 'broken\nkey')])).toEqual([
    shownTo('a'),
    expect.stringContaining('cannot be reached now'),
    expect.stringContaining('cannot be reached now'),
  ]);
  expect(errors).toHaveLength(2);
  expect(inspect(errors, { depth: 10 })).not.toMatch(/expired-key|broken/);
});

describe.each(['its own', "a delegate's", "a script's", 'set aside'])('an approval of a call that is %s', (place) => {
  it.each([
    ['is down', 'open'],
    ['is down', 'closed'],
    ['has no key', 'closed'],
  ])('is kept while the server %s and the connection is %s', async (trouble, connection) => {
    let isOut = false;
    let calls = 0;
    const server = mockServer((_, method) => {
      if (isOut && trouble === 'is down') return new Response('', { status: 503 });
      if (method === 'tools/call') calls++;
      return undefined;
    });
    const headers = () => {
      if (isOut && trouble === 'has no key') throw new Error('The database of keys is down.');
      return { authorization: 'Bearer ann' };
    };
    const tools = mcpTools({
      url: 'http://127.0.0.1/mcp',
      fetch: server.fetch,
      headers,
      needsApproval: { from: 'app' },
    });
    @Agent({ toolsets: [tools], scripts: true })
    class Clerk extends BaseAgent {}
    @Agent({ delegates: () => [Clerk] })
    class Front extends BaseAgent {}
    const first = {
      "a delegate's": [call('Clerk', { input: 'Go' }), call('whoami')],
      "a script's": [call('runScript', { code: 'return await tools.whoami({})' })],
    }[place] ?? [call('whoami')];
    const model = scriptedModel(() => first.shift() ?? 'Done');
    const runner = hold(new Runner({ model, store: ':memory:', onError: () => {} }));
    const [agent, session] = [place === "a delegate's" ? Front : Clerk, { id: 'chat', userId: 'ann' }];
    const { runId, approvals } = await runner.run(agent, 'Hi', { session });
    if (place === 'set aside') await runner.run(agent, 'Thanks', { session });
    const approve = () => runner.resume(agent, runId, { approve: [approvals[0]!.callId] });

    if (connection === 'closed') await tools.close();
    isOut = true;
    await expect(approve()).rejects.toThrow('whoami has not run, because its server cannot be reached');
    expect(await runner.runs.approvals()).toHaveLength(1);
    isOut = false;
    expect({ output: (await approve()).finalOutput, calls }).toEqual({ output: 'Done', calls: 1 });
  });
});

it.each([
  ['each user', {}],
  ['all users', { headers: { authorization: 'Bearer ann' } }],
])("has Temporal's worker try an approved call again while a server for %s is down", async (_, options) => {
  let isDown = false;
  const server = mockServer(() => (isDown ? new Response('', { status: 503 }) : undefined));
  const { Desk } = setUp(server, { needsApproval: true, ...options });
  const { client, runner, advance } = setUpWorker({ agent: Desk, model, context: () => 'ann' });
  hold(runner);
  const run = await client.start(Desk, 'Hi', { userId: 'ann' });
  await advance(run);
  await run.approve((await run.result()).approvals[0]!.callId);

  isDown = true;
  expect(await advance(run)).toBe('unready');
  expect(await advance(run, { misses: { unready: 1 } })).toBe('unready');
  isDown = false;
  await advance(run, { misses: { unready: 2 } });
  expect((await run.result()).finalOutput).toBe(shownTo('ann'));
});

it('keeps the list of tools for other runs when an approval finds the server down', async () => {
  let isDown = false;
  const server = mockServer(() => (isDown ? new Response('', { status: 503 }) : undefined));
  const { runner, Desk } = setUp(server, { needsApproval: true, headers: { authorization: 'Bearer ann' } });
  const { runId, approvals } = await runner.run(Desk, 'Hi', { userId: 'ann' });
  isDown = true;
  await expect(runner.resume(Desk, runId, { approve: [approvals[0]!.callId] })).rejects.toThrow('has not run');
  expect((await runner.run(Desk, 'Hi', { userId: 'bob' })).status).toBe('paused');
});

it('has a worker go on trying an approved call for as long as its server is down', async () => {
  let isDown = false;
  const server = mockServer(() => (isDown ? new Response('', { status: 503 }) : undefined));
  const { runner, Desk, errors } = setUp(server, { needsApproval: true });
  const { runId, approvals } = await runner.run(Desk, 'Hi', { userId: 'ann', context: 'ann' });
  const found = (await runner.services.store.getRun(runId))!;
  await storeDecisions(runner.services, undefined, found, { approve: [approvals[0]!.callId] });

  isDown = true;
  runner.work({ agents: [Desk], context: () => 'ann', maxSetUpAttempts: 1 });
  await until(() => errors.some((error) => String(error).includes('has not run')));
  isDown = false;
  await until(async () => (await runner.services.store.getRun(runId))!.status === 'done');
  expect((await runner.resume(Desk, runId)).finalOutput).toBe(shownTo('ann'));
});

it.each(['rejects', 'writes again'])('goes on without a server that is down when the user %s', async (action) => {
  let isDown = false;
  const server = mockServer(() => (isDown ? new Response('', { status: 503 }) : undefined));
  const { tools, runner, Desk } = setUp(server, { needsApproval: true });
  const options = { session: { id: 'chat', userId: 'ann' }, context: 'ann' };
  const { runId, approvals } = await runner.run(Desk, 'Hi', options);
  await tools.close();
  isDown = true;
  const result = await (action === 'rejects'
    ? runner.resume(Desk, runId, { context: 'ann', reject: [approvals[0]!.callId] })
    : runner.run(Desk, 'Never mind', options));
  expect(result.finalOutput).toContain('cannot be reached now');
});

it('neither closes nor waits for a connection whose call is slow', async () => {
  const [started, released] = [signalled(), signalled<undefined>()];
  const server = mockServer((key, method) =>
    key === 'slow' && method === 'tools/call' ? (started.resolve(), released.promise) : undefined,
  );
  const { say } = setUp(server, { maxConnections: 1 });
  const slow = say('ann', 'slow');
  await started.promise;
  expect([await say('bob', 'b'), await say('cat', 'c')]).toEqual([shownTo('b'), shownTo('c')]);
  released.resolve(undefined);
  expect(await slow).toBe(shownTo('slow'));
});

it('lets a user lack a tool that the options name, but not a misspelt one', async () => {
  const options = {
    include: ['whoami', 'delete_everything'],
    overrides: { delete_everything: { needsApproval: true } },
  };
  expect(await setUp(mockServer(), options).say('ann', 'a')).toBe('For a.|whoami|a a');
  const misspelt = setUp(mockServer(), { overrides: { whoAmI: { needsApproval: true } } });
  await expect(misspelt.say('ann', 'a')).rejects.toThrow(/names whoAmI.*nearest are: whoami/);
});

it('builds one list of tools for all users to whom the server lists the same', async () => {
  const { tools } = setUp(mockServer());
  const listFor = (userId: string, role: string) => tools.listTools(toolContext(role, { userId }));
  hold(tools);
  const [ann, bob, cat] = [await listFor('ann', 'admin'), await listFor('bob', 'guest'), await listFor('cat', 'admin')];
  expect(cat).toBe(ann);
  expect(bob).not.toBe(ann);
});
