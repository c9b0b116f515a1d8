import type { IncomingMessage } from 'node:http';
import type { Approval } from '../core/events';
import type { Awaitable } from '../core/types';
import type { RunOptions } from '../run/options';

/** Who is asking. `context` is required unless the agent needs none. */
export type ChatUser<C = unknown> = {
  readonly userId: string;
  readonly tenantId?: string;
  /** Whether this user may decide the calls of their own chats. By default they wait for someone else. */
  readonly canApprove?: boolean | ((call: Approval) => boolean);
} & (unknown extends C ? { readonly context?: unknown } : { readonly context: C });

export interface Reveal {
  /** The tools whose arguments, progress, results and media the browser gets. */
  readonly tools?: true | readonly string[];
  readonly reasoning?: boolean;
  /** The state keys, or `@Persist` fields of the context, whose values the browser gets. */
  readonly state?: readonly string[];
}

export interface ChatOptions<C = unknown> {
  /** Names the user from your own sign-in. Giving nothing answers 401. Behind `handler.node`, `node` is Node's request. */
  auth(request: Request, node?: IncomingMessage): Awaitable<ChatUser<C> | undefined | null | false>;
  /** Where the handler is mounted, as the browser sees it. Default `/api/chat`. */
  readonly path?: string;
  /** What the browser gets beyond text, and each call's name and status. */
  readonly reveal?: boolean | Reveal;
  /** Default 10 MiB. */
  readonly maxBodyBytes?: number;
  /** For each run. */
  readonly limits?: Pick<RunOptions, 'maxTurns' | 'maxRequests' | 'tokenBudget' | 'costBudget'>;
  /** Given a promise of each run's end, for hosts that stop working once they have answered, such as Next.js's `after`. */
  readonly waitUntil?: (ended: Promise<unknown>) => void;
}

export function revealOf({ reveal }: ChatOptions): Reveal {
  return reveal === true ? { tools: true, reasoning: true } : reveal || {};
}
