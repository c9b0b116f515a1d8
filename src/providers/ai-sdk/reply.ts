import type { Citation, HostedCall, ToolCall } from '../../core/items';
import { typeBySignature } from '../../core/mime-type';
import type { GeneratedFile } from '../../model/model';
import { type CallDelta, ChatCalls } from '../shared/chat-calls';
import type { Listener } from '../shared/types';
import type { ByProvider, Ending, Generated, Identity, PromptPart, ReplyPart, Warning } from './spec';

/** Where Claude's code execution, which its newer web search also uses, keeps unfinished work. */
export interface Container {
  readonly id: string;
  readonly expiresAt?: string;
}

/**
 * A part of a reply as it is stored for sending back. The history item already holds the text, the calls and the files,
 * so text has only its `length` here, and the types `call` and `file` only mark a place. The type `context` is not sent:
 * it holds the reply's container and the digest of its request.
 */
export interface EchoPart extends PromptPart {
  readonly length?: number;
  readonly container?: Container;
  readonly prefix?: string;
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
  /** For the type `other`, such as a hosted call: what to send back in later requests. */
  readonly part?: PromptPart;
}

/** Gathers one response, whole or streamed. */
export class ReplyReader {
  readonly hostedCalls: HostedCall[] = [];
  readonly citations: Citation[] = [];
  readonly files: GeneratedFile[] = [];
  warnings: readonly Warning[] = [];
  identity: Identity = {};
  /** Missing if the stream was cut. */
  ending: Ending | undefined;
  /** The input tokens reported when a stream begins. They are charged even if the stream is cut. */
  usageAtStart: Ending['usage'];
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

  get container(): Container | undefined {
    const given = this.ending?.providerMetadata?.anthropic?.container as Container | null | undefined;
    return given ? { id: given.id, expiresAt: given.expiresAt } : undefined;
  }

  whole(reply: Generated): void {
    for (const part of reply.content) this.take(part);
    this.ending = reply;
    this.identity = reply.response ?? {};
    this.warnings = reply.warnings ?? [];
  }

