import type { App } from '../app/app';
import { toolGroupsOf } from '../app/tools';
import { ConfigError } from '../core/errors';
import type { RunRecord } from '../log/run-record';
import { findRun } from '../run/line/find';
import type { RunHandle } from '../run/watch/handle';
import type { Decisions } from '../run/options';
import { filesOf } from './files';
import type { LiveApp } from './live-app';
import type { Api, AppView, Input, Output } from './protocol';
import type { Recorder } from './recorder';
import { PAGE_SIZE, RunViews } from './run-views';
import { TriedCalls } from './tried-calls';

export function viewApp({ file, userId, team, runner }: App): AppView {
  const agents = team.map(({ name, description, options }) => {
    return { name, description, model: runner.services.model(options.model).name };
  });
  return { file, userId, agents };
}

/** The server's side of `Api`. The page can call any public method, so helpers have `#` names. */
export class InspectorApi implements Api {
  readonly #live: LiveApp;
  readonly #recorder: Recorder;
  readonly #views: RunViews;
  readonly #calls: TriedCalls;
  /** A context for each conversation, so that a tool's changes to it are still there for the next message. */
  readonly #contexts = new WeakMap<App, Map<string, unknown>>();

  constructor(live: LiveApp, recorder: Recorder) {
    this.#live = live;
    this.#recorder = recorder;
    this.#views = new RunViews(live, recorder);
    this.#calls = new TriedCalls(live, () => recorder.announce());
  }

  async app(): Promise<AppView> {
    const { app, version, problem, uncaught } = this.#live;
    return { ...viewApp(app), version, problem, uncaught };
  }

  async changes({ version }: Input<'changes'>): Promise<Output<'changes'>> {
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

  runs(search: Input<'runs'>): Promise<Output<'runs'>> {
    return this.#views.search(search);
  }

  run({ runId, skip }: Input<'run'>): Promise<Output<'run'>> {
    return this.#views.view(runId, skip);
  }

  history({ runId, position }: Input<'history'>): Promise<Output<'history'>> {
    return this.#views.history(runId, position);
  }

  cacheBreaks({ runId }: Input<'cacheBreaks'>): Promise<Output<'cacheBreaks'>> {
    return this.#views.cacheBreaks(runId);
  }

  artifact({ runId, name, version }: Input<'artifact'>): Promise<Output<'artifact'>> {
    return this.#views.artifact(runId, name, version);
  }

  async conversations({ after }: Input<'conversations'>): Promise<Output<'conversations'>> {
    const { runner, userId } = this.#live.app;
    const whose = userId === undefined ? {} : { userId };
    const sessions = await runner.sessions.list({ ...whose, after, limit: PAGE_SIZE + 1 });
    // Without a user these are everyone's.
    const own = sessions.slice(0, PAGE_SIZE).filter((session) => session.userId === userId);
    const paused = await runner.runs.list({ ...whose, status: ['paused'] });
    const waiting = new Set(paused.filter((run) => run.userId === userId).map(({ sessionId }) => sessionId));
    return {
      items: own.map(({ id, title, updatedAt }) => ({ id, title, updatedAt, isWaiting: waiting.has(id) })),
      next: sessions[PAGE_SIZE] && sessions[PAGE_SIZE - 1]!.cursor,
    };
  }

  conversation({ sessionId: id, limit }: Input<'conversation'>): Promise<Output<'conversation'>> {
    return this.#views.ofSession({ id, userId: this.#live.app.userId }, limit);
  }

  send({ agent, sessionId, text, files, maxTurns }: Input<'send'>): Promise<object> {
    return this.#start(sessionId, (app, context) => {
      const session = { id: sessionId, userId: app.userId };
      return app.runner.start(app.agent(agent).type, text, { context, session, maxTurns, files: filesOf(files) });
    });
  }

  decide({ runId, callId, approved, reason, arguments: edited }: Input<'decide'>): Promise<object> {
    const by = this.#live.app.userId;
    const approve = [{ callId, by, arguments: edited as Record<string, unknown> | undefined }];
    return this.#resume(
      runId,
      approved === true ? { approve } : { reject: [{ callId, by, reason: reason || undefined }] },
    );
  }

  answer({ runId, callId, value }: Input<'answer'>): Promise<object> {
    return this.#resume(runId, { answers: { [callId]: value } });
  }

  resume({ runId }: Input<'resume'>): Promise<object> {
    return this.#resume(runId, {});
  }

  async stop({ runId }: Input<'stop'>): Promise<object> {
    // A run that is in no store is one that this process has made.
    if (await this.#live.app.runner.services.store.getRun(runId)) await this.#ownRun(runId);
    await this.#live.use(({ runner }) => runner.runs.cancel(runId));
    this.#recorder.announce();
    return {};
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

  async #resume(runId: string, decisions: Decisions): Promise<object> {
    const { agent, sessionId = runId } = await this.#ownRun(runId);
    return this.#start(sessionId, (app, context) =>
      app.runner.resumeStart(app.agent(agent).type, runId, { context, ...decisions }),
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
