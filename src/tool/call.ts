import { messageOf, StateError } from '../core/errors';
import { newId } from '../core/ids';
import { say } from '../core/prompts';
import { slice } from '../core/text';
import { isThenable } from '../core/types';
import type { CallRecord } from '../log/conversation';
import { nearest } from '../schema/nearest';
import { asApproved, needsApproval, requestFor } from './approval';
import { ActiveCall, ToolContext } from './context';
import type { BoundTool } from './definition';
import type { Host } from './host';
import { type Failed, failed, type Finished, hide, type Outcome, returned, thrown, type Waiting } from './outcome';

/* The one path of a call. Runs, `invoke`, the command line and MCP differ only in their host. */

const TIMEOUT_MS = 120_000;
export const MAX_RESULT_CHARS = 20_000;
/** Past this, `setTimeout` fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

interface Admitted {
  readonly kind: 'admitted';
  readonly tool: BoundTool;
  readonly args: unknown;
  readonly repaired?: string;
}
export type Admission = Admitted | Failed | Waiting;

/**
 * Takes a call through all of its stages. Rejects only if the host does, or if a run is aborted before the call starts.
 * @param admission What `admit` gave, for a caller that starts calls in order and then lets them overlap.
 */
export async function callTool(host: Host, call: CallRecord, admission?: Admission): Promise<Outcome> {
  admission ??= await admit(host, call);
  if (admission.kind === 'waiting') return admission;
  if (admission.kind === 'failed') return commit(host, call, admission);
  await host.start?.(call, admission.repaired);

  const active = new ActiveCall(host, call, admission.tool);
  let outcome = await execute(active, admission);
  if (outcome.kind === 'waiting') return outcome;
  if (outcome.kind === 'returned' && outcome.effects?.final !== undefined && host.asAnswer) {
    outcome = await host.asAnswer(outcome);
  }
  const { maxResultChars = MAX_RESULT_CHARS } = admission.tool.definition.behaviour;
  if (outcome.output.length > maxResultChars && !host.whole) outcome = await shorten(active, outcome, maxResultChars);
  return await commit(host, call, outcome, active);
}

/** Says whether a call may run. It is asked in full each time, since much can change between a pause and its resume. */
export async function admit(host: Host, call: CallRecord): Promise<Admission> {
  const { cancellation } = host.ctx.environment;
  let admission: Admission;
  try {
    admission = await cancellation.race(check(host, call));
  } catch (error) {
    cancellation.throwIfAborted();
    admission = thrown(error);
  }
  // A call that started before a crash may have done its work, whatever keeps it from running again.
  if (!call.started || call.child) return admission;
  const tool = admission.kind === 'admitted' ? admission.tool : undefined;
  const { readOnly, idempotent } = tool?.definition.behaviour ?? {};
  return readOnly || idempotent || tool?.conduct ? admission : failed('interrupted', say.interrupted);
}

async function check(host: Host, call: CallRecord): Promise<Admission> {
  const { ctx, rules } = host;
  const { callId, toolName, approval, decision } = call;
  if (decision?.approved === false) return failed('rejected', say.rejected(decision.reason));

  const finding = host.find(toolName);
  const tool = isThenable(finding) ? await finding : finding;
  const { enabled, needsApproval: mayAsk } = tool?.definition.behaviour ?? {};
  if (!tool || (enabled && !(await enabled(ctx)))) {
    return failed('unknown_tool', say.unknownTool(toolName, nearest(toolName, (await host.callable?.()) ?? [])));
  }

  const { definition } = tool;
  const decoding = approval ? asApproved(definition, call.written, approval) : definition.shape.decode(call.written);
  const decoded = isThenable(decoding) ? await decoding : decoding;
  if (!decoded) return failed('changed', say.changedSinceApproval);
  if (!decoded.ok) return failed('bad_arguments', say.badArguments(toolName, decoded.problems));
  const admitted: Admitted = { kind: 'admitted', tool, args: decoded.value, repaired: decoded.repaired };
  if (!rules.guard && !mayAsk) return admitted;

  const view = definition.shape.view(decoded.value);
  const reason = await rules.guard?.({ callId, toolName, arguments: view.arguments });
  if (reason !== undefined) return failed('blocked', say.blocked(reason));
  if (view.missed.length) return failed('bad_arguments', say.mustGive(toolName, view.missed));

  if (decision || call.started || !(await needsApproval(definition, view, ctx))) return admitted;
  const request = requestFor(callId, definition, view);
  if (!host.approve) return { kind: 'waiting', on: 'approval', request };
  return (await host.approve(request)) ? admitted : failed('rejected', say.rejected());
}

