import { agentOf } from '../../agent/definition';
import { ConfigError } from '../../core/errors';
import type { EventBody } from '../../core/events';
import { say } from '../../core/prompts';
import { nameOf } from '../../core/stamp';
import type { Class } from '../../core/types';
import type { Change, Writer } from '../../state/cells';
import { Draft } from '../../state/transaction';
import { execute, isOversized, type Outcome, overflow, unsaved } from '../../tool/call';
import { Actions, ToolContext } from '../../tool/context';
import type { ToolDefinition } from '../../tool/definition';
import type { ActiveAgent } from '../active-agent';
import { type Admission, examineCall } from '../admission';
import { examine } from './answer';
import { isWaiting } from '../../log/decide';
import { delegate, type Drive } from './delegation';
import { around } from '../hooks';
import { Overlap } from './overlap';
import type { Run } from '../run';
import type { Call } from '../../log/conversation';

const MAX_CONCURRENT_CALLS = 16;

type Runnable = Extract<Admission, { kind: 'run' }>;
type Finished = Extract<EventBody, { type: 'tool_finished' }>;

/** Works through a reply's open calls in order, as far as the first that must wait. Neighbours that may, overlap. */
export async function callTools(agent: ActiveAgent, calls: readonly Call[], drive: Drive): Promise<void> {
  const { run } = agent;
  const limit = run.services.options.maxConcurrentCalls ?? MAX_CONCURRENT_CALLS;
  let running: Overlap | undefined;
  try {
    for (let index = 0; index < calls.length; index++) {
      const call = calls[index]!;
      const overlaps = calls.length > 1 && mayOverlap(agent, call);
      if (running) await running.shrinkTo(overlaps ? limit - 1 : 0);
      if (running?.halted || (index > 0 && run.setup.shouldYield?.())) return;
      run.cancellation.throwIfAborted();
      if (!running?.size) await run.workspace.refresh();

      const admission = isWaiting(call) ? undefined : await examineCall(agent, call);
      if (!admission || admission.kind === 'ask') {
        await running?.end();
        return await askForApprovals(agent, admission, calls.slice(index + 1));
      }
      const work =
        admission.kind === 'run' ? perform(agent, call, admission, drive) : refuse(agent, call, admission.outcome);
      if (overlaps) (running ??= new Overlap()).add(work, call);
      else await work;
      if (!overlaps && call.result === undefined) return;
    }
  } finally {
    await running?.end();
  }
}

function mayOverlap({ catalog }: ActiveAgent, { call }: Call): boolean {
  const { readOnly = false, concurrent = false } = catalog.find(call.name)?.definition.behaviour ?? {};
  return readOnly || concurrent;
}

/** Asks about the later calls too, so that a person can decide them all at once. */
async function askForApprovals(
  agent: ActiveAgent,
  first: Admission | undefined,
  later: readonly Call[],
): Promise<void> {
  const admissions = [first];
  for (const call of later) {
    const mayAsk = agent.catalog.find(call.call.name)?.definition.behaviour.needsApproval;
    if (mayAsk && !call.approval) admissions.push(await examineCall(agent, call));
  }
  await agent.run.append(agent.thread, ...admissions.flatMap((one) => (one?.kind === 'ask' ? one.request : [])));
}

async function refuse(agent: ActiveAgent, call: Call, outcome: Outcome): Promise<void> {
  const { run, thread } = agent;
  if (call.child) await run.write(run.journal.closing(call.child, 'aborted'));
  await run.append(thread, finished(agent, call, outcome));
}

async function perform(
  agent: ActiveAgent,
  call: Call,
  { entry, args, repaired }: Runnable,
  drive: Drive,
): Promise<void> {
  const { run, thread } = agent;
  const { callId, written } = call;
  const { definition, place, delegate: target } = entry;
  const toolName = definition.name;
  if (!call.child) await run.append(thread, { type: 'tool_started', callId, toolName, arguments: written, repaired });
  if (run.cancellation.aborted && !call.child) {
    return run.append(thread, finished(agent, call, { output: say.notRun, failure: 'tool' }));
  }

  const started = Date.now();
  const identity = { toolName, toolCallId: call.call.id, toolArguments: written, idempotencyKey: callId };
  const draft = target ? undefined : new Draft(run.workspace, definition.behaviour.readOnly);
  const ctx = new ToolContext(agent.ctx, identity, new Actions((to) => handoffName(agent, to)), draft);
  const hooked = run.hooks.length ? hooksAround(run, definition, args, ctx) : undefined;
  const outcome = target
    ? await delegate(agent, { call, target, input: (args as { input: string }).input, drive, around: hooked })
    : await execute({ definition, target: place && agent.targetAt(place) }, args, ctx, hooked);
  if (!outcome) return;

  const { transferTo, skipsSummarization } = ctx.actions;
  const asks = !outcome.failure && (transferTo !== undefined || skipsSummarization || ctx.found);
  const { effects, shown = outcome, blocked }: Partial<Effects> = asks ? await effectsOf(agent, ctx, outcome) : {};
  const final = isOversized(definition, shown) ? await overflow(definition, shown, ctx) : shown;
  const event = finished(agent, call, final, { ms: Date.now() - started, artifacts: ctx.saved, ...effects });
  await commit(agent, call, ctx, event);
  if (blocked) throw blocked.error;
}

