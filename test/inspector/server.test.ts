import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { InspectorApi } from '../../src/inspector/api';
import { App } from '../../src/app/app';
import { LiveApp } from '../../src/inspector/live-app';
import { Recorder } from '../../src/inspector/recorder';
import { type Inspector, serveInspector } from '../../src/inspector/server';
import * as desk from '../cli/fixtures/desk';

const app = new App('desk.ts', desk, { store: ':memory:' });
const api = new InspectorApi(new LiveApp(app), new Recorder());
let inspector: Inspector;
let url: URL;

beforeAll(async () => {
  inspector = await serveInspector(api, 0);
  url = new URL(inspector.url);
});
afterAll(() => inspector.close().then(() => app.close()));

async function statusOf(path: string, { query = url.search, headers = {}, body = '{}' } = {}) {
  const method = path.startsWith('/api/') ? 'POST' : 'GET';
  const sent = request(`${url.origin}${path}${query}`, { method, headers }).end(method === 'POST' ? body : undefined);
  const [response] = (await once(sent, 'response')) as [IncomingMessage];
  return response.resume().statusCode;
}

describe("the inspector's server", () => {
  it('listens on the loopback address, and serves its page under a strict policy', async () => {
    expect(url.hostname).toBe('127.0.0.1');
    const policy = (await fetch(url)).headers.get('content-security-policy');
    expect(policy).toMatch(/^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
    expect(policy).not.toContain('unsafe');
  });

  it.each(['/', '/main.js', '/api/app'])('needs the token for %s', async (path) => {
    for (const query of ['', `?token=${'0'.repeat(48)}`, `${url.search}0`, `?token=${'é'.repeat(48)}`])
      expect(await statusOf(path, { query })).toBe(401);
  });

  it('refuses another Host or Origin, even with the token', async () => {
    expect(await statusOf('/api/app', { headers: { origin: url.origin } })).toBe(200);
    for (const origin of ['http://other.test', 'null', 'http://127.0.0.1:1'])
      expect(await statusOf('/api/app', { headers: { origin } })).toBe(403);
    for (const host of ['other.test', `localhost.other.test:${url.port}`])
      expect(await statusOf('/api/app', { headers: { host, origin: `http://${host}` } })).toBe(403);
  });

  it('serves only its own routes, and outlives a bad request', async () => {
    for (const path of ['/package.json', '/api/constructor', '/api/nothing']) expect(await statusOf(path)).toBe(404);
    for (const body of ['{', 'null', '{}']) expect(await statusOf('/api/run', { body })).toBe(400);
    expect(await statusOf('/api/app')).toBe(200);
  });

  it('says so when its port is taken', async () => {
    await expect(serveInspector(api, Number(url.port))).rejects.toThrow(/cannot be used \(EADDRINUSE\)/);
  });
});
