import type { AgentDefinition } from '../../agent/definition';
import { ToolError } from '../../core/errors';
import type { RunErrorCode } from '../../core/events';
import { textOf } from '../../core/items';
import { say } from '../../core/prompts';
import { hide, type Outcome, PAUSED } from '../../tool/outcome';
import { type ActiveAgent, memberOf } from '../active-agent';
import { guardInput } from '../guard';
import { RunError } from '../result';
import type { Run } from '../run';
import type { CallRecord, Thread } from '../../log/thread';
import { failedWith, type Hooked, type Progress, runNested } from './nested';

const MAX_DEPTH = 5;
/** These fail only the delegate's call, and its parent continues. Any other failure ends the run. */
const OWN_FAILURES: readonly RunErrorCode[] = ['max_turns', 'invalid_output', 'refusal', 'truncated', 'guardrail'];

export type Drive = (run: Run, thread: Thread) => Promise<void>;

export interface Delegation {
  readonly call: CallRecord;
  readonly target: AgentDefinition;
  readonly input: string;
  /** The run loop, passed in to avoid an import cycle. */
  readonly drive: Drive;
  readonly hooked: Hooked;
}

/** Starts or continues a delegate on its own thread. */
export function delegate(agent: ActiveAgent, delegation: Delegation): Promise<Outcome> {
  return runNested(agent.run, delegation.hooked, () =>
    advance(agent, delegation).catch((error: unknown) => {
      if (error instanceof ToolError) return failedWith(error);
      if (!(error instanceof RunError && OWN_FAILURES.includes(error.code))) throw error;
      return failedWith(
        error,
        hide(error, 'exception', () => say.delegateFailed(delegation.target.name)),
      );
    }),
  );
}

async function advance({ run, thread }: ActiveAgent, { call, target, input, drive }: Delegation): Promise<Progress> {
  run.cancellation.throwIfAborted();
  if (!call.child) {
    if (thread.depth >= MAX_DEPTH) throw new ToolError(say.tooDeep);
    const [task] = await guardInput(run, [{ role: 'user', content: input }], target);
    await run.append(thread, { type: 'delegate_started', callId: call.callId, to: target.name, input: textOf(task!) });
  }
  await drive(run, call.child!);
  const { answer } = call.child!.progress;
  if (!answer) return PAUSED;
  const decoded = await memberOf(run, answer.agent).decodeAnswer(answer.text);
  const value = decoded.ok ? decoded.value : answer.text;
  // A reply that is only a picture has no text, and the parent would take that for a failure.
  const files = call.child!.items.flatMap((item) => (item.role === 'assistant' && item.media) || []);
  if (typeof value !== 'string' || files.length === 0) return { kind: 'finished', value };
  return { kind: 'finished', value: [value, ...files.map(({ name }) => say.generatedFile(name))].join('\n').trim() };
}
