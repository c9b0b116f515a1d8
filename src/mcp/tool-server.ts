import type {
  CallToolRequestParams,
  CallToolResult,
  ClientCapabilities,
  InputRequiredResult,
  Server,
  ServerContext,
} from '@modelcontextprotocol/server';
import { ConfigError, ToolError } from '../core/errors';
import type { Approval } from '../core/events';
import { say } from '../core/prompts';
import type { Awaitable } from '../core/types';
import { checkId } from '../run/input';
import type { RunContext } from '../tool/context';
import { checkNames, enabledOf } from '../tool/definition';
import { callDirectly } from '../tool/direct';
import type { Host } from '../tool/host';
import { type Finished, hide, thrown } from '../tool/outcome';
import type { Toolbox } from '../tool/toolbox';
import { Approvals } from './approvals';
import type { McpCaller, McpRequest, McpServerOptions } from './options';
import { sayOfMcp } from './prompts';
import { serverSdk } from './sdk';
import { ToolHost } from './tool-host';
import { contentOf, describe, structure } from './wire';

const REFUSED = -32000;
const REFUSAL = 'The server refused this caller.';

/** Why a caller is not let in, worded for that caller. A fault of the app's is not a verdict on their credentials. */
export interface Refusal {
  readonly refusal: { readonly code: number; readonly message: string };
  readonly status: 401 | 500;
}

/** Answers MCP's tool requests, whatever the transport. */
export class ToolServer {
  readonly host: ToolHost;
  private readonly sdk = serverSdk();
  private readonly approvals = new Approvals();

  constructor(private readonly options: McpServerOptions) {
    for (const guard of ['context', 'approve'] as const) {
      if (options[guard] !== undefined && typeof options[guard] !== 'function')
        throw new ConfigError(`The ${guard} of an MCP server must be a function, which is called for each request.`);
    }
    this.host = new ToolHost(options);
  }

  /** Asks the app who is calling. */
  async identify(request: McpRequest): Promise<McpCaller | Refusal> {
    if (!this.options.context) return {};
    try {
      const caller = await this.options.context(request);
      if (!caller) return { refusal: { code: REFUSED, message: REFUSAL }, status: 401 };
      if (typeof caller !== 'object' || Object.keys(caller).some((key) => key !== 'context' && key !== 'userId')) {
        throw new ConfigError(
          "An MCP server's context function must return { context, userId }, or nothing to refuse.",
        );
      }
      if (caller.userId !== undefined) checkId(caller.userId, 'userId');
      return caller;
    } catch (error) {
      if (error instanceof ToolError) return { refusal: { code: REFUSED, message: error.message }, status: 401 };
      const { output } = this.reported(hide(error, 'exception', sayOfMcp.serverFailed));
      return { refusal: { code: this.sdk.INTERNAL_ERROR, message: output }, status: 500 };
    }
  }

  /** The SDK's side of one stdio connection or one HTTP request. */
  connect(identify: () => Awaitable<McpCaller | Refusal>): Server {
    const { Server, ProtocolError, INTERNAL_ERROR, INVALID_PARAMS } = this.sdk;
    const { name = 'toolhand', version = '0.0.0', instructions } = this.options;
    const server = new Server({ name, version }, { capabilities: { tools: {} }, instructions });

    const serve = async <T>(
      { mcpReq }: ServerContext,
      work: (ctx: RunContext, toolbox: Toolbox) => Promise<T>,
    ): Promise<T> => {
      const caller = await identify();
      if ('refusal' in caller) throw new ProtocolError(caller.refusal.code, caller.refusal.message);
      return this.host.serve(caller, mcpReq.signal, work).catch((error: unknown) => {
        throw new ProtocolError(INTERNAL_ERROR, this.reported(thrown(error)).output);
      });
    };
    server.setRequestHandler('tools/list', (_request, exchange) =>
      serve(exchange, async (ctx, toolbox) => {
        const all = (await toolbox.list()).flat();
        checkNames(all);
        return { tools: (await enabledOf(all, ctx)).map(describe) };
      }),
    );
    server.setRequestHandler('tools/call', async ({ params }, exchange) => {
      const result = await serve(exchange, (ctx, toolbox) => this.call(server, params, exchange, ctx, toolbox));
      if (!result) throw new ProtocolError(INVALID_PARAMS, say.unknownTool(params.name, []));
      return result;
    });
    return server;
  }

  /** Gives `undefined` for a tool that is unknown or not enabled, so that a caller cannot tell the two apart. */
  private async call(
    server: Server,
    { name: toolName, arguments: args = {} }: CallToolRequestParams,
    exchange: ServerContext,
    ctx: RunContext,
    toolbox: Toolbox,
  ): Promise<CallToolResult | InputRequiredResult | undefined> {
    const tool = await toolbox.find(toolName);
    if (!tool) return undefined;
    let question: InputRequiredResult | undefined;
    const elicit = (request: Approval): boolean => {
      const call = { userId: ctx.userId, toolName, arguments: JSON.stringify(request.arguments) };
      const answer = this.approvals.take(call, exchange);
      if (answer === undefined) question = this.approvals.ask(call);
      return answer ?? false;
    };
    const decide = this.options.approve;
    const approve: Host['approve'] = decide
      ? async (request) => (await decide({ toolName, arguments: JSON.stringify(request.arguments) }, ctx)) === true
      : this.canElicit(server, exchange)
        ? elicit
        : undefined;

    const outcome = await callDirectly(tool, JSON.stringify(args), ctx, { approve, whole: true });
    if (question) return question;
    if (outcome.kind === 'failed' && outcome.reason === 'unknown_tool') return undefined;

    const structured = await structure(tool.definition, outcome);
    const { output, kind, structuredContent } = structured;
    if (kind !== outcome.kind) this.reported(structured, toolName);
    const result: CallToolResult = { content: [{ type: 'text', text: output }] };
    if (kind === 'failed') return { ...result, isError: true };
    // What the call saved for the session would otherwise end with the request.
    const saved = [...new Set(outcome.artifacts)].filter((name) => !/^(user|temp):/.test(name));
    for (const file of saved) result.content.push(contentOf((await ctx.artifacts.load(file))!));
    if (structuredContent === undefined) return result;
    return server.projectCallToolResult({ ...result, structuredContent }, describe(tool.definition).outputSchema);
  }

  private canElicit(server: Server, { mcpReq }: ServerContext): boolean {
    const envelope = mcpReq.envelope as Record<string, ClientCapabilities | undefined> | undefined;
    const offer = (envelope?.[this.sdk.CLIENT_CAPABILITIES_META_KEY] ?? server.getClientCapabilities())?.elicitation;
    // An offer that names no mode means forms.
    return offer !== undefined && (offer.form !== undefined || offer.url === undefined);
  }

  private reported(outcome: Finished, toolName?: string): Finished {
    if (outcome.kind === 'failed' && outcome.hidden)
      this.host.report(outcome.hidden.error, { toolName, reference: outcome.hidden.reference });
    return outcome;
  }
}
