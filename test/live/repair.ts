/*
 * What repair and feedback are worth: the same BFCL questions through toolhand and the AI SDK, each on its defaults.
 * Usage: ts-node -T test/live/repair.ts RESULTS.jsonl [--report]. Questions that the file has are not asked again.
 */
import { execFileSync } from 'node:child_process';
import { appendFileSync, existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Agent, BaseAgent, type Hooks, openai, Runner } from 'toolhand';
import { type Question, readQuestions, SETS, Tally } from '../conformance/bfcl/data';
import { type Recorder, type Source, toolNameOf, writeProject } from '../conformance/bfcl/generate';
import { meaningOf } from '../conformance/bfcl/meaning';
import { complete, type Completion, responseOf } from './no-grammar';
import { type Call, isRight } from './score';

const PER_SET = 15;
const MAX_REPLIES = 3;
const INSTRUCTIONS = 'Answer by calling the tools.';
const CONNECTION = { baseURL: process.env.OPENAI_BASE_URL, apiKey: 'none' };

/** One reply of the model, and the calls that a framework ran from it. */
type Attempt = Completion & { readonly ran: Call[] };
type Row = { id: string } & Record<keyof typeof frameworks, Attempt[]>;

/** The sets take turns, so that a run that is stopped early still covers them all. */
const sets = SETS.map((set) => readQuestions([set]));
const questions = Array.from({ length: PER_SET }).flatMap((_, at) =>
  sets.map((all) => all[Math.floor((at * all.length) / PER_SET)]!),
);
const sourcesOf = ({ definitions }: Question): Source[] =>
  definitions.map(({ name, description, parameters }) => ({
    name,
    description,
    meaning: meaningOf(parameters, new Tally()),
  }));

/** One question's exchange. The model is asked again only after a refused call, so the closing answer is not asked for. */
class Exchange {
  readonly attempts: Attempt[] = [];

  readonly fetch = async (_url: unknown, init?: RequestInit): Promise<Response> => {
    const last = this.attempts.at(-1);
    if (last && (last.ran.length === last.calls.length || this.attempts.length === MAX_REPLIES))
      return responseOf({ text: 'Not scored.', calls: [], cutOff: false }, MAX_REPLIES + 1);
    const completion = await complete((await new Response(init!.body).json()) as object);
    return responseOf(completion, this.attempts.push({ ...completion, ran: [] }));
  };

  ran(name: string, json: string): void {
    this.attempts.at(-1)!.ran.push({ name, arguments: json });
  }
}

const frameworks = {
  async toolhand(question: Question, exchange: Exchange, toolsets: Recorder[]): Promise<void> {
    @Agent({ toolsets, instructions: INSTRUCTIONS })
    class Candidate extends BaseAgent {}

    const watch: Hooks = {
      onEvent(event) {
        if (event.type === 'tool_started') exchange.ran(event.toolName, event.repaired ?? event.arguments);
      },
    };
    const model = openai('smollm2', { ...CONNECTION, fetch: exchange.fetch, timeout: 3_600_000 });
    await using runner = new Runner({ model, hooks: [watch], store: ':memory:' });
    await runner.run(Candidate, question.text).catch((error: { code?: string }) => {
      if (!exchange.attempts.at(-1)?.cutOff) throw error;
    });
  },

  async aiSdk(question: Question, exchange: Exchange): Promise<void> {
    const peer = createRequire(join(__dirname, '../bench/peers/package.json'));
    const [{ tool, ToolLoopAgent }, { createOpenAI }, { z }] = ['ai', '@ai-sdk/openai', 'zod'].map((name) =>
      peer(name),
    );
    const tools = sourcesOf(question).map(({ name, description, meaning }) => {
      const execute = (input: object, { toolCallId }: { toolCallId: string }): void => {
        // Defaults that Zod filled in are not scored, as toolhand's are not.
        const written = exchange.attempts.at(-1)!.calls[Number(toolCallId.split('_').at(-1))]!.arguments;
        const json = JSON.stringify(input, (key, value: unknown) =>
          /^\d*$/.test(key) || written.includes(`"${key}"`) ? value : undefined,
        );
        exchange.ran(toolNameOf(name), json);
      };
      // As `z.object()` does, which is what its users write, this drops unknown arguments and does not refuse them.
      const open = JSON.stringify(meaning, (key, value: unknown) =>
        key === 'additionalProperties' ? undefined : value,
      );
      const inputSchema = z.fromJSONSchema(JSON.parse(open)).strip();
      return [toolNameOf(name), tool({ description, inputSchema, execute })];
    });
    const model = createOpenAI({ ...CONNECTION, fetch: exchange.fetch }).chat('smollm2');
    const agent = new ToolLoopAgent({ model, instructions: INSTRUCTIONS, tools: Object.fromEntries(tools) });
    await agent.generate({ prompt: question.text });
  },
};

