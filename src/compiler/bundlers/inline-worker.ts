import { readFileSync } from 'node:fs';
import { createRequire, isBuiltin } from 'node:module';
import { join } from 'node:path';
import { ts } from 'ts-morph';
import { toCommonJs } from '../node/transpile';

/*
 * Scripts run on a worker thread, which Node starts from a file, and a bundle has no such file beside it. So in a bundle
 * the worker starts from a string, which holds its modules and QuickJS's WebAssembly.
 */

const SCRIPTS = join(__dirname, '../../scripts');

/** The code that takes the place of `scripts/worker-entry` in a bundle. */
export function inlineWorkerEntry(): string {
  return `exports.workerEntry = () => ({ entry: ${JSON.stringify(link(join(SCRIPTS, 'worker.js')))}, eval: true });`;
}

/** One script that holds the entry and every module that it requires, and runs the entry. */
function link(entry: string): string {
  const files = [entry];
  const modules: string[] = [];
  for (const file of files) {
    const code = codeOf(file);
    // TypeScript also lists the names in a UMD wrapper's `define` call, which are not files.
    const indexes = ts
      .preProcessFile(code, true, true)
      .importedFiles.filter(({ pos }) => code.endsWith('require(', pos))
      .map(({ fileName }) => fileName)
      .filter((name) => !isBuiltin(name))
      .map((name) => {
        const target = createRequire(file).resolve(name);
        if (!files.includes(target)) files.push(target);
        return [name, files.indexOf(target)];
      });
    modules.push(`[${JSON.stringify(Object.fromEntries(indexes))}, (module, exports, require) => {${code}\n}]`);
  }
  return `const modules = [${modules.join()}], loaded = [];
    function load(index) {
      if (loaded[index]) return loaded[index].exports;
      const [indexes, run] = modules[index], module = (loaded[index] = { exports: {} });
      run(module, module.exports, (name) => (name in indexes ? load(indexes[name]) : require(name)));
      return module.exports;
    }
    load(0);`;
}

function codeOf(file: string): string {
  if (file !== join(SCRIPTS, 'wasm.js')) return toCommonJs(readFileSync(file, 'utf8'));
  const bytes = (require(file) as { readWasm(): Buffer }).readWasm();
  return `exports.readWasm = () => Buffer.from('${bytes.toString('base64')}', 'base64');`;
}
