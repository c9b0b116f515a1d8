/* eslint-disable @typescript-eslint/no-explicit-any -- Tests reach into request bodies. */
import type { AssistantItem, Item } from '../../src/core/items';
import type { ModelReply, ModelRequest, ToolSpec } from '../../src/model/model';
import { openai, type OpenAIOptions } from '../../src/providers/openai/openai';

export type Scripted = string | object | ((init: RequestInit) => Response | Promise<Response>);

/** A model whose `fetch` gives scripted bodies in turn, repeats the last, and keeps the requests. */
export function scripted(options: OpenAIOptions, ...replies: Scripted[]) {
  const { fetch, requests } = scriptedFetch(...replies);
  const model = openai('test-model', { baseURL: 'http://127.0.0.1:9/v1', maxRetries: 0, fetch, ...options });
  return { model, requests, ask: (fields: Partial<ModelRequest> = {}) => model.respond(request(fields)) };
}

export function scriptedFetch(...replies: Scripted[]) {
  const requests: { url: string; headers: Headers; text: string; body: any }[] = [];
  const fetch = async (url: unknown, init: RequestInit = {}) => {
    const reply = replies[requests.length] ?? replies.at(-1);
    const text = String(init.body);
    requests.push({ url: String(url), headers: new Headers(init.headers), text, body: JSON.parse(text) });
    if (typeof reply === 'function') return reply(init) as Response;
    return typeof reply === 'string' ? new Response(reply) : Response.json(reply);
  };
  return { fetch, requests };
}

export function request(fields: Partial<ModelRequest> = {}): ModelRequest {
  const signal = new AbortController().signal;
  return { instructions: '', items: [user('Hello')], tools: [], hostedTools: [], settings: {}, signal, ...fields };
}

/** The body that a request becomes. */
export async function bodyOf(options: OpenAIOptions, fields: Partial<ModelRequest>): Promise<any> {
  const { ask, requests } = scripted(options, { ...completion({ content: 'ok' }), ...response([]) });
  await ask(fields);
  return requests[0]!.body;
}

export const user = (content: string): Item => ({ role: 'user', content });

export const tool = (name: string, properties: object = {}, required = Object.keys(properties)): ToolSpec => ({
  name,
  description: `Does ${name}.`,
  parameters: { type: 'object', properties, required, additionalProperties: false },
});

/** The history after a reply, as the runner would store it: through JSON, with ids of its own and a result for each call. */
export function after({ text, calls, echo }: ModelReply): Item[] {
  const renamed = calls.map((call, position) => ({
    ...call,
    id: `own_${position}`,
    arguments: call.arguments || '{}',
  }));
  const assistant: AssistantItem = { role: 'assistant', content: text, calls: renamed, echo };
  const results = renamed.map(({ id }) => ({ role: 'tool', callId: id, content: 'done' }));
  return JSON.parse(JSON.stringify([user('Hello'), assistant, ...results]));
}

export const sse = (...events: unknown[]) =>
  events.map((event) => `data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`).join('');

export const completion = (message: object, finish_reason: string | null = 'stop') => ({
  choices: [{ index: 0, message: { role: 'assistant', ...message }, finish_reason }],
});

export const chunk = (delta: object, finish_reason: string | null = null) => ({
  choices: [{ index: 0, delta, finish_reason }],
});

export const response = (output: object[], fields: object = {}) => ({ status: 'completed', output, ...fields });

export const message = (text: string, fields: object = {}, annotations: object[] = []) => ({
  type: 'message',
  id: 'msg_1',
  role: 'assistant',
  status: 'completed',
  content: [{ type: 'output_text', text, annotations }],
  ...fields,
});

export const failing =
  (status: number, body: unknown, headers: Record<string, string> = {}) =>
  () =>
    new Response(typeof body === 'string' ? body : JSON.stringify(body), { status, headers });

/** A body that arrives in these pieces and then ends, breaks or stays open. */
export function streamOf(
  pieces: (string | Uint8Array)[],
  end: 'close' | 'break' | 'hang' = 'close',
  cancel?: () => void,
) {
  const left = [...pieces].reverse();
  const pull = (controller: ReadableStreamDefaultController) => {
    if (left.length > 0) controller.enqueue(Buffer.from(left.pop()!));
    else if (end === 'close') controller.close();
    else if (end === 'break') controller.error(new TypeError('terminated'));
  };
  return new Response(new ReadableStream({ pull, cancel }));
}

/** Runs a suite once for each major version of the `openai` package. */
export function onBothClients(suite: (client: () => typeof import('openai')) => void) {
  describe.each([
    ['6', 'openai'],
    ['7', 'openai-7'],
  ])('on version %s of the client', (version, name) => {
    beforeAll(() => {
      jest.resetModules();
      jest.doMock('openai', () => jest.requireActual(name));
    });
    it('sends with that version', async () => {
      const { ask, requests } = scripted({}, completion({ content: 'ok' }));
      await ask();
      expect(requests[0]!.headers.get('user-agent')).toContain(`/JS ${version}.`);
    });
    suite(() => require('openai'));
  });
}
