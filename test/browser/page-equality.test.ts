import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import fc from 'fast-check';
import type { Browser, Page } from 'playwright-core';
import { Runner } from 'toolhand';
import { startPostgres, type TestPostgres } from '../support/postgres';
import { type Fault, launchChromium, type Replica, startBalancer, startReplica } from './replicas';

/*
 * Two tabs act at random on one chat, through a faulty balancer and two replicas on PostgreSQL. Once things are quiet,
 * each tab must show exactly what a new page shows, and what the history route gives. The seed fixes the actions, but
 * not their timing. TOOLHAND_PAGE_SEEDS=1,2,3 runs other seeds.
 */

const SEEDS = (process.env.TOOLHAND_PAGE_SEEDS ?? '1,2').split(',').map(Number);
const [ROUNDS, STEPS] = [10, 8];
const WEIGHTS: Record<string, number> = {
  send: 6,
  reply: 3,
  edit: 2,
  regenerate: 2,
  staffDecides: 2,
  postFails: 2,
  outage: 2,
  restart: 2,
};
/** A new connection loads the chat afresh, which would hide a missed update. So every other round has none of these. */
const RECONNECTING = ['reload', 'outage', 'restart'];

interface Shown {
  messages: { id: string; role: string; metadata?: { status: string }; parts: Record<string, unknown>[] }[];
  state?: unknown;
  status: string;
  isLoading: boolean;
}

const folder = mkdtempSync(join(tmpdir(), 'toolhand-page-'));
const lines = (name: string) => readFileSync(join(folder, name), 'utf8').split('\n').filter(Boolean);
let postgres: TestPostgres;
let staff: Runner;
let browser: Browser;
let balancer: Awaited<ReturnType<typeof startBalancer>>;
let replicas: Replica[];
let restarting: Promise<unknown> | undefined;
/** What befalls the next POST. */
let fault: Fault | undefined;
let downUntil = 0;
let requests = 0;

const newReplica = () =>
  startReplica(join(__dirname, 'fixtures/chat-server.ts'), folder, { DATABASE_URL: postgres.url });

beforeAll(async () => {
  for (const name of ['paid', 'errors']) writeFileSync(join(folder, name), '');
  postgres = await startPostgres();
  staff = new Runner({ store: postgres.url });
  replicas = await Promise.all([newReplica(), newReplica()]);
  balancer = await startBalancer(({ method, url: path }) => {
    const { url } = replicas[requests++ % replicas.length]!;
    if (Date.now() < downUntil && path!.startsWith('/api')) return { url, fault: 'drop' };
    if (method !== 'POST') return { url };
    const routed = { url, fault };
    fault = undefined;
    return routed;
  });
  browser = await launchChromium();
}, 300_000);

afterAll(async () => {
  await restarting;
  await browser.close();
  balancer.server.close();
  for (const replica of replicas) replica.process.kill('SIGKILL');
  await staff.close();
  await postgres.stop();
  rmSync(folder, { recursive: true, force: true });
});

async function shownIn(page: Page) {
  return JSON.parse((await page.locator('pre:not(:empty)').textContent())!) as Shown;
}

/** A request to a replica that is being killed fails, so the page itself may need another try. */
async function load(page: Page, id: string) {
  do await page.goto(`${balancer.url}/?${++requests}#${id}`).catch(() => {});
  while (
    !(await page.evaluate('"chat" in window || new Promise((go) => setTimeout(() => go("chat" in window), 500))'))
  );
}

function restart(signal: NodeJS.Signals, which: number) {
  if (restarting) return;
  replicas.splice(which % 2, 1)[0]!.process.kill(signal);
  restarting = newReplica().then((replica) => {
    replicas.push(replica);
    restarting = undefined;
  });
}