function hooksAround(
  { hooks }: Run,
  tool: ToolDefinition,
  args: unknown,
  ctx: ToolContext,
): (next: () => unknown) => unknown {
  const { name: toolName, description } = tool;
  const call = { callId: ctx.idempotencyKey, toolName, description, arguments: tool.shape.view(args).arguments };
  return (next) => around(hooks, 'aroundTool', call, ctx, next);
}

interface Effects {
  readonly effects?: Partial<Finished>;
  readonly shown: Outcome;
  readonly blocked?: { readonly error: unknown };
}

/** What a tool that returned has asked for. A result that is to be the answer meets the guardrails before any log. */
async function effectsOf(agent: ActiveAgent, { actions, found }: ToolContext, outcome: Outcome): Promise<Effects> {
  const { transferTo, skipsSummarization } = actions;
  const taken = agent.thread.progress.transfer;
  const tooLate = transferTo !== undefined && taken !== undefined && taken !== transferTo;
  const shown = tooLate ? { ...outcome, output: `${outcome.output}\n${say.alreadyTransferred(taken)}` } : outcome;
  const effects = { transfer: tooLate ? undefined : transferTo, found };
  if (!skipsSummarization) return { effects, shown };

  const final = agent.definition.output?.answerFor(outcome.value) ?? outcome.output;
  try {
    await examine(agent, final);
    return { effects: { ...effects, final }, shown };
  } catch (error) {
    return { shown: { output: say.withheld, failure: 'result' }, blocked: { error } };
  }
}

/** Logs a result and saves its call's state, together. If the state cannot be saved, that is the result. */
async function commit(agent: ActiveAgent, call: Call, { draft }: ToolContext, event: Finished): Promise<void> {
  const { run, thread } = agent;
  if (draft?.status === 'open' && !draft.touched && !draft.updated && !run.fields.length) draft.settle();
  if (draft?.status !== 'open') return await run.append(thread, event);
  const writerFor =
    (changes: readonly Change[]): Writer =>
    (state, onSaved) => {
      const { updated = new Map<string, string | undefined>() } = draft;
      const stateKeys = [...new Set([...updated.keys(), ...changes.map(({ cell }) => cell.key)])];
      const texts = run.services.options.debug
        ? [...updated, ...state.map(({ key, value }) => [key, value] as const)]
        : undefined;
      const stateValues =
        texts &&
        Object.fromEntries(texts.filter(([key]) => !key.startsWith('temp:')).map(([key, text = null]) => [key, text]));
      const saved = stateKeys.length ? { ...event, stateKeys, stateValues } : event;
      return run.journal.write([run.journal.stamp(thread, saved)], state, onSaved);
    };
  try {
    await run.workspace.commit(draft, writerFor);
  } catch (error) {
    const outcome = unsaved(error);
    const output = `${outcome.output}\n${say.itsResult(event.output)}`;
    await run.append(thread, finished(agent, call, { ...outcome, output, overflow: event.overflow }, { ms: event.ms }));
  }
}

/** The event for an outcome. Tells the app of any error that the outcome hides from the model. */
function finished(
  { run, thread }: ActiveAgent,
  { callId, call }: Call,
  outcome: Outcome,
  more?: Partial<Finished>,
): Finished {
  const { output, failure, hidden, overflow } = outcome;
  const toolName = call.name;
  if (hidden) {
    run.emit(run.journal.stamp(thread, { type: 'tool_error', callId, toolName, ...hidden }));
    run.report(hidden.error, { callId, toolName, reference: hidden.reference });
  }
  return { type: 'tool_finished', callId, toolName, output, failure, overflow, ...more };
}

function handoffName({ definition }: ActiveAgent, to: Class | string): string {
  const targets = definition.handoffs.map(({ agent }) => agentOf(agent));
  const target = targets.find(({ type, name }) => type === to || name === to);
  if (target) return target.name;
  const name = typeof to === 'function' ? nameOf(to) : to;
  throw new ConfigError(
    `${definition.name} cannot transfer to ${name}, which is not among its handoffs. Add it there, as { agent, hidden: true } if the model should not choose it.`,
  );
}
