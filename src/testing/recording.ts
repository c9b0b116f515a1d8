import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { ConfigError, messageOf } from '../core/errors';
import { redact, redactError, secretsOf } from '../model/secrets';

/** A request as it is recorded: no host, no headers and no keys. */
export interface RecordedRequest {
  readonly method: string;
  /** With its query. */
  readonly path: string;
  /** Parsed, if it is JSON. */
  readonly body: unknown;
}

interface Exchange {
  readonly request: RecordedRequest;
  readonly response: {
    readonly status: number;
    readonly contentType: string;
    /** Split after each blank line, so that a stream has one event per entry. */
    readonly body: readonly string[];
    /** Set for a binary stream, as Bedrock's is. */
    readonly encoding?: 'base64';
  };
}

export interface RecordOptions {
  /** Sends the real requests. The default is the global `fetch`. */
  readonly fetch?: typeof fetch;
  /** More values to redact. API keys are redacted without being listed. Give the same list on replay. */
  readonly secrets?: readonly string[];
}

export interface Recorder {
  /** Give this to `openai()`, or to an AI SDK provider. */
  readonly fetch: typeof fetch;
  /** Waits for replies that are still arriving, then writes the file. */
  save(): Promise<void>;
}

export interface ReplayOptions extends Pick<RecordOptions, 'secrets'> {
  /** Applied to the JSON text of both requests before they are compared, to blank what varies, such as today's date. */
  readonly normalize?: (json: string) => string;
}

export interface Replay {
  /** Give this to `openai()`, or to an AI SDK provider. It never uses the network. */
  readonly fetch: typeof fetch;
  /** The recorded requests that have not been made. */
  unused(): RecordedRequest[];
  /** Throws if a request did not match, or a recorded one was not made. */
  assertDone(): void;
}

/** Credentials inside a body, as in a token exchange or the definition of a hosted MCP tool. */
const SECRET_FIELD =
  /"(?:(?:access|refresh|id|subject)_token|client_secret|(?:x-)?api[_-]?key|authorization)"\s*:\s*"(?:Bearer )?([^"\\]+)"/gi;

/** Records a model's real traffic, streamed or not, to a JSON file with the keys redacted. */
export function recordTraffic(file: string, options: RecordOptions = {}): Recorder {
  const secrets = new Set(options.secrets);
  const pending: Promise<{ sent: Sent; response: Response; bytes: Buffer }>[] = [];
  return {
    fetch: async (input, init) => {
      const sent = await readRequest(input, init, secrets);
      const response = await (options.fetch ?? fetch)(input, init);
      const copy = response.body && passThrough(response.body);
      pending.push(Promise.resolve(copy?.bytes ?? Buffer.of()).then((bytes) => ({ sent, response, bytes })));
      return copy ? new Response(copy.stream, response) : response;
    },
    save: async () => {
      const seen = await Promise.all(pending);
      for (const { bytes } of seen) addSecrets(bytes.toString(), secrets);
      const exchanges = seen.map(({ sent, response: { status, headers }, bytes }): Exchange => {
        const contentType = headers.get('content-type') ?? '';
        return {
          request: redactRequest(sent, secrets),
          response: { status, contentType, ...bodyOf(bytes, contentType, status, secrets) },
        };
      });
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, `${JSON.stringify(exchanges, null, 2)}\n`);
    },
  };
}

/** Answers each request with the recorded reply to the same request, once. Requests may come in any order. */
export function replayTraffic(file: string, options: ReplayOptions = {}): Replay {
  const secrets = new Set(options.secrets);
  const keyOf = (request: RecordedRequest): string => (options.normalize ?? String)(numberIds(JSON.stringify(request)));
  const unused = new Set(load(file).map((exchange) => ({ ...exchange, key: keyOf(exchange.request) })));
  const byKey = new Map<string, (Exchange & { key: string })[]>();
  for (const exchange of unused) {
    if (!byKey.has(exchange.key)) byKey.set(exchange.key, []);
    byKey.get(exchange.key)!.push(exchange);
  }
  let failure: string | undefined;
  return {
    fetch: async (input, init) => {
      init?.signal?.throwIfAborted();
      const key = keyOf(redactRequest(await readRequest(input, init, secrets), secrets));
      const same = byKey.get(key) ?? [];
      const exchange = same.shift();
      if (exchange) {
        unused.delete(exchange);
        return responseOf(exchange, same.length > 0);
      }
      const message = `${mismatch(file, key, [...unused][0]?.key)}\nIf the change is meant, record it again.`;
      failure ??= message;
      // The client would retry a thrown error and then report only that the connection failed.
      // So this is a 400 response, with the message in each place where a provider's client looks for it.
      const error = { message, type: 'invalid_request_error', code: 400, status: 'INVALID_ARGUMENT' };
      return Response.json({ type: 'error', error, message }, { status: 400, headers: { 'x-should-retry': 'false' } });
    },
    unused: () => [...unused].map(({ request }) => request),
    assertDone: () => {
      if (failure) throw new ConfigError(failure);
      if (unused.size > 0) throw new ConfigError(`${unused.size} of the requests in ${file} were never made.`);
    },
  };
}

