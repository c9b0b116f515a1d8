import { type Fields, fields, flag, label, list, optionalText, text } from './body';
import { Problem } from './problem';
import type { Attachment, Encoder, Ending, Exchange, Intent, Post, Reply, Update, UserMessage } from './protocol';

/* The AI SDK's UI message stream. Only chunks that versions 6 and 7 both take are sent. */

export function readAiSdk(body: Fields): Post {
  return { chatId: label(body.id, 'id'), intent: intentOf(body), encoder: aiSdkEncoder };
}

function intentOf(body: Fields): Intent {
  const { trigger = 'submit-message', messageId } = body;
  if (trigger !== 'submit-message' && trigger !== 'regenerate-message')
    throw new Problem(400, 'trigger must be submit-message or regenerate-message.');
  const messages = list(body.messages, 'messages');
  const last = messages.at(-1);
  if (last?.role === 'user') {
    const ifKnown = trigger === 'regenerate-message' ? 'regenerate' : messageId === last.id ? 'edit' : 'refuse';
    return { kind: 'message', message: messageOf(last), ifKnown };
  }
  if (last?.role !== 'assistant' || trigger === 'regenerate-message')
    throw new Problem(400, "The last of messages must be the user's, or the assistant's with a decision or an answer.");
  const { parts } = messages.find(({ id }) => id === messageId) ?? last;
  return { kind: 'replies', replies: list(parts, 'parts').flatMap(repliesOf) };
}

function messageOf(message: Fields): UserMessage {
  const parts = list(message.parts, 'parts');
  const texts = parts.filter(({ type }) => type === 'text').map((part) => text(part.text, "A part's text"));
  const files = parts
    .filter(({ type }) => type === 'file')
    .map((part) => ({
      url: text(part.url, "A file's url"),
      name: optionalText(part.filename, 'filename'),
      mimeType: optionalText(part.mediaType, 'mediaType'),
    }));
  return { id: label(message.id, "A message's id"), text: texts.join('\n'), files };
}

function repliesOf(part: Fields): Reply[] {
  if (part.state === 'approval-responded') {
    const { id, approved, reason } = fields(part.approval, 'approval');
    const callId = text(id, 'approval.id');
    return [{ callId, approves: flag(approved, 'approval.approved'), reason: optionalText(reason, 'approval.reason') }];
  }
  if (part.providerExecuted || (part.state !== 'output-available' && part.state !== 'output-error')) return [];
  const callId = text(part.toolCallId, 'toolCallId');
  if (part.state === 'output-available') return [{ callId, answers: [part.output ?? null] }];
  return [{ callId, cancels: true, reason: optionalText(part.errorText, 'errorText') }];
}

export const aiSdkEncoder: Encoder = {
  headers: { 'x-vercel-ai-ui-message-stream': 'v1' },
  trailer: 'data: [DONE]\n\n',
  start: (messageId) => [{ type: 'start', messageId }],
  encode: chunksOf,
};

interface Chunk extends Fields {
  readonly type: string;
}

/** Without `providerExecuted`, the browser would take a call for its own to run. */
function chunksOf(update: Update): Chunk[] {
  const providerExecuted = true;
  switch (update.kind) {
    case 'delta':
      return [{ type: update.span === 'text' ? 'text-delta' : 'reasoning-delta', id: update.id, delta: update.delta }];
    case 'open':
    case 'close':
      return [{ type: `${update.span}-${update.kind === 'open' ? 'start' : 'end'}`, id: update.id }];
    case 'step':
      return [...(update.isFirst ? [] : [{ type: 'finish-step' }]), { type: 'start-step' }];
    case 'arguments': {
      const { callId: toolCallId, toolName, delta } = update;
      return [
        ...(update.isFirst ? [{ type: 'tool-input-start', toolCallId, toolName, providerExecuted }] : []),
        ...(delta ? [{ type: 'tool-input-delta', toolCallId, inputTextDelta: delta }] : []),
      ];
    }
    case 'call': {
      const { callId: toolCallId, toolName, input } = update;
      return [{ type: 'tool-input-available', toolCallId, toolName, input, providerExecuted }];
    }
    case 'note':
      return [{ type: `data-${update.name}`, id: update.callId, data: update.data }];
    case 'result':
      return [
        { type: 'tool-output-available', toolCallId: update.callId, output: update.output, providerExecuted },
        ...update.files.map(({ url, mimeType }) => ({ type: 'file', url, mediaType: mimeType })),
      ];
    case 'error':
      return [{ type: 'tool-output-error', toolCallId: update.callId, errorText: update.text, providerExecuted }];
    case 'denied':
      // A denied part must have an `approval`, and in a replay it has had none.
      return [approvalRequest(update), { type: 'tool-output-denied', toolCallId: update.callId }];
    case 'source':
      return [{ type: 'source-url', sourceId: update.url, url: update.url, title: update.title }];
    case 'end':
      return endingOf(update);
  }
}

