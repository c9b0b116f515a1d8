import { ConfigError } from '../../core/errors';
import { checkOptions } from '../../core/options';
import type { Awaitable, JsonSchema } from '../../core/types';
import type { RunContext } from '../../tool/context';
import { SELECTION_OPTIONS, type ToolSelection } from '../../tool/selection';

export type Fetch = (url: string | URL, init?: RequestInit) => Promise<Response>;
export type HttpHeaders = Readonly<Record<string, string>>;

/** A server that runs as a child process. */
export interface StdioAddress {
  readonly command: string;
  readonly args?: readonly string[];
  /** The child inherits only `PATH`, `HOME` and the like from this process. Name any other variable here. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly cwd?: string;
  /** Default `'inherit'`. */
  readonly stderr?: 'inherit' | 'ignore';
  readonly url?: never;
}

/** A server on Streamable HTTP. */
export interface HttpAddress {
  readonly url: string | URL;
  /**
   * Fixed headers, with which all users share one connection, or a function that gives each user's own. A user for whom
   * it gives none does not get the server's tools.
   */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- The agents that will list the server are not known.
  readonly headers?: HttpHeaders | ((ctx: RunContext<any>) => Awaitable<Partial<HttpHeaders> | null | undefined>);
  /** Has each user sign in to the server with their own account. */
  readonly oauth?: McpOAuthOptions;
  /** How many of the users' connections stay open between calls. Default 100. */
  readonly maxConnections?: number;
  /** Replaces the global `fetch`, for example to use a proxy. */
  readonly fetch?: Fetch;
  readonly command?: never;
}

export interface McpOAuthOptions {
  /** The route of your app that calls `callback`. */
  readonly redirectUrl: string | URL;
  /** Encrypts the stored tokens. At least 32 random characters, and the same on every replica. */
  readonly secret: string;
  /** Your app's id at the authorisation server. Without it, the app registers itself there. */
  readonly clientId?: string;
  readonly clientSecret?: string;
  /** Scopes, separated by spaces. By default those that the server asks for. */
  readonly scope?: string;
}

/** A tool as its server describes it. Nothing checks that the description is true. */
export interface RemoteTool {
  readonly name: string;
  readonly description?: string;
  readonly inputSchema: JsonSchema;
  readonly annotations?: {
    readonly readOnlyHint?: boolean;
    readonly idempotentHint?: boolean;
    readonly destructiveHint?: boolean;
    readonly openWorldHint?: boolean;
  };
}

export interface RemoteToolOptions extends ToolSelection<RemoteTool> {
  /** With `false`, the server's own instructions are not added to the agent's. */
  readonly instructions?: boolean;
}

export type McpToolsOptions = (StdioAddress | HttpAddress) & RemoteToolOptions;

const MIN_SECRET_LENGTH = 32;

export function checkClientOptions(options: McpToolsOptions): void {
  const ofAddress = options.url ? ['headers', 'oauth', 'maxConnections', 'fetch'] : ['args', 'env', 'cwd', 'stderr'];
  checkOptions('mcpTools', options, ['command', 'url', 'instructions', ...SELECTION_OPTIONS, ...ofAddress]);
  if (!options.command === !options.url) throw new ConfigError('mcpTools needs either a command or a url.');
  if (!options.url) return;

  const { url, oauth, maxConnections = 1 } = options;
  if (!isHttpUrl(url)) throw new ConfigError('The url of mcpTools must be a whole http:// or https:// address.');
  const { username, password } = new URL(url);
  if (username || password) throw new ConfigError('The url of mcpTools holds credentials. Pass them in headers.');
  if (!(maxConnections >= 1)) throw new ConfigError('maxConnections of mcpTools must be at least 1.');
  if (oauth === undefined) return;

  checkOptions('oauth', oauth, ['redirectUrl', 'secret', 'clientId', 'clientSecret', 'scope']);
  if (!isHttpUrl(oauth.redirectUrl)) {
    throw new ConfigError('oauth.redirectUrl must be the whole address of the route that calls callback.');
  }
  if (typeof oauth.secret !== 'string' || oauth.secret.length < MIN_SECRET_LENGTH) {
    throw new ConfigError('oauth.secret must be at least 32 characters. Make one with: openssl rand -base64 32');
  }
  if (oauth.clientSecret && !oauth.clientId) throw new ConfigError('oauth.clientSecret needs oauth.clientId.');
}

export function isHttpUrl(url: unknown): boolean {
  return /^https?:/i.test(String(url)) && URL.canParse(String(url));
}
