import type { AgentDefinition } from '../../agent/definition';
import { ToolError } from '../../core/errors';
import type { RunErrorCode } from '../../core/events';
import { say } from '../../core/prompts';
import { hide, type Outcome, returned, Suspension, thrown } from '../../tool/outcome';
import { type ActiveAgent, memberOf } from '../active-agent';
import { guardInput } from '../guard';
import { RunError } from '../result';
import type { Run } from '../run';
import type { CallRecord, Thread } from '../../log/thread';

const MAX_DEPTH = 5;
/** Failures that are the delegate's own. Its parent hears of them and goes on. Any other ends the run. */
const OWN_FAILURES: readonly RunErrorCode[] = ['max_turns', 'invalid_output', 'refusal', 'truncated', 'guardrail'];

export type Drive = (run: Run, thread: Thread) => Promise<void>;

export interface Delegation {
  readonly call: CallRecord;
  readonly target: AgentDefinition;
  readonly input: string;
  /** The loop itself. */
  readonly drive: Drive;
  readonly hooked: (work: () => unknown) => unknown;
}

/** Starts or continues a delegate on its own thread. */
export function delegate(agent: ActiveAgent, delegation: Delegation): Promise<Outcome> {
  return conduct(agent.run, delegation.hooked, () => work(agent, delegation), delegation.target.name);
}

/**
 * Runs a call that is made of other calls inside the hooks. Whatever a hook makes of it, the work's own end decides
 * whether the run goes on.
 * @param agentName The delegate whose own failures its parent is to hear of.
 */
export async function conduct(
  run: Run,
  hooked: Delegation['hooked'],
  steps: () => Promise<unknown>,
  agentName?: string,
): Promise<Outcome> {
  let attempt: Promise<unknown> | undefined;
  // One thread has one driver, so a hook that asks twice gets the second turn after the first.
  const next = (): Promise<unknown> => (attempt = attempt ? attempt.then(steps, steps) : steps());
  let outcome = await Promise.resolve(run.cancellation.race((async () => hooked(next))())).then(returned, thrown);
  try {
    await attempt;
  } catch (error) {
    if (error instanceof Suspension) return { kind: 'waiting', on: 'delegate' };
    const own = agentName && error instanceof RunError && OWN_FAILURES.includes(error.code);
    if (!own && !(error instanceof ToolError)) throw error;
    if (own && outcome.kind === 'failed' && outcome.hidden)
      outcome = hide(error, 'exception', () => say.delegateFailed(agentName));
  }
  if (outcome.kind === 'failed') run.cancellation.throwIfAborted();
  return outcome;
}

async function work({ run, thread }: ActiveAgent, { call, target, input, drive }: Delegation): Promise<unknown> {
  run.cancellation.throwIfAborted();
  if (!call.child) {
    if (thread.depth >= MAX_DEPTH) throw new ToolError(say.tooDeep);
    await guardInput(run, [{ role: 'user', content: input }], target);
    await run.append(thread, { type: 'delegate_started', callId: call.callId, to: target.name, input });
  }
  await drive(run, call.child!);
  const { answer } = call.child!.progress;
  if (!answer) throw new Suspension(`${target.name} has paused. The call is made again when the run continues.`);
  const decoded = await memberOf(run, answer.agent).decodeAnswer(answer.text);
  return decoded.ok ? decoded.value : answer.text;
}
