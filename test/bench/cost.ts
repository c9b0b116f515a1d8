/*
 * What runs cost, by replaying public dialogues through each framework's own loop. No live model takes part.
 * Needs TOOLHAND_DATA.
 * Alone: ts-node -T test/bench/cost.ts [search] [fan-out] [scripts]
 */
import { deepStrictEqual } from 'node:assert';
import { toolsOf } from 'toolhand';
import { type Dialogues, readDialogues, type Reply } from './cost/dialogues';
import { fanOut, Records } from './cost/fan-out';
import { aiSdk, type Framework, openAiAgents, replay, toolhand } from './cost/players';
import { PRICES, type Provider } from './cost/provider';
import { table } from './table';

const BFCL = { 'BFCL base': 'bfcl-multi-turn-base', 'BFCL long context': 'bfcl-multi-turn-long-context' };
const TAU = { 'tau-bench airline': 'tau-airline-gpt4o', 'tau-bench retail': 'tau-retail-truth' };

const whole = (value: number): string => Math.round(value).toLocaleString('en-US');
const percent = (part: number, of: number): string => `${Math.round((100 * part) / of)}%`;

const BILL = ['Requests', 'Input tokens', 'Cached', 'Output tokens', 'Cost'];
const billOf = ({ bill, cost }: Provider, tasks: number): string[] => [
  (bill.requests / tasks).toFixed(1),
  whole(bill.input / tasks),
  percent(bill.cached, bill.input),
  whole(bill.output / tasks),
  whole(cost / tasks),
];

async function searchTables(): Promise<string> {
  const tool = { deferred: true };
  const frameworks: Record<string, Framework> = {
    toolhand: toolhand({ tool }),
    'toolhand, `first: true`': toolhand({ tool, runner: { toolSearch: { first: true } } }),
    'toolhand, no result cut short': toolhand({ tool: { ...tool, maxResultChars: 1e9 } }),
    'toolhand, all tools sent': toolhand(),
    'AI SDK': aiSdk,
    'OpenAI Agents': openAiAgents,
  };
  const tables: string[] = [];
  for (const [title, file] of Object.entries(BFCL)) {
    const dialogues = readDialogues(file);
    const rows: string[][] = [];
    let first: Provider | undefined;
    for (const [name, framework] of Object.entries(frameworks)) {
      const provider = await replay(framework, dialogues);
      rows.push([name, ...billOf(provider, dialogues.tasks.length), percent(provider.cost, (first ??= provider).cost)]);
    }
    tables.push(table([`${title}: mean of ${dialogues.tasks.length} tasks`, ...BILL, 'Against the first row'], rows));
  }
  return tables.join('\n\n');
}

async function fanOutTable(): Promise<string> {
  const records = new Records();
  const typed = toolsOf(records).map(({ name }) => name);
  const { system, tools } = readDialogues(TAU['tau-bench retail']);
  const shop = { system, tools: tools.filter(({ name }) => !typed.includes(name)) };
  const rows: string[][] = [];
  for (const calls of [2, 4, 11, 36, 83]) {
    const { totals, ...tasks } = fanOut(records.db, calls);
    const ways = { 'plain calls': tasks.plain, 'a script': tasks.script, 'a failed script, then one': tasks.retried };
    let plain: Provider | undefined;
    for (const [way, task] of Object.entries(ways)) {
      const agent = { toolsets: [records], scripts: task !== tasks.plain };
      const provider = await replay(toolhand({ agent }), { ...shop, tasks: [task] });
      if (agent.scripts) deepStrictEqual(JSON.parse(provider.items.at(-1)!.output as string), totals);
      rows.push([`${calls}`, way, ...billOf(provider, 1), percent(provider.cost, (plain ??= provider).cost)]);
    }
  }
  return table(['Calls', 'Made by', ...BILL, 'Against plain calls'], rows);
}

/** Ordinary dialogues, in which the model has to read each result before its next call. */
async function scriptsTable(): Promise<string> {
  const asScript = ({ text, calls }: Reply): Reply => ({
    text,
    calls: calls?.map(({ name, args }) => ({
      name: 'runScript',
      args: { code: `return await tools.${name}(${JSON.stringify(args)});` },
    })),
  });
  const rows: string[][] = [];
  for (const [title, file] of Object.entries({ ...TAU, ...BFCL })) {
    const dialogues = readDialogues(file);
    const scripted: Dialogues = {
      ...dialogues,
      tasks: dialogues.tasks.map((task) => ({ ...task, replies: task.replies.map(asScript) })),
    };
    const withScripts = toolhand({ agent: { scripts: true } });
    const { cost } = await replay(toolhand(), dialogues);
    const others = [await replay(withScripts, dialogues), await replay(withScripts, scripted)];
    rows.push([
      `${title}, ${dialogues.tasks.length} tasks`,
      whole(cost / dialogues.tasks.length),
      ...others.map((other) => percent(other.cost, cost)),
    ]);
  }
  return table(['Mean for a task', 'Cost of plain calls', 'Scripts on, and not used', 'Every call in a script'], rows);
}

const TABLES = { search: searchTables, 'fan-out': fanOutTable, scripts: scriptsTable };

export async function costTables(wanted = Object.keys(TABLES)): Promise<string> {
  process.env.OPENAI_AGENTS_DISABLE_TRACING = '1';
  const { input, cached, output } = PRICES;
  const parts = [
    `No live model took part. Cost is modelled at ${input} for a new input token, ${cached} for a cached one and ${output} for an output token.`,
  ];
  for (const [name, make] of Object.entries(TABLES)) if (wanted.includes(name)) parts.push(await make());
  return parts.join('\n\n');
}

if (require.main === module) void costTables(process.argv[2] ? process.argv.slice(2) : undefined).then(console.log);
