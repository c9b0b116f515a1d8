import type { ToolContext } from '../tool/context';
import { detachedContext, type DetachedOptions } from '../tool/direct';

/** A `ToolContext` for calling a tool in a test. Its state and artifacts are in memory, and its `actions` can be read. */
export function toolContext<C = undefined>(context?: C, options?: Omit<DetachedOptions, 'store'>): ToolContext<C> {
  return detachedContext(context as C, { userId: 'test-user', ...options });
}
