/* eslint-disable @typescript-eslint/no-explicit-any -- The recordings are any JSON. */
import { readdirSync, readFileSync } from 'node:fs';
import { ModelError } from '../../src/core/errors';
import { after, bodyOf, failing, onBothClients, scripted, streamOf } from '../openai/server';
import { type Api, dataPath, modelRequestProblems, requestProblems } from './request-checker';

interface Recording {
  name: string;
  provider: string;
  api: Api;
  stream: boolean;
  status: number;
  contentType: string;
  body: string;
  expected: Record<string, any>;
}

const recordings: Recording[] = readdirSync(dataPath('wire', 'cases')).map((name) => ({
  name,
  ...JSON.parse(readFileSync(dataPath('wire', 'cases', name), 'utf8')),
}));

/** A queued background response holds no reply yet. Taking it for an empty answer would be wrong. */
const errorOf = ({ expected }: Recording) => expected.error ?? (expected.finish === 'queued' ? '"queued"' : undefined);
/** Groq's errors that hold the model's call. */
const holdsCall = ({ expected }: Recording) => /^Tool call validation failed/.test(expected.error);
const replies = recordings.filter((recording) => !errorOf(recording));

async function play({ api, stream, status, contentType, body }: Recording) {
  const deltas: string[] = [];
  const bytes = Buffer.from(body);
  const pieces = Array.from({ length: bytes.length / 97 + 1 }, (_, at) => bytes.subarray(at * 97, (at + 1) * 97));
  const headers = { 'content-type': contentType };
  const serve =
    status === 200 ? () => new Response(streamOf(pieces).body, { headers }) : failing(status, body, headers);
  const reply = await scripted({ api }, serve).ask({ onText: stream ? (text) => deltas.push(text) : undefined });
  return { reply, deltas };
}

function eventsOf({ stream, body }: Recording): any[] {
  return stream ? [...body.matchAll(/^data: ?(\{.*)$/gm)].map(([, json]) => JSON.parse(json!)) : [JSON.parse(body)];
}

function expectChatEcho(recording: Recording, sent: any) {
  const pieces = eventsOf(recording).flatMap(({ choices = [] }) =>
    choices.map((each: any) => each.delta ?? each.message),
  );
  const thoughts = pieces.map((piece) => piece.reasoning_content).filter((text) => typeof text === 'string');
  const details = pieces.flatMap((piece) => piece.reasoning_details ?? []);
  expect(sent.reasoning_content).toBe(thoughts.length > 0 ? thoughts.join('') : undefined);
  expect(sent.extra_content).toEqual(pieces.find((piece) => piece.extra_content)?.extra_content);
  for (const field of ['text', 'summary', 'signature', 'data']) {
    const joined = (list: any[] = []) => list.map((detail) => detail[field] ?? '').join('');
    expect(joined(sent.reasoning_details)).toBe(joined(details));
  }
  expect(sent.reasoning_details?.length ?? 0).toBe(new Set(details.map(({ type, index }) => `${type} ${index}`)).size);
}

function expectResponsesEcho(recording: Recording, sent: any[]) {
  const events = eventsOf(recording);
  const done = events
    .filter(({ type }) => type === 'response.output_item.done')
    .sort((a, b) => a.output_index - b.output_index);
  const output: any[] = recording.stream ? done.map(({ item }) => item) : events[0].output;
  const plain = output.every(
    ({ type, phase, namespace }) => /^(message|function_call)$/.test(type) && !phase && !namespace,
  );
  const expected = output.map(({ ...item }) => {
    if (item.type === 'message') {
      const content = item.content.map(({ logprobs, ...part }: any) => part);
      return plain ? { role: 'assistant', content: recording.expected.text } : { ...item, content };
    }
    if (item.action) return { ...item, action: { ...item.action, sources: undefined } };
    if (item.type !== 'function_call') return item;
    const { status, ...call } = plain
      ? { type: item.type, name: item.name, arguments: item.arguments, status: '' }
      : item;
    return { ...call, call_id: expect.stringMatching(/^own_/) };
  });
  expect(sent.filter(({ type }) => type !== 'function_call_output')).toEqual(expected);
}

it('has 108 recordings from 19 providers', () => {
  expect([recordings.length, new Set(recordings.map(({ provider }) => provider)).size]).toEqual([108, 19]);
});

onBothClients(() => {
  it.each(recordings.filter(holdsCall))('takes the call out of $name', async (recording) => {
    const { calls } = (await play(recording)).reply;
    expect(calls).toEqual([
      { id: '', name: 'get_something_by_name', arguments: expect.stringMatching(/"(bar|value)"/) },
    ]);
  });

  it.each(recordings.filter((recording) => errorOf(recording) && !holdsCall(recording)))(
    'fails on $name',
    async (recording) => {
      const error = await play(recording).catch((thrown) => thrown);
      expect(error).toBeInstanceOf(ModelError);
      expect(error.message).toContain(errorOf(recording));
      expect(error).toMatchObject({
        status: recording.status === 200 ? undefined : recording.status,
        contextTooLong: false,
      });
    },
  );

  it.each(replies)('reads $name', async (recording) => {
    const { reply, deltas } = await play(recording);
    // The recordings count a leading <think> block as text. Here it is reasoning.
    const text = recording.expected.text?.replace(/^<think>.*?(<\/think>\s*|$)/s, '');
    const { toolCalls, inputTokens, outputTokens, refusal, finish } = recording.expected;
    expect({
      text: reply.text,
      streamed: deltas.join(''),
      toolCalls: reply.calls.map((call) => ({ name: call.name, arguments: JSON.parse(call.arguments || '{}') })),
      tokens: [reply.usage?.inputTokens ?? null, reply.usage?.outputTokens ?? null],
      refusal: reply.refusal,
      finish: reply.finish,
    }).toEqual({
      text,
      streamed: recording.stream ? text : '',
      toolCalls,
      tokens: [inputTokens, outputTokens],
      refusal,
      finish: finish === 'length' ? 'length' : 'stop',
    });
  });

  it.each(replies)('follows up $name', async (recording) => {
    const { api } = recording;
    const items = after((await play(recording)).reply);
    const body = await bodyOf({ api, server: 'openai' }, { items });
    if (api === 'chat') expectChatEcho(recording, body.messages[1] ?? {});
    else expectResponsesEcho(recording, body.input.slice(1));
    // xAI gets its hosted calls and citations back in its own shape, which OpenAI's schema does not describe.
    if (!recording.name.startsWith('responses-xai-')) expect(requestProblems(api, body)).toEqual([]);
    // The same history on a switch to OpenAI, on either API.
    expect(await modelRequestProblems({ items })).toEqual([]);
  });

  it.each(replies.filter(({ stream }) => stream))('fails on $name without its ending', async (recording) => {
    const ending = /"finish_reason":\s*"\w|\[DONE\]|"type":\s*"response\.completed"/.exec(recording.body)!;
    const body = recording.body.slice(0, recording.body.lastIndexOf('\n', ending.index));
    await expect(play({ ...recording, body })).rejects.toThrow('ended before the reply was complete');
  });
});
