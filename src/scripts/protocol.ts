/* What a run and the sandbox's thread tell each other. They move in lock-step, and only JSON text crosses. */

export const LIMITS = {
  /** The script's own time. Waiting for tools does not count. */
  ms: 2_000,
  memoryBytes: 64 * 2 ** 20,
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
  /** The time, which also seeds `Math.random`. */
  readonly at: number;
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

/** Without `deliveries`, the script is to be forgotten. */
export interface Order {
  readonly id: number;
  readonly start?: Start;
  readonly deliveries?: readonly Delivery[];
}

/** What the script did before it had nothing left to do. */
export interface Report {
  readonly calls: readonly (readonly [toolName: string, json: string])[];
  /** A rejection that nothing has caught so far. */
  readonly unhandled?: string;
  /** `json` is absent if it returned nothing. */
  readonly end?: { readonly json?: string; readonly error?: string; readonly log?: string };
}
