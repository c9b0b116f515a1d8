import { asList, asName, asObject, asOptionalName, asOptionalText, asText, type Fields } from './body';
import { HttpError } from './errors';
import type {
  Attachment,
  Encoder,
  Ending,
  Exchange,
  Intent,
  MessageIntent,
  Post,
  Reply,
  Span,
  Update,
  UserMessage,
} from './protocol';

/* AG-UI 1.0. Of `tools` only the names are read, and `context` and `state` are ignored. */

export function readAgUi(body: Fields): Post {
  const [threadId, runId] = [asName(body.threadId, 'threadId'), asName(body.runId, 'runId')];
  const browserTools = asList(body.tools ?? [], 'tools').map(({ name }) => name);
  const messages = asList(body.messages, 'messages');
  const results = messages
    .slice(messages.findLastIndex(({ role }) => role === 'user' || role === 'assistant') + 1)
    .filter(({ role, id, toolCallId }) => role === 'tool' && id !== resultId(asText(toolCallId, 'toolCallId')))
    .map(resultOf);
  const replies = [...asList(body.resume ?? [], 'resume').map(replyOf), ...results];
  const { lastMessageId: seen, ...forwarded } = asObject(body.forwardedProps ?? {}, 'forwardedProps');
  const ids = { requestId: runId, lastMessageId: asOptionalName(seen, 'lastMessageId') };
  const encoder = new AgUiEncoder({ threadId, runId }, browserTools, results);
  return { chatId: threadId, intent: intentOf(messages.at(-1), replies, ids), body: forwarded, encoder };
}

function intentOf(
  last: Fields | undefined,
  replies: readonly Reply[],
  ids: Pick<MessageIntent, 'requestId' | 'lastMessageId'>,
): Intent {
  // A client must cancel its interrupts before it can send a message. The message declines them anyway.
  if (last?.role !== 'user' || !replies.every(({ cancels }) => cancels))
    return replies.length ? { kind: 'replies', replies } : { kind: 'attach' };
  const message = messageOf(last);
  return { kind: 'message', message, action: replies.length ? 'add' : 'infer', targetId: message.id, ...ids };
}

function messageOf({ id, content }: Fields): UserMessage {
  const parts = typeof content === 'string' ? [{ type: 'text', text: content }] : asList(content, 'content');
  const texts = parts.filter(({ type }) => type === 'text').map((part) => asText(part.text, "A part's text"));
  const files = parts.filter(({ type }) => type !== 'text').map(attachmentOf);
  return { id: asName(id, "A message's id"), text: texts.join('\n'), files };
}

function attachmentOf(part: Fields): Attachment {
  const source = asObject(part.source, "A part's source");
  const value = asText(source.value, 'source.value');
  return {
    url: source.type === 'data' ? `data:;base64,${value}` : value,
    name: asOptionalText((part.metadata as Fields | undefined)?.filename, 'metadata.filename'),
    mimeType: asOptionalText(source.mimeType, 'source.mimeType'),
  };
}

function replyOf({ interruptId, status, payload = null }: Fields): Reply {
  const callId = asText(interruptId, 'interruptId');
  const { approved, reason } = (payload ?? {}) as Fields;
  const reply = { callId, reason: typeof reason === 'string' ? reason : undefined };
  if (status === 'cancelled') return { ...reply, cancels: true };
  if (status !== 'resolved') throw new HttpError(400, 'The status in resume must be resolved or cancelled.');
  return { ...reply, answers: [payload], approves: typeof approved === 'boolean' ? approved : undefined };
}

/** A result is always text, so only the tool's type can say whether `42` is a number. */
function resultOf({ toolCallId, content, error }: Fields): Reply {
  const callId = asText(toolCallId, 'toolCallId');
  if (error) return { callId, cancels: true, reason: asText(error, 'error') };
  const written = asText(content, "A tool message's content");
  try {
    return { callId, answers: [JSON.parse(written), written] };
  } catch {
    return { callId, answers: [written] };
  }
}

