import { type Call, type Job, type Reply, times } from './job';

export const PEERS = { agents: 'OpenAI Agents', ai: 'AI SDK', langchain: 'LangChain', adk: 'ADK' };
export type Name = 'toolhand' | 'floor' | keyof typeof PEERS;

export interface Workload {
  title: string;
  job(): Job;
  /** Who else does it. */
  others: Name[];
  /** What one job's time is divided by. */
  per?: [count: number, unit: string];
  method?: 'cold' | 'waiting';
}

const ALL: Name[] = ['floor', 'agents', 'ai', 'langchain'];
const DONE: Reply = { pieces: ['done'] };

const call = (n: number, name: string, args: object): Call => ({
  id: `call_${n}`,
  name,
  arguments: JSON.stringify(args),
});
const search = (n: number) => call(n, `tool_${n % 10}`, { query: `q${n}`, limit: 5, order: 'asc' });
const oneByOne = (count: number, make = search): Reply[] => [...times(count, (n) => ({ calls: [make(n)] })), DONE];
const job = (replies: Reply[], more?: Partial<Job>): Job => ({
  replies,
  api: 'chat',
  tools: { kind: 'search', count: 10 },
  ...more,
});

function rowsJob(count: number, more?: Partial<Job>): Job {
  const rows = times(count, (id) => ({ id, name: `row ${id}`, tags: ['a', 'b'], at: { x: id, y: 1 } }));
  return job([{ calls: [call(0, 'tool_0', { rows })] }, DONE], { tools: { kind: 'rows', count: 1 }, ...more });
}

function sessionJob(store: 'sqlite' | 'postgres', messages: number): Job {
  return job(times(messages, (n) => [{ calls: [search(n)] }, DONE]).flat(), { session: { store, messages } });
}

export const core: Record<string, Workload> = {
  W1: { title: '10 tools, three calls, an answer', job: () => job(oneByOne(3)), others: ALL },
  W1d: {
    title: 'The same, loop alone',
    job: () => job(oneByOne(3), { api: 'direct' }),
    others: [...ALL, 'adk'],
  },
  W2a: {
    title: '20 turns, 1 KB results',
    job: () => job(oneByOne(20), { padding: 1024 }),
    others: ALL,
    per: [20, 'turn'],
  },
  W2b: {
    title: '200 turns, 1 KB results',
    job: () => job(oneByOne(200), { padding: 1024 }),
    others: ALL,
    per: [200, 'turn'],
  },
  W3: {
    title: '128 tools, one call',
    job: () => job(oneByOne(1), { tools: { kind: 'search', count: 128 } }),
    others: ALL,
  },
  W4: {
    title: '50 calls in one reply',
    job: () => job([{ calls: times(50, search) }, DONE]),
    others: ALL,
  },
  W5: {
    title: '5,000 streamed deltas',
    job: () => job([{ pieces: times(5000, (n) => `w${n} `) }], { stream: true }),
    others: ALL,
    per: [5000, 'delta'],
  },
  W6: { title: '1,000 nested objects', job: () => rowsJob(1000), others: ALL },
  W7: { title: 'Cold start to the end of W1', job: () => job(oneByOne(3)), others: ALL, method: 'cold' },
  W8: { title: 'Heap of a waiting run', job: () => job(oneByOne(1)), others: ALL, method: 'waiting' },
};

/** Each of these is timed at its usual size and at ten times that, and divided by its size. */
const features: Record<
  string,
  [title: string, unit: string, usual: number, others: Name[], job: (size: number) => Job]
> = {
  responses: ['Responses API', 'turn', 3, ['agents', 'ai', 'langchain'], (n) => job(oneByOne(n), { api: 'responses' })],
  streamed: [
    'Streamed tool calls',
    'turn',
    3,
    ['agents', 'ai', 'langchain'],
    (n) => job(oneByOne(n), { stream: true }),
  ],
  ctx: ['Tools that take @Ctx()', 'call', 5, [], (n) => job([{ calls: times(n, search) }, DONE], { feature: 'ctx' })],
  dto: [
    'DTOs, 500 other classes registered',
    'object',
    100,
    ['agents', 'ai', 'langchain'],
    (n) => rowsJob(n, { feature: 'dto' }),
  ],
  persist: [
    '@Persist list, changed by three calls, on SQLite',
    'line',
    1000,
    [],
    (lines) => job(oneByOne(3), { feature: 'persist', lines, session: { store: 'sqlite', messages: 1 } }),
  ],
  sqlite: ['Session on SQLite', 'message', 5, ['langchain'], (n) => sessionJob('sqlite', n)],
  postgres: ['Session on PostgreSQL', 'message', 5, ['langchain'], (n) => sessionJob('postgres', n)],
  handoffs: [
    'Handoffs',
    'handoff',
    2,
    ['agents'],
    (n) =>
      job(
        oneByOne(n, (turn) => call(turn, turn % 2 ? 'transferToFirst' : 'transferToSecond', {})),
        { feature: 'handoffs' },
      ),
  ],
  delegates: [
    'Delegates',
    'delegate',
    2,
    ['agents'],
    (n) =>
      job([...times(n, (turn) => [{ calls: [call(turn, 'Helper', { input: 'go' })] }, DONE]).flat(), DONE], {
        feature: 'delegates',
      }),
  ],
  approvals: [
    'Pause, store in memory, approve',
    'approval',
    2,
    ['agents'],
    (n) => job(oneByOne(n), { feature: 'approvals' }),
  ],
  search: [
    'Tool search, then a call',
    'tool',
    100,
    [],
    (count) =>
      job([{ calls: [call(9, 'searchTools', { query: 'work of tool_0' })] }, ...oneByOne(1)], {
        feature: 'deferred',
        tools: { kind: 'search', count },
      }),
  ],
};

export const wide: Record<string, Workload> = Object.fromEntries(
  Object.entries(features).flatMap(([id, [title, unit, usual, others, make]]) =>
    [usual, usual * 10].map((size) => [`${id}-${size}`, { title, others, job: () => make(size), per: [size, unit] }]),
  ),
);

/** Only its requests are looked at. */
export const shop = (api: Job['api']): Job =>
  job(
    oneByOne(10, (n) => call(n, 'getOrder', { orderId: `A-${n}` })),
    { api, tools: { kind: 'shop', count: 10 }, padding: 300 },
  );
