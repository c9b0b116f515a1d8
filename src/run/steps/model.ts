import type { EventBody } from '../../core/events';
import { addUsage, type AssistantItem, NO_USAGE, type ToolCall } from '../../core/items';
import { newId } from '../../core/ids';
import { say } from '../../core/prompts';
import type { ModelReply, ModelRequest, ModelSettings, ToolSpec } from '../../model/model';
import { normalizeArguments } from '../../schema/parse';
import { isToolName, toToolName } from '../../tool/definition';
import type { ActiveAgent } from '../active-agent';
import { conclusion, examine } from './answer';
import { compact, historyLimit } from './history';
import { guardOutput, guardrailsOf } from '../guard';
import { isTooLong, send } from './request';
import { RefusalError, RunError } from '../result';

const NO_SETTINGS: ModelSettings = {};

/** Asks the model, and logs its reply together with what follows from it at once. */
export async function callModel(agent: ActiveAgent): Promise<void> {
  const { run, thread, definition } = agent;
  const { maxTurns } = run.state!.start;
  if (maxTurns && thread.progress.turns >= maxTurns) {
    throw new RunError(
      'max_turns',
      `${thread.agent} had no answer after ${maxTurns} turns. Raise maxTurns if it needs more.`,
    );
  }
  if (thread.bytes > historyLimit(agent)) await compact(agent, historyLimit(agent));

  // Text that a guardrail might block is held back until it has passed.
  const guarded = guardrailsOf('output', run.setup.entry, definition).length > 0;
  let streamed = false;
  const onText = (delta: string): void => {
    streamed = true;
    if (!run.cancellation.aborted) run.emit(run.journal.stamp(thread, { type: 'text_delta', delta }));
  };
  const started = Date.now();
  const reply = await ask(agent, run.setup.listener && !guarded ? onText : undefined);
  const { event, parsed } = record(agent, reply, Date.now() - started);

  let consequences: EventBody[];
  try {
    consequences = await consequencesOf(agent, reply, event);
  } catch (error) {
    // The reply is dropped, but it was paid for.
    run.state!.usage = addUsage(run.usage, event.usage);
    throw error;
  }
  if (run.setup.listener && reply.text && !streamed && !(guarded && thread.depth)) onText(reply.text);
  await run.append(thread, event, ...consequences);
  let index = 0;
  for (const call of thread.calls.values()) call.parsed = parsed[index++];
}

async function ask(agent: ActiveAgent, onText: ModelRequest['onText']): Promise<ModelReply> {
  const { run, thread, ctx, definition, model } = agent;
  const { cancellation } = run;
  const instructions = await cancellation.race(agent.instance.instructions(ctx));
  const tools = await cancellation.race(agent.catalog.offer(thread, ctx));
  for (;;) {
    if (run.services.options.debug) {
      await run.append(thread, {
        type: 'model_requested',
        model: model.name,
        instructions,
        tools: tools.map(({ name }) => name),
      });
    }
    try {
      return await send(agent, model, {
        instructions,
        items: thread.items.slice(),
        tools,
        hostedTools: definition.hostedTools,
        output: definition.output?.request,
        settings: settingsOf(agent, tools),
        onText,
      });
    } catch (error) {
      const { bytes } = thread;
      if (!isTooLong(error) || !(await compact(agent, bytes)) || thread.bytes >= bytes) throw error;
    }
  }
}

/** A forced choice holds until the agent has made a call, and only while there is a tool to meet it. */
function settingsOf({ definition, thread }: ActiveAgent, tools: readonly ToolSpec[]): ModelSettings {
  const settings = definition.options.modelSettings ?? NO_SETTINGS;
  const { toolChoice = 'auto' } = settings;
  if (toolChoice === 'auto' || toolChoice === 'none') return settings;
  const possible =
    toolChoice === 'required'
      ? tools.length + definition.hostedTools.length
      : tools.some(({ name }) => name === toolChoice.name);
  return possible && !thread.progress.callers.includes(thread.agent) ? settings : { ...settings, toolChoice: 'auto' };
}

type Replied = Extract<EventBody, { type: 'model_replied' }>;

/** Makes a reply fit for a history: ids that are unique in it, and arguments that any provider will take back. */
function record({ run, thread }: ActiveAgent, reply: ModelReply, ms: number): { event: Replied; parsed: unknown[] } {
  const { start, callCount } = run.state!;
  const stem = thread.delegateCallId ?? start.key;
  const ids = new Set<string>();
  const parsed: unknown[] = [];
  let unparsed: Record<number, string> | undefined;
  const calls = reply.calls.map((call, index): ToolCall => {
    const usable = call.id && !ids.has(call.id) && !thread.wireIds.has(call.id);
    const id = usable ? call.id : `call_${newId().replaceAll('-', '')}`;
    const normal = normalizeArguments(call.arguments);
    if (normal.text === call.arguments) parsed[index] = normal.parsed;
    else (unparsed ??= {})[index] = call.arguments;
    ids.add(id);
    return { id, name: replayable(call.name), arguments: normal.text };
  });
  const item: AssistantItem = {
    role: 'assistant',
    content: reply.text,
    ...(calls.length > 0 && { calls }),
    ...(reply.echo && { echo: reply.echo }),
  };
  // Delegates can overlap, so the count alone would not be unique between threads.
  const callIds = calls.map((_, index) => `${stem}.${callCount + index + 1}`);
  const { hostedCalls, citations } = reply;
  const usage = addUsage(NO_USAGE, reply.usage);
  return { event: { type: 'model_replied', item, callIds, unparsed, usage, ms, hostedCalls, citations }, parsed };
}

/** Providers refuse a history with an invalid name. The stand-in ends in `_` so as not to become a real tool's. */
function replayable(name: string): string {
  return isToolName(name) ? name : `${toToolName(name).slice(0, 63)}_`;
}

/** Throws if the reply is not to be kept. */
async function consequencesOf(agent: ActiveAgent, reply: ModelReply, { callIds }: Replied): Promise<EventBody[]> {
  const { text, calls, finish, refusal } = reply;
  if (refusal) throw new RefusalError(refusal);
  if (!calls.length) {
    if (finish === 'stop') return conclusion(agent, text, await examine(agent, text));
    const why = finish === 'length' ? 'the limit on output tokens' : "the provider's content filter";
    throw new RunError('truncated', `The answer was cut short by ${why}.`);
  }
  if (text) await guardOutput(agent, text);
  if (finish === 'stop') return [];
  return calls.map(({ name }, index) => ({
    type: 'tool_finished',
    callId: callIds[index]!,
    toolName: name,
    output: say.cutOff,
    failure: 'model',
  }));
}
