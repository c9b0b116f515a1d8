import { ConfigError } from '../../core/errors';
import { LruCache } from '../../core/lru';
import { memo } from '../../core/memo';
import type { RunContext } from '../../tool/context';
import type { ToolList, ToolSource } from '../../tool/function-tool';
import { sayOfMcp } from '../prompts';
import type { Listing } from './connection';
import { listOf, signInTools, toolsOfListing } from './definitions';
import { type CallbackOptions, type CallbackRequest, handleCallback } from './oauth/callback';
import { checkClientOptions, type McpToolsOptions } from './options';
import { remoteServer } from './server';
import { NotSignedIn } from './transport';

/** A server may list other tools for each role or plan. */
const MAX_DISTINCT_LISTINGS = 20;

/** An MCP server's tools. A runner that has used them closes their connections, and the next use opens them again. */
export interface McpTools extends ToolSource, AsyncDisposable {
  /** The server's instructions, as they are added to an agent's. Set after `listTools`, if all users share the connection. */
  readonly instructions?: string;
  /**
   * Finishes a sign-in. Call it from the route at `oauth.redirectUrl`, on any replica. It stores the user's tokens and
   * answers the question that held the link. `runner.work` or the chat page then continues the run.
   * @returns A short page that says how it went. Send it, or check its `ok` and redirect the user.
   */
  callback(request: CallbackRequest, options: CallbackOptions): Promise<Response>;
  close(): Promise<void>;
}

/** An MCP server as a toolset, to list among an agent's `toolsets`. Nothing is started until a run needs it. */
export function mcpTools(options: McpToolsOptions): McpTools {
  checkClientOptions(options);
  const server = remoteServer(options);
  const noTools = listOf([], '');
  const signedOut = listOf(signInTools(server, options, true), '');
  const unavailable =
    server.isPerUser &&
    listOf(signInTools(server, options, false), sayOfMcp.unavailable(new URL(options.url!).host), true);

  // Users with equal listings get the same array, so that what was built for it, such as a search index, is used again.
  const built = new LruCache<ToolList>(MAX_DISTINCT_LISTINGS);
  let latest: ToolList | undefined;
  const toolsOf = memo((listing: Listing): ToolList => {
    const json = JSON.stringify(listing);
    latest = built.get(json) ?? toolsOfListing(listing, server, options);
    built.set(json, latest, 1);
    return latest;
  });

  const listTools = async (ctx?: RunContext): Promise<ToolList> => {
    let listing: Listing;
    try {
      listing = await server.use(ctx, (connection) => connection.list());
    } catch (error) {
      if (error instanceof NotSignedIn) return ctx?.userId === undefined ? noTools : signedOut;
      if (!unavailable) throw error;
      // One user's expired key or failing server must not lock them out of the agent's other tools.
      ctx!.environment.report(error, { runId: ctx!.runId });
      return unavailable;
    }
    return toolsOf(listing);
  };

  return {
    listTools,
    get instructions() {
      return (!server.isPerUser && latest?.instructions) || undefined;
    },
    async callback(request, callbackOptions) {
      if (!server.oauth) throw new ConfigError('callback needs the oauth option of mcpTools.');
      return handleCallback(server.oauth, request, callbackOptions);
    },
    close: server.close,
    [Symbol.asyncDispose]: server.close,
  };
}
