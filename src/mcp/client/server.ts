import type { RunContext, ToolContext } from '../../tool/context';
import type { Question } from '../../tool/question';
import { Connection, labelOf } from './connection';
import { OAuth } from './oauth/oauth';
import type { HttpAddress, HttpHeaders, McpToolsOptions } from './options';
import { ConnectionPool } from './pool';
import { type Challenge, checkHeaders, type Endpoint, NotSignedIn } from './transport';

const MAX_CONNECTIONS = 100;

/** A remote server, with the connections of all the app's users. */
export interface RemoteServer {
  /** Whether each user has credentials of their own, and so may see other tools. */
  readonly isPerUser: boolean;
  readonly oauth?: OAuth;
  /** Runs `work` on the caller's connection. Rejects with `NotSignedIn` if they have no valid credentials. */
  use<T>(ctx: RunContext | undefined, work: (connection: Connection) => Promise<T>): Promise<T>;
  /** Makes the question that holds a link to sign in. Present with `oauth`. */
  askToSignIn?(ctx: ToolContext, challenge?: Challenge): Promise<Question>;
  close(): Promise<void>;
}

export function remoteServer(options: McpToolsOptions): RemoteServer {
  const warned = new Set<string>();
  const warnOnce = (toolName: unknown): void => {
    const name = JSON.stringify(String(toolName).slice(0, 128));
    if (!warned.has(name))
      process.emitWarning(`The tool ${name} of ${labelOf(options)} is malformed, and was left out.`);
    warned.add(name);
  };
  const connect = (endpoint: Endpoint): Connection => new Connection(endpoint, warnOnce);
  if (options.command !== undefined) return sharedServer(connect(options));

  const { url, fetch, headers, oauth } = options;
  if (typeof headers === 'function') return perUserServer(options, connect);
  checkHeaders(headers);
  return oauth ? perUserServer(options, connect) : sharedServer(connect({ url, fetch, headers }));
}

function sharedServer(connection: Connection): RemoteServer {
  return { isPerUser: false, use: (_ctx, work) => work(connection), close: () => connection.close() };
}

function perUserServer(address: HttpAddress, connect: (endpoint: Endpoint) => Connection): RemoteServer {
  const { url, fetch, maxConnections = MAX_CONNECTIONS } = address;
  const pool = new ConnectionPool(maxConnections, connect);
  const oauth = address.oauth && new OAuth(new URL(url), address.oauth, fetch);

  const use: RemoteServer['use'] = async (ctx, work) => {
    if (!ctx) throw new NotSignedIn();
    const headers = await headersFor(address, ctx);
    if (!oauth) return pool.use(ctx, { url, fetch, headers }, work);
    return oauth.withToken(ctx, (accessToken) => pool.use(ctx, { url, fetch, headers, oauth: { accessToken } }, work));
  };

  /** Sends a request in order to be refused. The server's 401 says where to sign in, and for which scopes. */
  const challengeFor = async (ctx: RunContext): Promise<Challenge | undefined> => {
    const endpoint = { url, fetch, headers: await headersFor(address, ctx), oauth: await oauth!.storedToken(ctx) };
    try {
      await pool.use(ctx, endpoint, (connection) => connection.list());
      return undefined;
    } catch (error) {
      if (error instanceof NotSignedIn) return error.challenge;
      throw error;
    }
  };

  return {
    isPerUser: true,
    oauth,
    use,
    askToSignIn: oauth && (async (ctx, challenge) => oauth.ask(ctx, challenge ?? (await challengeFor(ctx)))),
    close: () => pool.close(),
  };
}

async function headersFor({ headers }: HttpAddress, ctx: RunContext): Promise<HttpHeaders | undefined> {
  if (typeof headers !== 'function') return headers;
  const given = (await headers(ctx)) || {};
  const entries = Symbol.iterator in given ? [...(given as unknown as Headers)] : Object.entries(given);
  const own = Object.fromEntries(entries.filter(([, value]) => value)) as HttpHeaders;
  if (!Object.keys(own).length) throw new NotSignedIn();
  checkHeaders(own);
  return own;
}
