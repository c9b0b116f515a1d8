import type { Server, ServerContext } from '@modelcontextprotocol/server';
import { ConfigError, ToolError } from '../../core/errors';
import { say } from '../../core/prompts';
import type { Awaitable } from '../../core/types';
import { CALLER_KEYS, checkCaller, ToolHost } from '../../tool-host';
import type { RunContext } from '../../tool/context';
import { checkNames, enabledOf } from '../../tool/definition';
import { type Failed, hide, thrown } from '../../tool/outcome';
import type { Toolbox } from '../../tool/toolbox';
import { Elicitations } from './elicitations';
import type { McpCaller, McpRequest, McpServerOptions } from './options';
import { sayOfMcp } from '../prompts';
import { serverSdk } from '../sdk';
import { serveCall } from './served-call';
import { describe } from './wire';

const REFUSED = -32000;

/** The response to a refused caller. An error in the app gives 500, because a 401 would make the client drop its token. */
export interface Denial {
  readonly error: { readonly code: number; readonly message: string };
  readonly status: 401 | 500;
}

export function unauthorized(message: string): Denial {
  return { error: { code: REFUSED, message }, status: 401 };
}

/** Answers MCP's tool requests, whatever the transport. */
export class ToolServer {
  readonly host: ToolHost;
  private readonly sdk = serverSdk();
  private readonly elicitations: Elicitations;

  constructor(private readonly options: McpServerOptions) {
    for (const guard of ['context', 'approve'] as const) {
      if (options[guard] !== undefined && typeof options[guard] !== 'function')
        throw new ConfigError(`The ${guard} of an MCP server must be a function, which is called for each request.`);
    }
    const { toolsets = [], tools = [] } = options;
    if (!toolsets.length && !tools.length) throw new ConfigError('An MCP server needs toolsets or tools.');
    this.host = new ToolHost('An MCP server', [...toolsets, tools], options);
    this.elicitations = new Elicitations(this.host.store);
  }

  /** Asks the app who is calling. */
  async identify(request: McpRequest): Promise<McpCaller | Denial> {
    if (!this.options.context) return {};
    try {
      const caller = await this.options.context(request);
      if (!caller) return unauthorized('The server refused this caller.');
      if (typeof caller !== 'object' || Object.keys(caller).some((key) => !CALLER_KEYS.includes(key))) {
        throw new ConfigError(
          "An MCP server's context function must return { context, userId, tenantId }, or nothing to refuse.",
        );
      }
      checkCaller(caller);
      return caller;
    } catch (error) {
      if (error instanceof ToolError) return unauthorized(error.message);
      const message = this.reported(hide(error, 'exception', sayOfMcp.serverFailed));
      return { error: { code: this.sdk.INTERNAL_ERROR, message }, status: 500 };
    }
  }

  /** Makes the SDK's server for one stdio connection or one HTTP request. */
  connect(identify: () => Awaitable<McpCaller | Denial>): Server {
    const { Server, ProtocolError, INTERNAL_ERROR, INVALID_PARAMS } = this.sdk;
    const { name = 'toolhand', version = '0.0.0', instructions, approve } = this.options;
    const { elicitations } = this;
    const server = new Server({ name, version }, { capabilities: { tools: {} }, instructions });

    const serve = async <T>(
      { mcpReq }: ServerContext,
      work: (ctx: RunContext, toolbox: Toolbox) => Promise<T>,
    ): Promise<T> => {
      const caller = await identify();
      if ('error' in caller) throw new ProtocolError(caller.error.code, caller.error.message);
      try {
        return await this.host.serve(caller, mcpReq.signal, work);
      } catch (error) {
        throw new ProtocolError(INTERNAL_ERROR, this.reported(thrown(error)));
      }
    };
    server.setRequestHandler('tools/list', (_request, exchange) =>
      serve(exchange, async (ctx, toolbox) => {
        const all = (await toolbox.list()).flat();
        checkNames(all);
        return { tools: (await enabledOf(all, ctx)).map(describe) };
      }),
    );
    server.setRequestHandler('tools/call', async ({ params }, exchange) => {
      const result = await serve(exchange, async (ctx, toolbox) => {
        const tool = await toolbox.find(params.name);
        return tool && (await serveCall({ server, exchange, params, tool, ctx, elicitations, approve }));
      });
      // A caller cannot tell a tool that is not enabled from one that is unknown.
      if (!result) throw new ProtocolError(INVALID_PARAMS, say.unknownTool(params.name, []));
      return result;
    });
    return server;
  }

  /** Reports a failure's hidden error to the app, and gives the text that the caller may read. */
  private reported({ output, hidden }: Failed): string {
    if (hidden) this.host.report(hidden.error, { reference: hidden.reference });
    return output;
  }
}
