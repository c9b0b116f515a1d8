import type { Approval, OpenQuestion } from '../core/events';

/* What the two protocols have in common: what a browser may ask for, and what it may be told. */

/** A file of a message. Its URL is checked only when it is to be stored. */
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

/** What a browser says to a call that waits. */
export interface Reply {
  readonly callId: string;
  /** The call is turned down, whatever it waits for. */
  readonly cancels?: boolean;
  /** Set only by a reply that can approve, so that an answer never passes for an approval. */
  readonly approves?: boolean;
  readonly reason?: string;
  /** The values that the reply can stand for, likeliest first. */
  readonly answers?: readonly unknown[];
}

export type Intent =
  | {
      readonly kind: 'message';
      readonly message: UserMessage;
      /** What is meant if the chat has a message of that id. `either` goes by whether its text has changed. */
      readonly ifKnown: 'refuse' | 'edit' | 'regenerate' | 'either';
    }
  | { readonly kind: 'replies'; readonly replies: readonly Reply[] }
  /** Nothing is new, and the client wants the chat as it stands. */
  | { readonly kind: 'attach' };

/** All that is taken from a POST. The client's copy of the history is no part of it. */
export interface Post {
  readonly chatId: string;
  readonly intent: Intent;
  /** The client's own id for this request. */
  readonly key?: string;
  readonly encoder: Encoder;
}

export interface Ending {
  readonly kind: 'end';
  readonly status: 'done' | 'paused' | 'stopped' | 'failed';
  /** Why it failed. */
  readonly code?: string;
  /** What this user can act on. */
  readonly approvals: readonly Approval[];
  readonly questions: readonly (OpenQuestion & { readonly isInStep: boolean })[];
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
  /** Replaces the earlier note of that name on that call. For an `answer`, `callId` is the run's id. */
  | { readonly kind: 'note'; readonly name: Note; readonly callId: string; readonly data: unknown }
  | {
      readonly kind: 'result';
      readonly callId: string;
      readonly output: unknown;
      readonly files: readonly Attachment[];
    }
  | { readonly kind: 'error'; readonly callId: string; readonly text: string }
  | { readonly kind: 'denied'; readonly callId: string }
  | { readonly kind: 'source'; readonly url: string; readonly title?: string }
  | Ending;

export type Span = 'text' | 'reasoning';
export type Note = 'progress' | 'question' | 'approval' | 'approval-details' | 'answer';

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
