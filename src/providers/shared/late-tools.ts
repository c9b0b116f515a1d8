import type { ModelRequest, ToolSpec } from '../../model/model';

export interface PlacedTools {
  /** The tools for the request's own list. */
  readonly listed: readonly ToolSpec[];
  /** The tools that are declared in the history, by the position of the item that they come before. */
  readonly late?: ReadonlyMap<number, readonly ToolSpec[]>;
}

/**
 * Places each tool that joined the conversation late at that point of the history. The list at the start of the request
 * then stays the same, and so stays in the provider's cache.
 * @param canJoin Whether the API takes this tool at this position. If not, it goes in the list.
 */
export function placeTools(
  { tools, items, joinedAt }: ModelRequest,
  canJoin: (tool: ToolSpec, position: number) => boolean,
): PlacedTools {
  if (!joinedAt?.size) return { listed: tools };
  const listed: ToolSpec[] = [];
  const late = new Map<number, ToolSpec[]>();
  for (const tool of tools) {
    let position = Math.min(joinedAt.get(tool.name) ?? -1, items.length);
    // Nothing may come between the results of one reply.
    while (items[position]?.role === 'tool') position++;
    if (position >= 0 && canJoin(tool, position)) late.set(position, [...(late.get(position) ?? []), tool]);
    else listed.push(tool);
  }
  return { listed, late };
}
