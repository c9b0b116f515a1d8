import { type ChildProcess, type ChildProcessWithoutNullStreams, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { type Files, repository, write } from '../compiler/files';
import { newestNode } from './workspace';
import { ai7, chatOn, textOf } from '../http/clients';

const root = realpathSync(mkdtempSync(join(tmpdir(), 'toolhand-next-')));
/** A folder with no node_modules above it. */
const shipped = `${root}-shipped`;
const next = join(root, 'node_modules/next/dist/bin/next');
const { NODE_ENV: _, ...inherited } = process.env;
const env = { ...inherited, NEXT_TELEMETRY_DISABLED: '1' };
const servers: ChildProcess[] = [];

const units = (names: string): Files => ({ 'lib/units.ts': `export type Unit = ${names};` });

/** As the docs set it up, with no optional peer of toolhand's but QuickJS. */
const app: Files = {
  'package.json': { private: true },
  'tsconfig.json': {
    compilerOptions: { strict: true, skipLibCheck: true, experimentalDecorators: true, paths: { '@/*': ['./*'] } },
  },
  'next.config.ts': `
    import type { NextConfig } from 'next';
    import { withToolhand } from 'toolhand/next';

    const config: NextConfig = { output: process.env.OUTPUT as 'standalone' | undefined };
    export default withToolhand(config);`,
  'lib/line.ts': `
    import type { Unit } from './units';
    export class Line { count!: number; unit!: Unit; }`,
  'lib/stock.ts': `
    import { Injectable } from 'toolhand';
    @Injectable() export class Stock { readonly place = 'shelf'; }`,
  'lib/clerk.ts': `
    import { Agent, BaseAgent, Tool, Toolset } from 'toolhand';
    import type { Line } from '@/lib/line';
    import type { Stock } from './stock';

    @Toolset()
    class Orders {
      constructor(private readonly stock: Stock) {}

      /** Place an order. */
      @Tool({ needsApproval: true })
      order(line: Line): string { return line.constructor === Object ? 'plain' : line.count + ' from the ' + this.stock.place; }
    }

    @Agent({ toolsets: [Orders] })
    export class Clerk extends BaseAgent {}`,
  'app/api/script/route.ts': `
    import { Agent, BaseAgent, Runner } from 'toolhand';
    import { call, scriptedModel } from 'toolhand/testing';

    @Agent({ scripts: true })
    class Calculator extends BaseAgent {}

    export async function POST() {
      const model = scriptedModel([call('runScript', { code: 'return "total " + 6 * 7' }), 'Done.']);
      return Response.json((await new Runner({ model }).run(Calculator, 'Multiply')).toInputList());
    }`,
  'app/api/chat/[[...path]]/route.ts': `
    import { after } from 'next/server';
    import { type Model, Runner } from 'toolhand';
    import { chatHandler } from 'toolhand/http';
    import { call } from 'toolhand/testing';
    import { Clerk } from '@/lib/clerk';

    const model: Model = {
      name: 'scripted',
      async respond({ items, tools }) {
        const last = items.at(-1)!;
        if (last.role === 'tool') return { text: String(last.content), calls: [], finish: 'stop' };
        return { text: JSON.stringify(tools), calls: [call('order', { count: 2, unit: 'g' })], finish: 'stop' };
      },
    };
    const handler = chatHandler(new Runner({ model }), Clerk, {
      auth: () => ({ userId: 'ann', canApprove: true }),
      waitUntil: after,
    });
    export { handler as GET, handler as POST, handler as PATCH, handler as DELETE };`,
};

const run = (program: string, args: string[], cwd = root, variables = {}) =>
  execFileSync(program, args, {
    cwd,
    env: { ...env, ...variables },
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'pipe'],
  });

beforeAll(() => {
  write(root, app);
  const packed = run('npm', ['pack', '--ignore-scripts', '--silent', '--pack-destination', root], repository);
  const packages = [
    'next@16',
    'react@19',
    'react-dom@19',
    'typescript@~6.0',
    '@types/node@20',
    '@types/react@19',
    'quickjs-wasi@3',
  ];
  const tarball = join(root, packed.trim().split('\n').at(-1)!);
  run('npm', ['install', '--ignore-scripts', '--no-audit', '--no-fund', '--prefer-offline', tarball, ...packages]);
}, 600_000);

