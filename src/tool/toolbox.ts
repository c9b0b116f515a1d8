import { classOf } from '../core/marks';
import { memo } from '../core/memo';
import type { Awaitable, Class } from '../core/types';
import { type BoundTool, namesOf, type ToolDefinition } from './definition';
import { type FunctionTool, type ToolList, type ToolSource, unwrap } from './function-tool';
import { definitionsFor, isToolset } from './toolset';

/** The tools of one member, ready to call. */
interface Opened extends Pick<ToolList, 'isIncomplete'> {
  readonly definitions: readonly ToolDefinition[];
  /** What a tool source says about using them. */
  readonly instructions?: string;
  find(name: string): BoundTool | undefined;
}

/** Provides a toolbox with toolset instances and the tools of tool sources. */
export interface Supplier {
  /** The instance of a toolset class. */
  build(type: Class): unknown;
  list(source: ToolSource): Awaitable<ToolList>;
}

const byName = memo(
  (definitions: readonly ToolDefinition[]) =>
    new Map(definitions.flatMap((one) => namesOf(one).map((name) => [name, one]))),
);
const openSingles = memo((tools: readonly FunctionTool<never>[]): Opened => {
  const all = tools.map(unwrap);
  const named = new Map(all.flatMap((tool) => namesOf(tool.definition).map((name) => [name, tool])));
  return { definitions: all.map(({ definition }) => definition), find: (name) => named.get(name) };
});

export function isToolSource(member: object): member is ToolSource {
  return typeof member !== 'function' && 'listTools' in member && !isToolset(classOf(member));
}

/** A member's tools, without building it. Returns `undefined` for a tool source, which has to be asked. */
export function declaredBy(member: object): readonly ToolDefinition[] | undefined {
  if (Array.isArray(member)) return openSingles(member).definitions;
  return isToolSource(member) ? undefined : definitionsFor(member);
}

/**
 * Binds toolsets to tools, for a run, an MCP request or a command. A member is a toolset class or instance, a tool
 * source, or a list of single tools. Each is opened on first use.
 */
export class Toolbox {
  private readonly opened: (Opened | undefined)[];

  constructor(
    private readonly members: readonly object[],
    private readonly supplier: Supplier,
  ) {
    this.opened = members.map(() => undefined);
  }

  /** Each member's tools. The same array is returned until the tools change. */
  async list(): Promise<(readonly ToolDefinition[])[]> {
    const lists = [];
    for (let index = 0; index < this.members.length; index++) lists.push((await this.open(index)).definitions);
    return lists;
  }

  /** The instructions of the tool sources that have been opened. */
  get instructions(): string[] {
    return this.opened.flatMap((opened) => opened?.instructions || []);
  }

  /** Whether a tool source that has been opened could not list its tools. */
  get isIncomplete(): boolean {
    return this.opened.some((opened) => opened?.isIncomplete);
  }

  /** Opens only the member that declares the tool, if one does. */
  async find(name: string): Promise<BoundTool | undefined> {
    const owner = this.members.findIndex((member) => !isToolSource(member) && byName(declaredBy(member)!).has(name));
    await (owner < 0 ? this.list() : this.open(owner));
    return this.get(name);
  }

  /** Looks only in the members that are open. */
  get(name: string): BoundTool | undefined {
    for (const opened of this.opened) {
      const tool = opened?.find(name);
      if (tool) return tool;
    }
    return undefined;
  }

  private async open(index: number): Promise<Opened> {
    const member = this.members[index]!;
    if (this.opened[index]) return this.opened[index];
    if (Array.isArray(member)) return (this.opened[index] = openSingles(member));
    if (isToolSource(member)) {
      const tools = await this.supplier.list(member);
      const { instructions = member.instructions, isIncomplete } = tools;
      return (this.opened[index] = { ...openSingles(tools), instructions, isIncomplete });
    }
    const target = typeof member === 'function' ? ((await this.supplier.build(member as Class)) as object) : member;
    const definitions = definitionsFor(member, target);
    const find: Opened['find'] = (name) => {
      const definition = byName(definitions).get(name);
      return definition && { definition, target };
    };
    return (this.opened[index] = { definitions, find });
  }
}
