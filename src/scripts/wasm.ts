import { readFileSync } from 'node:fs';

/** QuickJS's WebAssembly. In a bundle, `toolhand/unplugin` replaces this module with one that holds the bytes. */
export function readWasm(): Buffer {
  // `@vercel/nft` misses this path if it is written inside the call that reads it.
  const path = require.resolve('quickjs-wasi/quickjs.wasm');
  return readFileSync(path);
}
