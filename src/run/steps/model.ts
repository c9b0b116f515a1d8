import { Cancelled } from '../../core/cancellation';
import type { EventBody, LiveEventBody } from '../../core/events';
import { newCallId } from '../../core/ids';
import { type AssistantItem, NO_USAGE, type ToolCall } from '../../core/items';
import { say } from '../../core/prompts';
import type { ModelReply, ModelRequest, ModelSettings, ToolSpec } from '../../model/model';
import { normalizeAllArguments } from '../../schema/parse';
import { isToolName, toToolName } from '../../tool/definition';
import { type ActiveAgent, fullInstructions } from '../active-agent';
import { guardOutput, guardrailsOf } from '../guard';
import { RefusalError, RunError } from '../result';
import { checkAnswer, conclusion } from './answer';
import { type Attempt, FilterError, isBadRequest, sendLess } from './bad-requests';
import { fitHistory, type Shortened } from './history';
import { fixedBytesOf, isTooLong } from './history-limit';
import { withoutOmitted } from './omissions';
import { saveFiles } from './generated-files';
import { type Answered, send } from './request';
import { Speech } from './speech';
import { windowShownBy } from './window';

type Replied = Extract<EventBody, { type: 'model_replied' }>;
type Measured = Answered & Pick<Replied, 'requestBytes' | 'window'>;

/** Asks the model, and logs its reply together with what follows from it at once. */
export async function callModel(agent: ActiveAgent): Promise<void> {
  const { run, thread, definition } = agent;
  const { start, calls } = run.logged!;
  if (start.maxTurns && thread.progress.turns >= start.maxTurns) {
    throw new RunError(
      'max_turns',
      `${thread.agent} had no answer after ${start.maxTurns} turns. Raise maxTurns if it needs more.`,
    );
  }

  // Delegates can overlap, so the count alone would not be unique between threads.
  const [stem, count] = [thread.delegateCallId ?? start.key, calls.length];
  const callIdAt = (index: number): string => `${stem}.${count + index + 1}`;
  const emit = (body: LiveEventBody): void => {
    if (!run.cancellation.aborted) run.emit(run.journal.conversation.locate(thread, body));
  };
  // Whatever a guardrail might block is held back until it has passed.
  const guarded = guardrailsOf('output', run.setup.entry, definition).length > 0;
  const speech = run.isStreamed && !guarded ? new Speech(emit, callIdAt) : undefined;
  const started = Date.now();
  const eventFor = (answered: Measured): Replied =>
    replyEvent(agent, answered, callIdAt, Date.now() - started, speech?.reasoning);
  /** The user has read what was streamed, so it stays even though the reply has failed. Half a typed answer is of no use. */
  const keepStreamed = async (): Promise<void> => {
    if (speech?.said.trim() && !thread.depth && !definition.output && !run.journal.broken)
      await run.append(thread, { type: 'reply_cut', text: speech.said });
  };
  let answered: Measured;
  try {
    answered = await ask(agent, speech);
  } catch (error) {
    if (speech?.said && run.cancellation.reason instanceof Cancelled) {
      const reply: ModelReply = { text: speech.said, calls: [], finish: 'stop' };
      // `send` has already logged its cost.
      const bill = { model: agent.model.name, usage: NO_USAGE };
      await run.append(thread, { ...eventFor({ reply, bill }), stopped: true });
    } else await keepStreamed();
    throw error;
  } finally {
    speech?.end();
  }

  const ms = Date.now() - started;
  const drop = async (error: unknown): Promise<never> => {
    await run.append(thread, { type: 'reply_dropped', ...answered.bill, window: answered.window });
    await keepStreamed();
    throw error;
  };
  const { reply, consequences } = await accept(agent, answered.reply, callIdAt).catch(drop);
  const event = { ...eventFor({ ...answered, reply }), ms };
  if (reply.files?.length) event.item = { ...event.item, media: await saveFiles(run, reply.files).catch(drop) };
  if (run.isStreamed && reply.text && !speech?.said.trim() && reply.text !== speech?.said && !(guarded && thread.depth))
    emit({ type: 'text_delta', delta: reply.text });
  if (!consequences.length && startsAtOnce(agent, event)) await run.defer(thread, event);
  else await run.append(thread, event, ...consequences);
}

