import type { IncomingMessage } from 'node:http';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { ConfigError } from '../core/errors';
import type { Approval } from '../core/events';
import { checkOptions } from '../core/options';
import type { Awaitable } from '../core/types';
import type { Metadata } from '../log/run-record';
import { checkLimits } from '../run/input';
import type { Limits } from '../run/line/request';

const DEFAULT_PATH = '/api/chat';
const LIMITS = ['maxTurns', 'maxRequests', 'tokenBudget', 'costBudget'];

interface Identity {
  readonly userId: string;
  readonly tenantId?: string;
  /** Whether this user may decide the calls of their own chats. By default they wait for someone else. */
  readonly canApprove?: boolean | ((call: Approval) => boolean);
}

type WithContext<C> = unknown extends C ? { readonly context?: unknown } : { readonly context: C };

/** Who is asking. `context` is required unless the agent needs none, or `prepare` gives it. */
export type ChatUser<C = unknown> = Identity & WithContext<C>;

/** What `prepare` gives for one message. */
export interface Prepared<C = unknown> {
  /** Replaces the one from `auth`. */
  readonly context?: C;
  readonly metadata?: Metadata;
  /** Overrides the handler's `limits`. */
  readonly limits?: Limits;
  /** Text or JSON that the model reads before the message, such as what the user is looking at. */
  readonly note?: unknown;
}

export interface PrepareRequest<C = unknown, Body = unknown> {
  /** What `auth` gave. */
  readonly user: Identity & { readonly context?: C };
  readonly body: Body;
  /** `resume`: a stored run goes on after a decision or a restart. `body` is then its message's, and only `context` is used. */
  readonly trigger: 'message' | 'resume';
}

export interface Reveal {
  /** The tools whose arguments, progress, results and media the browser gets. */
  readonly tools?: true | readonly string[];
  readonly reasoning?: boolean;
  /** The state keys, or `@Persist` fields of the context, whose values the browser gets. */
  readonly state?: readonly string[];
}

interface CommonOptions<Body> {
  /** Where the handler is mounted, as the browser sees it. Default `/api/chat`. */
  readonly path?: string;
  /** What the browser gets beyond text, and each call's name and status. */
  readonly reveal?: boolean | Reveal;
  /** A schema for what the page sends beside a message. Other bodies get 422. Without it, `prepare` gets no body. */
  readonly body?: StandardSchemaV1<unknown, Body>;
  /** Default 10 MiB. */
  readonly maxBodyBytes?: number;
  /** For each run. */
  readonly limits?: Limits;
  /** Given a promise of each run's end, for hosts that stop working once they have answered, such as Next.js's `after`. */
  readonly waitUntil?: (ended: Promise<unknown>) => void;
}

interface Callbacks<C, Body, User, Result> {
  /** Names the user from your own sign-in. Giving nothing answers 401. Behind `handler.node`, `node` is Node's request. */
  auth(request: Request, node?: IncomingMessage): Awaitable<User | undefined | null | false>;
  /** Sets up the run of each message, or refuses the message with a `Response`. */
  prepare?(request: PrepareRequest<C, Body>): Awaitable<Result | Response>;
}

/** The agent's context comes from `auth` or from `prepare`. */
export type ChatOptions<C = unknown, Body = unknown> = CommonOptions<Body> &
  (
    | Callbacks<C, Body, ChatUser<C>, Prepared<C> | undefined | void>
    | Required<Callbacks<C, Body, Identity, Prepared<C> & WithContext<C>>>
  );

export function revealOf({ reveal }: ChatOptions): Reveal {
  return reveal === true ? { tools: true, reasoning: true } : reveal || {};
}

export function pathOf({ path = DEFAULT_PATH }: ChatOptions): string {
  return path.replace(/\/$/, '');
}

export function checkChatOptions(options: ChatOptions): void {
  const names = ['auth', 'path', 'reveal', 'body', 'prepare', 'maxBodyBytes', 'limits', 'waitUntil'];
  checkOptions('chatHandler', options, names);
  if (typeof options?.auth !== 'function')
    throw new ConfigError('chatHandler needs auth, a function that gives { userId } for a signed-in request.');
  const { path = DEFAULT_PATH, reveal, body, limits, maxBodyBytes } = options;
  if (!path.startsWith('/'))
    throw new ConfigError(`The path of chatHandler must begin with /, as ${DEFAULT_PATH} does.`);
  if (body !== undefined && typeof body?.['~standard']?.validate !== 'function')
    throw new ConfigError('The body of chatHandler must be a Standard Schema, such as one of Zod, Valibot or ArkType.');
  checkOptions('limits', limits, LIMITS);
  checkLimits({ maxBodyBytes });
  checkOptions('reveal', Object(reveal) as object, ['tools', 'reasoning', 'state']);
  const { tools = true, state = [] } = revealOf(options);
  if (!Array.isArray(state) || state.some((key) => typeof key !== 'string'))
    throw new ConfigError('reveal.state must be a list of state keys or @Persist fields.');
  if (state.some((key: string) => key.startsWith('temp:')))
    throw new ConfigError('reveal.state cannot show a temp: key, since it is not stored. Leave out the prefix.');
  if (tools !== true && !Array.isArray(tools)) throw new ConfigError('reveal.tools must be true or a list of names.');
}

export function checkPrepared(prepared: Prepared): void {
  checkOptions('What prepare gives', prepared, ['context', 'metadata', 'limits', 'note']);
  checkOptions('limits', prepared.limits, LIMITS);
}
