import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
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
import { Background } from './background';
import { CacheNotes } from './cache-notes';
import { type AppFlags, attachments, withApp } from './open-app';
import { Prompt } from './prompt';
import { counted, INTERRUPTED, print, printError, remark } from './terminal';
import { preview, timeOf, Transcript } from './transcript';
import { askAbout, type Pause } from './waiting';

const RECALLED_MESSAGES = 6;
const LISTED_SESSIONS = 20;
const POLL_MS = 250;
const PENDING = '/pending';

interface ChatFlags extends AppFlags {
  readonly agent?: string;
  readonly session?: string;
  readonly attach?: readonly string[];
  readonly maxTurns?: number;
  /** A cursor, or true for the first page. */
  readonly list?: string | true;
}

/** What every message of a conversation is sent with. */
interface MessageOptions {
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
    const facts = `, model ${model}, session ${session.id}. Ctrl-C stops a run, Ctrl-D leaves.`;
    remark(['bold', agent.name], ['dim', facts]);
    return new Chat(app, agent.type, { session, context, maxTurns }, notes, files).run();
  };
  // A tool's error is not printed here, since the transcript shows it beside its call.
  return withApp(file, flags, talk, {
    hooks: [notes],
    onError: (error, { callId }) => void (callId ?? printError(error)),
  });
}

async function listSessions(app: App, after: string | undefined): Promise<number> {
  const { sessions, next } = await app.conversations(LISTED_SESSIONS, after);
  for (const { id, title, updatedAt } of sessions)
    print(['dim', `${timeOf(updatedAt)}  `], ['bold', preview(id)], `  ${preview(title)}`);
  if (next) remark(['dim', `For older ones: --list ${next}`]);
  else if (!sessions.length) remark('There are no conversations.');
  return 0;
}

class Chat {
  private readonly prompt = new Prompt();
  private readonly transcript = new Transcript();
  /** Aborts what is going on: a run, or the wait for a line. */
  private controller = new AbortController();
  private isIdle = false;
  private exitCode = 0;
  private readonly background: Background;
  /** The calls that were left for later. */
  private readonly postponed = new Set<string>();

  constructor(
    private readonly app: App,
    private readonly agent: AgentClass,
    private readonly shared: MessageOptions,
    private readonly notes: CacheNotes,
    private files: readonly UploadedFile[],
  ) {
    this.background = new Background(app, shared.session, shared.context);
  }

  /** Resolves to the exit code. When the input is a pipe, the first failure ends the conversation. */
  async run(): Promise<number> {
    process.on('SIGINT', () => this.interrupt());
    await this.background.skipEarlierTurns();
    await this.showHistory();
    while (this.prompt.isTerminal || !this.exitCode) {
      const { signal } = (this.controller = new AbortController());
      const news = new AbortController();
      const watching = this.prompt.isTerminal && this.watch(news);
      this.isIdle = true;
      const line = await this.prompt.line([[['bold', 'blue'], '> ']], AbortSignal.any([signal, news.signal]));
      this.isIdle = false;
      const hasEnded = line === undefined && !news.signal.aborted;
      news.abort();
      await watching;
      if (hasEnded) break;
      await this.guarded(async () => {
        await this.catchUp();
        if (line?.trim() === PENDING) await this.showPending();
        else if (line?.trim()) await this.send(line);
      });
    }
    if (!this.controller.signal.aborted && (this.prompt.isTerminal || !this.exitCode))
      await this.guarded(() => this.leave());
    this.prompt.close();
    return this.controller.signal.aborted ? INTERRUPTED : this.prompt.isTerminal ? 0 : this.exitCode;
  }

  private interrupt(): void {
    if (this.controller.signal.aborted) process.exit(INTERRUPTED);
    if (!this.prompt.clear() || !this.isIdle) this.controller.abort();
  }

  /** Shows the last messages of a stored session, and asks about the calls that wait in it. */
  private async showHistory(): Promise<void> {
    const { app } = this;
    const { session } = this.shared;
    const { items = [] } = (await app.runner.sessions.read(session)) ?? {};
    const messages = items.filter(({ role, content }) => (role === 'user' || role === 'assistant') && content.length);
    for (const item of messages.slice(-RECALLED_MESSAGES))
      remark(['dim', `${item.role === 'user' ? '>' : ' '} ${preview(textOf(item))}`]);
    await this.guarded(() => this.showPending(true));
  }

