import { digest } from '../core/ids';
import type { Item } from '../core/items';
import { memo } from '../core/memo';
import { mergeOptions } from '../core/options';
import { say } from '../core/prompts';
import { type Rewind, RewindError } from '../log/rewind';
import type { RunRecord } from '../log/run-record';
import { LineFullError } from '../run/line/queue';
import type { Limits } from '../run/line/request';
import type { UploadedFile } from '../run/options';
import { GuardrailError, RunError } from '../run/result';
import { serialize } from '../schema/serialize';
import type { Chat } from './chat';
import { filesOf, hasFiles } from './files';
import type { Prepared } from './options';
import { prepare } from './prepare';
import { blocked, chatChanged, HttpError } from './errors';
import type { MessageIntent, UserMessage } from './protocol';
import type { Answer } from './stream';
import { PAGE_TURNS } from './transcript';
import { failureOf, isUnderWay, messageIdOf, messageOf, runsOf, type Turn } from './turns';

/* A new message, an edit or a regeneration becomes one run. The run's id is derived from the request. So if a request
 * is sent twice, even to two replicas, the store accepts it once. */

/** Any user can start a run, so each has a default budget. It allows twenty requests with a history of the default size. */
const TOKEN_BUDGET = 2_000_000;

/** The run that a request asks for. */
interface Plan {
  readonly runId: string;
  /** Absent for a regeneration, which has no input. */
  readonly message?: UserMessage;
  readonly files?: readonly UploadedFile[];
  /** The turns that it takes the place of. */
  readonly replaced: readonly Turn[];
}

export async function send(chat: Chat, intent: MessageIntent, body: unknown): Promise<Answer> {
  const { options } = chat.caller;
  // A plain new message needs no read first: the store refuses a second run with its id.
  const earlier = intent.action === 'add' && !options.prepare ? undefined : await firstRunOf(chat, intent);
  if (earlier) return replay(chat, intent, earlier);
  let plan = await planOf(chat, intent);
  if ('repeats' in plan) return chat.answerOf(plan.repeats);
  const prepared = await prepare(chat.caller, body, 'message');

  // An edit lets the running answer finish, since a guardrail may still refuse the edit.
  const isRegeneration = !plan.message;
  const toStop = plan.replaced.filter((turn) => isUnderWay(turn) && (isRegeneration || turn.isUnlogged));
  if (toStop.length) {
    for (const { runId } of toStop.toReversed()) await chat.caller.runner.runs.cancel(runId);
    plan = await planOf(chat, intent);
    if ('repeats' in plan) return chat.answerOf(plan.repeats);
  }
  return start(chat, intent, plan, prepared, options.body && body);
}

function runIdOf({ session }: Chat, key: string | readonly unknown[]): string {
  return `chat-${digest(JSON.stringify([session, key]))}`;
}

/**
 * Identifies a request within its chat, so that a repeat is recognized even after the chat is erased.
 *
 * It is stored, and a long hash of the text could be used to guess text that a guardrail has replaced. So the text gets
 * only 24 bits, and is hashed in the same way for a message and for its regeneration.
 */
const fingerprintOf = memo(({ action, message, requestId }: MessageIntent): string => {
  const ids = digest(JSON.stringify([requestId, message.id]));
  const shortHash = (content: unknown): string => digest(JSON.stringify([ids, content])).slice(0, 4);
  // A regeneration's files are left out, since a page that has reloaded knows them by other URLs.
  const files = action === 'regenerate' ? '' : shortHash(message.files);
  return ids.slice(0, 16) + shortHash(message.text) + files;
});

function isRepeat(intent: MessageIntent, record: RunRecord | undefined): boolean {
  return record?.origin?.chat?.fingerprint === fingerprintOf(intent);
}

/** The run id of an edit or a regeneration that came with a `requestId`. */
function requestRunId(chat: Chat, intent: MessageIntent): string | undefined {
  return intent.requestId && runIdOf(chat, [intent.requestId, fingerprintOf(intent)]);
}

/** The run that was started when this request was first sent, if it has been sent before. */
async function firstRunOf(chat: Chat, intent: MessageIntent): Promise<RunRecord | undefined> {
  const { action, message, targetId, requestId } = intent;
  const { store } = chat.services;
  const ofRequest = requestId && (await store.getRun(requestRunId(chat, intent)!));
  if (ofRequest && ofRequest.status !== 'reserved') return ofRequest;
  // Without a request id, changing a message back to its first text would look like a repeat of the first request.
  if (action === 'regenerate' || (action === 'edit' && targetId === message.id)) return undefined;
  const first = await store.getRun(runIdOf(chat, message.id));
  if (!first || first.status === 'reserved') return undefined;
  return action === 'infer' && !isRepeat(intent, first) ? undefined : first;
}

