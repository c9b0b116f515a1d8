import type { Action } from './actions';
import { LEASE_MS, type Replica, type Trap } from './replica';
import type { World } from './world';

/* What goes wrong. Every world also has delays and skewed clocks. */

/** PostgreSQL's driver pauses for up to a twelfth of the default lease between its tries. */
const RECONNECT_MS = LEASE_MS / 12;

export const FAULTS: Record<string, [weight: number, fault: Action]> = {
  crash: [2, async (world) => world.anyReplica().crash()],
  crashAfterWrite: [2, async (world) => setTrap(world, world.anyReplica(), 'crash')],
  loseAcknowledgement: [2, async (world) => setTrap(world, unwell(world), 'lose')],
  failOperation: [2, async (world) => setTrap(world, unwell(world), 'fail')],
  shutDown: [2, (world) => world.anyReplica().close(world.random.pick([0, 200, 3000]))],
  deploy: [1, (world) => Promise.all([...world.replicas].map((old) => world.take(300).then(() => old.close(400))))],
  outage: [
    2,
    async (world) => {
      const until = (world.outageUntil = Math.max(world.outageUntil, later(world, 'the store is out')));
      for (const replica of new Set([...world.replicas, ...world.holders.values()]))
        replica.cutOffUntil = Math.max(replica.cutOffUntil, until + world.random.between(0, RECONNECT_MS));
    },
  ],
  cutOff: [
    1,
    async (world) => {
      const replica = unwell(world);
      replica.cutOffUntil = Math.max(replica.cutOffUntil, later(world, `${replica.name} is cut off`));
    },
  ],
  freeze: [
    1,
    async (world) => {
      const replica = unwell(world);
      replica.frozenUntil = Math.max(replica.frozenUntil, later(world, `${replica.name} is frozen`));
    },
  ],
};

function unwell(world: World) {
  const replica = world.anyReplica();
  replica.isUnwell = world.isShaken = true;
  return replica;
}

function setTrap({ random }: World, { traps }: Replica, trap: Trap) {
  traps.push(...Array<undefined>(Math.floor(random.between(0, 6))), trap);
}

/** The end of a stall that begins now. Most outlast a lease. */
function later(world: World, what: string) {
  const ms = Math.round(world.random.between(0.2, 1.5) * LEASE_MS);
  world.note(`${what} for ${ms} ms`);
  world.stalledUntil = Math.max(world.stalledUntil, world.clock.now + ms + RECONNECT_MS);
  return world.clock.now + ms;
}
