import { inspect } from 'node:util';
import type { AgentClass } from '../../agent/agent';
import { agentOf } from '../../agent/definition';
import { ConfigError, messageOf, ToolhandError } from '../../core/errors';
import { textOf } from '../../core/items';
import { slice } from '../../core/text';
import type { SessionRef } from '../../log/names';
import { itemsOf } from '../../run/input-items';
import { type Case, freshContext, type EvaluateOptions, turnsOf } from './options';
import type { TrialOutcome } from './outcome';
import { type CaseReport, formatChange, formatPasses, readBaseline, type Report, reportOf } from './report';
import { copySession, openTrials, TRIALS_FILE } from './save';
import { runTrial } from './trial';

const MAX_TRIALS = 100_000;
/** How many different failures of one case an error's message shows. The report has them all. */
const SHOWN_FAILURES = 3;

/** A case passed less often than `minPass`. The `cause` is the error of its first trial that did not pass. */
export class EvaluationError extends ToolhandError {
  protected static override readonly kind: string = 'EvaluationError';
  declare readonly report: Report;

  constructor(message: string, report: Report, options?: ErrorOptions) {
    super(message, options);
    // Not enumerable, so that a test runner does not print it all.
    Object.defineProperty(this, 'report', { value: report });
  }
}

interface PlannedTrial {
  readonly name: string;
  readonly testCase: Case;
  readonly session: SessionRef;
}

/**
 * Runs an agent on each case `repeat` times, and calls `check` on every trial. Resolves to a report, or rejects
 * with an `EvaluationError` if any one case passes less often than `minPass`.
 */
export function evaluate<C, O, K extends Case<NoInfer<C>>>(
  agent: AgentClass<C, O>,
  options: EvaluateOptions<NoInfer<C>, NoInfer<O>, K>,
): Promise<Report>;
export async function evaluate(agent: AgentClass, options: EvaluateOptions<unknown, unknown>): Promise<Report> {
  checkSettings(options);
  const { cases, repeat = 1, minPass = 1, concurrency = 4, ...others } = options;
  const { baseline, saveFailed = TRIALS_FILE, ...trialOptions } = others;
  const before = baseline === undefined ? undefined : readBaseline(baseline);
  const title = agentOf(agent).name;
  const plan = planOf(title, cases, repeat);

  const outcomes = await runAll(title, plan, concurrency, async ({ testCase, session }) => {
    options.signal?.throwIfAborted();
    return runTrial(agent, testCase, session, trialOptions);
  });
  options.signal?.throwIfAborted();
  const saveError = saveFailed === false ? undefined : await save(saveFailed, plan, outcomes);

  // The report gives a trial's run id only if the inspector can open it.
  const isSaved = saveFailed !== false && !saveError;
  const byCase = new Map<string, TrialOutcome[]>(plan.map(({ name }) => [name, []]));
  for (const [at, outcome] of outcomes.entries())
    byCase.get(plan[at]!.name)!.push(isSaved ? outcome : { ...outcome, runId: undefined });
  const report = reportOf(title, byCase, before);
  const failing = report.cases.filter(({ rate }) => rate < minPass);
  if (!failing.length) return report;

  const runId = failing[0]!.failures[0]!.runIds[0];
  // A URL may hold a password.
  const store = String(saveFailed).includes('://') ? 'YOUR_STORE' : saveFailed;
  const message = [
    `${title} fell short in ${failing.length} of ${cases.length} cases. Each must pass ${+(minPass * 100).toFixed(1)}% of its trials.`,
    ...failing.map(explain),
    runId ? `To open a trial: npx toolhand dev YOUR_FILE --store ${store} --run ${runId}` : saveError,
  ];
  const cause = byCase.get(failing[0]!.name)!.find(({ status }) => status !== 'passed')!.thrown;
  throw new EvaluationError(message.filter(Boolean).join('\n\n'), report, { cause });
}

