import type { Message, Part } from '../http/live-protocol';
import { Connection } from './connection';
import { isSending, marked, newId, Outbox, type Outgoing, partsOf } from './outbox';
import { errorOf, readEvents, request } from './requests';
import type { AgentChatOptions, ChatActions, ChatError, ChatSnapshot, NewMessage } from './types';

declare const document: (EventTarget & { readonly hidden: boolean }) | undefined;

/** Time enough to upload 10 MiB on a slow line. */
const POST_TIMEOUT_MS = 180_000;
/** How long an accepted change may take to arrive on the connection before the chat is loaded afresh. */
const ECHO_MS = 2000;

/**
 * The state behind `useAgentChat`. Messages come only from the server, over the `Connection`. An action is a POST whose
 * effect comes back that way too, so there is no second copy of the chat that could drift from the stored one.
 */
export class ChatClient {
  private readonly connection = new Connection(
    () => this.options,
    () => this.publish(),
  );
  private readonly outbox = new Outbox();
  /** Decisions and answers on their way to the server, as changes to their calls' parts. */
  private readonly replies = new Map<string, Partial<Part>>();
  private readonly announcedCalls = new Set<unknown>();
  private readonly listeners = new Set<() => void>();
  /** For each POST whose effect the page does not show yet, a function that checks whether it does now. */
  private readonly pending = new Set<() => void>();
  /** Settles once the server has answered every POST so far. Each waits for this, so they arrive in order. */
  private queue: Promise<unknown> = Promise.resolve();
  private error?: ChatError;
  private snapshot: ChatSnapshot;

  constructor(public options: AgentChatOptions) {
    this.snapshot = this.takeSnapshot();
  }

  readonly getSnapshot = (): ChatSnapshot => this.snapshot;

  readonly subscribe = (listener: () => void): (() => void) => {
    const page = typeof document === 'undefined' ? undefined : document;
    const onVisibility = (): void => this.connectIfNeeded();
    page?.addEventListener('visibilitychange', onVisibility);
    this.listeners.add(listener);
    this.connectIfNeeded();
    return () => {
      page?.removeEventListener('visibilitychange', onVisibility);
      this.listeners.delete(listener);
      this.connectIfNeeded();
    };
  };

  readonly actions: ChatActions = {
    sendMessage: (message, options) => this.attempt(() => this.sendMessage(message, options?.body)),
    regenerate: ({ messageId, body } = {}) => this.attempt(() => this.regenerate(messageId, body)),
    stop: () => this.attempt(() => this.stop()),
    addToolApprovalResponse: ({ id, approved, reason }) =>
      this.attempt(() => this.reply(id, { state: 'approval-responded', approval: { id, approved, reason } })),
    addToolOutput: ({ tool: _, toolCallId, state = 'output-available', ...result }) =>
      this.attempt(() => this.reply(toolCallId, { state, ...result })),
    resend: (id) => this.attempt(() => this.resend(id)),
    discard: (id) => void this.attempt(async () => this.outbox.delete(id)),
    loadOlder: () => this.connection.loadOlder(),
    retry: () => this.attempt(() => this.connection.reload()),
  };

  private async attempt(action: () => Promise<void>): Promise<void> {
    this.error = undefined;
    try {
      await action();
    } catch (thrown) {
      this.error = errorOf(thrown);
    }
    this.publish();
  }

  private async sendMessage(given: NewMessage, body?: object): Promise<void> {
    const lastMessageId = this.lastMessageId();
    const message: Message = { id: newId(), role: 'user', parts: await partsOf(given) };
    const unsent = this.outbox.get(given.messageId);
    let replaces = given.messageId;
    // An edit of an unsent message takes its place, and replaces whatever that one was to replace.
    if (unsent && !isSending(unsent)) {
      this.outbox.delete(unsent.message.id);
      replaces = unsent.replaces;
    }
    await this.send({ message, replaces, body: this.bodyWith(body), createdAt: Date.now() }, lastMessageId);
  }

