import type { UploadedFile } from '../run/options';
import { callDirectly, directContext, withScope } from '../tool/direct';
import type { Host } from '../tool/host';
import type { Finished } from '../tool/outcome';
import { Toolbox } from '../tool/toolbox';
import type { App } from './app';
import type { ListedTool } from './tools';

export interface AppCallOptions extends Pick<Host, 'approve' | 'progress'> {
  readonly signal?: AbortSignal;
  readonly files?: readonly UploadedFile[];
}

/** Calls a tool with no model, in a scope of its own, with the app's providers, context and store. */
export async function callInApp(
  app: App,
  { definition, toolset }: ListedTool,
  argumentsJson: string,
  { signal, files = [], ...host }: AppCallOptions,
): Promise<Finished> {
  const { injector, store, report } = app.runner.services;
  const { userId, tenantId } = app;
  const ctx = directContext(await app.context(), { userId, tenantId, signal, store, onError: report });
  return withScope(ctx, injector, async (build) => {
    for (const { name, data, mimeType } of files) await ctx.artifacts.save(name, data, mimeType);
    const toolbox = new Toolbox([toolset!], { build, list: (source) => source.listTools(ctx) });
    return callDirectly((await toolbox.find(definition.name))!, argumentsJson, ctx, host);
  });
}
