import type { ListedTool, ToolGroup } from '../app/tools';
import { responses } from '../providers/openai/responses';
import { wireSchema } from '../providers/shared/wire-schema';
import type { ToolsView, ToolView } from './protocol';
import { ENCODING, tokensIn } from './tokenizer';

/** The tools as plain data, with the cost of each. */
export function viewTools(groups: readonly ToolGroup[]): ToolsView {
  return {
    encoding: ENCODING,
    groups: groups.map(({ name, agent, tools: listed }) => {
      const tools = listed.map(viewTool);
      const tokens = tools.reduce((sum, tool) => sum + (tool.deferred ? 0 : tool.tokens), 0);
      const hosted = agent?.hostedTools.map((tool) => tool.hosted.type) ?? [];
      return { name, isAgent: agent !== undefined, tokens, tools, hosted };
    }),
  };
}

function viewTool({ definition, toolset, deferred = definition.behaviour.deferred }: ListedTool): ToolView {
  const { name, description, parameters, origin, behaviour } = definition;
  const wire = responses.tool(definition, wireSchema(parameters, true));
  const notes = Object.entries({
    'read-only': behaviour.readOnly,
    'needs approval': behaviour.needsApproval === true || typeof behaviour.needsApproval === 'object',
    'may need approval': ['function', 'string'].includes(typeof behaviour.needsApproval),
    'may be disabled': behaviour.enabled,
    deferred,
    'not strict': !wire.strict,
  }).flatMap(([note, holds]) => (holds ? note : []));
  const tokens = tokensIn(JSON.stringify(wire));
  return { name, description, origin, parameters, wire, tokens, notes, deferred: !!deferred, callable: !!toolset };
}
