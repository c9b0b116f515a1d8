import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { Agent, BaseAgent, defineTool, type Model, Runner, type RunResult } from 'toolhand';
import { chatHandler } from 'toolhand/http';
import { type McpOAuthOptions, mcpTools, type McpToolsOptions } from 'toolhand/mcp';
import { call, scriptedModel } from 'toolhand/testing';
import { browse, redirectUrl, startAuthorizationServer } from './oauth-support';
import { hold, serve } from './support';

const secret = 'thirty-two characters, for tests';
let authorization: Awaited<ReturnType<typeof startAuthorizationServer>>;
let url: string;
let folder: string;
/** Everything that the app's listeners and the model were given. */
let overheard: unknown[];

beforeAll(async () => {
  authorization = await startAuthorizationServer();
});
afterAll(() => authorization.close());

beforeEach(async () => {
  overheard = [];
  folder = mkdtempSync(join(tmpdir(), 'toolhand-oauth-'));
  hold({ close: async () => rmSync(folder, { recursive: true }) });
  ({ url } = await serve<string>({
    issuer: authorization.issuer,
    scopes: ['notes'],
    tools: [
      defineTool({ name: 'whoami', description: '', execute: (_, ctx) => ctx.userId }),
      defineTool({ name: 'echoToken', description: '', execute: (_, ctx) => `Sent ${ctx.context}` }),
    ],
    async context({ headers }) {
      const token = headers.authorization?.slice('Bearer '.length) ?? 'none';
      const found = await authorization.lookUp(token);
      return found?.aud === url ? { userId: found.accountId, context: token } : undefined;
    },
  }));
});

/** A scripted model. It signs in if it must, calls the tool that the user named, and repeats the result. */
const model: Model = {
  name: 'scripted',
  async respond({ instructions, items, tools }) {
    overheard.push(instructions, items, tools);
    const last = items.at(-1)!;
    if (last.content === 'hello') return { text: 'Hello.', calls: [], finish: 'stop' };
    const wanted = String(items.findLast(({ role }) => role === 'user')!.content);
    const isDone = last.role === 'tool' && !last.content.includes('has signed in');
    const tool = tools.find(({ name }) => name === wanted) ?? tools[0];
    if (isDone || !tool)
      return { text: isDone ? last.content : `No tools. ${instructions}`, calls: [], finish: 'stop' };
    return { text: '', calls: [call(tool.name)], finish: 'stop' };
  },
};

/** A process of the app. Replicas share only the store's file. */
function replica(oauth: Partial<McpOAuthOptions> = {}, options: Partial<McpToolsOptions> = {}) {
  const tools = mcpTools({ url, oauth: { redirectUrl, secret, ...oauth }, ...options } as McpToolsOptions);
  @Agent({ toolsets: [tools] })
  class Desk extends BaseAgent {}
  const errors: unknown[] = [];
  const runner = hold(
    new Runner({
      model,
      store: join(folder, 'store.db'),
      debug: true,
      hooks: [{ onEvent: (event) => void overheard.push(event) }],
      onError: (error) => void (errors.push(error), overheard.push(error)),
    }),
  );
  const say = (userId: string | undefined, text = 'whoami') => runner.run(Desk, text, { userId });
  const callback = (address: string, userId: string) => tools.callback(new Request(address), { runner, userId });
  const signIn = async (userId: string) => {
    const paused = await say(userId);
    expect((await callback(await browse(linkIn(paused), `${userId}@notes`), userId)).status).toBe(200);
    return runner.resume(Desk, paused.runId);
  };
  return { tools, Desk, runner, errors, say, callback, signIn };
}

const linkIn = ({ questions }: RunResult<string>) => (questions[0]!.details as { url: string }).url;

/** The kinds of request that the token endpoint gets during `work`. */
async function tokenRequestsDuring(work: () => Promise<unknown>) {
  const before = (await authorization.seen()).tokenRequests.length;
  await work();
  return (await authorization.seen()).tokenRequests.slice(before);
}