/** Runs the hooks and the method, against the timeout and the caller's abort. What does not return is undone. */
async function execute(active: ActiveCall, { tool, args }: Admitted): Promise<Outcome> {
  const { host, record, cancellation, caller } = active;
  const { definition, target, conduct } = tool;
  const { around } = host.rules;
  const { description, shape, behaviour } = definition;
  const { timeoutMs = TIMEOUT_MS } = behaviour;
  if (!record.child && (caller.aborted || host.parent?.transaction?.isDropped)) return failed('not_run', say.notRun);

  const hooked = (method: () => unknown): unknown => {
    if (!around) return method();
    const { callId, toolName } = record;
    const subject = { callId, toolName, description, arguments: shape.view(args).arguments };
    // A hook may try again, or answer in the tool's place. Neither keeps what the failed attempt did.
    const attempt = async (): Promise<unknown> => method();
    const next = (): Promise<unknown> => attempt().catch((error) => active.undo().then(() => Promise.reject(error)));
    return around(subject, new ToolContext(active, {}), next);
  };
  if (conduct) return active.withEffects(await conduct(record, args, hooked));

  let timer: NodeJS.Timeout | undefined;
  cancellation.follow(caller);
  try {
    let value = active.enclose(() => hooked(() => definition.run(target, args, new ToolContext(active, host.rules))));
    if (isThenable(value)) {
      if (timeoutMs <= LONGEST_TIMER_MS) timer = setTimeout(timeOut, timeoutMs, active, timeoutMs);
      value = await cancellation.race(value);
    }
    return active.withEffects(returned(value));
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

function timeOut({ cancellation, record }: ActiveCall, ms: number): void {
  cancellation.abort(new DOMException(`${record.toolName} did not answer within ${ms} ms.`, 'TimeoutError'));
}

/** Keeps an oversized output as an artifact, and leaves the model its start. */
async function shorten(active: ActiveCall, outcome: Finished, limit: number): Promise<Finished> {
  const { output } = outcome;
  const name = `${active.record.toolName}-result-${newId().slice(0, 8)}`;
  try {
    await active.host.ctx.environment.workspace.artifacts.save(name, output, 'text/plain');
  } catch (error) {
    return hide(error, 'unsendable', say.unsendable);
  }
  active.host.parent?.mayQuote(name);
  // The note counts towards the limit, unless the limit is so small that the note would be most of it.
  const room = Math.max(limit - say.overflow('', output.length, name).length - 10, limit >> 1);
  return { ...outcome, overflow: name, output: say.overflow(slice(output, 0, room), output.length, name) };
}

/** Saves the outcome with the call's state. If the state cannot be saved, that is the outcome. */
async function commit(host: Host, call: CallRecord, outcome: Finished, active?: ActiveCall): Promise<Finished> {
  try {
    await host.commit(call, outcome, active, active?.transaction?.close());
    return outcome;
  } catch (error) {
    await active?.drop();
    if (!(error instanceof StateError)) throw error;
    const output = `${say.unsaved(messageOf(error))}\n${say.itsResult(outcome.output)}`;
    const unsaved = { ...hide(error, 'unsaved', () => output), overflow: outcome.overflow };
    await host.commit(call, unsaved, active);
    return unsaved;
  }
}
