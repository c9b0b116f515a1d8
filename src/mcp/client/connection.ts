import type { CallToolResult, Client, JSONRPCMessage, ProgressCallback, Tool } from '@modelcontextprotocol/client';
import { ConfigError, messageOf, UnreachableError } from '../../core/errors';
import { LONGEST_TIMER_MS } from '../../core/timers';
import { clientSdk } from '../sdk';
import { repairList } from './schema';
import { createTransport, type Endpoint, type HttpEndpoint, NotSignedIn, redact } from './transport';

const MAX_PAGES = 1000;
/** How long a list of tools is reused, since not every server says when its tools change. */
const LIST_LIFETIME_MS = 60_000;
/** The SDK cannot turn its own timeout off, so it gets the longest. A call is ended by its signal instead. */
const NO_TIMEOUT_MS = LONGEST_TIMER_MS;
/** How long `close` waits for a slow server. */
const CLOSE_GRACE_MS = 2000;

/** What a server offers on one connection. */
export interface Listing {
  readonly tools: readonly Tool[];
  readonly instructions: string | undefined;
}

/** Names a server in errors. It leaves out arguments and a URL's path, which often hold keys. */
export function labelOf({ command, url }: Pick<Endpoint, 'command' | 'url'>): string {
  return `the MCP server ${command ?? new URL(url!).host}`;
}

/** A connection to one server with one set of credentials. It opens on first use, and again after it was lost. */
export class Connection {
  private client?: Promise<Client>;
  private listed?: { readonly at: number; readonly listing: Promise<Listing> };
  /** Lets `close` abort connecting and listing, which have no signal from a caller. */
  private closing = new AbortController();
  private readonly pending = new Set<Promise<unknown>>();

  /** @param onMalformed Called for each listed tool that had to be left out. */
  constructor(
    private readonly endpoint: Endpoint,
    private readonly onMalformed: (toolName: unknown) => void,
  ) {}

  /** Gives the same object until the server's tools may have changed. */
  list(): Promise<Listing> {
    if (this.listed && Date.now() - this.listed.at < LIST_LIFETIME_MS) return this.listed.listing;
    const listing = this.listAfresh();
    listing.catch(() => (this.listed = undefined));
    this.listed = { at: Date.now(), listing };
    return listing;
  }

  /** Asks the server, and leaves alone the cached list, which other runs may be using. */
  listAfresh(): Promise<Listing> {
    const { signal } = this.closing;
    return this.request(async (client) => {
      const { tools } = await client.listTools(undefined, { cacheMode: 'bypass', signal });
      const instructions = client.getInstructions();
      return { tools, instructions: instructions && redact(instructions, this.endpoint as HttpEndpoint) };
    }).catch((error: unknown) => {
      throw this.notReached(error);
    });
  }

  /** If this rejects with `UnreachableError` or `NotSignedIn`, the tool has not run. */
  call(
    { name, inputSchema }: Tool,
    args: Record<string, unknown>,
    signal: AbortSignal,
    onprogress: ProgressCallback,
  ): Promise<CallToolResult> {
    // The output schema is left out. With it, the SDK would discard a result that does not fit, although the tool ran.
    const options = { signal, onprogress, timeout: NO_TIMEOUT_MS, toolDefinition: { name, inputSchema } };
    return this.request((client) => client.callTool({ name, arguments: args }, options)).catch((error: unknown) => {
      throw this.asNotSignedIn(error) ?? error;
    });
  }

  /** Lets pending calls finish first, since another runner may be using the same connection. */
  async close(): Promise<void> {
    const { client: opening, closing } = this;
    this.forget(opening);
    this.closing = new AbortController();
    const abortTimer = setTimeout(() => closing.abort(), CLOSE_GRACE_MS);
    await Promise.allSettled(this.pending);
    clearTimeout(abortTimer);

    const client = await opening?.catch(() => undefined);
    const transport = client?.transport as { terminateSession?(): Promise<void> } | undefined;
    // If the server is slow to end its session, closing the client cuts that request off.
    const closeTimer = setTimeout(() => void client?.close(), CLOSE_GRACE_MS);
    await transport?.terminateSession?.().catch(() => {});
    clearTimeout(closeTimer);
    await client?.close();
  }

