import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { NodeStreamableHTTPServerTransport } from '@modelcontextprotocol/node';
import { McpServer } from '@modelcontextprotocol/server';
import { mcpTools } from 'toolhand/mcp';
import { toolContext } from 'toolhand/testing';
import { hold } from './support';

/** A server of the 2025 kind, which keeps sessions. */
async function start() {
  const sessions = new Map<string, NodeStreamableHTTPServerTransport>();
  let count = 0;
  const open = async () => {
    const transport: NodeStreamableHTTPServerTransport = new NodeStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
      onsessionclosed: (id) => void sessions.delete(id),
    });
    const server = new McpServer({ name: 'sessions', version: '1' });
    server.registerTool('count', {}, () => ({ content: [{ type: 'text', text: String(++count) }] }));
    server.registerTool(
      'drop',
      {},
      () => new Promise(() => (count++, setTimeout(() => http.closeAllConnections(), 50))),
    );
    await server.connect(transport);
    return transport;
  };
  const http = createServer(async (request, response) => {
    const id = request.headers['mcp-session-id'] as string | undefined;
    const transport = id ? sessions.get(id) : await open();
    if (transport) await transport.handleRequest(request, response);
    else response.writeHead(404).end();
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');
  hold({ close: async () => http.close().closeAllConnections() });
  const url = `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
  const source = hold(mcpTools({ url, timeoutMs: 5000 }));
  const [counter, drop] = await source.listTools();
  return { sessions, source, counter: counter!, drop: drop! };
}

it('opens one new session when the server has forgotten the old, and ends it on close', async () => {
  const { sessions, source, counter } = await start();
  sessions.clear();
  expect((await Promise.all([counter.invoke('{}'), counter.invoke('{}')])).sort()).toEqual(['1', '2']);
  expect(sessions.size).toBe(1);
  await source.close();
  expect(sessions.size).toBe(0);
});

it('says at once that the outcome is unknown when the link breaks during a call, and does not repeat it', async () => {
  const { counter, drop } = await start();
  expect(await drop.invoke('{}', toolContext(undefined, { onError() {} }))).toContain('The tool was interrupted');
  expect(await counter.invoke('{}')).toBe('2');
});
