import type { Citation, HostedCall, ToolCall } from '../../core/items';
import { type CallDelta, ChatCalls } from '../shared/chat-calls';
import type { Listener } from '../shared/types';
import type { ByProvider, Ending, Generated, Identity, PromptPart, ReplyPart, Warning } from './spec';

/**
 * A part of a reply as it goes back. The answer's text is kept as its `length` and a call as the type `call`, since the
 * item holds both.
 */
export interface EchoPart extends PromptPart {
  readonly length?: number;
}

/** A part that may still be growing. For a call, `text` is its arguments. */
interface Piece {
  readonly type: 'text' | 'reasoning' | 'call' | 'other';
  text: string;
  metadata?: ByProvider;
  /** A call's name, and its place among the calls. */
  readonly called?: { readonly name: string; readonly index: number };
  /** Set once a call is whole. */
  call?: ToolCall;
  /** What goes back for a part of the provider's own. */
  readonly part?: PromptPart;
}

/** Gathers one response, whole or streamed. */
export class ReplyReader {
  readonly hostedCalls: HostedCall[] = [];
  readonly citations: Citation[] = [];
  warnings: readonly Warning[] = [];
  identity: Identity = {};
  /** Missing if the stream was cut. */
  ending: Ending | undefined;
  /** What is paid for even if the stream is cut. */
  begun: Ending['usage'];
  /** Text or arguments have reached a listener, so the request cannot be made again. */
  shown = false;
  private readonly pieces: Piece[] = [];
  private readonly open = new Map<string, Piece>();
  private readonly callsById = new Map<string, ToolCall>();
  private callCount = 0;
  /** Set once raw chunks have calls. The provider gives a repeated call a new id, so its own parts cannot be trusted. */
  private chatCalls: ChatCalls | undefined;
  private readonly metadataById = new Map<string, ByProvider | undefined>();

  /** @param nameOf Gives a tool's own name for the one on the wire. */
  constructor(
    private readonly listeners: Listener,
    private readonly nameOf: (name: string) => string,
  ) {}

  get text(): string {
    return this.pieces.reduce((text, piece) => (isAnswer(piece) ? text + piece.text : text), '');
  }

  get calls(): ToolCall[] {
    return this.pieces.flatMap(({ call }) => call ?? []);
  }

  get echo(): EchoPart[] {
    return this.pieces.flatMap((piece): EchoPart | [] => {
      const { type, text, metadata, part, call } = piece;
      const options = metadata && { providerOptions: metadata };
      if (type === 'call') return call ? { type, ...options } : [];
      return { ...(part ?? (isAnswer(piece) ? { type, length: text.length } : { type, text })), ...options };
    });
  }

  whole(reply: Generated): void {
    for (const part of reply.content) this.take(part);
    this.ending = reply;
    this.identity = reply.response ?? {};
    this.warnings = reply.warnings ?? [];
  }

  async stream(parts: ReadableStream<ReplyPart>, signal: AbortSignal): Promise<void> {
    const reader = parts.getReader();
    try {
      for (let next = await reader.read(); !next.done; next = await reader.read()) {
        signal.throwIfAborted();
        this.take(next.value);
      }
    } catch (error) {
      reader.cancel().catch(() => {});
      throw error;
    }
    for (const { id, name, arguments: text } of this.chatCalls?.finish().calls ?? []) {
      const call = { id, name: this.nameOf(name), arguments: text || '{}' };
      this.pieces.push({ type: 'call', text, call, metadata: this.metadataById.get(id) });
    }
  }

  private take(part: ReplyPart): void {
    switch (part.type) {
      case 'text':
      case 'reasoning':
        return void this.add({ type: part.type, text: part.text }, part);
      case 'text-start':
      case 'text-delta':
      case 'text-end':
        return this.grow('text', part, part.type === 'text-start');
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end':
        return this.grow('reasoning', part, part.type === 'reasoning-start');
      case 'raw':
        return part.rawValue?.choices?.[0]?.delta?.tool_calls?.forEach((delta) => this.addChatCall(delta));
      case 'tool-input-start':
        if (part.providerExecuted || this.chatCalls || this.callsById.has(part.id)) return;
        return void this.open.set(`call ${part.id}`, this.startCall(part.toolName, part));
      case 'tool-input-delta':
        return this.addArguments(this.open.get(`call ${part.id}`), part.delta);
      case 'tool-call':
        if (this.chatCalls) return void this.metadataById.set(part.toolCallId, part.providerMetadata);
        return part.providerExecuted ? this.hostedCall(part) : this.endCall(part);
      case 'tool-result':
        return part.preliminary ? undefined : this.hostedResult(part);
      case 'source':
        return void this.citations.push({ url: part.url, title: part.title });
      case 'custom':
        // Every stream of Claude's begins with this one, which does not go back.
        if (part.kind === 'anthropic.message_start') return void (this.begun = usageAtStart(part));
        return this.keep({ type: 'custom', kind: part.kind }, part);
      case 'stream-start':
        return void (this.warnings = part.warnings ?? []);
      case 'response-metadata':
        return void (this.identity = {
          id: part.id ?? this.identity.id,
          modelId: part.modelId ?? this.identity.modelId,
        });
      case 'finish':
        return void (this.ending = part);
      case 'error':
        throw part.error;
    }
  }

