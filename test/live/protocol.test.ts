import {
  Agent,
  BaseAgent,
  type Hooks,
  type Integer,
  type ModelSettings,
  RunError,
  type RunEvent,
  Runner,
  type RunResult,
  Tool,
  Toolset,
} from 'toolhand';
import { context as planner, TaskManager } from '../../samples/task-manager';
import { CASES } from '../../src/probe/cases';
import { Meter } from '../../src/probe/meter';
import { runCase } from '../../src/probe/run-case';
import { expectOneResultForEachCall, liveModel, SETTINGS } from './server';

const FORCED: ModelSettings = { toolChoice: 'required', parallelToolCalls: false };
const instructions = 'Answer by calling the tools.';

@Toolset()
class Weather {
  /** Get the temperature in a city. */
  @Tool() getTemperature(city: string, unit: 'celsius' | 'kelvin'): string {
    return `It is 7 degrees ${unit} in ${city}.`;
  }
}

@Toolset()
class Refunds {
  /** Pay money back. */
  @Tool({ needsApproval: true }) refund(euros: Integer): string {
    return `Refunded ${euros} euros.`;
  }
}

@Agent({ instructions: 'Answer in one short sentence.' })
class Talker extends BaseAgent {}

@Agent({ toolsets: [Weather], instructions, modelSettings: FORCED })
class Forecaster extends BaseAgent {}

@Agent({ toolsets: [Refunds], instructions, modelSettings: FORCED })
class Cashier extends BaseAgent {}

let events: RunEvent[];
const eventsOf = <T extends RunEvent['type']>(type: T) =>
  events.filter((event): event is RunEvent & { type: T } => event.type === type);

function liveRunner(settings?: ModelSettings): Runner {
  events = [];
  const hooks: Hooks = {
    aroundModel: (request, next) => next({ ...request, settings: { ...SETTINGS, ...request.settings, ...settings } }),
    onEvent: (event) => events.push(event),
  };
  return new Runner({ model: liveModel(), store: ':memory:', hooks: [hooks] });
}

jest.setTimeout(600_000);

// These test what passes between us and the server. Outside the probe's cases calls are forced, so that a weak model passes too.
describe.each(['whole', 'streamed'])('%s replies', (mode) => {
  const run = (
    runner: Runner,
    ...args: [agent: object, input: string, options?: object]
  ): Promise<RunResult<unknown>> =>
    mode === 'whole' ? Reflect.apply(runner.run, runner, args) : Reflect.apply(runner.stream, runner, args).result;

  // Whether the model answers well is for the probe to say. Here the provider must take each request.
  it.each(Object.entries(CASES))("pass the probe's case: %s", async (title, test) => {
    const outcome = await runCase(test, liveModel(), new Meter(1), { stream: mode === 'streamed', settings: SETTINGS });
    const isBlind = title.includes('picture') && /image|vision|multimodal/i.test(outcome.detail ?? '');
    if (!isBlind) expect(outcome).toMatchObject({ status: expect.stringMatching(/^(ok|wrong|skipped)$/) });
    if (/^(text|a call|streaming)$/.test(title)) expect(outcome).toEqual({ status: 'ok' });
  });

  it('pause for approval, and go on from the store', async () => {
    await using runner = liveRunner();
    const { runId, approvals } = await run(runner, Cashier, 'Refund 50 euros.');
    expect(approvals).toMatchObject([{ toolName: 'refund', arguments: { euros: 50 } }]);
    expect(eventsOf('tool_started')).toEqual([]);
    const options = { approve: [approvals[0]!.callId] };
    await (mode === 'whole'
      ? runner.resume(Cashier, runId, options)
      : runner.resumeStream(Cashier, runId, options).result);
    expect(eventsOf('tool_finished').map(({ output }) => output)).toEqual(['Refunded 50 euros.']);
  });

  it('are an error when the answer is cut short', async () => {
    await using runner = liveRunner({ maxOutputTokens: 16 });
    await expect(
      run(runner, Talker, 'List all twelve months, and then the seven days of the week.'),
    ).rejects.toMatchObject({
      code: 'truncated',
    });
  });

  it('never run a call that is cut short', async () => {
    await using runner = liveRunner({ ...FORCED, maxOutputTokens: 28 });
    const city = 'Llanfairpwllgwyngyllgogerychwyrndrobwllllantysiliogogogoch';
    await expect(run(runner, Forecaster, `Get the temperature in ${city}.`, { maxTurns: 2 })).rejects.toThrow(RunError);
    expect(eventsOf('tool_finished')[0]).toMatchObject({
      failure: 'model',
      output: expect.stringContaining('cut off'),
    });
    expect(eventsOf('tool_started')).toEqual([]);
  });

  it("carry the task manager's session over two runs", async () => {
    await using runner = liveRunner({ parallelToolCalls: false });
    const options = { context: planner(), session: { id: 'tasks' } };
    await run(runner, TaskManager, 'Add a task: fix the login page, with priority 5.', options);
    expect(options.context.tasks).toMatchObject([{ title: expect.stringMatching(/login/i), priority: 5 }]);
    const result = await run(runner, TaskManager, 'Now call listTasks.', options);
    expect(result.toInputList().filter(({ role }) => role === 'user')).toHaveLength(2);
    expectOneResultForEachCall(result.toInputList());
  });
});

it('stops a stream that is left, and the session still works', async () => {
  await using runner = liveRunner();
  const session = { id: 'left' };
  const stream = runner.stream(Talker, 'Tell me a long story.', { session });
  for await (const text of stream.text) if (text) break;
  await expect(stream.result).rejects.toMatchObject({ code: 'aborted' });
  expect((await runner.run(Talker, 'No story. What is the capital of France?', { session })).finalOutput).toContain(
    'Paris',
  );
});
