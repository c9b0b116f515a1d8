import { join } from 'node:path';
import { Client, type ClientOptions, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { serveMcp, type ServeMcpOptions } from 'toolhand/mcp';

export const ERAS = ['auto', 'legacy'] as const;

const held: { close(): Promise<void> }[] = [];
afterEach(async () => {
  for (const one of held.splice(0).reverse()) await one.close();
});

/** Closes it when the test ends. */
export function hold<T extends { close(): Promise<void> }>(one: T): T {
  held.push(one);
  return one;
}

export const fixture = (name: string, ...args: string[]) => ({
  command: process.execPath,
  args: [join(__dirname, 'fixtures', name), ...args],
});

export async function serve<C>(options: ServeMcpOptions<C>) {
  const errors: unknown[] = [];
  const server = hold(await serveMcp({ port: 0, store: ':memory:', onError: (e) => errors.push(e), ...options }));
  return { url: server.url!, server, errors };
}

export const clientOf = (mode: (typeof ERAS)[number] = 'auto', options?: ClientOptions) =>
  hold(new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode }, ...options }));

export async function connect(url: string, client = clientOf(), headers: Record<string, string> = {}) {
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  return client;
}

export const textOf = ({ content }: { content: unknown }) => (content as { text: string }[])[0]!.text;

export function signalled<T = void>() {
  let resolve!: (value: T) => void;
  return { promise: new Promise<T>((settle) => (resolve = settle)), resolve };
}
