import type { Citation, HostedCall, ToolCall } from '../../core/items';
import type { GeneratedFile, ModelReply, Spent } from '../../model/model';
import type { Listener } from '../shared/types';
import { usageOf, type WireUsage } from '../shared/usage';
import type { ReplyReader } from './api';
import { citationsOf } from './citations';
import { CutOff, ReplyError, notAReply, reported } from './failure';
import { echoOf, isPicture, type OutputItem } from './responses-echo';

interface WireResponse {
  readonly id?: string;
  readonly model?: string;
  readonly status?: string;
  readonly service_tier?: string | null;
  readonly error?: unknown;
  readonly incomplete_details?: { readonly reason?: string } | null;
  readonly output?: readonly OutputItem[] | null;
  readonly usage?: WireUsage | null;
}

interface StreamEvent {
  readonly type?: string;
  readonly output_index?: number;
  readonly summary_index?: number;
  readonly delta?: string;
  readonly item?: OutputItem;
  readonly response?: WireResponse;
  readonly error?: unknown;
}

/** Gathers a Responses reply. Events are matched by position, since some servers change an item's id as they go. */
export class ResponsesReader implements ReplyReader {
  private response: WireResponse | undefined;
  private readonly done = new Map<number, OutputItem>();
  /** Positions of the commentary, which is held back until it is known whether an answer follows. */
  private readonly commentary = new Set<number | undefined>();
  private streamed = '';
  /** The calls that have begun, by position in the output, and how much of their arguments the listener has. */
  private readonly begun = new Map<number | undefined, { index: number; name: string; id?: string; emitted: number }>();

  constructor(
    private readonly source: string,
    private readonly listener: Listener,
  ) {}

  get spent(): Spent {
    const { usage, model, service_tier: tier, output } = this.response ?? {};
    const hostedCalls = hostedCallsOf(this.output(output ?? []));
    return { usage: usageOf(usage, { tiers: [tier], hostedCalls }), model: model || undefined };
  }

  whole(response: WireResponse): void {
    if (!response.output && !response.error) throw notAReply(JSON.stringify(response));
    this.response = response;
  }

  event(event: StreamEvent): boolean {
    switch (event.type) {
      case 'response.output_text.delta':
        if (!event.delta || this.commentary.has(event.output_index)) return false;
        this.streamed += event.delta;
        this.listener.onText?.(event.delta);
        return false;
      case 'response.reasoning_summary_part.added':
        if (event.summary_index) this.listener.onReasoning?.('\n\n');
        return false;
      case 'response.reasoning_summary_text.delta':
      case 'response.reasoning_text.delta':
        if (event.delta) this.listener.onReasoning?.(event.delta);
        return false;
      case 'response.function_call_arguments.delta':
        this.emitArguments(event);
        return false;
      case 'response.output_item.added':
        if (event.item?.phase === 'commentary') this.commentary.add(event.output_index);
        if (event.item?.type === 'function_call') this.begin(event.output_index, event.item);
        return false;
      case 'response.output_item.done':
        if (event.item) this.done.set(event.output_index ?? this.done.size, event.item);
        return false;
      case 'response.completed':
      case 'response.incomplete':
      case 'response.failed':
      case 'response.cancelled':
        this.response = { status: event.type.slice('response.'.length), ...event.response };
        return true;
      default:
        if (event.error || event.type === 'error') throw reported(event.error ?? event);
        return false;
    }
  }

  finish(): ModelReply {
    const { response } = this;
    if (!response) throw new CutOff();
    const finish = finishOf(response);
    const output = withoutRepeats(this.output(response.output ?? []));
    const calls = output.filter(({ type }) => type === 'function_call').map(callOf);
    const hostedCalls = hostedCallsOf(output);
    const files = output.filter(isPicture).map(pictureOf);
    const messages = output.filter(({ type }) => type === 'message');
    const answers = messages.filter(({ phase }) => phase !== 'commentary');
    const answering = answers.length > 0 || calls.length === 0 ? answers : messages;
    const { text, refusal, citations } = contentOf(answering);
    if (text.length > this.streamed.length && text.startsWith(this.streamed))
      this.listener.onText?.(text.slice(this.streamed.length));
    this.emitRemainingArguments(calls);
    return {
      // A server may send the text only as deltas.
      text: messages.length > 0 ? text : this.streamed,
      calls,
      finish,
      refusal: refusal || undefined,
      ...this.spent,
      id: response.id,
      echo: echoOf(this.source, output, new Set(answering)),
      hostedCalls: hostedCalls.length > 0 ? hostedCalls : undefined,
      citations: citations.length > 0 ? citations : undefined,
      files: files.length > 0 ? files : undefined,
    };
  }

