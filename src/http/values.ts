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

/** Gives a function that completes an event. It returns the event itself, at once, if there is nothing to add. */
export function completer(
  entry: AgentDefinition,
  artifacts: Pick<Artifacts, 'load'>,
  reveals: (toolName: string) => boolean,
): (event: RunEvent) => Promise<ShownEvent> {
  return async (event) => {
    if (event.type === 'tool_finished' && event.overflow && !event.failure && reveals(event.toolName))
      return { ...event, whole: (await artifacts.load(event.overflow, 0))?.text() };
    const format = event.type === 'run_finished' && teamOf(entry).get(event.agent)?.output;
    if (!format) return event;
    // An answer from before its type changed may no longer fit. It is then shown only as text.
    const decoded = await format.decode(event.output);
    if (!decoded.ok) return event;
    const json = JSON.parse(decoded.repaired ?? event.output) as { value: unknown };
    return { ...event, answer: format.wrapped ? json.value : json };
  };
}

/** The value that a tool returned, as JSON. `null` stands for nothing. */
export function resultOf({ output, whole, returns, overflow }: Extract<ShownEvent, { type: 'tool_finished' }>): unknown {
  if (overflow && whole === undefined) return null;
  // Notes for the model are lines of their own: one on an edit comes before the result, and any others follow it.
  const text = whole ?? (output.startsWith(say.edited('')) ? output.slice(output.indexOf('\n') + 1) : output);
  const [firstLine = ''] = text.split('\n', 1);
  if (returns === 'json') return JSON.parse(firstLine);
  if (returns === 'text') return text;
  // Either the tool returned nothing, or the result was logged before formats said what it was.
  return firstLine === say.done ? null : jsonOrText(text);
}
