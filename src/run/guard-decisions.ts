import type { AgentDefinition } from '../agent/definition';
import type { EventBody } from '../core/events';
import type { RunState } from '../log/conversation';
import { isRecord } from '../schema/parse';
import { guardInput, guardrailsOf } from './guard';
import { GuardrailError } from './result';
import type { Run } from './run';

/**
 * Has the input guardrails of `agents` check the text in a user's answers, reasons and edits, since the model is going
 * to read it. Gives the events with any replacements made.
 */
export async function guardDecisions(
  run: Run,
  events: readonly EventBody[],
  state: RunState,
  ...agents: AgentDefinition[]
): Promise<EventBody[]> {
  if (!guardrailsOf('input', ...agents).length) return [...events];
  /** @param ours Text in the value that the user did not write. */
  const guard = async <T>(value: T, ours: readonly string[] = []): Promise<T> => {
    const texts = [...new Set(textsIn(value))].filter((text) => text && !ours.includes(text));
    if (!texts.length) return value;
    const passed = await guardInput(
      run,
      texts.map((content) => ({ role: 'user', content })),
      ...agents,
    );
    const replaced = new Map(texts.map((text, index) => [text, passed[index]!.content as string]));
    return [...replaced].every(([before, after]) => before === after) ? value : (withTexts(value, replaced) as T);
  };

  const guarded: EventBody[] = [];
  for (const event of events) {
    if (event.type === 'question_answered') {
      const value = await guard(event.value, wordsOf(state.asked!.get(event.callId)!.question!.schema));
      guarded.push(value === event.value ? event : { ...event, value, replaced: true });
    } else if (event.type === 'approval_decided') {
      const edit = event.edited?.approval.arguments;
      if ((await guard(edit, textsIn(state.asked!.get(event.callId)!.approval?.arguments))) !== edit) {
        throw new GuardrailError('input', 'It would replace text in the edit, which must run as it was written.');
      }
      guarded.push({ ...event, reason: await guard(event.reason) });
    } else guarded.push(event);
  }
  return guarded;
}

/** Every string in a JSON value, its keys included. */
function textsIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(textsIn);
  return isRecord(value) ? Object.entries(value).flatMap(textsIn) : typeof value === 'string' ? [value] : [];
}

/** The field names and the choices that a schema gives, at any depth. */
function wordsOf(schema: unknown): string[] {
  if (!isRecord(schema)) return Array.isArray(schema) ? schema.flatMap(wordsOf) : [];
  const own = [...Object.keys(schema.properties ?? {}), ...textsIn(schema.enum), ...textsIn(schema.const)];
  return [...own, ...Object.values(schema).flatMap(wordsOf)];
}

function withTexts(value: unknown, replaced: ReadonlyMap<string, string>): unknown {
  if (Array.isArray(value)) return value.map((item) => withTexts(item, replaced));
  if (isRecord(value)) return Object.fromEntries(withTexts(Object.entries(value), replaced) as [string, unknown][]);
  return typeof value === 'string' ? (replaced.get(value) ?? value) : value;
}
