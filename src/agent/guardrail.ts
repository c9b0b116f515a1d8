import { injectable } from '../container/providers';
import { ConfigError } from '../core/errors';
import type { Item } from '../core/items';
import type { Awaitable, Class } from '../core/types';
import type { RunContext } from '../tool/context';
import type { GuardedCall } from '../tool/host';

/**
 * What a guardrail gives. Nothing lets the subject pass, and `{ block: reason }` stops it. For input and output,
 * `{ replace: text }` lets it pass with other text, and the original is never stored, traced or sent.
 */
export type Verdict = void | undefined | { readonly block: string } | { readonly replace: string };

/** What the user said. */
export interface GuardedInput {
  /** The text of all its messages. */
  readonly text: string;
  readonly items: readonly Item[];
}

/** Something that the agent is about to say. */
export interface GuardedOutput {
  readonly text: string;
  /** The validated answer. Absent for remarks beside tool calls, and for an answer that does not fit its type. */
  readonly value?: unknown;
}

export type Check<Subject, C> = (subject: Subject, ctx: RunContext<C>) => Awaitable<Verdict>;

/** A function, or an injectable class with a `check` method. */
export type Guardrail<Subject, C = unknown> = Check<Subject, C> | Class<{ check: Check<Subject, C> }>;

export interface Guardrails<C = unknown> {
  /** Run before anything else. A block ends the run, and the input is not stored. */
  readonly input?: readonly Guardrail<GuardedInput, C>[];
  /** Run before text is streamed or stored. A block ends the run. */
  readonly output?: readonly Guardrail<GuardedOutput, C>[];
  /** Run before each call. A block stops that call, and the model reads the reason. */
  readonly tool?: readonly Guardrail<GuardedCall, C>[];
}

export function isGuardrailClass<Subject>(
  guardrail: Guardrail<Subject>,
): guardrail is Class<{ check: Check<Subject, unknown> }> {
  return 'check' in (guardrail.prototype ?? {}) || injectable.all(guardrail as Class).length > 0;
}

export type Stage = keyof Guardrails;

/** Collects the guardrails of a class and its ancestors. Throws for a malformed entry, which would never run. */
export function gatherGuardrails(
  agent: string,
  layers: readonly (Guardrails | undefined)[],
): Record<Stage, Guardrail<never>[]> {
  const all: Record<Stage, Guardrail<never>[]> = { input: [], output: [], tool: [] };
  for (const [stage, list = []] of layers.flatMap((layer) => Object.entries(layer ?? {}))) {
    if (!Object.hasOwn(all, stage) || !Array.isArray(list) || list.some((one) => typeof one !== 'function')) {
      throw new ConfigError(`${agent}'s guardrails must be { input, output, tool }: lists of functions or classes.`);
    }
    all[stage as Stage].push(...(list as Guardrail<never>[]));
  }
  return all;
}
