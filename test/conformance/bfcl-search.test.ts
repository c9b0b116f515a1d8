import { existsSync } from 'node:fs';
import { searchTools } from 'toolhand';
import { readQuestions } from './bfcl/data';
import { dataPath } from './request-checker';

/** Puts the sets' distinct tools in one list, and searches it with each question as it stands. */
function measure(sets: string[], among = sets) {
  const definitions = readQuestions(among).flatMap((question) => question.definitions);
  const tools = [...new Map(definitions.toReversed().map((tool) => [tool.name, tool])).values()].reverse();
  const questions = readQuestions(sets);
  const [top8, top12] = [8, 12].map((limit) => {
    const found = questions.filter(({ text, calls }) => {
      const names = searchTools(tools, text, limit).map(({ name }) => name);
      return calls.every(({ name }) => names.includes(name));
    });
    return (100 * found.length) / questions.length;
  });
  const figures = `${top8!.toFixed(1)}% in the top 8, ${top12!.toFixed(1)}% in the top 12`;
  process.stdout.write(`\nTool search, ${sets.join(' + ')} (${questions.length}) among ${tools.length}: ${figures}\n`);
  return top8;
}

const WRITTEN = ['simple_python', 'multiple', 'parallel'];

describe('tool search on the Berkeley Function Calling Leaderboard', () => {
  it('has the right tool among the first 8 for 96% of the written questions', () => {
    expect(measure(WRITTEN)).toBeGreaterThanOrEqual(96);
  });

  it("holds up on users' questions", () => {
    expect(measure(['live_simple'])).toBeGreaterThanOrEqual(89);
    expect(measure(['live_simple'], ['live_simple', ...WRITTEN])).toBeGreaterThanOrEqual(82);
  });

  // These sets are in BFCL's own data folder, and are optional here.
  for (const [set, least] of Object.entries({ live_multiple: 93.5, parallel_multiple: 87 })) {
    const test = existsSync(dataPath('bfcl', `BFCL_v4_${set}.json`)) ? it : it.skip;
    test(`holds up on ${set}`, () => expect(measure([set])).toBeGreaterThanOrEqual(least));
  }
});
