import fs from 'node:fs';
import Module from 'node:module';
import { isTypeScript } from '../project/files';
import { transform } from '../transform';
import { enableRequire } from './commonjs';

interface Loading extends Module {
  load(file: string): void;
  _compile(code: string, file: string): unknown;
}

/** Stamps each TypeScript file that `require` loads. ts-node or tsx compiles it, or toolhand does if neither is there. */
export function stampRequiredFiles(): void {
  const prototype = Module.prototype as Loading;
  const { load } = prototype;
  prototype.load = function (file: string): void {
    if (!isTypeScript(file)) return load.call(this, file);
    if (!Module.createRequire(__filename).extensions['.ts']) {
      prototype.load = load;
      enableRequire();
      return load.call(this, file);
    }
    const source = fs.readFileSync(file, 'utf8');
    const tsNode = Reflect.get(process, Symbol.for('ts-node.register.instance')) as
      { configFilePath?: string } | undefined;
    const options = { format: 'commonjs', tsconfig: tsNode?.configFilePath ?? process.env.TSX_TSCONFIG_PATH } as const;
    if (!tsNode) {
      const stamped = transform(source, file, options);
      return stamped === source ? load.call(this, file) : withFileText(file, stamped, () => load.call(this, file));
    }
    // This stamps ts-node's output. Given an input that differs from the file, ts-node would build a new type checker.
    const { _compile: run } = this;
    this._compile = (compiled, name) => run.call(this, transform(source, file, { ...options, compiled }), name);
    load.call(this, file);
  };
}

/** Makes the first read of `file` during `run` return `text`, since tsx has no hook for changing its input. */
function withFileText(file: string, text: string, run: () => void): void {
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
