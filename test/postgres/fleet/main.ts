import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Runner } from '../../../src';
import { chatHandler } from '../../../src/http';
import { Desk, model, witness } from './app';

/* One replica of a chat, deployed as the docs say. */

const onError = (error: unknown) => witness(`error ${String(error)}`);
const runner = new Runner({ model, store: process.env.STORE, leaseMs: 2000, onError });
runner.work({ agents: [Desk] });
const chat = chatHandler(runner, Desk, { auth: () => ({ userId: 'ann' }) });
const server = createServer(chat.node).listen(0, '127.0.0.1', () => {
  process.send!((server.address() as AddressInfo).port);
});
process.on('SIGTERM', async () => {
  await runner.close();
  process.exit();
});
// The tests are gone, so nobody else will end this process.
process.on('disconnect', () => process.exit(1));
