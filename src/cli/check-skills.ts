import type { AgentDefinition } from '../agent/definition';
import { readSkills } from '../skills/read';
import { isToolSource } from '../tool/toolbox';
import type { Finding } from './findings';

/** Finds the skills whose `allowed-tools` name a tool that their agent does not have. */
export function missingToolsOfSkills(agent: AgentDefinition, toolNames: readonly string[]): Finding[] {
  // The check connects to no server, so it cannot rule out that one has the tool.
  const hasSources = agent.toolsets.some(isToolSource);
  return agent.skills.flatMap(readSkills).flatMap(({ name, manifest, allowedTools }): Finding[] => {
    const missing = allowedTools.filter((tool) => !toolNames.includes(tool)).join(', ');
    if (!missing) return [];
    const problem = `The skill ${name} names ${missing} in allowed-tools, which ${agent.name} does not have`;
    return hasSources
      ? [{ severity: 'warning', file: manifest, message: `${problem}, unless a remote server provides it.` }]
      : [{ severity: 'error', file: manifest, message: `${problem}. Add the tool, or correct the name.` }];
  });
}
