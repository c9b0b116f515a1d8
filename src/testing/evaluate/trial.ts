import type { AgentClass } from '../../agent/agent';
import { ConfigError, DecisionError, ModelError } from '../../core/errors';
import { type Item, textOf } from '../../core/items';
import type { SessionRef } from '../../log/names';
import { costOf } from '../../model/prices';
import { itemsOf } from '../../run/input-items';
import { RunError, type RunResult, type RunSoFar } from '../../run/result';
import { Runner } from '../../runner';
import { openStore } from '../../store/open';
import { Judge } from './judge';
import { type Case, freshContext, type EvaluateOptions, type Trial, turnsOf } from './options';
import { sum, type TrialOutcome } from './outcome';

export type TrialOptions = Omit<
  EvaluateOptions<unknown, unknown>,
  'cases' | 'repeat' | 'minPass' | 'baseline' | 'concurrency' | 'saveFailed'
>;

/** Runs a case once on a new runner, and checks the result. Rejects only if the evaluation is set up wrongly. */
export async function runTrial(
  agent: AgentClass,
  testCase: Case,
  session: SessionRef,
  options: TrialOptions,
): Promise<TrialOutcome> {
  const { check, model: choice, judgeModel, signal, ...rest } = options;
  const { maxTurns, maxRequests, tokenBudget, costBudget, ...runnerOptions } = rest;
  const model = typeof choice === 'function' ? choice(testCase) : choice;
  const context = await freshContext(testCase);
  const store = openStore(':memory:');
  // The model goes to each run and not to the runner, which would close it while other trials still use it.
  await using root = new Runner({ debug: true, ...runnerOptions, store });
  const { tenantId, metadata } = testCase;
  const runner = tenantId === undefined ? root : root.tenant(tenantId);
  const runOptions = { context, model, signal };
  const limits = { maxTurns, maxRequests, tokenBudget, costBudget };
  const judging = new Judge(() => runner.services.model(judgeModel ?? model), signal);
  const inputs = turnsOf(testCase);
  const turns: RunResult<unknown>[] = [];
  const start = performance.now();
  let ms = 0;

  const end = (status: TrialOutcome['status'], thrown?: unknown, failedRun?: RunSoFar): TrialOutcome => {
    const runs = failedRun ? [...turns.filter(({ runId }) => runId !== failedRun.runId), failedRun] : turns;
    return {
      ...sum(runs),
      status,
      thrown,
      judging: sum(judging.bills.map((bill) => ({ usage: bill.usage, cost: costOf([bill], options.prices) }))),
      judgements: judging.judgements,
      ms: ms || performance.now() - start,
      runId: runs.at(-1)?.runId,
      store: status === 'passed' ? undefined : runner.services.store,
    };
  };

  try {
    for (const [at, input] of inputs.entries()) {
      const files = at ? undefined : testCase.files;
      turns[at] = await runner.run(agent, input, { ...runOptions, ...limits, session, files, metadata });
      let decisions = await decide(testCase, turns[at]);
      while (decisions) {
        turns[at] = await runner.resume(agent, turns[at].runId, { ...runOptions, ...decisions });
        decisions = await decide(testCase, turns[at]);
      }
      if (turns.length < inputs.length && turns[at].status === 'paused')
        return end('failed', new Error(`Turn ${turns.length} stayed paused. Give the case approve or answer.`));
    }
  } catch (error) {
    if (error instanceof RunError) return end(error.code === 'model' ? 'error' : 'failed', error, error.run);
    if (error instanceof ConfigError && !(error instanceof DecisionError)) throw error;
    return end('failed', error);
  }
  ms = performance.now() - start;

  try {
    const trial = trialOf(turns, { context, case: testCase, judge: (rubric) => judging.judge(rubric, evidence) });
    const evidence = (): object => evidenceOf(inputs.map(itemsOf), trial);
    if ((await check(trial)) === false) throw new Error('check returned false.');
    await judging.finish();
    return end('passed');
  } catch (error) {
    await judging.finish().catch(() => {});
    return end(error instanceof ModelError ? 'error' : 'failed', error);
  }
}

/** The case's approvals and answers for a paused run, or `undefined` if there is nothing that it can decide. */
async function decide({ approve, answer }: Case, result: RunResult<unknown>): Promise<object | undefined> {
  const decisions = { approve: [] as string[], reject: [] as string[], answers: {} as Record<string, unknown> };
  const approvals = approve === undefined ? [] : result.approvals;
  const questions = answer ? result.questions : [];
  for (const call of approvals) {
    const approved = typeof approve === 'function' ? await approve(call) : approve;
    decisions[approved ? 'approve' : 'reject'].push(call.callId);
  }
  for (const question of questions) decisions.answers[question.callId] = await answer!(question);
  return approvals.length || questions.length ? decisions : undefined;
}

function trialOf(
  turns: readonly RunResult<unknown>[],
  more: Pick<Trial<unknown, unknown>, 'context' | 'case' | 'judge'>,
): Trial<unknown, unknown> {
  const last = turns.at(-1)!;
  const { runId, status, approvals, questions, setAside, lastAgent } = last;
  const { usage, cost } = sum(turns);
  return {
    ...{ runId, status, approvals, questions, setAside, lastAgent, usage, cost, turns, ...more },
    calls: turns.flatMap(({ calls }) => calls),
    media: turns.flatMap(({ media }) => media),
    // These are getters because reading the `finalOutput` of a paused run throws.
    get finalOutput() {
      return last.finalOutput;
    },
    get artifacts() {
      return last.artifacts;
    },
    toInputList: () => last.toInputList(),
  };
}

/** What a judge reads. It has no ids, which would differ each time and break the replay of a recording. */
function evidenceOf(inputs: readonly Item[][], { turns }: Trial<unknown, unknown>): object {
  const record = turns.map(({ calls, finalOutput }, at) => ({
    asked: inputs[at]!.map(textOf).join('\n'),
    calls: calls.map(({ toolName, arguments: args, output }) => ({ toolName, arguments: args, output })),
    answer: finalOutput,
  }));
  return { ...(record.length > 1 && { earlierTurns: record.slice(0, -1) }), ...record.at(-1) };
}