/** Checks the options of `evaluate` itself. The rest are checked by the runner that gets them. */
function checkSettings(options: EvaluateOptions<unknown, unknown>): void {
  const { cases, check, repeat = 1, minPass = 1, concurrency = 1 } = options ?? {};
  const need = (holds: boolean, what: string): void => {
    if (!holds) throw new ConfigError(`evaluate needs ${what}.`);
  };
  need(Array.isArray(cases) && cases.length > 0, 'cases: a list of at least one { input }');
  need(typeof check === 'function', 'check: a function that throws when a trial is wrong');
  for (const [name, value] of Object.entries({ repeat, concurrency }))
    need(Number.isInteger(value) && value >= 1, `${name} to be a whole number of at least 1, not ${inspect(value)}`);
  const isShare = typeof minPass === 'number' && minPass >= 0 && minPass <= 1;
  need(isShare, `minPass to be a share from 0 to 1, such as 0.8, not ${inspect(minPass)}`);
  need(cases.length * repeat <= MAX_TRIALS, `at most ${MAX_TRIALS} trials, not ${cases.length * repeat}`);
  need(!('store' in options), 'no store, since each trial has its own. To keep failed trials, use saveFailed');
}

function planOf(title: string, cases: readonly Case[], repeat: number): PlannedTrial[] {
  const names = new Set<string>();
  return cases.flatMap((testCase, at) => {
    const turns = testCase?.input === undefined ? [] : turnsOf(testCase);
    if (!turns.length) throw new ConfigError(`Case ${at + 1} needs an input: text, or a list of turns.`);
    const text = turns.flatMap(itemsOf).map(textOf).join(' / ').replace(/\s+/g, ' ');
    const name = testCase.name ?? slice(text, 0, 80);
    if (names.has(name)) throw new ConfigError(`Two cases are called "${name}". Give each a name of its own.`);
    names.add(name);
    // Refuses a context that cannot be copied before anything is paid for.
    if (typeof testCase.context !== 'function') freshContext(testCase);
    const { userId = 'test-user' } = testCase;
    const stem = slice(`${title} case ${at + 1}: ${name}`, 0, 180);
    return Array.from({ length: repeat }, (_, n) => ({ name, testCase, session: { id: `${stem} #${n + 1}`, userId } }));
  });
}

/** If `run` throws, no new trial starts. The error is rethrown once the trials in progress have ended. */
async function runAll(
  title: string,
  plan: readonly PlannedTrial[],
  concurrency: number,
  run: (planned: PlannedTrial) => Promise<TrialOutcome>,
): Promise<TrialOutcome[]> {
  const outcomes: TrialOutcome[] = [];
  const show = (text: string): unknown => process.stderr.isTTY && process.stderr.write(`\r\x1b[K${text}`);
  let [next, done, passed] = [0, 0, 0];
  const showProgress = (): unknown => show(`${title}: ${done} of ${plan.length} trials done, ${passed} passed`);
  const work = async (): Promise<void> => {
    try {
      while (next < plan.length) {
        const at = next++;
        outcomes[at] = await run(plan[at]!);
        done++;
        if (outcomes[at].status === 'passed') passed++;
        showProgress();
      }
    } finally {
      next = plan.length;
    }
  };
  showProgress();
  const workers = Array.from({ length: Math.min(concurrency, plan.length) }, work);
  await Promise.allSettled(workers);
  show('');
  await Promise.all(workers);
  return outcomes;
}

/** Saves the failed trials. An error is returned as text, since throwing it would hide the evaluation's result. */
async function save(location: string, plan: readonly PlannedTrial[], all: TrialOutcome[]): Promise<string | undefined> {
  if (all.every(({ status }) => status === 'passed')) return undefined;
  try {
    const store = openTrials(location);
    try {
      for (const [at, trial] of all.entries())
        if (trial.store) await copySession(plan[at]!.session, trial.store, store);
    } finally {
      await store.close();
    }
    return undefined;
  } catch (error) {
    return `The trials could not be saved for the inspector: ${messageOf(error)}`;
  }
}

function explain(report: CaseReport): string {
  const { name, failures } = report;
  const shown = failures.slice(0, SHOWN_FAILURES).map(({ status, count, message, reason }) => {
    const text = (reason ? `${message}\n${reason}` : message).replace(/^(?=.)/gm, '    ');
    return `  ${count} ${status === 'error' ? "ended in a provider's error" : 'failed'}:\n${text}`;
  });
  const more =
    failures.length > shown.length ? [`  The error's report has ${failures.length - shown.length} more.`] : [];
  return [`"${name}": ${formatPasses(report)}${formatChange(report)}`, ...shown, ...more].join('\n');
}
