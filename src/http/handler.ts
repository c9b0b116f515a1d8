import type { IncomingMessage, ServerResponse } from 'node:http';
import type { AgentClass } from '../agent/agent';
import { agentOf, renamedIn } from '../agent/definition';
import { ConfigError } from '../core/errors';
import { checkOptions } from '../core/options';
import { sessionLog } from '../log/names';
import type { BaseRunner } from '../run/base-runner';
import { checkId, checkLimits } from '../run/input';
import { type Artifact, RunArtifacts } from '../state/artifacts';
import type { WorkerClient } from '../workers/temporal/client';
import { readAgUi } from './ag-ui';
import { aiSdkEncoder, readAiSdk, uiMessages } from './ai-sdk';
import { checkJson, type Fields, label, readBody } from './body';
import { Chat, type ChatRunner, type Setting } from './chat';
import { serveNode } from './node';
import { type ChatOptions, revealOf } from './options';
import { Problem } from './problem';
import type { Encoder } from './protocol';
import { type Answer, streamOf } from './stream';

const PATH = '/api/chat';
const MAX_BODY_BYTES = 10 * 2 ** 20;
const PAGE = 20;
const MAX_PAGE = 100;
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

/** Serves an agent to `useChat` and to AG-UI clients. The history stays in the runner's store. */
export function chatHandler<C, O>(
  runner: BaseRunner,
  agent: AgentClass<C, O>,
  options: ChatOptions<NoInfer<C>>,
): ChatHandler;
/** The same with runs on workers, which build their own context. */
export function chatHandler<C, O>(client: WorkerClient, agent: AgentClass<C, O>, options: ChatOptions): ChatHandler;
export function chatHandler(runner: BaseRunner | WorkerClient, agent: AgentClass, options: ChatOptions): ChatHandler {
  const isRemote = !('work' in runner);
  agentOf(agent);
  const given = options as ChatOptions;
  check(given);

  async function handle(request: Request, node?: IncomingMessage): Promise<Response> {
    try {
      const user = await options.auth(request, node);
      if (!user) throw new Problem(401, 'Sign in first.');
      checkId(user.userId, 'The userId that auth gives');
      const own = user.tenantId === undefined ? runner : runner.tenant(user.tenantId);
      return await route({ runner: own as ChatRunner, isRemote, agent, options: given, user }, request);
    } catch (error) {
      if (!(error instanceof Problem)) runner.services.report(error, {});
      const { status, message, headers } = error instanceof Problem ? error : new Problem(500, 'The server failed.');
      // As plain text, since `useChat` makes the body its error's message.
      return new Response(message, { status, headers: { ...PRIVATE, ...headers } });
    }
  }

  const node: ChatHandler['node'] = (incoming, outgoing) =>
    serveNode(incoming, outgoing, (request) => handle(request, incoming));
  return Object.assign((request: Request) => handle(request), { node, agent: agent as AgentClass, options: given });
}

function check(options: ChatOptions): void {
  checkOptions('chatHandler', options, ['auth', 'path', 'reveal', 'maxBodyBytes', 'limits', 'waitUntil']);
  if (typeof options?.auth !== 'function')
    throw new ConfigError('chatHandler needs auth, a function that gives { userId } for a signed-in request.');
  const { path = PATH, reveal, limits, maxBodyBytes } = options;
  if (!path.startsWith('/')) throw new ConfigError(`The path of chatHandler must begin with /, as ${PATH} does.`);
  checkOptions('limits', limits, ['maxTurns', 'maxRequests', 'tokenBudget', 'costBudget']);
  checkLimits({ maxBodyBytes });
  checkOptions('reveal', Object(reveal) as object, ['tools', 'reasoning', 'state']);
  const { tools = true, state = [] } = revealOf(options);
  if (!Array.isArray(state) || state.some((key) => typeof key !== 'string'))
    throw new ConfigError('reveal.state must be a list of state keys or @Persist fields.');
  if (tools !== true && !Array.isArray(tools)) throw new ConfigError('reveal.tools must be true or a list of names.');
}

function pathOf({ path = PATH }: ChatOptions): string {
  return path.replace(/\/$/, '');
}

type Action = (setting: Setting, request: Request, id: string, name: string) => Promise<Response>;

