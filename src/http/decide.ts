import { DecisionError } from '../core/errors';
import type { Approval, OpenQuestion } from '../core/events';
import type { Numbered } from '../log/rewind';
import { decisionEvents } from '../run/line/decisions';
import { FINAL_FAILURES } from '../run/line/decisions';
import { sideRunsOf } from '../run/line/find';
import type { Decisions } from '../run/options';
import { conversationOf } from '../run/outcome';
import { GuardrailError, RunError } from '../run/result';
import type { Chat } from './chat';
import { contextToResume } from './prepare';
import { blocked, Problem } from './problem';
import type { Reply } from './protocol';
import type { Answer } from './stream';
import { PAGE_TURNS } from './transcript';
import { eventsOf, type Turn } from './turns';

/* A browser's approvals and answers. Only a call's id is taken from it: what runs is the call in the log. */

const MAX_REASON = 2000;

type Pause = Extract<Numbered, { type: 'run_paused' }>;

export async function decide(chat: Chat, replies: readonly Reply[], body: unknown): Promise<Answer> {
  const { caller, services, policy } = chat;
  const { turn, runId: askedLast } = await findPause(chat, replies);
  const events = eventsOf(turn);
  const found = await services.store.getRun(askedLast);
  if (found?.agent !== policy.agent.name) throw notWaiting();
  // Calls that were set aside together have a side run each. All are decided, and the stream follows the last.
  const parent = found.parent && (await services.store.getRun(found.parent.runId));
  const open = (parent ? await sideRunsOf(services.store, parent) : [found]).filter((run) =>
    replies.some(({ callId }) => isAmong(waitingAt(run), callId)),
  );
  const record = open.at(-1) ?? found;
  const { runId } = record;
  const waiting = {
    approvals: open.flatMap(({ approvals }) => approvals),
    questions: open.flatMap(({ questions = [] }) => questions),
  };
  const pauses = events.filter((event) => event.type === 'run_paused').filter((event) => event.runId === runId);
  const approvals = pauses.flatMap((one) => one.approvals);
  const asked = replies.filter(({ callId }) => pauses.some((one) => isAmong(waitingAt(one), callId)));
  // `useChat` also sends the replies that it has sent before.
  const fresh = replies.filter(({ callId }) => isAmong(waitingAt(waiting), callId));
  const acted = fresh.length ? asked.filter((reply) => fresh.includes(reply)) : asked;
  const isApproval = ({ callId }: Reply): boolean =>
    isAmong(fresh.length ? waiting.approvals : approvals, callId) && !isAmong(waiting.questions, callId);

  if (fresh.length) {
    for (const reply of fresh) check(chat, reply, waiting);
    const context = await contextToResume(caller, record.origin?.chat?.body, body);
    await tryReadings(chat, fresh, isApproval, async (decisions) => {
      chat.keepAlive(
        await caller.runner.resumeStart(caller.agent, (record.parent ?? record).runId, { ...decisions, context }),
      );
    });
  } else {
    // A repeated request gets the same answer, provided that this user did decide, and decided the same.
    const own = events.flatMap((event) => ('by' in event && event.by === policy.userId ? event : []));
    if (!asked.every(({ callId }) => isAmong(own, callId))) throw notWaiting();
    const { run } = await conversationOf(services.store, record);
    const wasApproval = ({ approves }: Reply): boolean => approves !== undefined;
    await tryReadings(
      chat,
      asked,
      (reply) => isApproval(reply) && wasApproval(reply),
      (decisions) => decisionEvents(run, policy.agent, decisions),
    );
  }

  // The client has the answer at least as far as the first pause at which it could give all these replies.
  const seqs = acted.map(({ callId }) => pauses.find((one) => isAmong(waitingAt(one), callId))!.seq);
  const seq = Math.max(...seqs);
  const seen = events.filter((event) => event.runId !== runId || event.seq <= seq);
  return { id: turn.runId, seen, follow: (signal) => chat.follow(runId, signal, seq) };
}

function notWaiting(): Problem {
  return new Problem(409, 'Nothing in this chat waits for that decision or answer.');
}

function isAmong(calls: readonly { readonly callId: string }[], callId: string): boolean {
  return calls.some((call) => call.callId === callId);
}

function waitingAt({ approvals, questions = [] }: Pick<Pause, 'approvals' | 'questions'>): (Approval | OpenQuestion)[] {
  return [...approvals, ...questions];
}

/** The turn that asked for one of the replies, and the run or side run that last did. That is nearly always the last turn. */
async function findPause(chat: Chat, replies: readonly Reply[]): Promise<{ turn: Turn; runId: string }> {
  const callIds = new Set(replies.map(({ callId }) => callId));
  const hasAny = (waiting: Parameters<typeof waitingAt>[0]): boolean =>
    waitingAt(waiting).some(({ callId }) => callIds.has(callId));
  const asks = (event: Numbered): boolean => event.type === 'run_paused' && hasAny(event);
  const search = async (limit: number): Promise<Turn | undefined> =>
    (await chat.turns({ limit })).findLast((turn) => eventsOf(turn).some(asks));
  const isWaiting = async (): Promise<boolean> =>
    (await chat.services.store.listRuns({ logId: chat.logId, status: ['paused'], withSideRuns: true })).some(hasAny);
  const turn = (await search(1)) ?? (await search(PAGE_TURNS)) ?? ((await isWaiting()) && (await search(Infinity)));
  if (!turn) throw notWaiting();
  return { turn, runId: eventsOf(turn).findLast(asks)!.runId };
}

function check({ policy }: Chat, reply: Reply, waiting: Pick<Pause, 'approvals' | 'questions'>): void {
  const { callId, cancels, approves, reason = '', answers } = reply;
  if (reason.length > MAX_REASON) throw new Problem(413, `A reason can have at most ${MAX_REASON} characters.`);
  const call = waitingAt(waiting).find((one) => one.callId === callId)!;
  const isApproval = waiting.approvals.includes(call);
  if (isApproval ? !policy.canApprove(call) : call.from === 'app')
    throw new Problem(403, `The call of ${call.toolName} waits for someone else.`);
  if (cancels || (isApproval ? approves !== undefined : answers)) return;
  throw new Problem(422, `This call waits for ${isApproval ? 'approved: true or false' : 'an answer'}.`);
}

/** Calls `apply` with the replies as decisions, and again with the next reading of the answers if they do not fit. */
async function tryReadings(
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
      if (answered.every(({ answers = [] }) => answers.length <= reading + 1)) throw new Problem(422, error.message);
    }
  }
}
