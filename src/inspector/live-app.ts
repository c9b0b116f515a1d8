import { randomUUID } from 'node:crypto';
import { inspect } from 'node:util';
import type { App } from '../app/app';
import type { AppView } from './protocol';

/** The newest version of an app whose file is being edited. Work that has begun ends on the version that it began on. */
export class LiveApp {
  /** Counts the reloads. */
  version = 0;
  /** Why the file as it is now did not load. */
  problem?: string;
  uncaught?: AppView['uncaught'];
  private loading?: Promise<unknown>;
  /** The number of running tasks that use each version. An old version is closed when its count reaches 0. */
  private readonly users = new Map<App, number>();

  constructor(
    public app: App,
    private readonly onChange: () => void = () => {},
  ) {}

  /** Rejects, and keeps the present version, if `next` does. */
  async replace(next: Promise<App>): Promise<void> {
    this.uncaught = undefined;
    this.loading = next.catch(() => {});
    const old = this.app;
    this.app = await next;
    this.version++;
    this.problem = undefined;
    this.onChange();
    this.count(old, 0);
  }

  fail(problem: string): void {
    this.problem = problem;
    this.onChange();
  }

  reportUncaught(error: unknown): void {
    this.uncaught = { id: randomUUID(), text: inspect(error) };
    this.onChange();
  }

  /** Keeps a version open until `work` is over. No run can start while a file loads, so this waits for that. */
  async use<T>(work: (app: App) => Promise<T>): Promise<T> {
    await this.loading;
    const { app } = this;
    this.count(app, 1);
    try {
      return await work(app);
    } finally {
      this.count(app, -1);
    }
  }

  async close(): Promise<void> {
    await Promise.all([...new Set([this.app, ...this.users.keys()])].map((app) => app.close()));
  }

  private count(app: App, change: number): void {
    const users = (this.users.get(app) ?? 0) + change;
    if (users) this.users.set(app, users);
    else this.users.delete(app);
    if (!users && app !== this.app) app.close().catch((error: unknown) => app.runner.services.report(error, {}));
  }
}