/** A toolset for each function of each question, through the build step. */
function buildToolsets(): Recorder[] {
  const folder = mkdtempSync(join(tmpdir(), 'toolhand-repair-'));
  try {
    const files = writeProject(folder, questions.flatMap(sourcesOf));
    symlinkSync(
      dirname(require.resolve('typescript/package.json')),
      join(folder, 'node_modules/typescript'),
      'junction',
    );
    const config = {
      extends: 'toolhand/tsconfig.base.json',
      compilerOptions: { noCheck: true, types: [], rootDir: '.', outDir: 'out' },
      files,
    };
    writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(config));
    execFileSync(process.execPath, [join(__dirname, '../../dist/cli/main.js'), 'build'], {
      cwd: folder,
      stdio: 'inherit',
    });
    return files.flatMap(
      (_, at) => (require(join(folder, `out/toolsets-${at}.js`)) as { toolsets: Recorder[] }).toolsets,
    );
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function readRows(file: string): Row[] {
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : [];
  return lines.map((line) => JSON.parse(line) as Row);
}

async function ask(file: string): Promise<void> {
  const asked = new Set(readRows(file).map(({ id }) => id));
  const toolsets = buildToolsets();
  for (const question of questions) {
    const own = toolsets.splice(0, question.definitions.length);
    if (asked.has(question.id)) continue;
    const [ours, theirs] = [new Exchange(), new Exchange()];
    await frameworks.toolhand(question, ours, own);
    await frameworks.aiSdk(question, theirs);
    appendFileSync(file, `${JSON.stringify({ id: question.id, toolhand: ours.attempts, aiSdk: theirs.attempts })}\n`);
  }
}

function report(rows: readonly Row[]): void {
  for (const name of ['toolhand', 'aiSdk'] as const) {
    const tally = new Tally();
    for (const { id, [name]: attempts } of rows) {
      const { calls } = questions.find((question) => question.id === id)!;
      const [first, ran] = [attempts[0]!, attempts.flatMap((attempt) => attempt.ran)];
      const facts = {
        '0 asked': true,
        '1 right as first written': isRight(first.calls, calls),
        '2 right with repair': isRight(first.ran, calls),
        '3 right with repair and feedback': isRight(ran, calls),
        '4 first reply had no call': first.calls.length === 0,
        '5 first reply was cut off': first.cutOff,
        '6 first reply had a call refused': first.ran.length < first.calls.length,
        '7 a retry ran a call': ran.length > first.ran.length,
      };
      for (const [fact, holds] of Object.entries(facts)) if (holds) tally.add(fact);
    }
    tally.print(name);
  }
}

async function main([file, flag]: string[]): Promise<void> {
  if (!file || !(flag || CONNECTION.baseURL)) throw new Error('Name a results file, and set OPENAI_BASE_URL.');
  if (flag !== '--report') await ask(file);
  report(readRows(file));
}

void main(process.argv.slice(2));
