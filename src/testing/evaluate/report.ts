import { readFileSync } from 'node:fs';
import { inspect, stripVTControlCharacters } from 'node:util';
import { ConfigError, messageOf } from '../../core/errors';
import { type Judgement, RubricNotMet } from './judge';
import { type Spending, sum, type TrialOutcome } from './outcome';

const SIGNIFICANCE_LEVEL = 0.05;

export interface Totals extends Spending {
  readonly trials: number;
  readonly passed: number;
  readonly failed: number;
  /** Trials that a provider's error ended. */
  readonly errors: number;
  /** `passed` out of `trials`. */
  readonly rate: number;
  /** The judge's own usage and cost. They are not included in `usage` and `cost`. */
  readonly judging: Spending;
  /** The agent's time, summed over the trials. */
  readonly ms: number;
}

/** The trials of a case that went wrong in the same way. */
export interface Failure {
  readonly status: 'failed' | 'error';
  readonly count: number;
  /** With the assertion's diff. */
  readonly message: string;
  /** The judge's reason for the first of them. */
  readonly reason?: string;
  /** The last run of each trial that was saved. */
  readonly runIds: readonly string[];
}

/** A case against its baseline. Trials that ended in a provider's error are left out on both sides. */
export interface Comparison {
  /** `'unknown'` if one side has nothing but errors. */
  readonly change: 'better' | 'worse' | 'same' | 'new' | 'unknown';
  /** How often chance alone gives a difference this large, by Fisher's exact test, two-sided. */
  readonly p: number;
  readonly couldBeChance: boolean;
  readonly before?: Totals;
}

export interface CaseReport extends Totals {
  readonly name: string;
  /** The most frequent first. */
  readonly failures: readonly Failure[];
  readonly judgements: readonly Judgement[];
  readonly baseline?: Comparison;
}

/** The outcome of an evaluation, as plain JSON. */
export interface Report extends Totals {
  readonly agent: string;
  readonly cases: readonly CaseReport[];
  /** The baseline's cases that were not run this time. */
  readonly dropped?: readonly string[];
  /** A line for each case, to print. */
  readonly summary: string;
}

export function reportOf(agent: string, cases: ReadonlyMap<string, TrialOutcome[]>, baseline?: Report): Report {
  const reports = [...cases].map(([name, trials]): CaseReport => {
    const totals = totalsOf(trials);
    const before = baseline?.cases.find((old) => old.name === name);
    const judgements = trials.flatMap((trial) => trial.judgements);
    return { name, ...totals, failures: failuresOf(trials), judgements, baseline: baseline && compare(totals, before) };
  });
  const totals = totalsOf([...cases.values()].flat());
  const dropped = baseline?.cases.map(({ name }) => name).filter((name) => !cases.has(name));
  const summary = [
    `${agent}: ${formatPasses(totals)}; ${formatSpending(totals)}`,
    ...reports.map((one) => `  ${one.name}: ${formatPasses(one)}${formatChange(one)}`),
    ...(dropped ?? []).map((name) => `  ${name}: only in the baseline`),
  ].join('\n');
  return JSON.parse(JSON.stringify({ agent, ...totals, cases: reports, dropped, summary })) as Report;
}

function totalsOf(all: readonly TrialOutcome[]): Totals {
  const count = (status: TrialOutcome['status']): number => all.filter((trial) => trial.status === status).length;
  return {
    trials: all.length,
    passed: count('passed'),
    failed: count('failed'),
    errors: count('error'),
    rate: count('passed') / all.length,
    ...sum(all),
    judging: sum(all.map(({ judging }) => judging)),
    ms: Math.round(all.reduce((total, { ms }) => total + ms, 0)),
  };
}

function failuresOf(trials: readonly TrialOutcome[]): Failure[] {
  const groups = new Map<string, Failure>();
  for (const { status, thrown, runId } of trials) {
    if (status === 'passed') continue;
    const message = failureMessage(thrown);
    const reason = thrown instanceof RubricNotMet ? thrown.reason : undefined;
    const group = groups.get(status + message) ?? { status, count: 0, message, reason, runIds: [] };
    groups.set(status + message, { ...group, count: group.count + 1, runIds: group.runIds.concat(runId ?? []) });
  }
  return [...groups.values()].sort((a, b) => b.count - a.count);
}

