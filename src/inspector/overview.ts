import { ConfigError } from '../core/errors';
import { DAY_MS } from '../log/usage';
import type { RunInfo } from '../run/runs';
import type { UsageQuery, UsageRow } from '../run/usage';
import type { Runner } from '../runner';
import type { Attention, Concern, Concerns, Spending, Spent } from './protocol';
import { STOPS } from './run-views';

/* The figures of the Overview tab. A tenant's runner gives that tenant's, and the root runner those of all tenants. */

const SHOWN = 20;
/** How many runs of one kind are read. Past that, the page says that there are more. */
const READ = 200;

export async function spendingOf(runner: Runner, days: number): Promise<Spending> {
  const allTenants = !runner.services.tenant;
  const from = startOf(days);
  const sumBy = async (by: UsageQuery['by']): Promise<Spent[]> => merge(await runner.usage({ from, by, allTenants }));
  const largest = async (by: UsageQuery['by']): Promise<Spent[]> =>
    (await sumBy(by)).sort((a, b) => b.cost - a.cost || b.tokens - a.tokens).slice(0, SHOWN);
  const hasTenants = allTenants && (await runner.services.store.listTenants()).length > 0;
  const who = hasTenants ? 'tenant' : 'user';
  const [[total], byDay, byWho, agent, model] = await Promise.all([
    sumBy(undefined),
    sumBy('day'),
    largest(who),
    largest('agent'),
    largest('model'),
  ]);
  const everyDay = Array.from({ length: days }, (_, index): Spent => {
    const key = new Date(from.getTime() + index * DAY_MS).toISOString().slice(0, 10);
    return byDay.find((day) => day.key === key) ?? { key, cost: 0, tokens: 0, requests: 0, unpriced: 0 };
  });
  return { total: total!, days: everyDay, largest: { [who]: byWho, agent, model } };
}

export async function attentionOf(runner: Runner, days: number): Promise<Attention> {
  const query = { allTenants: !runner.services.tenant, limit: READ };
  const { runs } = runner;
  const [approvals, questions, queued, unfinished, failed] = await Promise.all([
    runs.approvals(query),
    runs.questions(query),
    runs.list({ ...query, status: ['queued'], from: new Date() }),
    runs.unfinished(query),
    runs.list({ ...query, status: ['failed'], from: startOf(days) }),
  ]);
  const asked = (call: (typeof approvals)[number], need: string): Concern => ({
    ...concernOf(call, `${call.toolName} needs ${need} from ${call.from === 'app' ? 'the app' : 'the user'}`),
    expiresAt: call.expiresAt,
  });
  const waiting = [
    ...approvals.map((call) => asked(call, 'approval')),
    ...questions.map((call) => asked(call, 'an answer')),
  ].sort((a, b) => a.at - b.at);
  // The store lists the latest first. If the list is full, its period is shortened until it holds the soonest runs.
  let scheduled = queued;
  for (let ms = 8 * DAY_MS; scheduled.length === READ && ms > 1000; ms /= 8)
    scheduled = await runs.list({ ...query, status: ['queued'], from: new Date(), to: new Date(Date.now() + ms) });
  const ofFailures = failed
    .filter(({ failure }) => !STOPS.includes(failure))
    .map((run) => concernOf(run, run.failure!));
  const ofUnfinished = unfinished.map((run) => concernOf(run, run.status === 'queued' ? 'not begun' : 'left midway'));
  const ofScheduled = scheduled.toReversed().map((run) => concernOf(run, run.agent));
  return {
    waiting: listOf(waiting, approvals, questions),
    failed: listOf(ofFailures, failed),
    unfinished: listOf(ofUnfinished, unfinished),
    scheduled: listOf(ofScheduled, queued),
  };
}

function startOf(days: number): Date {
  if (!Number.isInteger(days) || days < 1 || days > 366) throw new ConfigError('A period is from 1 to 366 days.');
  return new Date((Math.floor(Date.now() / DAY_MS) - days + 1) * DAY_MS);
}

/** Adds up the rows that different tenants have for one key. */
function merge(rows: readonly UsageRow[]): Spent[] {
  const sums = new Map<string | undefined, Spent>();
  for (const { key, usage, cost, unpriced } of rows) {
    const sum = sums.get(key) ?? { cost: 0, tokens: 0, requests: 0, unpriced: 0 };
    sums.set(key, {
      key,
      cost: sum.cost + cost,
      tokens: sum.tokens + usage.totalTokens,
      requests: sum.requests + usage.requests,
      unpriced: sum.unpriced + unpriced,
    });
  }
  return [...sums.values()];
}

function concernOf(run: Omit<RunInfo, 'approvals' | 'questions'>, reason: string): Concern {
  const { runId, tenantId, userId, title = '', createdAt, at = createdAt } = run;
  return { runId, tenantId, userId, title, at, reason };
}

/** @param read The lists that they were taken from. If one of those is full, there may be more. */
function listOf(concerns: readonly Concern[], ...read: (readonly unknown[])[]): Concerns {
  return {
    items: concerns.slice(0, SHOWN),
    count: concerns.length,
    hasMore: read.some(({ length }) => length >= READ),
  };
}
