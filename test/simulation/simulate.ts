import { Runner } from 'toolhand';
import { type Action, ACTIONS, history, reload } from './actions';
import { Clock } from './clock';
import { FAULTS } from './faults';
import { Random } from './random';
import type { Chat } from './records';
import { LEASE_MS } from './replica';
import { type Kept, RULES } from './rules';
import type { Sabotage } from './sabotage';
import { World } from './world';

const LIMIT_MS = 90_000;
const SETTLE_MS = 20_000;
/** How long an open page has to catch up. */
const PAGE_MS = 2000;

/** Plays one seed. The same seed gives the same trace, for as long as the code is the same. */
export async function simulate(seed: number, sabotage?: Sabotage) {
  const [clock, random] = [new Clock(), new Random(seed)];
  let world!: World;
  await clock
    .run(random, LIMIT_MS, async () => {
      world = new World(clock, random, sabotage);
      await play(world);
      await settle(world);
      for (const breach of await lastingBreachesIn(world)) world.fail(breach);
    })
    .catch((error: unknown) => world.fail((error as Error).stack!));
  await world.store.close();
  return { failures: world.failures, trace: world.trace };
}

/** Each seed leaves out some kinds of action and fault, so that the others meet more often. */
async function play(world: World) {
  const { random } = world;
  const some = (all: Record<string, [number, Action]>, share: number) =>
    Object.entries(all).flatMap(([name, [weight, action]]) =>
      name === 'send' || random.chance(share) ? Array<Action>(weight).fill(action) : [],
    );
  const choices = [...some(ACTIONS, 0.6), ...some(FAULTS, 0.4)];
  const gapMs = random.pick([60, 300, 600]);
  const underWay: Promise<unknown>[] = [];
  for (let count = random.between(5, 16); count > 0; count--) {
    const action = random.pick(choices)(world, random.pick(world.chats));
    underWay.push(action.catch((error: unknown) => world.fail((error as Error).stack!)));
    await world.take(gapMs);
  }
  if (!world.hasWorkers) {
    // A stream of a scheduled turn ends only once there is a worker.
    const orTimeOut = (work: Promise<unknown>[]) => Promise.race([Promise.all(work), world.clock.sleep(6 * LEASE_MS)]);
    await orTimeOut(underWay);
    underWay.push(...world.chats.map((chat) => reload(world, chat)));
    await orTimeOut(underWay);
  }
  world.startWorkers();
  await Promise.all(underWay);
}

async function breachesIn(world: World) {
  const kept = await keptIn(world);
  const running = await world.store.listRuns({ status: ['running'], allTenants: true, withSideRuns: true });
  return [
    ...running.flatMap(({ runId, parent }) => (parent ? `The call in ${runId} never ended.` : [])),
    ...Object.entries(RULES).flatMap(([name, rule]) => [...rule(world, kept)].map((breach) => `${name}: ${breach}.`)),
  ];
}

/** A deadline may pass at the last moment, and then its call and its turn need time to end. */
async function lastingBreachesIn(world: World) {
  const { length } = world.saved;
  const breaches = await breachesIn(world);
  if (!breaches.length) return breaches;
  await world.clock.sleep(PAGE_MS);
  return world.saved.length === length ? breaches : breachesIn(world);
}

/** Waits until all that is owed has happened, and nothing has been saved for a while. */
async function settle(world: World) {
  for (const end = world.clock.now + SETTLE_MS; world.clock.now < end;) {
    const { length } = world.saved;
    await world.clock.sleep(500);
    if (world.saved.length === length && !(await breachesIn(world)).length) break;
  }
  world.calm();
  // A deadline that the rules do not wait for may yet pass, so pages are compared only after a quiet spell.
  for (let length = -1; world.pages.length && length !== world.saved.length;) {
    ({ length } = world.saved);
    await world.clock.sleep(Math.max(world.stalledUntil - world.clock.now, 0) + PAGE_MS);
  }
  for (const chat of world.chats) {
    const shown = await history(world, chat);
    for (const page of world.pages) if (page.chat === chat) page.checkAgainst(shown);
  }
}

async function keptIn({ store, chats }: World) {
  const root = new Runner({ store });
  const kept = new Map<Chat, Kept>();
  for (const chat of chats) {
    const own = chat.tenantId === undefined ? root : root.tenant(chat.tenantId);
    const { runs, sessions } = own;
    const session = { id: chat.id, userId: chat.userId };
    const events = await sessions.events(session);
    const charges = events.filter((one) => one.type === 'tool_finished' && one.toolName === 'charge' && !one.failure);
    kept.set(chat, {
      runs: await runs.list({ session }),
      charges: (await sessions.read(session))?.state.charges,
      successfulCharges: charges.length,
      requests: (await own.usage())[0]!.usage.requests,
    });
  }
  return kept;
}
