import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Ajv from 'ajv/dist/2020';
import addFormats from 'ajv-formats';
import { Agent, BaseAgent, type Hooks, type ModelReply, type RunEvent, Runner } from 'toolhand';
import { type Question, readQuestions, SETS, Tally } from '../conformance/bfcl/data';
import { type Recorder, toolNameOf, writeProject } from '../conformance/bfcl/generate';
import { meaningOf } from '../conformance/bfcl/meaning';
import { type Call, isRight } from './score';
import { expectOneResultForEachCall, liveModel, SETTINGS } from './server';

const PER_SET = 25;
const MAX_REPLIES = 3;

const questions = SETS.flatMap((set) => {
  const all = readQuestions([set]);
  return Array.from({ length: PER_SET }, (_, at) => ({ ...all[Math.floor((at * all.length) / PER_SET)]!, set }));
});
const sources = questions.flatMap(({ id, definitions }) =>
  definitions.map(({ name, description, parameters }) => ({
    id,
    name,
    description,
    meaning: meaningOf(parameters, new Tally()),
  })),
);
const ajv = addFormats(new Ajv({ strict: false }));
const folder = mkdtempSync(join(tmpdir(), 'toolhand-live-'));
const tally = new Tally();
let toolsets: Recorder[];

beforeAll(() => {
  toolsets = writeProject(folder, sources).flatMap(
    (file) => jest.requireActual<{ toolsets: Recorder[] }>(file).toolsets,
  );
});
afterAll(() => {
  rmSync(folder, { recursive: true });
  tally.print(`BFCL on ${liveModel().name}`);
});

/** Asks for calls, and asks again only after a reply whose calls were refused. The closing answer is not asked for. */
async function ask({ id, text, set }: Question & { set: string }, streamed: boolean) {
  const attempts: { reply: ModelReply; ran: Call[]; refused: string[]; repairs: number }[] = [];
  const settings = { ...SETTINGS, toolChoice: 'required', parallelToolCalls: set === 'parallel' } as const;
  const hooks: Hooks = {
    async aroundModel(request, next) {
      const end = { text: 'Not scored.', calls: [], finish: 'stop' } as const;
      if (attempts.length === MAX_REPLIES || attempts.at(-1)?.refused.length === 0) return end;
      const reply = await next({ ...request, settings });
      attempts.push({ reply, ran: [], refused: [], repairs: 0 });
      return reply.calls.length ? reply : end;
    },
    onEvent(event: RunEvent) {
      const attempt = attempts.at(-1)!;
      if (event.type === 'tool_finished' && event.failure) attempt.refused.push(event.output);
      if (event.type !== 'tool_started') return;
      attempt.ran.push({ name: event.toolName, arguments: event.repaired ?? event.arguments });
      if (event.repaired) attempt.repairs++;
    },
  };
  const offered = sources.flatMap((source, at) =>
    source.id === id ? [{ ...source, tools: new toolsets[at]!() }] : [],
  );

  @Agent({ toolsets: offered.map(({ tools }) => tools), instructions: 'Answer by calling the tools.' })
  class Candidate extends BaseAgent {}

  await using runner = new Runner({ model: liveModel(), hooks: [hooks] });
  const result = await (streamed ? runner.stream(Candidate, text).result : runner.run(Candidate, text));
  return { attempts, offered, items: result.toInputList() };
}

// Accuracy belongs to the model, so it is printed. What is asserted must hold for any model.
describe('BFCL questions', () => {
  it.each(questions.map((question, at) => ({ ...question, streamed: at % 2 === 0 })))(
    '$id (streamed: $streamed) runs only calls that fit the original schema',
    async (question) => {
      const { attempts, offered, items } = await ask(question, question.streamed);
      const { reply, ran: ranFirst, refused, repairs } = attempts[0]!;
      const ran = attempts.flatMap((attempt) => attempt.ran);

      expectOneResultForEachCall(items);
      for (const { name, meaning, tools } of offered) {
        const args = ran.filter((call) => call.name === toolNameOf(name)).map((call) => JSON.parse(call.arguments));
        for (const one of args) expect(ajv.validate(meaning, one) || ajv.errors).toBe(true);
        if (args.length) expect(tools.received).toMatchObject(args.at(-1));
        else expect(tools.received).toBeUndefined();
      }

      const facts = {
        '0 asked': true,
        '1 right as first written': isRight(reply.calls, question.calls),
        '2 right with repair': isRight(ranFirst, question.calls),
        '3 right with repair and feedback': isRight(ran, question.calls),
        '4 first reply had no call': reply.calls.length === 0,
        '5 first reply was cut off': reply.finish !== 'stop',
        '6 first reply had wrong arguments': reply.finish === 'stop' && refused.length > 0,
        '7 first reply was repaired': repairs > 0,
        '8 a retry ran a call': ran.length > ranFirst.length,
      };
      for (const [fact, holds] of Object.entries(facts)) if (holds) tally.add(`${fact}: ${question.set}`);
    },
    600_000,
  );
});
