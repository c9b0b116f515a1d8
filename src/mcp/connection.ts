import type { CallToolResult, Client, ProgressCallback, Tool, Transport } from '@modelcontextprotocol/client';
import { ConfigError, messageOf } from '../core/errors';
import type { McpAddress } from './options';
import { mendList } from './remote-schema';
import { clientSdk } from './sdk';

const MAX_PAGES = 1000;
/** The SDK has no way to turn its own timeout off. A call is ended by its signal. */
const NEVER_MS = 2 ** 31 - 1;
const FAREWELL_MS = 2000;
/** The code of the error that stands in for an answer whose stream broke. */
export const ANSWER_LOST = -31_999;

/** A link to one server. It opens on use, and opens again after it was lost or closed. */
export class Connection {
  /** Holds neither arguments nor a URL's path, where keys are often found. */
  readonly label: string;
  /** What the server said of itself when it was last reached. */
  instructions?: string;
  private readonly dropped = new Set<string>();
  private current?: Promise<Client>;
  /** Cuts off connecting and listing, which have no caller's signal. */
  private patience = new AbortController();
  private readonly pending = new Set<Promise<unknown>>();

  /** @param onStale Called when the server's tools may have changed. */
  constructor(
    private readonly address: McpAddress,
    private readonly onStale: () => void,
  ) {
    const { command, url } = address;
    if (!command === !url) throw new ConfigError('mcpTools needs either a command or a url.');
    if (url && !(/^https?:/i.test(String(url)) && URL.canParse(String(url)))) {
      throw new ConfigError('The url of mcpTools must be a whole http:// or https:// address.');
    }
    const { host, username, password } = url ? new URL(url) : ({} as Partial<URL>);
    if (username || password) throw new ConfigError('The url of mcpTools holds credentials. Pass them in headers.');
    this.label = `the MCP server ${command ?? host}`;
  }

  async list(): Promise<Tool[]> {
    const { signal } = this.patience;
    try {
      return (await this.use((client) => client.listTools(undefined, { cacheMode: 'bypass', signal }))).tools;
    } catch (error) {
      throw error instanceof ConfigError ? error : this.unreachable(error);
    }
  }

  /** Rejects with a `ConfigError` only if nothing was sent. */
  call(
    { name, inputSchema }: Tool,
    args: Record<string, unknown>,
    signal: AbortSignal,
    onprogress: ProgressCallback,
  ): Promise<CallToolResult> {
    // Given the output schema, the SDK would throw away a result that does not fit it, although the tool has run.
    const options = { signal, onprogress, timeout: NEVER_MS, toolDefinition: { name, inputSchema } };
    return this.use((client) => client.callTool({ name, arguments: args }, options));
  }

  /** Lets pending calls end first, since they may be another runner's. */
  async close(): Promise<void> {
    const { current, patience } = this;
    this.forget(current);
    this.patience = new AbortController();
    const grace = setTimeout(() => patience.abort(), FAREWELL_MS);
    await Promise.allSettled(this.pending);
    clearTimeout(grace);
    const client = await current?.catch(() => undefined);
    const transport = client?.transport as { terminateSession?(): Promise<void> } | undefined;
    // Closing cuts the request off, if the server is slow to end its session.
    const timer = setTimeout(() => void client?.close(), FAREWELL_MS);
    await transport?.terminateSession?.().catch(() => {});
    clearTimeout(timer);
    await client?.close();
  }

  private use<T>(work: (client: Client) => Promise<T>): Promise<T> {
    const result = this.attempt(work, true).finally(() => this.pending.delete(result));
    this.pending.add(result);
    return result;
  }

  private async attempt<T>(work: (client: Client) => Promise<T>, mayRetry: boolean): Promise<T> {
    const opening = (this.current ??= this.connect());
    const client = await opening;
    const inSession = client.transport?.sessionId !== undefined;
    try {
      return await work(client);
    } catch (error) {
      // A server that has forgotten our session has run nothing. It should say 404, and many say 400.
      const expired = inSession && error instanceof clientSdk().SdkHttpError && [400, 404].includes(error.status);
      if (!expired || !mayRetry) throw error;
      this.forget(opening);
      void Promise.allSettled(this.pending).then(() => client.close());
      return this.attempt(work, false);
    }
  }

  private connect(): Promise<Client> {
    const { UnsupportedProtocolVersionError } = clientSdk();
    // To probe for the newest revision the SDK starts a child twice, so a child is offered the older handshake first.
    const opening: Promise<Client> = this.open(this.address.url ? 'auto' : 'legacy')
      .catch((error: unknown) =>
        error instanceof UnsupportedProtocolVersionError ? this.open('auto') : Promise.reject(error),
      )
      .then(
        (client) => Object.assign(client, { onclose: () => this.forget(opening) }),
        (error: unknown) => {
          this.forget(opening);
          throw this.unreachable(error);
        },
      );
    return opening;
  }

  private async open(mode: 'auto' | 'legacy'): Promise<Client> {
    const client = new (clientSdk().Client)(
      { name: 'toolhand', version: '1' },
      {
        versionNegotiation: { mode },
        listMaxPages: MAX_PAGES,
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: this.onStale } },
      },
    );
    const transport = transportTo(this.address);
    const { signal } = this.patience;
    const giveUp = (): void => void transport.close();
    signal.addEventListener('abort', giveUp);
    await client.connect(transport).finally(() => signal.removeEventListener('abort', giveUp));
    const { onmessage } = transport;
    transport.onmessage = (message, extra) => {
      mendList(message, (name) => this.warnOf(String(name).slice(0, 128)));
      onmessage?.(message, extra);
    };
    this.instructions = client.getInstructions();
    return client;
  }

  private warnOf(name: string): void {
    if (this.dropped.has(name)) return;
    this.dropped.add(name);
    process.emitWarning(`The tool ${JSON.stringify(name)} of ${this.label} is malformed, and was left out.`);
  }

  private forget(opening: Promise<Client> | undefined): void {
    if (this.current !== opening) return;
    this.current = undefined;
    this.onStale();
  }

  private unreachable(cause: unknown): ConfigError {
    const check = this.address.url ? 'its url and headers' : 'its command, and what it wrote to stderr';
    return new ConfigError(`Cannot reach ${this.label} (${messageOf(cause).slice(0, 300)}). Check ${check}.`, {
      cause,
    });
  }
}

function transportTo(address: McpAddress): Transport {
  const { StdioClientTransport, StreamableHTTPClientTransport } = clientSdk();
  if (address.command === undefined) {
    const { url, headers, fetch } = address;
    return failingFast(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers }, fetch }));
  }
  const { command, args = [], env, cwd, stderr } = address;
  return new StdioClientTransport({ command, args: [...args], env: env as Record<string, string>, cwd, stderr });
}

/** The SDK leaves a request waiting when its stream ends for good. It ignores this second answer if there was a first. */
function failingFast(transport: Transport): Transport {
  const send = transport.send.bind(transport);
  transport.send = (message, options) => {
    if (!('id' in message && 'method' in message && message.method.startsWith('tools/'))) return send(message, options);
    const error = { code: ANSWER_LOST, message: 'The connection ended before the answer.' };
    const onRequestStreamEnd = (): void => transport.onmessage?.({ jsonrpc: '2.0', id: message.id, error });
    return send(message, { ...options, onRequestStreamEnd });
  };
  return transport;
}
