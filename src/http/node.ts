import type { IncomingMessage, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';

/** Express and NestJS keep the whole path in `originalUrl`, and may have read the body already. */
type NodeRequest = IncomingMessage & { readonly originalUrl?: string; readonly body?: unknown };

/** Serves Node's request with a web handler. General adapters cannot, once a framework has parsed the body. */
export async function serveNode(
  incoming: NodeRequest,
  outgoing: ServerResponse,
  handle: (request: Request) => Promise<Response>,
): Promise<void> {
  let request: Request;
  try {
    request = requestOf(incoming);
  } catch {
    outgoing.writeHead(400).end('The method or the address is not valid.');
    return;
  }
  const { status, headers, body } = await handle(request);
  // A connection serves no further request until the rest of a refused body has been read.
  if (!incoming.complete) incoming.resume();
  for (const [name, value] of headers) {
    // Cookies cannot be joined into one header, and middleware may have set some already.
    if (name === 'set-cookie') outgoing.appendHeader(name, value);
    else outgoing.setHeader(name, value);
  }
  outgoing.writeHead(status);
  // The pipeline fails only when the client has gone, and then cancels the body.
  if (body) await pipeline(Readable.fromWeb(body), outgoing).catch(() => {});
  else outgoing.end();
}

function requestOf(incoming: NodeRequest): Request {
  const { method, originalUrl = incoming.url, body: parsed } = incoming;
  const url = new URL(`http://localhost${originalUrl}`);
  url.host = incoming.headers.host ?? '';
  const headers = Object.entries(incoming.headers).flatMap(([name, value = '']) =>
    name.startsWith(':') ? [] : [[name, String(value)] as [string, string]],
  );
  if (method === 'GET' || method === 'HEAD') return new Request(url, { method, headers });
  const isRaw = typeof parsed === 'string' || Buffer.isBuffer(parsed);
  const body = incoming.readableEnded ? (isRaw ? parsed : JSON.stringify(parsed)) : incoming;
  return new Request(url, { method, headers, body, duplex: 'half' });
}
