import { Cancelled } from '../../core/cancellation';
import type { EventBody } from '../../core/events';
import { addUsage, type AssistantItem, NO_USAGE, type ToolCall } from '../../core/items';
import { newId } from '../../core/ids';
import { say } from '../../core/prompts';
import type { ModelReply, ModelSettings, ToolSpec } from '../../model/model';
import { normalizeArguments } from '../../schema/parse';
import { isToolName, toToolName } from '../../tool/definition';
import type { ActiveAgent } from '../active-agent';
import { conclusion, checkAnswer } from './answer';
import { compact, historyLimit } from './history';
import { guardOutput, guardrailsOf } from '../guard';
import { type Answered, isTooLong, send } from './request';
import { Speech } from './speech';
import { RefusalError, RunError } from '../result';

const NO_SETTINGS: ModelSettings = {};

/** Asks the model, and logs its reply together with what follows from it at once. */
export async function callModel(agent: ActiveAgent): Promise<void> {
  const { run, thread, definition } = agent;
  const { maxTurns } = run.logged!.start;
  if (maxTurns && thread.progress.turns >= maxTurns) {
    throw new RunError(
      'max_turns',
      `${thread.agent} had no answer after ${maxTurns} turns. Raise maxTurns if it needs more.`,
    );
  }
  if (thread.bytes > historyLimit(agent)) await compact(agent, historyLimit(agent));

  // Text that a guardrail might block is held back until it has passed.
  const guarded = guardrailsOf('output', run.setup.entry, definition).length > 0;
  const emit = (delta: string): void => {
    if (!run.cancellation.aborted) run.emit(run.journal.conversation.locate(thread, { type: 'text_delta', delta }));
  };
  const speech = run.setup.listener && !guarded ? new Speech(emit) : undefined;
  const started = Date.now();
  let answered: Answered;
  try {
    answered = await ask(agent, speech);
  } catch (error) {
    if (speech?.said && run.cancellation.reason instanceof Cancelled) {
      const reply: ModelReply = { text: speech.said, calls: [], finish: 'stop' };
      const bill = { model: agent.model.name, usage: addUsage(NO_USAGE) };
      await run.append(thread, { ...replyEvent(agent, { reply, bill }, Date.now() - started), stopped: true });
    }
    throw error;
  } finally {
    speech?.end();
  }

  const { reply, bill } = answered;
  const event = replyEvent(agent, answered, Date.now() - started);
  let consequences: EventBody[];
  try {
    consequences = await consequencesOf(agent, reply, event);
  } catch (error) {
    await run.append(thread, { type: 'reply_dropped', ...bill });
    throw error;
  }
  if (run.setup.listener && reply.text && !speech?.said && !(guarded && thread.depth)) emit(reply.text);
  await run.append(thread, event, ...consequences);
}

async function ask(agent: ActiveAgent, speech: Speech | undefined): Promise<Answered> {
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
      return await send(
        agent,
        model,
        {
          instructions,
          items: thread.items.slice(),
          tools,
          hostedTools: definition.hostedTools,
          output: definition.output?.request,
          settings: settingsOf(agent, tools),
        },
        speech,
      );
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
function replyEvent({ run, thread }: ActiveAgent, { reply, bill }: Answered, ms: number): Replied {
  const { start, callCount } = run.logged!;
  const stem = thread.delegateCallId ?? start.key;
  const ids = new Set<string>();
  let unparsed: Record<number, string> | undefined;
  const calls = reply.calls.map((call, index): ToolCall => {
    const usable = call.id && !ids.has(call.id) && !thread.wireIds.has(call.id);
    const id = usable ? call.id : `call_${newId().replaceAll('-', '')}`;
    const normal = normalizeArguments(call.arguments);
    if (normal !== call.arguments) (unparsed ??= {})[index] = call.arguments;
    ids.add(id);
    return { id, name: replayable(call.name), arguments: normal };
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
  return {
    type: 'model_replied',
    item,
    callIds,
    unparsed,
    model: bill.model,
    usage: bill.usage,
    ms,
    hostedCalls,
    citations,
  };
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
    if (finish === 'stop') return conclusion(agent, text, await checkAnswer(agent, text));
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
    reason: 'cut_off',
  }));
}
