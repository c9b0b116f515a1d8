import { ToolHost } from '../mcp/tool-host';
import type { UploadedFile } from '../run/options';
import type { Outcome } from '../tool/call';
import { type CallOptions, callTool } from '../tool/direct';
import type { App } from './app';
import type { ListedTool } from './tools';

export interface DirectCallOptions extends CallOptions {
  readonly signal?: AbortSignal;
  readonly files?: readonly UploadedFile[];
}

/** Calls a tool with no model, in a scope of its own, with the app's providers, context and store. */
export async function callDirectly(
  app: App,
  { definition, home }: ListedTool,
  argumentsJson: string,
  { signal = new AbortController().signal, files = [], ...options }: DirectCallOptions,
): Promise<Outcome> {
  const { injector, store, report } = app.runner.services;
  // The host owns nothing here, so it needs no closing.
  const host = new ToolHost({ ...home, container: injector, store, onError: report });
  return host.visit({ context: await app.context(), userId: app.userId }, signal, async ({ ctx, find }) => {
    for (const { name, data, mimeType } of files) await ctx.artifacts.save(name, data, mimeType);
    return callTool((await find(definition.name))!, argumentsJson, ctx, options);
  });
}