/** Answers a repeated request with the answer that its message has now. */
async function replay(chat: Chat, intent: MessageIntent, record: RunRecord | undefined): Promise<Answer> {
  if (!record || !isRepeat(intent, record)) throw new HttpError(409, 'This message has been sent already.');
  const { id } = intent.message;
  const { runId, status, start, end } = record;
  if (status === 'queued' || start === end) return chat.answerOf({ runId, events: [] });
  const turn = (await chat.turns({ limit: Infinity, untilMessage: id })).find((one) => messageIdOf(one.start) === id);
  if (!turn) throw chatChanged();
  return chat.answerOf(turn);
}

async function planOf(chat: Chat, intent: MessageIntent): Promise<Plan | { readonly repeats: Turn }> {
  const { action, message, targetId } = intent;
  const replaced = action === 'add' ? [] : await turnsFrom(chat, intent);
  const [target] = replaced;
  if (!target) {
    const files = await filesOf(chat, checkNotEmpty(message));
    return { runId: runIdOf(chat, message.id), message, files, replaced };
  }
  if (await repeatsTurn(chat, intent, target)) return { repeats: target };
  checkSeen(intent, replaced);

  const runId = targetId === message.id ? await replacingRunId(chat, intent, target) : runIdOf(chat, message.id);
  const before = messageOf(target, chat.policy);
  if (action === 'regenerate' && !target.isUnlogged) return { runId, replaced };
  // A message that never ran has no answer to replace, so regenerating it sends it again.
  const sent = action === 'regenerate' ? before! : checkNotEmpty(message);
  const files = await filesOf(chat, sent, before);
  const isUnchanged = action === 'infer' && before?.text === sent.text && (await hasFiles(chat, before, files));
  return isUnchanged && !target.isUnlogged ? { runId, replaced } : { runId, message: sent, files, replaced };
}

function checkNotEmpty(message: UserMessage): UserMessage {
  if (!message.text.trim() && !message.files.length) throw new HttpError(400, 'The message is empty.');
  return message;
}

/** The turn to edit or regenerate, and all after it. Gives none if the chat never had the message, which is then new. */
async function turnsFrom(chat: Chat, { action, targetId, lastMessageId }: MessageIntent): Promise<Turn[]> {
  const first = await chat.services.store.getRun(runIdOf(chat, targetId));
  const isKnown = (first && first.status !== 'reserved') || (action !== 'infer' && lastMessageId !== undefined);
  const turns = await chat.turns({ limit: isKnown ? Infinity : PAGE_TURNS, untilMessage: targetId });
  const place = turns.findIndex(({ start }) => messageIdOf(start) === targetId);
  if (place < 0 && isKnown) throw chatChanged();
  return place < 0 ? [] : turns.slice(place);
}

/** Whether this request made the turn as it is now. A regeneration counts as a repeat only while the first is under way. */
async function repeatsTurn(chat: Chat, intent: MessageIntent, turn: Turn): Promise<boolean> {
  const isRegeneration = intent.action === 'regenerate';
  if (isRegeneration && !isUnderWay(turn)) return false;
  return isRepeat(intent, await chat.services.store.getRun(isRegeneration ? turn.runId : turn.start.runId));
}

/** Refuses to drop turns that the page has not seen, such as those from another tab. */
function checkSeen({ targetId, lastMessageId }: MessageIntent, replaced: readonly Turn[]): void {
  const { start, runId } = replaced.at(-1)!;
  const seen = lastMessageId ?? targetId;
  // AG-UI has a message for each step of an answer, whose id begins with the run's.
  const isSeen = seen === messageIdOf(start) || seen === runId || seen.startsWith(`${runId}:`);
  if (!isSeen && lastMessageId === undefined)
    throw new HttpError(409, "This chat has later messages. To drop them, send the last one's id as lastMessageId.");
  if (!isSeen || replaced.some(({ isRewinding }) => isRewinding)) throw chatChanged();
}

/**
 * The run id of an edit or a regeneration. Without a `requestId` it is derived from the answer that is replaced, so of two
 * requests that race to replace one answer, only one starts a run.
 */
