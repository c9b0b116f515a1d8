import type { IncomingMessage, ServerResponse } from 'node:http';
import type { AgentClass } from '../agent/agent';
import { agentOf } from '../agent/definition';
import { ConfigError } from '../core/errors';
import type { BaseRunner } from '../run/base-runner';
import { checkId } from '../run/input';
import { reportFor } from '../run/line/advance';
import type { ErrorSource } from '../tool/context';
import type { WorkerClient } from '../workers/temporal/client';
import { readAgUi } from './ag-ui';
import { aiSdkEncoder, readAiSdk } from './ai-sdk';
import { asName, checkJson, type Fields, readBody } from './body';
import { type Caller, Chat, type ChatRunner } from './chat';
import { decide } from './decide';
import { downloadHeaders, loadFile } from './files';
import { liveFeed } from './live';
import { serveNode } from './node';
import { type ChatOptions, checkChatOptions, pathOf } from './options';
import { HttpError, RefusedByApp } from './errors';
import type { Encoder } from './protocol';
import { send } from './send';
import { type Answer, streamOf } from './stream';
import { PAGE_TURNS } from './transcript';
import { uiMessagesOf } from './ui-messages';

const MAX_BODY_BYTES = 10 * 2 ** 20;
const PAGE_CHATS = 20;
const MAX_PAGE_CHATS = 100;
const MAX_PAGE_TURNS = 100_000;
const PRIVATE = { 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' };

/** Answers every route under its path. It never rejects. */
export interface ChatHandler {
  (request: Request): Promise<Response>;
  /** The same for Express, NestJS and `node:http`. */
  readonly node: (request: IncomingMessage, response: ServerResponse) => Promise<void>;
  /** What it was made with, which `toolhand types` reads. */
  readonly agent: AgentClass;
  readonly options: ChatOptions;
}

/** Serves an agent to `useAgentChat`, `useChat` and AG-UI clients. The history stays in the runner's store. */
export function chatHandler<C, O, Body = undefined>(
  runner: BaseRunner,
  agent: AgentClass<C, O>,
  options: ChatOptions<NoInfer<C>, Body>,
): ChatHandler;
/** The same with runs on workers, which build their own context. */
export function chatHandler<C, O, Body = undefined>(
  client: WorkerClient,
  agent: AgentClass<C, O>,
  options: ChatOptions<unknown, Body>,
): ChatHandler;
export function chatHandler(runner: BaseRunner | WorkerClient, agent: AgentClass, options: ChatOptions): ChatHandler {
  const isRemote = !('work' in runner);
  agentOf(agent);
  checkChatOptions(options);

  async function handle(request: Request, node?: IncomingMessage): Promise<Response> {
    let source: ErrorSource = {};
    try {
      const user = await options.auth(request, node);
      if (!user) throw new HttpError(401, 'Sign in first.');
      checkId(user.userId, 'The userId that auth gives');
      source = { userId: user.userId, tenantId: user.tenantId };
      const own = user.tenantId === undefined ? runner : runner.tenant(user.tenantId);
      return await route({ runner: own as ChatRunner, isRemote, agent, options, user }, request);
    } catch (error) {
      if (error instanceof RefusedByApp) return error.response;
      const { status, message, headers } = httpErrorOf(error, source);
      // As plain text, since `useChat` makes the body its error's message.
      return new Response(message, { status, headers: { ...PRIVATE, ...headers } });
    }
  }

  function httpErrorOf(error: unknown, source: ErrorSource): HttpError {
    if (error instanceof HttpError) return error;
    const { jobs, report } = runner.services;
    if (jobs.closing.aborted) return new HttpError(503, 'The server is shutting down.', { 'retry-after': '1' });
    report(error, source);
    return new HttpError(500, 'The server failed.');
  }

  const node: ChatHandler['node'] = (incoming, outgoing) =>
    serveNode(incoming, outgoing, (request) => handle(request, incoming));
  return Object.assign((request: Request) => handle(request), { node, agent, options });
}

/** `id` is the chat's id and `name` the file's name. Each is empty if the route has none. */
type Action = (caller: Caller, request: Request, id: string, name: string) => Promise<Response> | Response;

const ROUTES: Readonly<Record<string, Readonly<Record<string, Action>>>> = {
  '': { GET: list, POST: post },
  '/ID': {
    async GET(caller, request, id) {
      const before = queryOf(request).get('before') ?? undefined;
      const limit = limitOf(request, MAX_PAGE_TURNS) ?? (before === undefined ? Infinity : PAGE_TURNS);
      const history = await chatOf(caller, id).history(limit, before);
      return Response.json(history.flatMap(uiMessagesOf), { headers: PRIVATE });
    },
    async PATCH(caller, request, id) {
      const { title } = await bodyOf(caller, request);
      return noContent(chatOf(caller, id).rename(asName(title, 'title')));
    },
    DELETE: (caller, _, id) => noContent(chatOf(caller, id).erase()),
  },
  '/ID/live': {
    GET(caller, request, id) {
      caller.runner.services.closed.throwIfAborted();
      return liveFeed(chatOf(caller, id), limitOf(request, MAX_PAGE_TURNS) ?? PAGE_TURNS);
    },
  },
  '/ID/stream': {
    async GET(caller, _, id) {
      const chat = chatOf(caller, id);
      const answer = await chat.current();
      return answer ? streaming(chat, answer, aiSdkEncoder) : noContent();
    },
  },
  '/ID/stop': {
    POST(caller, request, id) {
      checkJson(request);
      return noContent(chatOf(caller, id).stop());
    },
  },
  '/ID/files/NAME': {
    async GET(caller, request, id, name) {
      const { data, mimeType } = await loadFile(chatOf(caller, id), name, queryOf(request));
      return new Response(data, { headers: { ...PRIVATE, ...downloadHeaders(mimeType) } });
    },
  },
};

function route(caller: Caller, request: Request): Promise<Response> | Response {
  const base = pathOf(caller.options);
  const segments = segmentsUnder(base, new URL(request.url).pathname);
  // For example, /c1/files/a.txt has the pattern /ID/files/NAME.
  const pattern = segments?.map((segment, index) => `/${['ID', segment][index] ?? 'NAME'}`).join('');
  const actions = pattern !== undefined && ROUTES[pattern];
  if (!actions) throw new HttpError(404, `There is no such route. The chat is served under ${base || '/'}.`);
  const allow = Object.keys(actions);
  if (!allow.includes(request.method))
    throw new HttpError(405, `This route takes ${allow.join(', ')}.`, { allow: allow.join(', ') });
  const [id = '', , name = ''] = segments!.map(unescape);
  return actions[request.method]!(caller, request, id, name);
}

/** A proxy or Next.js's `basePath` takes a prefix off the path, so a request may begin with only the end of `base`. */
function segmentsUnder(base: string, path: string): string[] | undefined {
  const segments = path.replace(/\/$/, '').split('/').slice(1);
  const prefix = base.split('/').slice(1);
  do {
    if (prefix.every((segment, index) => segment === segments[index])) return segments.slice(prefix.length);
    prefix.shift();
  } while (prefix.length);
  return undefined;
}

function unescape(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new HttpError(400, 'The path has a malformed escape.');
  }
}

