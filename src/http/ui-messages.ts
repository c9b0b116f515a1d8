import { type Chunk, chunksOf } from './ai-sdk';
import type { Message, Part } from './live-protocol';
import type { Exchange, Update, UserMessage } from './protocol';

/* The AI SDK's `UIMessage`s, built on the server as its client builds them from a stream. */

export function uiMessagesOf({ message, answerId, updates }: Exchange): Message[] {
  const answer = new AnswerBuilder(answerId);
  for (const update of updates) answer.add(update);
  return [...(message ? [userMessageOf(message)] : []), ...(updates.length ? [answer.message] : [])];
}

function userMessageOf({ id, text, files }: UserMessage): Message {
  const attached = files.map(({ url, name, mimeType }) => ({ type: 'file', url, mediaType: mimeType, filename: name }));
  return { id, role: 'user', parts: text ? [...attached, { type: 'text', text }] : attached };
}

/** Folds updates into an assistant's message. A part that changes is replaced, so an unchanged one keeps its identity. */
export class AnswerBuilder {
  private metadata: Message['metadata'] = { status: 'streaming' };
  /** In order. The key is whatever later chunks find the part by. */
  private readonly parts = new Map<unknown, Part>();
  /** The key of the text or reasoning part that is being written. */
  private span?: Chunk;
  /** The arguments that are being written, and their length when they were last parsed. */
  private input = { text: '', parsedLength: 0 };

  constructor(private readonly id: string) {}

  get message(): Message {
    return { id: this.id, role: 'assistant', metadata: this.metadata, parts: [...this.parts.values()] };
  }

  add(update: Update): void {
    for (const chunk of chunksOf(update)) this.addChunk(chunk);
  }

  private addChunk(chunk: Chunk): void {
    const { type, toolName, messageMetadata, ...fields } = chunk;
    const { toolCallId: id } = fields;
    const state = type.replace('tool-', '');
    if (messageMetadata) this.metadata = messageMetadata as Message['metadata'];
    switch (type) {
      case 'start-step':
        return this.set(chunk, { type: 'step-start' });
      case 'text-start':
      case 'reasoning-start':
        this.span = chunk;
        return this.set(chunk, { type: type.replace('-start', ''), text: '', state: 'streaming' });
      case 'text-delta':
      case 'reasoning-delta':
        return this.set(this.span, { text: `${this.parts.get(this.span)!.text}${chunk.delta}` });
      case 'text-end':
      case 'reasoning-end':
        return this.set(this.span, { state: 'done' });
      case 'file':
      case 'source-url':
        return this.set(chunk, chunk);
      case 'tool-input-start':
        this.input = { text: '', parsedLength: 0 };
        return this.set(id, { type: `tool-${toolName}`, ...fields, state: 'input-streaming' });
      case 'tool-input-delta':
        return this.addInput(id, chunk.inputTextDelta as string);
      case 'tool-input-available':
        return this.set(id, { type: `tool-${toolName}`, ...fields, state });
      case 'tool-approval-request':
        return this.set(id, { state: 'approval-requested', approval: { id } });
      case 'tool-output-denied':
        return this.set(id, { state, approval: { id, approved: false } });
      case 'tool-output-available':
      case 'tool-output-error':
        return this.set(id, { ...fields, state });
      default:
        if (type.startsWith('data-')) this.set(`${type} ${chunk.id}`, chunk);
    }
  }

  /** Parses the arguments again each time they have grown by a tenth, which keeps the total work linear. */
  private addInput(id: unknown, delta: string): void {
    const { input } = this;
    input.text += delta;
    if (input.text.length < input.parsedLength * 1.1) return;
    input.parsedLength = input.text.length;
    const { parse } = require('partial-json') as typeof import('partial-json');
    try {
      this.set(id, { input: parse(input.text) });
    } catch {
      // The model may be writing something that is not JSON. The call then fails, and says so.
    }
  }

  private set(key: unknown, changes: Partial<Part>): void {
    this.parts.set(key, { ...this.parts.get(key), ...changes } as Part);
  }
}