/** The message id of a result that we sent. A result with any other id was made by the client. */
function resultId(callId: string): string {
  return `${callId}:result`;
}

function spanId({ span, id }: { readonly span: Span; readonly id: string }): string {
  return span === 'text' ? id : `${id}:reasoning`;
}

type MessageFields = Fields & { readonly messageId: string };

const ROLES = { text: 'assistant', reasoning: 'reasoning' };
const CONTENTS = { text: 'TEXT_MESSAGE_CONTENT', reasoning: 'REASONING_MESSAGE_CONTENT' };
const APPROVAL_SCHEMA = {
  type: 'object',
  properties: { approved: { type: 'boolean' }, reason: { type: 'string' } },
  required: ['approved'],
};

class AgUiEncoder implements Encoder {
  /** The arguments so far of the call that is being written. */
  private written?: { readonly callId: string; text: string };

  constructor(
    private readonly ids: { readonly threadId: string; readonly runId: string },
    private readonly browserTools: readonly unknown[],
    /** The client has these results already, as messages of its own. */
    private readonly results: readonly Reply[],
  ) {}

  start(_answerId: string, history?: readonly Exchange[]): object[] {
    const snapshot = history ? [{ type: 'MESSAGES_SNAPSHOT', messages: history.flatMap(messagesOf) }] : [];
    return [{ type: 'RUN_STARTED', ...this.ids }, ...snapshot];
  }

  encode(update: Update): object[] {
    switch (update.kind) {
      case 'delta':
        return [{ type: CONTENTS[update.span], messageId: spanId(update), delta: update.delta }];
      case 'open':
      case 'close':
        return edgeOf(update);
      case 'step':
        return this.endArguments();
      case 'arguments':
        return this.addArguments(update, update.delta);
      case 'call': {
        const whole = JSON.stringify(update.input ?? {});
        const { callId, text: soFar = '' } = this.written ?? {};
        // If what was streamed is not the start of the final arguments, the call is started again.
        if (callId !== update.callId || !whole.startsWith(soFar))
          return [...this.endArguments(), ...this.addArguments(update, whole), ...this.endArguments()];
        return [...this.addArguments(update, whole.slice(soFar.length)), ...this.endArguments()];
      }
      case 'data':
        return [{ type: 'ACTIVITY_SNAPSHOT', ...activityOf(update) }];
      case 'file':
        return [{ type: 'ACTIVITY_SNAPSHOT', ...fileActivityOf(update) }];
      case 'state':
        return [{ type: 'STATE_SNAPSHOT', snapshot: update.state }];
      case 'source':
        return [{ type: 'CUSTOM', name: 'source', value: { url: update.url, title: update.title } }];
      case 'end':
        return [...this.endArguments(), this.endingOf(update)];
      default:
        if (this.results.some(({ callId }) => callId === update.callId)) return [];
        return [{ type: 'TOOL_CALL_RESULT', ...toolResultOf(update) }];
    }
  }

  private addArguments({ callId, toolName, step }: Extract<Update, { toolName: string }>, delta: string): object[] {
    const start = { type: 'TOOL_CALL_START', toolCallId: callId, toolCallName: toolName, parentMessageId: step };
    const events = this.written ? [] : [start];
    (this.written ??= { callId, text: '' }).text += delta;
    return delta ? [...events, { type: 'TOOL_CALL_ARGS', toolCallId: callId, delta }] : events;
  }

  private endArguments(): object[] {
    const { written } = this;
    this.written = undefined;
    return written ? [{ type: 'TOOL_CALL_END', toolCallId: written.callId }] : [];
  }

