import { createParser } from 'eventsource-parser';
import type { AgentChatOptions, ChatError } from './types';

/** Sends a request under the handler's path: a POST if it has a body. Throws a `ChatError` unless it succeeds. */
export async function request(
  options: AgentChatOptions,
  path: string,
  signal: AbortSignal,
  body?: object,
): Promise<Response> {
  const { api = '/api/chat', credentials, fetch: send = fetch } = options;
  const headers = typeof options.headers === 'function' ? await options.headers() : options.headers;
  const post = body && {
    method: 'POST',
    headers: { ...headers, 'content-type': 'application/json' },
    body: JSON.stringify(body),
  };
  const response = await send(api.replace(/\/$/, '') + path, { headers, credentials, signal, ...post }).catch(
    (cause: unknown) => {
      throw new Error('The server cannot be reached.', { cause });
    },
  );
  const { ok, status } = response;
  const type = response.headers.get('content-type') ?? '';
  // A sign-in redirect or a proxy answers with a whole HTML page, which is neither a success nor a message to show.
  const isHtml = type.startsWith('text/html');
  if (ok && !isHtml) return response;
  const reason = isHtml ? `The server answered ${status} with a web page.` : await response.text();
  throw Object.assign(new Error(reason || `The server answered ${status}.`), { status }) satisfies ChatError;
}

/** Reads server-sent events until the response ends. `onRead` gets the JSON events of each read, which may be none. */
export async function readEvents<Event>(response: Response, onRead: (events: Event[]) => void): Promise<void> {
  const events: Event[] = [];
  const parser = createParser({ onEvent: ({ data }) => data === '[DONE]' || events.push(JSON.parse(data) as Event) });
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    parser.feed(read.value);
    onRead(events.splice(0));
  }
}

export function errorOf(thrown: unknown): ChatError {
  return thrown instanceof Error ? thrown : new Error(String(thrown));
}
