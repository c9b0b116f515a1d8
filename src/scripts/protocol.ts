/* The messages between a run and the sandbox's worker thread. Each command gets one reply, and values cross as JSON. */

export const LIMITS = {
  /** The script's own computing. Waiting for tools, or for a processor, does not count. */
  ms: 2_000,
  memoryBytes: 64 * 2 ** 20,
  /** For all scripts together. Past it their thread is replaced, and those that are not done run again from the log. */
  threadMemoryBytes: 256 * 2 ** 20,
  calls: 1_000,
  codeCharacters: 100_000,
  /** For the returned value, and for the arguments of all calls together. */
  outputCharacters: 4_000_000,
  /** For the results of all calls together, which are logged whole. */
  resultCharacters: 16_000_000,
  logCharacters: 4_000,
} as const;

export interface Start {
  readonly code: string;
  readonly toolNames: readonly string[];
  readonly at: number;
  /** For `Math.random`. Without it, `at` is the seed. */
  readonly seed?: string;
  readonly ms: number;
}

/** The result of the script's call with this number, counting from 0. */
export interface Delivery {
  readonly index: number;
  readonly kind: 'json' | 'text' | 'nothing' | 'failure';
  readonly text: string;
  /** What the script's clock says from then on. */
  readonly at: number;
}

/** A command for the worker thread. Without `deliveries`, it disposes of the script. */
export interface Command {
  readonly id: number;
  readonly start?: Start;
  readonly deliveries?: readonly Delivery[];
}

/** The thread's first message. */
export interface Ready {
  readonly statFile: string | undefined;
}

/** The thread's reply to a command. */
export interface Reply {
  /** A `Report` as JSON. */
  readonly report: string;
  /** The memory of all its scripts, including those that have ended and are not yet collected. */
  readonly heldBytes: number;
}

/** What the script did before it ended or began to wait for results. */
export interface Report {
  readonly calls: readonly (readonly [toolName: string, json: string])[];
  /** A rejection that nothing has caught so far. */
  readonly unhandled?: string;
  /** `json` is absent if it returned nothing. */
  readonly end?: { readonly json?: string; readonly error?: string; readonly log?: string };
}
