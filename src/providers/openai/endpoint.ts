import type { ClientOptions } from 'openai';
import { ConfigError } from '../../core/errors';
import type { HostedTool, ModelReply, ModelRequest } from '../../model/model';
import type { Api, Target } from './api';
import { BodyWriter } from './body';
import { chat } from './chat';
import { Connection, isOpenAI, type OpenAIClient } from './connection';
import { exchange } from './exchange';
import { requestError } from './failure';
import type { OpenAIOptions } from './options';
import { responses } from './responses';

const OPENAI_URL = 'https://api.openai.com/v1';
const AZURE_HOST = /\.azure\.(com|us|cn)$/;

/** One model at one address, through one API. */
export class Endpoint {
  readonly maxTools: number | undefined;
  readonly #api: Api;
  readonly #url: URL;
  readonly #target: Target;
  readonly #writer: BodyWriter;
  readonly #options: ClientOptions;
  readonly #client: OpenAIClient | undefined;
  #connection: Connection | undefined;

  constructor(
    readonly name: string,
    { api, client, strict = true, ...options }: OpenAIOptions,
  ) {
    const [ignored] = Object.entries(options).find(([, value]) => value !== undefined) ?? [];
    if (client && ignored)
      throw new ConfigError(`openai() got both client and ${ignored}. Set ${ignored} on the client.`);
    const url = parseUrl(client?.baseURL ?? options.baseURL ?? process.env.OPENAI_BASE_URL?.trim());
    const own = isOpenAI(url);
    api ??= own ? 'responses' : 'chat';
    if (api !== 'chat' && api !== 'responses') {
      throw new ConfigError(`openai() has no api ${JSON.stringify(api)}. Use 'responses' or 'chat'.`);
    }
    this.#api = api === 'chat' ? chat : responses;
    this.#url = url;
    // One host can serve many makers' models, and each refuses the others' reasoning.
    this.#target = {
      model: name,
      source: `${api} ${url.host} ${name}`,
      official: own || AZURE_HOST.test(url.hostname),
    };
    this.#writer = new BodyWriter(this.#api, this.#target, strict);
    this.#options = options;
    this.#client = client;
    this.maxTools = this.#api.maxTools;
  }

  /** Throws a `ConfigError` unless a request with these tools can be sent. */
  verify(hostedTools: readonly HostedTool[]): Connection {
    if (hostedTools[0] && this.#api === chat) {
      throw new ConfigError(
        `The hosted tool ${hostedTools[0].hosted.type} needs the Responses API, but ${this.name} uses Chat Completions. ` +
          `Use openai(name, { api: 'responses' }), or remove the tool.`,
      );
    }
    return (this.#connection ??= new Connection(this.#url, this.#options, this.#client));
  }

  async respond(request: ModelRequest): Promise<ModelReply> {
    const { signal, tools } = request;
    signal.throwIfAborted();
    const connection = this.verify(request.hostedTools);
    if (tools.length > (this.maxTools ?? Infinity)) {
      throw new ConfigError(
        `Chat Completions takes at most ${this.maxTools} tools, and ${this.name} was given ${tools.length}. ` +
          `Defer some, or use openai(name, { api: 'responses' }).`,
      );
    }
    const body = this.#writer.write(request);
    const send = (own: AbortSignal): Promise<Response> => connection.post(this.#api.path, this.name, body, own);
    try {
      return await exchange(send, this.#api.reader(this.#target, request.onText), signal, connection.timeoutMs);
    } catch (error) {
      signal.throwIfAborted();
      throw requestError(error, `${this.name} at ${this.#url.host}`, (text) => connection.redact(text));
    }
  }
}

function parseUrl(text: string | undefined): URL {
  const url = URL.canParse((text ||= OPENAI_URL)) ? new URL(text) : undefined;
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  // The text is not quoted, since it may be a key that was put in the wrong place.
  throw new ConfigError(
    'The base URL must start with http:// or https://, as in http://localhost:8080/v1. Check OPENAI_BASE_URL or the baseURL option.',
  );
}
