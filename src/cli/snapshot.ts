import { structuredPatch } from 'diff';
import { BaseAgent } from '../agent/agent';
import type { AgentDefinition } from '../agent/definition';
import type { ListedTool, ToolGroup } from '../app/tools';
import { jsonText } from '../inspector/json-text';
import { persistedFields } from '../state/persist';
import { indented } from './terminal';

const HEADER = 'What the models are told. Written by "toolhand check --update": change the source, not this file.\n\n';

/**
 * All static model-facing text and schemas, and the stored names, in sections. Only a heading starts with "#".
 * @param computed What `instructions()` methods gave.
 */
export function snapshotOf(groups: readonly ToolGroup[], computed?: ReadonlyMap<AgentDefinition, string>): string {
  const texts = groups.map((group) => {
    const { agent, tools } = group;
    const owner = ownerOf(group);
    return [
      ...(agent ? agentSections(owner, agent, computed?.get(agent)) : []),
      ...tools.map((tool) => toolSection(owner, tool)),
    ].join('');
  });
  return normalize(HEADER + texts.sort().join(''));
}

function ownerOf({ name, agent }: ToolGroup): string {
  return agent ? `Agent ${name}` : name;
}

export function isSnapshot(text: string): boolean {
  return normalize(text).startsWith(HEADER.trim());
}

export function computesInstructions({ type }: AgentDefinition): boolean {
  return (type.prototype as BaseAgent).instructions !== BaseAgent.prototype.instructions;
}

function agentSections(owner: string, agent: AgentDefinition, computed: string | undefined): string[] {
  const { options, output, hostedTools, contextClass } = agent;
  const instructions =
    computed === undefined
      ? [computesInstructions(agent) && '(The instructions() method decides them on each turn.)', options.instructions]
      : ['(As instructions() gives them for the exported context.)', computed];
  // The keys in the store. The fields' own names may change freely.
  const stored = persistedFields({}, contextClass).map(({ key }) => key);
  return [
    section(`${owner}: instructions`, instructions.filter(Boolean).join('\n') || '(None.)'),
    stored.length ? section(`${owner}: stored names`, stored.sort().join('\n')) : '',
    output ? section(`${owner}: output`, jsonText(output.request.schema)) : '',
    // Their options stay out, since those can hold credentials.
    hostedTools.length
      ? section(`${owner}: hosted tools`, hostedTools.map(({ hosted }) => hosted.type).join('\n'))
      : '',
  ];
}

function toolSection(owner: string, { definition: { name, description, parameters }, deferred }: ListedTool): string {
  const text = [deferred && '(Deferred.)', description, jsonText(parameters)].filter(Boolean).join('\n');
  return section(`${owner}: tool ${name}`, text);
}

function section(heading: string, text: string): string {
  return `# ${heading}\n${indented(text, '  ')}\n\n`;
}

/** Git and editors may change the white space at the end of each line, and of the file. */
function normalize(text: string): string {
  const lines = text.trim().split(/\r\n?|\n/);
  return lines.map((line) => `${line.trimEnd()}\n`).join('');
}

/** The lines of a diff, section by section. Empty if nothing has changed. */
export function diffSnapshots(stored: string, current: string): string[] {
  const [before, after] = [sectionsOf(stored), sectionsOf(current)];
  const lines = [...new Set([...after.keys(), ...before.keys()])].flatMap((heading) => {
    const [old, now] = [before.get(heading), after.get(heading)];
    if (old === now) return [];
    const { hunks } = structuredPatch('', '', old ?? '', now ?? '', '', '', { context: 2 });
    const change = old === undefined ? ' (new)' : now === undefined ? ' (removed)' : '';
    return [heading + change, ...hunks.flatMap((hunk, index) => (index ? ['   ...', ...hunk.lines] : hunk.lines))];
  });
  const isReordered = [...before.keys()].join() !== [...after.keys()].join();
  return lines.length || !isReordered ? lines : ['# The tools are in another order'];
}

/** Two agents may have one name, and so share a heading. */
function sectionsOf(snapshot: string): Map<string, string> {
  const sections = new Map<string, string>();
  for (const [, heading, text] of normalize(snapshot).matchAll(/^(# .*)\n((?:(?!# )[^\n]*\n)*)/gm))
    sections.set(heading!, `${sections.get(heading!) ?? ''}${text!.trimEnd()}\n`);
  return sections;
}

/** A tool of the stored snapshot whose name the app no longer has, not even under `formerly`. */
export interface GoneTool {
  /** The agent or toolset that had it. */
  readonly owner: string;
  readonly name: string;
  /** The new tool that it was probably renamed to, as `Class.method`. */
  readonly successor?: string;
}

export function goneTools(stored: string, groups: readonly ToolGroup[]): GoneTool[] {
  const before = sectionsOf(stored);
  return groups.flatMap((group) => {
    const owner = ownerOf(group);
    const heading = `# ${owner}: tool `;
    const oldNames = [...before.keys()]
      .filter((one) => one.startsWith(heading))
      .map((one) => one.slice(heading.length));
    const known = group.tools.flatMap(({ definition: { name, behaviour } }) => [name, behaviour.formerly ?? []].flat());
    const gone = oldNames.filter((name) => !known.includes(name));
    const added = group.tools.filter(({ definition }) => !oldNames.includes(definition.name));
    return gone.map((name) => {
      const isSame = (tool: ListedTool): boolean =>
        [...sectionsOf(toolSection(owner, tool)).values()][0] === before.get(heading + name);
      const successor = added.find(isSame) ?? (gone.length === 1 && added.length === 1 ? added[0] : undefined);
      return { owner, name, successor: successor?.definition.origin };
    });
  });
}