  private async resend(id: string): Promise<void> {
    const entry = this.outbox.get(id);
    if (!entry || isSending(entry)) return;
    const replaces = entry.replaces !== undefined && this.isStored(entry.replaces) ? entry.replaces : undefined;
    await this.send({ ...entry, replaces, createdAt: Date.now() }, this.lastMessageId());
  }

  private async send(entry: Outgoing, lastMessageId: string | undefined): Promise<void> {
    const { message, replaces, body } = entry;
    this.outbox.put(marked(entry, 'sending'));
    try {
      const fields = { appBody: body, messages: [message], messageId: replaces, lastMessageId };
      await this.post(fields, () => this.isStored(message.id));
      this.outbox.delete(message.id);
    } catch (error) {
      // The message may have arrived although its response did not.
      if (!this.outbox.get(message.id)) return;
      this.outbox.put(marked(entry, 'unsent'));
      throw error;
    }
  }

  private async regenerate(messageId: string | undefined, body?: object): Promise<void> {
    const { messages } = this.connection;
    const index = messageId === undefined ? messages.length - 1 : messages.findIndex(({ id }) => id === messageId);
    const asked = messages[index]?.role === 'user' ? messages[index] : messages[index - 1];
    if (asked?.role !== 'user') throw new Error("Only the answer to a user's message can be regenerated.");
    const fields = {
      appBody: this.bodyWith(body),
      trigger: 'regenerate-message',
      messages: [{ ...asked, parts: [] }],
      lastMessageId: this.lastMessageId(),
      requestId: newId(),
    };
    await this.post(fields, () => this.connection.messages.at(-1)?.id !== messages.at(-1)!.id);
  }

  private async reply(callId: string, change: Partial<Part>): Promise<void> {
    if (this.replies.has(callId)) return;
    const isSettled = (): boolean =>
      !this.connection.messages.some(({ parts }) => parts.some((part) => part.toolCallId === callId && isOpen(part)));
    this.replies.set(callId, change);
    try {
      const messages = [{ role: 'assistant', parts: [{ toolCallId: callId, ...change }] }];
      await this.post({ appBody: this.bodyWith(), messages }, isSettled);
    } finally {
      this.replies.delete(callId);
    }
  }

  private async stop(): Promise<void> {
    const path = `/${encodeURIComponent(this.options.id)}/stop`;
    const send = (): Promise<Response> => request(this.options, path, AbortSignal.timeout(POST_TIMEOUT_MS), {});
    // While a message is still on its way, stop the answer now, and stop again once that message has arrived.
    if (this.pending.size) this.queue = Promise.allSettled([this.queue, send()]);
    await this.inOrder(send);
  }

  private inOrder<T>(send: () => Promise<T>): Promise<T> {
    const result = this.queue.then(send);
    this.queue = result.catch(() => {});
    return result;
  }

  /** Sends a change, and resolves once the page shows it. Throws if the server refuses it or cannot be reached. */
  private async post(fields: object, isShown: () => boolean): Promise<void> {
    const reading = new AbortController();
    let check!: () => void;
    const shown = new Promise<void>((resolve) => (check = () => isShown() && resolve()));
    this.pending.add(check);
    this.publish();
    let timer = setTimeout(() => reading.abort(), POST_TIMEOUT_MS);
    try {
      const body = { ...fields, id: this.options.id };
      const response = await this.inOrder(() => request(this.options, '', reading.signal, body));
      clearTimeout(timer);
      // The response is read only to learn of a run that ends unseen, as when a worker's guardrail blocks its message.
      let failure: string | undefined;
      const ended = readEvents<{ errorText?: string; type: string }>(response, (chunks) => {
        failure ??= chunks.find(({ type }) => type === 'error')?.errorText;
      }).catch(() => {});
      await Promise.race([shown, ended]);
      // If the response ended first, the connection gets a moment to catch up.
      await Promise.race([shown, new Promise((resolve) => (timer = setTimeout(resolve, ECHO_MS)))]);
      if (!isShown()) await this.connection.reload();
      const error = this.connection.error ?? (failure === undefined ? undefined : new Error(failure));
      if (error && !isShown()) throw error;
    } finally {
      clearTimeout(timer);
      reading.abort();
      this.pending.delete(check);
    }
  }

