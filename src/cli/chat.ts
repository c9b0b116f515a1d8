import { randomUUID } from 'node:crypto';
import type { AgentClass } from '../agent/agent';
import type { App } from '../app/app';
import { DecisionError } from '../core/errors';
import { textOf } from '../core/items';
import { dollars } from '../inspector/dollars';
import type { SessionRef } from '../log/names';
import { costOf, type Prices } from '../model/prices';
import { verifyTeam } from '../run/active-agent';
import type { UploadedFile } from '../run/options';
import { RunError, type RunResult } from '../run/result';
import type { RunStream } from '../run/watch/stream';
import { CacheNotes } from './cache-notes';
import { type AppFlags, attachments, withApp } from './open-app';
import { Prompt } from './prompt';
import { counted, INTERRUPTED, print, printError, remark } from './terminal';
import { preview, Transcript } from './transcript';
import { askAbout, type Pause } from './waiting';

const RECALLED_MESSAGES = 6;
const LISTED_SESSIONS = 20;

interface ChatFlags extends AppFlags {
  readonly agent?: string;
  readonly session?: string;
  readonly attach?: readonly string[];
  readonly maxTurns?: number;
  /** A cursor, or true for the first page. */
  readonly list?: string | true;
}

/** What every message of a conversation is sent with. */
interface Shared {
  readonly session: SessionRef;
  readonly context: unknown;
  readonly maxTurns?: number;
}

export function chat(file: string, flags: ChatFlags): Promise<number> {
  const { list, maxTurns } = flags;
  if (list) return withApp(file, flags, (app) => listSessions(app, list === true ? undefined : list));
  let prices: Prices | undefined;
  const notes = new CacheNotes((bill) => costOf([bill], prices));
  const talk = async (app: App): Promise<number> => {
    const agent = app.agent(flags.agent);
    const { services } = app.runner;
    verifyTeam(services, agent);
    prices = services.options.prices;
    const files = attachments(flags.attach);
    const session = { id: flags.session ?? `chat-${randomUUID().slice(0, 8)}`, userId: app.userId };
    const context = await app.context();
    const model = services.model(agent.options.model).name;
    remark(
      ['bold', agent.name],
      ['dim', `, model ${model}, session ${session.id}. Ctrl-C stops a run, Ctrl-D leaves.`],
    );
    return new Chat(app, agent.type, { session, context, maxTurns }, notes, files).hold();
  };
  // The transcript shows a tool's error, in its place.
  return withApp(file, flags, talk, {
    hooks: [notes],
    onError: (error, { callId }) => void (callId ?? printError(error)),
  });
}

async function listSessions({ runner, userId }: App, after: string | undefined): Promise<number> {
  const page = await runner.sessions.list({
    ...(userId !== undefined && { userId }),
    after,
    limit: LISTED_SESSIONS + 1,
  });
  for (const { id, title, updatedAt, ...session } of page.slice(0, LISTED_SESSIONS)) {
    const when = new Date(updatedAt).toLocaleString('sv').slice(0, 16);
    if (session.userId === userId) print(['dim', `${when}  `], ['bold', preview(id)], `  ${preview(title)}`);
  }
  if (!page.length) remark('There are no conversations.');
  if (page[LISTED_SESSIONS]) remark(['dim', `For older ones: --list ${page[LISTED_SESSIONS - 1]!.cursor}`]);
  return 0;
}

class Chat {
  private readonly prompt = new Prompt();
  private readonly transcript = new Transcript();
  /** Aborts what is going on: a run, or the wait for a line. */
  private controller = new AbortController();
  private isIdle = false;
  private exitCode = 0;

  constructor(
    private readonly app: App,
    private readonly agent: AgentClass,
    private readonly shared: Shared,
    private readonly notes: CacheNotes,
    private files: readonly UploadedFile[],
  ) {}