/** Each action gets a tab, what the tab shows, and a random number. */
function actionsOn(id: string): Record<string, (page: Page, shown: Shown, random: number) => unknown> {
  const session = { id, userId: 'ann' };
  const pick = <T>(items: T[], random: number) => items[random % items.length];
  const act = (page: Page, name: string, argument?: unknown) =>
    page.evaluate(`void chat.${name}(${JSON.stringify(argument) ?? ''})`);
  const tellApp = (action: string) => fetch(`${replicas[0]!.url}/app/${action}/${id}`).catch(() => {});
  const text = (random: number) =>
    `${pick(['hello', 'long', 'pay', 'pay', 'wire', 'wire', 'pick', 'report', 'remind', 'fail', 'forbidden'], random)} ${random}`;
  const unsent = ({ messages }: Shown) => messages.find(({ metadata }) => metadata?.status === 'unsent')?.id;
  const send = (page: Page, _: Shown, random: number) => act(page, 'sendMessage', { text: text(random) });
  function reply(page: Page, { messages }: Shown, random: number) {
    const call = messages.flatMap(({ parts }) => parts).findLast(({ state }) => /requested|input-av/.test(`${state}`));
    if (!call) return undefined;
    const { toolCallId } = call;
    if (call.type === 'tool-pick') return act(page, 'addToolOutput', { tool: 'pick', toolCallId, output: `${random}` });
    return act(page, 'addToolApprovalResponse', { id: toolCallId, approved: random % 4 > 0 });
  }
  function edit(page: Page, { messages }: Shown, random: number) {
    const message = pick(messages.filter(({ role }) => role === 'user').slice(-3), random);
    return act(page, 'sendMessage', { text: text(random), messageId: message?.id });
  }
  return {
    send,
    reply,
    edit,
    regenerate: (page) => act(page, 'regenerate'),
    stop: (page) => act(page, 'stop'),
    resend: (page, shown, random) => act(page, random % 3 ? 'resend' : 'discard', unsent(shown) ?? ''),
    reload: (page) => load(page, id),
    staffDecides: (_, __, random) => tellApp(random % 3 ? 'approve' : 'reject'),
    remind: () => tellApp('remind'),
    erase: (_, __, random) => random % 3 || staff.sessions.delete(session),
    postFails: (_, __, random) => (fault = pick<Fault>(['drop', 'loseResponse', 'repeat'], random)),
    outage(_, __, random) {
      downUntil = Date.now() + (random % 1000);
      balancer.server.closeAllConnections();
    },
    restart: (_, __, random) => restart(random % 4 < 2 ? 'SIGKILL' : 'SIGTERM', random),
  };
}

/** Runs `check` until it passes, and otherwise throws its last error. */
async function eventually(check: () => Promise<void>) {
  for (const deadline = Date.now() + 60_000; ; await setTimeout(200)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

test.each(SEEDS)(
  'after random actions and faults, each tab equals a reload (seed %i)',
  async (seed) => {
    const id = `chat-${seed}`;
    const actions = actionsOn(id);
    const stepsOf = (round: number) => {
      const names = Object.keys(actions).filter((name) => round % 2 || !RECONNECTING.includes(name));
      const name = fc.oneof(...names.map((one) => ({ arbitrary: fc.constant(one), weight: WEIGHTS[one] ?? 1 })));
      const step = fc.tuple(name, fc.nat(1), fc.nat(9999), fc.nat(500));
      return fc.sample(step, { seed: seed * 1000 + round, numRuns: STEPS, unbiased: true });
    };
    const [fresh, ...tabs] = await Promise.all([0, 1, 2].map(() => browser.newPage()));
    const thrown: string[] = [];
    for (const page of tabs)
      await load(
        page.on('pageerror', ({ message }) => thrown.push(message)),
        id,
      );

    let longest = 0;
    for (let round = 0; round < ROUNDS; round++) {
      for (const [name, tab, random, pauseMs] of stepsOf(round)) {
        const shown = await shownIn(tabs[tab]!);
        expect(new Set(shown.messages.map((message) => message.id)).size).toBe(shown.messages.length);
        expect(JSON.stringify(shown)).not.toContain('STAFF ONLY');
        await actions[name]!(tabs[tab]!, shown, random);
        await setTimeout(pauseMs);
      }
      await eventually(async () => {
        expect(await staff.runs.list({ status: ['queued', 'running'] })).toEqual([]);
        await load(fresh!, id);
        await fresh!.waitForFunction('!chat.isLoading');
        const { messages, state } = await shownIn(fresh!);
        const history = await fetch(`${balancer.url}/api/chat/${id}`);
        const stored = (history.status === 404 ? [] : await history.json()) as Shown['messages'];
        const stateless = stored.map((one) => ({
          ...one,
          parts: one.parts.filter(({ type }) => type !== 'data-state'),
        }));
        expect(messages).toEqual(stateless);
        for (const shown of await Promise.all(tabs.map(shownIn))) {
          const sent = shown.messages.filter(({ metadata }) => metadata?.status !== 'unsent');
          const status = expect.stringMatching(/ready|error/);
          expect({ ...shown, messages: sent }).toMatchObject({ status, isLoading: false });
          expect({ messages: sent, state: shown.state }).toEqual({ messages, state });
        }
        longest = Math.max(longest, messages.length);
      });
    }

    // A reload of the same tab keeps its unsent messages too.
    for (const page of tabs) {
      const { messages } = await shownIn(page);
      await load(page, id);
      await eventually(async () => expect((await shownIn(page)).messages).toEqual(messages));
    }
    await Promise.all([fresh!, ...tabs].map((page) => page.close()));
    expect(longest).toBeGreaterThan(3);
    expect({ thrown, paid: lines('paid'), errors: balancer.statuses.has(500) ? lines('errors') : [] }).toEqual({
      thrown: [],
      paid: [...new Set(lines('paid'))],
      errors: [],
    });
  },
  600_000,
);
