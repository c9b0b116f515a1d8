import { createRequire } from 'node:module';
import { enableRequire } from './node/commonjs';
import { normalize } from './project/files';

/**
 * The exports of a user's file, TypeScript or built, for the `toolhand` command. TypeScript is compiled to CommonJS, so
 * that it can be loaded again after an edit. It therefore cannot use top-level `await`.
 */
export function loadFile(path: string): unknown {
  const file = normalize(path);
  enableRequire();
  return createRequire(file)(file);
}
