import Module from 'node:module';
import { compile } from './compile';
import { reportToWatcher } from './watch';

interface Compiling extends Module {
  _compile(code: string, file: string, format: string): void;
}

/** Lets `require` load TypeScript files, as CommonJS, for the rest of the process. */
export function enableRequire(): void {
  process.setSourceMapsEnabled(true);
  const { extensions } = Module.createRequire(__filename);
  for (const extension of ['.ts', '.tsx', '.cts', '.mts']) extensions[extension] = loadModule;
}

function loadModule(module: Module, path: string): void {
  const { code, targets, inputs } = compile(path, 'commonjs');
  const files = new Map(targets);
  module.require = (name: string): unknown => Module.prototype.require.call(module, files.get(name) ?? name);
  (module as Compiling)._compile(reportToWatcher(code, inputs), path, 'commonjs');
}
