import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import express from 'express';
import { defineTool } from 'toolhand';
import { mcpHandler, type McpHandlerOptions } from 'toolhand/mcp';
import { checkAccess } from '../../src/mcp/server/access';
import { hold, serve } from './support';

const tools = [defineTool({ name: 'ping', description: '', execute: () => 'pong' })];
const handlerOf = (options: McpHandlerOptions = {}) => hold(mcpHandler({ tools, store: ':memory:', ...options }));

async function listen(listener: Parameters<typeof createServer>[1]) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  hold({ close: async () => void server.close().closeAllConnections() });
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

const ping = (url: string, headers = {}) =>
  fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', accept: 'application/json, text/event-stream', ...headers },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'ping' } }),
  });

describe('a server without context', () => {
  it.each([{ allowedHosts: ['localhost', 'api.example.com'] }, { allowedOrigins: ['app.example.com'] }])(
    'does not start with %j, and does once it has one',
    (options) => {
      expect(() => handlerOf(options)).toThrow(/example\.com" is not localhost.*needs context/);
      expect(handlerOf({ ...options, context: () => ({}) })).toBeInstanceOf(Function);
    },
  );

  it.each(['0.0.0.0', '::', '', '127.0.0.1.example.com'])('may not be bound to "%s"', (host) => {
    expect(() => checkAccess({}, host)).toThrow('needs context');
  });

  it('answers 401 to a request from another machine or through a proxy', async () => {
    const handler = handlerOf();
    let remoteAddress = '::ffff:127.0.0.1';
    const pretend = ({ socket }: IncomingMessage) =>
      Object.defineProperty(socket, 'remoteAddress', { value: remoteAddress, configurable: true });
    const url = await listen((request, response) => pretend(request) && void handler(request, response));
    const local = await ping(url);
    const proxied = await ping(url, { 'x-forwarded-for': '203.0.113.7' });
    remoteAddress = '203.0.113.7';
    const remote = await ping(url);
    expect([local, proxied, remote].map(({ status }) => status)).toEqual([200, 401, 401]);
    expect(await remote.text()).toContain('needs context');
  });

  it('knows a proxy by its other marks too', async () => {
    const handler = handlerOf();
    const url = await listen(handler);
    const old = await listen((request, response) => handler(Object.assign(request, { httpVersion: '1.0' }), response));
    const responses = [ping(old), ping(url, { via: '1.1 proxy' }), ping(url, { 'x-forwarded-proto': 'https' })];
    expect((await Promise.all(responses)).map(({ status }) => status)).toEqual([401, 401, 401]);
  });
});

describe('a server that is told its issuer', () => {
  const options = { issuer: 'https://login.example.com', scopes: ['orders'], context: () => undefined };

  async function metadataOf(url: string) {
    const challenge = (await ping(url)).headers.get('www-authenticate')!;
    return (await fetch(/resource_metadata="(.*)"/.exec(challenge)![1]!)).json();
  }

  it('points a refused caller to its metadata', async () => {
    const { url } = await serve({ tools, ...options });
    const expected = { resource: url, authorization_servers: [options.issuer], scopes_supported: ['orders'] };
    expect(await metadataOf(url)).toMatchObject(expected);
  });

  it('does so under a path of your own server', async () => {
    const app = express().use(['/api/mcp', '/.well-known/oauth-protected-resource/api/mcp'], handlerOf(options));
    const url = `${await listen(app)}/api/mcp`;
    expect(await metadataOf(url)).toMatchObject({ resource: url });
  });

  it('needs context, and a whole address', () => {
    expect(() => handlerOf({ issuer: options.issuer })).toThrow('needs context');
    expect(() => handlerOf({ ...options, issuer: 'login.example.com' })).toThrow('must be the address');
  });
});