beforeEach(() => {
  write(root, { 'tsconfig.json': app['tsconfig.json']!, ...units(`'kg' | 'g'`) });
  rmSync(join(root, '.next'), { recursive: true, force: true });
});
afterEach(() => Promise.all(servers.splice(0).map((server) => server.kill() && once(server, 'exit'))));
afterAll(() => [root, shipped].forEach((folder) => rmSync(folder, { recursive: true, force: true })));

const serve = (...args: string[]) =>
  apiOf(spawn(process.execPath, [next, ...args, '-H', '127.0.0.1', '-p', '0'], { cwd: root, env }));

/** The standalone server takes port 0 to mean 3000. */
async function freePort() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return String(port);
}

async function apiOf(server: ChildProcessWithoutNullStreams) {
  servers.push(server);
  let output = '';
  return new Promise<string>((resolve, reject) => {
    for (const stream of [server.stdout, server.stderr]) {
      stream.on('data', (data: Buffer) => {
        output += data.toString();
        if (output.includes('Ready')) resolve(`${/http:\/\/127\.0\.0\.1:\d+/.exec(output)![0]}/api/chat`);
      });
    }
    server.on('exit', () => reject(new Error(output)));
  });
}

/** Gives the tools as the model saw them, after a chat with an approval. */
async function order(api: string) {
  const chat = chatOn(ai7, { api });
  await chat.sendMessage({ text: 'Two grams' });
  expect(chat.error).toBeUndefined();
  const tools = textOf(chat.lastMessage!);
  await chat.decide(true);
  expect(textOf(chat.lastMessage!)).toBe(`${tools}2 from the shelf`);
  expect(await (await fetch(`${api}/${chat.id}`)).json()).toHaveLength(2);
  expect(tools).toContain('Place an order.');
  return tools;
}

test('the app lacks the other optional peers', () => {
  for (const name of ['pg', '@temporalio/client', '@opentelemetry/api', '@nestjs/core'])
    expect(existsSync(join(root, 'node_modules', name))).toBe(false);
});

test('without experimentalDecorators, the build says so', () => {
  write(root, { 'tsconfig.json': { compilerOptions: { paths: { '@/*': ['./*'] } } } });
  expect(() => run(process.execPath, [next, 'build'])).toThrow('needs "experimentalDecorators": true');
}, 300_000);

describe.each(['--turbopack', '--webpack'])('%s', (bundler) => {
  test('next build gives a route that chats, and a standalone build after an edit runs elsewhere', async () => {
    run(process.execPath, [next, 'build', bundler]);
    expect(await order(await serve('start'))).toContain('["kg","g"]');
    write(root, units(`'t' | 'kg' | 'g'`));
    run(process.execPath, [next, 'build', bundler], root, { OUTPUT: 'standalone' });
    rmSync(shipped, { recursive: true, force: true });
    cpSync(join(root, '.next/standalone'), shipped, { recursive: true, verbatimSymlinks: true });
    for (const node of new Set([process.execPath, newestNode])) {
      const variables = { ...env, HOSTNAME: '127.0.0.1', PORT: await freePort() };
      const api = await apiOf(spawn(node, ['server.js'], { cwd: shipped, env: variables }));
      expect(await order(api)).toContain('["t","kg","g"]');
      expect(await (await fetch(api.replace(/chat$/, 'script'), { method: 'POST' })).text()).toContain('total 42');
    }
  }, 600_000);

  test('next dev chats, and sees an edit two imports away', async () => {
    const api = await serve('dev', bundler);
    expect(await order(api)).toContain('["kg","g"]');
    write(root, units(`'t' | 'kg' | 'g'`));
    while (!(await order(api)).includes('["t","kg","g"]')) await setTimeout(500);
  }, 300_000);
});
