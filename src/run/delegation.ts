import type { AgentDefinition } from '../agent/definition';
import { ToolError } from '../core/errors';
import type { RunErrorCode } from '../core/events';
import { say } from '../core/prompts';
import { hide, type Outcome, returned, thrown } from '../tool/call';
import { type ActiveAgent, memberOf } from './active-agent';
import { guardInput } from './guard';
import { RunError } from './result';
import type { Run } from './run';
import type { Call, Thread } from './state';

const MAX_DEPTH = 5;
/** Failures that are the delegate's own. Its parent hears of them and goes on. Any other ends the run. */
const OWN_FAILURES: readonly RunErrorCode[] = ['max_turns', 'invalid_output', 'refusal', 'truncated', 'guardrail'];

export type Drive = (run: Run, thread: Thread) => Promise<void>;

export interface Delegation {
  readonly call: Call;
  readonly target: AgentDefinition;
  readonly input: string;
  /** The loop itself. */
  readonly drive: Drive;
  readonly around?: (next: () => unknown) => unknown;
}

/** Starts or continues a delegate on its own thread. Gives `undefined` if it stopped short, to be entered again. */
export async function delegate(agent: ActiveAgent, delegation: Delegation): Promise<Outcome | undefined> {
  const { run } = agent;
  const { call, target, around = (next) => next() } = delegation;
  let failure: { readonly error: unknown } | undefined;
  const next = (): Promise<unknown> =>
    work(agent, delegation).catch((error: unknown) => {
      failure = { error };
      throw error;
    });
  try {
    const value = await around(next);
    if (!failure) return call.child && !call.child.progress.answer ? undefined : returned(value);
  } catch (error) {
    if (!failure || error instanceof ToolError) return thrown(error);
  }
  const { error } = failure;
  if (!(error instanceof RunError && OWN_FAILURES.includes(error.code))) throw error;
  if (call.child) await run.write(run.journal.closing(call.child, error.code));
  return hide(error, 'tool', () => say.delegateFailed(target.name));
}

async function work({ run, thread }: ActiveAgent, { call, target, input, drive }: Delegation): Promise<unknown> {
  if (!call.child) {
    if (thread.depth >= MAX_DEPTH) throw new ToolError(say.tooDeep);
    await guardInput(run, [{ role: 'user', content: input }], target);
    await run.append(thread, { type: 'delegate_started', callId: call.callId, to: target.name, input });
  }
  await drive(run, call.child!);
  const { answer } = call.child!.progress;
  const decoded = answer && (await memberOf(run, answer.agent).output?.decode(answer.text));
  return decoded?.ok ? decoded.value : answer?.text;
}
