import type { ClientOptions } from 'openai';
import { ConfigError, ModelError } from '../../core/errors';
import { type Item, textOf } from '../../core/items';
import { checkIdleTimeout, type IdleLimits, idleLimits, LONG_IDLE_MS } from '../../model/idle';
import type { HostedTool, ModelReply, ModelRequest } from '../../model/model';
import { type Failure, withRetries } from '../../model/retry';
import { respondWithoutFormat } from '../shared/answer-tool';
import { type Capabilities, capabilitiesOf, isLocal } from '../shared/capabilities';
import { failedCall } from '../shared/chat-calls';
import { MediaView } from '../shared/media';
import { withValidNames } from '../shared/property-names';
import { withThinkTags } from '../shared/think-tags';
import { classifyReported } from '../shared/transient';
import { reportSpent } from '../shared/report-spent';
import { WatchedListener } from '../shared/watched-listener';
import type { Api, Target } from './api';
import { BodyWriter } from './body';
import { chat, keepThinking } from './chat';
import { Connection, type OpenAIClient } from './connection';
import { exchange } from './exchange';
import { type ClientError, CutOff, ReplyError, requestError } from './failure';
import type { OpenAIOptions } from './options';
import { responses } from './responses';

const OPENAI_URL = 'https://api.openai.com/v1';
const APIS = { chat, responses };
const CHARS_PER_TOKEN = 4;

/** What it takes to send requests to one model over one API. */
interface Route {
  readonly api: Api;
  readonly target: Target;
  readonly writer: BodyWriter;
  readonly media: MediaView;
}

/** One model at one address. */
export class Endpoint {
  readonly provider: string;
  readonly baseURL: string;
  readonly contextWindow: number | undefined;
  readonly #url: URL;
  readonly #capabilities: Capabilities;
  readonly #options: ClientOptions;
  readonly #client: OpenAIClient | undefined;
  /** The app chose the API, so it is never changed. */
  readonly #chosen: boolean;
  readonly #idleTimeoutMs: number | undefined;
  #route: Route;
  #connection: Connection | undefined;

  constructor(
    readonly name: string,
    { api, client, strict, server, contextWindow, idleTimeoutMs, ...options }: OpenAIOptions,
  ) {
    const [ignored] = Object.entries(options).find(([, value]) => value !== undefined) ?? [];
    if (client && ignored)
      throw new ConfigError(`openai() got both client and ${ignored}. Set ${ignored} on the client.`);
    if (api !== undefined && !Object.hasOwn(APIS, api)) {
      throw new ConfigError(`openai() has no api ${JSON.stringify(api)}. Use 'responses' or 'chat'.`);
    }
    if (contextWindow !== undefined && !(Number.isInteger(contextWindow) && contextWindow > 0)) {
      throw new ConfigError(`contextWindow must be a number of tokens, not ${String(contextWindow)}.`);
    }
    checkIdleTimeout(idleTimeoutMs);
    const url = parseUrl(client?.baseURL ?? options.baseURL ?? process.env.OPENAI_BASE_URL?.trim());
    const capabilities = capabilitiesOf(url, name, server ?? (client && 'apiVersion' in client ? 'azure' : undefined));
    this.provider = capabilities.provider;
    this.baseURL = url.origin + url.pathname;
    this.contextWindow = contextWindow ?? capabilities.silentWindow;
    this.#url = url;
    this.#capabilities = { ...capabilities, strict: strict ?? capabilities.strict };
    this.#options = options;
    this.#client = client;
    this.#idleTimeoutMs = idleTimeoutMs;
    this.#chosen = api !== undefined;
    this.#route = this.#routeOver(api ?? capabilities.api);
  }

  get maxTools(): number | undefined {
    return this.#route.api.maxTools;
  }

