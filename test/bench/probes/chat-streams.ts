/* Holds 1,000 chat streams open in one process. Arguments: `ai`, or a store for toolhand. */
import assert from 'node:assert';
import { setTimeout } from 'node:timers/promises';
import { Agent, BaseAgent, type Model, Runner } from 'toolhand';
import { chatHandler } from 'toolhand/http';
import { times } from '../job';
import { cpuMs, heapBytes, report } from '../measure';

const STREAMS = 1000;
const DELTAS = 20;
/** Long enough for each lease to be renewed twice. */
const IDLE_SECONDS = 8;

type Handler = (request: Request) => Promise<Response>;

/** The replies that are under way. Each says one word when told to, as a provider's socket would have it. */
let speakers: { say(word: string): void; end(): void }[] = [];

@Agent()
class Talker extends BaseAgent {}

function toolhand(store: string): Handler {
  const model: Model = {
    name: 'scripted',
    respond: ({ onText }) =>
      new Promise((resolve) => {
        let text = '';
        const say = (word: string) => ((text += word), onText!(word));
        speakers.push({ say, end: () => resolve({ text, calls: [], finish: 'stop' }) });
      }),
  };
  return chatHandler(new Runner({ model, store }), Talker, { auth: () => ({ userId: 'ann' }) });
}

async function aiSdk(): Promise<Handler> {
  const { convertToModelMessages, createUIMessageStreamResponse, streamText, toUIMessageStream } = await import('ai');
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  const start = (parts: ReadableStreamDefaultController) => {
    parts.enqueue({ type: 'text-start', id: '1' });
    speakers.push({
      say: (delta) => parts.enqueue({ type: 'text-delta', id: '1', delta }),
      end() {
        parts.enqueue({ type: 'text-end', id: '1' });
        parts.enqueue({ type: 'finish', finishReason: { unified: 'stop' }, usage });
        parts.close();
      },
    });
  };
  const doStream = async () => ({ stream: new ReadableStream({ start }) });
  const model = { specificationVersion: 'v4', provider: 'scripted', modelId: 'scripted', supportedUrls: {}, doStream };
  return async (request) => {
    const { messages } = (await request.json()) as { messages: [] };
    const { stream } = streamText({ model: model as never, messages: await convertToModelMessages(messages) });
    return createUIMessageStreamResponse({ stream: toUIMessageStream({ stream }) });
  };
}

async function round(handle: Handler, name: string, idleSeconds: number) {
  let heard = 0;
  async function client(index: number) {
    const messages = [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'Go' }] }];
    const body = JSON.stringify({ id: `${name}-${index}`, trigger: 'submit-message', messages });
    const headers = { 'content-type': 'application/json' };
    const response = await handle(new Request('http://127.0.0.1/api/chat', { method: 'POST', headers, body }));
    let isFinished = false;
    for await (const bytes of response.body!) {
      const text = Buffer.from(bytes as Uint8Array).toString();
      if (text.includes('"text-delta"')) heard++;
      isFinished ||= text.includes('"finishReason":"stop"');
    }
    assert(isFinished);
  }
  const until = async (holds: () => boolean) => {
    while (!holds()) await setTimeout(1);
  };
  /** Each word reaches every client before the next is said, so no two are joined. */
  async function speak(words: number) {
    for (let word = 0; word < words; word++) {
      heard = 0;
      for (const { say } of speakers) say(`w${word} `);
      await until(() => heard === STREAMS);
    }
  }
  const cpuOf = async (work: () => Promise<unknown>) => {
    const start = cpuMs();
    await work();
    return cpuMs() - start;
  };

  speakers = [];
  const before = await heapBytes();
  let clients: Promise<void>[] = [];
  const opening = await cpuOf(() => ((clients = times(STREAMS, client)), until(() => speakers.length === STREAMS)));
  await speak(1);
  const heapKB = ((await heapBytes()) - before) / STREAMS / 1024;
  const deltaUs = ((await cpuOf(() => speak(DELTAS))) * 1000) / STREAMS / DELTAS;
  const idleMs = (await cpuOf(() => setTimeout(idleSeconds * 1000))) / idleSeconds;
  const closing = await cpuOf(() => (speakers.forEach(({ end }) => end()), Promise.all(clients)));
  return { deltaUs, heapKB, requestUs: ((opening + closing) * 1000) / STREAMS, idleMs };
}

report(async () => {
  const choice = process.argv[2]!;
  const handle = choice === 'ai' ? await aiSdk() : toolhand(choice);
  await round(handle, 'warm', 0);
  return round(handle, 'measured', IDLE_SECONDS);
});
