import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import type { Awaitable } from '../../core/types';
import { type Approver, type Caller, HOST_OPTIONS, type ToolHostOptions } from '../../tool-host';
import type { FunctionTool } from '../../tool/function-tool';

/** What a `context` function is told about a request. */
export interface McpRequest {
  /** Empty over stdio. */
  readonly headers: IncomingHttpHeaders;
  /** The request itself, with whatever your middleware put on it. Absent over stdio. */
  readonly http?: IncomingMessage;
}

/** A caller whom the app has accepted. */
export type McpCaller<C = unknown> = Caller<C>;

export interface McpServerOptions<C = unknown> extends ToolHostOptions {
  /** Classes, instances and tool sources, as an agent takes them. */
  readonly toolsets?: readonly object[];
  readonly tools?: readonly FunctionTool<NoInfer<C>>[];
  /** What the server calls itself. Default `toolhand`. */
  readonly name?: string;
  readonly version?: string;
  /** Advice for the client's model on using the tools. */
  readonly instructions?: string;
  /**
   * Says who is calling, for each request. To refuse one with 401, return nothing or throw a `ToolError`. Any other
   * error gives 500. A server that is reached from beyond localhost must have this.
   */
  readonly context?: (request: McpRequest) => Awaitable<McpCaller<C> | undefined>;
  /** Decides on calls that need approval. Without it the client's user is asked, unless the decision is the app's. */
  readonly approve?: Approver<NoInfer<C>>;
}

export interface McpHandlerOptions<C = unknown> extends McpServerOptions<C> {
  /** The host names, without ports, that a `Host` header may give. By default those of localhost. */
  readonly allowedHosts?: readonly string[];
  /** The host names of the web pages that may call. By default those of localhost. */
  readonly allowedOrigins?: readonly string[];
  /**
   * The address of the OAuth authorisation server whose tokens `context` accepts. The server then publishes metadata
   * that tells clients to sign in there.
   */
  readonly issuer?: string;
  /** The scopes that clients should ask `issuer` for. */
  readonly scopes?: readonly string[];
}

export interface ServeMcpOptions<C = unknown> extends McpHandlerOptions<C> {
  /** Serve Streamable HTTP at `/mcp` on this port, or with 0 on a free one. Without it, serve stdio. */
  readonly port?: number;
  /** The address to bind to. Default `127.0.0.1`. */
  readonly host?: string;
}

const SERVER_OPTIONS = ['toolsets', 'tools', 'context', 'name', 'version', 'instructions', ...HOST_OPTIONS];
export const HANDLER_OPTIONS = [...SERVER_OPTIONS, 'allowedHosts', 'allowedOrigins', 'issuer', 'scopes'];
