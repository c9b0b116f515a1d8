import type { LoadFnOutput, LoadHook } from 'node:module';
import { fileURLToPath } from 'node:url';
import { isTypeScript } from '../project/files';
import { transform } from '../transform';

/** Stamps a module that Node has read, before the TypeScript loader that was registered later compiles it. */
export function stampLoaded(url: string, loaded: LoadFnOutput): LoadFnOutput {
  const file = url.startsWith('file:') ? fileURLToPath(url) : '';
  if (!loaded.source || !isTypeScript(file)) return loaded;
  const source = typeof loaded.source === 'string' ? loaded.source : new TextDecoder().decode(loaded.source);
  const format = loaded.format?.startsWith('commonjs') ? 'commonjs' : 'module';
  return { ...loaded, source: transform(source, file, { format, tsconfig: process.env.TSX_TSCONFIG_PATH }) };
}

/** The hook for `module.register`. */
export const load: LoadHook = async (url, context, next) => stampLoaded(url, await next(url, context));