  private add(piece: Piece, from: ReplyPart): Piece {
    note(piece, from);
    this.pieces.push(piece);
    return piece;
  }

  private keep(part: PromptPart, from: ReplyPart): void {
    this.add({ type: 'other', text: '', part }, from);
  }

  private grow(type: 'text' | 'reasoning', part: ReplyPart & { id: string; delta?: string }, starts: boolean): void {
    const key = `${type} ${part.id}`;
    let piece = starts ? undefined : this.open.get(key);
    if (piece) note(piece, part);
    else this.open.set(key, (piece = this.add({ type, text: '' }, part)));
    if (!part.delta) return;
    piece.text += part.delta;
    if (type === 'reasoning') this.listeners.onReasoning?.(part.delta);
    if (!isAnswer(piece)) return;
    this.shown = true;
    this.listeners.onText?.(part.delta);
  }

  private addChatCall(delta: CallDelta): void {
    const { onArguments } = this.listeners;
    this.chatCalls ??= new ChatCalls({
      onArguments:
        onArguments &&
        ((piece) => {
          this.shown = true;
          onArguments({ ...piece, name: this.nameOf(piece.name) });
        }),
    });
    this.chatCalls.add(delta, false);
  }

  private startCall(name: string, from: ReplyPart): Piece {
    return this.add({ type: 'call', text: '', called: { name: this.nameOf(name), index: this.callCount++ } }, from);
  }

  private addArguments(piece: Piece | undefined, delta: string): void {
    const { onArguments } = this.listeners;
    if (!piece || !delta || !onArguments) return;
    piece.text += delta;
    this.shown = true;
    onArguments({ ...piece.called!, delta });
  }

  private endCall(part: Extract<ReplyPart, { type: 'tool-call' }>): void {
    const { toolCallId: id, toolName, input } = part;
    const call = { id, name: this.nameOf(toolName), arguments: input || '{}' };
    const earlier = this.callsById.get(id);
    // A call that the server sends again must run once.
    if (earlier?.name === call.name && earlier.arguments === call.arguments) return;
    if (id) this.callsById.set(id, call);
    const piece = this.open.get(`call ${id}`) ?? this.startCall(toolName, part);
    this.open.delete(`call ${id}`);
    note(piece, part);
    if (!piece.text) this.addArguments(piece, call.arguments);
    piece.call = call;
  }

  private hostedCall(part: Extract<ReplyPart, { type: 'tool-call' }>): void {
    const { type, toolCallId, toolName } = part;
    const input: unknown = JSON.parse(part.input || '{}');
    this.hostedCalls.push({ type: toolName, details: { id: toolCallId, input } });
    this.keep({ type, toolCallId, toolName, input, providerExecuted: true }, part);
  }

  private hostedResult(part: Extract<ReplyPart, { type: 'tool-result' }>): void {
    const { type, toolCallId, toolName, result, isError } = part;
    const index = this.hostedCalls.findIndex(({ details }) => (details as { id: string }).id === toolCallId);
    if (index >= 0) this.hostedCalls[index] = { ...this.hostedCalls[index]!, status: isError ? 'failed' : 'completed' };
    this.keep({ type, toolCallId, toolName, output: { type: isError ? 'error-json' : 'json', value: result } }, part);
  }
}

function usageAtStart({ providerMetadata }: ReplyPart): Ending['usage'] {
  const raw = (providerMetadata?.anthropic?.usage ?? {}) as Record<string, number | undefined>;
  const { input_tokens: fresh, cache_read_input_tokens: cacheRead, cache_creation_input_tokens: cacheWrite } = raw;
  return { inputTokens: { total: (fresh ?? 0) + (cacheRead ?? 0) + (cacheWrite ?? 0), cacheRead, cacheWrite } };
}

/** A summary that Claude's server made comes as text too. */
function isAnswer({ type, metadata }: Piece): boolean {
  return type === 'text' && metadata?.anthropic?.type !== 'compaction';
}

/** A signature may come with a part's start, with any delta or with its end. */
function note(piece: Piece, { providerMetadata }: ReplyPart): void {
  for (const provider in providerMetadata) {
    const fields = Object.entries(providerMetadata[provider] ?? {}).filter(([, value]) => value != null);
    if (!fields.length) continue;
    piece.metadata = {
      ...piece.metadata,
      [provider]: { ...piece.metadata?.[provider], ...Object.fromEntries(fields) },
    };
  }
}
