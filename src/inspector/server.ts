import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { ConfigError, messageOf } from '../core/errors';
import type { Api } from './protocol';

const ADDRESS = '127.0.0.1';
const MAX_BODY_BYTES = 150 * 2 ** 20;
/** The same folder whether this file runs from `src` or from `dist`. */
const ASSETS = join(__dirname, '../../dist/inspector/page');
const ASSET_TYPES = new Map([
  ['/main.js', 'text/javascript'],
  ['/main.css', 'text/css'],
  ['/icon.svg', 'image/svg+xml'],
]);

const HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; '),
  'cache-control': 'no-store',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

export interface Inspector {
  /** Holds the token, without which the server answers nothing. */
  readonly url: string;
  close(): Promise<void>;
}

interface Answer {
  readonly status?: number;
  readonly type?: string;
  readonly body: string | Buffer;
}

/** @param port 0 takes any that is free. */
export async function serveInspector(api: Api, port: number): Promise<Inspector> {
  const token = randomBytes(24).toString('hex');
  const server = createServer((request, response) => {
    void answer(api, token, request)
      .catch((error: unknown): Answer => ({ status: 400, body: messageOf(error) }))
      .then(({ status = 200, type = 'text/plain', body }) => {
        response.writeHead(status, { ...HEADERS, 'content-type': `${type}; charset=utf-8` }).end(body);
      });
  });
  await once(server.listen(port, ADDRESS), 'listening').catch((cause: NodeJS.ErrnoException) => {
    throw new ConfigError(`Port ${port} cannot be used (${cause.code}). Choose another with --port.`, { cause });
  });
  return {
    url: `http://${ADDRESS}:${(server.address() as AddressInfo).port}/?token=${token}`,
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

async function answer(api: Api, token: string, request: IncomingMessage): Promise<Answer> {
  const { method, headers } = request;
  if (!isLocal(request)) return { status: 403, body: 'The inspector answers only its own page, on this machine.' };
  const { pathname, searchParams } = new URL(request.url!, `http://${ADDRESS}`);
  const given = Buffer.from(searchParams.get('token') ?? '');
  if (given.length !== token.length || !timingSafeEqual(given, Buffer.from(token)))
    return { status: 401, body: 'Open the whole URL that toolhand dev printed. Its token is new at each start.' };

  if (method === 'GET' && pathname === '/') return { type: 'text/html', body: page(token) };
  if (method === 'GET' && ASSET_TYPES.has(pathname))
    return { type: ASSET_TYPES.get(pathname), body: await readFile(join(ASSETS, pathname)) };
  const name = /^\/api\/(\w+)$/.exec(pathname)?.[1] as keyof Api | undefined;
  if (method !== 'POST' || !name || name in Object.prototype || !(name in api))
    return { status: 404, body: 'There is no such page.' };
  if (!(Number(headers['content-length']) <= MAX_BODY_BYTES))
    return { status: 413, body: 'A request must state its length, which may be up to 150 MiB.' };
  return { type: 'application/json', body: JSON.stringify(await api[name]((await json(request)) as never)) };
}

/** `Host` stops a site whose name points here, and `Origin` any other site. The port may be a forwarded one. */
function isLocal({ headers: { host = '', origin } }: IncomingMessage): boolean {
  return /^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host) && (origin === undefined || origin === `http://${host}`);
}

function page(token: string): string {
  return `<!doctype html>
<html lang="en">
  <meta name="viewport" content="width=device-width, initial-scale=1" />
  <title>toolhand inspector</title>
  <link rel="icon" href="/icon.svg?token=${token}" />
  <link rel="stylesheet" href="/main.css?token=${token}" />
  <script defer src="/main.js?token=${token}"></script>
  <body></body>
</html>`;
}
