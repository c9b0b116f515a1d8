/* What a long chat and open pages cost the chat endpoint. Run it with ts-node. Argument: a store. */
import { setTimeout } from 'node:timers/promises';
import { Agent, BaseAgent, type Model, Runner } from 'toolhand';
import { chatHandler } from 'toolhand/http';
import { cpuMs, report } from '../measure';

const REQUESTS = 100;
const PAGES = 1000;
const IDLE_SECONDS = 5;

@Agent()
class Talker extends BaseAgent {}

const model: Model = {
  name: 'scripted',
  respond: async () => ({ text: 'word '.repeat(200), calls: [], finish: 'stop' }),
};
const runner = new Runner({ model, store: process.argv[2]!, history: { strategy: 'window' } });
const handler = chatHandler(runner, Talker, { auth: () => ({ userId: 'ann' }) });

function request(path: string, body?: object) {
  const post = body && { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
  return handler(new Request(`http://127.0.0.1/api/chat${path}`, post));
}

async function msEach(count: number, send: (index: number) => Promise<Response>) {
  const start = cpuMs();
  for (let index = 0; index < count; index++) await (await send(index)).text();
  return (cpuMs() - start) / count;
}

async function chatOf(id: string, turns: number) {
  const session = { id, userId: 'ann' };
  await runner.run(Talker, 'A file', { session, files: [{ name: 'a.txt', data: 'abc' }] });
  for (let turn = 1; turn < turns; turn++) await runner.run(Talker, `Question ${turn}`, { session });
  const parts = [{ type: 'text', text: 'Hi' }];
  return {
    pageMs: await msEach(REQUESTS, () => request(`/${id}?limit=50`)),
    firstFileMs: await msEach(1, () => request(`/${id}/files/a.txt`)),
    fileMs: await msEach(REQUESTS, () => request(`/${id}/files/a.txt`)),
    messageMs: await msEach(REQUESTS, (index) =>
      request('', { id, messages: [{ id: `${index}`, role: 'user', parts }] }),
    ),
  };
}

async function idlePages() {
  const readers = [];
  for (let page = 0; page < PAGES; page++) {
    await runner.run(Talker, 'Hi', { session: { id: `open-${page}`, userId: 'ann' } });
  }
  const open = async (page: number) => {
    const reader = (await request(`/open-${page}/live`)).body!.getReader();
    await reader.read();
    void reader.read();
    return reader;
  };
  for (let page = 0; page < PAGES; page++) readers.push(open(page));
  await Promise.all(readers);
  await setTimeout(3000);
  const start = cpuMs();
  await setTimeout(IDLE_SECONDS * 1000);
  const msPerSecond = (cpuMs() - start) / IDLE_SECONDS;
  for (const reader of readers) await (await reader).cancel();
  return msPerSecond;
}

report(async () => {
  await chatOf('warm', 200);
  return { at50: await chatOf('short', 50), at5000: await chatOf('long', 5000), idleMs: await idlePages() };
});
