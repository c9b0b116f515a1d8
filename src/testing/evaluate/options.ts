import { ConfigError } from '../../core/errors';
import type { Approval } from '../../core/events';
import type { Awaitable } from '../../core/types';
import type { ModelChoice } from '../../model/model';
import type { RunInput, RunnerOptions, RunOptions } from '../../run/options';
import type { RunResult } from '../../run/result';
import type { Judgement } from './judge';
import type { Report } from './report';

/** One test case. It may have fields of your own, such as the expected answer. */
export type Case<C = unknown> = {
  /** By default the start of the input. Cases are matched to those of a baseline by name. */
  readonly name?: string;
  /** What the user says. A list is the turns of one conversation. */
  readonly input: RunInput | readonly RunInput[];
  /** Default `test-user`. */
  readonly userId?: string;
  /** Plays the case on `runner.tenant(tenantId)`, so that tools see it as `ctx.tenantId`. */
  readonly tenantId?: string;
  /** Given to each turn, so that tools see it as `ctx.metadata`. */
  readonly metadata?: RunOptions['metadata'];
  /** Uploaded with the first turn. */
  readonly files?: RunOptions['files'];
  /** Decides each call that needs approval. Without it, the run stays paused. */
  readonly approve?: boolean | ((call: Approval) => Awaitable<boolean>);
  /** Answers each question that a tool asks. Without it, the run stays paused. */
  readonly answer?: (question: RunResult['questions'][number]) => unknown;
} & (unknown extends C ? Partial<WithContext<C>> : WithContext<C>);

interface WithContext<C> {
  /** A function that makes the context, or plain data, which is copied for each trial. */
  readonly context: C | (() => Awaitable<C>);
}

/** What `check` gets: the last turn's result, with the `calls`, `usage` and `cost` of all turns. */
export interface Trial<C = unknown, O = string, K = Case<C>> extends Omit<RunResult<O>, 'toJSON'> {
  /** The trial's own context, as the tools left it. */
  readonly context: C;
  readonly case: K;
  /** The result of each turn. */
  readonly turns: readonly RunResult<O>[];
  /** Asks a model whether the answer meets a rubric. If it does not, this rejects and the trial fails. */
  readonly judge: (rubric: string) => Promise<Judgement>;
}

type Limits = Pick<RunOptions, 'maxTurns' | 'maxRequests' | 'tokenBudget' | 'costBudget' | 'signal'>;

export interface EvaluateOptions<C = unknown, O = string, K = Case<C>>
  extends Omit<RunnerOptions, 'model' | 'store'>, Limits {
  readonly cases: readonly K[];
  /** Throws to fail a trial, as `expect` and `assert` do. */
  readonly check: (trial: Trial<C, O, K>) => unknown;
  /** How many trials each case gets. Default 1. */
  readonly repeat?: number;
  /** The share of its trials that each case must pass, from 0 to 1. Default 1. */
  readonly minPass?: number;
  /** The model for agents that do not name one. Pass a function to give each trial its own, as a scripted model needs. */
  readonly model?: ModelChoice | ((testCase: K) => ModelChoice);
  /** The model that `judge` asks. By default the trial's `model`. */
  readonly judgeModel?: ModelChoice;
  /** An earlier report to compare with, or the path of its JSON file. */
  readonly baseline?: Report | string;
  /** How many trials run at once. Default 4. */
  readonly concurrency?: number;
  /** The store that keeps trials that did not pass, for the inspector. Default `.toolhand/trials.db`. */
  readonly saveFailed?: string | false;
}

/** A case's input as a list of turns. A list of items is one turn. */
export function turnsOf({ input }: Case): readonly RunInput[] {
  const isTurn = (turn: unknown): boolean => typeof turn === 'string' || Array.isArray(turn);
  return (Array.isArray(input) && input.every(isTurn) ? input : [input]) as readonly RunInput[];
}

/** Makes or copies the case's context, so that no two trials share one. */
export function freshContext({ context }: Case): Awaitable<unknown> {
  const copies = new Map<object, object>();
  const copy = (value: unknown): unknown => {
    if (typeof value !== 'object' || value === null) return value;
    if (copies.has(value)) return copies.get(value);
    // Types are compared by name, because jest runs tests in a realm with its own `Object`, `Array` and `Date`.
    const type = (Object.getPrototypeOf(value) as object | null)?.constructor.name ?? 'Object';
    if (type === 'Date') return new Date(value as Date);
    if (type !== 'Object' && type !== 'Array') {
      throw new ConfigError(
        `A case's context holds a ${type}, which cannot be copied for each trial. ` +
          'Give a function that makes the context: context: () => …',
      );
    }
    const fresh = type === 'Array' ? [] : {};
    copies.set(value, fresh);
    for (const [key, member] of Object.entries(value))
      Object.defineProperty(fresh, key, { value: copy(member), writable: true, enumerable: true, configurable: true });
    return fresh;
  };
  return typeof context === 'function' ? (context as () => unknown)() : copy(context);
}
