import { readFileSync } from 'node:fs';

/** QuickJS's WebAssembly. In a bundle, `toolhand/unplugin` replaces this module with one that holds the bytes. */
export function readWasm(): Buffer {
  return readFileSync(require.resolve('quickjs-wasi/quickjs.wasm'));
}
