import { searchTools } from 'toolhand';
import { readQuestions } from './bfcl/data';

/** Puts the sets' distinct tools in one list, and searches it with each question as it stands. */
function measure(sets: string[], among = sets) {
  const definitions = readQuestions(among).flatMap((question) => question.definitions);
  const tools = [...new Map(definitions.toReversed().map((tool) => [tool.name, tool])).values()].reverse();
  const questions = readQuestions(sets);
  const found = questions.filter(({ text, calls }) => {
    const names = searchTools(tools, text, 8).map(({ name }) => name);
    return calls.every(({ name }) => names.includes(name));
  });
  const share = found.length / questions.length;
  const figures = `${found.length} of ${questions.length} (${(share * 100).toFixed(1)}%) among ${tools.length} tools`;
  process.stdout.write(`\nTool search, top 8, ${sets.join(' + ')}: ${figures}\n`);
  return { tools: tools.length, share };
}

const TUNED_ON = ['simple_python', 'multiple', 'parallel'];

describe('tool search on the Berkeley Function Calling Leaderboard', () => {
  it('has the right tool among the first 8 of 642 for 96% of questions', () => {
    const { tools, share } = measure(TUNED_ON);
    expect(tools).toBe(642);
    expect(share).toBeGreaterThanOrEqual(0.96);
  });

  it('holds up on questions and tools that had no part in choosing its settings', () => {
    expect(measure(['live_simple']).share).toBeGreaterThanOrEqual(0.85);
    expect(measure(['live_simple'], ['live_simple', ...TUNED_ON]).share).toBeGreaterThanOrEqual(0.75);
  });
});
