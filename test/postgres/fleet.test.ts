import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Runner } from 'toolhand';
import { bundleApp } from '../store/app/launch';
import { newFolder } from '../store/folders';
import { startPostgres, type TestPostgres } from '../support/postgres';

/* Three real processes serve chats while they are killed or restarted. Set these variables for a longer run. */
const { TOOLHAND_KILLS: kills = '6', TOOLHAND_RESTARTS: restarts = '2' } = process.env;
const CHATS = Array.from({ length: 8 }, (_, index) => `chat${index}`);

let server: TestPostgres;
let file: string;
beforeAll(async () => {
  server = await startPostgres();
  file = await bundleApp(join(__dirname, 'fleet/main.ts'), join(__dirname, 'fleet/app.ts'));
});
afterAll(() => server.stop());

type Replica = { child: ChildProcess; port: number };
/** Ends one of the three processes, and starts another in its place. */
type Replace = (place: number, signal: NodeJS.Signals) => Promise<void>;

/** Has users chat while `disturb` runs, and checks that each message ran once and in order. */
async function serve(name: string, disturb: (replace: Replace) => Promise<void>) {
  const [store, ledger] = [await server.createDatabase(), join(newFolder(), 'ledger')];
  const env = { STORE: store, LEDGER: ledger, NODE_PATH: resolve(__dirname, '../../node_modules') };
  const children: ChildProcess[] = [];
  const reader = new Runner({ store });
  let [isOver, isEnded] = [false, false];
  let repeats = 0;
  writeFileSync(ledger, '');

  async function launch(): Promise<Replica> {
    const child = fork(file, { env, execArgv: [] });
    children.push(child);
    return { child, port: (await once(child, 'message'))[0] };
  }

  /** Repeats the request until a replica accepts it. Gives the end of its stream. */
  async function send(chat: string, id: string, replicas: Replica[]) {
    const body = JSON.stringify({ id: chat, messages: [{ id, role: 'user', parts: [{ type: 'text', text: id }] }] });
    for (; ; repeats++, await sleep(20)) {
      const { port } = replicas[Math.floor(Math.random() * replicas.length)]!;
      const init = { method: 'POST', headers: { 'content-type': 'application/json' }, body };
      const response = await fetch(`http://127.0.0.1:${port}/api/chat`, init).catch(() => undefined);
      const ended = response?.text().catch(() => {});
      if (response?.ok) return { ended };
      if (isEnded) throw new Error('The replicas have gone.');
    }
  }

  /** Each user sends two messages at a time, so that one waits in line. */
  async function use(chat: string, replicas: Replica[]) {
    const accepted: string[] = [];
    for (let count = 0; !isOver;) {
      const streams = [];
      for (const id of [`${chat}.${++count}`, `${chat}.${++count}`]) {
        streams.push((await send(chat, id, replicas)).ended);
        accepted.push(id);
      }
      await Promise.all(streams);
    }
    return accepted;
  }

  try {
    const replicas = await Promise.all([launch(), launch(), launch()]);
    const using = Promise.all(CHATS.map((chat) => use(chat, replicas)));
    await disturb(async (place, signal) => {
      const [old, next] = [replicas[place]!, await launch()];
      await sleep(Math.random() * 500);
      replicas[place] = next;
      old.child.kill(signal);
      expect(await once(old.child, 'exit')).toEqual(signal === 'SIGKILL' ? [null, signal] : [0, null]);
    }).finally(() => (isOver = true));
    const accepted = await using;
    while ((await reader.runs.list({ status: ['queued', 'running'], limit: 1 })).length) await sleep(200);

    const lines = readFileSync(ledger, 'utf8').split('\n');
    const charges = lines.flatMap((line) => /^charge (.*)/.exec(line)?.[1] ?? []);
    expect(new Set(charges).size).toBe(charges.length);
    let inDoubt = 0;
    for (const [index, id] of CHATS.entries()) {
      const { items, state } = (await reader.sessions.read({ id, userId: 'ann' }))!;
      const said = items.flatMap(({ role, content }) => (role === 'user' ? (content as string) : []));
      expect(said).toEqual(accepted[index]);
      const charged = said.filter((one) => {
        const result = items[items.findIndex(({ content }) => content === one) + 2];
        return result?.role === 'tool' && !/outcome is unknown/.test(result.content);
      });
      expect(state.charged ?? []).toEqual(charged);
      expect(charges).toEqual(expect.arrayContaining(charged));
      inDoubt += said.length - charged.length;
    }
    const failures = (await reader.runs.list({ status: ['failed'] })).map(({ failure }) => failure);
    const errors = lines.filter((line) => line.startsWith('error'));
    const outcome = { messages: accepted.flat().length, repeats, inDoubt, failures, errors };
    process.stdout.write(`${name}: ${JSON.stringify(outcome)}\n`);
    return outcome;
  } finally {
    isEnded = true;
    for (const child of children) child.kill('SIGKILL');
    await reader.close();
  }
}

it(
  `loses and repeats nothing over ${kills} kills`,
  async () => {
    const { failures } = await serve('kills', async (replace) => {
      for (let count = 0; count < Number(kills); count++) await replace(Math.floor(Math.random() * 3), 'SIGKILL');
    });
    expect(failures).toEqual([]);
  },
  120_000 + Number(kills) * 10_000,
);

it(
  `fails no run, and leaves no call in doubt, over ${restarts} rolling restarts`,
  async () => {
    const outcome = await serve('restarts', async (replace) => {
      for (let count = 0; count < 3 * Number(restarts); count++) await replace(count % 3, 'SIGTERM');
    });
    expect(outcome).toMatchObject({ inDoubt: 0, failures: [] });
  },
  120_000 + Number(restarts) * 30_000,
);
