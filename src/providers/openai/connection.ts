import type { ClientOptions, OpenAI } from 'openai';
import { ConfigError, messageOf } from '../../core/errors';
import { type Failure, isRetryableStatus } from '../../model/retry';
import { redactError, secretsOf } from '../../model/secrets';
import { isLocal, serverAt } from '../shared/capabilities';
import { type Dispatcher, withoutTimeouts } from './dispatcher';
import { type ClientError, statusOf } from './failure';

/** An `OpenAI` or `AzureOpenAI` instance, from any copy of the package at version 6 or 7. */
export interface OpenAIClient {
  readonly baseURL: string;
  readonly timeout: number;
  request(options: never): unknown;
}

/** Members that both versions of the client have, but that are not in their public types. */
interface Internals {
  readonly fetch: typeof fetch;
  readonly apiVersion?: string;
  readonly deploymentName?: string;
  readonly _options: ClientOptions;
  getUserAgent(): string;
  makeStatusError(status: number, body: unknown, ...rest: unknown[]): Error;
}

const HEADERS = { 'content-type': 'application/json' };

/** Azure's earlier versions have the Responses API only on the v1 path, which takes no version. */
const FIRST_WITH_RESPONSES = '2025-03';

/** The keys to remember when `apiKey` is a function. A slow request may have been sent with an earlier one. */
const MAX_KEYS = 16;

/** The official client, which owns the URL, authentication and HTTP errors. */
export class Connection {
  readonly #client: OpenAI;
  readonly #url: URL;
  readonly #azureVersion: string | undefined;
  readonly #fetchOptions: object | undefined;
  #keys: string[] = [];

  constructor(url: URL, options: ClientOptions, ready: OpenAIClient | undefined) {
    this.#url = url;
    this.#client = keepingErrorBodies((ready as OpenAI | undefined) ?? createClient(url, options), ready !== undefined);
    const { apiVersion, fetch } = this.#client as unknown as Internals;
    const { dispatcher } = (this.#client.fetchOptions ?? {}) as { dispatcher?: Dispatcher };
    this.#azureVersion = apiVersion;
    // The app's own `fetch` may choose a dispatcher, such as a proxy, and ours must not replace that.
    this.#fetchOptions =
      dispatcher || fetch === globalThis.fetch ? { dispatcher: withoutTimeouts(dispatcher) } : undefined;
  }

  get timeoutMs(): number {
    return this.#client.timeout;
  }

  get maxRetries(): number {
    return this.#client.maxRetries;
  }

  /** Makes one attempt, and resolves once the headers of a good response have come. */
  async post(path: string, model: string, json: string, signal: AbortSignal, timeout: number): Promise<Response> {
    const { apiKey } = this.#client;
    if (apiKey && !this.#keys.includes(apiKey)) this.#keys = [...this.#keys, apiKey].slice(-MAX_KEYS);
    const version = this.#azureVersion;
    // Azure's client takes only an object, and reads the deployment's name from it.
    const body = version ? Object.assign(Buffer.from(json), { model }) : json;
    const isUnversioned = path === '/responses' && version && version < FIRST_WITH_RESPONSES;
    const options = {
      method: 'post' as const,
      path: isUnversioned ? `/v1${path}` : path,
      query: isUnversioned ? { 'api-version': undefined } : undefined,
      body: body as unknown,
      headers: HEADERS,
      signal,
      timeout,
      maxRetries: 0,
      fetchOptions: this.#fetchOptions,
    };
    try {
      return await this.#client.request(options).asResponse();
    } finally {
      // The client's options stay in memory until a full garbage collection, and a body may be megabytes long.
      options.body = undefined;
    }
  }

  /** Whether an error of the client is worth another attempt. */
  readonly classify = (error: unknown): Failure => {
    const [status, { headers }] = [statusOf(error), (error ?? {}) as ClientError];
    if (status) return { headers, retryable: isRetryableStatus(status) || headers?.get('x-should-retry') === 'true' };
    return { retryable: error instanceof (this.#client.constructor as typeof OpenAI).APIConnectionError };
  };

  redact(text: string): string {
    const { defaultHeaders, defaultQuery } = (this.#client as unknown as Internals)._options;
    const named = [...pairsOf(defaultHeaders), ...pairsOf(defaultQuery)];
    return redactError(text, [this.#client.apiKey ?? '', ...this.#keys, ...secretsOf(this.#url, named)]);
  }
}

/** The client takes headers as a record, a list of pairs or `Headers`, and keeps some under `values`. */
function pairsOf(given: unknown): Iterable<[string, unknown]> {
  const source = (given as { values?: unknown } | undefined)?.values;
  const fields = (typeof source === 'object' ? source : given) ?? {};
  return Symbol.iterator in (fields as object) ? (fields as Iterable<[string, unknown]>) : Object.entries(fields);
}

/** @returns The key to send, or `undefined` if the client signs in by other means. */
function keyFor(url: URL, options: ClientOptions): ClientOptions['apiKey'] {
  if (options.apiKey || options.workloadIdentity || options.provider || 'credential' in options) return options.apiKey;
  const { OPENAI_API_KEY: key, OPENAI_BASE_URL: baseURL = '' } = process.env;
  // OPENAI_API_KEY goes only to OpenAI, or to the server that OPENAI_BASE_URL names.
  const isOpenAI = serverAt(url) === 'openai' && url.protocol === 'https:';
  const meant = isOpenAI || (URL.canParse(baseURL) && new URL(baseURL).origin === url.origin);
  if (meant && key?.trim()) return key.trim();
  // The client refuses to start without a key.
  if (isLocal(url) || secretsOf(url, pairsOf(options.defaultHeaders)).some(Boolean)) return 'none';
  const fix = meant
    ? 'Set OPENAI_API_KEY, or pass apiKey to openai(). For a local server, set OPENAI_BASE_URL instead.'
    : 'Pass apiKey to openai(), or set OPENAI_API_KEY together with OPENAI_BASE_URL.';
  throw new ConfigError(`There is no API key for ${url.host}. ${fix}`);
}

function createClient(url: URL, options: ClientOptions): OpenAI {
  const apiKey = keyFor(url, options);
  const { OpenAI } = require('openai') as typeof import('openai');
  try {
    return new OpenAI({ ...options, apiKey });
  } catch (error) {
    throw new ConfigError(`The options of openai() are wrong: ${messageOf(error)}`);
  }
}

/**
 * Version 6 drops the body of an error unless it has an `error` field, as those of vLLM and Mistral do not.
 * @param shared The client is the app's, and must stay as it is.
 */
function keepingErrorBodies(client: OpenAI, shared: boolean): OpenAI {
  const given = client as unknown as Internals;
  if (!given.getUserAgent().includes('/JS 6.')) return client;
  const { apiVersion, deploymentName: deployment } = given;
  const own = shared ? client.withOptions({ ...(apiVersion && { apiVersion, deployment }) } as ClientOptions) : client;
  const make = given.makeStatusError.bind(own);
  (own as unknown as Internals).makeStatusError = (status, body, ...rest) =>
    make(status, body && !(body as ClientError).error ? { error: body } : body, ...rest);
  return own;
}
