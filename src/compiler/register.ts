import fs from 'node:fs';
import Module, { type LoadFnOutput } from 'node:module';
import { pathToFileURL } from 'node:url';
import { isTypeScript } from './project/files';
import { stampLoaded } from './node/hooks';
import { transform } from './transform';

interface Loading {
  load(file: string): void;
  _compile(code: string, file: string): unknown;
}

const prototype = Module.prototype as Module & Loading;
const { load } = prototype;

prototype.load = function (file: string): void {
  if (!isTypeScript(file)) return load.call(this, file);
  const source = fs.readFileSync(file, 'utf8');
  const tsNode = Reflect.get(process, Symbol.for('ts-node.register.instance')) as
    { configFilePath?: string } | undefined;
  const options = { format: 'commonjs', tsconfig: tsNode?.configFilePath ?? process.env.TSX_TSCONFIG_PATH } as const;
  const stamped = tsNode ? source : transform(source, file, options);
  if (stamped !== source) return answerRead(file, stamped, () => load.call(this, file));
  // ts-node's output is stamped and not its input, since each source that differs from the disk costs it a checker.
  const { _compile: run } = this;
  if (tsNode)
    this._compile = (compiled, name) => run.call(this, transform(source, file, { ...options, compiled }), name);
  load.call(this, file);
};

/** Loaders such as tsx offer no hook for their input, so their one read of the file gets the stamped text. */
function answerRead(file: string, text: string, run: () => void): void {
  const { readFileSync } = fs;
  fs.readFileSync = ((path: string, options: BufferEncoding) => {
    if (path !== file) return readFileSync(path, options);
    fs.readFileSync = readFileSync;
    return text;
  }) as typeof readFileSync;
  try {
    run();
  } finally {
    fs.readFileSync = readFileSync;
  }
}

// `--import` asks for ES modules too. `--require` does not, and is spared the thread that older hooks run on.
if (!module.isPreloading) {
  type Load = (url: string, context: object, next: (url: string, context: object) => LoadFnOutput) => LoadFnOutput;
  const { registerHooks } = Module as { registerHooks?(hooks: { load: Load }): void };
  if (registerHooks) registerHooks({ load: (url, context, next) => stampLoaded(url, next(url, context)) });
  else Module.register(pathToFileURL(require.resolve('./node/hooks')));
}
