import type { ClientOptions, OpenAI } from 'openai';
import { ConfigError, messageOf } from '../../core/errors';
import { redact, secretsOf } from '../../model/secrets';

/** An `OpenAI` or `AzureOpenAI` instance, from any copy of the package at version 6 or 7. */
export interface OpenAIClient {
  readonly baseURL: string;
  readonly timeout: number;
  post(path: string, options?: never): unknown;
}

/** What both versions of the client have but do not declare for all. */
interface Internals {
  readonly fetch: typeof fetch;
  readonly apiVersion?: string;
  readonly deploymentName?: string;
  readonly _options: ClientOptions;
  getUserAgent(): string;
}

const HEADERS = { 'content-type': 'application/json' };
const MAX_RETRY_AFTER_MS = 60_000;

/** Loopback, private and link-local addresses, and names that only a local network resolves. */
const LOCAL_HOST =
  /^(?:(?:0\.0|127\.\d+|10\.\d+|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.\d+\.\d+|\[(?:::1|f[cde]\w\w:.*)\]|[^.:]+|.+\.(?:localhost|local|internal|lan|svc))$/;

/** The official client, which owns the URL, authentication, retries and HTTP errors. */
export class Connection {
  readonly #client: OpenAI;
  readonly #url: URL;
  readonly #azure: boolean;

  constructor(url: URL, options: ClientOptions, ready: OpenAIClient | undefined) {
    const client = (ready as OpenAI | undefined) ?? createClient(url, options);
    const { apiVersion, deploymentName: deployment, fetch } = client as unknown as Internals;
    this.#url = url;
    this.#azure = apiVersion !== undefined;
    this.#client = (client as unknown as Internals).getUserAgent().includes('/JS 6.')
      ? client.withOptions({ fetch: likeVersion7(fetch), ...(this.#azure && { apiVersion, deployment }) })
      : client;
  }

  get timeoutMs(): number {
    return this.#client.timeout;
  }

  /** Resolves once the headers of a good response have come. */
  post(path: string, model: string, json: string, signal: AbortSignal): Promise<Response> {
    // Azure's client takes only an object, and reads the deployment's name from it.
    const body = this.#azure ? Object.assign(Buffer.from(json), { model }) : json;
    return this.#client.post(path, { body, headers: HEADERS, signal }).asResponse();
  }

  redact(text: string): string {
    const { defaultHeaders, defaultQuery } = (this.#client as unknown as Internals)._options;
    const named = [...pairsOf(defaultHeaders), ...pairsOf(defaultQuery)];
    return redact(text, [this.#client.apiKey ?? '', ...secretsOf(this.#url, named)]);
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
  const local = LOCAL_HOST.test(url.hostname);
  const { OPENAI_API_KEY: key, OPENAI_BASE_URL: baseURL = '' } = process.env;
  // When another provider's own variable is unset, OpenAI's key must not go to it instead.
  const meant = local || isOpenAI(url) || (URL.canParse(baseURL) && new URL(baseURL).host === url.host);
  if (meant && key?.trim()) return key.trim();
  // The client refuses to start without a key.
  if (local || secretsOf(url, pairsOf(options.defaultHeaders)).some(Boolean)) return 'none';
  const fix = meant
    ? 'Set OPENAI_API_KEY, or pass apiKey to openai(). For a local server, set OPENAI_BASE_URL instead.'
    : 'Pass apiKey to openai(), or set OPENAI_API_KEY together with OPENAI_BASE_URL.';
  throw new ConfigError(`There is no API key for ${url.host}. ${fix}`);
}

export function isOpenAI(url: URL): boolean {
  return /(^|\.)api\.openai\.com$/.test(url.hostname);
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
 * Version 6 waits as long as `Retry-After` says, be it a day, and drops the body of an error unless it has an `error`
 * field, as those of vLLM and Mistral do not. This amends failed responses so that it acts as version 7 does.
 */
function likeVersion7(send: typeof fetch): typeof fetch {
  return async (url, init) => {
    const response = await send(url, init);
    if (response.status < 400) return response;
    const headers = new Headers(response.headers);
    const after = headers.get('retry-after') ?? '';
    const waitMs = Number(headers.get('retry-after-ms')) || parseFloat(after) * 1000 || Date.parse(after) - Date.now();
    if (waitMs > MAX_RETRY_AFTER_MS) for (const name of ['retry-after', 'retry-after-ms']) headers.delete(name);
    return new Response(withErrorField(await response.text().catch(messageOf)), { status: response.status, headers });
  };
}

function withErrorField(text: string): string {
  try {
    return (JSON.parse(text) as { error?: unknown }).error ? text : `{"error":${text}}`;
  } catch {
    return text;
  }
}
