import type { Model, ModelReply, ModelRequest, ModelSettings } from '../model/model';
import { Runner } from '../runner';
import type { Case, RunAgent } from './cases';
import type { Meter } from './meter';
import { type Outcome, outcomeOf } from './outcome';

/** Enough for a model that thinks before it answers. */
const MAX_OUTPUT_TOKENS = 2048;
const MAX_TURNS = 4;

export interface CaseOptions {
  /** Streams every run, and not only those that ask for it. */
  readonly stream?: boolean;
  readonly settings?: ModelSettings;
}

/** Runs one case on a real runner. The first failed request ends it, so that the runner's recovery cannot hide a refusal. */
export async function runCase(test: Case, model: Model, meter: Meter, all: CaseOptions = {}): Promise<Outcome> {
  let failure: unknown;
  let replies: ModelReply[] = [];
  const respond = async (request: ModelRequest): Promise<ModelReply> => {
    if (failure) throw failure;
    try {
      replies.push(await meter.send(model, request));
      return replies.at(-1)!;
    } catch (error) {
      failure = error;
      throw error;
    }
  };
  const { name, provider, contextWindow, maxTools } = model;
  const metered: Model = { name, provider, contextWindow, maxTools, timesOut: true, respond };
  const runner = new Runner({ model: metered, store: ':memory:', onError() {} });

  const run: RunAgent = async (agent, input, { stream = all.stream, settings } = {}) => {
    replies = [];
    const modelSettings = { maxOutputTokens: MAX_OUTPUT_TOKENS, ...all.settings, ...settings };
    const options = { maxTurns: MAX_TURNS, modelSettings };
    if (!stream) return { result: await runner.run(agent, input, options), streamed: '', replies };
    const running = runner.stream(agent, input, options);
    let streamed = '';
    for await (const delta of running.text) streamed += delta;
    return { result: await running.result, streamed, replies };
  };

  try {
    return { status: 'ok', detail: (await test(run, model)) ?? undefined };
  } catch (error) {
    return outcomeOf(failure ?? error);
  } finally {
    await runner.close();
  }
}
