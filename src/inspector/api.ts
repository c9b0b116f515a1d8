import { randomUUID } from 'node:crypto';
import { inspect } from 'node:util';
import { ConfigError } from '../core/errors';
import { type Approval, causeOf } from '../core/events';
import { findRun } from '../run/continuation';
import type { UploadedFile } from '../run/options';
import type { RunStream } from '../run/stream';
import type { RunRecord } from '../log/store';
import type { App } from '../app/app';
import { callInApp } from '../app/direct-call';
import type { Api, AppView, ArtifactView, CallView, RunSummary, RunView, ToolsView, Upload } from './protocol';
import type { Recorder } from './recorder';
import { RunViews } from './run-views';
import { findTool, toolGroupsOf } from '../app/tools';

type Input<Name extends keyof Api> = Parameters<Api[Name]>[0];

/** What the page can ask for. Every method is reachable from it, so helpers have `#` names. */
export class InspectorApi implements Api {
  readonly #app: App;
  readonly #recorder: Recorder;
  readonly #views: RunViews;
  /** One for each conversation, so that what a tool changes in it is there for the next message. */
  readonly #contexts = new Map<string, unknown>();
  /** A run is here twice while one decision waits for the work that another set off. */
  readonly #working = new Map<AbortController, string>();

  constructor(app: App, recorder: Recorder) {
    this.#app = app;
    this.#recorder = recorder;
    this.#views = new RunViews(app.runner.services.store, recorder);
  }

  async app(): Promise<AppView> {
    const { file, userId, team, runner } = this.#app;
    const agents = team.map(({ name, description, options }) => {
      return { name, description, model: runner.services.model(options.model).name };
    });
    return { file, userId, agents };
  }

  async tools(): Promise<ToolsView> {
    const { viewTools } = require('./tool-views') as typeof import('./tool-views');
    return viewTools(await toolGroupsOf(this.#app));
  }

  async call({ group, name, arguments: json, approved, files }: Input<'call'>): Promise<CallView> {
    const tool = findTool((await toolGroupsOf(this.#app)).slice(group, group + 1), name);
    let awaiting: string | undefined;
    const approve = (request: Approval): boolean => {
      const shown = JSON.stringify(request.arguments);
      if (shown !== approved) awaiting = shown;
      return shown === approved;
    };
    const started = Date.now();
    const outcome = await callInApp(this.#app, tool, json, { approve, files: decode(files) });
    const { reason, hidden } = outcome.kind === 'failed' ? outcome : {};
    return {
      output: outcome.output,
      failure: reason && causeOf(reason),
      error: hidden && inspect(hidden.error),
      ms: Date.now() - started,
      awaiting,
    };
  }

  async changes({ version }: Input<'changes'>): Promise<{ version: number }> {
    return { version: await this.#recorder.changeSince(version) };
  }

  runs({ sessionId: id }: Input<'runs'>): Promise<RunSummary[]> {
    return this.#views.list(id === undefined ? undefined : { id, userId: this.#app.userId });
  }

  run({ runId, skip }: Input<'run'>): Promise<RunView> {
    return this.#views.view(runId, skip);
  }

  history({ runId, position }: Input<'history'>): ReturnType<Api['history']> {
    return this.#views.history(runId, position);
  }

  artifact({ runId, name }: Input<'artifact'>): Promise<ArtifactView> {
    return this.#views.artifact(runId, name);
  }

  async send({ agent, sessionId, text, files }: Input<'send'>): Promise<object> {
    const { runner, userId } = this.#app;
    const { type } = this.#app.agent(agent);
    const runId = randomUUID();
    const context = await this.#contextOf(sessionId);
    const options = { runId, context, session: { id: sessionId, userId }, files: decode(files) };
    return this.#start(runId, (signal) => runner.stream(type, text, { ...options, signal }));
  }

  async decide({ runId, callId, approved, reason }: Input<'decide'>): Promise<object> {
    const { runner } = this.#app;
    const { agent, sessionId } = await this.#ownRun(runId);
    const { type } = this.#app.agent(agent);
    const context = await this.#contextOf(sessionId ?? runId);
    const decision = approved === true ? { approve: [callId] } : { reject: [{ callId, reason: reason || undefined }] };
    return this.#start(runId, (signal) => runner.resumeStream(type, runId, { context, signal, ...decision }));
  }

  async stop({ runId }: Input<'stop'>): Promise<object> {
    const stretches = [...this.#working].filter(([, id]) => id === runId);
    for (const [controller] of stretches) controller.abort();
    if (!stretches.length) await this.#app.runner.runs.cancel((await this.#ownRun(runId)).runId);
    return {};
  }

  /** The exported context stands for one user, and must not act in another's run. */
  async #ownRun(runId: string): Promise<RunRecord> {
    const record = await findRun(this.#app.runner.services.store, runId);
    if (record.userId === this.#app.userId) return record;
    const flag = record.userId === undefined ? '--no-user' : `--user ${record.userId}`;
    throw new ConfigError(`This run is another user's. To act in it, start toolhand dev with ${flag}.`);
  }

  async #contextOf(conversation: string): Promise<unknown> {
    if (!this.#contexts.has(conversation)) this.#contexts.set(conversation, await this.#app.context());
    return this.#contexts.get(conversation);
  }

  /** Rejects if the run cannot begin. Once it has, its log tells the page how it ends. */
  async #start(runId: string, begin: (signal: AbortSignal) => RunStream<unknown>): Promise<object> {
    const controller = new AbortController();
    const stream = begin(controller.signal);
    this.#working.set(controller, runId);
    void stream.result.catch(() => {}).then(() => this.#working.delete(controller));
    await stream[Symbol.asyncIterator]().next();
    return { runId };
  }
}

function decode(files: readonly Upload[] = []): UploadedFile[] {
  return files.map(({ name, base64 }) => ({ name, data: Buffer.from(base64, 'base64') }));
}
