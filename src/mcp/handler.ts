import type { IncomingMessage, ServerResponse } from 'node:http';
import { checkOptions } from '../core/options';
import { HANDLER_OPTIONS, type McpCaller, type McpHandlerOptions, type McpServerOptions } from './options';
import { nodeSdk, serverSdk } from './sdk';
import { ToolServer } from './tool-server';

/** Answers MCP requests on whatever route it is given. */
export interface McpHandler {
  /** @param body The parsed body, if your framework has read it and keeps it elsewhere than in `request.body`. */
  (request: IncomingMessage, response: ServerResponse, body?: unknown): Promise<void>;
  /** Aborts the calls that are at work, then releases the tool sources, the container and the store. */
  close(): Promise<void>;
}

/** Serves tools over Streamable HTTP inside your own server: `app.all('/mcp', mcpHandler({ toolsets }))`. */
export function mcpHandler<C = unknown>(options: McpHandlerOptions<C>): McpHandler {
  checkOptions('mcpHandler', options, HANDLER_OPTIONS);
  const sdk = serverSdk();
  const { hostHeaderValidation, originValidation, toNodeHandler } = nodeSdk();
  const { allowedHosts = sdk.localhostAllowedHostnames(), allowedOrigins = sdk.localhostAllowedOrigins() } = options;
  const guards = [hostHeaderValidation([...allowedHosts]), originValidation([...allowedOrigins])];
  const tools = new ToolServer(options as McpServerOptions);
  const handler = sdk.createMcpHandler(({ authInfo }) => tools.connect(() => authInfo!.extra as McpCaller));

  const handle = async (request: IncomingMessage, response: ServerResponse, body?: unknown): Promise<void> => {
    if (!guards.every((passes) => passes(request, response))) return;
    const caller = await tools.identify({ headers: request.headers, http: request });
    if ('refusal' in caller) {
      if (caller.status === 401) response.setHeader('www-authenticate', 'Bearer');
      response.writeHead(caller.status, { 'content-type': 'application/json' });
      response.end(JSON.stringify({ jsonrpc: '2.0', id: null, error: caller.refusal }));
      return;
    }
    // `authInfo` is the SDK's one way to carry something from a request to its server.
    const authInfo = { token: '', clientId: '', scopes: [], extra: { ...caller } };
    const forward = toNodeHandler({ fetch: (web, given) => handler.fetch(web, { ...given, authInfo }) });
    // Express passes `next` third, and version 4 sets an empty `body` on a request that no parser has read.
    const parsed = typeof body === 'object' ? body : (request as { body?: unknown }).body;
    await forward(request, response, request.readableEnded ? parsed : undefined);
  };
  const close = async (): Promise<void> => {
    await tools.host.close();
    await handler.close();
  };
  return Object.assign(handle, { close });
}