  private endingOf({ status, code, approvals, questions }: Ending): object {
    if (status === 'failed') return { type: 'RUN_ERROR', message: code, code };
    const finished = (outcome: object): object => ({ type: 'RUN_FINISHED', ...this.ids, outcome });
    if (status === 'stopped') return finished({ type: 'cancelled' });
    if (!approvals.length && questions.every(({ toolName }) => this.browserTools.includes(toolName))) {
      const pending = questions.map(({ callId }) => callId);
      return finished({ type: 'success', ...(pending.length && { pendingToolCallIds: pending }) });
    }
    const interrupts = [
      ...approvals.map(({ callId: id }) => ({
        id,
        reason: 'approval',
        toolCallId: id,
        responseSchema: APPROVAL_SCHEMA,
      })),
      ...questions.map(({ callId: id, details, schema }) => ({
        id,
        reason: 'question',
        toolCallId: id,
        responseSchema: schema,
        metadata: { details },
      })),
    ];
    return finished({ type: 'interrupt', interrupts });
  }
}

function edgeOf({ kind, span, id }: Extract<Update, { kind: 'open' | 'close' }>): object[] {
  const messageId = spanId({ span, id });
  const event = (type: string, role?: string): object => ({ type, messageId, role });
  if (span === 'text') return [kind === 'open' ? event('TEXT_MESSAGE_START', 'assistant') : event('TEXT_MESSAGE_END')];
  if (kind === 'open') return [event('REASONING_START'), event('REASONING_MESSAGE_START', 'reasoning')];
  return [event('REASONING_MESSAGE_END'), event('REASONING_END')];
}

function activityOf({ name, callId, data }: Extract<Update, { kind: 'data' }>): MessageFields {
  return { messageId: `${callId}:${name}`, activityType: name, content: { toolCallId: callId, data } };
}

/** An assistant's message in AG-UI holds only text, so a generated file is an activity. */
function fileActivityOf({ step, file }: Extract<Update, { kind: 'file' }>): MessageFields {
  return { messageId: `${step}:${file.name}`, activityType: 'file', content: { ...file } };
}

function toolResultOf(update: Extract<Update, { kind: 'result' | 'error' | 'denied' }>): MessageFields {
  const result = { messageId: resultId(update.callId), role: 'tool', toolCallId: update.callId };
  if (update.kind !== 'result')
    return { ...result, content: JSON.stringify({ error: update.kind === 'error' ? update.text : 'denied' }) };
  const { output, files } = update;
  return { ...result, content: contentOf(typeof output === 'string' ? output : JSON.stringify(output), files) };
}

function contentOf(words: string, files: readonly Attachment[]): string | object[] {
  if (!files.length) return words;
  const parts = files.map(({ url, name, mimeType }) => ({
    type: mimeType?.startsWith('image/') ? 'image' : 'document',
    source: { type: 'url', value: url, mimeType },
    metadata: { filename: name },
  }));
  return [{ type: 'text', text: words }, ...parts];
}

/** The messages that a client would build from a stored exchange. Each stored text arrives as one delta. */
function messagesOf({ message, updates }: Exchange): object[] {
  const messages = new Map<string, Fields>();
  const calls = new Map<string, { id: string; step: string } & Fields>();
  const set = ({ messageId: id, ...rest }: MessageFields): unknown =>
    messages.set(id, { ...messages.get(id), id, ...rest });
  if (message) set({ messageId: message.id, role: 'user', content: contentOf(message.text, message.files) });
  for (const update of updates) {
    if (update.kind === 'delta') set({ messageId: spanId(update), role: ROLES[update.span], content: update.delta });
    else if (update.kind === 'data') set({ role: 'activity', ...activityOf(update) });
    else if (update.kind === 'file') set({ role: 'activity', ...fileActivityOf(update) });
    else if (update.kind === 'result' || update.kind === 'error' || update.kind === 'denied') set(toolResultOf(update));
    else if (update.kind === 'call') {
      const { callId: id, toolName: name, step, input } = update;
      calls.set(id, { id, step, type: 'function', function: { name, arguments: JSON.stringify(input ?? {}) } });
      const toolCalls = [...calls.values()].flatMap(({ step: its, ...call }) => (its === step ? call : []));
      set({ messageId: step, role: 'assistant', toolCalls });
    }
  }
  return [...messages.values()];
}
