import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { Exclude } from 'class-transformer';
import { MinLength } from 'class-validator';
import {
  ConfigError,
  Ctx,
  defineTool,
  Injectable,
  type Integer,
  Persist,
  RunContext,
  Tool,
  ToolContext,
  ToolError,
  Toolset,
} from 'toolhand';
import { mcpHandler, serveMcp } from 'toolhand/mcp';
import { clientOf, connect, ERAS, hold, serve, signalled, textOf } from './support';

class Account {
  @MinLength(5) name = 'ann';
  @Exclude({ toPlainOnly: true }) password = 'hunter2';
}

interface Folder {
  name: string;
  children: Folder[];
}

@Toolset()
class Shop {
  /**
   * Quote a price.
   * @param count How many
   */
  @Tool({ readOnly: true })
  quote(count: Integer, on = new Date(0)): { total: number; on: Date } {
    const quote = { total: count * 2, on, undeclared: true };
    return quote;
  }

  @Tool({ idempotent: true })
  async folders(): Promise<Folder[]> {
    return [{ name: 'a', children: [{ name: 'b', children: [] }] }];
  }

  @Tool()
  account(): Account {
    return new Account();
  }

  @Tool()
  untrue(): { total: number } {
    return { total: NaN };
  }

  @Tool()
  fail(secretly: boolean): string {
    throw secretly ? new Error('password=hunter2') : new ToolError('Out of stock.');
  }

  @Tool()
  async report(@Ctx() ctx: ToolContext): Promise<string> {
    await ctx.artifacts.save('chart.png', Uint8Array.of(1, 2, 3));
    await ctx.artifacts.save('sales é.csv', 'a,b');
    await ctx.artifacts.save('temp:scratch', 'private');
    return 'x'.repeat(50_000);
  }
}

describe.each(ERAS)('with a client in %s mode', (era) => {
  const open = async () => {
    const { url, errors } = await serve({ toolsets: [Shop] });
    const client = await connect(url, clientOf(era));
    // The client then holds each result to its output schema.
    const { tools } = await client.listTools();
    return { errors, tools, call: (name: string, args = {}) => client.callTool({ name, arguments: args }) };
  };

  it('lists schemas from signatures and annotations from options', async () => {
    const { tools } = await open();
    expect(tools[0]).toMatchObject({
      name: 'quote',
      description: 'Quote a price.',
      inputSchema: { properties: { count: { type: 'integer', description: 'How many' } }, required: ['count'] },
      outputSchema: { properties: { total: { type: 'number' } }, required: ['total', 'on'] },
      annotations: { readOnlyHint: true, idempotentHint: true },
    });
    expect(tools[1]!.annotations).toEqual({ readOnlyHint: false, idempotentHint: true });
    expect(tools.find(({ name }) => name === 'fail')).not.toHaveProperty('outputSchema');
  });

  it('repairs arguments, and gives results as text and as data', async () => {
    const { call } = await open();
    const result = await call('quote', { count: '4', on: '2027-01-02T00:00:00Z' });
    expect(result.structuredContent).toEqual({ total: 8, on: '2027-01-02T00:00:00.000Z', undeclared: true });
    expect(JSON.parse(textOf(result))).toEqual(result.structuredContent);
    const folders = [{ name: 'a', children: [{ name: 'b', children: [] }] }];
    expect((await call('folders')).structuredContent).toEqual(era === 'auto' ? folders : { result: folders });
  });

  it('sends an instance without what its class excludes, and runs no input rule on it', async () => {
    const result = await (await open()).call('account');
    expect(result.content).toEqual([{ type: 'text', text: '{"name":"ann"}' }]);
  });

  it('says that the tool ran when its result does not fit its type', async () => {
    const { call, errors } = await open();
    expect(textOf(await call('untrue'))).toMatch(/^The tool ran, but.*\{"total":"NaN"\}/);
    expect(String(errors)).toMatch(/Shop.untrue does not fit its type/);
  });

  it.each([{ count: 'four' }, { count: 1, dryRun: true }, { count: 2 ** 60 }, {}])('refuses %j', async (args) => {
    const result = await (await open()).call('quote', args);
    expect([result.isError, textOf(result)]).toEqual([true, expect.stringContaining('quote did not run')]);
  });

  it('shows a ToolError, masks any other, and knows no other tools', async () => {
    const { call, errors } = await open();
    expect(await call('fail', { secretly: false })).toMatchObject({
      isError: true,
      content: [{ text: 'Out of stock.' }],
    });
    expect(textOf(await call('fail', { secretly: true }))).toMatch(/^The tool failed .*\(reference \w+\)\.$/);
    expect(errors).toEqual([new Error('password=hunter2')]);
    await expect(call('constructor')).rejects.toMatchObject({ code: -32602 });
  });

  it('sends a long result whole, with the files that the call saved', async () => {
    expect((await (await open()).call('report')).content).toEqual([
      { type: 'text', text: 'x'.repeat(50_000) },
      { type: 'image', mimeType: 'image/png', data: 'AQID' },
      { type: 'resource', resource: { uri: 'artifact:sales%20%C3%A9.csv', mimeType: 'text/csv', text: 'a,b' } },
    ]);
  });
});

