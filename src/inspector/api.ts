import type { App } from '../app/app';
import { DueWork } from '../app/due-work';
import { toolGroupsOf } from '../app/tools';
import { ConfigError } from '../core/errors';
import type { RunRecord } from '../log/run-record';
import { findRun } from '../run/line/find';
import type { Decisions } from '../run/options';
import type { RunHandle } from '../run/watch/handle';
import { filesOf } from './files';
import type { LiveApp } from './live-app';
import { attentionOf, spendingOf } from './overview';
import type { Api, AppView, Input, Output, Picked } from './protocol';
import { Recorder } from './recorder';
import { PAGE_SIZE, RunViews } from './run-views';
import { TriedCalls } from './tried-calls';

const POLL_MS = 500;

export function viewApp({ file, userId, tenantId, team, runner }: App): AppView {
  const agents = team.map(({ name, description, options }) => {
    return { name, description, model: runner.services.model(options.model).name };
  });
  return { file, userId, tenantId, agents };
}

/** The server's side of `Api`. The page can call any public method, so helpers have `#` names. */
export class InspectorApi implements Api {
  readonly #live: LiveApp;
  readonly #recorder: Recorder;
  /** By tenant. */
  readonly #views = new Map<string | undefined, RunViews>();
  readonly #calls: TriedCalls;
  /** A context for each conversation, so that a tool's changes to it are still there for the next message. */
  readonly #contexts = new WeakMap<App, Map<string, unknown>>();
  readonly #due = new DueWork();
  /** The sessions that the page has acted in. What falls due in them is run here, for as long as a page is open. */
  readonly #sessions = new Set<string>();
  #nextPoll = 0;

  constructor(live: LiveApp, recorder: Recorder) {
    this.#live = live;
    this.#recorder = recorder;
    this.#views.set(live.app.tenantId, new RunViews(live, recorder, live.app.tenantId));
    this.#calls = new TriedCalls(live, () => recorder.announce());
  }

  async app(): Promise<AppView> {
    const { app, version, problem, uncaught } = this.#live;
    return { ...viewApp(app), version, problem, uncaught };
  }