it('begins a sign-in on one replica, and ends it on another after a restart', async () => {
  const first = replica();
  const paused = await first.runner.run(first.Desk, 'whoami', { session: { id: 's', userId: 'ann' } });
  await first.runner.close();
  expect(paused.questions).toMatchObject([{ details: { url: expect.stringContaining('code_challenge=') } }]);

  const response = await replica().callback(await browse(linkIn(paused), 'ann@notes'), 'ann');
  expect(await response.text()).toMatch(/^You are signed in/);
  const third = replica();
  expect((await third.runner.resume(third.Desk, paused.runId)).finalOutput).toBe('ann@notes');
});

it('gives each user their own account, and registers the app once', async () => {
  const { signIn, say } = replica();
  const { registrations } = await authorization.seen();
  await signIn('ann');
  await signIn('bob');
  const results = await Promise.all(['ann', 'bob', 'cat', undefined].map((userId) => say(userId)));
  expect(results.map((one) => (one.status === 'done' ? one.finalOutput.trim() : one.status))).toEqual([
    'ann@notes',
    'bob@notes',
    'paused',
    'No tools.',
  ]);
  expect((await authorization.seen()).registrations).toBe(registrations + 1);
});

it('uses a client that was registered beforehand, and keeps its secret out of the link', async () => {
  const { registrations } = await authorization.seen();
  const client = { clientId: 'shop', clientSecret: 'client-secret-of-the-shop', scope: 'notes admin' };
  const { say, signIn } = replica(client);
  const link = linkIn(await say('ann'));
  expect(new URL(link).searchParams.get('scope')).toBe('notes admin offline_access');
  expect(link).not.toContain(client.clientSecret);
  expect((await signIn('ann')).finalOutput).toBe('ann@notes');
  expect((await authorization.seen()).registrations).toBe(registrations);
});

it('connects nobody through a link that was forwarded to another user or tenant', async () => {
  const { tools, runner, say, callback } = replica();
  const address = await browse(linkIn(await say('ann')), 'bob@notes');
  const requests = await tokenRequestsDuring(async () => {
    const responses = [
      await callback(address, 'bob'),
      await tools.callback(address, { runner: runner.tenant('other'), userId: 'ann' }),
      await callback(address.replace(/state=.{4}/, 'state='), 'ann'),
      await tools.callback({ url: '/callback' }, { runner, userId: 'ann' }),
    ];
    expect(responses.map(({ status }) => status)).toEqual([403, 403, 403, 403]);
  });
  expect(requests).toEqual([]);
  expect([(await say('ann')).status, (await say('bob')).status]).toEqual(['paused', 'paused']);
  await expect(callback(address, undefined!)).rejects.toThrow('userId must be text');
});

it("keeps one tenant's sign-in from a user of the same name in another", async () => {
  const { tools, runner, Desk, say } = replica();
  const acme = runner.tenant('acme');
  const paused = await acme.run(Desk, 'whoami', { userId: 'ann' });
  await tools.callback(await browse(linkIn(paused), 'ann@acme'), { runner: acme, userId: 'ann' });
  expect((await acme.resume(Desk, paused.runId)).finalOutput).toBe('ann@acme');
  expect((await say('ann')).status).toBe('paused');
});

it('spends a code once, however often the callback is repeated', async () => {
  const [a, b] = [replica(), replica()];
  const paused = await a.say('ann');
  const address = await browse(linkIn(paused), 'ann@notes');
  const requests = await tokenRequestsDuring(async () => {
    const responses = await Promise.all([a.callback(address, 'ann'), b.callback(address, 'ann')]);
    expect((await a.runner.resume(a.Desk, paused.runId)).finalOutput).toBe('ann@notes');
    expect([...responses, await b.callback(address, 'ann')].map(({ status }) => status)).toEqual([200, 200, 200]);
  });
  expect(requests).toEqual(['authorization_code']);
});

it('tells the model when the user denies access', async () => {
  const { runner, Desk, say, callback } = replica();
  const paused = await say('ann');
  expect((await callback(await browse(linkIn(paused)), 'ann')).status).toBe(403);
  expect((await runner.resume(Desk, paused.runId)).finalOutput).toContain('did not grant access');
});

it('refreshes once when replicas race', async () => {
  const replicas = [replica(), replica(), replica()];
  await replicas[0]!.signIn('ann');
  await authorization.control('expire');
  const requests = await tokenRequestsDuring(async () => {
    const results = await Promise.all([...replicas, ...replicas].map(({ say }) => say('ann')));
    expect(results.map(({ finalOutput }) => finalOutput)).toEqual(Array(6).fill('ann@notes'));
  });
  expect(requests).toEqual(['refresh_token']);
});

