import { inspect } from 'node:util';
import { ConfigError, ToolError } from '../core/errors';
import { checkOptions } from '../core/options';
import { say } from '../core/prompts';
import type { ActiveCall } from './active-call';

const MAX_MESSAGE_CHARS = 10_000;

/** A later turn of this conversation. */
export interface ScheduleOptions {
  /** A time that has passed means as soon as possible. */
  readonly at: Date;
  /** What the agent is told then. */
  readonly message: string;
}

/** Adds a turn to what a call asks of its run, and gives the `runId` that the turn will have. */
export function schedule({ host, record, transaction, actions }: ActiveCall, options: ScheduleOptions): string {
  checkOptions('ctx.schedule', options, ['at', 'message']);
  const { environment } = host.ctx;
  const [at, message] = [options?.at?.getTime?.(), options?.message];
  if (environment.sessionId === undefined)
    throw new ConfigError('ctx.schedule adds a turn to a conversation, and this call has none. Run it with a session.');
  if (!transaction || transaction.isClosed || transaction.isDropped)
    throw new ConfigError("ctx.schedule is saved with a tool's result, so call it before the tool returns.");
  if (!Number.isFinite(at)) throw new ConfigError(`ctx.schedule needs at, a valid Date, not ${inspect(options?.at)}.`);
  if (typeof message !== 'string' || !message) throw new ConfigError('ctx.schedule needs a message.');
  if (message.length > MAX_MESSAGE_CHARS) throw new ToolError(say.reminderTooLong(MAX_MESSAGE_CHARS));
  let asked = actions.scheduled.length;
  for (let outer = host.parent; outer; outer = outer.host.parent) asked += outer.actions.scheduled.length;
  const refusal = environment.whyNoMoreTurns?.(asked);
  if (refusal) throw new ToolError(refusal);
  const runId = `${record.callId}:turn${actions.scheduled.length + 1}`;
  actions.addScheduled([{ runId, at, message }]);
  return runId;
}