/** Whether none of the app's rules stands between a reply and the start of its first call. */
function startsAtOnce({ run, catalog, definition }: ActiveAgent, { item }: Replied): boolean {
  const behaviour = run.journal.isOpen && item.calls && catalog.find(item.calls[0]!.name)?.behaviour;
  if (!behaviour || behaviour.enabled || behaviour.needsApproval) return false;
  return !guardrailsOf('tool', run.setup.entry, definition).length;
}

/** Requests a reply. It shortens the history, leaves parts out or asks again where that can help. */
async function ask(agent: ActiveAgent, speech: Speech | undefined): Promise<Measured> {
  const { run, thread, ctx, definition, model, catalog } = agent;
  const { cancellation } = run;
  const own = await cancellation.race(agent.instance.instructions(ctx));
  let tools = await cancellation.race(catalog.offer(thread, ctx));
  let { readable } = thread;
  const attempt: Attempt = async (history, options) => {
    const { items, joined } = withoutOmitted(history, thread.progress.request);
    const instructions = fullInstructions(agent, own, history);
    if (readable !== history.readable) tools = await cancellation.race(catalog.offer(history, ctx));
    readable = history.readable;
    if (run.services.options.debug) {
      const names = tools.map(({ name }) => name);
      await run.append(thread, { type: 'model_requested', model: model.name, instructions, tools: names, joined });
    }
    const request: Omit<ModelRequest, 'signal'> = {
      instructions,
      items,
      tools,
      joinedAt:
        joined || catalog.mayGrow
          ? new Map(joined?.map(([name, place]) => [catalog.find(name)?.name ?? name, place]))
          : undefined,
      hostedTools: definition.hostedTools,
      output: definition.output?.request,
      settings: settingsOf(agent, tools),
      loadMedia: run.loadMedia,
    };
    const answered = await send(agent, model, request, options?.silent ? undefined : speech);
    // A count of part of the history says nothing about the size of the whole.
    return 'isPartial' in history || history.omitted?.length ? { ...answered, isWholeHistory: false } : answered;
  };

  for (let mayBeEmpty = thread.progress.spoke ?? false; ;) {
    const fixedBytes = fixedBytesOf(fullInstructions(agent, own, thread), tools);
    const history: Shortened = isTooLong(agent, fixedBytes) ? await fitHistory(agent, fixedBytes) : thread.state;
    // What the provider did not accept before may pass by now, so each run tries the whole history once.
    const isRetrial = !thread.progress.turns && Boolean(history.omitted?.length);
    let answered: Answered;
    try {
      answered = await attempt(isRetrial ? { ...history, omitted: undefined } : history);
      if (isRetrial) await run.append(thread, { type: 'history_omitted', omitted: [] });
    } catch (error) {
      if (speech?.said || !isBadRequest(error)) throw error;
      answered = await sendLess(agent, attempt, history, error, fixedBytes);
    }

    const { reply, bill, isWholeHistory } = answered;
    const { text, calls, finish, refusal, hostedCalls } = reply;
    const bytes = fixedBytes + thread.bytes;
    const window = finish === 'length' ? await windowShownBy(agent, answered, attempt) : undefined;
    const needsRoom = window !== undefined && thread.items.length > thread.progress.request;
    const isEmpty =
      !text.trim() && !calls.length && finish === 'stop' && !refusal && !hostedCalls?.length && !reply.files?.length;
    // What a hosted tool read is counted as input, and is not sent again.
    const requestBytes = isWholeHistory && !hostedCalls?.length ? bytes : undefined;
    if (!(needsRoom || (isEmpty && !mayBeEmpty)) || speech?.said.trim()) return { reply, bill, requestBytes, window };
    await run.append(thread, { type: 'reply_dropped', ...bill, window });
    mayBeEmpty ||= isEmpty;
  }
}

