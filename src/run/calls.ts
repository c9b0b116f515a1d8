import { type AgentDefinition, teamOf } from '../agent/definition';
import type { FailureCause } from '../core/events';
import { isThenable } from '../core/types';
import type { CallRecord } from '../log/thread';
import { normalizeArguments } from '../schema/parse';
import { namesOf } from '../tool/definition';
import { declaredBy } from '../tool/toolbox';

/** A call that a run made. */
export interface MadeCall {
  readonly callId: string;
  readonly toolName: string;
  /** Decoded, as a guardrail sees them. Arguments that do not decode at once are as the model wrote them. */
  readonly arguments: Readonly<Record<string, unknown>>;
  /** What the model read. Absent while the call waits. */
  readonly output: string | undefined;
  readonly failure: FailureCause | undefined;
}

export function madeCall(
  entry: AgentDefinition,
  { callId, toolName, written, agent, result, failure }: CallRecord,
): MadeCall {
  const tools = teamOf(entry)
    .get(agent!)
    ?.toolsets.flatMap((toolset) => declaredBy(toolset) ?? []);
  const shape = tools?.find((tool) => namesOf(tool).includes(toolName))?.shape;
  let args: MadeCall['arguments'] | undefined;
  try {
    const decoded = shape?.decode(written);
    if (isThenable(decoded)) decoded.catch(() => {});
    else if (decoded?.ok) args = shape!.view(decoded.value).arguments;
  } catch {
    // A rule that throws has failed the call already.
  }
  args ??= JSON.parse(normalizeArguments(written)) as MadeCall['arguments'];
  return { callId, toolName, arguments: args, output: result?.content, failure };
}