const ROUTES: Readonly<Record<string, Readonly<Record<string, Action>>>> = {
  '': {
    GET: list,
    async POST(setting, request) {
      const body = await bodyOf(setting, request);
      const { chatId, intent, key, encoder } = 'threadId' in body ? readAgUi(body) : readAiSdk(body);
      const chat = chatOf(setting, chatId);
      return streaming(setting, chat, await chat.post(intent, key), encoder);
    },
  },
  '/ID': {
    GET: async (setting, _, id) => Response.json(uiMessages(await chatOf(setting, id).history()), { headers: PRIVATE }),
    PATCH: async (setting, request, id) =>
      done(chatOf(setting, id).rename(label((await bodyOf(setting, request)).title, 'title'))),
    DELETE: (setting, _, id) => done(chatOf(setting, id).erase()),
  },
  '/ID/stream': {
    async GET(setting, _, id) {
      const chat = chatOf(setting, id);
      const answer = await chat.current();
      return answer ? streaming(setting, chat, answer, aiSdkEncoder) : done();
    },
  },
  '/ID/stop': {
    POST(setting, request, id) {
      checkJson(request);
      return done(chatOf(setting, id).stop());
    },
  },
  '/ID/files/NAME': {
    async GET(setting, { url }, id, name) {
      const version = new URL(url).searchParams.get('version');
      return download(await chatOf(setting, id).file(name, version === null ? undefined : Number(version)));
    },
  },
};

function route(setting: Setting, request: Request): Promise<Response> {
  const base = pathOf(setting.options);
  const [head, ...segments] = new URL(request.url).pathname.replace(/\/$/, '').replace(base, '\0').split('/');
  const shape = segments.map((segment, index) => `/${['ID', segment][index] ?? 'NAME'}`).join('');
  const actions = head === '\0' && ROUTES[shape];
  if (!actions) throw new Problem(404, `There is no such route. The chat is served under ${base || '/'}.`);
  const allow = Object.keys(actions);
  if (!allow.includes(request.method))
    throw new Problem(405, `This route takes ${allow.join(', ')}.`, { allow: allow.join(', ') });
  const [id = '', , name = ''] = segments.map(unescape);
  return actions[request.method]!(setting, request, id, name);
}

function unescape(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new Problem(400, 'The path has a malformed escape.');
  }
}

function chatOf(setting: Setting, id: string): Chat {
  const { tools = [], reasoning = false } = revealOf(setting.options);
  const { userId, canApprove } = setting.user;
  // No URL can name these.
  if (/^\.\.?$/.test(label(id, "A chat's id"))) throw new Problem(400, `A chat's id cannot be ${id}`);
  const nameOf = (toolName: string): string => renamedIn(agentOf(setting.agent)).get(toolName) ?? toolName;
  const { store } = setting.runner.services;
  const artifacts = new RunArtifacts({ store, userId, sessionId: id, logId: sessionLog({ id, userId }).id });
  return new Chat(setting, id, {
    nameOf,
    userId,
    reasoning,
    reveals: (toolName) => tools === true || tools.includes(nameOf(toolName)),
    agent: agentOf(setting.agent),
    artifacts,
    // Nothing but `true` will do, so that the promise of an async test approves nothing.
    canApprove: (call) =>
      call.from !== 'app' &&
      (typeof canApprove === 'function' ? canApprove({ ...call, toolName: nameOf(call.toolName) }) : canApprove) ===
        true,
    urlOf: (name, version) =>
      `${pathOf(setting.options)}/${encodeURIComponent(id)}/files/${encodeURIComponent(name)}${version === undefined ? '' : `?version=${version}`}`,
  });
}

function bodyOf({ options }: Setting, request: Request): Promise<Fields> {
  return readBody(request, options.maxBodyBytes ?? MAX_BODY_BYTES);
}

function streaming({ runner }: Setting, chat: Chat, answer: Answer, encoder: Encoder): Response {
  return streamOf(answer, encoder, chat.policy, (error) => runner.services.report(error, { runId: answer.id }));
}

async function done(work?: Promise<void>): Promise<Response> {
  await work;
  return new Response(null, { status: 204, headers: PRIVATE });
}

async function list({ runner, user }: Setting, request: Request): Promise<Response> {
  const query = new URL(request.url).searchParams;
  const limit = Number(query.get('limit') ?? PAGE);
  if (!Number.isInteger(limit) || limit < 1 || limit > MAX_PAGE)
    throw new Problem(400, `limit must be a whole number from 1 to ${MAX_PAGE}.`);
  const after = query.get('after') ?? undefined;
  const found = await runner.sessions.list({ userId: user.userId, limit: limit + 1, after }).catch((error: unknown) => {
    throw error instanceof ConfigError && after !== undefined
      ? new Problem(400, "after must be a page's next.")
      : error;
  });
  const chats = found.slice(0, limit).map(({ id, title, updatedAt }) => ({ id, title, updatedAt }));
  return Response.json({ chats, next: found[limit] && found[limit - 1]!.cursor }, { headers: PRIVATE });
}

/** A user or a model chose the bytes and the type, so they must not run as a page of this site. */
function download({ data, mimeType }: Artifact): Response {
  const headers = {
    ...PRIVATE,
    'content-type': mimeType,
    'content-security-policy': "sandbox; default-src 'none'; style-src 'unsafe-inline'",
    'content-disposition': mimeType.startsWith('image/') ? 'inline' : 'attachment',
  };
  return new Response(data, { headers });
}