  /** Resolves to the exit code. When the input is a pipe, the first failure ends the conversation. */
  async hold(): Promise<number> {
    process.on('SIGINT', () => this.interrupt());
    await this.recall();
    while (this.prompt.isTerminal || !this.exitCode) {
      const { signal } = (this.controller = new AbortController());
      this.isIdle = true;
      const line = await this.prompt.line([[['bold', 'blue'], '> ']], signal);
      this.isIdle = false;
      if (line === undefined) break;
      if (line.trim()) await this.guarded(() => this.send(line));
    }
    this.prompt.close();
    return this.controller.signal.aborted ? INTERRUPTED : this.prompt.isTerminal ? 0 : this.exitCode;
  }

  private interrupt(): void {
    if (this.controller.signal.aborted) process.exit(INTERRUPTED);
    if (!this.prompt.clear() || !this.isIdle) this.controller.abort();
  }

  /** Shows where a stored session had got to, and takes up what it waits on. */
  private async recall(): Promise<void> {
    const { app } = this;
    const { session } = this.shared;
    const { items = [] } = (await app.runner.sessions.read(session)) ?? {};
    const messages = items.filter(({ role, content }) => (role === 'user' || role === 'assistant') && content.length);
    for (const item of messages.slice(-RECALLED_MESSAGES))
      remark(['dim', `${item.role === 'user' ? '>' : ' '} ${preview(textOf(item))}`]);
    const [paused] = await app.runner.runs.list({ session, status: ['paused'] });
    if (paused) await this.guarded(() => this.settle(paused, app.agent(paused.agent).type));
  }

  private async send(text: string): Promise<void> {
    const { shared, files, agent } = this;
    if (!this.prompt.isTerminal) print(`> ${text}`);
    const runId = randomUUID();
    await this.settle(await this.show(runId, this.app.runner.stream(agent, text, { ...shared, runId, files })), agent);
  }

  /** Asks about the calls that wait, and resumes, until the run is done. A terminal may correct what does not fit. */
  private async settle(pause: Pause, agent: AgentClass): Promise<void> {
    const { runner, userId: by } = this.app;
    const { signal } = this.controller;
    const { context, session } = this.shared;
    const { runId } = pause;
    for (let first; (first = pause.approvals[0] ?? pause.questions[0]);) {
      try {
        const decisions = await askAbout(pause, this.prompt, { by, signal });
        if (signal.aborted) await runner.runs.cancel(runId);
        signal.throwIfAborted();
        if (!decisions) {
          this.exitCode = 1;
          const need = pause.approvals.length ? 'approval' : 'an answer';
          return remark(`${first.toolName} still waits for ${need}. To go on, chat again with --session ${session.id}`);
        }
        pause = await this.show(runId, runner.resumeStream(agent, runId, { context, ...decisions }));
      } catch (error) {
        if (!(error instanceof DecisionError && error.code === 'invalid' && this.prompt.isTerminal)) throw error;
        printError(error);
      }
    }
  }

  private async show(runId: string, stream: RunStream<unknown>): Promise<RunResult<unknown>> {
    const { signal } = this.controller;
    // Unlike an abort, this keeps what has been said.
    const cancel = (): void => void this.app.runner.runs.cancel(runId).catch(printError);
    signal.addEventListener('abort', cancel);
    try {
      for await (const event of stream) {
        if (event.type === 'run_started') this.files = [];
        this.transcript.show(event);
      }
    } finally {
      signal.removeEventListener('abort', cancel);
      this.transcript.endLine();
      this.notes.print();
    }
    const result = await stream.result;
    const { requests, totalTokens } = result.usage;
    const facts = [counted(requests, 'request'), counted(totalTokens, 'token'), dollars(result.cost)];
    if (result.status === 'done') remark(['dim', `  ${facts.filter(Boolean).join(', ')}`]);
    return result;
  }

  private async guarded(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.exitCode = 1;
      if (this.controller.signal.aborted) remark(['yellow', 'Stopped.']);
      else printError(error, error instanceof RunError ? `The run failed (${error.code})` : undefined);
    }
  }
}
