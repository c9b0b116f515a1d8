import { Desk, modelOf, Visitor } from './app';
import { Page } from './page';
import type { Chat, Decision, Message, Removal } from './records';
import type { Replica } from './replica';
import { nameOf, type World } from './world';

/* What users and the app do. To add an action, add it to `ACTIONS`, and what must then hold to `rules.ts`. */

export type Action = (world: World, chat: Chat) => Promise<unknown>;

const SCRIPTS = [
  ...['', 'slow', 'charge', 'look charge', 'charge+sync slow', 'look+look charge sync', 'charge charge'],
  ...['refund', 'charge refund+refund', 'Cashier:refund', 'loop'],
  ...['payout', 'payout+charge', 'refund+payout', 'Cashier:payout', 'bid', 'report', 'report+charge slow', 'remind'],
  ...['cancelPending', 'report cancelPending'],
];

/** Longer than a guardrail and a few slow operations on the store, and shorter than a slow answer. */
const ACKNOWLEDGED_MS = 1200;

export const ACTIONS: Record<string, [weight: number, action: Action]> = {
  send: [10, (world, chat) => send(world, world.newMessage(world.random.pick(SCRIPTS), { chat }))],
  sendForbidden: [1, (world, chat) => send(world, world.newMessage('charge forbidden', { chat }))],
  sendTwice: [
    2,
    (world, chat) => {
      const message = world.newMessage(world.random.pick(SCRIPTS), { chat });
      return Promise.all([send(world, message), world.take(200).then(() => send(world, message))]);
    },
  ],
  edit: [1, (world, chat) => world.take(2000).then(() => edit(world, chat))],
  schedule: [1, schedule],
  usePrivateModel: [1, usePrivateModel],
  approve: [4, (world, chat) => world.take(2000).then(() => approve(world, chat))],
  approveAsStaff: [4, (world, chat) => asStaff(world, chat, 'approve')],
  withdraw: [1, (world, chat) => asStaff(world, chat, 'withdraw')],
  reload: [3, reload],
  openPage: [2, openPage],
  sweep: [1, sweep],
  stop: [
    2,
    (world, chat) => remove(world, 'stop', [chat], (on) => isDone(on.request(chat, 'POST', `/${chat.id}/stop`))),
  ],
  delete: [
    1,
    (world, chat) => remove(world, 'delete', [chat], (on) => isDone(on.request(chat, 'DELETE', `/${chat.id}`))),
  ],
  deleteUser: [
    1,
    (world, chat) => {
      const chats = world.chats.filter(({ userId, tenantId }) => userId === chat.userId && tenantId === chat.tenantId);
      const erase = (on: Replica) => on.runnerFor(chat).sessions.deleteUser(chat.userId);
      return remove(world, 'delete', chats, (on) => attempt(on, () => erase(on).then(() => true)));
    },
  ],
};

const isDone = async (response: Promise<Response | undefined>) => (await response)?.status === 204;

/** Gives nothing if the work fails or its process dies. */
function attempt<T>(replica: Replica, work: () => Promise<T>) {
  return replica.do(work).catch((error: unknown) => void replica.world.note(`${replica.name} throws ${String(error)}`));
}

function noteAccepted(world: World, message: Message) {
  const moment = world.note(`${message.id} is accepted`);
  message.accepted ??= moment;
  message.arrived ??= moment;
}

/** As a client does, it repeats a request that got no clear answer. */
async function send(world: World, message: Message, tries = 3): Promise<void> {
  const { id, text, chat } = message;
  const [replica, sentMs, { crashes }] = [world.anyReplica(), world.clock.now, world];
  message.sent.push(world.note(`${nameOf(chat!)} sends "${text}" to ${replica.name}`));
  const messages = [{ id, role: 'user', parts: [{ type: 'text', text }] }];
  const response = await replica.request(chat!, 'POST', '', { id: chat!.id, messages });
  world.note(`${id} gets ${response?.status}`);
  if (!response || response.status >= 500) return tries > 1 ? send(world, message, tries - 1) : undefined;
  const isUndisturbed = world.stalledUntil <= sentMs && world.crashes === crashes && message.sent.length === 1;
  if (isUndisturbed && world.clock.now - sentMs > ACKNOWLEDGED_MS) world.fail(`${id} was not acknowledged at once.`);
  if (response.status === 422 && text.includes('forbidden')) return;
  if (response.status === 409 && world.removals.some(({ kind }) => kind !== 'stop')) return;
  if (!response.ok) return world.fail(`${id} was refused with ${response.status}: ${await response.text()}`);
  noteAccepted(world, message);
  await read(replica, chat!, response);
}

