import type { ApprovalRequest } from '../core/events';
import type { Awaitable } from '../core/types';
import type { CallRecord } from '../log/thread';
import type { StateChange } from '../log/journal-types';
import type { ActiveCall } from './active-call';
import type { RunContext, ToolContext } from './context';
import type { BoundTool, ToolDefinition } from './definition';
import type { Asked, Failed, Finished, Returned } from './outcome';

/** A call whose arguments are valid, before it runs. */
export interface GuardedCall {
  readonly callId: string;
  readonly toolName: string;
  /** Exactly what the method will get, under the schema's names. Frozen. */
  readonly arguments: Readonly<Record<string, unknown>>;
}

/** The app's guardrails and hooks. They apply to a call and to its nested calls. */
export interface Rules {
  /** Gives the reason why the call must not run. */
  readonly guard?: (call: GuardedCall, tool: ToolDefinition) => Promise<string | undefined>;
  readonly around?: (call: GuardedCall & { description: string }, ctx: ToolContext, next: () => unknown) => unknown;
}

/** What the method is about to get. See `Decoded`. */
export interface DecodedArguments {
  readonly args: unknown;
  readonly repaired?: string;
  readonly mayVary?: true;
}

/** A call that may run. */
export interface Admitted extends DecodedArguments {
  readonly kind: 'admitted';
  readonly tool: BoundTool;
}

/** The surroundings of a call: a run, a parent call, or just a context. */
export interface Host {
  readonly ctx: RunContext;
  readonly rules: Rules;
  /** The call whose method is making this one. */
  readonly parent?: ActiveCall;
  /** The caller cannot read artifacts, so an oversized result stays whole. */
  readonly whole?: boolean;

  find(toolName: string): Awaitable<BoundTool | undefined>;
  /** The names to suggest for one that is unknown. */
  callable?(): Promise<string[]>;
  /** The name of an agent that a tool may transfer to. Throws for any other. */
  handoffName(agent: unknown): string;
  /** Refuses a call whose arguments are valid, before any rule is asked. */
  refuse?(call: CallRecord, admitted: Admitted): Awaitable<Failed | undefined>;
  /** Asks a person at once. Without it, a call that needs approval waits. */
  approve?(request: ApprovalRequest): Awaitable<boolean | 'cannot ask'>;
  /** Which questions the caller can get answered: all, or only those for the user. Any other fails its call. */
  readonly takesQuestions?: boolean | 'user';
  /** Receives what the method passes to `ctx.progress`, as JSON. */
  progress?(data: unknown, call: CallRecord): void;
  /** The method runs only once this has resolved. */
  start?(call: CallRecord, tool: BoundTool, decoded: DecodedArguments): Awaitable<void>;
  /** Checks a result that is about to become the run's answer, and may replace or withhold it. */
  asAnswer?(outcome: Returned): Promise<Finished>;
  /** Saves the outcome and the change together, or neither. `active` is absent for a call that never ran. */
  commit(call: CallRecord, outcome: Finished | Asked, active?: ActiveCall, change?: StateChange): Awaitable<void>;
}
