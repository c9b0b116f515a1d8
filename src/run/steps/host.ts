import { agentOf } from '../../agent/definition';
import { ConfigError, ToolError } from '../../core/errors';
import { causeOf, type EventBody } from '../../core/events';
import { say } from '../../core/prompts';
import { nameOf } from '../../core/stamp';
import type { Awaitable, Class } from '../../core/types';
import type { CallRecord, Thread } from '../../log/thread';
import { closing, writesOf } from '../../log/ending';
import type { StateChange } from '../../log/journal-types';
import { LostLeaseError } from '../../log/lease';
import type { ActiveCall } from '../../tool/active-call';
import type { RunContext } from '../../tool/context';
import type { BoundTool, ToolDefinition } from '../../tool/definition';
import type { Admitted, DecodedArguments, Host, Rules } from '../../tool/host';
import { type Asked, type Failed, failed, type Finished, type Returned } from '../../tool/outcome';
import { isAttachment } from '../../tool/media';
import { LIMITS } from '../../scripts/protocol';
import type { ActiveAgent } from '../active-agent';
import { keepArguments } from '../calls';
import { guardCall, guardrailsOf } from '../guard';
import { around } from '../hooks';
import { checkAnswer } from './answer';
import { refusalOf } from './set-aside';

/** The `Host` for the calls of one model reply. */
export class RunHost implements Host {
  readonly ctx: RunContext;
  readonly rules: Rules;
  readonly takesQuestions = true;
  #blocked?: { readonly error: unknown };

  constructor(
    protected readonly agent: ActiveAgent,
    private readonly conductorOf?: (definition: ToolDefinition) => BoundTool['conduct'],
  ) {
    const { run, ctx, definition } = agent;
    const guardrails = guardrailsOf('tool', run.setup.entry, definition);
    this.ctx = ctx;
    this.rules = {
      guard: guardrails.length ? (call, tool) => guardCall(agent, guardrails, call, tool) : undefined,
      around: run.hooks.some((hook) => hook.aroundTool)
        ? (call, toolCtx, next) => around(run.hooks, 'aroundTool', call, toolCtx, next)
        : undefined,
    };
  }

  /** Set if an output guardrail blocked a result that was to be the answer. The run fails once the result is logged. */
  get blocked(): { readonly error: unknown } | undefined {
    return this.#blocked;
  }

  find(toolName: string): BoundTool | undefined {
    const { toolbox, catalog } = this.agent;
    catalog.checkUnlocked(toolName, this.ctx);
    const tool = toolbox.get(toolName);
    const definition = tool ? undefined : catalog.find(toolName);
    return definition ? { definition, target: undefined, conduct: this.conductorOf?.(definition) } : tool;
  }

  refuse(call: CallRecord, admitted: Admitted): Awaitable<Failed | undefined> {
    return refusalOf(this.agent, call, admitted);
  }

  callable(): Promise<string[]> {
    return this.agent.catalog.callable(this.ctx);
  }

  handoffName(to: unknown): string {
    const { definition } = this.agent;
    const targets = definition.handoffs.map(({ agent }) => agentOf(agent));
    const target = targets.find(({ type, name }) => type === to || name === to);
    if (target) return target.name;
    const name = typeof to === 'function' ? nameOf(to as Class) : to;
    throw new ConfigError(
      `${definition.name} cannot transfer to ${name}, which is not among its handoffs. Add it there, as { agent, hidden: true } if the model should not choose it.`,
    );
  }

  start(call: CallRecord, { definition }: BoundTool, { args, repaired, mayVary }: DecodedArguments): Awaitable<void> {
    const { callId, toolName, written, child } = call;
    const decoded = mayVary && keepArguments(call, definition.shape, args);
    const { run, thread } = this.agent;
    const readOnly = definition.behaviour.readOnly || definition.isBuiltIn || undefined;
    if (!child)
      return run.append(thread, {
        type: 'tool_started',
        callId,
        toolName,
        arguments: written,
        repaired,
        decoded,
        readOnly,
      });
  }

  progress(data: unknown, { callId, toolName }: CallRecord): void {
    const { run, thread } = this.agent;
    run.emit(run.journal.conversation.locate(thread, { type: 'tool_progress', callId, toolName, data }));
  }

  /** Runs the output guardrails before the result is logged. */
  async asAnswer(outcome: Returned): Promise<Finished> {
    try {
      const said = this.agent.definition.output?.answerFor(outcome.value) ?? outcome.output;
      const { text: final } = await checkAnswer(this.agent, said);
      const replaced = final !== said && { value: final, output: final };
      return { ...outcome, ...replaced, effects: { ...outcome.effects, final } };
    } catch (error) {
      this.#blocked = { error };
      return failed('withheld', say.withheld);
    }
  }