/** jest and `node:assert` put the diff in the message. Vitest leaves it to its reporter, so it is made here. */
function failureMessage(thrown: unknown): string {
  const message = stripVTControlCharacters(messageOf(thrown)).trim();
  const { showDiff, expected, actual } = Object(thrown) as Record<string, unknown>;
  if (!showDiff) return message;
  const { diffLines } = require('diff') as typeof import('diff');
  const print = (value: unknown): string =>
    `${typeof value === 'string' ? value : inspect(value, { depth: 10, compact: false, sorted: true })}\n`;
  const lines = diffLines(print(expected), print(actual)).map(({ added, removed, value }) =>
    value.trimEnd().replace(/^/gm, added ? '+ ' : removed ? '- ' : '  '),
  );
  return [message, '', '- Expected', '+ Received', '', ...lines].join('\n');
}

function compare(now: Totals, old: CaseReport | undefined): Comparison {
  if (!old) return { change: 'new', p: 1, couldBeChance: true };
  const { name: _name, failures: _failures, judgements: _judgements, baseline: _baseline, ...before } = old;
  const gain = now.passed / (now.passed + now.failed) - old.passed / (old.passed + old.failed);
  const p = fisher(now, old);
  const change = Number.isNaN(gain) ? 'unknown' : gain > 0 ? 'better' : gain < 0 ? 'worse' : 'same';
  return { change, p, couldBeChance: p >= SIGNIFICANCE_LEVEL, before };
}

type Counts = Pick<Totals, 'passed' | 'failed'>;

/** The p-value of Fisher's exact test, two-sided. */
export function fisher(a: Counts, b: Counts): number {
  const [sizeA, sizeB, passes] = [a.passed + a.failed, b.passed + b.failed, a.passed + b.passed];
  const logFactorial = [0];
  for (let n = 1; n <= sizeA + sizeB; n++) logFactorial.push(logFactorial[n - 1]! + Math.log(n));
  const logChoose = (n: number, k: number): number => logFactorial[n]! - logFactorial[k]! - logFactorial[n - k]!;
  const chanceOf = (inA: number): number =>
    Math.exp(logChoose(sizeA, inA) + logChoose(sizeB, passes - inA) - logChoose(sizeA + sizeB, passes));
  let p = 0;
  for (let inA = Math.max(0, passes - sizeB); inA <= Math.min(sizeA, passes); inA++)
    if (chanceOf(inA) <= chanceOf(a.passed) * (1 + 1e-7)) p += chanceOf(inA);
  return Math.min(p, 1);
}

export function formatPasses({ passed, trials, errors }: Totals): string {
  const suffix = errors ? `, and ${errors} ended in a provider's error` : '';
  return `${passed} of ${trials} ${trials === 1 ? 'trial' : 'trials'} passed${suffix}`;
}

function formatSpending({ usage, cost, ms }: Totals): string {
  const dollars = cost === undefined ? '' : `, $${cost.toFixed(4)}`;
  return `${usage.totalTokens.toLocaleString('en-US')} tokens${dollars}, ${(ms / 1000).toFixed(1)} s`;
}

export function formatChange({ baseline }: CaseReport): string {
  if (!baseline || baseline.change === 'same') return '';
  const { change, before, p, couldBeChance } = baseline;
  if (!before || change === 'unknown') return before ? '; cannot be compared' : '; new';
  const odds = `${couldBeChance ? 'could be chance' : 'unlikely to be chance'}, p = ${p.toPrecision(2)}`;
  return `; ${change} than ${before.passed} of ${before.passed + before.failed} (${odds})`;
}

export function readBaseline(baseline: Report | string): Report {
  let report = baseline as Report;
  try {
    if (typeof baseline === 'string') report = JSON.parse(new TextDecoder().decode(readFileSync(baseline))) as Report;
  } catch (cause) {
    throw new ConfigError(`Cannot read the baseline ${baseline as string}: ${messageOf(cause)}`, { cause });
  }
  const isCount = (count: number): boolean => Number.isInteger(count) && count >= 0 && count <= 1e6;
  const isCase = (one?: CaseReport): boolean =>
    typeof one?.name === 'string' && [one.passed, one.failed].every(isCount);
  if (Array.isArray(report?.cases) && report.cases.every(isCase)) return report;
  throw new ConfigError('The baseline is not a report. Give what evaluate() resolved to, or a JSON file of it.');
}
