import { EventEmitter, once } from 'node:events';
import { type AddressInfo, isIPv6 } from 'node:net';
import type { Writable } from 'node:stream';
import { ConfigError, messageOf } from '../../core/errors';
import { checkOptions } from '../../core/options';
import { checkAccess, isMetadataRequest } from './access';
import { mcpHandler } from './handler';
import { HANDLER_OPTIONS, type McpHandlerOptions, type McpServerOptions, type ServeMcpOptions } from './options';
import { serverSdk } from '../sdk';
import { ToolServer } from './tool-server';

/** A running MCP server. */
export interface McpServer extends AsyncDisposable {
  /** Where it listens. Absent over stdio. */
  readonly url: string | undefined;
  /** Resolves once it has released everything: after `close`, or over stdio after the client has hung up. */
  readonly closed: Promise<void>;
  /** Aborts the calls in progress, then releases the tool sources, the container and the store. */
  close(): Promise<void>;
}

interface Listening {
  readonly url?: string;
  release(): Promise<void>;
}

/** Serves tools to MCP clients: over stdio, or with a `port` over Streamable HTTP. */
export async function serveMcp<C = unknown>(options: ServeMcpOptions<C>): Promise<McpServer> {
  checkOptions('serveMcp', options, [...HANDLER_OPTIONS, 'port', 'host']);
  let stop!: () => void;
  const stopped = new Promise<void>((resolve) => (stop = resolve));
  const { url, release } =
    options.port === undefined ? overStdio(options as McpServerOptions, stop) : await overHttp(options);
  const closed = stopped.then(release);
  const close = (): Promise<void> => {
    stop();
    return closed;
  };
  return { url, closed, close, [Symbol.asyncDispose]: close };
}

function overStdio(options: McpServerOptions, onHangUp: () => void): Listening {
  const { serveStdio, StdioServerTransport } = serverSdk();
  const tools = new ToolServer(options);
  const { stdin, stdout, stderr } = process;
  // Stdout belongs to the protocol. Whatever else is written to it, by `console.log` or otherwise, goes to stderr.
  const { write } = stdout;
  const wire = Object.assign(new EventEmitter(), { write: write.bind(stdout) });
  stdout.write = stderr.write.bind(stderr);
  stdout.on('error', onHangUp).on('drain', () => wire.emit('drain'));

  // The transport needs only `write` and events. It adds a `drain` listener for each queued answer, so there is no limit.
  const transport = new StdioServerTransport(stdin, wire.setMaxListeners(0) as Writable);
  const connection = serveStdio(() => tools.connect(() => tools.identify({ headers: {} })), { transport });
  const { onclose } = transport;
  transport.onclose = () => {
    onclose?.();
    onHangUp();
  };
  return {
    async release() {
      await tools.host.close();
      await connection.close();
      stdout.write = write;
    },
  };
}

async function overHttp<C>({ port, host = '127.0.0.1', ...options }: ServeMcpOptions<C>): Promise<Listening> {
  checkAccess(options as McpHandlerOptions, host);
  const handler = mcpHandler(options);
  const server = (require('node:http') as typeof import('node:http')).createServer((request, response) => {
    const isOurs = /^\/mcp\/?(\?|$)/.test(request.url!) || isMetadataRequest(request, options.issuer);
    if (isOurs) void handler(request, response);
    else response.writeHead(404).end('MCP is served at /mcp.');
  });
  try {
    await once(server.listen({ port, host }), 'listening');
  } catch (cause) {
    await handler.close();
    throw new ConfigError(`The MCP server cannot listen (${messageOf(cause)}). Choose another port.`, { cause });
  }
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}/mcp`,
    async release() {
      const closed = once(server.close(), 'close');
      await handler.close();
      server.closeAllConnections();
      await closed;
    },
  };
}