  /** Throws a `ConfigError` unless a request with these tools can be sent. */
  verify(hostedTools: readonly HostedTool[]): Connection {
    if (hostedTools[0] && this.#route.api === chat) {
      throw new ConfigError(
        `The hosted tool ${hostedTools[0].hosted.type} needs the Responses API, but ${this.name} uses Chat Completions. ` +
          `Use openai(name, { api: 'responses' }), or remove the tool.`,
      );
    }
    return (this.#connection ??= new Connection(this.#url, this.#options, this.#client));
  }

  readonly respond = (request: ModelRequest): Promise<ModelReply> => {
    const { signal, tools, hostedTools, output } = request;
    signal.throwIfAborted();
    this.verify(hostedTools);
    if (tools.length > (this.maxTools ?? Infinity)) {
      throw new ConfigError(
        `Chat Completions takes at most ${this.maxTools} tools, and ${this.name} was given ${tools.length}. ` +
          `Defer some, or use openai(name, { api: 'responses' }).`,
      );
    }
    const { format, silentWindow, anyPropertyName } = this.#capabilities;
    if (output && format !== 'always' && (format === 'never' || tools.length + hostedTools.length > 0)) {
      return respondWithoutFormat(request, this.respond, this.maxTools);
    }
    if (silentWindow) this.#checkLength(request);
    return anyPropertyName ? this.#ask(request) : withValidNames(request, this.#ask);
  };

  readonly #ask = (request: ModelRequest): Promise<ModelReply> =>
    withThinkTags(
      request,
      (asked) => this.#send(this.#route, asked),
      (reply, think) => (this.#route.api === chat ? keepThinking(reply, think, this.#route.target.source) : reply),
    );

  #routeOver(name: keyof typeof APIS): Route {
    const api = APIS[name];
    const target: Target = {
      ...this.#capabilities,
      additionalTools: this.#capabilities.additionalTools && api === responses,
      // Azure's client names the deployment in the path only on Chat Completions.
      model:
        (api === responses && (this.#client as { deploymentName?: string } | undefined)?.deploymentName) || this.name,
      // One host can serve many makers' models, and each refuses the others' reasoning.
      source: `${name} ${this.#url.host} ${this.name}`,
    };
    const { partsInResults } = api;
    const media = new MediaView({
      ...target,
      partsInResults,
      replaysFilesOf: api === chat ? undefined : target.source,
    });
    return { api, target, writer: new BodyWriter(api, target), media };
  }

  /** Fails a request that the server would silently truncate. The runner then shortens the history. */
  #checkLength({ instructions, items, tools }: ModelRequest): void {
    const lengthOf = (item: Item): number =>
      textOf(item).length + (item.role === 'assistant' && item.calls ? JSON.stringify(item.calls).length : 0);
    const chars = items.reduce((sum, item) => sum + lengthOf(item), instructions.length + JSON.stringify(tools).length);
    const tokens = Math.round(chars / CHARS_PER_TOKEN);
    if (tokens <= this.contextWindow!) return;
    throw new ModelError(
      `The request to ${this.name} has about ${tokens} tokens, and Ollama silently drops what is past its window, taken to be ${this.contextWindow}. ` +
        'Raise OLLAMA_CONTEXT_LENGTH on the server, and give openai() the same contextWindow.',
      { contextTooLong: true },
    );
  }

  #idleLimits(request: ModelRequest): IdleLimits {
    // The client's `timeout` counts only if the app has changed it.
    const { timeoutMs } = this.#connection!;
    const given = this.#idleTimeoutMs ?? this.#options.timeout ?? (timeoutMs === LONG_IDLE_MS ? undefined : timeoutMs);
    return idleLimits(this.name, request, given, isLocal(this.#url));
  }

  async #send(route: Route, request: ModelRequest): Promise<ModelReply> {
    const { api, target, writer, media } = route;
    const { signal } = request;
    const connection = this.#connection!;
    const body = writer.write(MediaView.isNeeded(request.items) ? await media.show(request) : request);
    signal.throwIfAborted();
    const limits = this.#idleLimits(request);
    const post = (own: AbortSignal): Promise<Response> =>
      connection.post(api.path, this.name, body, own, limits.startMs);
    const listener = new WatchedListener(request);
    const attempt = async (): Promise<ModelReply> => {
      const reader = api.reader(target.source, listener);
      try {
        return await exchange(post, reader, signal, limits);
      } catch (thrown) {
        const { error: reported } = (thrown ?? {}) as ClientError;
        if (api === chat && failedCall(reported)) {
          reader.whole({ error: reported });
          return reader.finish(true);
        }
        reportSpent(request, reader.spent);
        throw thrown;
      }
    };
    const classify = (error: unknown): Failure => {
      if (listener.hasStreamed || error instanceof CutOff) return { retryable: !listener.hasStreamed };
      return error instanceof ReplyError ? classifyReported(error.error) : connection.classify(error);
    };
    try {
      return await withRetries(attempt, classify, signal, connection.maxRetries);
    } catch (thrown) {
      signal.throwIfAborted();
      const error = requestError(thrown, `${this.name} at ${this.#url.host}`, (text) => connection.redact(text));
      if (api !== chat || this.#chosen || !wantsResponses(error)) throw error;
      return await this.#moveToResponses(request, error);
    }
  }

  /** Tries the Responses API, and switches to it only if that works, since the error may only have quoted a user's text. */
  async #moveToResponses(request: ModelRequest, refusal: ModelError): Promise<ModelReply> {
    const route = this.#routeOver('responses');
    try {
      const reply = await this.#send(route, request);
      this.#route = route;
      return reply;
    } catch (error) {
      throw error instanceof ModelError && error.status === 404 ? refusal : error;
    }
  }
}

/** OpenAI's newer models take tools only on Responses. A proxy or a deployment's name hides the model, so the error is the only sign. */
function wantsResponses({ status, message }: ModelError): boolean {
  return (status === 400 || status === 404) && message.includes('v1/responses');
}

function parseUrl(text: string | undefined): URL {
  const url = URL.canParse((text ||= OPENAI_URL)) ? new URL(text) : undefined;
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  // The text is not quoted, since it may be a key that was put in the wrong place.
  throw new ConfigError(
    'The base URL must start with http:// or https://, as in http://localhost:8080/v1. Check OPENAI_BASE_URL or the baseURL option.',
  );
}
