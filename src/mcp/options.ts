import type { WaitTerms } from '../core/events';
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import type { Awaitable } from '../core/types';
import type { RunnerOptions } from '../run/options';
import type { RunContext } from '../tool/context';
import type { FunctionTool } from '../tool/function-tool';

/** What a `context` function can judge a caller by. */
export interface McpRequest {
  /** Empty over stdio. */
  readonly headers: IncomingHttpHeaders;
  /** The request itself, with whatever your middleware put on it. Absent over stdio. */
  readonly http?: IncomingMessage;
}

/** A caller that is let in. */
export interface McpCaller<C = unknown> {
  /** What tools find in `ctx.context`. */
  readonly context?: C;
  /** Whose `user:` data they see. */
  readonly userId?: string;
  /** As for `runner.tenant`: their `user:` and `app:` data is this tenant's. */
  readonly tenantId?: string;
}

export interface McpServerOptions<C = unknown> extends Pick<
  RunnerOptions,
  'providers' | 'container' | 'store' | 'onError'
> {
  /** Classes, instances and tool sources, as an agent takes them. */
  readonly toolsets?: readonly object[];
  readonly tools?: readonly FunctionTool<NoInfer<C>>[];
  /** What the server calls itself. Default `toolhand`. */
  readonly name?: string;
  readonly version?: string;
  /** Advice for the client's model on using the tools. */
  readonly instructions?: string;
  /** Called for each request. To refuse it with 401, return nothing or throw a `ToolError`. Any other error gives 500. */
  readonly context?: (request: McpRequest) => Awaitable<McpCaller<C> | undefined>;
  /** Decides on calls that need approval. Without it the client's user is asked, unless the decision is the app's. */
  readonly approve?: (
    call: WaitTerms & { readonly toolName: string; readonly arguments: string },
    ctx: RunContext<NoInfer<C>>,
  ) => Awaitable<boolean>;
}

export interface McpHandlerOptions<C = unknown> extends McpServerOptions<C> {
  /** The host names, without ports, that a `Host` header may give. By default those of localhost. */
  readonly allowedHosts?: readonly string[];
  /** The host names of the web pages that may call. By default those of localhost. */
  readonly allowedOrigins?: readonly string[];
}

export interface ServeMcpOptions<C = unknown> extends McpHandlerOptions<C> {
  /** Serve Streamable HTTP at `/mcp` on this port, or with 0 on a free one. Without it, serve stdio. */
  readonly port?: number;
  /** The address to bind to. Default `127.0.0.1`. */
  readonly host?: string;
}

export const HANDLER_OPTIONS: readonly (keyof McpHandlerOptions)[] = [
  'toolsets',
  'tools',
  'providers',
  'container',
  'store',
  'onError',
  'context',
  'approve',
  'name',
  'version',
  'instructions',
  'allowedHosts',
  'allowedOrigins',
];

/** A server that runs as a child process. */
export interface StdioAddress {
  readonly command: string;
  readonly args?: readonly string[];
  /** Of this process's variables the child gets only `PATH`, `HOME` and the like. Name any other here. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly cwd?: string;
  /** Default `'inherit'`. */
  readonly stderr?: 'inherit' | 'ignore';
  readonly url?: never;
}

/** A server on Streamable HTTP. */
export interface HttpAddress {
  readonly url: string | URL;
  readonly headers?: Readonly<Record<string, string>>;
  /** In place of the global one: for a proxy, or for a token that changes. */
  readonly fetch?: (url: string | URL, init?: RequestInit) => Promise<Response>;
  readonly command?: never;
}

export type McpAddress = StdioAddress | HttpAddress;
