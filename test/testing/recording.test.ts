import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Agent, BaseAgent, defineTool, Runner } from 'toolhand';
import { z } from 'zod';
import type { OpenAIOptions } from '../../src/providers/openai/openai';
import { recordTraffic, replayTraffic } from '../../src/testing/recording';
import {
  chunk,
  completion,
  failing,
  type Scripted,
  scripted,
  scriptedFetch,
  sse,
  streamOf,
  user,
} from '../openai/server';

const folder = mkdtempSync(join(tmpdir(), 'recording é '));
const file = join(folder, 'new', 'talk.json');
const say = (options: OpenAIOptions, text: string, onText?: (text: string) => void) =>
  scripted(options).ask({ items: [user(text)], onText });

async function record(talk: Record<string, Scripted>, options: OpenAIOptions = {}, secrets?: string[]) {
  const recorder = recordTraffic(file, { fetch: scriptedFetch(...Object.values(talk)).fetch, secrets });
  for (const text of Object.keys(talk)) await say({ ...options, fetch: recorder.fetch }, text).catch(() => {});
  await recorder.save();
}

afterAll(() => rmSync(folder, { recursive: true }));

it('replays replies to the requests that got them, in any order', async () => {
  await record({ one: completion({ content: '1' }), two: completion({ content: '2' }) });
  const { fetch, unused, assertDone } = replayTraffic(file);
  expect((await say({ fetch }, 'two')).text).toBe('2');
  expect(unused()).toMatchObject([{ path: '/v1/chat/completions', body: { messages: [{ content: 'one' }] } }]);
  expect(assertDone).toThrow('1 of the requests');
  expect((await say({ fetch }, 'one')).text).toBe('1');
  assertDone();
});

it('passes a stream on as it arrives, and replays its pieces', async () => {
  const { readable, writable } = new TransformStream();
  const writer = writable.getWriter();
  const recorder = recordTraffic(file, { fetch: async () => new Response(readable) });
  const rest = [sse(chunk({ content: 'b' }, 'stop')), sse('[DONE]')];
  void writer.write(Buffer.from(sse(chunk({ content: 'é' }))));
  // The server sends more only once the last piece has been seen.
  await say({ fetch: recorder.fetch }, 'go', () => void writer.write(Buffer.from(rest.shift()!)));
  await Promise.all([recorder.save(), writer.close()]);
  const seen: string[] = [];
  await say({ fetch: replayTraffic(file).fetch }, 'go', (text) => seen.push(text));
  expect(seen).toEqual(['é', 'b']);
});

it('replays failures, retries and broken streams', async () => {
  const busy = failing(429, { error: { message: 'Busy' } }, { 'retry-after-ms': '1' });
  const broken = () => streamOf([sse(chunk({ content: 'a' }))], 'break');
  const recorder = recordTraffic(file, { fetch: scriptedFetch(busy, completion({ content: 'ok' }), broken).fetch });
  const talk = async (fetch: typeof globalThis.fetch) => {
    expect((await say({ fetch, maxRetries: 1 }, 'one')).text).toBe('ok');
    await expect(say({ fetch }, 'two')).rejects.toThrow(/terminated|ended before/);
  };
  await talk(recorder.fetch);
  await recorder.save();
  const replay = replayTraffic(file);
  await talk(replay.fetch);
  replay.assertDone();
});

it('strips keys from headers, the URL and both bodies, and replays with other keys', async () => {
  const options = { apiKey: 'hidden-in-header', defaultQuery: { 'api-key': 'hidden/in+query', version: '1' } };
  const text = `hidden-in-header hidden/in+query hidden-by-option sk-proj-hidden${'A1'.repeat(20)}`;
  const reply = { ...completion({ content: text }), access_token: 'hidden-in-body' };
  await record({ [text]: reply, plain: completion({ content: 'ok' }) }, options, ['hidden-by-option']);
  expect(readFileSync(file, 'utf8')).not.toMatch(/hidden|127\.0\.0\.1/);
  const { fetch } = replayTraffic(file);
  expect((await say({ fetch, apiKey: 'x', defaultQuery: { 'api-key': 'x', version: '1' } }, 'plain')).text).toBe('ok');
});

it('shows where a request differs, and says when none is left', async () => {
  await record({ 'Two mugs': completion({ content: 'ok' }) });
  const { fetch, assertDone } = replayTraffic(file);
  await expect(say({ fetch, maxRetries: 2 }, 'Two cups')).rejects.toThrow(/recorded: .*Two mugs.*\n.*sent: .*Two cups/);
  await say({ fetch }, 'Two mugs');
  await expect(say({ fetch }, 'Two mugs')).rejects.toThrow('no reply left');
  expect(assertDone).toThrow('Two cups');
});

it('replays a whole run in which the runner made up call ids', async () => {
  const find = defineTool({ name: 'find', description: 'Finds.', parameters: z.object({}), execute: () => 'found' });
  @Agent({ tools: [find] })
  class Finder extends BaseAgent {}
  const run = async (fetch: typeof globalThis.fetch) =>
    (await new Runner({ model: scripted({ fetch }).model }).run(Finder, 'Go')).finalOutput;
  const nameless = { id: '', function: { name: 'find', arguments: '{}' } };
  const server = scriptedFetch(completion({ tool_calls: [nameless, nameless] }), completion({ content: 'Done' }));
  const recorder = recordTraffic(file, server);
  await run(recorder.fetch);
  await recorder.save();
  expect(readFileSync(file, 'utf8')).toContain('found');
  expect(await run(replayTraffic(file).fetch)).toBe('Done');
});

it('ignores what normalize blanks', async () => {
  await record({ 'Day 1': completion({ content: 'ok' }) });
  const { fetch } = replayTraffic(file, { normalize: (json) => json.replace(/Day \d/, '') });
  expect((await say({ fetch }, 'Day 2')).text).toBe('ok');
});

it('names a file that is missing or is not a recording', () => {
  const other = join(folder, 'other.json');
  expect(() => replayTraffic(other)).toThrow(`Cannot read the recording ${other}`);
  writeFileSync(other, '\uFEFF[null]');
  expect(() => replayTraffic(other)).toThrow('is not a recording');
});
