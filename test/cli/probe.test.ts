/* eslint-disable @typescript-eslint/no-explicit-any -- Request bodies are any JSON. */
/* The command, against a scripted Chat Completions server. */
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { CASES } from '../../src/probe/cases';
import { project, run } from './command';

const KEY = 'hunter2';
const call = (name: string, args: object, id = 'a') => ({
  id,
  type: 'function',
  function: { name, arguments: JSON.stringify(args) },
});

/** What a model that gets everything right would say. */
function goodReply({ messages, tools = [], reasoning_effort }: any): object {
  const all = JSON.stringify(messages);
  const has = (name: string) => tools.some((tool: any) => tool.function.name === name);
  const calls = (...tool_calls: object[]) => ({ tool_calls, reasoning_content: reasoning_effort && 'Oslo is north.' });
  const uncalled = (name: string) => has(name) && !all.includes(`"name":"${name}"`);
  const city = /Atlantis/.test(all) ? 'Atlantis' : 'Oslo';
  if (uncalled('getTemperature')) {
    const second = /both/.test(all) ? [call('getTemperature', { city: 'Lima' }, 'b')] : [];
    return calls(call('getTemperature', { city }), ...second);
  }
  for (const name of ['getFlag', 'getTide', 'transferToBilling', 'pay']) {
    if (uncalled(name)) return calls(call(name, name.startsWith('get') ? { city } : {}, name));
  }
  if (uncalled('searchTools')) return calls(call('searchTools', { query: 'tide' }));
  if (has('final_answer')) return calls(call('final_answer', { city, degrees: 17 }));
  return { content: all.includes('image_url') ? 'Green.' : 'Paris has 17 and 23.' };
}

