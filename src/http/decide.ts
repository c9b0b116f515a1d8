import { DecisionError } from '../core/errors';
import type { Approval, OpenQuestion } from '../core/events';
import type { Numbered } from '../log/rewind';
import type { RunRecord } from '../log/run-record';
import { decisionEvents, FINAL_FAILURES } from '../run/line/decisions';
import { sideRunsOf } from '../run/line/find';
import type { Decisions } from '../run/options';
import { conversationOf } from '../run/outcome';
import { GuardrailError, RunError } from '../run/result';
import type { Chat } from './chat';
import { contextToResume } from './prepare';
import { blocked, HttpError } from './errors';
import type { Reply } from './protocol';
import type { Answer } from './stream';
import { PAGE_TURNS } from './transcript';
import { eventsOf, type Turn } from './turns';

/* A browser's approvals and answers. Only a call's id is taken from it: what runs is the call in the log. */

const MAX_REASON = 2000;

type Waiting = Pick<Extract<Numbered, { type: 'run_paused' }>, 'approvals' | 'questions'>;

export async function decide(chat: Chat, replies: readonly Reply[], body: unknown): Promise<Answer> {
  const { caller, services, policy } = chat;
  const { turn, run: asker } = await findPause(chat, replies);
  const open = await runsWaitingFor(chat, asker, replies);
  // All of those runs get their decisions, and the stream follows the last.
  const record = open.at(-1) ?? asker;
  const { runId } = record;
  const events = eventsOf(turn);
  const pauses = events.filter((event) => event.type === 'run_paused').filter((event) => event.runId === runId);
  const pauseOf = ({ callId }: Reply): Numbered | undefined => pauses.find((one) => isAmong(callsOf(one), callId));

  // `useChat` also sends the replies that it has sent before.
  const waiting = mergeWaiting(open);
  const fresh = replies.filter(({ callId }) => isAmong(callsOf(waiting), callId));
  const shown = (fresh.length ? fresh : replies).filter(pauseOf);
  if (fresh.length) {
    for (const reply of fresh) checkMayReply(chat, reply, waiting);
    const context = await contextToResume(caller, record.origin?.chat?.body, body);
    const isApproval = ({ callId }: Reply): boolean => !isAmong(waiting.questions, callId);
    await applyReplies(chat, fresh, isApproval, async (decisions) => {
      const parentId = (record.parent ?? record).runId;
      chat.keepAlive(await caller.runner.resumeStart(caller.agent, parentId, { ...decisions, context }));
    });
  } else {
    // A repeated request gets the same answer, provided that it was this user who decided, and decided the same.
    const own = events.flatMap((event) => ('by' in event && event.by === policy.userId ? event : []));
    if (!shown.every(({ callId }) => isAmong(own, callId))) throw notWaiting();
    const { run } = await conversationOf(services.store, record);
    const { approvals } = mergeWaiting(pauses);
    const isApproval = ({ callId, approves }: Reply): boolean => approves !== undefined && isAmong(approvals, callId);
    await applyReplies(chat, shown, isApproval, (decisions) => decisionEvents(run, policy.agent, decisions));
  }

  const others = replies.filter((reply) => !fresh.includes(reply) && !pauseOf(reply));
  if (others.length) await decideOthers(chat, others, body);

  // To give these replies, the client must have seen the answer up to the pause that asked for the last of them.
  const seq = Math.max(...shown.map((reply) => pauseOf(reply)!.seq));
  const seen = events.filter((event) => event.runId !== runId || event.seq <= seq);
  return { id: turn.runId, seen, follow: (signal) => chat.follow(runId, signal, seq) };
}

/** Applies those replies that other answers of the chat wait for. The stream shows only one answer. */
async function decideOthers(chat: Chat, replies: readonly Reply[], body: unknown): Promise<void> {
  const waiting = callsOf(mergeWaiting(await pausedRuns(chat)));
  const fresh = replies.filter(({ callId }) => isAmong(waiting, callId));
  if (fresh.length) await decide(chat, fresh, body);
}

function pausedRuns({ services, logId }: Chat): Promise<RunRecord[]> {
  return services.store.listRuns({ logId, status: ['paused'], withSideRuns: true });
}

function notWaiting(): HttpError {
  return new HttpError(409, 'Nothing in this chat waits for that decision or answer.');
}