  private begin(position: number | undefined, { call_id: id, name = '' }: OutputItem): void {
    const repeated = id && [...this.begun.values()].some((call) => call.id === id);
    if (!repeated) this.begun.set(position, { index: this.begun.size, name, id, emitted: 0 });
  }

  private emitArguments({ output_index: position, delta }: StreamEvent): void {
    const call = this.begun.get(position);
    if (!call || !delta) return;
    call.emitted += delta.length;
    this.listener.onArguments?.({ index: call.index, name: call.name, delta });
  }

  /** Some servers send a call's arguments only with the whole call. */
  private emitRemainingArguments(calls: readonly ToolCall[]): void {
    const { onArguments } = this.listener;
    if (!onArguments) return;
    const begun = [...this.begun.values()];
    calls.forEach(({ name, arguments: text }, index) => {
      const delta = text.slice(begun[index]?.emitted);
      if (delta) onArguments({ index, name, delta });
    });
  }

  /** Prefers the items of the `done` events, which have the encrypted reasoning. An item that was cut short is only in the final event. */
  private output(final: readonly OutputItem[]): readonly OutputItem[] {
    if (this.done.size >= final.length) return [...this.done].sort(([a], [b]) => a - b).map(([, item]) => item);
    return final.map((item, position) => {
      const done = this.done.get(position);
      return done?.type === item.type ? done : item;
    });
  }
}

/** A call that comes again with the same id and arguments is one call. */
function withoutRepeats(output: readonly OutputItem[]): readonly OutputItem[] {
  const first = new Map<string, OutputItem>();
  return output.filter((item) => {
    if (item.type !== 'function_call' || !item.call_id) return true;
    const earlier = first.get(item.call_id);
    if (!earlier) first.set(item.call_id, item);
    return !earlier || earlier.name !== item.name || earlier.arguments !== item.arguments;
  });
}

function finishOf({ status = 'completed', error, incomplete_details: details }: WireResponse): ModelReply['finish'] {
  if (error) throw reported(error);
  if (status === 'completed') return 'stop';
  if (status === 'incomplete') return details?.reason === 'content_filter' ? 'filter' : 'length';
  const hint = status === 'queued' || status === 'in_progress' ? ' A background response must be streamed.' : '';
  throw new ReplyError(`the response has the status "${status}".${hint}`);
}

function callOf({ call_id: id, name, arguments: given }: OutputItem): ToolCall {
  return { id: id ?? '', name: name ?? '', arguments: typeof given === 'string' ? given : JSON.stringify(given ?? {}) };
}

/** A picture's bytes are kept once, as an artifact, and so are left out of the call's record. */
function hostedCallsOf(output: readonly OutputItem[]): HostedCall[] {
  return output
    .filter(({ type }) => type !== 'function_call' && type.endsWith('_call'))
    .map((item) => ({
      type: item.type.slice(0, -'_call'.length),
      status: item.status,
      details: isPicture(item) ? { ...item, result: undefined } : item,
    }));
}

function pictureOf({ result, output_format: format }: OutputItem): GeneratedFile {
  return {
    mimeType: `image/${(format as string | undefined) ?? 'png'}`,
    data: Buffer.from(result as string, 'base64'),
  };
}

function contentOf(messages: readonly OutputItem[]): { text: string; refusal: string; citations: Citation[] } {
  const content = { text: '', refusal: '', citations: [] as Citation[] };
  for (const part of messages.flatMap((message) => message.content ?? [])) {
    if (part.type === 'refusal') content.refusal += part.refusal ?? '';
    if (part.type !== 'output_text') continue;
    content.citations.push(...citationsOf(part.annotations ?? [], content.text.length));
    content.text += part.text ?? '';
  }
  return content;
}
