import { type AgentDefinition, teamOf } from '../../agent/definition';
import { DecisionError } from '../../core/errors';
import type { EventBody, RunErrorCode } from '../../core/events';
import type { Class } from '../../core/types';
import type { RunState } from '../../log/conversation';
import { waitingCalls } from '../../log/decide';
import type { RunRecord } from '../../log/run-record';
import type { Store } from '../../log/store';
import type { CallRecord, Thread } from '../../log/thread';
import { jsonSchemaShape } from '../../schema/foreign-shape';
import { isRecord } from '../../schema/parse';
import { serialize } from '../../schema/serialize';
import { describeProblem, type Shape } from '../../schema/shape';
import { isSame, requestFor } from '../../tool/approval';
import type { ToolDefinition } from '../../tool/definition';
import { type Supplier, Toolbox } from '../../tool/toolbox';
import type { Decisions } from '../options';
import { conversationOf } from '../outcome';

type Decided = Extract<EventBody, { type: 'approval_decided' }>;

/** A run that failed in one of these ways cannot be retried, since that would bypass a decision. */
export const FINAL_FAILURES: readonly (RunErrorCode | undefined)[] = [
  'cancelled',
  'guardrail',
  'refusal',
  'superseded',
];

/** For a process that builds no toolsets, and knows them by their classes. */
const UNBUILT: Supplier = { build: (type: Class) => Object.create(type.prototype as object) as object, list: () => [] };

/** The events for the decisions that are new. A repeated one is no error. Any that is wrong throws a `DecisionError`. */
export async function decisionEvents(
  state: RunState | undefined,
  entry: AgentDefinition | undefined,
  decisions: Decisions,
  { supplier = UNBUILT, now = Date.now() }: { readonly supplier?: Supplier; readonly now?: number } = {},
): Promise<EventBody[]> {
  checkDecisions(decisions);
  const { approve = [], reject = [], answers = {}, by, userId } = decisions;
  const toolOf = async ({ agent, toolName }: CallRecord): Promise<ToolDefinition | undefined> =>
    entry && (await new Toolbox(teamOf(entry).get(agent!)?.toolsets ?? [], supplier).find(toolName))?.definition;
  const events = new Map<string, EventBody>();
  const add = (call: CallRecord, event: EventBody, earlier: object | undefined): void => {
    const known = earlier ?? events.get(call.callId);
    const { from, expiresAt = Infinity } = call.question ?? call.approval!;
    if (call.decision?.expired || (!known && now >= expiresAt))
      throw new DecisionError('expired', `The deadline for the call ${call.callId} has passed.`);
    if (!known && from === 'app' && userId !== undefined)
      throw new DecisionError(
        'unknown',
        `The call ${call.callId} is the app's to decide. With userId, a decision is that user's.`,
      );
    // An answer that a guardrail replaced is not stored, so a repeat cannot be compared with it.
    const isRepeat = known && 'replaced' in known && event.type === 'question_answered';
    if (known && !isRepeat && !isSame(comparedParts(known), comparedParts(event))) {
      const was = 'approved' in known ? (known.approved ? 'approved' : 'rejected') : 'answered';
      throw new DecisionError('decided', `The call ${call.callId} was ${was} already.`);
    }
    if (!known && !call.result) events.set(call.callId, event);
  };

  const verdicts = [...approve.map((one) => verdictOf(one, true)), ...reject.map((one) => verdictOf(one, false))];
  for (const { arguments: changed, ...decision } of verdicts) {
    const call = state?.asked?.get(decision.callId);
    if (!call || (decision.approved && !call.approval)) throw unknownCall('approval', decision.callId);
    const isDismissal = call.question && !decision.approved && call.decision?.approved !== false;
    const isEdited = changed !== undefined && (call.decision?.edited || !isSame(changed, call.approval?.arguments));
    const edited = isEdited && decision.approved ? await edit(call, await toolOf(call), changed) : undefined;
    add(
      call,
      { type: 'approval_decided', ...decision, by: decision.by ?? by, edited },
      isDismissal ? call.answer : call.decision,
    );
  }
  for (const [callId, given] of Object.entries(answers)) {
    const call = state?.asked?.get(callId);
    if (!call?.question) throw unknownCall('answer', callId);
    const shape = (await toolOf(call))?.answer?.() ?? jsonSchemaShape(call.question.schema ?? {});
    const value: unknown = JSON.parse(serialize(await decoded(shape, given, `The answer to ${call.toolName}`)));
    const rejection = call.decision?.approved === false ? call.decision : undefined;
    add(call, { type: 'question_answered', callId, value, by }, call.answer ?? rejection);
  }
  return [...events.values()];
}

export function checkDecisions({ approve = [], reject = [], answers = {} }: Decisions): void {
  if (Array.isArray(approve) && Array.isArray(reject) && isRecord(answers)) return;
  throw new DecisionError('invalid', 'approve and reject must be lists of callIds, and answers an object by callId.');
}

