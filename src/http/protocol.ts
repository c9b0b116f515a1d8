import type { Approval, OpenQuestion } from '../core/events';

/* What the two protocols have in common: what a browser may ask for, and what it may be told. */

/** A file in a message. The URL of an upload is checked when it is stored. */
export interface Attachment {
  readonly url: string;
  readonly name?: string;
  readonly mimeType?: string;
}

export interface UserMessage {
  readonly id: string;
  readonly text: string;
  readonly files: readonly Attachment[];
}

/** A decision or an answer for a waiting call. */
export interface Reply {
  readonly callId: string;
  /** The call is turned down, whatever it waits for. */
  readonly cancels?: boolean;
  /** Set only by a reply that can approve, so that an answer never passes for an approval. */
  readonly approves?: boolean;
  readonly reason?: string;
  /** The possible readings of the answer, likeliest first: AG-UI sends the number 42 and the text "42" alike. */
  readonly answers?: readonly unknown[];
}

export interface MessageIntent {
  readonly kind: 'message';
  readonly message: UserMessage;
  /** AG-UI does not say, so `infer` goes by whether the chat has the message, and whether its content has changed. */
  readonly action: 'add' | 'edit' | 'regenerate' | 'infer';
  /** The id of the message to edit or regenerate. An edit may give the message a new id. */
  readonly targetId: string;
  /** The newest message that the page shows. Needed to edit or regenerate any turn but the last. */
  readonly lastMessageId?: string;
  /** The client's own id for this request, which stays the same if the request is repeated. */
  readonly requestId?: string;
}

export type Intent =
  | MessageIntent
  | { readonly kind: 'replies'; readonly replies: readonly Reply[] }
  /** The client sends nothing new, and wants the current chat. */
  | { readonly kind: 'attach' };

/** What is read from a POST. The client's copy of the history is ignored. */
export interface Post {
  readonly chatId: string;
  readonly intent: Intent;
  /** The app's own fields, not yet checked. */
  readonly body: unknown;
  readonly encoder: Encoder;
}

export interface Ending {
  readonly kind: 'end';
  readonly status: 'done' | 'paused' | 'stopped' | 'failed';
  /** Why it failed. */
  readonly code?: string;
  /** What this user can act on. */
  readonly approvals: readonly Approval[];
  /** `canShowAgain` is false if the client would take the question's call, sent again, for a second call. */
  readonly questions: readonly (OpenQuestion & { readonly canShowAgain: boolean })[];
}

interface OfCall {
  readonly callId: string;
  readonly toolName: string;
  /** The id of the step that holds the call. */
  readonly step: string;
}

/** One change to an answer, with nothing in it that the browser may not see. */
export type Update =
  | { readonly kind: 'step'; readonly isFirst: boolean }
  | { readonly kind: 'open' | 'close'; readonly span: Span; readonly id: string }
  | { readonly kind: 'delta'; readonly span: Span; readonly id: string; readonly delta: string }
  | ({ readonly kind: 'arguments'; readonly isFirst: boolean; readonly delta: string } & OfCall)
  /** May come again, with arguments that were hidden at first. `input` is null if it was never checked. */
  | ({ readonly kind: 'call'; readonly input: unknown } & OfCall)
  /** Replaces the earlier data of that name for that call. For an `answer`, `callId` is the run's id. */
  | { readonly kind: 'data'; readonly name: DataName; readonly callId: string; readonly data: unknown }
  | {
      readonly kind: 'result';
      readonly callId: string;
      readonly output: unknown;
      readonly files: readonly Attachment[];
    }
  | { readonly kind: 'error'; readonly callId: string; readonly text: string }
  | { readonly kind: 'denied'; readonly callId: string }
  | { readonly kind: 'file'; readonly step: string; readonly file: Attachment }
  | { readonly kind: 'state'; readonly state: Readonly<Record<string, unknown>> }
  | { readonly kind: 'source'; readonly url: string; readonly title?: string }
  | Ending;

/** A stretch of a reply that is streamed as one part. */
export type Span = 'text' | 'reasoning';
export type DataName = 'progress' | 'question' | 'approval' | 'approval-details' | 'answer';

/** A user's message and the answer to it, as they are shown. */
export interface Exchange {
  readonly message?: UserMessage;
  readonly answerId: string;
  /** Empty while the answer is under way, since its stream gives it from the start. */
  readonly updates: readonly Update[];
}

/** Writes one response in a protocol's own chunks. */
export interface Encoder {
  readonly headers?: Readonly<Record<string, string>>;
  /** What follows the last chunk. */
  readonly trailer?: string;
  /** @param history Given to a client that attaches. */
  start(answerId: string, history?: readonly Exchange[]): object[];
  encode(update: Update): object[];
}
