/* A turn's cost once a session has reached its history budget, and after 10,000 turns. Default settings, on SQLite. */
import { Agent, BaseAgent, type Model, Runner } from 'toolhand';
import { cpuMs, report } from '../measure';

@Agent()
class Talker extends BaseAgent {}

// About 1 KB a turn, so that the budget is reached within 400 turns, and a stretch of 400 holds two summaries.
const text = 'word '.repeat(100);
const model: Model = { name: 'scripted', respond: async () => ({ text, calls: [], finish: 'stop' }) };
const session = { id: 'long', userId: 'user' };
const store = process.argv[2];

async function msPerTurn(runner: Runner, turns: number) {
  const start = cpuMs();
  for (let turn = 0; turn < turns; turn++) await runner.run(Talker, text, { session });
  return (cpuMs() - start) / turns;
}

/** A turn on a runner that has never seen the session, averaged over a stretch of the compaction cycle. */
async function firstTurnMs(runner: Runner) {
  let total = 0;
  for (let sample = 0; sample < 20; sample++) {
    await using fresh = new Runner({ model, store });
    total += await msPerTurn(fresh, 1);
    await msPerTurn(runner, 9);
  }
  return total / 20;
}

report(async () => {
  await using runner = new Runner({ model, store });
  for (let turn = 0; turn < 2000; turn++) await runner.run(Talker, text, { session: { id: `warm-${turn % 50}` } });
  await msPerTurn(runner, 400);
  const early = [await msPerTurn(runner, 400), await firstTurnMs(runner)];
  await msPerTurn(runner, 9000);
  return { early, late: [await msPerTurn(runner, 400), await firstTurnMs(runner)] };
});
