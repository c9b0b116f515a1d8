import type {
  CallToolRequestParams,
  CallToolResult,
  ClientCapabilities,
  InputRequiredResult,
  Server,
  ServerContext,
} from '@modelcontextprotocol/server';
import { ConfigError, ToolError } from '../core/errors';
import { say } from '../core/prompts';
import type { Awaitable } from '../core/types';
import { checkId } from '../run/input';
import { type Outcome, thrown } from '../tool/call';
import type { RunContext, ToolContext } from '../tool/context';
import type { BoundTool } from '../tool/definition';
import { type CallOptions, callTool } from '../tool/direct';
import { Approvals } from './approvals';
import type { McpCaller, McpRequest, McpServerOptions } from './options';
import { serverSdk } from './sdk';
import { ToolHost, type Visit } from './tool-host';
import { contentOf, describe, structure } from './wire';

export const REFUSED = -32000;
const REFUSAL = 'The server refused this caller.';

/** Why a caller is not let in, worded for that caller. */
export interface Refusal {
  readonly refusal: string;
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
      if (!caller) return { refusal: REFUSAL };
      if (typeof caller !== 'object' || Object.keys(caller).some((key) => key !== 'context' && key !== 'userId')) {
        throw new ConfigError(
          "An MCP server's context function must return { context, userId }, or nothing to refuse.",
        );
      }
      if (caller.userId !== undefined) checkId(caller.userId, 'userId');
      return caller;
    } catch (error) {
      if (error instanceof ToolError) return { refusal: error.message };
      this.host.report(error, {});
      return { refusal: REFUSAL };
    }
  }

  /** The SDK's side of one stdio connection or one HTTP request. */
  connect(identify: () => Awaitable<McpCaller | Refusal>): Server {
    const { Server, ProtocolError, INTERNAL_ERROR, INVALID_PARAMS } = this.sdk;
    const { name = 'toolhand', version = '0.0.0', instructions } = this.options;
    const server = new Server({ name, version }, { capabilities: { tools: {} }, instructions });

    const serve = async <T>({ mcpReq }: ServerContext, work: (visit: Visit) => Promise<T>): Promise<T> => {
      const caller = await identify();
      if ('refusal' in caller) throw new ProtocolError(REFUSED, caller.refusal);
      return this.host.visit(caller, mcpReq.signal, work).catch((error: unknown) => {
        throw new ProtocolError(INTERNAL_ERROR, this.reported(thrown(error)).output);
      });
    };
    server.setRequestHandler('tools/list', (_request, exchange) =>
      serve(exchange, async ({ list }) => ({ tools: (await list()).map(describe) })),
    );
    server.setRequestHandler('tools/call', async ({ params }, exchange) => {
      const result = await serve(exchange, (visit) => this.call(server, params, exchange, visit));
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
    { ctx, find }: Visit,
  ): Promise<CallToolResult | InputRequiredResult | undefined> {
    const tool = await find(toolName);
    if (!tool) return undefined;
    let question: InputRequiredResult | undefined;
    const elicit = (json: string): boolean => {
      const call = { userId: ctx.userId, toolName, arguments: json };
      const answer = this.approvals.take(call, exchange);
      if (answer === undefined) question = this.approvals.ask(call);
      return answer ?? false;
    };
    const decide = this.options.approve;
    const approve: CallOptions['approve'] = decide
      ? async (json) => (await decide({ toolName, arguments: json }, ctx)) === true
      : this.canElicit(server, exchange)
        ? elicit
        : undefined;

    const { outcome, saved } = await callKeepingFiles(tool, JSON.stringify(args), ctx, {
      approve,
      whole: true,
      parsed: args,
    });
    if (question) return question;
    if (outcome.failure === 'model' && outcome.output === say.unknownTool(toolName, [])) return undefined;

    const structured = await structure(tool.definition, outcome);
    const { output, failure, structuredContent } = structured;
    if (structured !== outcome) this.reported(structured, toolName);
    const result: CallToolResult = { content: [{ type: 'text', text: output }] };
    if (failure) return { ...result, isError: true };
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

  private reported(outcome: Outcome, toolName?: string): Outcome {
    if (outcome.hidden) this.host.report(outcome.hidden.error, { toolName, reference: outcome.hidden.reference });
    return outcome;
  }
}

/** Also names the artifacts that the call saved for the session, which would otherwise end with the request. */
async function callKeepingFiles(
  { definition, target }: BoundTool,
  json: string,
  ctx: RunContext,
  options: CallOptions,
): Promise<{ outcome: Outcome; saved: string[] }> {
  let call: ToolContext | undefined;
  const run: typeof definition.run = (self, args, own) => definition.run(self, args, (call = own));
  const outcome = await callTool({ definition: { ...definition, run }, target }, json, ctx, options);
  return { outcome, saved: [...new Set(call?.saved)].filter((name) => !/^(user|temp):/.test(name)) };
}