/** A forced `toolChoice` applies only until the agent's first call, and only if a matching tool is offered. */
function settingsOf({ definition, thread, settings }: ActiveAgent, tools: readonly ToolSpec[]): ModelSettings {
  const { toolChoice = 'auto' } = settings;
  if (toolChoice === 'auto' || toolChoice === 'none') return settings;
  const possible =
    toolChoice === 'required'
      ? tools.length + definition.hostedTools.length
      : tools.some(({ name }) => name === toolChoice.name);
  return possible && !thread.progress.callers.includes(thread.agent) ? settings : { ...settings, toolChoice: 'auto' };
}

/** The event for a reply. Call ids are made unique, and arguments valid, so that any provider accepts the history. */
function replyEvent(
  { thread }: ActiveAgent,
  { reply, bill, requestBytes, window }: Measured,
  callIdAt: (index: number) => string,
  ms: number,
  reasoning: string | undefined,
): Replied {
  const ids = new Set<string>();
  let unparsed: Record<number, string> | undefined;
  const normalized = normalizeAllArguments(reply.calls.map((call) => call.arguments));
  const calls = reply.calls.map((call, index): ToolCall => {
    const usable = call.id && !ids.has(call.id) && !thread.wireIds.has(call.id);
    const id = usable ? call.id : newCallId();
    const normal = normalized[index]!;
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
  const callIds = calls.map((_, index) => callIdAt(index));
  const { hostedCalls, citations } = reply;
  const { model, asked, provider, usage } = bill;
  return {
    type: 'model_replied',
    item,
    callIds,
    unparsed,
    reasoning,
    model,
    asked,
    provider,
    usage,
    requestBytes,
    window,
    ms,
    hostedCalls,
    citations,
  };
}

/** Providers refuse a history with an invalid name. The stand-in ends in `_` so as not to become a real tool's. */
function replayable(name: string): string {
  return isToolName(name) ? name : `${toToolName(name).slice(0, 63)}_`;
}

/** Gives the reply as the guardrails let it pass, and the events that follow from it. Throws if it is not to be kept. */
async function accept(
  agent: ActiveAgent,
  reply: ModelReply,
  callIdAt: (index: number) => string,
): Promise<{ reply: ModelReply; consequences: EventBody[] }> {
  const { calls, finish, refusal } = reply;
  if (refusal) throw new RefusalError(refusal);
  if (!calls.length) {
    if (finish === 'length') throw new RunError('truncated', 'The answer was cut short by the limit on output tokens.');
    if (finish !== 'stop') throw new FilterError();
    const { text, decoded } = await checkAnswer(agent, reply.text);
    return { reply: withText(reply, text), consequences: conclusion(agent, text, decoded) };
  }
  const text = reply.text && (await guardOutput(agent, reply.text));
  return { reply: withText(reply, text), consequences: finish === 'stop' ? [] : cutOff(calls, callIdAt) };
}

/** What the provider wants back with a reply can quote its text, and citations point into it. */
function withText(reply: ModelReply, text: string): ModelReply {
  if (text === reply.text) return reply;
  const citations = reply.citations?.map(({ start: _start, end: _end, ...source }) => source);
  return { ...reply, text, echo: undefined, citations };
}

function cutOff(calls: ModelReply['calls'], callIdAt: (index: number) => string): EventBody[] {
  return calls.map(({ name }, index) => ({
    type: 'tool_finished',
    callId: callIdAt(index),
    toolName: name,
    output: say.cutOff,
    failure: 'model',
    reason: 'cut_off',
  }));
}