class Member {
  @Persist('user') visits = 0;
  constructor(readonly role: string) {}
}

const log: string[] = [];

@Injectable()
class Audit {
  constructor(readonly run: RunContext<Member>) {}

  [Symbol.dispose]() {
    log.push(`disposed ${this.run.userId}`);
  }
}

@Toolset()
class Club {
  constructor(private readonly audit: Audit) {}

  @Tool()
  async visit(@Ctx() ctx: ToolContext<Member>): Promise<string> {
    await new Promise((resolve) => setTimeout(resolve, 5));
    return `${this.audit.run.userId} ${++ctx.context.visits}`;
  }

  @Tool({ enabled: ({ context }) => context.role === 'admin' })
  expel(): void {
    log.push('expelled');
  }
}

describe('callers', () => {
  beforeEach(() => void log.splice(0));
  const club = () =>
    serve({
      toolsets: [Club],
      context: ({ headers: { authorization: user } }) => {
        if (user === 'banned') throw new ToolError('You are banned.');
        if (user === 'broken') throw new Error('password=hunter2');
        return user ? { context: new Member(user), userId: user } : undefined;
      },
    });

  it('have their own context, instances and lasting user state', async () => {
    const { url } = await club();
    const clients = await Promise.all(['ann', 'bob'].map((user) => connect(url, clientOf(), { authorization: user })));
    const visit = () => Promise.all(clients.map(async (client) => textOf(await client.callTool({ name: 'visit' }))));
    expect(await visit()).toEqual(['ann 1', 'bob 1']);
    expect(await visit()).toEqual(['ann 2', 'bob 2']);
    expect(log.sort()).toEqual(['disposed ann', 'disposed ann', 'disposed bob', 'disposed bob']);
  });

  it('neither see nor call a tool that is not enabled for them', async () => {
    const { url } = await club();
    const guest = await connect(url, clientOf(), { authorization: 'guest' });
    expect((await guest.listTools()).tools.map(({ name }) => name)).toEqual(['visit']);
    await expect(guest.callTool({ name: 'expel' })).rejects.toMatchObject({ code: -32602 });
    expect(log).not.toContain('expelled');
    const admin = await connect(url, clientOf(), { authorization: 'admin' });
    expect(textOf(await admin.callTool({ name: 'expel' }))).toBe('Done.');
  });

  it.each([
    ['', 401, 'The server refused this caller.', 0],
    ['banned', 401, 'You are banned.', 0],
    ['broken', 500, expect.stringMatching(/^The server failed with an internal error \(reference \w+\)\.$/), 1],
  ])('are refused as %j', async (authorization, status, message, reported) => {
    const { url, errors } = await club();
    const response = await fetch(url, { method: 'POST', headers: { authorization } });
    expect([response.status, await response.json()]).toMatchObject([status, { error: { message } }]);
    expect(errors).toHaveLength(reported);
  });

  it.each([new Member('admin'), true, { userId: '' }])('are refused if the function returns %j', async (given) => {
    const { url, errors } = await serve({ toolsets: [Shop], context: () => given as never });
    expect((await fetch(url, { method: 'POST' })).status).toBe(500);
    expect(errors).toEqual([expect.any(ConfigError)]);
  });

  it('are not told why a toolset could not be built', async () => {
    const useFactory = () => Promise.reject(new Error('password=hunter2'));
    const { url, errors } = await serve({ toolsets: [Club], providers: [{ provide: Audit, useFactory }] });
    const client = await connect(url);
    await expect(client.listTools()).rejects.toThrow(/internal error \(reference/);
    await expect(client.callTool({ name: 'visit' })).rejects.toThrow(/internal error \(reference/);
    expect(errors).toHaveLength(2);
  });

  it('get the rules of a subclass that a provider stands in', async () => {
    @Toolset({ needsApproval: true })
    class CarefulShop extends Shop {}
    const { url } = await serve({ toolsets: [Shop], providers: [{ provide: Shop, useClass: CarefulShop }] });
    expect(textOf(await (await connect(url)).callTool({ name: 'folders' }))).toMatch(/needs a person's approval/);
  });
});

describe('over HTTP', () => {
  const statusOf = async (url: string, headers: Record<string, string>) => {
    const accept = 'application/json, text/event-stream';
    const sent = request(url, { method: 'POST', headers: { accept, 'content-type': 'application/json', ...headers } });
    const [response] = await once(sent.end('{"jsonrpc":"2.0","id":1,"method":"ping"}'), 'response');
    return response.resume().statusCode;
  };

  it('binds to 127.0.0.1 and checks Host and Origin', async () => {
    const { url } = await serve({ toolsets: [Shop] });
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/mcp$/);
    expect(await statusOf(url, {})).toBe(200);
    expect(await statusOf(url, { host: 'other.example' })).toBe(403);
    expect(await statusOf(url, { origin: 'https://other.example' })).toBe(403);
    expect(await statusOf(`${url}x`, {})).toBe(404);
    const wider = await serve({
      toolsets: [Shop],
      allowedHosts: ['api.example'],
      allowedOrigins: ['app.example'],
      context: () => ({}),
    });
    expect(await statusOf(wider.url, { host: 'api.example', origin: 'https://app.example' })).toBe(200);
  });

  it.each([true, false])("mounts in an app's own server (body parsed: %s)", async (parses) => {
    const handler = hold(mcpHandler({ toolsets: [Shop] }));
    const app = createServer(async (incoming, response) => {
      const body = parses ? await json(incoming) : {};
      await handler(Object.assign(incoming, { body }), response, () => 'next');
    });
    await once(app.listen(0, '127.0.0.1'), 'listening');
    hold({ close: async () => app.close().closeAllConnections() });
    const client = await connect(`http://127.0.0.1:${(app.address() as AddressInfo).port}/anywhere`);
    expect(await client.callTool({ name: 'quote', arguments: { count: 1 } })).toHaveProperty(
      'structuredContent.total',
      2,
    );
  });

  it.each(['the client cancels', 'the server closes'])('aborts a call when %s', async (when) => {
    const started = signalled<AbortSignal>();
    const execute = (_: unknown, ctx: ToolContext) => new Promise(() => started.resolve(ctx.signal));
    const { url, server } = await serve({ tools: [defineTool({ name: 'wait', description: '', execute })] });
    const controller = new AbortController();
    (await connect(url)).callTool({ name: 'wait' }, { signal: controller.signal }).catch(() => {});
    const aborted = once(await started.promise, 'abort');
    if (when === 'the client cancels') controller.abort();
    else await server.close();
    await expect(aborted).resolves.toBeDefined();
  });

  it('names a port that is taken', async () => {
    const port = Number(new URL((await serve({ toolsets: [Shop] })).url).port);
    await expect(serveMcp({ toolsets: [Shop], port })).rejects.toThrow(/EADDRINUSE.*Choose another port/);
  });
});

it('fails at start-up on a wrong set-up', async () => {
  class Ledger {}
  @Toolset()
  class Billing {
    constructor(readonly ledger: Ledger) {}
    @Tool() bill(): void {}
  }
  await expect(serve({})).rejects.toThrow('needs toolsets or tools');
  await expect(serve({ toolsets: [Billing] })).rejects.toThrow('Billing needs Ledger');
  await expect(serve({ toolsets: [Shop, new Shop()] })).rejects.toThrow('both named quote');
});
