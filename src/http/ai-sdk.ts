import { asBoolean, asList, asName, asObject, asOptionalName, asOptionalText, asText, type Fields } from './body';
import { HttpError } from './errors';
import type { Attachment, Encoder, Ending, Intent, Post, Reply, Update, UserMessage } from './protocol';

/* The AI SDK's UI message stream. Only chunks that versions 6 and 7 both take are sent. */

/** `useChat` puts the app's `body` beside these. `useAgentChat` sends it as `appBody`, so that no name can clash. */
const OWN_FIELDS = ['id', 'messages', 'trigger', 'messageId', 'lastMessageId', 'requestId'];

export function readAiSdk(request: Fields): Post {
  const body =
    request.appBody ?? Object.fromEntries(Object.entries(request).filter(([name]) => !OWN_FIELDS.includes(name)));
  return { chatId: asName(request.id, 'id'), intent: intentOf(request), body, encoder: aiSdkEncoder };
}

function intentOf(request: Fields): Intent {
  const { trigger = 'submit-message' } = request;
  if (trigger !== 'submit-message' && trigger !== 'regenerate-message')
    throw new HttpError(400, 'trigger must be submit-message or regenerate-message.');
  const messageId = asOptionalName(request.messageId, 'messageId');
  const messages = asList(request.messages, 'messages');
  const last = messages.at(-1);
  if (last?.role === 'user') {
    const message = messageOf(last);
    const lastMessageId = asOptionalName(request.lastMessageId, 'lastMessageId');
    const intent = { kind: 'message', message, targetId: message.id, lastMessageId } as const;
    const requestId = asOptionalName(request.requestId, 'requestId');
    if (trigger === 'regenerate-message') return { ...intent, action: 'regenerate', requestId };
    if (messageId === undefined) return { ...intent, action: 'add' };
    return { ...intent, action: 'edit', targetId: messageId, requestId };
  }
  if (last?.role !== 'assistant' || trigger === 'regenerate-message')
    throw new HttpError(
      400,
      "The last of messages must be the user's, or the assistant's with a decision or an answer.",
    );
  const { parts } = messages.find(({ id }) => id === messageId) ?? last;
  return { kind: 'replies', replies: asList(parts, 'parts').flatMap(repliesOf) };
}

function messageOf(message: Fields): UserMessage {
  const parts = asList(message.parts, 'parts');
  const texts = parts.filter(({ type }) => type === 'text').map((part) => asText(part.text, "A part's text"));
  const files = parts
    .filter(({ type }) => type === 'file')
    .map((part) => ({
      url: asText(part.url, "A file's url"),
      name: asOptionalText(part.filename, 'filename'),
      mimeType: asOptionalText(part.mediaType, 'mediaType'),
    }));
  return { id: asName(message.id, "A message's id"), text: texts.join('\n'), files };
}

function repliesOf(part: Fields): Reply[] {
  if (part.state === 'approval-responded') {
    const { id, approved, reason } = asObject(part.approval, 'approval');
    const callId = asText(id, 'approval.id');
    return [
      { callId, approves: asBoolean(approved, 'approval.approved'), reason: asOptionalText(reason, 'approval.reason') },
    ];
  }
  if (part.providerExecuted || (part.state !== 'output-available' && part.state !== 'output-error')) return [];
  const callId = asText(part.toolCallId, 'toolCallId');
  if (part.state === 'output-available') return [{ callId, answers: [part.output ?? null] }];
  return [{ callId, cancels: true, reason: asOptionalText(part.errorText, 'errorText') }];
}

export const aiSdkEncoder: Encoder = {
  headers: { 'x-vercel-ai-ui-message-stream': 'v1' },
  trailer: 'data: [DONE]\n\n',
  start: (messageId) => [{ type: 'start', messageId }],
  encode: chunksOf,
};

export interface Chunk extends Fields {
  readonly type: string;
}

/** Without `providerExecuted`, the browser would take a call for its own to run. */
export function chunksOf(update: Update): Chunk[] {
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
    case 'data':
      return [{ type: `data-${update.name}`, id: update.callId, data: update.data }];
    case 'result':
      return [
        { type: 'tool-output-available', toolCallId: update.callId, output: update.output, providerExecuted },
        ...update.files.map(fileChunk),
      ];
    case 'error':
      return [{ type: 'tool-output-error', toolCallId: update.callId, errorText: update.text, providerExecuted }];
    case 'denied':
      // The client requires an `approval` on a denied part, and a replay has not sent one yet.
      return [approvalRequest(update), { type: 'tool-output-denied', toolCallId: update.callId }];
    case 'file':
      return [fileChunk(update.file)];
    case 'state':
      return [{ type: 'data-state', id: 'state', data: update.state }];
    case 'source':
      return [{ type: 'source-url', sourceId: update.url, url: update.url, title: update.title }];
    case 'end':
      return endingOf(update);
  }
}

function fileChunk({ url, mimeType }: Attachment): Chunk {
  return { type: 'file', url, mediaType: mimeType };
}

function approvalRequest({ callId }: { readonly callId: string }): Chunk {
  return { type: 'tool-approval-request', approvalId: callId, toolCallId: callId };
}

const FINISH_REASONS = { done: 'stop', paused: 'tool-calls', stopped: 'other' };

function endingOf({ status, code, approvals, questions }: Ending): Chunk[] {
  const messageMetadata = { status, code };
  const forBrowser = questions
    .filter(({ canShowAgain }) => canShowAgain)
    .map(({ callId: toolCallId, toolName, arguments: input }) => {
      return { type: 'tool-input-available', toolCallId, toolName, input, providerExecuted: false };
    });
  const open = [...approvals.map(approvalRequest), ...forBrowser];
  if (status === 'failed')
    return [...open, { type: 'message-metadata', messageMetadata }, { type: 'error', errorText: code }];
  return [...open, { type: 'finish-step' }, { type: 'finish', finishReason: FINISH_REASONS[status], messageMetadata }];
}
