import type { AgentClass } from '../agent/agent';
import type { Model, ModelReply, ModelSettings } from '../model/model';
import { isLocal } from '../providers/shared/capabilities';
import type { RunInput } from '../run/options';
import type { RunResult } from '../run/result';
import { Billing, Forecaster, GREEN_PNG, porter, Reporter, Router, Searcher, Talker, Viewer } from './agents';
import { type Outcome, Verdict } from './outcome';

/** A finished run, with the text that was streamed and each of the model's replies. */
export interface Seen {
  readonly result: RunResult<unknown>;
  readonly streamed: string;
  readonly replies: readonly ModelReply[];
}

export type RunAgent = (
  agent: AgentClass,
  input: RunInput,
  options?: { readonly stream?: true; readonly settings?: ModelSettings },
) => Promise<Seen>;

/** Throws a `Verdict` unless the model does what toolhand needs. It may return a remark. */
export type Case = (run: RunAgent, model: Model) => Promise<string | void>;

const OSLO = 'What is the temperature in Oslo?';

function expect(holds: unknown, otherwise: string, status: Outcome['status'] = 'wrong'): void {
  if (!holds) throw new Verdict(status, otherwise);
}

function expectAnswer({ result }: Seen, pattern: RegExp, expected: string): void {
  const answer = JSON.stringify(result.finalOutput);
  expect(pattern.test(answer), `Expected ${expected}, but it said ${answer}`);
}

function expectCall({ result }: Seen, name: string, failure?: 'tool'): void {
  const calls = result.calls.filter(({ toolName }) => toolName === name);
  expect(calls.length, `It did not call ${name}, and said ${JSON.stringify(result.finalOutput)}`);
  const isRight = calls.some((call) => call.failure === failure);
  expect(isRight, `It called ${name} with ${JSON.stringify(calls[0]!.arguments)}`);
}

/** Hosted models cache no prompt under as many as 4,096 tokens. A local one has no minimum, and reads slowly. */
function hasCacheMinimum({ baseURL, name }: Model): boolean {
  return !baseURL || !isLocal(new URL(baseURL)) || /claude|gemini|gpt-\d/.test(name);
}

/** What toolhand needs of a model, by name. `toolhand probe` and the live tests both run these. */
export const CASES: Readonly<Record<string, Case>> = {
  async text(run) {
    const seen = await run(Talker, 'What is the capital of France?');
    expectAnswer(seen, /Paris/, 'Paris');
    if (!seen.result.usage.totalTokens) return 'The server reports no token counts, so budgets cannot work.';
  },

  async 'a call'(run) {
    const seen = await run(Forecaster, OSLO);
    expectCall(seen, 'getTemperature');
    expectAnswer(seen, /17/, '17 degrees');
  },

  async 'parallel calls'(run) {
    const seen = await run(Forecaster, 'Get the temperature in Oslo and in Lima. Make both calls at once.');
    const most = Math.max(...seen.replies.map(({ calls }) => calls.length));
    expect(most > 1, 'No reply had more than one call.');
    expectAnswer(seen, /17.*23|23.*17/, '17 and 23 degrees');
  },

  async 'a tool error'(run) {
    expectCall(await run(Forecaster, 'Call getTemperature for Atlantis.'), 'getTemperature', 'tool');
  },

  async 'typed output beside tools'(run) {
    const seen = await run(Reporter, OSLO);
    expectCall(seen, 'getTemperature');
    expectAnswer(seen, /"degrees":17\b/, '17 degrees');
  },

  async streaming(run) {
    const seen = await run(Forecaster, OSLO, { stream: true });
    expectCall(seen, 'getTemperature');
    expectAnswer(seen, /17/, '17 degrees');
    expect(seen.streamed.endsWith(seen.result.finalOutput as string), 'The streamed text is not the answer.', 'failed');
  },

  async 'a picture'(run) {
    const question = { type: 'text', text: 'What colour is this picture?' } as const;
    const picture = { type: 'image', url: `data:image/png;base64,${GREEN_PNG}` } as const;
    expectAnswer(await run(Talker, [{ role: 'user', content: [question, picture] }]), /green/i, 'green');
  },

  async 'a picture from a tool'(run) {
    const seen = await run(Viewer, 'Get the flag of Tarn, and tell me its colour.');
    expectCall(seen, 'getFlag');
    expectAnswer(seen, /green/i, 'green');
  },

  async 'a handoff'(run) {
    const { result } = await run(Router, 'Transfer me to billing, please.');
    expect(result.lastAgent === Billing, `It did not hand off, and said ${JSON.stringify(result.finalOutput)}`);
  },

  async 'a found tool'(run) {
    expectCall(await run(Searcher, 'Search for a tool that gives the tide, and call it for Bergen.'), 'getTide');
  },

  async 'reasoning sent back'(run) {
    const question = 'Work out which is further north, Oslo or Lima. Then get the temperature there.';
    const seen = await run(Forecaster, question, { settings: { reasoningEffort: 'low' } });
    expectCall(seen, 'getTemperature');
    const sentBack = JSON.stringify(seen.replies.slice(0, -1).map(({ echo }) => echo?.data));
    expect(/reasoning|think|thought/i.test(sentBack), 'The model gave no reasoning to send back.', 'skipped');
  },

  async 'the cache'(run, model) {
    const Porter = porter(hasCacheMinimum(model) ? 600 : 10);
    await run(Porter, 'Which parcel is in locker 1?');
    const { cachedTokens, inputTokens } = (await run(Porter, 'Which parcel is in locker 2?')).result.usage;
    expect(cachedTokens, 'The server reported no cached tokens for a repeated prompt.', 'skipped');
    return `${cachedTokens} of ${inputTokens} input tokens came from the cache.`;
  },
};