function bodyOf(
  bytes: Buffer,
  contentType: string,
  status: number,
  secrets: Set<string>,
): Pick<Exchange['response'], 'body' | 'encoding'> {
  const text = bytes.toString();
  // An error may quote part of a key, or a short one.
  const clean = status >= 400 ? redactError(text, [...secrets]) : redact(text, secrets);
  if (!contentType.includes('amazon.eventstream')) return { body: clean.split(/(?<=\n\r?\n)/) };
  if (clean === text) return { body: [bytes.toString('base64')], encoding: 'base64' };
  throw new ConfigError(
    'A binary stream holds a secret, which its checksums keep from being stripped. Record it unstreamed.',
  );
}

/** The runner and the AI SDK make up random ids for calls that lack one, so each is replaced with a serial number. */
function numberIds(json: string): string {
  const numbers = new Map<string, number>();
  return json.replace(
    /"call_[0-9a-f]{32}"|(?<="(?:id|toolUseId|(?:tool_use|tool_call|call)_id)":)"[0-9A-Za-z]{16}"/g,
    (id) => {
      if (!numbers.has(id)) numbers.set(id, numbers.size + 1);
      return `"call #${numbers.get(id)}"`;
    },
  );
}

type Sent = RecordedRequest & { readonly body: string };

async function readRequest(
  input: string | URL | Request,
  init: RequestInit | undefined,
  secrets: Set<string>,
): Promise<Sent> {
  const request = input instanceof Request ? input.clone() : undefined;
  const url = new URL(request?.url ?? (input as string | URL));
  const body = await new Response(init?.body ?? request?.body).text();
  for (const secret of secretsOf(url, new Headers(init?.headers ?? request?.headers))) secrets.add(secret);
  addSecrets(body, secrets);
  // A key in the query is redacted even if it is short, so that a replay with a dummy key still matches.
  for (const [name, value] of [...url.searchParams]) if (secrets.has(value)) url.searchParams.set(name, 'REDACTED');
  return { method: init?.method ?? request?.method ?? 'GET', path: url.pathname + url.search, body };
}

function addSecrets(body: string, secrets: Set<string>): void {
  for (const [, secret] of body.matchAll(SECRET_FIELD)) secrets.add(secret!);
}

function redactRequest({ method, path, body }: Sent, secrets: Set<string>): RecordedRequest {
  const request = { method, path: redact(path, secrets), body: redact(body, secrets) };
  try {
    return { ...request, body: JSON.parse(request.body) };
  } catch {
    return request;
  }
}

/** Passes a stream through and keeps a copy. `bytes` resolves to all that arrived before it ended, failed or was cancelled. */
function passThrough(body: ReadableStream<Uint8Array>): { stream: ReadableStream<Uint8Array>; bytes: Promise<Buffer> } {
  const chunks: Uint8Array[] = [];
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>(
    {
      transform(chunk, controller): void {
        chunks.push(chunk);
        controller.enqueue(chunk);
      },
    },
    undefined,
    { highWaterMark: Infinity }, // So that `bytes` does not wait for a reader.
  );
  const bytes = (): Buffer => Buffer.concat(chunks);
  return { stream: readable, bytes: body.pipeTo(writable).then(bytes, bytes) };
}

function responseOf({ response: { status, contentType, body, encoding } }: Exchange, wasRetried: boolean): Response {
  const stream = new ReadableStream<Uint8Array>({
    start(controller): void {
      for (const event of body) controller.enqueue(Buffer.from(event, encoding));
      controller.close();
    },
  });
  const headers = { 'content-type': contentType, 'x-should-retry': String(wasRetried), 'retry-after-ms': '1' };
  return new Response(body.join('') ? stream : null, { status, headers });
}

function load(file: string): Exchange[] {
  let exchanges: unknown;
  try {
    exchanges = JSON.parse(new TextDecoder().decode(readFileSync(file)));
  } catch (error) {
    throw new ConfigError(`Cannot read the recording ${file}: ${messageOf(error)}. Make it with recordTraffic.`);
  }
  const isExchange = (each?: Partial<Exchange>): boolean => !!each?.request && Array.isArray(each.response?.body);
  if (Array.isArray(exchanges) && exchanges.every(isExchange)) return exchanges as Exchange[];
  throw new ConfigError(`${file} is not a recording. Make it with recordTraffic.`);
}

function mismatch(file: string, sent: string, next: string | undefined): string {
  if (next === undefined) return `There is no reply left in ${file} for this request.`;
  let at = 0;
  while (sent[at] === next[at]) at++;
  const around = (json: string): string => json.slice(Math.max(0, at - 60), at + 60);
  return `The request differs from the next one in ${file}.\n  recorded: …${around(next)}…\n  sent:     …${around(sent)}…`;
}