async function replacingRunId(chat: Chat, intent: MessageIntent, target: Turn): Promise<string> {
  if (intent.requestId) return requestRunId(chat, intent)!;
  for (let attempt = 0; ; attempt++) {
    const runId = runIdOf(chat, [target.runId, attempt]);
    const record = await chat.services.store.getRun(runId);
    // An attempt that was stopped in the queue has used up its id.
    if (!record || record.start !== record.end) return runId;
  }
}

function rewindOf({ message, replaced }: Plan): Rewind | undefined {
  const logged = replaced.filter(({ isUnlogged }) => !isUnlogged);
  const [turn] = logged;
  if (!turn) return undefined;
  const dropsOnly = logged.flatMap(runsOf);
  if (message) return { runId: turn.start.runId, dropsOnly };
  // Rewind to the turn's last run that made a call. That drops earlier regenerations too, so they do not pile up.
  const last =
    turn.events.findLast((event) => /^(tool_finished|call_set_aside|run_paused)$/.test(event.type)) ?? turn.start;
  return { runId: last.runId, keepCalls: true, dropsOnly };
}

function inputOf({ text }: UserMessage, note: unknown): Item[] {
  const said: Item[] = text ? [{ role: 'user', content: text }] : [];
  if (note === undefined || note === null || note === '') return said;
  return [{ role: 'user', content: say.pageNote(serialize(note)), note: 'page' }, ...said];
}

/**
 * The waiting calls that are this user's to decide, which a new message declines. They are stored with the message, since
 * the process that runs it cannot ask `canApprove`.
 */
async function declinedCalls({ services, logId, policy }: Chat): Promise<string[]> {
  const paused = await services.store.listRuns({ logId, status: ['paused'] });
  const own = paused.flatMap(({ approvals, questions = [] }) => [...approvals.filter(policy.canApprove), ...questions]);
  return own.filter(({ from }) => from !== 'app').map(({ callId }) => callId);
}

async function start(
  chat: Chat,
  intent: MessageIntent,
  plan: Plan,
  { context, metadata, limits, note }: Prepared,
  body: unknown,
): Promise<Answer> {
  const { runner, agent, options, user } = chat.caller;
  const { session, services } = chat;
  const { runId, message, files, replaced } = plan;
  const input = message ? inputOf(message, note) : [];
  const run = { runId, session, context, metadata, messageId: message?.id, files, rewind: rewindOf(plan) };
  const origin = { body, fingerprint: fingerprintOf(intent) };
  // Without a list, a message declines every call that is not the app's. That suits a user who may decide them all.
  const declines = user.canApprove === true ? undefined : () => declinedCalls(chat);
  const extras = { origin, declines, continuer: chat.continuer() };
  try {
    const request = { ...mergeOptions<Limits>({ tokenBudget: TOKEN_BUDGET }, options.limits, limits), ...run };
    const { handle, isNew } = await runner.accept(agent, input, request, extras);
    if (!isNew) return await replay(chat, intent, await services.store.getRun(runId));
    chat.keepAlive(handle);
  } catch (error) {
    if (error instanceof RunError && error.code === 'cancelled')
      return { id: runId, earlier: [failureOf(runId, 'cancelled')] };
    if (error instanceof LineFullError) throw new HttpError(429, 'Too many messages are waiting in this chat.');
    if (error instanceof GuardrailError) throw blocked();
    throw error instanceof RewindError ? chatChanged() : error;
  }
  if (replaced.length) await cleanUpReplaced(chat, plan);
  const [regenerated] = message ? [] : await chat.turns({ limit: 1 });
  return chat.answerOf(regenerated?.runId === runId ? regenerated : { runId, events: [] });
}

/** Removes what a rewind of the log does not reach: messages that never ran, and a title taken from the old text. */
async function cleanUpReplaced(chat: Chat, { runId, message, replaced }: Plan): Promise<void> {
  const { services, session, logId } = chat;
  const { store } = services;
  for (const turn of replaced) {
    const record = turn.isUnlogged && (await store.getRun(turn.runId));
    if (record && record.status === 'failed')
      await store.commit({ runs: [{ record: { ...record, request: undefined, title: undefined }, from: 'failed' }] });
  }
  if (!message || (await chat.turns({ limit: 2 }))[0]?.runId !== runId) return;
  const [old, edit] = await Promise.all([store.getRun(replaced[0]!.start.runId), store.getRun(runId)]);
  // The chat is in use, so it is among the user's newest.
  const listed = (await store.listSessions({ userId: session.userId, limit: 100 })).find(({ id }) => id === session.id);
  if (listed?.title && listed.title === old?.title) await store.renameLog(logId, edit?.title ?? '');
}
