import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Socket } from 'node:net';
import { parse } from 'node:path';
import type { Readable } from 'node:stream';
import type { App } from '../app/app';
import { ConfigError } from '../core/errors';
import type { AppFlags } from './open-app';
import { interruption, remark } from './terminal';

const RELAYED = 'TOOLHAND_MCP_RELAYED';
const PROTOCOL_FD = 3;

export function mcp(file: string, flags: AppFlags & { readonly http?: number }): Promise<number> {
  if (flags.http === undefined && !process.env[RELAYED]) return relay();
  delete process.env[RELAYED];
  const { withApp } = require('./open-app') as typeof import('./open-app');
  return withApp(file, flags, (app) => serve(app, flags.http));
}

/**
 * Runs the command again in a child whose stdout is stderr, and which speaks MCP on a pipe of its own. Loggers, native
 * code and child processes write straight to descriptor 1, so replacing `process.stdout.write` would not be enough.
 */
async function relay(): Promise<number> {
  const child = spawn(process.execPath, [...process.execArgv, ...process.argv.slice(1)], {
    stdio: [0, 2, 2, 'pipe'],
    env: { ...process.env, [RELAYED]: '1' },
  });
  (child.stdio[PROTOCOL_FD] as Readable).pipe(process.stdout);
  void interruption().then(() => child.kill());
  const [code] = (await once(child, 'close')) as [number | null];
  return code ?? 1;
}

async function serve(app: App, port: number | undefined): Promise<number> {
  const { file, toolsets, tools, userId, tenantId } = app;
  if (!toolsets.length && !tools.length)
    throw new ConfigError(`${file} exports only agents. Export the toolsets that MCP clients may use.`);
  const { serveMcp } = require('../mcp') as typeof import('../mcp');
  const { injector, store, report } = app.root.services;
  const wire = port === undefined ? new Socket({ fd: PROTOCOL_FD, readable: false }) : undefined;
  // `serveMcp` keeps this function for the protocol, and then points `stdout.write` at stderr.
  if (wire) process.stdout.write = wire.write.bind(wire) as typeof process.stdout.write;
  const server = await serveMcp({
    name: parse(file).name,
    toolsets,
    tools,
    port,
    container: injector,
    store,
    onError: report,
    context: async () => ({ context: await app.context(), userId, ...(tenantId && { tenantId }) }),
  });
  remark(`Serving ${file} ${server.url ? `at ${server.url}` : 'over stdio'}`);
  await Promise.race([server.closed, interruption()]);
  await server.close();
  if (wire) process.stdout.write = process.stderr.write.bind(process.stderr);
  if (wire) await new Promise<void>((resolve) => wire.end(resolve));
  return 0;
}
