import { Runner } from 'toolhand';
import { chatHandler } from 'toolhand/http';
import { Desk, modelOf, Visitor } from './app';
import { inProcess, type Process } from './clock';
import { linkTo } from './link';
import type { Chat } from './records';
import type { World } from './world';

/** Short, so that a seed takes few polls. */
export const LEASE_MS = 1600;
export const MAX_TURNS = 5;

/** `fail`: it is not applied. `lose`: it is, and the answer is lost. `crash`: it is, and the process dies. */
export type Trap = 'fail' | 'lose' | 'crash';

/** One process of the app: a real runner and a real chat handler. */
export class Replica implements Process {
  readonly runner: Runner;
  readonly skewMs: number;
  isDead = false;
  isClosing = false;
  /** It has been frozen, or has lost touch with a store that others could reach, so it may be taken for dead. */
  isUnwell = false;
  frozenUntil = 0;
  cutOffUntil: number;
  /** What happens to each of its next operations on the store. */
  readonly traps: (Trap | undefined)[] = [];
  private readonly handler;
  private readonly onDeath = new Set<() => void>();

  constructor(
    readonly world: World,
    readonly name: string,
  ) {
    const { random } = world;
    this.skewMs = random.between(-world.skewMs, world.skewMs);
    this.cutOffUntil = world.outageUntil;
    this.runner = new Runner({
      store: linkTo(world.store, this),
      model: modelOf('shared', world),
      leaseMs: LEASE_MS,
      onError: (error) => world.noteError(this, error),
    });
    this.handler = chatHandler(this.runner, Desk, {
      limits: { maxTurns: MAX_TURNS },
      auth({ headers }) {
        const { userId, tenantId } = JSON.parse(headers.get('x-chat')!) as Chat;
        return { userId, tenantId, canApprove: true, context: new Visitor(userId, world) };
      },
    });
    world.sabotage?.runner?.(this.runner);
    if (world.hasWorkers) this.work();
  }

  work() {
    const context = ({ userId }: { userId?: string }) => new Visitor(userId, this.world);
    inProcess(this, () => this.runner.work({ agents: [Desk], context }));
  }

  runnerFor({ tenantId }: Pick<Chat, 'tenantId'>) {
    return tenantId === undefined ? this.runner : this.runner.tenant(tenantId);
  }

  /** Runs `work` in this process, and gives nothing if the process dies first. */
  do<T>(work: () => Promise<T>): Promise<T | undefined> {
    return new Promise((resolve, reject) => {
      const onDeath = () => resolve(undefined);
      if (this.isDead) return onDeath();
      this.onDeath.add(onDeath);
      inProcess(this, () => this.world.clock.sleep(0).then(work))
        .then(resolve, reject)
        .finally(() => this.onDeath.delete(onDeath));
    });
  }

  request(chat: Chat, method: string, path: string, body?: object) {
    const headers = { 'content-type': 'application/json', 'x-chat': JSON.stringify(chat) };
    const init = { method, headers, body: body && JSON.stringify(body) };
    return this.do(() => this.handler(new Request(`http://localhost/api/chat${path}`, init)));
  }

  crash() {
    if (this.isDead) return;
    this.world.note(`${this.name} crashes`);
    this.world.crashes++;
    this.exit();
  }

  async close(graceMs: number) {
    this.world.note(`${this.name} closes, with a grace of ${graceMs} ms`);
    this.isClosing = true;
    this.world.replace(this);
    await this.do(() => this.runner.close({ graceMs }));
    this.world.note(`${this.name} exits`);
    this.exit();
  }

  private exit() {
    this.isDead = true;
    this.world.exits++;
    this.world.replace(this);
    for (const onDeath of this.onDeath) onDeath();
  }
}
