import { ToolError } from '../core/errors';
import { say } from '../core/prompts';
import type { ToolContext } from './context';
import { Ctx, Tool, Toolset } from './decorators';
import { searchTools } from './search';

const NO_PARAMETERS = {};

/** Long-term notes about the current user. */
@Toolset()
export class MemoryTools {
  /** The state key that holds the notes. */
  protected readonly key: string = 'user:notes';
  protected readonly maxNotes: number = 1_000;

  /**
   * Remember a lasting fact about the user for later conversations. Replaces any note on the same topic.
   * @param topic A short label, such as "allergies"
   */
  @Tool({ idempotent: true })
  async saveNote(
    @Ctx() ctx: ToolContext,
    /** @minLength 1 @maxLength 100 */ topic: string,
    /** @minLength 1 @maxLength 2000 */ text: string,
  ): Promise<void> {
    await ctx.state.update<Map<string, string>>(this.key, (notes = new Map()) => {
      if (!notes.has(topic) && notes.size >= this.maxNotes) throw new ToolError(say.notesFull);
      return notes.set(topic, text);
    });
  }

  /**
   * Read what is known about the user from earlier conversations.
   * @param topic Leave out for all notes
   */
  @Tool({ readOnly: true })
  recallNotes(@Ctx() ctx: ToolContext, topic?: string): Record<string, string> {
    const notes = this.notes(ctx);
    if (topic === undefined) return Object.fromEntries(notes);
    if (!notes.has(topic)) throw new ToolError(say.noNote([...notes.keys()]));
    return { [topic]: notes.get(topic)! };
  }

  /** Find the notes about the user that match some words. */
  @Tool({ readOnly: true })
  searchNotes(@Ctx() ctx: ToolContext, query: string): Record<string, string> {
    const notes = [...this.notes(ctx)].map(([name, description]) => ({ name, description, parameters: NO_PARAMETERS }));
    return Object.fromEntries(searchTools(notes, query, 10).map(({ name, description }) => [name, description]));
  }

  /** Delete the note on a topic. */
  @Tool({ idempotent: true })
  async forgetNote(@Ctx() ctx: ToolContext, topic: string): Promise<void> {
    await ctx.state.update<Map<string, string>>(this.key, (notes = new Map()) => {
      if (!notes.delete(topic)) throw new ToolError(say.noNote([...notes.keys()]));
      return notes;
    });
  }

  /** The current user's notes by topic, for instance to quote in instructions. */
  notes({ state }: Pick<ToolContext, 'state'>): ReadonlyMap<string, string> {
    return state.get<Map<string, string>>(this.key) ?? new Map();
  }
}