/** Checks decisions against what the store has of a run, without its lease. Says whether any of them is new. */
export async function checkStillOpen(
  store: Store,
  entry: AgentDefinition | undefined,
  { record, decisions }: { readonly record: RunRecord; readonly decisions: Decisions },
): Promise<boolean> {
  const { run } = await conversationOf(store, record);
  checkDecisions(decisions);
  // A webhook can answer before the tool has returned its question. That answer is checked once the run has paused.
  const isEarly = (callId: string): boolean =>
    record.status === 'running' && !!run?.calls.some((call) => call.callId === callId && isAtWork(call));
  const answers = Object.entries(decisions.answers ?? {});
  const inTime = answers.filter(([callId]) => !isEarly(callId));
  const events = await decisionEvents(run, entry, { ...decisions, answers: Object.fromEntries(inTime) });
  if (record.parent && record.end !== undefined && namesUndecidedCall(run, decisions))
    throw new DecisionError('unknown', `The call ${record.parent.callId} was withdrawn, and does not wait any more.`);
  return events.length > 0 || inTime.length < answers.length;
}

function isAtWork({ started, question, result }: CallRecord): boolean {
  return started === true && !question && !result;
}

/** For a run that has ended: whether the caller approves or answers a call that never got a decision. */
export function namesUndecidedCall(run: RunState | undefined, { approve = [], answers = {} }: Decisions): boolean {
  const named = [...approve.map((one) => (typeof one === 'string' ? one : one.callId)), ...Object.keys(answers)];
  return named.some((callId) => !run?.asked?.get(callId)?.decision && !run?.asked?.get(callId)?.answer);
}

/** The events that expire the calls whose deadlines have passed, except those decided in `decided`. */
export function expiries(thread: Thread, now: number, decided: readonly EventBody[] = []): EventBody[] {
  return waitingCalls(thread)
    .filter(({ question, approval }) => now >= ((question ?? approval)!.expiresAt ?? Infinity))
    .filter(({ callId }) => !decided.some((event) => 'callId' in event && event.callId === callId))
    .map(({ callId }) => ({ type: 'approval_decided', callId, approved: false, expired: true }));
}

/** The parts that are compared to tell whether two decisions are the same. */
function comparedParts(decision: object): unknown[] {
  const { approved, value, edited } = decision as Partial<Decided> & { readonly value?: unknown };
  return [approved, value, edited?.approval.arguments];
}

function verdictOf(given: unknown, approved: boolean): Omit<Decided, 'type'> & { readonly arguments?: unknown } {
  const {
    callId,
    reason,
    by,
    arguments: changed,
    ...rest
  } = isRecord(given) ? given : ({ callId: given } as Record<string, unknown>);
  const isText = (value: unknown): value is string | undefined => value === undefined || typeof value === 'string';
  if (typeof callId === 'string' && isText(reason) && isText(by) && !Object.keys(rest).length) {
    return { callId, approved, reason, by, arguments: changed };
  }
  const form = approved
    ? 'approve must be a list of callIds, or of { callId, arguments, by }'
    : 'reject must be a list of callIds, or of { callId, reason, by }';
  throw new DecisionError('invalid', `${form} with no other field. For all: approvals.map(({ callId }) => callId).`);
}

/**
 * Checks an approver's edit. The approver was shown what the method gets, so the edit must reach the method unchanged.
 */
async function edit(call: CallRecord, tool: ToolDefinition | undefined, changed: unknown): Promise<Decided['edited']> {
  const { callId, toolName } = call;
  if (!isRecord(changed)) throw new DecisionError('invalid', `The arguments for ${toolName} must be an object.`);
  const written = serialize(changed);
  const sent = JSON.parse(written) as Record<string, unknown>;
  const shown = call.approval!.arguments;
  const unlike = !tool && Object.keys(shown).find((key) => typeof sent[key] !== typeof shown[key]);
  if (unlike)
    throw new DecisionError('invalid', `The edit of ${toolName} needs ${unlike}, of the type that was shown.`);
  if (!tool) return { written, approval: { ...call.approval!, arguments: sent, fingerprint: undefined } };
  const approval = requestFor(
    callId,
    tool,
    tool.shape.view(await decoded(tool.shape, sent, `The edit of ${toolName}`)),
  );
  if (agrees(sent, approval.arguments)) return { written, approval };
  throw new DecisionError(
    'invalid',
    `${toolName} transforms its arguments, so with this edit it would get ${JSON.stringify(approval.arguments)}. Reject the call, and give the change as the reason.`,
  );
}

/** Whether decoding left every value as it was written, apart from the format of a number or a date. */
function agrees(sent: unknown, arriving: unknown): boolean {
  if (sent === null || arriving === null || arriving === undefined) return sent === (arriving ?? null);
  if (typeof sent === 'object')
    return Object.entries(sent).every(([key, part]) => agrees(part, Reflect.get(Object(arriving), key)));
  if (String(sent) === String(arriving)) return true;
  return typeof sent === 'string' && /^\d{4}-/.test(sent) && new Date(sent).toJSON() === arriving;
}

async function decoded(shape: Shape, value: unknown, subject: string): Promise<unknown> {
  if (value === undefined)
    throw new DecisionError('invalid', `${subject} is undefined. Give a value, or reject the call.`);
  const result = await shape.decode(serialize(value));
  if (result.ok) return result.value;
  const problems = result.problems.map(describeProblem);
  throw new DecisionError('invalid', `${subject} does not fit. ${problems.join('; ')}`);
}

function unknownCall(kind: string, callId: string): DecisionError {
  return new DecisionError('unknown', `This run has asked for no ${kind} with the callId ${callId}.`);
}
