import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type IncomingMessage, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { chromium } from 'playwright-core';

export interface Replica {
  readonly process: ChildProcess;
  readonly url: string;
}

/** Runs a server that prints its URL. */
export async function startReplica(file: string, cwd: string, env: Record<string, string>): Promise<Replica> {
  const child = spawn(process.execPath, [require.resolve('ts-node/dist/bin'), '-T', file], {
    cwd,
    env: { PATH: process.env.PATH, PORT: '0', ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  let output = '';
  for await (const data of child.stdout.iterator({ destroyOnReturn: false })) {
    const [url] = /http:\S+(?=\n)/.exec((output += data)) ?? [];
    if (url) return { process: child, url };
  }
  throw new Error(`${file} did not start. ${output}`);
}

/** `drop`: the request never arrives. `loseResponse`: it arrives, and its response does not. `repeat`: it arrives twice. */
export type Fault = 'drop' | 'loseResponse' | 'repeat';

/** A load balancer. `route` picks each request's replica and fault, and `statuses` collects what replicas answer. */
export async function startBalancer(route: (request: IncomingMessage) => { url: string; fault?: Fault }) {
  const statuses = new Set<number>();
  const server = createServer(async (incoming, outgoing) => {
    const { method, headers } = incoming;
    const { url, fault } = route(incoming);
    const body = Buffer.concat(await incoming.toArray().catch(() => []));
    const send = () =>
      request(url + incoming.url, { method, headers, agent: false }, ({ statusCode }) => statuses.add(statusCode!)).end(
        body,
      );
    const fail = () => (outgoing.headersSent ? outgoing.destroy() : outgoing.writeHead(502).end('Bad gateway.'));
    if (fault === 'drop') return fail();
    if (fault === 'repeat')
      send()
        .on('error', () => {})
        .on('response', (response) => response.destroy());
    const forward = send().on('error', fail);
    forward.on('response', (response) => {
      if (fault === 'loseResponse') fail();
      else response.on('error', fail).pipe(outgoing.writeHead(response.statusCode!, response.headers));
    });
    outgoing.on('close', () => forward.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { server, statuses, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

export function launchChromium() {
  const executablePath = process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  return chromium.launch({ executablePath, args: ['--disable-quic'] });
}
