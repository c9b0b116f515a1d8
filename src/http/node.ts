import type { IncomingMessage, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';

/** As Express and NestJS leave it: the path less the mount point in `url`, and perhaps the body read already. */
type NodeRequest = IncomingMessage & { readonly originalUrl?: string; readonly body?: unknown };

/** Serves Node's own request, with a body that a framework has parsed, which general adapters do not take. */
export async function serveNode(
  incoming: NodeRequest,
  outgoing: ServerResponse,
  handle: (request: Request) => Promise<Response>,
): Promise<void> {
  let request: Request;
  try {
    request = requestOf(incoming);
  } catch {
    return void outgoing.writeHead(400).end('The method or the address is not valid.');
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
  if (!body) return void outgoing.end();
  // It fails only when the client has gone, and then cancels the body.
  await pipeline(Readable.fromWeb(body), outgoing).catch(() => {});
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