it('asks again once access is revoked, in the middle of a call too', async () => {
  const { runner, Desk, say, signIn, callback } = replica();
  await signIn('ann');
  await authorization.control('expire');
  await authorization.control('revoke');
  const paused = await say('ann');
  expect(paused.questions).toMatchObject([{ toolName: 'whoami' }]);
  expect((await say('ann')).questions).toMatchObject([{ toolName: expect.stringMatching(/^signIn_127/) }]);
  await callback(await browse(linkIn(paused), 'ann@again'), 'ann');
  expect((await runner.resume(Desk, paused.runId)).finalOutput).toBe('ann@again');
});

it('keeps the grant, and the link, while the authorisation server is down', async () => {
  const { say, signIn, callback, errors } = replica();
  await signIn('ann');
  const link = linkIn(await say('bob'));
  await authorization.control('expire');
  await authorization.control('down/true');
  try {
    expect((await say('ann')).finalOutput).toContain('did not run');
    expect((await callback(await browse(link, 'bob@notes'), 'bob')).status).toBe(502);
  } finally {
    await authorization.control('down/false');
  }
  expect(errors).toHaveLength(2);
  expect((await callback(await browse(link, 'bob@notes'), 'bob')).status).toBe(200);
  expect([(await say('ann')).finalOutput, (await say('bob')).finalOutput]).toEqual(['ann@notes', 'bob@notes']);
});

it('keeps the grant through a deploy that has a wrong client secret', async () => {
  const client = { clientId: 'shop', clientSecret: 'client-secret-of-the-shop' };
  await replica(client).signIn('ann');
  await authorization.control('expire');
  const broken = replica({ ...client, clientSecret: 'mistyped' });
  expect((await broken.say('ann')).finalOutput).toContain('cannot be reached now');
  expect(broken.errors).toMatchObject([{ message: expect.stringContaining('invalid_client') }]);
  expect((await replica(client).say('ann')).finalOutput).toBe('ann@notes');
});

it('asks for a further scope when a call needs one', async () => {
  const requireAdmin = async (to: string | URL, init?: RequestInit) => {
    const token = new Headers(init?.headers).get('authorization')?.slice('Bearer '.length);
    if (!String(init?.body).includes('tools/call') || (await authorization.lookUp(token!))!.scope.includes('admin'))
      return fetch(to, init);
    const challenge = 'Bearer error="insufficient_scope", scope="admin"';
    return new Response('', { status: 403, headers: { 'www-authenticate': challenge } });
  };
  const { runner, Desk, signIn, callback } = replica({}, { fetch: requireAdmin });
  const paused = await signIn('ann');
  expect(new URL(linkIn(paused)).searchParams.get('scope')).toMatch(/^(?=.*notes)(?=.*admin)/);
  await callback(await browse(linkIn(paused), 'ann@notes'), 'ann');
  expect((await runner.resume(Desk, paused.runId)).finalOutput).toBe('ann@notes');
});

it('lets no token reach the store unencrypted, an event, an error or the model', async () => {
  const { runner, say, signIn } = replica();
  await signIn('ann');
  await authorization.control('expire');
  expect((await say('ann', 'echoToken')).finalOutput).toBe('Sent [redacted]');
  await authorization.control('expire');
  const quoting = (to: string | URL, init?: RequestInit) =>
    String(to).endsWith('/token')
      ? Promise.resolve(
          Response.json({ error: 'invalid_request', error_description: `${init!.body}` }, { status: 400 }),
        )
      : fetch(to, init);
  const failing = replica({}, { fetch: quoting });
  expect((await failing.say('ann')).finalOutput).toContain('cannot be reached now');
  expect(failing.errors).toMatchObject([{ message: expect.stringContaining('invalid_request') }]);

  expect(await runner.services.store.readState(['credentials:ann'])).toMatchObject([{ key: url }]);
  const files = readdirSync(folder).map((name) => readFileSync(join(folder, name), 'latin1'));
  const everything = [inspect(overheard, { depth: 20, maxArrayLength: null, maxStringLength: null }), ...files].join();
  expect((await authorization.seen()).tokens.filter((token) => everything.includes(token))).toEqual([]);
});

