import type { Awaitable, JsonSchema } from '../core/types';

/** One thing that is wrong with a value. */
export interface Problem {
  /** Such as `lines[0].qty`. Empty for the value as a whole. */
  readonly path: string;
  /** What was expected there, worded for a model. */
  readonly message: string;
}

export const describeProblem = ({ path, message }: Problem): string => (path ? `${path}: ${message}` : message);

export type Decoded<T> =
  | {
      readonly ok: true;
      /** Checked and revived: dates, bigints and class instances. */
      readonly value: T;
      /** The input as JSON text that fits the schema, when it had to be repaired. */
      readonly repaired?: string;
      /** The app's own code shaped the value, as a default of `randomUUID()` does. Decoding again may give another. */
      readonly mayVary?: true;
    }
  | { readonly ok: false; readonly problems: readonly Problem[] };

/** What rules, guardrails, hooks and people are shown of a call's arguments. */
export interface View {
  /** A frozen copy of what the method will get, under the schema's names. */
  readonly arguments: Readonly<Record<string, unknown>>;
  /** The paths that were left to a default which only the method's own code can work out. */
  readonly computed: readonly string[];
  /** The paths in `computed` that have been read so far. */
  readonly missed: readonly string[];
}

/** A schema and its decoder, made from one source so that they cannot differ. */
export interface Shape<T = unknown> {
  readonly schema: JsonSchema;
  /**
   * Parses, repairs, checks and revives JSON text. It waits only when the type has asynchronous rules, and throws only
   * when the app's own rule or transform does.
   */
  decode(text: string): Awaitable<Decoded<T>>;
  /** The view of a value that `decode` gave. */
  view(value: T): View;
}
