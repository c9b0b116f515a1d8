import { teamOf } from '../agent/definition';
import { say } from '../core/prompts';
import type { EventOf } from '../log/thread';
import type { Policy } from './policy';

/* The log holds results and answers as text for the model. A page needs the values that `toolhand types` declares. */

/** The answer of an agent that has an output type, as JSON. Gives nothing if the type has changed, and it no longer fits. */
export async function answerOf({ agent, output }: EventOf<'run_finished'>, policy: Policy): Promise<unknown> {
  const format = teamOf(policy.agent).get(agent)?.output;
  const decoded = await format?.decode(output);
  if (!decoded?.ok) return undefined;
  const json = JSON.parse(decoded.repaired ?? output) as { value: unknown };
  return format!.wrapped ? json.value : json;
}

/** The value that a tool returned, as JSON. `null` stands for nothing. */
export async function resultOf(event: EventOf<'tool_finished'>, { artifacts }: Policy): Promise<unknown> {
  const { output, returns, overflow } = event;
  // Notes for the model are lines of their own: one on an edit comes before the result, and any others follow it.
  const logged = output.startsWith(say.edited('')) ? output.slice(output.indexOf('\n') + 1) : output;
  const text = overflow ? (await artifacts.load(overflow, 0))?.text() : logged;
  if (text === undefined) return null;
  const [firstLine = ''] = text.split('\n', 1);
  if (returns === 'json') return JSON.parse(firstLine);
  if (returns === 'text') return text;
  // Either the tool returned nothing, or the result was logged before events had `returns`.
  return firstLine === say.done ? null : jsonOrText(text);
}

/** The object or list that a text holds, or else the text. */
export function jsonOrText(source: string): unknown {
  try {
    return /^[[{]/.test(source) ? JSON.parse(source) : source;
  } catch {
    return source;
  }
}