function chatOf(caller: Caller, id: string): Chat {
  // A URL cannot hold these as a segment.
  if (/^\.\.?$/.test(asName(id, "A chat's id"))) throw new HttpError(400, `A chat's id cannot be ${id}`);
  return new Chat(caller, id);
}

function bodyOf({ options }: Caller, request: Request): Promise<Fields> {
  return readBody(request, options.maxBodyBytes ?? MAX_BODY_BYTES);
}

function queryOf({ url }: Request): URLSearchParams {
  return new URL(url).searchParams;
}

function limitOf(request: Request, max: number): number | undefined {
  const given = queryOf(request).get('limit');
  if (given === null) return undefined;
  const limit = Number(given);
  if (Number.isInteger(limit) && limit >= 1 && limit <= max) return limit;
  throw new HttpError(400, `limit must be a whole number from 1 to ${max}.`);
}

function streaming(chat: Chat, answer: Answer, encoder: Encoder): Response {
  const { services } = chat;
  // A runner that closes cuts every stream. That is no error, since the pages reconnect.
  return streamOf(answer, encoder, chat, (error) => services.closed.aborted || reportFor(services, answer.id, error));
}

async function noContent(work?: Promise<void>): Promise<Response> {
  await work;
  return new Response(null, { status: 204, headers: PRIVATE });
}

async function post(caller: Caller, request: Request): Promise<Response> {
  const fields = await bodyOf(caller, request);
  const { chatId, intent, body, encoder } =
    'threadId' in fields && !('id' in fields) ? readAgUi(fields) : readAiSdk(fields);
  const chat = chatOf(caller, chatId);
  if (intent.kind === 'attach') return streaming(chat, await chat.attach(), encoder);
  const answer = intent.kind === 'replies' ? decide(chat, intent.replies, body) : send(chat, intent, body);
  return streaming(chat, await answer, encoder);
}

async function list({ runner, user }: Caller, request: Request): Promise<Response> {
  const limit = limitOf(request, MAX_PAGE_CHATS) ?? PAGE_CHATS;
  const after = queryOf(request).get('after') ?? undefined;
  const found = await runner.sessions.list({ userId: user.userId, limit: limit + 1, after }).catch((error: unknown) => {
    const isBadCursor = error instanceof ConfigError && after !== undefined;
    throw isBadCursor ? new HttpError(400, 'after must be the next of the page before.') : error;
  });
  const chats = found.slice(0, limit).map(({ id, title, updatedAt }) => ({ id, title, updatedAt }));
  return Response.json({ chats, next: found[limit] && found[limit - 1]!.cursor }, { headers: PRIVATE });
}
