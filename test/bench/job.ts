import type { Mock } from './mock';

export interface Call {
  id: string;
  name: string;
  arguments: string;
}

/** What the scripted model says: calls, or an answer in pieces. */
export type Reply = { calls: Call[]; pieces?: undefined } | { pieces: string[]; calls?: undefined };

/** One piece of work, described so that every framework can do it in its own way. */
export interface Job {
  replies: Reply[];
  /** `search` takes three plain arguments, and `rows` a list of nested objects. `shop` is ten varied definitions. */
  tools: { kind: 'search' | 'rows' | 'shop'; count: number };
  /** `direct` is a model in the process, with no wire format. */
  api: 'chat' | 'responses' | 'direct';
  stream?: boolean;
  /** Makes each result this much longer. */
  padding?: number;
  /** A new session on this kind of store, in which the user sends `messages` messages. */
  session?: { store: 'sqlite' | 'postgres'; messages: number };
  feature?: 'ctx' | 'dto' | 'persist' | 'deferred' | 'handoffs' | 'delegates' | 'approvals';
  /** For `persist`, the number of lines that the context holds. */
  lines?: number;
}

export interface Setting extends Job {
  mock: Mock;
  /** A SQLite path or a PostgreSQL URL. */
  database: string;
  execute(args: object): Promise<string>;
}

/** Does the job once, and gives the last answer. */
export type Perform = (onDelta: () => void) => Promise<string>;

export interface Contender {
  prepare(setting: Setting): Perform | Promise<Perform>;
}

export const MODEL = 'gpt-4o-mini';
export const INSTRUCTIONS = 'Use the tools.';
/** Never dialled: every request goes to the mock's `fetch`. */
export const CONNECTION = { apiKey: 'none', baseURL: 'http://127.0.0.1:9/v1' };

export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));
export const describeTool = (name: string): string => `Does the work of ${name}.`;
