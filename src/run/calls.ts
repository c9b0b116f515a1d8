import { type AgentDefinition, teamOf } from '../agent/definition';
import type { FailureCause } from '../core/events';
import { isThenable } from '../core/types';
import type { CallRecord } from '../log/thread';
import { normalizeArguments } from '../schema/parse';
import { serialize } from '../schema/serialize';
import type { Shape } from '../schema/shape';
import { declaredBy } from '../tool/toolbox';

type Arguments = Readonly<Record<string, unknown>>;

/** A call that a run made. */
export interface MadeCall {
  readonly callId: string;
  readonly toolName: string;
  /** What the method got, as a guardrail sees it. Arguments that were refused are as the model wrote them. */
  readonly arguments: Arguments;
  /** What the model read. Absent while the call waits. */
  readonly output: string | undefined;
  readonly failure: FailureCause | undefined;
}

/** For the calls that this process started, with their dates and bigints. The log has only their JSON. */
const keptArguments = new WeakMap<CallRecord, Arguments>();

/** Keeps arguments that decoding the call again would not reproduce, and gives their JSON for the log. */
export function keepArguments(call: CallRecord, shape: Shape, value: unknown): string | undefined {
  const args = shape.view(value).arguments;
  keptArguments.set(call, args);
  return jsonOf(args);
}

export function madeCall(entry: AgentDefinition, call: CallRecord): MadeCall {
  const { callId, toolName, result, failure } = call;
  const args = keptArguments.get(call) ?? loggedArguments(entry, call);
  return { callId, toolName, arguments: args, output: result?.content, failure };
}

function loggedArguments(entry: AgentDefinition, call: CallRecord): Arguments {
  const { written, repaired, decoded } = call;
  const again = decodeAgain(entry, call);
  if (again && (decoded === undefined || decoded === jsonOf(again))) return again;
  return JSON.parse(decoded ?? normalizeArguments(repaired ?? written)) as Arguments;
}

function decodeAgain(entry: AgentDefinition, { agent, toolName, written }: CallRecord): Arguments | undefined {
  const tools = teamOf(entry)
    .get(agent!)
    ?.toolsets.flatMap((toolset) => declaredBy(toolset) ?? []);
  const shape = tools?.find(({ name }) => name === toolName)?.shape;
  try {
    const decoded = shape?.decode(written);
    if (isThenable(decoded)) decoded.catch(() => {});
    else if (decoded?.ok) return shape!.view(decoded.value).arguments;
  } catch {
    // A rule that throws has failed the call already.
  }
  return undefined;
}

function jsonOf(args: Arguments): string | undefined {
  try {
    return serialize(args);
  } catch {
    return undefined; // A transform may make something that has no JSON, which must not fail the call.
  }
}
