/* chatHandler beside the AI SDK's `streamText` with its UI response, which stores nothing. */
import { measure } from './stage';
import { figure, median, table } from './table';

const COLUMNS = {
  deltaUs: 'CPU a delta, µs',
  heapKB: 'Heap an open stream, KB',
  requestUs: 'CPU to open and end one, µs',
  idleMs: 'CPU while all are silent, ms a second',
};
type Sample = Record<keyof typeof COLUMNS, number>;
type NewStore = () => string | Promise<string>;

export async function chatTable(rounds: number, sqlite: NewStore, postgres: NewStore) {
  const contenders: [string, NewStore, Sample[]][] = [
    ['AI SDK, no store', () => 'ai', []],
    ['toolhand, in memory', () => ':memory:', []],
    ['toolhand, SQLite', sqlite, []],
    ['toolhand, PostgreSQL', postgres, []],
  ];
  for (let round = 0; round < rounds; round++) {
    for (const [, store, samples] of contenders) samples.push(measure<Sample>('probes/chat-streams', await store()));
  }
  const keys = Object.keys(COLUMNS) as (keyof Sample)[];
  return table(
    ['1,000 open streams', ...Object.values(COLUMNS)],
    contenders.map(([name, , samples]) => [name, ...keys.map((key) => figure(median(samples.map((one) => one[key]))))]),
  );
}