function approvalRequest({ callId }: { readonly callId: string }): Chunk {
  return { type: 'tool-approval-request', approvalId: callId, toolCallId: callId };
}

const FINISH_REASONS = { done: 'stop', paused: 'tool-calls', stopped: 'other' };

function endingOf({ status, code, approvals, questions }: Ending): Chunk[] {
  const messageMetadata = { status, code };
  if (status === 'failed') {
    return [
      { type: 'message-metadata', messageMetadata },
      { type: 'error', errorText: code },
    ];
  }
  const forBrowser = questions
    .filter(({ isInStep }) => isInStep)
    .map(({ callId: toolCallId, toolName, arguments: input }) => {
      return { type: 'tool-input-available', toolCallId, toolName, input, providerExecuted: false };
    });
  return [
    ...approvals.map(approvalRequest),
    ...forBrowser,
    { type: 'finish-step' },
    { type: 'finish', finishReason: FINISH_REASONS[status], messageMetadata },
  ];
}

/** A conversation as `useChat({ messages })` takes it. */
export function uiMessages(history: readonly Exchange[]): object[] {
  const filePart = ({ url, name, mimeType }: Attachment): object => {
    return { type: 'file', url, mediaType: mimeType, filename: name };
  };
  return history.flatMap(({ message, answerId, updates }) => {
    const texts = message?.text ? [{ type: 'text', text: message.text }] : [];
    return [
      ...(message ? [{ id: message.id, role: 'user', parts: [...message.files.map(filePart), ...texts] }] : []),
      ...(updates.length ? [{ id: answerId, role: 'assistant', ...assemble(updates.flatMap(chunksOf)) }] : []),
    ];
  });
}

/** What the client makes of the chunks of a stored answer, in which a text is one delta. */
function assemble(chunks: readonly Chunk[]): { metadata: unknown; parts: object[] } {
  const parts = new Map<unknown, object>();
  const set = (key: unknown, more: object): unknown => parts.set(key, { ...parts.get(key), ...more });
  let metadata: unknown;
  for (const chunk of chunks) {
    const { type, toolName, approvalId, messageMetadata, ...rest } = chunk;
    const { toolCallId: id } = rest;
    const state = type.replace('tool-', '');
    metadata = messageMetadata ?? metadata;
    if (type === 'start-step') set(chunk, { type: 'step-start' });
    else if (type.endsWith('-delta'))
      set(chunk, { type: type.replace('-delta', ''), text: chunk.delta, state: 'done' });
    else if (type === 'file' || type === 'source-url') set(chunk, chunk);
    else if (type.startsWith('data-')) set(`${type} ${chunk.id as string}`, chunk);
    else if (type === 'tool-input-available') set(id, { type: `tool-${toolName as string}`, ...rest, state });
    else if (approvalId) set(id, { state: 'approval-requested', approval: { id } });
    else if (type === 'tool-output-denied') set(id, { state, approval: { id, approved: false } });
    else if (id) set(id, { ...rest, state });
  }
  return { metadata, parts: [...parts.values()] };
}