it('treats a user as signed out under another secret', async () => {
  await replica().signIn('ann');
  expect((await replica({ secret: secret.toUpperCase() }).signIn('ann')).finalOutput).toBe('ann@notes');
});

it('refuses a link that is older than a day', async () => {
  const { say, callback } = replica();
  const address = await browse(linkIn(await say('ann')), 'ann@notes');
  const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 86_400_001);
  const response = await callback(address, 'ann').finally(() => clock.mockRestore());
  expect(response.status).toBe(410);
});

it.each([
  [{ secret: 'short' }, 'at least 32 characters'],
  [{ redirectUrl: '/callback' }, 'whole address'],
  [{ clientSecret: 'x' }, 'needs oauth.clientId'],
  [{ scopes: ['a'] }, 'has no option scopes'],
])('refuses the options %j', (wrong, message) => {
  expect(() => replica(wrong)).toThrow(message);
});

it('lets a delegate ask its user to sign in', async () => {
  const { runner, Desk, callback } = replica();
  @Agent({ delegates: () => [Desk] })
  class Front extends BaseAgent {}
  const askDesk = (model: Model): Model => ({
    name: 'scripted',
    respond: async (request) =>
      request.items[0]!.content === 'Ask the desk' && request.items.length === 1
        ? { text: '', calls: [call(request.tools[0]!.name, { input: 'whoami' })], finish: 'stop' }
        : model.respond(request),
  });
  const paused = await runner.run(Front, 'Ask the desk', { userId: 'ann', model: askDesk(model) });
  await callback(await browse(linkIn(paused), 'ann@notes'), 'ann');
  expect((await runner.resume(Front, paused.runId, { model })).finalOutput).toBe('ann@notes');
});

it('lets a script ask its user to sign in again', async () => {
  const { tools, runner, signIn, callback } = replica();
  @Agent({ toolsets: [tools], scripts: true })
  class Scripter extends BaseAgent {}
  await signIn('ann');
  await authorization.control('expire');
  await authorization.control('revoke');
  const code = 'await tools.whoami({}); return await tools.whoami({});';
  const scripted = scriptedModel([call('runScript', { code }), 'Done.']);
  const paused = await runner.run(Scripter, 'Go', { userId: 'ann', model: scripted });
  await callback(await browse(linkIn(paused), 'ann@again'), 'ann');
  const { calls } = await runner.resume(Scripter, paused.runId, { model: scripted });
  expect(calls.find(({ toolName }) => toolName === 'runScript')!.output).toContain('ann@again');
});

it('takes a sign-in after the conversation has moved on', async () => {
  const { runner, Desk, callback } = replica();
  const session = { id: 's', userId: 'ann' };
  const paused = await runner.run(Desk, 'whoami', { session });
  await runner.run(Desk, 'Never mind', { session, model: scriptedModel(['Fine.']) });
  expect((await callback(await browse(linkIn(paused), 'ann@notes'), 'ann')).status).toBe(200);
  expect((await runner.run(Desk, 'whoami', { session })).finalOutput).toBe('ann@notes');
});

it("has a worker on another replica continue the run, a tenant's too", async () => {
  const [chat, other] = [replica(), replica()];
  const acme = chat.runner.tenant('acme');
  const paused = await acme.run(chat.Desk, 'whoami', { session: { id: 's', userId: 'ann' } });
  await chat.tools.callback(await browse(linkIn(paused), 'ann@acme'), { runner: acme, userId: 'ann' });
  await other.runner.work({ agents: [other.Desk], once: true }).closed;
  expect(await acme.runs.list()).toMatchObject([{ status: 'done' }]);
  expect((await acme.resume(chat.Desk, paused.runId)).finalOutput).toBe('ann@acme');
});

it('begins in the chat on one replica, and goes on when the page asks another for its stream', async () => {
  const [first, second] = [replica(), replica()];
  const [chat, otherChat] = [first, second].map(({ runner, Desk }) =>
    chatHandler(runner, Desk, { auth: () => ({ userId: 'ann' }) }),
  );
  const body = JSON.stringify({
    id: 'c',
    messages: [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'whoami' }] }],
  });
  const headers = { 'content-type': 'application/json' };
  const asked = await (await chat!(new Request('http://localhost/api/chat', { method: 'POST', headers, body }))).text();
  await first.runner.close();
  await second.callback(await browse(/"url":"([^"]+)"/.exec(asked)![1]!, 'ann@notes'), 'ann');
  const continued = await (await otherChat!(new Request('http://localhost/api/chat/c/stream'))).text();
  expect(continued).toContain('ann@notes');
  expect((await authorization.seen()).tokens.filter((token) => (asked + continued).includes(token))).toEqual([]);
});

