import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { Runner } from 'toolhand';
import { type ChatHandler, chatHandler } from 'toolhand/http';
import { call, scriptedModel, type ScriptedReply } from 'toolhand/testing';
import { ai6, ai7, chatOn, type Message, type Sdk } from '../http/clients';
import { typeErrors } from '../support/type-check';
import { project, run } from './command';
import { Clerk, closed, open } from './fixtures/clerk';

const CLERK = join(__dirname, 'fixtures/clerk.ts');
const folder = project({ 'package.json': '{ "type": "module" }' });
beforeAll(async () => expect(await run(folder, ['types', CLERK, '--out', 'chat.d.ts'])).toMatchObject({ code: 0 }));

/** What `tsc` says of a page. The generated file is checked too, which it would not be under the name `.d.ts`. */
function errorsIn(page: string, ai = 'ai') {
  const generated = readFileSync(join(folder, 'chat.d.ts'), 'utf8');
  writeFileSync(join(folder, 'generated.ts'), generated.replace("from 'ai'", `from '${ai}'`));
  writeFileSync(join(folder, 'page.ts'), `import type * as Chat from './generated.js';\n${page}`);
  return typeErrors([join(folder, 'page.ts')]);
}

const replies = (): ScriptedReply[] => [
  [
    call('list', { count: '2', after: null }),
    call('list', { count: 300, after: '2030-01-01T00:00:00Z' }),
    call('list', { count: 'many' }),
    call('count', { size: 2 }),
    call('quote', { text: '[1]' }),
    call('quote', { text: '{"a":1}\n', times: 4000 }),
    call('quote', { text: null }),
    call('echo', {
      folder: { name: 'a', children: [{ name: 'b', children: [] }] },
      shapes: [
        { kind: 'circle', radius: 1 },
        { kind: 'box', sides: [1, 2] },
      ],
      labels: { x: 1 },
      id: '9007199254740993',
    }),
    ...['isOpen', 'touch', 'lists', 'account', 'draw', 'fail'].map((name) => call(name)),
    call('search', { q: 'mugs' }),
  ],
  call('pay', { id: 'A-1' }),
  call('transfer', { cents: '250' }),
  call('pickDay'),
  call('pickDay', { vendor: 'Acme' }),
  call('close'),
  '{"value":[{"at":"2030-01-01T00:00:00Z","total":"3","note":null}]}',
];

/** Plays the conversation through a real client. Gives the answer at each pause, at its end, and after a reload. */
async function play(sdk: Sdk, { options }: ChatHandler) {
  await using runner = new Runner({ store: ':memory:', model: scriptedModel(replies()) });
  const handler = chatHandler(runner, Clerk, options as never);
  const api = 'http://localhost/api/chat';
  const chat = chatOn(sdk, { id: 'c', api, fetch: (url, init) => handler(new Request(url, init)) });
  const seen: Message[] = [];
  for (const act of [
    () => chat.sendMessage({ text: 'Go' }),
    () => chat.decide(true),
    () => chat.decide(true),
    () => chat.answer({ day: '2030-01-01T00:00:00Z' }),
    () => chat.answer(true),
  ]) {
    await act();
    expect(chat.error).toBeUndefined();
    seen.push(structuredClone(chat.messages.at(-1)!));
  }
  return [...seen, ...((await (await handler(new Request(`${api}/c`))).json()) as Message[])];
}

/** Messages as code. The SDK types the missing input of a refused call as `undefined`, but its clients take only `null`. */
const literal = (messages: Message[]) =>
  JSON.stringify(messages, null, 1).replaceAll('"input": null', 'input: undefined');

const partsOf = (message: Message, type: string) =>
  message.parts.filter((part) => part.type === type) as { output?: unknown; data?: unknown }[];

