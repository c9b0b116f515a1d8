import { setTimeout as sleep } from 'node:timers/promises';
import {
  Agent,
  BaseAgent,
  Ctx,
  type Model,
  Runner,
  type RunnerOptions,
  type Store,
  Tool,
  type ToolContext,
  Toolset,
} from 'toolhand';
import { chatHandler, type ChatOptions } from 'toolhand/http';
import type { WorkerClient } from 'toolhand/temporal';
import { call } from 'toolhand/testing';
import { gate } from '../support/run';

/* What holds for a session's line of runs, wherever it is stored and whoever takes from it. The model is scripted. */

/** The calls that have begun, and the requests to the model, by the id of their message. */
export let calls: string[];
export let asked: { model: string; id: string; maxOutputTokens?: number }[];
export let errors: unknown[];
let guarded: string[];
let gates: Map<string, ReturnType<typeof gate<void>>>;

const gateOf = (name: string) => gates.get(name) ?? gates.set(name, gate()).get(name)!;
/** Lets a message past `wait`, `hold` or `moderate`. */
export const open = (id: string) => gateOf(id).open();

export async function until(check: () => unknown) {
  for (const deadline = performance.now() + 40_000; !(await check()); await sleep(10))
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${String(check)}`);
}

@Toolset()
class Till {
  /** Pay. */
  @Tool()
  pay(@Ctx() { metadata, context }: ToolContext, id: string): string {
    const { role } = (context ?? {}) as { role?: string };
    calls.push(role ? `${id} as ${role}` : id);
    return metadata.plan ? `Paid with ${JSON.stringify(metadata)}.` : 'Paid.';
  }

  /** Pay, once the test allows it. */
  @Tool()
  async hold(id: string): Promise<string> {
    calls.push(id);
    await gateOf(id).opened;
    return 'Paid.';
  }

  /** Pay back. */
  @Tool({ needsApproval: true })
  refund(id: string): Promise<string> {
    return this.hold(id);
  }
}

@Agent({ toolsets: [Till] })
export class Desk extends BaseAgent {}

@Agent({
  toolsets: [Till],
  guardrails: {
    input: [
      async ({ text }) => {
        guarded.push(text);
        if (text.includes('moderate')) await gateOf(text.split(' ')[0]!).opened;
        return text.includes('forbidden') ? { block: 'No.' } : undefined;
      },
    ],
  },
})
export class GuardedDesk extends BaseAgent {}

/** A message is its id and then the tools to call, one a turn. `wait` holds the model up, and `loop` never answers. */
export const modelOf = (name: string): Model => ({
  name,
  async respond({ items, settings }) {
    const start = items.findLastIndex(({ role }) => role === 'user');
    const [id = '', ...words] = (items[start]!.content as string).split(' ');
    asked.push({ model: name, id, maxOutputTokens: settings.maxOutputTokens });
    if (words.includes('wait')) await gateOf(id).opened;
    const turn = items.slice(start).filter(({ role }) => role === 'assistant').length;
    const tools = words.includes('loop') ? 'pay' : words.filter((word) => /pay|hold|refund/.test(word))[turn];
    const made = (tools?.split('+') ?? []).map((tool, index) => call(tool, { id: index ? `${id}.${index}` : id }, ''));
    return { text: tools ? '' : turn ? (items.at(-1)!.content as string) : 'OK.', calls: made, finish: 'stop' };
  },
});

/** Whatever takes requests: a runner, or a client of workers. */
export type Front = Runner | WorkerClient;

export function chatOn(front: Front, agent: typeof Desk = Desk, id = 'c', options: Partial<ChatOptions> = {}) {
  const handler = chatHandler(front as Runner, agent, {
    auth: () => ({ userId: 'ann', canApprove: true }),
    ...options,
  });
  const request = (method: string, path: string, body?: object) => {
    const init = { method, headers: { 'content-type': 'application/json' }, body: body && JSON.stringify(body) };
    return handler(new Request(`http://localhost/api/chat${path}`, init));
  };
  const post = (message: object, body?: object) => request('POST', '', { id, messages: [message], ...body });
  return {
    send: (text: string, body?: object) =>
      post({ id: text.split(' ')[0], role: 'user', parts: [{ type: 'text', text }] }, body),
    edit(messageId: string, text: string) {
      const messages = [{ id: messageId, role: 'user', parts: [{ type: 'text', text }] }];
      return request('POST', '', { id, messages, messageId, requestId: `edit ${text}` });
    },
    approve(...callIds: string[]) {
      const parts = callIds.map((id) => ({ state: 'approval-responded', approval: { id, approved: true } }));
      return post({ role: 'assistant', parts });
    },
    stream: () => request('GET', `/${id}/stream`),
    stop: async () => (await request('POST', `/${id}/stop`)).status,
    erase: async () => (await request('DELETE', `/${id}`)).status,
    /** The ids of the user's messages, or the status of a failure. */
    async history() {
      const response = await request('GET', `/${id}`);
      if (!response.ok) return response.status;
      const messages = (await response.json()) as { id: string; role: string }[];
      return messages.flatMap((message) => (message.role === 'user' ? message.id : []));
    },
  };
}

