import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** Where the next `commit` is cut off: before it reaches the server, or once the server has answered it. */
export type Cut = 'request' | 'answer';

/** Stands between a store and the test's server, to break a connection at the worst moment. */
export async function startRelay(databaseUrl: string) {
  const url = new URL(databaseUrl);
  const serverPort = Number(url.port);
  const sockets: Socket[] = [];
  let armed: { cut: Cut; meanwhile?: () => Promise<unknown>; done: () => void } | undefined;

  let stallMs = 0;

  const relay = createServer((client) => {
    const server = connect(serverPort, '127.0.0.1').setNoDelay();
    for (const socket of [client, server]) sockets.push(socket.on('error', () => {}));
    server.pipe(client.setNoDelay());
    client.on('data', async (chunk: Buffer) => {
      if (stallMs && chunk.length > 10_000) {
        setTimeout(() => client.resume(), stallMs);
        client.pause();
        stallMs = 0;
      }
      if (!armed || !chunk.includes('commit\0')) return void server.write(chunk);
      const { cut, meanwhile, done } = armed;
      armed = undefined;
      server.unpipe(client);
      if (cut === 'answer') {
        server.write(chunk);
        await once(server.resume(), 'data');
      }
      await meanwhile?.();
      // The server is not told, as when a network fails: an open transaction keeps its locks.
      client.destroy();
      done();
    });
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  url.port = String((relay.address() as AddressInfo).port);

  return {
    url: url.href,
    /** Resolves once the cut was made. `meanwhile` runs before the store learns of it. */
    cutNextCommit: (cut: Cut, meanwhile?: () => Promise<unknown>) =>
      new Promise<void>((done) => (armed = { cut, meanwhile, done })),
    /** Holds up the next large message after its first part. */
    stallNextUpload: (ms: number) => void (stallMs = ms),
    connections: () => sockets.length / 2,
    async close() {
      for (const socket of sockets) socket.destroy();
      await once(relay.close(), 'close');
    },
  };
}