  private bodyWith(more?: object): object {
    const { body } = this.options;
    return { ...(typeof body === 'function' ? (body as () => object)() : body), ...more };
  }

  private isStored(id: string): boolean {
    return this.connection.messages.some((message) => message.id === id);
  }

  /** The newest message that the user has seen. An edit or a regeneration drops nothing that came after it. */
  private lastMessageId(): string | undefined {
    return this.shownMessages().findLast(({ metadata }) => metadata?.status !== 'unsent')?.id;
  }

  /** A browser allows six connections to a site over HTTP/1.1, so a hidden tab disconnects unless an answer is under way. */
  private connectIfNeeded(): void {
    const isHidden = typeof document !== 'undefined' && document.hidden;
    const isWatched = this.listeners.size > 0 && (!isHidden || this.snapshot.status === 'streaming');
    this.connection.setOpen(isWatched || this.pending.size > 0);
  }

  private publish(): void {
    const { key } = this.connection;
    if (key) this.outbox.open(key);
    for (const entry of this.outbox.all) {
      if (!this.isStored(entry.message.id)) continue;
      this.outbox.delete(entry.message.id);
      if (!isSending(entry)) this.error = undefined;
    }
    for (const check of this.pending) check();
    this.snapshot = this.takeSnapshot();
    this.connectIfNeeded();
    for (const listener of this.listeners) listener();
    this.announceCalls();
  }

  private announceCalls(): void {
    const { onToolCall } = this.options;
    for (const part of onToolCall ? this.connection.messages.flatMap(({ parts }) => parts) : []) {
      if (!isQuestion(part) || this.announcedCalls.has(part.toolCallId)) continue;
      this.announcedCalls.add(part.toolCallId);
      const toolName = part.type.slice('tool-'.length);
      const toolCall = { toolName, toolCallId: part.toolCallId as string, input: part.input };
      queueMicrotask(() => onToolCall!({ toolCall }));
    }
  }

  /** The stored messages, with this tab's changes that are still on their way. */
  private shownMessages(): Message[] {
    const replyTo = (part: Part): Partial<Part> | undefined =>
      isOpen(part) ? this.replies.get(part.toolCallId as string) : undefined;
    const messages = this.connection.messages.map((message) =>
      this.replies.size && message.parts.some(replyTo)
        ? { ...message, parts: message.parts.map((part) => ({ ...part, ...replyTo(part) })) }
        : message,
    );
    for (const entry of this.outbox.all) {
      const replaced = isSending(entry) ? messages.findIndex(({ id }) => id === entry.replaces) : -1;
      if (replaced >= 0) messages.length = replaced;
      messages.push(entry.message);
    }
    return messages;
  }

  private takeSnapshot(): ChatSnapshot {
    const { key, state, hasOlder, error = this.error } = this.connection;
    const messages = this.shownMessages();
    const has = (status: string): boolean => messages.some(({ metadata }) => metadata?.status === status);
    let status: ChatSnapshot['status'] = error ? 'error' : 'ready';
    if (has('queued') || this.pending.size) status = 'submitted';
    if (has('streaming')) status = 'streaming';
    return { messages: messages as ChatSnapshot['messages'], state, status, error, isLoading: !key, hasOlder };
  }
}

function isQuestion({ state, providerExecuted }: Part): boolean {
  return state === 'input-available' && providerExecuted === false;
}

/** Whether a call waits for this user. */
function isOpen(part: Part): boolean {
  return part.state === 'approval-requested' || isQuestion(part);
}