  async changes({ version }: Input<'changes'>): Promise<Output<'changes'>> {
    this.#takeDue();
    return { version: await this.#recorder.changeSince(version) };
  }

  async tools(): Promise<Output<'tools'>> {
    const { viewTools } = require('./tool-views') as typeof import('./tool-views');
    return viewTools(await this.#live.use(toolGroupsOf));
  }

  async startCall(input: Input<'startCall'>): Promise<Output<'startCall'>> {
    return { callId: this.#calls.start(input) };
  }

  async call({ callId }: Input<'call'>): Promise<Output<'call'>> {
    const { outcome, progress } = this.#calls.get(callId);
    return { outcome: await outcome, progress };
  }

  async stopCall({ callId }: Input<'stopCall'>): Promise<object> {
    this.#calls.get(callId).controller.abort();
    return {};
  }

  async tenants(): Promise<Output<'tenants'>> {
    const tenants = await this.#live.app.root.services.store.listTenants();
    return tenants.filter((id) => id !== undefined).sort();
  }

  async spending(input: Input<'spending'>): Promise<Output<'spending'>> {
    return spendingOf(this.#viewsOf(input).runner, input.days);
  }

  async attention(input: Input<'attention'>): Promise<Output<'attention'>> {
    const attention = await attentionOf(this.#viewsOf(input).runner, input.days);
    for (const run of Object.values(attention).flatMap(({ items }) => items)) {
      // A run may have been erased meanwhile, or be of a tenant whose id is not known.
      run.title ||= await this.#viewsOf({ tenant: run.tenantId ?? '' })
        .titleOf(run.runId)
        .catch(() => '');
    }
    return attention;
  }

  runs(search: Input<'runs'>): Promise<Output<'runs'>> {
    return this.#viewsOf(search).search(search);
  }

  run({ runId, skip, ...picked }: Input<'run'>): Promise<Output<'run'>> {
    return this.#viewsOf(picked).view(runId, skip);
  }

  history({ runId, position, ...picked }: Input<'history'>): Promise<Output<'history'>> {
    return this.#viewsOf(picked).history(runId, position);
  }

  cacheBreaks({ runId, ...picked }: Input<'cacheBreaks'>): Promise<Output<'cacheBreaks'>> {
    return this.#viewsOf(picked).cacheBreaks(runId);
  }

  artifact({ runId, name, version, ...picked }: Input<'artifact'>): Promise<Output<'artifact'>> {
    return this.#viewsOf(picked).artifact(runId, name, version);
  }

  async conversations({ after }: Input<'conversations'>): Promise<Output<'conversations'>> {
    const { runner, userId } = this.#live.app;
    const whose = userId === undefined ? {} : { userId };
    const { sessions, next } = await this.#live.app.conversations(PAGE_SIZE, after);
    const paused = [...(await runner.runs.approvals(whose)), ...(await runner.runs.questions(whose))];
    const waiting = new Set(paused.filter((run) => run.userId === userId).map(({ sessionId }) => sessionId));
    const items = sessions.map(({ id, title, updatedAt }) => ({ id, title, updatedAt, isWaiting: waiting.has(id) }));
    return { items, next };
  }

  conversation({ sessionId: id, limit }: Input<'conversation'>): Promise<Output<'conversation'>> {
    return this.#viewsOf({}).ofSession({ id, userId: this.#live.app.userId }, limit);
  }

  send({ agent, sessionId, text, files, maxTurns }: Input<'send'>): Promise<object> {
    this.#sessions.add(sessionId);
    return this.#start(sessionId, (app, context) => {
      const session = { id: sessionId, userId: app.userId };
      return app.runner.start(app.agent(agent).type, text, { context, session, maxTurns, files: filesOf(files) });
    });
  }

  decide({ runId, callId, approved, reason, arguments: edited, tenant }: Input<'decide'>): Promise<object> {
    const by = this.#live.app.userId;
    const approve = [{ callId, by, arguments: edited as Record<string, unknown> | undefined }];
    const reject = [{ callId, by, reason: reason || undefined }];
    return this.#resume({ runId, tenant }, approved === true ? { approve } : { reject });
  }

  answer({ runId, callId, value, tenant }: Input<'answer'>): Promise<object> {
    return this.#resume({ runId, tenant }, { answers: { [callId]: value } });
  }

  resume(input: Input<'resume'>): Promise<object> {
    return this.#resume(input, {});
  }

  async stop({ runId, ...picked }: Input<'stop'>): Promise<object> {
    this.#checkOwnTenant(picked);
    // A run that is not in the store was started by this process, and so is the user's own.
    const { parent } = (await this.#live.app.runner.services.store.getRun(runId)) ? await this.#ownRun(runId) : {};
    await this.#live.use(({ runner: { runs } }) =>
      parent ? runs.cancel(parent.runId, { callId: parent.callId }) : runs.cancel(runId),
    );
    this.#recorder.announce();
    return {};
  }

  #takeDue(): void {
    if (performance.now() < this.#nextPoll) return;
    this.#nextPoll = performance.now() + POLL_MS;
    for (const id of this.#sessions) {
      const take = async (app: App): Promise<unknown> =>
        Promise.all(await this.#due.take(app, { id, userId: app.userId }, () => this.#contextOf(app, id)));
      // The page's own requests show an outage of the store.
      this.#live.use(take).catch(() => {});
    }
  }

  #tenantOf({ tenant }: Picked): string | undefined {
    return tenant === undefined ? this.#live.app.tenantId : tenant || undefined;
  }

  /** Each tenant has its own recorder, since two may have runs with the same id. */
  #viewsOf(picked: Picked): RunViews {
    const tenantId = this.#tenantOf(picked);
    if (!this.#views.has(tenantId))
      this.#views.set(tenantId, new RunViews(this.#live, new Recorder(this.#recorder), tenantId));
    return this.#views.get(tenantId)!;
  }

  #checkOwnTenant(picked: Picked): void {
    const tenantId = this.#tenantOf(picked);
    if (tenantId === this.#live.app.tenantId) return;
    const flag = tenantId === undefined ? 'without --tenant' : `with --tenant ${tenantId}`;
    throw new ConfigError(`This run is another tenant's. To act in it, start toolhand dev ${flag}.`);
  }

  /** The exported context stands for one user, and must not act in another's run. */
  async #ownRun(runId: string): Promise<RunRecord> {
    const { runner, userId } = this.#live.app;
    const record = await findRun(runner.services.store, runId);
    if (record.userId === userId) return record;
    const flag = record.userId === undefined ? '--no-user' : `--user ${record.userId}`;
    throw new ConfigError(`This run is another user's. To act in it, start toolhand dev with ${flag}.`);
  }

  async #contextOf(app: App, conversation: string): Promise<unknown> {
    const contexts = this.#contexts.get(app) ?? new Map<string, unknown>();
    this.#contexts.set(app, contexts);
    if (!contexts.has(conversation)) contexts.set(conversation, await app.context());
    return contexts.get(conversation);
  }

  async #resume({ runId, ...picked }: Input<'resume'>, decisions: Decisions): Promise<object> {
    this.#checkOwnTenant(picked);
    const { agent, sessionId, parent } = await this.#ownRun(runId);
    if (sessionId !== undefined) this.#sessions.add(sessionId);
    return this.#start(sessionId ?? runId, (app, context) =>
      app.runner.resumeStart(app.agent(agent).type, parent?.runId ?? runId, { context, ...decisions }),
    );
  }

  /** Rejects if the run cannot begin. Once it has, its log tells the page how it ends. */
  #start(conversation: string, begin: (app: App, context: unknown) => Promise<RunHandle<unknown>>): Promise<object> {
    return new Promise((resolve, reject) => {
      const work = async (app: App): Promise<void> => {
        const handle = await begin(app, await this.#contextOf(app, conversation));
        const { runId } = handle;
        resolve({ runId });
        await handle.result().catch(({ cause }: Error) => cause && this.#recorder.failed(runId, cause));
      };
      this.#live.use(work).catch(reject);
    });
  }
}
