import type { call } from 'toolhand/testing';

/** One run of the team. The turns of a scenario share their context and their store. */
export interface Turn {
  /** A scripted model's replies: an answer, or a list of calls. */
  readonly script: (string | ReturnType<typeof call>[])[];
  /** By default `Hello`. */
  readonly input?: string;
  readonly session?: string;
  /** By default `sam`. The OpenAI Agents SDK has no users. */
  readonly user?: string;
  /** Puts the last run's input list before the input. ADK has no input lists. */
  readonly continues?: boolean;
}

/** What came of a turn, in words that all three systems can use. */
export interface Seen {
  readonly output?: string;
  readonly lastAgent?: string;
  readonly error?: string;
  /** An item is a line such as `user: Hello`, `call: add` or `result: Added mug.` */
  readonly requests: { instructions: string; items: string[]; tools: string[] }[];
  readonly basket: string[];
}

export type Schemas = Record<string, { description?: string; parameters?: Record<string, unknown>; error?: string }>;

export interface System {
  play(turns: Turn[]): Promise<Seen[]>;
  /** By tool name. ADK has no strict form. */
  schemas(strict?: boolean): Promise<Schemas>;
}
