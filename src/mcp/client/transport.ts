import type { AuthProvider, Transport } from '@modelcontextprotocol/client';
import { ConfigError, ToolhandError } from '../../core/errors';
import { clientSdk } from '../sdk';
import type { Fetch, HttpHeaders, StdioAddress } from './options';

/** Our JSON-RPC error code for a request whose stream ended without an answer. */
export const ANSWER_LOST = -31_999;
const SECRET_HEADER = /auth|key|token|secret|cookie/i;
/** Shorter words of a header, such as `Bearer`, are not treated as secrets. */
const MIN_SECRET_LENGTH = 8;

/** A server on HTTP, with the credentials of one connection. */
export interface HttpEndpoint {
  readonly url: string | URL;
  readonly headers?: HttpHeaders;
  /** Set for a server that users sign in to. It has no token until they have. */
  readonly oauth?: { readonly accessToken?: string };
  readonly fetch?: Fetch;
  readonly command?: never;
}

export type Endpoint = StdioAddress | HttpEndpoint;

/** What a server said about signing in, in its `WWW-Authenticate` header. */
export interface Challenge {
  readonly resourceMetadataUrl?: URL;
  readonly scope?: string;
  /** The token is valid, and lacks a scope. Refreshing it would not help. */
  readonly needsMoreScope?: boolean;
}

/** The user has no credentials that the server takes, so the request has not run. */
export class NotSignedIn extends ToolhandError {
  constructor(readonly challenge?: Challenge) {
    super('The user is not signed in to the MCP server.');
  }
}

export function createTransport(endpoint: Endpoint): Transport {
  const { StdioClientTransport, StreamableHTTPClientTransport } = clientSdk();
  if (endpoint.command !== undefined) {
    const { command, args = [], env, cwd, stderr } = endpoint;
    return new StdioClientTransport({ command, args: [...args], env: env as Record<string, string>, cwd, stderr });
  }
  const { url, headers, oauth } = endpoint;
  const transport = new StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers },
    fetch: redactingFetch(endpoint),
    authProvider: oauth && bearer(oauth.accessToken),
  });
  return failWhenStreamEnds(transport);
}

/** Refuses a header that HTTP cannot carry. The error from `fetch` would quote its value. */
export function checkHeaders(headers: HttpHeaders = {}): void {
  for (const header of Object.entries(headers)) {
    try {
      new Headers([header]);
    } catch {
      throw new ConfigError(`The header ${JSON.stringify(header[0])} of mcpTools has a character that HTTP forbids.`);
    }
  }
}

/** Removes an endpoint's keys and tokens from text that its server sent. */
export function redact(text: string, { headers = {}, oauth }: Pick<HttpEndpoint, 'headers' | 'oauth'>): string {
  const inHeaders = Object.entries(headers)
    .flatMap(([name, value]) => (SECRET_HEADER.test(name) ? String(value).split(/[\s;]+/) : []))
    .filter((word) => word.length >= MIN_SECRET_LENGTH);
  const secrets = oauth?.accessToken ? [oauth.accessToken, ...inHeaders] : inHeaders;
  return secrets.reduce((rest, secret) => rest.replaceAll(secret, '[redacted]'), text);
}

/** Servers quote the credentials that they refuse, and the SDK copies the body of a failed response into its error. */
function redactingFetch(endpoint: HttpEndpoint): Fetch {
  return async (url, init) => {
    const response = await (endpoint.fetch ?? fetch)(url, init);
    return response.status < 400 ? response : new Response(redact(await response.text(), endpoint), response);
  };
}

function bearer(accessToken: string | undefined): AuthProvider {
  return {
    token: async () => accessToken,
    async onUnauthorized({ response }) {
      const { resourceMetadataUrl, scope } = clientSdk().extractWWWAuthenticateParams(response);
      throw new NotSignedIn({ resourceMetadataUrl, scope });
    },
  };
}

/**
 * The SDK leaves a request waiting forever if its stream ends with no answer, so we answer it with an error. If the
 * real answer did come, the SDK ignores ours.
 */
function failWhenStreamEnds(transport: Transport): Transport {
  const send = transport.send.bind(transport);
  transport.send = (message, options) => {
    if (!('id' in message && 'method' in message && message.method.startsWith('tools/'))) return send(message, options);
    const error = { code: ANSWER_LOST, message: 'The connection ended before the answer.' };
    const onRequestStreamEnd = (): void => transport.onmessage?.({ jsonrpc: '2.0', id: message.id, error });
    return send(message, { ...options, onRequestStreamEnd });
  };
  return transport;
}