  private request<T>(send: (client: Client) => Promise<T>): Promise<T> {
    const result = this.attempt(send, true).finally(() => this.pending.delete(result));
    this.pending.add(result);
    return result;
  }

  private async attempt<T>(send: (client: Client) => Promise<T>, mayRetry: boolean): Promise<T> {
    const opening = (this.client ??= this.connect());
    const client = await opening;
    const inSession = client.transport?.sessionId !== undefined;
    try {
      return await send(client);
    } catch (error) {
      // A server that has forgotten our session has run nothing. It should answer 404, and many answer 400.
      const expired = inSession && error instanceof clientSdk().SdkHttpError && [400, 404].includes(error.status);
      if (!expired || !mayRetry) throw error;
      this.forget(opening);
      void Promise.allSettled(this.pending).then(() => client.close());
      return this.attempt(send, false);
    }
  }

  private connect(): Promise<Client> {
    const { UnsupportedProtocolVersionError } = clientSdk();
    // To probe for the newest revision, the SDK starts a child process twice. So a child gets the older handshake first.
    const opening: Promise<Client> = this.open(this.endpoint.url ? 'auto' : 'legacy')
      .catch((error: unknown) =>
        error instanceof UnsupportedProtocolVersionError ? this.open('auto') : Promise.reject(error),
      )
      .then(
        (client) => Object.assign(client, { onclose: () => this.forget(opening) }),
        (error: unknown) => {
          this.forget(opening);
          throw this.notReached(error);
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
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: () => (this.listed = undefined) } },
      },
    );
    const transport = createTransport(this.endpoint);
    const { signal } = this.closing;
    const giveUp = (): void => void transport.close();
    signal.addEventListener('abort', giveUp);
    await client.connect(transport).finally(() => signal.removeEventListener('abort', giveUp));
    const { onmessage } = transport;
    transport.onmessage = (message, extra) => {
      repairList(message, this.onMalformed);
      onmessage?.(this.withoutSecrets(message), extra);
    };
    return client;
  }

  /** Redacts credentials from errors. With OAuth it redacts every message, so that no token can reach the model. */
  private withoutSecrets(message: JSONRPCMessage): JSONRPCMessage {
    const { headers, oauth } = this.endpoint as HttpEndpoint;
    const isError = 'error' in message || ('result' in message && message.result.isError === true);
    if (!isError && !oauth) return message;
    const redactText = (_key: string, value: unknown): unknown =>
      typeof value === 'string' ? redact(value, { headers, oauth }) : value;
    return JSON.parse(JSON.stringify(message, redactText)) as JSONRPCMessage;
  }

  /** Makes the next request connect again, unless a newer client has replaced this one already. */
  private forget(opening: Promise<Client> | undefined): void {
    if (this.client !== opening) return;
    this.client = undefined;
    this.listed = undefined;
  }

  private asNotSignedIn(error: unknown): NotSignedIn | undefined {
    if (error instanceof NotSignedIn) return error;
    if (!('oauth' in this.endpoint && this.endpoint.oauth && error instanceof clientSdk().InsufficientScopeError)) {
      return undefined;
    }
    const { requiredScope: scope, resourceMetadataUrl } = error;
    return new NotSignedIn({ scope, resourceMetadataUrl, needsMoreScope: true });
  }

  /** What to throw when connecting or listing has failed. */
  private notReached(cause: unknown): Error {
    if (cause instanceof ConfigError) return cause;
    const check = this.endpoint.url ? 'its url and headers' : 'its command, and what it wrote to stderr';
    const message = `Cannot reach ${labelOf(this.endpoint)} (${messageOf(cause).slice(0, 300)}). Check ${check}.`;
    return this.asNotSignedIn(cause) ?? new UnreachableError(message, { cause });
  }
}
