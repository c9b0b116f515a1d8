import type { IncomingMessage, ServerResponse } from 'node:http';
import { ConfigError } from '../../core/errors';
import type { McpHandlerOptions } from './options';

/* A server without `context` answers only local requests. One with an `issuer` tells clients where to sign in. */

const LOOPBACK = /^(?:localhost|(?:::ffff:)?127(?:\.\d+){3}|::1|\[::1\])$/i;
const PROXY_HEADER = /^(?:forwarded|via|x-forwarded-.*|x-real-ip)$/;
const METADATA_PATH = '/.well-known/oauth-protected-resource';

export const NEEDS_CONTEXT =
  'An MCP server that is reached from beyond localhost needs context, which says who is calling. To let everyone in, pass context: () => ({}).';

/** Refuses options that would open the tools to other machines or web pages with no check of who is calling. */
export function checkAccess(options: McpHandlerOptions, boundHost = 'localhost'): void {
  const { context, issuer, allowedHosts = [], allowedOrigins = [] } = options;
  if (issuer !== undefined && !/^https?:\/\/./.test(issuer)) {
    throw new ConfigError('The issuer of an MCP server must be the address of an authorisation server.');
  }
  if (context) return;
  if (issuer) throw new ConfigError('An MCP server that has an issuer needs context, to check the tokens.');
  const exposed = [boundHost, ...allowedHosts, ...allowedOrigins].find((name) => !LOOPBACK.test(name));
  if (exposed !== undefined) throw new ConfigError(`${JSON.stringify(exposed)} is not localhost. ${NEEDS_CONTEXT}`);
}

/** Judged by the socket. The `Host` header proves nothing, because the caller chooses it. */
export function isFromThisMachine({ socket, headers, httpVersion }: IncomingMessage): boolean {
  // A Unix socket has no address.
  const isLocal = socket.remoteAddress === undefined ? !socket.destroyed : LOOPBACK.test(socket.remoteAddress);
  // By default nginx adds no header, but it forwards with HTTP/1.0, which no MCP client uses.
  const isProxied = httpVersion === '1.0' || Object.keys(headers).some((name) => PROXY_HEADER.test(name));
  return isLocal && !isProxied;
}

/** The `WWW-Authenticate` header of a 401 response. */
export function challengeFor(request: IncomingMessage, issuer: string | undefined): string {
  if (!issuer) return 'Bearer';
  const { origin, pathname } = publicUrlOf(request);
  return `Bearer resource_metadata="${origin}${METADATA_PATH}${pathname === '/' ? '' : pathname}"`;
}

export function isMetadataRequest(request: IncomingMessage, issuer: string | undefined): boolean {
  return issuer !== undefined && request.method === 'GET' && pathOf(request).startsWith(METADATA_PATH);
}

/** Sends the protected-resource metadata of RFC 9728. The rest of the request's path is the path of the resource. */
export function sendMetadata(
  request: IncomingMessage,
  response: ServerResponse,
  { issuer, scopes, name }: McpHandlerOptions,
): void {
  const { origin, pathname } = publicUrlOf(request);
  const metadata = {
    resource: origin + pathname.slice(METADATA_PATH.length),
    authorization_servers: [issuer],
    scopes_supported: scopes,
    bearer_methods_supported: ['header'],
    resource_name: name,
  };
  response.writeHead(200, { 'content-type': 'application/json', 'access-control-allow-origin': '*' });
  response.end(JSON.stringify(metadata));
}

/** The address that the client used. Its host has been checked, and OAuth requires https anywhere but on localhost. */
function publicUrlOf(request: IncomingMessage): URL {
  const { hostname } = new URL(`http://${request.headers.host}`);
  const isPlain = LOOPBACK.test(hostname) && !('encrypted' in request.socket);
  const url = new URL(`${isPlain ? 'http' : 'https'}://${request.headers.host}`);
  url.pathname = pathOf(request);
  return url;
}

/** Express removes the path that a router is mounted at from `url`, and keeps the whole in `originalUrl`. */
function pathOf(request: IncomingMessage & { originalUrl?: string }): string {
  return (request.originalUrl ?? request.url!).split('?')[0]!;
}
