import { ToolError } from '../core/errors';
import type { ApprovalRequest, CallEffects, FailureReason, OpenQuestion } from '../core/events';
import { newId } from '../core/ids';
import type { Media } from '../core/items';
import { say } from '../core/prompts';
import { type Attachment, serializeResult } from './media';

/** The outcome of a call. */
export type Outcome = Returned | Failed | Waiting;
export type Finished = Returned | Failed;

export interface Returned {
  readonly kind: 'returned';
  readonly value: unknown;
  /** What the model reads. */
  readonly output: string;
  readonly effects?: CallEffects;
  /** The pictures and documents in the value, and what they were saved as. */
  readonly attachments?: readonly Attachment[];
  readonly media?: readonly Media[];
  /** The names of the artifacts that the call saved. */
  readonly artifacts?: readonly string[];
  /** The artifact that holds the whole of an oversized output. */
  readonly overflow?: string;
}

export interface Failed extends Pick<Returned, 'output' | 'artifacts' | 'overflow'> {
  readonly kind: 'failed';
  readonly reason: FailureReason;
  /** An error that only the app may see. The model gets just the reference. */
  readonly hidden?: { readonly error: unknown; readonly reference: string };
}

/** The call has no result yet, and is made again when its run continues. */
export type Waiting =
  { readonly kind: 'waiting'; readonly on: 'approval'; readonly request: ApprovalRequest } | Paused | Asked;

/** A delegate or a script has stopped before its end, and goes on when the run does. */
export const PAUSED = { kind: 'waiting', on: 'nested' } as const;
export type Paused = typeof PAUSED;

/** The method has run, and its result is to come from outside. */
export interface Asked extends Pick<Returned, 'effects' | 'artifacts'> {
  readonly kind: 'waiting';
  readonly on: 'question';
  readonly question: OpenQuestion;
}

export function returned(value: unknown): Finished {
  if (value === undefined || typeof value === 'string') return { kind: 'returned', value, output: value ?? say.done };
  try {
    const [output, attachments] = serializeResult(value);
    return { kind: 'returned', value, output, attachments };
  } catch (error) {
    return hide(error, 'unsendable', say.unsendable);
  }
}

export function failed(reason: FailureReason, output: string): Failed {
  return { kind: 'failed', reason, output };
}

/** A failure whose error is hidden from the model, which sees only `output`. */
export function hide(error: unknown, reason: FailureReason, output: (reference: string) => string): Failed {
  const reference = newId().slice(0, 8);
  return { kind: 'failed', reason, output: output(reference), hidden: { error, reference } };
}

/** Converts a thrown error to an outcome. The model sees only a `ToolError`'s message, as others may hold secrets. */
export function thrown(error: unknown): Failed {
  return error instanceof ToolError ? failed('tool_error', error.message) : hide(error, 'exception', say.crashed);
}
