import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { build } from 'esbuild';
import { openai, Runner } from 'toolhand';
import { chatHandler } from 'toolhand/http';
import { z } from 'zod';
import { main } from './support/demo';
import { scripted } from './web/script';
import { Customer, WebDesk } from './web/shop';
import { serveStaff } from './web/staff-api';

const isLive = Boolean(process.env.OPENAI_API_KEY || process.env.OPENAI_BASE_URL);
const model = isLive ? openai() : scripted;
const runner = new Runner({ model, store: process.env.DATABASE_URL });

/** Your sign-in goes here. In this sample, whoever is on this machine is both the customer Sam and the staff. */
function isSignedIn(host: string | null | undefined): boolean {
  return /^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host ?? '');
}

/** `npx toolhand types samples/web.ts --out samples/web/chat.d.ts` writes the page's types from this. */
export const chat = chatHandler(runner, WebDesk, {
  auth: ({ headers }) => isSignedIn(headers.get('host')) && { userId: new Customer().id, canApprove: true },
  body: z.object({ timeZone: z.string().max(60).optional() }),
  prepare: ({ body: { timeZone } }) => ({ context: new Customer(), note: timeZone && { timeZone } }),
  reveal: { tools: ['chartSpending'], state: ['refunded'] },
});

async function serve(): Promise<void> {
  const files = await bundlePage(isLive ? model.name : 'Scripted model');
  async function respond(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { url = '/', headers } = request;
    if (url.startsWith('/api/chat')) return chat.node(request, response);
    if (url === '/api/staff' && isSignedIn(headers.host)) return serveStaff(runner, request, response);
    const [type, body] = files.get(url) ?? files.get('/')!;
    response.writeHead(200, { 'content-type': `${type}; charset=utf-8` }).end(body);
  }
  const server = createServer((request, response) => {
    respond(request, response).catch((error: unknown) => {
      console.error(error);
      response.writeHead(500).end('The server failed.');
    });
  });
  server.listen(Number(process.env.PORT ?? 3000), '127.0.0.1', () => {
    if (!isLive)
      console.log("The model's replies are scripted. Set OPENAI_API_KEY or OPENAI_BASE_URL for a real model.");
    console.log(`Open http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  });

  // Continues the runs that a restart has left, and ends the approvals that expire.
  runner.work({ agents: [WebDesk], context: () => new Customer() });
  process.once('SIGTERM', () => {
    server.close();
    void runner.close().finally(() => server.closeAllConnections());
  });
}

/** The type and text of each of the page's files. */
async function bundlePage(modelName: string): Promise<Map<string, [string, string]>> {
  const { outputFiles } = await build({
    entryPoints: [join(__dirname, 'web/page.tsx')],
    define: { MODEL: JSON.stringify(modelName) },
    bundle: true,
    minify: true,
    write: false,
    outdir: '/',
  });
  const html = `<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Support desk</title>
    <link rel="icon" href="data:,"><link rel="stylesheet" href="/page.css"><div id="root"></div><script src="/page.js"></script>`;
  return new Map([
    ['/', ['text/html', html]],
    ['/page.js', ['text/javascript', outputFiles[0]!.text]],
    ['/page.css', ['text/css', outputFiles[1]!.text]],
  ]);
}

main(module, serve);
