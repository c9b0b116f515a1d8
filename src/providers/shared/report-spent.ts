import type { ModelRequest, Spent } from '../../model/model';

/** Reports what an attempt used that is not the reply, such as one that failed. One that used nothing is left out. */
export function reportSpent({ meter, onSpent }: ModelRequest, spent: Spent): void {
  const usage = meter ? meter.complete(spent.usage) : spent.usage;
  if (usage?.inputTokens) onSpent?.({ ...spent, usage });
}