export async function endOf(response: Response | Promise<Response>) {
  return /"messageMetadata":{"status":"(\w+)"/.exec(await (await response).text())?.[1];
}

export const session = { id: 'c', userId: 'ann' };

export function resetBeforeEach() {
  beforeEach(() => {
    [calls, asked, errors, guarded, gates] = [[], [], [], [], new Map()];
  });
}

export const runnerOptions = (): RunnerOptions => ({
  model: modelOf('shared'),
  onError: (error) => errors.push(error),
});

/** Two replicas on an empty store, with something that takes due runs. */
export interface Deployment {
  readonly fronts: readonly [Front, Front];
  close(): Promise<unknown>;
}

export async function withRunners(store: Store | string): Promise<Deployment> {
  const [a, b] = [new Runner({ ...runnerOptions(), store }), new Runner({ ...runnerOptions(), store })];
  b.work({ agents: [Desk, GuardedDesk] });
  return { fronts: [a, b], close: () => Promise.all([a.close({ graceMs: 0 }), b.close({ graceMs: 0 })]) };
}

export function lineRules(deploy: () => Promise<Deployment>) {
  let deployment: Deployment;
  // Both kinds of front have these methods.
  let a: Runner;
  let b: Runner;
  resetBeforeEach();
  beforeEach(async () => {
    deployment = await deploy();
    [a, b] = deployment.fronts as [Runner, Runner];
  });
  afterEach(async () => {
    jest.restoreAllMocks();
    for (const { open } of gates.values()) open();
    await deployment.close();
  });

  it('acknowledges and shows messages before their turn, and runs each once, in order, whatever the clocks say', async () => {
    const [here, there] = [chatOn(a), chatOn(b)];
    const streams = [await here.send('m1 wait pay')];
    const { now } = Date;
    for (const [index, chat] of [there, here, there].entries()) {
      const clock = jest.spyOn(Date, 'now').mockImplementation(() => now() - 1000 * (index + 1));
      streams.push(await chat.send(`m${index + 2} pay`));
      clock.mockRestore();
    }
    streams.push(await here.send('m2 pay'));
    expect(await there.history()).toEqual(['m1', 'm2', 'm3', 'm4']);
    expect(calls).toEqual([]);

    open('m1');
    expect(await Promise.all(streams.map(endOf))).toEqual(Array(5).fill('done'));
    expect({ calls, errors }).toEqual({ calls: ['m1', 'm2', 'm3', 'm4'], errors: [] });
    expect(await here.history()).toEqual(['m1', 'm2', 'm3', 'm4']);
  });

  it('takes an approval and a Stop from a replica whose clock is behind', async () => {
    await endOf(chatOn(a).send('m1'));
    const { now } = Date;
    jest.spyOn(Date, 'now').mockImplementation(() => now() - 5000);
    const chat = chatOn(b);
    expect(await endOf(chat.send('m2 refund'))).toBe('paused');
    open('m2');
    expect(await endOf(chat.approve((await b.runs.approvals())[0]!.callId))).toBe('done');
    const slow = await chat.send('m3 wait');
    const followed = await chat.stream();
    expect(await chat.stop()).toBe(204);
    expect({ calls, ends: [await endOf(slow), await endOf(followed)] }).toEqual({
      calls: ['m2'],
      ends: ['stopped', 'stopped'],
    });
  });

  it('stops the run under way and the messages behind it, but no scheduled turn or later message', async () => {
    const [here, there] = [chatOn(a), chatOn(b)];
    const streams = [await here.send('m1 wait pay'), await there.send('m2 pay'), await here.send('m3 pay')];
    const later = await a.start(Desk, 'later pay', { session, at: new Date(Date.now() + 3_600_000) });
    expect(await there.stop()).toBe(204);
    open('m1');
    expect(await Promise.all(streams.map(endOf))).toEqual(['stopped', 'stopped', 'stopped']);
    expect(await endOf(here.send('m4 pay'))).toBe('done');
    expect({ calls, errors, later: await later.status() }).toEqual({ calls: ['m4'], errors: [], later: 'queued' });
    expect(await here.history()).toEqual(['m1', 'm2', 'm3', 'm4']);
  });

  it.each(['its own', 'another'])(
    'stops a message in its guardrail, and its repeat, from %s replica',
    async (which) => {
      const [here, there] = [chatOn(a, GuardedDesk), chatOn(b, GuardedDesk)];
      const sent = here.send('m1 moderate pay');
      await until(() => guarded.length);
      expect(await (which === 'another' ? there : here).stop()).toBe(204);
      open('m1');
      expect(await endOf(sent)).toBe('stopped');
      expect(await endOf(there.send('m1 moderate pay'))).toBe('stopped');
      expect({ calls, asked, errors }).toEqual({ calls: [], asked: [], errors: [] });
    },
  );

  it('keeps a chat deleted, with the messages that waited in it', async () => {
    const [here, there] = [chatOn(a), chatOn(b)];
    const streams = [await here.send('m1 wait pay'), await there.send('m2 pay'), await here.send('m3 pay')];
    await a.start(Desk, 'later pay', { session, at: new Date(Date.now() + 3_600_000) });
    expect(await here.erase()).toBe(204);
    open('m1');
    expect(await Promise.all(streams.map(endOf))).toEqual(['stopped', 'stopped', 'stopped']);
    expect({ calls, history: await there.history(), runs: await b.runs.list() }).toEqual({
      calls: [],
      history: 404,
      runs: [],
    });
  });

  it.each(['delete', 'deleteUser', 'deleteAll'] as const)(
    'refuses a request that is repeated after %s',
    async (how) => {
      const { sessions } = a.tenant('acme');
      const [here, there] = [chatOn(a.tenant('acme')), chatOn(b.tenant('acme'))];
      await endOf(here.send('m1 pay'));
      await endOf(here.edit('m1', 'edited pay'));
      const erase = {
        delete: () => sessions.delete(session),
        deleteUser: () => sessions.deleteUser('ann'),
        deleteAll: () => sessions.deleteAll(),
      };
      await erase[how]();

      const copies = [await there.send('m1 pay'), await there.edit('m1', 'edited pay')];
      expect({ statuses: copies.map(({ status }) => status), history: await there.history(), calls, errors }).toEqual({
        statuses: [409, 409],
        history: 404,
        calls: ['m1', 'edited'],
        errors: [],
      });
      // Other text under the same id is a new message, and so is the same request in another chat or tenant.
      const others = [
        there.send('m1 hello'),
        chatOn(b.tenant('acme'), Desk, 'd').send('m1 pay'),
        chatOn(b).send('m1 pay'),
      ];
      expect(await Promise.all(others.map(endOf))).toEqual(['done', 'done', 'done']);
    },
  );

  it.each(['deleteUser', 'deleteAll'] as const)('keeps what %s has erased from coming back', async (how) => {
    const [here, there] = [a.tenant('acme'), b.tenant('acme')];
    const runs = [await here.start(Desk, 'm1 wait pay', { session }), await there.start(Desk, 'm2 pay', { session })];
    const results = Promise.allSettled(runs.map((run) => run.result()));
    await until(() => asked.length);
    await (how === 'deleteUser' ? here.sessions.deleteUser('ann') : here.sessions.deleteAll());
    open('m1');
    expect((await results).map(({ status }) => status)).toEqual(['rejected', 'rejected']);
    expect({ calls, sessions: await here.sessions.list(), runs: await there.runs.list() }).toEqual({
      calls: [],
      sessions: [],
      runs: [],
    });
  });

  it('never shows a message that is blocked, and keeps none of its text', async () => {
    const chat = chatOn(a, GuardedDesk);
    const first = await chat.send('m1 wait');
    const blocked = await chat.send('m2 forbidden pay');
    expect(await chat.history()).not.toContain('m2');
    open('m1');
    await Promise.all([first.text(), blocked.text()]);
    const records = await Promise.all((await a.runs.list()).map(({ runId }) => a.services.store.getRun(runId)));
    expect(JSON.stringify([records, await a.sessions.events(session)])).not.toContain('forbidden');
    expect({ calls, history: await chat.history() }).toEqual({ calls: [], history: ['m1'] });
  });

  it('gives the first run for a runId that was used, also to two who race, and a handle only to its user', async () => {
    const options = { session, runId: 'r' };
    const runs = await Promise.all([a.start(Desk, 'm1 pay', options), b.start(Desk, 'm1 pay', options)]);
    runs.push(await b.get(Desk, 'r', { userId: 'ann' }));
    for (const run of runs) expect((await run.result()).finalOutput).toBe('Paid.');
    expect((await (await a.start(Desk, 'm2 pay', options)).result()).finalOutput).toBe('Paid.');
    expect(calls).toEqual(['m1']);
    await expect(b.get(Desk, 'r', { userId: 'bob' })).rejects.toThrow('There is no run r');
    await expect(b.start(Desk, 'm3', { runId: 'r', userId: 'bob' })).rejects.toThrow('is taken');
  });

  it('runs a turn of a tenant when it is due, and holds no message up until then', async () => {
    const acme = a.tenant('acme');
    const never = await acme.start(Desk, 'never pay', { session, at: new Date(Date.now() + 3_600_000) });
    const at = new Date(Date.now() + 500);
    const soon = await acme.start(Desk, 'soon pay', { session, at });
    await (await acme.start(Desk, 'now', { session })).result();
    await soon.result();
    expect((await acme.runs.events(soon.runId))[0]!.at).toBeGreaterThanOrEqual(at.getTime());
    expect({ calls, never: await never.status() }).toEqual({ calls: ['soon'], never: 'queued' });
    expect(await acme.runs.unfinished()).toEqual([]);
  });

  it('takes approvals of two calls in one request, after a scheduled turn has set both aside', async () => {
    const chat = chatOn(a);
    expect(await endOf(chat.send('m1 refund+refund'))).toBe('paused');
    await (await b.start(Desk, 'reminder', { session, at: new Date(Date.now() + 50) })).result();
    const callIds = (await b.runs.approvals()).map(({ callId }) => callId);
    for (const id of ['m1', 'm1.1']) open(id);
    expect((await chat.approve(...callIds)).status).toBe(200);
    await until(() => calls.length === 2);
    expect({ calls: calls.sort(), waiting: await b.runs.approvals() }).toEqual({ calls: ['m1', 'm1.1'], waiting: [] });
  });

  it('keeps metadata with a run, and from the model', async () => {
    const metadata = { plan: 'pro' };
    await a.start(Desk, 'm1 wait', { session });
    const run = await b.start(Desk, 'm2 pay', { session, metadata });
    open('m1');
    const result = await run.result();
    expect(result.finalOutput).toBe('Paid with {"plan":"pro"}.');
    expect(JSON.stringify(result.toInputList().slice(0, -2))).not.toContain('plan');
    expect((await a.runs.list())[0]!.metadata).toEqual(metadata);
    await expect(a.start(Desk, 'm3', { metadata: { text: 'x'.repeat(8192) } })).rejects.toThrow('limit of 8 KB');
  });

  it('lists no run as unfinished that is at work, waits behind one, or is paused', async () => {
    await (await a.start(Desk, 'm0 refund')).result();
    await a.start(Desk, 'm1 wait', { session });
    await until(() => asked.some(({ id }) => id === 'm1'));
    await b.start(Desk, 'm2', { session });
    expect(await b.runs.unfinished()).toEqual([]);
  });
}