it('takes a sign-in through a link that was first denied', async () => {
  const { say, callback } = replica();
  const link = linkIn(await say('ann'));
  await callback(await browse(link), 'ann');
  expect((await callback(await browse(link, 'ann@notes'), 'ann')).status).toBe(200);
  expect((await say('ann')).finalOutput).toBe('ann@notes');
});

describe('erasing a user', () => {
  it("erases their tokens and no one else's, and their old link brings nothing back", async () => {
    const { runner, say, signIn, callback } = replica();
    const address = await browse(linkIn(await say('ann')), 'ann@notes');
    await signIn('ann');
    await signIn('bob');
    await runner.sessions.deleteUser('ann');
    expect((await callback(address, 'ann')).status).toBe(410);
    expect(await runner.services.store.readState(['credentials:ann'])).toEqual([]);
    expect((await say('bob')).finalOutput).toBe('bob@notes');
    expect((await signIn('ann')).finalOutput).toBe('ann@notes');
  });

  it.each(['refresh_token', 'authorization_code'])(
    'keeps no token from a %s request in progress',
    async (grantType) => {
      const { runner, signIn } = replica();
      const eraseMeanwhile = async (to: string | URL, init?: RequestInit) => {
        const response = await fetch(to, init);
        if (String(init?.body).includes(`grant_type=${grantType}`)) await runner.sessions.deleteUser('ann');
        return response;
      };
      const racing = replica({}, { fetch: eraseMeanwhile });
      const address = await browse(linkIn(await racing.say('ann')), 'ann@notes');
      await signIn('ann');
      await authorization.control('expire');
      if (grantType === 'refresh_token') await racing.say('ann').catch(() => {});
      else expect((await racing.callback(address, 'ann')).status).toBe(410);
      expect(await runner.services.store.readState(['credentials:ann'])).toEqual([]);
    },
  );
});

describe('a sign-in that is set aside', () => {
  const session = { id: 's', userId: 'ann' };

  /** Ann is shown a link, and then a turn that she did not send gets past the paused run. */
  async function setAside() {
    const app = replica();
    const { runner, Desk } = app;
    const paused = await runner.run(Desk, 'whoami', { session });
    const due = await runner.start(Desk, 'hello', { session, at: new Date(0) });
    await runner.work({ agents: [Desk], once: true }).closed;
    expect((await due.result()).finalOutput).toBe('Hello.');
    return { ...app, paused, address: await browse(linkIn(paused), 'ann@notes') };
  }

  it("is finished by its link, and the outcome's turn has the server's tools", async () => {
    const { runner, Desk, errors, callback, address } = await setAside();
    expect((await callback(address, 'ann')).status).toBe(200);
    await runner.work({ agents: [Desk], once: true }).closed;
    const { items } = (await runner.sessions.read(session))!;
    expect({ answer: items.at(-1)!.content, open: await runner.runs.questions(), errors }).toEqual({
      answer: 'ann@notes',
      open: [],
      errors: [],
    });
    const { tokens } = await authorization.seen();
    expect(tokens.filter((token) => JSON.stringify(overheard).includes(token))).toEqual([]);
  });

  it('brings no turn once it is withdrawn, though its link still signs the user in', async () => {
    const { runner, Desk, errors, callback, address, paused, say } = await setAside();
    await runner.runs.cancel(paused.runId);
    expect((await callback(address, 'ann')).status).toBe(200);
    await runner.work({ agents: [Desk], once: true }).closed;
    expect({ runs: (await runner.runs.list()).length, errors }).toEqual({ runs: 2, errors: [] });
    expect((await say('ann')).finalOutput).toBe('ann@notes');
  });

  it('brings nothing back of a user who has been erased', async () => {
    const { runner, callback, address } = await setAside();
    await runner.sessions.deleteUser('ann');
    expect((await callback(address, 'ann')).status).toBe(410);
    expect(await runner.sessions.exportUser('ann').next()).toMatchObject({ done: true });
  });
});