let answer: (body: any) => object | [status: number, message: string];
let bodies: any[];
const server = createServer(async (request, response) => {
  const body: any = await json(request);
  bodies.push(body);
  const said: any = answer(body);
  if (Array.isArray(said)) return void response.writeHead(said[0]).end(JSON.stringify({ error: { message: said[1] } }));
  const usage = {
    prompt_tokens: 100,
    completion_tokens: 10,
    total_tokens: 110,
    prompt_tokens_details: { cached_tokens: 64 },
  };
  const finish_reason = said.tool_calls ? 'tool_calls' : 'stop';
  const reply = JSON.stringify({
    choices: [{ index: 0, [body.stream ? 'delta' : 'message']: said, finish_reason }],
    usage,
  });
  response.end(body.stream ? `data: ${reply}\n\ndata: [DONE]\n\n` : reply);
});
beforeAll(() => once(server.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => void server.close());
beforeEach(() => {
  answer = goodReply;
  bodies = [];
});

function app(options = '') {
  const baseURL = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return project({
    'app.ts': `
      import { Agent, BaseAgent, fallback, openai, Tool, Toolset } from 'toolhand';
      @Toolset()
      class Till {
        @Tool() pay() { require('node:fs').writeFileSync('paid', ''); }
        @Tool() find(code: string) {}
        @Tool({ deferred: true }) odd(level: 'unheard-of') {}
      }
      @Agent({ toolsets: [Till] })
      export class Cashier extends BaseAgent {}
      const model = (name: string) => openai(name, { baseURL: '${baseURL}', apiKey: '${KEY}', maxRetries: 0 });
      export const options = { model: model('small'), ${options} };`,
    'node_modules/acme-provider/index.js': `
      const { createOpenAICompatible } = require(${JSON.stringify(require.resolve('@ai-sdk/openai-compatible'))});
      exports.acme = createOpenAICompatible({ name: 'acme', baseURL: '${baseURL}', includeUsage: true });`,
  });
}

const statusOf = (stdout: string, title: string) => new RegExp(`^  ${title}  +(\\w+)`, 'm').exec(stdout)?.[1];

it('passes a model that does everything, states its cost, and runs no tool of the app', async () => {
  const folder = app('prices: { small: { input: 1, output: 10 } }');
  const { code, stdout } = await run(folder, ['probe', 'app.ts']);
  const titles = [...Object.keys(CASES), 'schemas of Cashier'];
  expect(titles.filter((title) => statusOf(stdout, title) !== 'ok')).toEqual([]);
  expect(stdout).toContain('costs at most $1.');
  expect(stdout).toContain(`${bodies.length} requests`);
  expect(stdout).toContain(`$${(bodies.length * 0.0002).toFixed(4)}.`);
  expect({ code, paid: existsSync(join(folder, 'paid')) }).toEqual({ code: 0, paid: false });
});

it('tells a refused request from a bad answer and an outage, names the refused tool, and records no key', async () => {
  answer = (body) => {
    const text = JSON.stringify(body);
    if (text.includes('unheard-of')) return [400, 'Invalid schema.'];
    if (text.includes('image_url')) return [400, `No pictures for ${KEY}.`];
    if (text.includes('Atlantis')) return [503, 'Down.'];
    return text.includes('transferTo') ? { content: 'No.' } : goodReply(body);
  };
  const folder = app();
  const { code, stdout } = await run(folder, ['probe', 'app.ts', '--record', 'report/probe.json']);
  // The runner would recover from the refused picture of a tool.
  const titles = ['a picture', 'a picture from a tool', 'a tool error', 'a handoff', 'streaming'];
  expect(titles.map((title) => statusOf(stdout, title))).toEqual(['refused', 'refused', 'failed', 'wrong', 'ok']);
  expect(stdout).toMatch(/schemas of Cashier +refused +The tool odd: .*Invalid schema/);
  const recording = readFileSync(join(folder, 'report/probe.json'), 'utf8');
  expect(JSON.parse(recording)).toHaveLength(bodies.length);
  expect(stdout + recording).not.toContain(KEY);
  expect(code).toBe(1);
});

it('sends no request that could pass --max-cost', async () => {
  const { stdout } = await run(app('prices: { small: { input: 100, output: 1 } }'), [
    'probe',
    'app.ts',
    '--max-cost',
    '0.1',
  ]);
  expect(stdout).toMatch(/the cache +skipped +It could take the cost past \$0.1/);
  expect(bodies.length).toBeGreaterThan(2);
  expect(Number(/\$([\d.]+)\.\n$/.exec(stdout)![1])).toBeLessThanOrEqual(0.1);
});

it('tries each model of a fallback, and stops early on one that does not answer', async () => {
  answer = (body) => (body.model === 'locked' ? [401, 'Bad key.'] : goodReply(body));
  const { code, stdout } = await run(app("...{ model: fallback(model('locked'), model('spare')) }"), [
    'probe',
    'app.ts',
  ]);
  expect(stdout).toMatch(/Probing locked[^]*text +failed[^]*Nothing more[^]*Probing spare[^]*the cache +ok/);
  expect({ code, toLocked: bodies.filter(({ model }) => model === 'locked').length }).toEqual({ code: 1, toLocked: 1 });
});

it("takes an AI SDK provider's package, and no file", async () => {
  const { code, stdout } = await run(app(), ['probe', '--provider', 'acme-provider', '--model', 'tiny']);
  expect(stdout).toMatch(/^Probing tiny at [^]*no known price[^]*12 ok\./);
  expect(code).toBe(0);
});

it('asks for --model if a function chooses the model', async () => {
  const { stderr } = await run(app("...{ model: () => model('small') }"), ['probe', 'app.ts']);
  expect(stderr).toContain('A function chooses the model of Cashier');
});

it.each([
  [[], 'There is no API key'],
  [['--provider', 'acme-provider'], '--provider needs --model'],
  [['--provider', 'absent', '--model', 'x'], 'absent is not installed'],
  [['--max-cost', 'cheap'], 'A cost is a number'],
  [['app.ts', '--record', 'app.ts/probe.json'], 'app.ts'],
  [['app.ts', '--record', 'app.ts'], 'app.ts exists'],
])('refuses %j before any request', async (args, message) => {
  const { code, stderr } = await run(app(), ['probe', ...args]);
  expect(stderr).toContain(message);
  expect({ failed: code > 0, bodies }).toEqual({ failed: true, bodies: [] });
});