  /** Ends the wait for a line once there is a turn to show, unless something is being typed. */
  private async watch(news: AbortController): Promise<void> {
    while (await sleep(POLL_MS, true, { signal: news.signal }).catch(() => false)) {
      // The next message reports an outage of the store.
      const turns = await this.background.newTurns().catch(() => []);
      if (turns.length && !this.prompt.isTyping) news.abort();
    }
  }

  /** Shows the turns that no user sent, and asks about their calls. */
  private async catchUp(): Promise<void> {
    const { signal } = this.controller;
    for (const { runId } of await this.background.newTurns()) {
      this.background.shown.add(runId);
      try {
        for await (const event of this.app.runner.runs.follow(runId, { signal })) {
          this.transcript.show(event);
          if (event.type === 'run_failed') remark(['yellow', `That turn failed (${event.code}).`]);
        }
      } finally {
        this.transcript.endLine();
      }
      await this.askAboutWaiting();
    }
  }

  /** Lists what is scheduled, and asks about every call that waits. */
  private async showPending(isQuiet = false): Promise<void> {
    this.postponed.clear();
    const count = (await this.background.printPending()) + (await this.askAboutWaiting());
    if (!count && !isQuiet) remark('Nothing is pending.');
  }

  private async askAboutWaiting(): Promise<number> {
    const pauses = await this.background.pauses();
    for (const pause of pauses) await this.settle(pause, this.app.agent(pause.agent).type);
    return pauses.length;
  }

  /** Closing would cut background calls short, so they are waited for. */
  private async leave(): Promise<void> {
    const { signal } = this.controller;
    for (let isTold = false; await this.background.isBusy(); isTold = true) {
      if (!isTold && this.prompt.isTerminal) remark(['dim', 'Waiting for work in the background. Ctrl-C leaves now.']);
      await this.catchUp();
      await sleep(POLL_MS, undefined, { signal });
    }
    await this.catchUp();
    const count = (await this.background.printPending()) + (await this.background.pauses()).length;
    if (count) remark(`Something is still pending. To go on, chat again with --session ${this.shared.session.id}`);
  }

  private async send(text: string): Promise<void> {
    const { shared, files, agent } = this;
    if (!this.prompt.isTerminal) print(`> ${text}`);
    const runId = randomUUID();
    await this.settle(await this.show(runId, this.app.runner.stream(agent, text, { ...shared, runId, files })), agent);
  }

  /** Asks about the calls that wait and resumes the run, until it is done. In a terminal, an invalid answer is asked again. */
  private async settle(latest: Pause, agent: AgentClass): Promise<void> {
    const { runner, userId: by } = this.app;
    const { signal } = this.controller;
    const { context, session } = this.shared;
    const { postponed } = this;
    const isOpen = ({ callId }: { callId: string }): boolean => !postponed.has(callId);
    for (;;) {
      const { runId } = latest;
      const pause = { runId, approvals: latest.approvals.filter(isOpen), questions: latest.questions.filter(isOpen) };
      const first = pause.approvals[0] ?? pause.questions[0];
      if (!first) return;
      try {
        const decisions = await askAbout(pause, this.prompt, { by, signal, postponed });
        if (signal.aborted) await runner.runs.cancel(runId);
        signal.throwIfAborted();
        if (!decisions) {
          this.exitCode = 1;
          const need = pause.approvals.length ? 'approval' : 'an answer';
          return remark(`${first.toolName} still waits for ${need}. To go on, chat again with --session ${session.id}`);
        }
        if (![...pause.approvals, ...pause.questions].some(isOpen))
          return remark(['dim', `You can chat on. ${PENDING} asks again.`]);
        latest = await this.show(runId, runner.resumeStream(agent, runId, { context, ...decisions }));
      } catch (error) {
        if (!(error instanceof DecisionError && error.code === 'invalid' && this.prompt.isTerminal)) throw error;
        printError(error);
      }
    }
  }

  private async show(runId: string, stream: RunStream<unknown>): Promise<RunResult<unknown>> {
    const { signal } = this.controller;
    // Cancelling keeps the partial reply in the history, which aborting would not.
    const cancel = (): void => void this.app.runner.runs.cancel(runId).catch(printError);
    signal.addEventListener('abort', cancel);
    try {
      for await (const event of stream) {
        if (event.type === 'run_started' && !event.cause) this.files = [];
        this.background.shown.add(event.runId);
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

  /** Prints an error of `work` instead of throwing it. */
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
