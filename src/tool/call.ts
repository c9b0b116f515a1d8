import { messageOf, StateError, ToolError } from '../core/errors';
import type { FailureCause } from '../core/events';
import { newId } from '../core/ids';
import { say } from '../core/prompts';
import { isThenable } from '../core/types';
import { serialize } from '../schema/serialize';
import type { RunContext, ToolContext } from './context';
import type { BoundTool, ToolDefinition } from './definition';

/* The stages of one call. The runner, `invoke`, the command line and MCP all go through these. */

const TIMEOUT_MS = 120_000;
export const MAX_RESULT_CHARS = 20_000;
/** Past this, `setTimeout` fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Outcome {
  /** What the model reads. */
  readonly output: string;
  readonly failure?: FailureCause;
  /** What the tool returned. */
  readonly value?: unknown;
  /** An error for the app alone, and the reference that ties it to what the model read. */
  readonly hidden?: { readonly error: unknown; readonly reference: string };
  /** The artifact that holds the whole output. */
  readonly overflow?: string;
}

export interface Admitted {
  readonly args: unknown;
  readonly repaired?: string;
}

export function hide(error: unknown, failure: FailureCause, output: (reference: string) => string): Outcome {
  const reference = newId().slice(0, 8);
  return { output: output(reference), failure, hidden: { error, reference } };
}

/** Only a `ToolError` was written for the model. Any other may hold secrets. */
export function thrown(error: unknown): Outcome {
  return error instanceof ToolError ? { output: error.message, failure: 'tool' } : hide(error, 'tool', say.crashed);
}

/** What the model is told when a draft could not be saved. Rethrows anything but a `StateError`. */
export function unsaved(error: unknown): Outcome {
  if (!(error instanceof StateError)) throw error;
  return hide(error, 'result', () => say.unsaved(messageOf(error)));
}

/** Gives the decoded arguments, or the refusal. `undefined` means that the tool is not enabled. */
export async function admit(
  definition: ToolDefinition,
  ctx: RunContext,
  text: string,
  parsed?: unknown,
): Promise<Admitted | Outcome | undefined> {
  const { enabled } = definition.behaviour;
  if (enabled && !(await enabled(ctx))) return undefined;
  const decoding = definition.shape.decode(text, parsed);
  const decoded = isThenable(decoding) ? await decoding : decoding;
  if (decoded.ok) return { args: decoded.value, repaired: decoded.repaired };
  return { output: say.badArguments(definition.name, decoded.problems), failure: 'model' };
}

/**
 * Runs the tool against its timeout and the run's abort, and never throws. If the tool did not return, its draft is
 * abandoned. Otherwise saving the draft is up to the caller.
 */
export async function execute(
  { definition, target }: BoundTool,
  args: unknown,
  ctx: ToolContext,
  around?: (next: () => unknown) => unknown,
): Promise<Outcome> {
  const { cancellation, environment, draft } = ctx;
  const { timeoutMs = TIMEOUT_MS } = definition.behaviour;
  cancellation.follow((ctx.outer ?? environment).cancellation);
  let timer: NodeJS.Timeout | undefined;
  let value: unknown;
  try {
    const run = (): unknown => definition.run(target, args, ctx);
    value = environment.workspace.within(draft, around ? () => around(() => undoneOnError(run, ctx)) : run);
    if (isThenable(value)) {
      if (timeoutMs <= LONGEST_TIMER_MS) timer = setTimeout(timeOut, timeoutMs, ctx, timeoutMs);
      value = await cancellation.race(value);
    }
  } catch (error) {
    draft?.abandon();
    if (!cancellation.aborted) return thrown(error);
    if ((ctx.outer ?? environment).cancellation.aborted) return { output: say.interrupted, failure: 'tool' };
    return hide(cancellation.reason, 'tool', () => say.timedOut(timeoutMs));
  } finally {
    clearTimeout(timer);
    cancellation.unfollow();
  }
  return returned(value);
}

/** A hook may try again, or answer in the tool's place. Neither should save what the failed attempt wrote. */
async function undoneOnError(run: () => unknown, { draft }: ToolContext): Promise<unknown> {
  try {
    return await run();
  } catch (error) {
    draft?.reset();
    throw error;
  }
}

function timeOut(ctx: ToolContext, ms: number): void {
  // First, so that nothing that the tool does on hearing of the abort can count.
  ctx.draft?.abandon();
  ctx.cancellation.abort(new DOMException(`${ctx.toolName} did not answer within ${ms} ms.`, 'TimeoutError'));
}

export function returned(value: unknown): Outcome {
  try {
    return { value, output: value === undefined ? say.done : typeof value === 'string' ? value : serialize(value) };
  } catch (error) {
    return hide(error, 'result', say.unsendable);
  }
}

export function isOversized({ behaviour }: ToolDefinition, { output }: Outcome): boolean {
  return output.length > (behaviour.maxResultChars ?? MAX_RESULT_CHARS);
}

/** Keeps an oversized output as an artifact, and leaves the model its start. */
export async function overflow({ behaviour }: ToolDefinition, outcome: Outcome, ctx: ToolContext): Promise<Outcome> {
  const { output } = outcome;
  const name = `${ctx.toolName}-result-${newId().slice(0, 8)}`;
  try {
    await ctx.artifacts.save(name, output, 'text/plain');
  } catch (error) {
    return hide(error, 'result', say.unsendable);
  }
  // The note counts towards the limit, unless the limit is so small that the note would be most of it.
  const limit = behaviour.maxResultChars ?? MAX_RESULT_CHARS;
  const room = Math.max(limit - say.overflow('', output.length, name).length - 10, limit >> 1);
  return { ...outcome, overflow: name, output: say.overflow(slice(output, 0, room), output.length, name) };
}

/** A slice that does not end in the middle of a character. */
export function slice(text: string, offset: number, length: number): string {
  return text.slice(offset, offset + length).replace(/(?<=[^])[\ud800-\udbff]$/, '');
}
