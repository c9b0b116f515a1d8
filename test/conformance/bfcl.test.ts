import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Ajv from 'ajv/dist/2020';
import addFormats from 'ajv-formats';
import { Agent, BaseAgent, Runner, toolsOf } from 'toolhand';
import { functionTool, unwrap } from '../../src/tool/function-tool';
import { completion, response, scripted } from '../openai/server';
import { mutationsOf, variantsOf } from './bfcl/calls';
import { readQuestions, SETS, Tally } from './bfcl/data';
import { type Recorder, toolNameOf, writeProject } from './bfcl/generate';
import { meaningOf, respell } from './bfcl/meaning';
import { requestProblems } from './request-checker';

const REASONS: Record<string, string> = {
  type: 'a value of another type',
  enum: 'a value outside the enum',
  required: 'a required argument left out',
  additionalProperties: 'an undeclared argument',
};

const ajv = addFormats(new Ajv({ strict: false, useDefaults: true, verbose: true, code: { optimize: false } }));
const schemaTally = new Tally();
const questions = readQuestions(SETS);
const sources = questions.flatMap(({ id, definitions }) =>
  definitions.map(({ name, description, parameters }) => ({
    id,
    name,
    description,
    meaning: { ...meaningOf(parameters, schemaTally), description: undefined },
  })),
);
const folder = mkdtempSync(join(tmpdir(), 'toolhand-bfcl-'));
let toolsets: Recorder[];

// Jest sends the generated files through the build step, as it does any other.
beforeAll(() => {
  toolsets = writeProject(folder, sources).flatMap(
    (file) => jest.requireActual<{ toolsets: Recorder[] }>(file).toolsets,
  );
});
afterAll(() => rmSync(folder, { recursive: true }));

/** Every variant of every ground-truth call, with Ajv's verdict on it under the original schema. */
const calls = questions.flatMap(({ id, calls: expected }) =>
  expected.flatMap(({ name, acceptable }) => {
    const index = sources.findIndex((source) => source.id === id && source.name === name);
    const { meaning } = sources[index]!;
    const accepts = ajv.compile(meaning);
    return variantsOf(acceptable).map((args) => {
      const withDefaults: unknown = JSON.parse(JSON.stringify(args));
      return { id, index, meaning, args, withDefaults, fault: accepts(withDefaults) ? undefined : accepts.errors![0]! };
    });
  }),
);

async function call(index: number, args: unknown) {
  const toolset = new toolsets[index]!();
  const output = await toolsOf(toolset)[0]!.invoke(JSON.stringify(args));
  return { output, received: toolset.received };
}

describe('the Berkeley Function Calling Leaderboard', () => {
  it('gives every definition a schema that means what the original means', () => {
    expect(toolsets).toHaveLength(1415);
    for (const [index, { id, name, description, meaning }] of sources.entries()) {
      const tool = toolsOf(new toolsets[index]!())[0]!;
      expect([id, tool.name, tool.description, respell(tool.parameters)]).toEqual([
        id,
        toolNameOf(name),
        description.trim(),
        meaning,
      ]);
      schemaTally.add('definitions built and equal in meaning');
    }
    schemaTally.print('BFCL schemas');
  });

  it('brings every ground-truth call that agrees with its schema to the method, with its values and defaults', async () => {
    const tally = new Tally();
    for (const { id, index, args, withDefaults, fault } of calls) {
      const { received } = await call(index, args);
      if (fault) {
        const reason = fault.data === null ? 'null for a typed argument' : (REASONS[fault.keyword] ?? fault.keyword);
        tally.add(`excluded: ${reason} (${received ? 'repaired' : 'refused'} here)`);
      } else {
        expect([id, received]).toEqual([id, withDefaults]);
        tally.add('arrived with the right values');
      }
    }
    tally.print(
      `BFCL ground truth: ${questions.flatMap((question) => question.calls).length} calls in ${calls.length} variants`,
    );
    expect(calls.filter(({ fault }) => !fault).length).toBeGreaterThan(calls.length * 0.9);
  });

  it('refuses every missing, mistyped or extra argument, at its path and no other', async () => {
    const tally = new Tally();
    for (const { id, index, meaning, args } of calls.filter(({ fault }) => !fault)) {
      for (const { kind, path, value } of mutationsOf(args, meaning)) {
        const { output, received } = await call(index, value);
        const paths = [...output.matchAll(/^- (.*?): /gm)].map((match) => match[1]);
        expect([id, kind, paths, received]).toEqual([id, kind, [path], undefined]);
        tally.add(`${kind}: refused at the right path`);
      }
    }
    tally.print('BFCL mutated calls');
    expect(Object.keys(tally.counts)).toHaveLength(3);
  });
});

it.each(['chat', 'responses'] as const)('keeps 642 tools out of a %s request until they are found', async (api) => {
  const named = sources.flatMap(({ id, name }, index) => (id.startsWith('live') ? [] : [[name, index] as const]));
  // On Chat Completions the limit of 128 tools turns search on by itself.
  const deferred = api === 'responses';
  const tools = [...new Map(named.toReversed())].map(([name, index]) => {
    const { definition, target } = unwrap(toolsOf(new toolsets[index]!())[0]!);
    // Some names differ only where one has a dot and another an underscore.
    const own = { name: name.replaceAll('.', '-'), behaviour: { deferred } };
    return functionTool({ definition: { ...definition, ...own }, target });
  });
  @Agent({ tools })
  class Everything extends BaseAgent {}

  const search = { name: 'searchTools', arguments: '{"query":"factorial of a number"}' };
  const { model, requests } = scripted(
    { api },
    {
      ...completion({ tool_calls: [{ id: 'a', function: search }] }),
      ...response([{ type: 'function_call', call_id: 'a', ...search }]),
    },
    { ...completion({ content: 'ok' }), ...response([]) },
  );
  await new Runner({ model }).run(Everything, 'What is 5 factorial?');
  expect(tools).toHaveLength(642);
  expect(requests[0]!.text.length).toBeLessThan(JSON.stringify(tools).length / 20);
  expect(JSON.stringify(requests[1]!.body.tools)).toContain('math-factorial');
  expect(requests.flatMap(({ body }) => requestProblems(api, body))).toEqual([]);
});
