import { messageOf, StateError, ToolhandError } from '../core/errors';
import type { WaitTerms } from '../core/events';
import { say } from '../core/prompts';
import { isThenable } from '../core/types';
import { LONGEST_TIMER_MS } from '../core/timers';
import type { CallRecord } from '../log/thread';
import { nearest } from '../schema/nearest';
import { approvalTerms, asApproved, requestFor, stillHolds, termsOfEdit } from './approval';
import { ActiveCall } from './active-call';
import { ToolContext } from './context';
import type { Admitted, Host } from './host';
import {
  type Asked,
  type Failed,
  failed,
  type Finished,
  hide,
  type Outcome,
  returned,
  thrown,
  type Waiting,
} from './outcome';
import { isQuestion } from './question';
import { answered, asked, shorten, withKeptUpdates, withMedia } from './result';

/* Every tool call goes through this file. Runs, `invoke`, the command line and MCP differ only in their `Host`. */

const TIMEOUT_MS = 120_000;
export const MAX_RESULT_CHARS = 20_000;

export type Admission = Admitted | Failed | Waiting;

/**
 * Takes a call through all of its stages. Rejects only if the host does, or if a run is aborted before the call starts.
 * @param admission What `admit` gave, for a caller that starts calls in order and then lets them overlap.
 */
export async function callTool(host: Host, call: CallRecord, admission?: Admission): Promise<Outcome> {
  admission ??= await admit(host, call);
  if (admission.kind === 'waiting') return admission;
  if (admission.kind === 'failed') return commit(host, call, admission);
  const { tool } = admission;
  const starting = call.answer ? undefined : host.start?.(call, tool, admission);
  if (starting) await starting;

  const active = new ActiveCall(host, call, tool);
  let outcome = await execute(active, admission);
  if (outcome.kind === 'waiting') return outcome.on === 'question' ? commit(host, call, outcome, active) : outcome;
  if (outcome.kind === 'returned' && (outcome.attachments || active.media)) outcome = await withMedia(active, outcome);
  if (outcome.kind === 'returned' && outcome.effects?.final !== undefined && host.asAnswer) {
    outcome = await host.asAnswer(outcome);
  }
  const { maxResultChars = MAX_RESULT_CHARS } = tool.definition.behaviour;
  if (outcome.output.length > maxResultChars && !host.whole) outcome = await shorten(active, outcome, maxResultChars);
  return await commit(host, call, outcome, active);
}

/** Checks whether a call may run. All checks are repeated on resume, since much can change during a pause. */
export async function admit(host: Host, call: CallRecord): Promise<Admission> {
  const { cancellation } = host.ctx.environment;
  let admission: Admission;
  try {
    admission = await cancellation.race(check(host, call));
  } catch (error) {
    cancellation.throwIfAborted();
    admission = thrown(error);
  }
  // A call that started before a crash may have had its effect, so it runs again only if that is safe.
  if (!call.started || call.child || call.question) return admission;
  const tool = admission.kind === 'admitted' ? admission.tool : undefined;
  const { readOnly, idempotent } = tool?.definition.behaviour ?? {};
  return readOnly || idempotent || tool?.conduct ? admission : failed('interrupted', say.interrupted);
}

async function check(host: Host, call: CallRecord): Promise<Admission> {
  const { ctx, rules } = host;
  const { callId, toolName, approval, decision } = call;
  if (decision?.expired) return failed('expired', say.expired);
  if (decision?.approved === false)
    return failed('rejected', (call.question ? say.dismissed : say.rejected)(decision.reason));

  const finding = host.find(toolName);
  const tool = isThenable(finding) ? await finding : finding;
  if (tool && call.answer) return { kind: 'admitted', tool, args: undefined };
  const { enabled, needsApproval: mayAsk } = tool?.definition.behaviour ?? {};
  if (!tool || (enabled && !(await enabled(ctx)))) {
    return failed('unknown_tool', say.unknownTool(toolName, nearest(toolName, (await host.callable?.()) ?? [])));
  }

  const { definition } = tool;
  const decoding = approval ? asApproved(definition, call.written, approval) : definition.shape.decode(call.written);
  const decoded = isThenable(decoding) ? await decoding : decoding;
  if (!decoded) return failed('changed', say.changedSinceApproval);
  if (!decoded.ok) return failed('bad_arguments', say.badArguments(toolName, decoded.problems));
  const admitted: Admitted = {
    kind: 'admitted',
    tool,
    args: decoded.value,
    repaired: decoded.repaired,
    mayVary: decoded.mayVary,
  };
  const refusing = host.refuse?.(call, admitted);
  const refusal = isThenable(refusing) ? await refusing : refusing;
  if (refusal) return refusal;

  if (rules.guard) {
    const view = definition.shape.view(decoded.value);
    // A guardrail knows the tool by its present name, also for a call that was made under an earlier one.
    const reason = await rules.guard({ callId, toolName: definition.name, arguments: view.arguments }, definition);
    if (reason !== undefined) return failed('blocked', say.blocked(reason));
    if (view.missed.length) return failed('bad_arguments', say.mustGive(toolName, view.missed));
  }
  return mayAsk && !call.started ? checkApproval(host, call, admitted) : admitted;
}

