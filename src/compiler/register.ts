import fs from 'node:fs';
import Module, { type LoadFnOutput } from 'node:module';
import { pathToFileURL } from 'node:url';
import { isTypeScript } from './files';
import { loaderConfig, stampLoaded } from './hooks';
import { transform } from './transform';

const prototype = Module.prototype as Module & { load(file: string): void };
const { load } = prototype;

/**
 * Stamps each TypeScript file on its way to whichever loader compiles it. Loaders offer no hook for their input, but
 * each reads the file inside `Module#load`, so that one read is answered with the stamped text.
 */
prototype.load = function (file: string): void {
  if (!isTypeScript(file)) return load.call(this, file);
  const { readFileSync } = fs;
  const source = readFileSync(file, 'utf8');
  const stamped = transform(source, file, { format: 'commonjs', tsconfig: loaderConfig() });
  if (stamped === source) return load.call(this, file);
  fs.readFileSync = ((path: string, options: BufferEncoding) => {
    if (path !== file) return readFileSync(path, options);
    fs.readFileSync = readFileSync;
    return stamped;
  }) as typeof readFileSync;
  try {
    load.call(this, file);
  } finally {
    fs.readFileSync = readFileSync;
  }
};

// `--import` asks for ES modules too. `--require` does not, and is spared the thread that older hooks run on.
if (!module.isPreloading) {
  type Load = (url: string, context: object, next: (url: string, context: object) => LoadFnOutput) => LoadFnOutput;
  const { registerHooks } = Module as { registerHooks?(hooks: { load: Load }): void };
  if (registerHooks) registerHooks({ load: (url, context, next) => stampLoaded(url, next(url, context)) });
  else Module.register(pathToFileURL(require.resolve('./hooks')));
}
