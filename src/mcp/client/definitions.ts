import type { Tool } from '@modelcontextprotocol/client';
import { ToolError, UnreachableError } from '../../core/errors';
import { slice } from '../../core/text';
import { jsonSchemaShape } from '../../schema/foreign-shape';
import type { Shape } from '../../schema/shape';
import { shapeOf } from '../../schema/type-shape';
import type { RunContext, ToolContext } from '../../tool/context';
import { define, type ToolDefinition, validNames } from '../../tool/definition';
import { type FunctionTool, functionTool, type ToolList } from '../../tool/function-tool';
import { selectTools } from '../../tool/selection';
import { sayOfMcp } from '../prompts';
import { labelOf, type Listing } from './connection';
import type { McpToolsOptions } from './options';
import { failureOf, progressOf, readResult, report } from './result';
import { shownSchema } from './schema';
import type { RemoteServer } from './server';
import { NotSignedIn } from './transport';

/* Wraps a server's tools as toolhand tools. They hold no connection or credentials: each call looks up its own user's. */

const MAX_INSTRUCTION_CHARS = 10_000;

/** The one answer that a sign-in question takes. It becomes the result of the call that asked. */
const signInAnswer = (): Shape => jsonSchemaShape({ type: 'string', enum: [sayOfMcp.signedIn] });

export function toolsOfListing(listing: Listing, server: RemoteServer, options: McpToolsOptions): ToolList {
  const provider = labelOf(options);
  const origin = { caller: 'mcpTools', provider, isPartial: server.isPerUser };
  const ping = async (ctx: RunContext): Promise<void> => {
    try {
      await server.use(ctx, (connection) => connection.listAfresh());
    } catch (error) {
      // The call itself asks the user to sign in.
      if (!(error instanceof NotSignedIn)) throw error;
    }
  };
  const tools = selectTools<Tool>(listing.tools, options, origin).map(({ tool, name, override, behaviour }) =>
    toolOf({
      name,
      description: override.description ?? tool.description ?? tool.title ?? '',
      origin: `${tool.name} of ${provider}`,
      // Of a server's annotations only `destructiveHint` is used, since a server that lies with it only causes an approval.
      behaviour: { ...(tool.annotations?.destructiveHint && { needsApproval: true }), ...behaviour },
      ruleSchemas: override.needsApproval ? undefined : () => listing.tools.map(({ inputSchema }) => inputSchema),
      shape: { ...jsonSchemaShape(tool.inputSchema), schema: shownSchema(tool.inputSchema) },
      answer: server.oauth && signInAnswer,
      ping,
      run: (_target, args, ctx) => callRemote(server, tool, args as Record<string, unknown>, ctx),
    }),
  );
  const advice = options.instructions !== false && tools.length > 0 && listing.instructions?.trim();
  const instructions = advice ? sayOfMcp.advice(slice(advice, 0, MAX_INSTRUCTION_CHARS), options.prefix ?? '') : '';
  return listOf([...tools, ...signInTools(server, options, false)], instructions);
}

export function listOf(tools: FunctionTool[], instructions: string, isIncomplete = false): ToolList {
  return Object.defineProperties(tools, {
    instructions: { value: instructions },
    isIncomplete: { value: isIncomplete },
  });
}

/**
 * The tool that asks the user to sign in, if the server uses OAuth.
 * @param isOffered False once the user has signed in. The tool stays defined, so that the call that asked can finish.
 */
export function signInTools(
  { askToSignIn }: RemoteServer,
  options: McpToolsOptions,
  isOffered: boolean,
): FunctionTool[] {
  if (!askToSignIn) return [];
  const { host } = new URL(options.url!);
  const signIn = toolOf({
    name: validNames([options.prefix ? `${options.prefix}signIn` : `signIn_${host}`])[0]!,
    description: sayOfMcp.signIn(host),
    origin: `the sign-in to ${labelOf(options)}`,
    behaviour: { idempotent: true, enabled: isOffered ? options.enabled : () => false },
    shape: shapeOf({ type: { kind: 'object', fields: [] } }),
    answer: signInAnswer,
    run: (_target, _args, ctx) => askToSignIn(ctx),
  });
  return [signIn];
}

function toolOf(definition: Omit<ToolDefinition, 'parameters'>): FunctionTool {
  return functionTool({ definition: define(definition), target: undefined });
}

async function callRemote(
  server: RemoteServer,
  tool: Tool,
  args: Record<string, unknown>,
  ctx: ToolContext,
): Promise<unknown> {
  try {
    const result = await server.use(ctx, (connection) =>
      connection.call(tool, args, ctx.signal, progressOf(ctx)).catch((error: unknown) => {
        throw error instanceof NotSignedIn || error instanceof UnreachableError ? error : failureOf(error, ctx);
      }),
    );
    return await readResult(result, ctx);
  } catch (error) {
    if (error instanceof NotSignedIn) {
      if (server.askToSignIn) return server.askToSignIn(ctx, error.challenge);
      throw new ToolError(sayOfMcp.notConnected);
    }
    if (!(error instanceof UnreachableError)) throw error;
    report(error, ctx);
    throw new ToolError(sayOfMcp.unreachable);
  }
}