/** Reads a stream to its end, and often comes back for the rest if it is cut. */
async function read(replica: Replica, chat: Chat, response: Response): Promise<void> {
  const { world } = replica;
  const text = await replica.do(() => response.text());
  if (text === undefined || replica.isClosing) return world.random.chance(0.7) ? reload(world, chat) : undefined;
  const [, runId] = /"messageId":"([^"]+)"/.exec(text)!;
  const metadata = /"messageMetadata":({.*?})/.exec(text)![1]!;
  world.note(`the stream of ${runId} on ${replica.name} ends with ${metadata}`);
  world.endings.push({ runId: runId!, ...JSON.parse(metadata) });
}

interface Shown {
  readonly id: string;
  readonly role: string;
  readonly parts: readonly { state?: string; text?: string; approval?: { id: string } }[];
}

/** The history, which must hold each message that was accepted before, once. */
export async function history(world: World, chat: Chat): Promise<Shown[]> {
  const replica = world.anyReplica();
  const began = world.note(`${nameOf(chat)} loads the history from ${replica.name}`);
  const response = await replica.request(chat, 'GET', `/${chat.id}`);
  if (!response || response.status >= 500) return [];
  const shown = response.ok ? ((await response.json()) as Shown[]) : [];
  const removals = world.removals.filter(({ chats }) => chats.includes(chat));
  for (const { id, text, accepted = Infinity, sent, dueMs, ...message } of world.messages.values()) {
    const count = shown.filter(({ role, parts }) => role === 'user' && parts[0]!.text === text).length;
    const mayBeGone = removals.some(({ done = Infinity }) => done > sent[0]!) || dueMs !== undefined;
    if (count > (message.chat === chat ? 1 : 0)) world.fail(`${id} is shown ${count} times in ${nameOf(chat)}.`);
    if (!count && message.chat === chat && accepted < began && !mayBeGone) world.fail(`${id} is not in the history.`);
  }
  return shown;
}

export async function reload(world: World, chat: Chat): Promise<void> {
  await history(world, chat);
  const replica = world.anyReplica();
  const response = await replica.request(chat, 'GET', `/${chat.id}/stream`);
  if (response?.status === 200) await read(replica, chat, response);
}

async function openPage(world: World, chat: Chat) {
  const page = new Page(world, chat);
  world.pages.push(page);
  page.stayOpen().catch((error: unknown) => world.fail((error as Error).stack!));
}

async function approve(world: World, chat: Chat) {
  const waiting = (await history(world, chat)).flatMap(({ parts }) =>
    parts.flatMap(({ state, approval }) => (state === 'approval-requested' ? approval!.id : [])),
  );
  if (!waiting.length) return;
  const replica = world.anyReplica();
  world.note(`${nameOf(chat)} approves ${waiting.join()} on ${replica.name}`);
  const confirmations = waiting.map((id) => world.decide('approve', id));
  const parts = waiting.map((id) => ({ state: 'approval-responded', approval: { id, approved: true } }));
  const messages = [{ id: 'answer', role: 'assistant', parts }];
  const response = await replica.request(chat, 'POST', '', { id: chat.id, messages });
  world.note(`the approval gets ${response?.status}`);
  if (!response?.ok) return;
  for (const confirm of confirmations) confirm();
  await read(replica, chat, response);
}

