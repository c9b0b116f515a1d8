import Module, { type LoadFnOutput, type ResolveFnOutput } from 'node:module';
import { pathToFileURL } from 'node:url';
import { enableRequire } from './node/commonjs';
import { isCommonJsSource, loadSource, resolveSource, stampLoaded } from './node/hooks';
import { stampRequiredFiles } from './node/other-loaders';

/*
 * `node --import toolhand/register main.ts` stamps and compiles TypeScript by itself. Beside ts-node or tsx it only
 * stamps, and they compile.
 */

type Hook<Output> = (
  name: string,
  context: { parentURL?: string },
  next: (name: string, context: object) => Output,
) => Output;

const { registerHooks } = Module as {
  registerHooks?(hooks: { resolve?: Hook<ResolveFnOutput>; load: Hook<LoadFnOutput> }): void;
};
/** ts-node and `tsx -r` load this file with `--require`, which needs no hooks for ES modules. */
const isImported = !module.isPreloading;
const hasOtherLoader = /\b(?:tsx|ts-node)\b/.test([...process.execArgv, process.env.NODE_OPTIONS].join(' '));
const isOnlyLoader = isImported && !hasOtherLoader;

if (isOnlyLoader) enableRequire();
else stampRequiredFiles();

if (isImported && !registerHooks) {
  Module.register(pathToFileURL(require.resolve('./node/hooks')), { data: isOnlyLoader });
} else if (isOnlyLoader) {
  registerHooks!({
    resolve: (specifier, context, next) => resolveSource(specifier, context.parentURL) ?? next(specifier, context),
    load: (url, context, next) =>
      loadSource(url) ?? next(url, isCommonJsSource(url) ? { ...context, format: 'commonjs' } : context),
  });
} else if (isImported) {
  registerHooks!({ load: (url, context, next) => stampLoaded(url, next(url, context)) });
}
