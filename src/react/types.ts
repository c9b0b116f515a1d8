import type { FileUIPart, UIDataTypes, UIMessage } from 'ai' with { 'resolution-mode': 'import' };

type DataOf<M> = M extends UIMessage<unknown, infer Data> ? Data : never;
type ToolsOf<M> = M extends UIMessage<unknown, UIDataTypes, infer Tools> ? Tools : never;
type ToolName<M> = keyof ToolsOf<M> & string;

/** A refused or failed request. `status` is the HTTP status, and is absent if the server could not be reached. */
export type ChatError = Error & { readonly status?: number };

export interface AgentChatOptions<M extends UIMessage = UIMessage> {
  /** The chat to show. A new id starts an empty chat. */
  readonly id: string;
  /** The handler's path or URL. Default `/api/chat`. */
  readonly api?: string;
  /** Sent beside each message, for the handler's `body` and `prepare`. */
  readonly body?: object | (() => object);
  readonly headers?: Record<string, string> | (() => Record<string, string> | Promise<Record<string, string>>);
  readonly credentials?: 'include' | 'same-origin' | 'omit';
  readonly fetch?: typeof fetch;
  /** Called once for each call that waits for an answer from the page. Answer it with `addToolOutput`. */
  readonly onToolCall?: (options: {
    toolCall: {
      [Name in ToolName<M>]: { toolName: Name; toolCallId: string; input: ToolsOf<M>[Name]['input'] };
    }[ToolName<M>];
  }) => unknown;
}

export interface NewMessage {
  readonly text?: string;
  /** Files that the user chose, or file parts of the message that is being edited. */
  readonly files?: ArrayLike<File | FileUIPart>;
  /** The message to replace. Its answer and all later turns are dropped. */
  readonly messageId?: string;
}

export type ToolOutput<M extends UIMessage = UIMessage> = {
  [Name in ToolName<M>]: { readonly tool: Name; readonly toolCallId: string } & (
    | { readonly state?: 'output-available'; readonly output: ToolsOf<M>[Name]['output'] }
    | { readonly state: 'output-error'; readonly errorText: string }
  );
}[ToolName<M>];

/** What the page shows. */
export interface ChatSnapshot<M extends UIMessage = UIMessage> {
  /** The stored messages, followed by those that this tab has not sent yet. */
  readonly messages: M[];
  /** The values of the handler's `reveal.state`. */
  readonly state: (DataOf<M> extends { state: infer State } ? State : unknown) | undefined;
  /** As `useChat`'s. An answer that is under way counts, whichever tab asked for it. */
  readonly status: 'ready' | 'submitted' | 'streaming' | 'error';
  /** Why the chat cannot be loaded, or why the last action failed. A failed answer has `metadata.status` instead. */
  readonly error: ChatError | undefined;
  /** True until the stored messages have arrived, also while `error` says why they have not. */
  readonly isLoading: boolean;
  readonly hasOlder: boolean;
}

/** No promise here rejects. Each resolves once the page shows the outcome, and does not wait for the model. */
export interface ChatActions<M extends UIMessage = UIMessage> {
  sendMessage(this: void, message: NewMessage, options?: { readonly body?: object }): Promise<void>;
  /** Replaces the answer `messageId`, or the answer to that message. By default it is the last answer. */
  regenerate(this: void, options?: { readonly messageId?: string; readonly body?: object }): Promise<void>;
  /** Ends the answer under way on the server, and the messages queued behind it. */
  stop(this: void): Promise<void>;
  addToolApprovalResponse(
    this: void,
    decision: { readonly id: string; readonly approved: boolean; readonly reason?: string },
  ): Promise<void>;
  addToolOutput(this: void, output: ToolOutput<M>): Promise<void>;
  /** Sends an unsent message again. It runs once, even if the first attempt did arrive. */
  resend(this: void, messageId: string): Promise<void>;
  /** Removes an unsent message. */
  discard(this: void, messageId: string): void;
  /** Adds the 50 turns before the first one shown. */
  loadOlder(this: void): Promise<void>;
  /** Clears `error`, and loads the chat again now. */
  retry(this: void): Promise<void>;
}

export type AgentChat<M extends UIMessage = UIMessage> = ChatSnapshot<M> & ChatActions<M> & { readonly id: string };