/** Edits the newest message. The chat may have moved on by then, so a refusal is no fault. */
async function edit(world: World, chat: Chat) {
  const shown = await history(world, chat);
  const target = shown.findLast(({ role }) => role === 'user');
  if (!target) return;
  const message = world.newMessage('charge', { chat, replaces: world.messageIn(target.parts[0]!.text!) });
  const messages = [{ id: message.id, role: 'user', parts: [{ type: 'text', text: message.text }] }];
  const body = { id: chat.id, messages, messageId: target.id, lastMessageId: shown.at(-1)!.id };
  message.sent.push(world.note(`${message.id} is to replace ${message.replaces!.id}`));
  await remove(world, 'edit', [chat], async (replica) => {
    const response = await replica.request(chat, 'POST', '', body);
    world.note(`${message.id} gets ${response?.status}`);
    if (response?.ok) await read(replica, chat, response);
    return response?.status === 409;
  });
}

/** Staff pick a call that waits for them. Half of the time they click twice. */
async function asStaff(world: World, chat: Chat, kind: Decision['kind']) {
  await world.take(2500);
  const [lister, session] = [world.anyReplica(), { id: chat.id, userId: chat.userId }];
  const listed = await attempt(lister, () => lister.runnerFor(chat).runs.approvals({ session }));
  const waiting = listed?.filter(({ from }) => from === 'app') ?? [];
  if (!waiting.length) return;
  const { runId, callId } = world.random.pick(waiting);
  async function click() {
    await world.take(500);
    const [replica, confirm] = [world.anyReplica(), world.decide(kind, callId)];
    const [runner, context] = [replica.runnerFor(chat), new Visitor(chat.userId, world)];
    const act = () =>
      kind === 'approve'
        ? runner.resume(Desk, runId, { context, approve: [callId] })
        : runner.runs.cancel(runId, { callId });
    if (await attempt<unknown>(replica, act)) confirm();
  }
  await Promise.all([click(), world.random.chance(0.5) && click()]);
}

async function remove(
  world: World,
  kind: Removal['kind'],
  chats: readonly Chat[],
  perform: (replica: Replica) => Promise<boolean | undefined>,
) {
  const replica = world.anyReplica();
  const what = `${kind} ${chats.map(nameOf).join()} on ${replica.name}`;
  const removal: Removal = { kind, chats, began: world.note(what) };
  world.removals.push(removal);
  if (await perform(replica)) removal.done = world.note(`${what} is done`);
}

/** The app starts a turn for later. */
async function schedule(world: World, chat: Chat) {
  const [replica, inMs] = [world.anyReplica(), Math.round(world.random.between(100, 2500))];
  const message = world.newMessage('charge', { chat, dueMs: world.clock.now + inMs - 1 });
  message.sent.push(world.note(`${replica.name} schedules ${message.id} for ${nameOf(chat)} in ${inMs} ms`));
  const { id, userId } = chat;
  const options = { session: { id, userId }, at: world.clock.date(inMs), context: new Visitor(userId, world) };
  if (await attempt(replica, () => replica.runnerFor(chat).start(Desk, message.text, options)))
    noteAccepted(world, message);
}

/** A run on a model of its own pauses, and staff who know nothing of that model approve it. */
async function usePrivateModel(world: World) {
  const [here, message] = [world.anyReplica(), world.newMessage('refund', {})];
  const [context, model] = [new Visitor(undefined, world), modelOf('private', world)];
  message.sent.push(world.note(`${here.name} runs ${message.id} on a private model`));
  const paused = await attempt(here, () => here.runner.run(Desk, message.text, { context, model }));
  if (!paused) return;
  const approve = paused.approvals.map(({ callId }) => callId);
  world.decide('approve', approve[0]!);
  const there = world.anyReplica();
  await attempt(there, () => there.runner.resume(Desk, paused.runId, { context, approve }));
}

/** A job of the app's own that resumes whatever is unfinished. */
async function sweep(world: World, chat: Chat) {
  const replica = world.anyReplica();
  const runner = replica.runnerFor(chat);
  for (const { runId, userId } of (await attempt(replica, () => runner.runs.unfinished())) ?? []) {
    world.note(`${replica.name} resumes ${runId}`);
    const context = new Visitor(userId, world);
    await attempt(replica, () => runner.resume(Desk, runId, { context }));
  }
}
