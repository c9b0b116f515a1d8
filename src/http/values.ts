import { type AgentDefinition, teamOf } from '../agent/definition';
import type { RunEvent } from '../core/events';
import { say } from '../core/prompts';
import type { Artifacts } from '../state/artifacts';
import { jsonOrText } from './body';

/* The log holds results and answers as text for the model. A page needs the values that `toolhand types` declares. */

/** An event with what `View` cannot work out without waiting. */
export type ShownEvent = RunEvent & {
  /** Of an oversized result: all of its text. */
  readonly whole?: string;
  /** Of a finished run whose agent has an output type. */
  readonly answer?: unknown;
};

/** What it takes to complete the events of one chat. */
export interface ValueSource {
  readonly agent: AgentDefinition;
  readonly artifacts: Pick<Artifacts, 'load'>;
  reveals(toolName: string): boolean;
}

/** Every event that is to be shown passes through this on its way to a `View`. */
export async function withValues(event: RunEvent, source: ValueSource): Promise<ShownEvent> {
  if (event.type === 'tool_finished' && event.overflow && !event.failure && source.reveals(event.toolName))
    return { ...event, whole: (await source.artifacts.load(event.overflow, 0))?.text() };
  if (event.type !== 'run_finished') return event;
  const format = teamOf(source.agent).get(event.agent)?.output;
  const decoded = await format?.decode(event.output);
  // An answer from before its type changed may no longer fit. It is then shown only as text.
  if (!decoded?.ok) return event;
  const json = JSON.parse(decoded.repaired ?? event.output) as { value: unknown };
  return { ...event, answer: format!.wrapped ? json.value : json };
}

/** The value that a tool returned, as JSON. `null` stands for nothing. */
export function resultOf({
  output,
  whole,
  returns,
  overflow,
}: Extract<ShownEvent, { type: 'tool_finished' }>): unknown {
  if (overflow && whole === undefined) return null;
  // Notes for the model are lines of their own: one on an edit comes before the result, and any others follow it.
  const text = whole ?? (output.startsWith(say.edited('')) ? output.slice(output.indexOf('\n') + 1) : output);
  const [firstLine = ''] = text.split('\n', 1);
  if (returns === 'json') return JSON.parse(firstLine);
  if (returns === 'text') return text;
  // Either the tool returned nothing, or the result was logged before events had `returns`.
  return firstLine === say.done ? null : jsonOrText(text);
}
