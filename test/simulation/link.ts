import { type Commit, type LeaseReply, type LeaseRequest, type Store, StoreError, type Wait } from 'toolhand';
import { inProcess } from './clock';
import type { Replica } from './replica';

const POLLING = ['poll', 'renew', 'due'];

/**
 * The world's store as one replica reaches it. As on PostgreSQL, each operation takes a while, waits out an outage, and
 * applies once. After a failure the replica cannot tell whether it did.
 */
export function linkTo(store: Store, replica: Replica): Store {
  const { world } = replica;
  const { clock, random } = world;

  async function send(name: string, args: unknown[]) {
    const isSlow = !POLLING.includes(name) && random.chance(world.slowness);
    const delayMs = random.between(0.1, isSlow ? 120 : 3);
    const isDelayedFirst = random.chance(0.5);
    if (isDelayedFirst) await clock.sleep(delayMs);
    while (clock.now < replica.cutOffUntil) {
      await clock.sleep(replica.cutOffUntil - clock.now);
      if ((args[1] as Wait | undefined)?.aborted) throw new StoreError('The store is out of reach.');
    }
    const trap = POLLING.includes(name) ? undefined : replica.traps.shift();
    if (trap === 'fail') {
      world.note(`${replica.name} fails to ${name}`);
      throw new StoreError('The store is out of reach.');
    }
    // Outside any process, so that the store has the true time.
    const result = await inProcess(undefined, () => apply(name, args));
    const saved = name === 'commit' && typeof result !== 'string' ? world.noteCommit(replica, args[0] as Commit) : [];
    if (trap === 'crash') replica.crash();
    if (!isDelayedFirst || trap) await clock.sleep(delayMs);
    if (trap === 'lose') {
      world.note(`${replica.name} loses the answer to ${name}`);
      throw new StoreError('The acknowledgement was lost.');
    }
    for (const one of saved) one.isAcknowledged = true;
    return result;
  }

  async function apply(name: string, args: unknown[]): Promise<unknown> {
    if (name === 'commit' && JSON.stringify(args[0]).includes('forbidden')) world.fail('Blocked input was stored.');
    const result = await (store[name as keyof Store] as (...args: unknown[]) => Promise<unknown>)(...args);
    if (name === 'acquire') noteLease(args[0] as LeaseRequest, result as LeaseReply);
    return result;
  }

  function noteLease({ holder, takeOver, reserve, log }: LeaseRequest, { head }: LeaseReply) {
    if (reserve && head) world.note(`${replica.name} reserves ${reserve.run.runId} in ${log.id}`);
    if (head?.holder !== holder) return;
    world.holders.set(holder, replica);
    const before = takeOver === undefined ? undefined : world.holders.get(takeOver);
    if (!before) return;
    world.note(`${replica.name} takes ${log.id} over from ${before.name}`);
    if (!before.isDead && !before.isUnwell) world.fail(`A run was taken from ${before.name}, which is alive.`);
  }

  const link = new Proxy({} as Store, {
    get(_, name: string) {
      if (name === 'shared') return true;
      if (name === 'tenant') return (tenantId: string) => linkTo(store.tenant(tenantId), replica);
      if (name === 'readStateNow' || !(name in store)) return undefined;
      return (...args: unknown[]) => send(name, args);
    },
  });
  const sabotaged = world.sabotage?.store?.(link);
  return sabotaged ? new Proxy(link, { get: (_, name: keyof Store) => sabotaged[name] ?? link[name] }) : link;
}