describe('toolhand types', () => {
  it.each([
    ['ai', ai7],
    ['ai-6', ai6],
  ])('describes every message that a real client of %s gets', async (name, sdk) => {
    const [revealed, hidden] = [await play(sdk, open), await play(sdk, closed)];
    const page = `
      export const revealed: Chat.ClerkOpenMessage[] = ${literal(revealed)};
      export const hidden: Chat.ClerkClosedMessage[] = ${literal(hidden)};`;
    expect(errorsIn(page, name).map((error) => error.slice(0, 2000))).toEqual([]);

    for (const answer of [revealed[4]!, revealed.at(-1)!]) {
      const outputs = (tool: string) => partsOf(answer, `tool-${tool}`).map(({ output }) => output);
      expect(outputs('list').map((list) => (list as unknown[] | undefined)?.length)).toEqual([2, 300, undefined]);
      expect(outputs('quote')).toEqual(['[1]', '{"a":1}\n'.repeat(4000), null]);
      expect(['count', 'isOpen', 'touch', 'close'].flatMap(outputs)).toEqual([2, true, null, [1]]);
      expect(partsOf(answer, 'data-answer')).toMatchObject([{ data: [{ at: '2030-01-01T00:00:00Z', total: 3 }] }]);
      expect(partsOf(answer, 'data-approval-details').map(({ data }) => data)).toEqual([
        { toolName: 'pay', details: { vendor: 'Acme', due: '1970-01-01T00:00:00.000Z' } },
        { toolName: 'transfer', details: { fee: 1 } },
      ]);
    }
  });

  it('gives exact types, so that a page which reads a wrong field does not compile', () => {
    const page = `
      type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
      type Data = Chat.ClerkOpenData;
      export const holds: true[] = [
        true as Same<Chat.ClerkOpenTools['list']['input'], { count: number; after?: string }>,
        true as Same<Chat.ClerkOpenTools['list']['output'], { id: number; vendor: string; due: string }[]>,
        true as Same<Chat.ClerkClosedTools['list']['output'], null>,
        true as Same<Data['question'], { confirm: string } | { earliest: string }>,
        true as Same<Extract<Data['approval-details'], { toolName: 'pay' }>['details'], { vendor: string; due: string }>,
        true as Same<Extract<Data['approval-details'], { toolName: 'transfer' }>['details'], { fee: number }>,
        true as Same<Data['state'], { basket?: { [key: string]: { count: number; added: string } }; theme?: unknown }>,
        true as Same<Data['answer'], { at: string; total: number; note?: string }[]>,
      ];
      export const vendors = ({ parts }: Chat.ClerkOpenMessage) =>
        parts.flatMap((part) => (part.type === 'tool-list' && part.output ? part.output.map((row) => row.seller) : []));`;
    expect(errorsIn(page)).toEqual([expect.stringContaining("Property 'seller' does not exist")]);
  });

  it('reads a server whose port is in use, as it is while that server runs', async () => {
    const running = createServer().listen(0, '127.0.0.1');
    await once(running, 'listening');
    const app = project({
      'server.ts': `
        import { createServer } from 'node:http';
        import { Agent, BaseAgent, Runner } from 'toolhand';
        import { chatHandler } from 'toolhand/http';
        @Agent() class Cashier extends BaseAgent {}
        export const chat = chatHandler(new Runner(), Cashier, { auth: () => null });
        createServer(chat.node).listen(${(running.address() as AddressInfo).port}, '127.0.0.1');`,
    });
    const outcome = await run(app, ['types', 'server.ts']).finally(() => running.close());
    expect(outcome).toMatchObject({ code: 0, stdout: expect.stringContaining('CashierMessage') });
  });

  it('with --check, fails once a field is renamed, and never writes over another file', async () => {
    const source = (field: string) => `
      import { Agent, BaseAgent, Runner, Tool, Toolset } from 'toolhand';
      import { chatHandler } from 'toolhand/http';
      @Toolset() class Till { /** Total. */ @Tool() total() { return { ${field}: 1 }; } }
      @Agent({ toolsets: [Till] }) class Cashier extends BaseAgent {}
      export const chat = chatHandler(new Runner(), Cashier, { auth: () => null, reveal: true });`;
    const app = project({ 'app.ts': source('cents'), 'none.ts': 'export const a = 1;' });
    const types = (...flags: string[]) => run(app, ['types', 'app.ts', '--out', 'web/chat.d.ts', ...flags]);
    expect(await types('--check')).toMatchObject({ code: 1, stderr: expect.stringContaining('does not exist') });
    await types();
    const written = readFileSync(join(app, 'web/chat.d.ts'), 'utf8');
    expect(written).toContain('export type CashierMessage = UIMessage<');
    writeFileSync(join(app, 'web/chat.d.ts'), `\uFEFF${written.replaceAll('\n', '\r\n')}`);
    expect((await types('--check')).code).toBe(0);
    writeFileSync(join(app, 'app.ts'), source('euros'));
    expect(await types('--check')).toMatchObject({ code: 1, stderr: expect.stringContaining('is out of date') });
    expect((await run(app, ['types', 'app.ts', '--out', 'none.ts'])).stderr).toContain('not written by toolhand types');
    expect((await run(app, ['types', 'none.ts'])).stderr).toContain('exports no chat handler');
  });
});