function isAmong(calls: readonly { readonly callId: string }[], callId: string): boolean {
  return calls.some((call) => call.callId === callId);
}

function callsOf({ approvals, questions = [] }: Waiting): (Approval | OpenQuestion)[] {
  return [...approvals, ...questions];
}

function mergeWaiting(all: readonly Waiting[]): Required<Waiting> {
  return { approvals: all.flatMap((one) => one.approvals), questions: all.flatMap((one) => one.questions ?? []) };
}

function asksForAny(waiting: Waiting, replies: readonly Reply[]): boolean {
  return callsOf(waiting).some(({ callId }) => isAmong(replies, callId));
}

/** The turn that asked for one of the replies, and its run or side run that asked last. It is nearly always the last turn. */
async function findPause(chat: Chat, replies: readonly Reply[]): Promise<{ turn: Turn; run: RunRecord }> {
  const { store } = chat.services;
  const asks = (event: Numbered): boolean => event.type === 'run_paused' && asksForAny(event, replies);
  const search = async (limit: number): Promise<Turn | undefined> =>
    (await chat.turns({ limit })).findLast((turn) => eventsOf(turn).some(asks));
  const isWaiting = async (): Promise<boolean> => (await pausedRuns(chat)).some((run) => asksForAny(run, replies));
  // The whole chat is read only if the call is known to be in it.
  const turn = (await search(1)) ?? (await search(PAGE_TURNS)) ?? ((await isWaiting()) && (await search(Infinity)));
  if (!turn) throw notWaiting();
  const run = await store.getRun(eventsOf(turn).findLast(asks)!.runId);
  if (run?.agent !== chat.policy.agent.name) throw notWaiting();
  return { turn, run };
}

/** The runs that still wait for one of the replies. There are several if calls were set aside, each in its own side run. */
async function runsWaitingFor({ services }: Chat, asker: RunRecord, replies: readonly Reply[]): Promise<RunRecord[]> {
  const parent = asker.parent && (await services.store.getRun(asker.parent.runId));
  return (parent ? await sideRunsOf(services.store, parent) : [asker]).filter((run) => asksForAny(run, replies));
}

function checkMayReply({ policy }: Chat, reply: Reply, waiting: Waiting): void {
  const { callId, cancels, approves, reason = '', answers } = reply;
  if (reason.length > MAX_REASON) throw new HttpError(413, `A reason can have at most ${MAX_REASON} characters.`);
  const call = callsOf(waiting).find((one) => one.callId === callId)!;
  const isApproval = waiting.approvals.includes(call);
  if (isApproval ? !policy.canApprove(call) : call.from === 'app')
    throw new HttpError(403, `The call of ${call.toolName} waits for someone else.`);
  if (cancels || (isApproval ? approves !== undefined : answers)) return;
  throw new HttpError(422, `This call waits for ${isApproval ? 'approved: true or false' : 'an answer'}.`);
}

/** Calls `apply` with the replies as decisions. If an answer does not fit its type, tries that answer's next reading. */
async function applyReplies(
  { session: { userId } }: Chat,
  replies: readonly Reply[],
  isApproval: (reply: Reply) => boolean,
  apply: (decisions: Decisions) => Promise<unknown>,
): Promise<void> {
  const rejected = replies.filter((reply) => reply.cancels || (isApproval(reply) && !reply.approves));
  const accepted = replies.filter((reply) => !rejected.includes(reply));
  const approve = accepted.filter(isApproval).map(({ callId }) => callId);
  const reject = rejected.map(({ callId, reason }) => ({ callId, reason }));
  const answered = accepted.filter((reply) => !isApproval(reply));
  for (let reading = 0; ; reading++) {
    const values = answered.map(({ callId, answers = [] }) => [callId, answers[Math.min(reading, answers.length - 1)]]);
    try {
      await apply({ userId, by: userId, approve, reject, answers: Object.fromEntries(values) as Decisions['answers'] });
      return;
    } catch (error) {
      if (error instanceof GuardrailError) throw blocked();
      if (error instanceof RunError && FINAL_FAILURES.includes(error.code)) throw notWaiting();
      if (!(error instanceof DecisionError)) throw error;
      if (error.code !== 'invalid') throw notWaiting();
      if (answered.every(({ answers = [] }) => answers.length <= reading + 1)) throw new HttpError(422, error.message);
    }
  }
}
