import { setTimeout as sleep } from 'node:timers/promises';
import { Runner } from 'toolhand';
import { startWorker, WorkerClient } from 'toolhand/temporal';
import { calling, Client } from '../app';
import { model, Shop, world } from './app';

/*
 * Made the dumps beside this file. With toolhand at commit f7b9451, run `../write.ts` and then this file on one store,
 * and dump it as that file says. On PostgreSQL, give the address of a Temporal server as the second argument.
 */
async function main(store: string, address?: string): Promise<void> {
  world.isDoomed = true;
  const runner = new Runner({ model, store, onError() {} });
  const as = (runId: string, id = runId) => ({ runId, session: { id, userId: runId } });
  const here = (runId: string) => ({ ...as(runId), context: new Client() });
  const refund = calling(['topUp', { cents: 500 }], ['refund', { cents: 200 }]);
  const ship = (...parcels: string[]) => calling(...parcels.map((parcel): [string, object] => ['ship', { parcel }]));
  const shipping = async (parcel: string) => {
    while (!world.shipped.includes(parcel)) await sleep(10);
  };

  const code = `await tools.topUp({ cents: 500 }); const luck = Math.random();
    await tools.ship({ parcel: String(luck) }); return [luck, await tools.refund({ cents: 200 })];`;
  await runner.run(Shop, calling(['runScript', { code }]), here('script'));
  await runner.run(Shop, ship('unlucky'), here('failed')).catch(() => {});
  await runner.tenant('acme').run(Shop, refund, here('paused'));
  await runner.tenant('société 😀').run(Shop, 'Bonjour', here('finished'));
  for (const runId of ['dead', 'overtaken']) {
    await runner.start(Shop, ship(`stuck ${runId}`, `after ${runId}`), here(runId));
    await shipping(`stuck ${runId}`);
  }

  if (address) {
    const settings = { store, temporal: { address } };
    await startWorker({ ...settings, model, agents: [Shop], context: () => new Client() });
    const client = new WorkerClient(settings);
    await (await client.start(Shop, refund, as('workers-paused'))).result();
    for (const [name, own] of Object.entries({ root: client, tenant: client.tenant('acme') })) {
      const session = { id: 'line', userId: 'workers' };
      await own.start(Shop, ship(`stuck ${name}`), { runId: 'workers-dead', session });
      await shipping(`stuck ${name}`);
      const files = [{ name: 'label.txt', data: 'fragile' }];
      await own.start(Shop, ship(`first ${name}`), { runId: 'workers-first', session, files });
      await own.start(Shop, ship(`second ${name}`), { runId: 'workers-second', session });
    }
  }
  process.exit();
}

void main(process.argv[2]!, process.argv[3]);
