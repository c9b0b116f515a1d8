import { ConfigError } from '../core/errors';
import type { HistoryState } from '../core/events';
import type { Thread } from '../log/thread';
import type { ToolSpec } from '../model/model';
import type { RunContext, ToolContext } from '../tool/context';
import type { ToolDefinition } from '../tool/definition';
import { sayOfSkills } from './prompts';
import { readSkills, type Skill } from './read';
import type { Skills } from './skills';
import { loadSkillTool, readSkillFileTool, searchSkillsTool } from './tools';

/** The most that the list of skills adds to every request: about 3,000 tokens. A longer list is searched instead. */
const MAX_LIST_CHARS = 12_000;
/** After a summary, this much text of loaded skills moves into the instructions. The newest skill always does. */
const MAX_CARRIED_CHARS = 50_000;

/** A skill as one agent has it. */
interface Entry {
  readonly name: string;
  /** What `loadSkill` returns. */
  readonly text: string;
  readonly toolNames: readonly string[];
}

/** What the library needs from its agent. */
interface LibraryHost {
  /** The tools of a toolset that loads with a skill. None if the agent also lists that toolset itself. */
  toolsOf(toolset: object): readonly ToolDefinition[];
  search(skills: readonly ToolSpec[], query: string, ctx: RunContext): Promise<readonly string[]>;
}

/**
 * An agent's skills. It holds nothing of any conversation: which skills are loaded is read from the history.
 *
 * A skill's text arrives as the result of `loadSkill`, at the end of the history, so the provider's cache holds. When a
 * summary drops that result, the cache is lost anyway, and from then on the text is sent with the instructions.
 */
export class SkillLibrary {
  /** `loadSkill`, with `searchSkills` if the list is long and `readSkillFile` if any skill has files. */
  readonly tools: readonly ToolDefinition[];
  private readonly overview: string;
  private readonly byMarker = new Map<string, Entry>();
  private readonly byText = new Map<string, Entry>();
  /** For each tool that loads with skills, those skills. */
  private readonly byToolName = new Map<string, Entry[]>();

  constructor(folders: readonly Skills[], host: LibraryHost) {
    const all = folders.flatMap(readSkills);
    for (const skill of all) {
      const twin = all.find(({ name }) => name === skill.name)!;
      if (twin !== skill) throw new ConfigError(`${twin.manifest} and ${skill.manifest} have one name. Rename one.`);
      this.add(skill, skill.toolsets.flatMap(host.toolsOf));
    }
    const list = sayOfSkills.list(all);
    const names = all.map(({ name }) => name).join(', ');
    const isListed = list.length <= MAX_LIST_CHARS;
    this.overview = isListed
      ? sayOfSkills.listed(list)
      : sayOfSkills.unlisted(all.length, names.length <= MAX_LIST_CHARS / 2 ? names : undefined);

    const searchable = all.map(({ name, description }) => ({ name, description, parameters: {} }));
    const search = async (query: string, ctx: RunContext): Promise<Skill[]> =>
      (await host.search(searchable, query, ctx)).flatMap((found) => all.filter(({ name }) => name === found));
    this.tools = [
      loadSkillTool(all, ({ name }, ctx) => this.load(this.byMarker.get(markerOf(name))!, ctx)),
      ...(isListed ? [] : [searchSkillsTool(search)]),
      ...(all.some(({ files }) => files.length) ? [readSkillFileTool(all)] : []),
    ];
  }

  /** The most tools that one skill brings. */
  get mostTools(): number {
    return Math.max(...[...this.byMarker.values()].map(({ toolNames }) => toolNames.length));
  }

  /** Whether the tool stays out of requests until a skill is loaded. */
  owns(toolName: string): boolean {
    return this.byToolName.has(toolName);
  }

  /** What to tell a model that calls a skill's tool before it has loaded the skill. `undefined` if the call may run. */
  whyLocked(toolName: string, history: HistoryState): string | undefined {
    const owners = this.byToolName.get(toolName);
    if (!owners || this.loaded(history).some((entry) => owners.includes(entry))) return undefined;
    return sayOfSkills.loadFirst(toolName, owners[0]!.name);
  }

  loadedToolNames(history: HistoryState): string[] {
    return this.loaded(history).flatMap(({ toolNames }) => toolNames);
  }

  /** The list of skills, and the text of those that were loaded and have since left the history. */
  instructions(history: HistoryState): string[] {
    const { carried, left } = this.dropped(history);
    return [
      this.overview,
      ...(carried.length ? [sayOfSkills.loadedEarlier, ...carried.map(({ text }) => text)] : []),
      ...(left.length ? [sayOfSkills.loadAgain(left.map(({ name }) => name))] : []),
    ];
  }

  private add(skill: Skill, tools: readonly ToolDefinition[]): void {
    const toolNames = tools.map(({ name }) => name);
    const entry = { name: skill.name, toolNames, text: sayOfSkills.text(skill, toolNames) };
    this.byMarker.set(markerOf(skill.name), entry);
    this.byText.set(entry.text, entry);
    for (const name of toolNames) this.byToolName.set(name, [...(this.byToolName.get(name) ?? []), entry]);
  }

  /** Marks a skill as loaded. Gives its text, unless the model can see that already. */
  private load(entry: Entry, ctx: ToolContext): string {
    const history = ctx.thread as Thread;
    ctx.actions.offer([markerOf(entry.name), ...entry.toolNames]);
    const isVisible = this.inItems(history).includes(entry) || this.dropped(history).carried.includes(entry);
    return isVisible ? sayOfSkills.alreadyLoaded(entry.name) : entry.text;
  }

  /** A skill is loaded if it has a marker, or if its text is in the history. A history passed in as input has no markers. */
  private loaded(history: HistoryState, present = this.inItems(history)): Entry[] {
    const marked = history.found.flatMap((marker) => this.byMarker.get(marker) ?? []);
    return [...new Set([...marked, ...present])];
  }

  private inItems({ items }: HistoryState): Entry[] {
    return items.flatMap((item) => (item.role === 'tool' && this.byText.get(item.content)) || []);
  }

  /** The loaded skills whose text has left the history. The newest are `carried` into the instructions, and the rest `left`. */
  private dropped(history: HistoryState): { carried: Entry[]; left: Entry[] } {
    const present = this.inItems(history);
    const left = this.loaded(history, present).filter((entry) => !present.includes(entry));
    const carried = left.splice(-1);
    const fits = (next: Entry): boolean =>
      carried.reduce((sum, { text }) => sum + text.length, next.text.length) <= MAX_CARRIED_CHARS;
    while (left.length && fits(left.at(-1)!)) carried.unshift(left.pop()!);
    return { carried, left };
  }
}

/** Marks a skill as loaded in `history.found`, which survives a summary. No tool's name has a colon, so none can clash. */
function markerOf(name: string): string {
  return `skill:${name}`;
}