  commit(call: CallRecord, outcome: Finished | Asked, active?: ActiveCall, change?: StateChange): Awaitable<void> {
    const { run, thread } = this.agent;
    const { conversation } = run.journal;
    const { callId, toolName, child } = call;
    const hidden = outcome.kind === 'failed' ? outcome.hidden : undefined;
    const report = (): void => run.report(hidden!.error, { callId, toolName, reference: hidden!.reference });
    // If the lease was this run's, the write fails too. That is reported as the run's failure, unless it was erased.
    const isLostLease = hidden?.error instanceof LostLeaseError;
    if (hidden) run.emit(conversation.locate(thread, { type: 'tool_error', callId, toolName, ...hidden }));
    if (hidden && !isLostLease) report();
    const writing = run.write(() => {
      const told = child && outcome.kind === 'failed' ? withEarlierWork(outcome, child, active) : outcome;
      const result = conversation.locate(thread, this.resultEvent(call, told, active));
      return child ? [...closing(conversation, child, 'aborted'), result] : [result];
    }, change);
    return isLostLease ? Promise.resolve(writing).then(report) : writing;
  }

  private resultEvent(
    { callId, toolName, decision, approval }: CallRecord,
    outcome: Finished | Asked,
    active: ActiveCall | undefined,
  ): EventBody {
    const { run, thread } = this.agent;
    const written = active?.transaction?.written;
    const stateKeys = written && [...written.keys()];
    const { artifacts } = outcome;
    if (outcome.kind === 'waiting')
      return { type: 'question_asked', ...outcome.question, effects: outcome.effects, stateKeys, artifacts };
    const { overflow } = outcome;
    const output =
      decision?.edited && !thread.script
        ? `${say.edited(JSON.stringify(approval!.arguments))}\n${outcome.output}`
        : outcome.output;
    const reason = outcome.kind === 'failed' ? outcome.reason : undefined;
    const event: EventBody = {
      type: 'tool_finished',
      callId,
      toolName,
      output,
      failure: reason && causeOf(reason),
      reason,
      returns: outcome.kind === 'returned' ? formatOf(outcome.value) : undefined,
      ms: active && Date.now() - active.startedAt,
      artifacts,
      overflow,
      media: outcome.kind === 'returned' ? outcome.media : undefined,
      quoted: active?.quoted,
      stateKeys,
      stateValues: written && run.services.options.debug ? storedValues(written) : undefined,
    };
    if (outcome.kind === 'failed' || !outcome.effects) return event;
    const { transfer: taken } = thread.progress;
    const { transfer = taken, ...effects } = outcome.effects;
    if (taken === undefined || taken === transfer) return { ...event, ...outcome.effects };
    return { ...event, ...effects, output: `${output}\n${say.alreadyTransferred(taken)}` };
  }
}

/** A guardrail, a hook or a deploy can refuse a script or a delegate on resume. The model must hear what it had done. */
function withEarlierWork(outcome: Failed, child: Thread, active: ActiveCall | undefined): Failed {
  if (!child.script) return active ? outcome : { ...outcome, output: `${outcome.output}\n${say.delegateStopped}` };
  const writes = say.scriptWrites(writesOf(child));
  if (outcome.overflow || outcome.output.includes(writes)) return outcome;
  return { ...outcome, output: `${outcome.output}\n${say.scriptResumeRefused} ${writes}` };
}

export class TooMuchData extends Error {}

/** The `Host` for a script's calls. Their results are never shortened, and they cannot hand off or end the run. */
export class ScriptHost extends RunHost {
  readonly whole = true;

  override get blocked(): RunHost['blocked'] {
    return this.agent.thread.script!.characters > LIMITS.resultCharacters ? { error: new TooMuchData() } : undefined;
  }

  override find(toolName: string): BoundTool | undefined {
    this.agent.catalog.checkUnlocked(toolName, this.ctx);
    return this.agent.toolbox.get(toolName);
  }

  override async callable(): Promise<string[]> {
    return (await super.callable()).filter((name) => this.find(name));
  }

  override handoffName(): string {
    throw new ToolError(say.noHandoffInScript);
  }

  override async asAnswer(outcome: Returned): Promise<Finished> {
    return { ...outcome, effects: { scheduled: outcome.effects?.scheduled } };
  }
}

function formatOf(value: unknown): 'json' | 'text' | undefined {
  if (value === undefined) return undefined;
  return typeof value === 'string' || isAttachment(value) ? 'text' : 'json';
}

function storedValues(written: ReadonlyMap<string, string | undefined>): Record<string, string | null> {
  const stored = [...written].filter(([key]) => !key.startsWith('temp:'));
  return Object.fromEntries(stored.map(([key, text = null]) => [key, text]));
}
