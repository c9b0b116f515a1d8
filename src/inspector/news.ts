import type { TurnCause } from '../core/events';
import { type Item, textOf } from '../core/items';
import { slice } from '../core/text';

const HEADLINE_CHARS = 120;

/** A run's input. Both a queued run's `request` and a `run_started` event have these fields. */
interface Opening {
  readonly input: readonly Item[];
  readonly cause?: TurnCause;
}

/** What a turn that no user sent is about. */
export function newsOf({ input, cause }: Opening): { readonly title: string; readonly text: string } | undefined {
  if (!cause) return undefined;
  if (cause.outcome) return { title: `Outcome of ${cause.toolName}`, text: cause.outcome.output };
  // The first line is for the model.
  return { title: 'Reminder', text: textOf(input.at(-1)!).replace(/^.*\n/, '') };
}

/** `newsOf` as one line. */
export function headlineOf(opening: Opening): string | undefined {
  const news = newsOf(opening);
  return news && slice(`${news.title}: ${news.text}`, 0, HEADLINE_CHARS).replace(/\s+/g, ' ');
}

/** The headline of a run that has not begun, unless a user sent it. */
export function queuedHeadline(record: { readonly request?: string } | undefined): string | undefined {
  return record?.request === undefined ? undefined : headlineOf(JSON.parse(record.request) as Opening);
}
