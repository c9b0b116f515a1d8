import { Agent, BaseAgent, defineTool, Runner } from 'toolhand';
import { mcpTools } from 'toolhand/mcp';
import { call, scriptedModel } from 'toolhand/testing';
import { browse, redirectUrl, startAuthorizationServer } from '../mcp/oauth-support';
import { hold, serve } from '../mcp/support';
import { startPostgres, type TestPostgres } from '../support/postgres';

let postgres: TestPostgres;
beforeAll(async () => void (postgres = await startPostgres()));
afterAll(() => postgres.stop());

test('replicas that race spend a code and a refresh token once, and erasing the user signs them out', async () => {
  const authorization = hold(await startAuthorizationServer());
  const { url } = await serve({
    issuer: authorization.issuer,
    scopes: ['notes'],
    tools: [defineTool({ name: 'whoami', description: '', execute: (_, ctx) => ctx.userId })],
    async context({ headers }) {
      const found = await authorization.lookUp(headers.authorization?.slice('Bearer '.length) ?? 'none');
      return found ? { userId: found.accountId } : undefined;
    },
  });
  const store = await postgres.createDatabase();
  function replica() {
    const tools = mcpTools({ url, oauth: { redirectUrl, secret: 'thirty-two characters, for tests' } });
    @Agent({ toolsets: [tools] })
    class Desk extends BaseAgent {}
    // It calls the first tool, which is the sign-in until the user has signed in, and then repeats the result.
    const model = scriptedModel(({ items, tools }) => {
      const last = items.at(-1)!;
      return last.role === 'tool' && !last.content.includes('has signed in') ? last.content : call(tools[0]!.name);
    });
    const runner = hold(new Runner({ model, store })).tenant('acme');
    return { tools, Desk, runner, ask: () => runner.run(Desk, 'Who am I?', { userId: 'ann' }) };
  }
  const replicas = [replica(), replica(), replica()] as const;
  const [first, second] = replicas;

  const { runId, questions } = await first.ask();
  const address = await browse((questions[0]!.details as { url: string }).url, 'ann@notes');
  const responses = await Promise.all(
    replicas.map(({ tools, runner }) => tools.callback(address, { runner, userId: 'ann' })),
  );
  expect(responses.map(({ status }) => status)).toEqual([200, 200, 200]);
  expect((await second.runner.resume(second.Desk, runId)).finalOutput).toBe('ann@notes');

  await authorization.control('expire');
  const results = await Promise.all([...replicas, ...replicas].map(({ ask }) => ask()));
  expect(results.map(({ finalOutput }) => finalOutput)).toEqual(Array(6).fill('ann@notes'));
  expect((await authorization.seen()).tokenRequests).toEqual(['authorization_code', 'refresh_token']);

  await first.runner.sessions.deleteUser('ann');
  expect((await second.tools.callback(address, { runner: second.runner, userId: 'ann' })).status).toBe(410);
  expect((await second.ask()).status).toBe('paused');
});
