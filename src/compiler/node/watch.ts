import { resolve } from 'node:path';

/**
 * `node --watch` restarts only for the files that its child process reports, and a file of types alone is never loaded.
 * This makes the code report its inputs as Node's own loader would. The code has to do so itself, since a loader hook
 * may run on a thread that cannot reach the watcher.
 */
export function reportToWatcher(code: string, inputs: readonly string[]): string {
  if (!process.env.WATCH_REPORT_DEPENDENCIES || inputs.length === 0) return code;
  const files = inputs.map((file) => resolve(file));
  return `${code}\nglobalThis.process.send?.(${JSON.stringify({ 'watch:require': files })});`;
}
