import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';

/** Stands before a PostgreSQL server on this machine. It counts the round trips, and delays each by `delayMs`. */
export async function startDelay(databaseUrl: string) {
  const url = new URL(databaseUrl);
  const serverPort = Number(url.port);
  const listener = createServer((client) => {
    const server = connect(serverPort, '127.0.0.1');
    let isAnswered = true;
    for (const socket of [client, server]) socket.setNoDelay().on('error', () => {});
    client.on('close', () => server.destroy());
    server.on('data', () => (isAnswered = true)).pipe(client);
    client.on('data', (chunk) => {
      if (isAnswered) relay.trips++;
      isAnswered = false;
      if (relay.delayMs) setTimeout(() => server.write(chunk), relay.delayMs);
      else server.write(chunk);
    });
  }).listen(0, '127.0.0.1');
  await once(listener, 'listening');
  url.port = String((listener.address() as AddressInfo).port);
  const relay = { url: url.href, trips: 0, delayMs: 0, close: () => void listener.close() };
  return relay;
}