/** Asks the approval rule, both before a person decides and again before the call runs. */
async function checkApproval(host: Host, call: CallRecord, admitted: Admitted): Promise<Admission> {
  const { tool, args } = admitted;
  const ctx = ruleContext(host, call);
  const runIfUnchanged = async (shown: WaitTerms | undefined): Promise<Admission> =>
    shown && stillHolds(shown, await approvalTerms(tool, args, ctx)) ? admitted : failed('changed', say.lapsed);
  if (call.unedited) return runIfUnchanged(call.pinned ?? (await termsOfEdit(tool, call, ctx)));
  if (call.decision) return runIfUnchanged(call.approval);

  const terms = await approvalTerms(tool, args, ctx);
  if (!terms) return admitted;
  if (terms.unseen) return failed('bad_arguments', say.mustGive(call.toolName, terms.unseen));
  const request = { ...requestFor(call.callId, tool.definition, tool.definition.shape.view(args)), ...terms };
  if (!host.approve) return { kind: 'waiting', on: 'approval', request };
  const verdict = await host.approve(request);
  if (verdict === 'cannot ask') return failed('needs_approval', say.needsApproval(call.toolName));
  if (!verdict) return failed('rejected', say.rejected());
  return Date.now() > (terms.expiresAt ?? Infinity) ? failed('expired', say.expired) : runIfUnchanged(terms);
}

/** The context for an approval rule. A tool that the rule invokes with it skips guardrails and hooks. */
export function ruleContext(host: Host, call: CallRecord): ToolContext {
  return new ToolContext(new ActiveCall(host, call), {});
}

/** Runs the hooks and the method, until the timeout or an abort. A call that fails is rolled back. */
async function execute(active: ActiveCall, { tool, args }: Admitted): Promise<Outcome> {
  const { host, record, cancellation, caller } = active;
  const { definition, target, conduct } = tool;
  const { around } = host.rules;
  const { description, shape, behaviour } = definition;
  const { timeoutMs = TIMEOUT_MS } = behaviour;
  if (!record.child && !record.answer && (caller.aborted || host.parent?.transaction?.isDropped))
    return failed('not_run', say.notRun);

  const hooked = (method: () => unknown): unknown => {
    if (!around) return method();
    const { callId, question } = record;
    const shown = question?.arguments ?? shape.view(args).arguments;
    const subject = { callId, toolName: definition.name, description, arguments: shown };
    return around(subject, new ToolContext(active, {}), () => attempt(active, method));
  };
  if (conduct) return active.withEffects(await conduct(record, args, hooked));

  let timer: NodeJS.Timeout | undefined;
  cancellation.follow(caller);
  try {
    const method = (): unknown =>
      record.answer ? record.answer.value : definition.run(target, args, new ToolContext(active, host.rules));
    let value = active.inTransaction(() => hooked(method));
    if (isThenable(value)) {
      if (timeoutMs <= LONGEST_TIMER_MS) timer = setTimeout(timeOut, timeoutMs, active, timeoutMs);
      // A hook cannot replace a question with a result or an error.
      value = await cancellation.race(
        around
          ? value.then(
              (given) => active.question ?? given,
              (error) => active.question ?? Promise.reject(error),
            )
          : value,
      );
    }
    if (!isQuestion(value)) return record.answer ? answered(record, value) : active.withEffects(returned(value));
    if (host.takesQuestions === true || (host.takesQuestions && value.from !== 'app'))
      return active.withEffects(asked(record, definition, args, value));
    await active.drop();
    return failed('needs_answer', say.needsAnswer(record.toolName));
  } catch (error) {
    clearTimeout(timer);
    const { aborted, reason } = cancellation;
    await active.drop();
    if (!aborted) return thrown(error);
    if (caller.reason === reason) return failed('interrupted', say.interrupted);
    return hide(reason, 'timeout', () => say.timedOut(timeoutMs));
  } finally {
    clearTimeout(timer);
    cancellation.unfollow();
  }
}

/**
 * Runs the method once for a hook. A failed attempt is rolled back, since the hook may retry or return its own result.
 */
async function attempt(active: ActiveCall, method: () => unknown): Promise<unknown> {
  let value: unknown;
  try {
    value = active.question ?? (await method());
  } catch (error) {
    await active.undo();
    throw error;
  }
  if (!isQuestion(value)) return value;
  active.ask(value);
  // Only the hook sees this error. It stops the hook from treating the question as a result.
  throw new ToolhandError('The tool has asked a question. The hook runs again with the answer.');
}

function timeOut({ cancellation, record }: ActiveCall, ms: number): void {
  cancellation.abort(new DOMException(`${record.toolName} did not answer within ${ms} ms.`, 'TimeoutError'));
}

/** Saves the outcome together with the call's state. If the state cannot be saved, the call fails as `unsaved`. */
async function commit(host: Host, call: CallRecord, outcome: Finished | Asked, active?: ActiveCall): Promise<Outcome> {
  if (outcome.kind === 'failed') outcome = withKeptUpdates(outcome, active);
  try {
    const saving = host.commit(call, outcome, active, active?.transaction?.close());
    if (saving) await saving;
    return outcome;
  } catch (error) {
    await active?.drop();
    if (!(error instanceof StateError)) throw error;
    const { output, overflow } = outcome.kind === 'waiting' ? {} : outcome;
    const text = [say.unsaved(messageOf(error)), output === undefined ? [] : say.itsResult(output)].flat().join('\n');
    const unsaved = withKeptUpdates({ ...hide(error, 'unsaved', () => text), overflow }, active);
    await host.commit(call, unsaved, active);
    return unsaved;
  }
}