  /** @param onActivity Called for each part that the server sent. */
  async stream(parts: ReadableStream<ReplyPart>, signal: AbortSignal, onActivity: () => void): Promise<void> {
    const reader = parts.getReader();
    try {
      for (let next = await reader.read(); !next.done; next = await reader.read()) {
        signal.throwIfAborted();
        onActivity();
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
        this.add({ type: part.type, text: part.text }, part);
        return;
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
        this.open.set(`call ${part.id}`, this.startCall(part.toolName, part));
        return;
      case 'tool-input-delta':
        return this.addArguments(this.open.get(`call ${part.id}`), part.delta);
      case 'tool-call':
        if (!this.chatCalls) return part.providerExecuted ? this.hostedCall(part) : this.endCall(part);
        this.metadataById.set(part.toolCallId, part.providerMetadata);
        return;
      case 'tool-result':
        return part.preliminary ? undefined : this.hostedResult(part);
      case 'file':
        return this.addFile(part);
      case 'error':
        throw part.error;
      default:
        return this.takeDetails(part);
    }
  }

  /** The parts that describe the reply. */
  private takeDetails(part: ReplyPart): void {
    if (part.type === 'source') this.citations.push({ url: part.url, title: part.title });
    else if (part.type === 'stream-start') this.warnings = part.warnings ?? [];
    else if (part.type === 'finish') this.ending = part;
    else if (part.type === 'response-metadata') {
      this.identity = { id: part.id ?? this.identity.id, modelId: part.modelId ?? this.identity.modelId };
    } else if (part.type === 'custom') {
      // Every stream of Claude's begins with this one, which does not go back.
      if (part.kind === 'anthropic.message_start') this.usageAtStart = claudeUsageAtStart(part);
      else this.keep({ type: 'custom', kind: part.kind }, part);
    }
  }

  private add(piece: Piece, from: ReplyPart): Piece {
    mergeMetadata(piece, from);
    this.pieces.push(piece);
    return piece;
  }

  private keep(part: PromptPart, from: ReplyPart): void {
    this.add({ type: 'other', text: '', part }, from);
  }

  private grow(type: 'text' | 'reasoning', part: ReplyPart & { id: string; delta?: string }, starts: boolean): void {
    const key = `${type} ${part.id}`;
    let piece = starts ? undefined : this.open.get(key);
    if (piece) mergeMetadata(piece, part);
    else this.open.set(key, (piece = this.add({ type, text: '' }, part)));
    if (!part.delta) return;
    piece.text += part.delta;
    if (type === 'reasoning') this.listeners.onReasoning?.(part.delta);
    if (isAnswer(piece)) this.listeners.onText?.(part.delta);
  }

  private addChatCall(delta: CallDelta): void {
    const { onArguments } = this.listeners;
    this.chatCalls ??= new ChatCalls({
      onArguments: onArguments && ((piece) => onArguments({ ...piece, name: this.nameOf(piece.name) })),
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
    mergeMetadata(piece, part);
    if (!piece.text) this.addArguments(piece, call.arguments);
    piece.call = call;
  }

  private addFile(part: Extract<ReplyPart, { type: 'file' }>): void {
    const file = typeof part.data === 'object' && 'type' in part.data ? part.data : { data: part.data };
    // toolhand downloads nothing, so a file that comes as a URL is added to the text.
    if ('url' in file) return this.grow('text', { type: 'text-delta', id: 'file', delta: `\n${file.url.href}` }, true);
    const data = typeof file.data === 'string' ? Buffer.from(file.data, 'base64') : file.data;
    this.files.push({ mimeType: part.mediaType, data });
    this.keep({ type: 'file' }, part);
  }

  private hostedCall(part: Extract<ReplyPart, { type: 'tool-call' }>): void {
    const { type, toolCallId, toolName } = part;
    const input: unknown = JSON.parse(part.input || '{}');
    this.hostedCalls.push({ type: toolName, details: { id: toolCallId, input } });
    this.keep({ type, toolCallId, toolName, input, providerExecuted: true }, part);
  }

  private hostedResult(part: Extract<ReplyPart, { type: 'tool-result' }>): void {
    const { type, toolCallId, toolName, isError } = part;
    let { result } = part;
    const picture = toolName === 'image_generation' && (result as { result?: unknown } | undefined)?.result;
    if (picture && typeof picture === 'string') {
      const data = Buffer.from(picture, 'base64');
      this.files.push({ mimeType: typeBySignature(data) ?? 'image/png', data });
      result = {};
    }
    const index = this.hostedCalls.findIndex(({ details }) => (details as { id: string }).id === toolCallId);
    if (index >= 0) this.hostedCalls[index] = { ...this.hostedCalls[index]!, status: isError ? 'failed' : 'completed' };
    this.keep({ type, toolCallId, toolName, output: { type: isError ? 'error-json' : 'json', value: result } }, part);
  }
}

function claudeUsageAtStart({ providerMetadata }: ReplyPart): Ending['usage'] {
  const raw = (providerMetadata?.anthropic?.usage ?? {}) as Record<string, number | undefined>;
  const { input_tokens: fresh, cache_read_input_tokens: cacheRead, cache_creation_input_tokens: cacheWrite } = raw;
  return { inputTokens: { total: (fresh ?? 0) + (cacheRead ?? 0) + (cacheWrite ?? 0), cacheRead, cacheWrite } };
}

/** Whether the piece is text of the answer. A summary from Claude's server-side compaction is text too, but is not. */
function isAnswer({ type, metadata }: Piece): boolean {
  return type === 'text' && metadata?.anthropic?.type !== 'compaction';
}

/** A signature may come with a part's start, with any delta or with its end. */
function mergeMetadata(piece: Piece, { providerMetadata }: ReplyPart): void {
  for (const provider in providerMetadata) {
    const fields = Object.entries(providerMetadata[provider] ?? {}).filter(([, value]) => value != null);
    if (!fields.length) continue;
    piece.metadata = {
      ...piece.metadata,
      [provider]: { ...piece.metadata?.[provider], ...Object.fromEntries(fields) },
    };
  }
}
