import type { IncomingMessage, ServerResponse } from 'node:http';
import { checkOptions } from '../../core/options';
import { challengeFor, checkAccess, isFromThisMachine, isMetadataRequest, NEEDS_CONTEXT, sendMetadata } from './access';
import { HANDLER_OPTIONS, type McpCaller, type McpHandlerOptions, type McpServerOptions } from './options';
import { nodeSdk, serverSdk } from '../sdk';
import { type Denial, ToolServer, unauthorized } from './tool-server';

/** Answers MCP requests on whatever route it is given. */
export interface McpHandler {
  /** @param body The parsed body, if your framework has read it and keeps it elsewhere than in `request.body`. */
  (request: IncomingMessage, response: ServerResponse, body?: unknown): Promise<void>;
  /** Aborts the calls in progress, then releases the tool sources, the container and the store. */
  close(): Promise<void>;
}

/** Serves tools over Streamable HTTP inside your own server: `app.all('/mcp', mcpHandler({ toolsets, context }))`. */
export function mcpHandler<C = unknown>(options: McpHandlerOptions<C>): McpHandler {
  checkOptions('mcpHandler', options, HANDLER_OPTIONS);
  checkAccess(options as McpHandlerOptions);
  const sdk = serverSdk();
  const { hostHeaderValidation, originValidation, toNodeHandler } = nodeSdk();
  const { allowedHosts = sdk.localhostAllowedHostnames(), allowedOrigins = sdk.localhostAllowedOrigins() } = options;
  const guards = [hostHeaderValidation([...allowedHosts]), originValidation([...allowedOrigins])];
  const tools = new ToolServer(options as McpServerOptions);
  const handler = sdk.createMcpHandler(({ authInfo }) => tools.connect(() => authInfo!.extra as McpCaller));

  const handle = async (request: IncomingMessage, response: ServerResponse, body?: unknown): Promise<void> => {
    if (!guards.every((passes) => passes(request, response))) return;
    if (isMetadataRequest(request, options.issuer))
      return sendMetadata(request, response, options as McpHandlerOptions);
    const caller =
      options.context || isFromThisMachine(request)
        ? await tools.identify({ headers: request.headers, http: request })
        : unauthorized(NEEDS_CONTEXT);
    if ('error' in caller) return refuse(response, caller, challengeFor(request, options.issuer));
    // `authInfo` is the only way that the SDK has to pass the caller from a request to the server that handles it.
    const authInfo = { token: '', clientId: '', scopes: [], extra: { ...caller } };
    const forward = toNodeHandler({ fetch: (web, given) => handler.fetch(web, { ...given, authInfo }) });
    // Express passes `next` as the third argument. Express 4 also sets an empty `body` when no parser has read the request.
    const parsed = typeof body === 'object' ? body : (request as { body?: unknown }).body;
    await forward(request, response, request.readableEnded ? parsed : undefined);
  };
  const close = async (): Promise<void> => {
    await tools.host.close();
    await handler.close();
  };
  return Object.assign(handle, { close });
}

function refuse(response: ServerResponse, { status, error }: Denial, challenge: string): void {
  if (status === 401) response.setHeader('www-authenticate', challenge);
  response.writeHead(status, { 'content-type': 'application/json' });
  response.end(JSON.stringify({ jsonrpc: '2.0', id: null, error }));
}
