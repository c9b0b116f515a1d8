import { loadPeer } from '../core/peers';

/* The official SDK's packages. Each loads on first use, so an app installs only those that it needs. */

type ServerSdk = typeof import('@modelcontextprotocol/server') & typeof import('@modelcontextprotocol/server/stdio');
type ClientSdk = typeof import('@modelcontextprotocol/client') & typeof import('@modelcontextprotocol/client/stdio');

let server: ServerSdk | undefined;
let client: ClientSdk | undefined;

export function serverSdk(): ServerSdk {
  return (server ??= loadPeer('@modelcontextprotocol/server', 'An MCP server', () => ({
    ...require('@modelcontextprotocol/server'),
    ...require('@modelcontextprotocol/server/stdio'),
  })));
}

export function nodeSdk(): typeof import('@modelcontextprotocol/node') {
  return loadPeer('@modelcontextprotocol/node', 'MCP over HTTP', () => require('@modelcontextprotocol/node'));
}

export function clientSdk(): ClientSdk {
  return (client ??= loadPeer('@modelcontextprotocol/client', 'An MCP client', () => ({
    ...require('@modelcontextprotocol/client'),
    ...require('@modelcontextprotocol/client/stdio'),
  })));
}
