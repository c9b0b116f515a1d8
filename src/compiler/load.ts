import Module, { createRequire } from 'node:module';
import { cached } from './project/cache';
import { findAbove, normalize, readText } from './project/files';
import { transform } from './transform';
import type * as Transpile from './node/transpile';

/**
 * The exports of a user's file, TypeScript or built, with no ts-node or tsx. TypeScript is stamped and compiled to
 * CommonJS without a type check, so it cannot use top-level `await`. The loader stays on for the rest of the process.
 */
export function loadFile(path: string): unknown {
  const file = normalize(path);
  const load = createRequire(file);
  process.setSourceMapsEnabled(true);
  for (const extension of ['.ts', '.tsx', '.cts', '.mts']) load.extensions[extension] = compile;
  return load(file);
}

function compile(module: Module, path: string): void {
  const file = normalize(path);
  const source = transform(readText(file)!, file, { format: 'commonjs' });
  const { code, targets } = cached('code', file, `${findAbove(file, 'tsconfig.json')}\0${source}`, () =>
    (require('./node/transpile') as typeof Transpile).transpile(source, file),
  );
  const files = new Map(targets);
  module.require = (name: string): unknown => Module.prototype.require.call(module, files.get(name) ?? name);
  (module as Module & { _compile(code: string, file: string, format: string): void })._compile(code, path, 'commonjs');
}
