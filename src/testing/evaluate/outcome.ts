import { addUsage, NO_USAGE, type Usage } from '../../core/items';
import type { Store } from '../../log/store';
import type { Judgement } from './judge';

/** `cost` is in US dollars, and is absent if a model has no price. */
export type Spending = { readonly usage: Usage; readonly cost?: number | undefined };

/** How one trial went. `'error'` means that a provider failed, and is not the agent's fault. */
export interface TrialOutcome extends Spending {
  readonly status: 'passed' | 'failed' | 'error';
  readonly thrown?: unknown;
  readonly judging: Spending;
  readonly judgements: readonly Judgement[];
  /** The time that the agent took, without the checks. */
  readonly ms: number;
  /** The last run. */
  readonly runId?: string;
  /** Kept only if the trial did not pass. */
  readonly store?: Store;
}

/** Adds up usage and cost. If any part has no price, the sum has no cost. */
export function sum(parts: readonly Spending[]): Spending {
  const usage = parts.reduce((total, part) => addUsage(total, part.usage), NO_USAGE);
  if (parts.some(({ cost, usage }) => cost === undefined && usage.requests > 0)) return { usage };
  return { usage, cost: parts.reduce((total, { cost = 0 }) => total + cost, 0) };
}
