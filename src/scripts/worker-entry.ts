import { join } from 'node:path';
import { loadPeer } from '../core/peers';

/**
 * What the sandbox's thread starts from. Throws if QuickJS is not installed. In a bundle, `toolhand/unplugin` replaces
 * this module with one that gives the thread's code as a string.
 */
export function workerEntry(): { readonly entry: string; readonly eval: boolean } {
  loadPeer('quickjs-wasi', 'An agent with scripts', () => require.resolve('quickjs-wasi/package.json'));
  return { entry: join(__dirname, '../../dist/scripts/worker.js'), eval: false };
}
