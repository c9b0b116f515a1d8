import fs from 'node:fs';
import Module from 'node:module';
import { isTypeScript } from './files';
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

/** The tsconfig that ts-node or tsx was started with. */
function loaderConfig(): string | undefined {
  const tsNode = Reflect.get(process, Symbol.for('ts-node.register.instance')) as
    { configFilePath?: string } | undefined;
  return tsNode?.configFilePath ?? process.env.TSX_TSCONFIG_PATH;
}
