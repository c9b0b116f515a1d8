import { readFileSync } from 'node:fs';
import { dataPath } from '../request-checker';

/** BFCL's dialect of JSON Schema. */
export interface Original {
  type: string;
  description?: string;
  properties?: Record<string, Original>;
  required?: string[];
  items?: Original;
  enum?: unknown[];
  default?: unknown;
  format?: string;
  maximum?: number;
}

export interface Definition {
  name: string;
  description: string;
  parameters: Original;
}

export interface Question {
  id: string;
  text: string;
  definitions: Definition[];
  /** The right calls. Each argument has a list of acceptable values, where `""` means that it may be left out. */
  calls: { name: string; acceptable: Record<string, unknown[]> }[];
}

export const SETS = ['simple_python', 'multiple', 'parallel', 'live_simple'];

function readLines<T>(...path: string[]): T[] {
  return readFileSync(dataPath('bfcl', ...path), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line) as T);
}

/** Reads sets of the Berkeley Function Calling Leaderboard (v4; Apache-2.0; Yan, Mao, Ji, Zhang, Patil, Stoica and Gonzalez). */
export function readQuestions(sets: readonly string[]): Question[] {
  type Asked = { id: string; question: { role: string; content: string }[][]; function: Definition[] };
  type Answer = { ground_truth: Record<string, Record<string, unknown[]>>[] };
  return sets.flatMap((set) => {
    const answers = readLines<Answer>('possible_answer', `BFCL_v4_${set}.json`);
    return readLines<Asked>(`BFCL_v4_${set}.json`).map(({ id, question, function: definitions }, index) => ({
      id,
      text: question[0]!.flatMap(({ role, content }) => (role === 'user' ? [content] : [])).join('\n'),
      definitions,
      calls: answers[index]!.ground_truth.flatMap((call) => Object.entries(call)).map(([name, acceptable]) => ({
        name,
        acceptable,
      })),
    }));
  });
}

/** Counts by label, for a suite's report. */
export class Tally {
  readonly counts: Record<string, number> = {};

  add(label: string): void {
    this.counts[label] = (this.counts[label] ?? 0) + 1;
  }

  print(title: string): void {
    const rows = Object.entries(this.counts).sort(([a], [b]) => a.localeCompare(b));
    process.stdout.write(
      `\n${title}\n${rows.map(([label, count]) => `${String(count).padStart(7)}  ${label}\n`).join('')}`,
    );
  }
}
