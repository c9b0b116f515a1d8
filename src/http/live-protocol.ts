/* What `GET path/ID/live` sends to `useAgentChat`. Types only, so the page loads nothing of the server. */

export interface Part {
  readonly type: string;
  readonly [field: string]: unknown;
}

/** The AI SDK's `UIMessage`. */
export interface Message {
  readonly id: string;
  readonly role: 'user' | 'assistant';
  readonly metadata?: { readonly status: string; readonly code?: string };
  readonly parts: readonly Part[];
}

/** The first update of a connection is always a `chat`, with every message in full. */
export type LiveUpdate =
  | {
      readonly type: 'chat';
      /** Differs for each tenant, user and chat. */
      readonly key: string;
      /** All messages in order. An id stands for a message that has not changed. */
      readonly messages: readonly (Message | string)[];
      readonly turns: number;
      readonly hasOlder: boolean;
    }
  /** Replaces or adds a part of the message `id`. */
  | { readonly type: 'part'; readonly id: string; readonly index: number; readonly part: Part }
  /** Appends to a part's text. */
  | { readonly type: 'text'; readonly id: string; readonly index: number; readonly text: string }
  | { readonly type: 'state'; readonly state: Readonly<Record<string, unknown>> };
