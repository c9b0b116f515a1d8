import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createAdaptorServer } from '@hono/node-server';
import { All, Controller, Module, Req, Res } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import express from 'express';
import { Hono } from 'hono';
import type { ChatHandler } from 'toolhand/http';
import { call } from 'toolhand/testing';
import { ai7, chatOn, textOf, until } from './clients';
import { desk, paid, post, slowly } from './desk';

const mounts: Record<string, (chat: ChatHandler) => Server | Promise<Server>> = {
  'node:http': (chat) => createServer(chat.node),
  Hono(chat) {
    const app = new Hono().all('/api/chat/*', (c) => chat(c.req.raw));
    return createAdaptorServer({ fetch: app.fetch, overrideGlobalObjects: false }) as Server;
  },
  Express: (chat) => createServer(express().use('/api/chat', chat.node)),
  'Express after express.json()': (chat) => createServer(express().use(express.json()).use('/api/chat', chat.node)),
  async NestJS(chat) {
    @Controller('api/chat')
    class ChatController {
      @All(['', '*rest'])
      handle(@Req() request: IncomingMessage, @Res() response: ServerResponse) {
        return chat.node(request, response);
      }
    }
    @Module({ controllers: [ChatController] })
    class App {}
    return (await (await NestFactory.create(App, { logger: false })).init()).getHttpServer() as Server;
  },
};

let server: Server;
afterEach(() => (server.closeAllConnections(), server.close()));

async function serve(name: string, chat: ChatHandler) {
  server = await mounts[name]!(chat);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/api/chat`;
}

describe.each(Object.keys(mounts))('%s', (name) => {
  const headers = { user: 'ann', 'content-type': 'application/json' };

  test('streams, takes an approval, outlives a connection and stops', async () => {
    const api = await serve(name, desk([call('refund', { euros: 5 }), slowly('One, ', 'two.').reply]).handler);
    const first = chatOn(ai7, { api, headers, id: 'c1' });
    await first.sendMessage({ text: 'Refund' });
    const decided = first.decide(true);
    await until(() => textOf(first.lastMessage) === 'One, ');
    await Promise.all([first.stop(), decided]);

    const messages = (await (await fetch(`${api}/c1`, { headers })).json()) as [];
    const second = chatOn(ai7, { api, headers, id: 'c1', messages });
    const resumed = second.resumeStream();
    await until(() => textOf(second.lastMessage) === 'One, ');
    expect((await fetch(`${api}/c1/stop`, { method: 'POST', headers })).status).toBe(204);
    await resumed;
    expect([paid, second.lastMessage!.metadata]).toEqual([[5], { status: 'stopped' }]);
    expect(await (await fetch(`${api}?limit=1`, { headers })).json()).toMatchObject({ chats: [{ id: 'c1' }] });
  });

  test('refuses a large body, with or without a length, and goes on serving', async () => {
    const api = await serve(name, desk([], { maxBodyBytes: 1000 }).handler);
    const text = JSON.stringify(post('x'.repeat(90_000)));
    for (const body of [text, new Blob([text]).stream(), text])
      expect((await fetch(api, { method: 'POST', headers, body, duplex: 'half' })).status).toBe(413);
    expect((await fetch(api)).status).toBe(401);
  });
});

test("auth gets Node's request, with what middleware has put on it", async () => {
  const { handler } = desk([], { auth: (_, node) => (node as { user?: { userId: string } }).user });
  const node: ChatHandler['node'] = (request, response) =>
    handler.node(Object.assign(request, { user: { userId: 'ann' } }), response);
  expect((await fetch(await serve('node:http', { node } as ChatHandler))).status).toBe(200);
});

test("sends every cookie of prepare's response", async () => {
  const cookies = ['session=; Max-Age=0', 'plan=none'];
  const prepare = () =>
    new Response('Sign in again.', { status: 403, headers: cookies.map((one) => ['set-cookie', one]) });
  const api = await serve('Express', desk([], { prepare }).handler);
  const headers = { user: 'ann', 'content-type': 'application/json' };
  const response = await fetch(api, { method: 'POST', headers, body: JSON.stringify(post('Hi')) });
  expect(response.headers.getSetCookie()).toEqual(cookies);
});
