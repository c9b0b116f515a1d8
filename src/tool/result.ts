import { newId } from '../core/ids';
import type { Media } from '../core/items';
import { say } from '../core/prompts';
import { slice } from '../core/text';
import type { CallRecord } from '../log/thread';
import { type RunArtifacts, type SavedArtifact, similarName } from '../state/artifacts';
import { requestFor } from './approval';
import type { ActiveCall } from './active-call';
import type { ToolDefinition } from './definition';
import { type Asked, type Failed, type Finished, hide, returned, type Returned } from './outcome';
import { type Attachment, serializeResult } from './media';
import { termsOf } from './need';
import type { Question } from './question';

/* Turning a method's return value into an outcome. */

export function asked({ callId }: CallRecord, tool: ToolDefinition, args: unknown, given: Question): Asked {
  const { toolName, arguments: shown } = requestFor(callId, tool, tool.shape.view(args));
  const question = {
    callId,
    toolName,
    arguments: shown,
    ...termsOf(`ask in ${tool.origin}`, given),
    schema: tool.answer?.().schema,
  };
  return { kind: 'waiting', on: 'question', question };
}

/** Makes a question's answer the call's result, and applies the actions that the method requested before it asked. */
export function answered({ question }: CallRecord, value: unknown): Finished {
  const outcome = returned(value);
  const { effects } = question!;
  return effects && outcome.kind === 'returned' ? { ...outcome, effects } : outcome;
}

/** Tells the model what `state.update` saved before the call failed, so that it does not take the call to be undone. */
export function withKeptUpdates(outcome: Failed, active: ActiveCall | undefined): Failed {
  const keys = active?.transaction?.updatedKeys;
  return keys?.length ? { ...outcome, output: `${outcome.output}\n${say.keptUpdates(keys)}` } : outcome;
}

/** Stores each picture and document once, as an artifact. */
export async function withMedia(active: ActiveCall, outcome: Returned): Promise<Finished> {
  const { artifacts } = active.host.ctx.environment.workspace;
  const media: Media[] = [...(active.media ?? [])];
  const renamed = new Map<Attachment, string>();
  try {
    for (const attachment of outcome.attachments ?? []) {
      const { name, data, mimeType, version } = attachment;
      const save = (): Promise<SavedArtifact> => artifacts.saveAsNew(name, data, mimeType);
      const saved =
        version === undefined ? await (active.transaction?.saveArtifact(name, save) ?? save()) : { name, version };
      if (saved.name !== name) renamed.set(attachment, saved.name);
      media.push({ ...saved, mimeType, bytes: data.length });
    }
    const [output] = renamed.size ? serializeResult(outcome.value, renamed) : [outcome.output];
    return { ...outcome, output, media };
  } catch (error) {
    return hide(error, 'unsendable', say.unsendable);
  }
}

/** Returns `name`, or a similar one if an artifact already has it. */
export async function freeName(artifacts: RunArtifacts, name: string): Promise<string> {
  return (await artifacts.has(name)) ? similarName(name) : name;
}

/** Saves an oversized output as an artifact, and gives the model only its start. */
export async function shorten(active: ActiveCall, outcome: Finished, limit: number): Promise<Finished> {
  const { output } = outcome;
  const name = `${active.record.toolName}-result-${newId().slice(0, 8)}`;
  try {
    await active.host.ctx.environment.workspace.artifacts.save(name, output, 'text/plain');
  } catch (error) {
    return hide(error, 'unsendable', say.unsendable);
  }
  active.host.parent?.noteOverflow(name);
  // The note counts towards the limit, unless the limit is so small that the note would be most of it.
  const room = Math.max(limit - say.overflow('', output.length, name).length - 10, limit >> 1);
  return { ...outcome, overflow: name, output: say.overflow(slice(output, 0, room), output.length, name) };
}
