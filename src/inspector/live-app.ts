import type { App } from '../app/app';

/** The newest version of an app whose file is being edited. Work that has begun ends on the version that it began on. */
export class LiveApp {
  /** Counts the reloads. */
  version = 0;
  /** Why the file as it is now did not load. */
  problem?: string;
  private loading?: Promise<unknown>;
  /** How much work each version that is still open has. */
  private readonly users = new Map<App, number>();

  constructor(
    public app: App,
    private readonly onChange: () => void = () => {},
  ) {}

  /** Rejects, and keeps the present version, if `next` does. */
  async replace(next: Promise<App>): Promise<void> {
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
    if (users) return void this.users.set(app, users);
    this.users.delete(app);
    if (app !== this.app) app.close().catch((error: unknown) => app.runner.services.report(error, {}));
  }
}
