import { ToolError } from '../core/errors';
import type { ApprovalRequest, CallEffects, FailureReason } from '../core/events';
import { newId } from '../core/ids';
import { say } from '../core/prompts';
import { serialize } from '../schema/serialize';

/** How a call came out. */
export type Outcome = Returned | Failed | Waiting;
export type Finished = Returned | Failed;

export interface Returned {
  readonly kind: 'returned';
  readonly value: unknown;
  /** What the model reads. */
  readonly output: string;
  readonly effects?: CallEffects;
  /** The names of the artifacts that the call saved. */
  readonly artifacts?: readonly string[];
  /** The artifact that holds the whole of an oversized output. */
  readonly overflow?: string;
}

export interface Failed extends Pick<Returned, 'output' | 'artifacts' | 'overflow'> {
  readonly kind: 'failed';
  readonly reason: FailureReason;
  /** An error for the app alone, and the reference that ties it to what the model read. */
  readonly hidden?: { readonly error: unknown; readonly reference: string };
}

/** The call has no result yet, and is made again when its run continues. */
export type Waiting =
  | { readonly kind: 'waiting'; readonly on: 'approval'; readonly request: ApprovalRequest }
  | { readonly kind: 'waiting'; readonly on: 'delegate' };

export function returned(value: unknown): Finished {
  try {
    const output = value === undefined ? say.done : typeof value === 'string' ? value : serialize(value);
    return { kind: 'returned', value, output };
  } catch (error) {
    return hide(error, 'unsendable', say.unsendable);
  }
}

export function failed(reason: FailureReason, output: string): Failed {
  return { kind: 'failed', reason, output };
}

/** A failure of which the model learns only `output`. */
export function hide(error: unknown, reason: FailureReason, output: (reference: string) => string): Failed {
  const reference = newId().slice(0, 8);
  return { kind: 'failed', reason, output: output(reference), hidden: { error, reference } };
}

/** Only a `ToolError` was written for the model. Any other may hold secrets. */
export function thrown(error: unknown): Failed {
  return error instanceof ToolError ? failed('tool_error', error.message) : hide(error, 'exception', say.crashed);
}
