import type { ToolContext } from '../tool/context';
import { directContext, type DirectOptions } from '../tool/direct';

/** A `ToolContext` for calling a tool in a test. Its state and artifacts are in memory, and its `actions` can be read. */
export function toolContext<C = undefined>(context?: C, options?: Omit<DirectOptions, 'store'>): ToolContext<C> {
  return directContext(context as C, { userId: 'test-user', ...options });
}
