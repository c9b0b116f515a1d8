import { type ListedTool, type ToolGroup, toolGroupsOf, unknownTool } from '../app/tools';
import { jsonText } from '../inspector/json-text';
import type { ToolGroupView, ToolView } from '../inspector/protocol';
import { viewTools } from '../inspector/tool-views';
import { withApp } from './open-app';
import { counted, indented, print, printJson } from './terminal';

export function tools(file: string, names: readonly string[], flags: { readonly json?: boolean }): Promise<number> {
  return withApp(file, { preview: true }, async (app) => {
    const all = await toolGroupsOf(app);
    const view = viewTools(names.length ? chosen(all, new Set(names)) : all);
    if (flags.json) printJson(view);
    else {
      view.groups.forEach(printGroup);
      print(['dim', `Tokens are ${view.encoding}, of each tool's JSON as OpenAI's Responses API gets it.`]);
    }
    return 0;
  });
}

function chosen(all: readonly ToolGroup[], names: ReadonlySet<string>): ToolGroup[] {
  const known = new Set(all.flatMap(({ name, tools }) => [name, ...tools.flatMap(namesOf)]));
  for (const name of names) if (!known.has(name)) throw unknownTool(name, known);
  return all.flatMap((group) => {
    const tools = group.tools.filter((tool) => namesOf(tool).some((name) => names.has(name)));
    return names.has(group.name) ? group : tools.length ? { ...group, tools } : [];
  });
}

/** Its own name, `Class.method` and `Class`. */
function namesOf({ definition: { name, origin } }: ListedTool): string[] {
  return [name, ...(/^([^\s.]+)\.\S+$/.exec(origin) ?? [])];
}

function printGroup({ name, isAgent, tools, tokens, hosted }: ToolGroupView): void {
  const deferred = tools.filter((tool) => tool.deferred).length;
  const facts = [counted(tools.length - deferred, 'tool'), counted(tokens, 'token')];
  if (deferred) facts.push(`${deferred} more deferred`);
  print([['bold', 'underline'], isAgent ? `Agent ${name}` : name], `  ${facts.join(', ')}\n`);
  tools.forEach(printTool);
  if (hosted.length) print(`  Run by the provider, and not counted: ${hosted.join(', ')}\n`);
}

function printTool({ name, description, origin, tokens, notes, wire }: ToolView): void {
  const facts = [counted(tokens, 'token'), ...notes, origin].join(', ');
  print('  ', [['bold', 'cyan'], name], ['dim', `  ${facts}`]);
  print(description ? indented(description, '    ') : ['yellow', '    (no description)']);
  print(['dim', `    ${jsonText(wire.parameters, { indent: '    ' })}`], '\n');
}
