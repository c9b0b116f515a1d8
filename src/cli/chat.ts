import { randomUUID } from 'node:crypto';
import type { AgentClass } from '../agent/agent';
import type { Approval } from '../core/events';
import type { App } from '../app/app';
import { jsonText } from '../inspector/json-text';
import { verifyTeam } from '../run/active-agent';
import { textOf } from '../core/items';
import type { UploadedFile } from '../run/options';
import { RunError, type RunResult } from '../run/result';
import type { RunStream } from '../run/stream';
import type { SessionRef } from '../log/names';
import { type AppFlags, attachments, withApp } from './open-app';
import { Prompt } from './prompt';
import { counted, INTERRUPTED, print, printError, remark } from './terminal';
import { preview, Transcript } from './transcript';

const RECALLED_MESSAGES = 6;

interface ChatFlags extends AppFlags {
  readonly agent?: string;
  readonly session?: string;
  readonly attach?: readonly string[];
}

export function chat(file: string, flags: ChatFlags): Promise<number> {
  const talk = async (app: App): Promise<number> => {
    const agent = app.agent(flags.agent);
    const { services } = app.runner;
    verifyTeam(services, agent);
    const files = attachments(flags.attach);
    const session = { id: flags.session ?? `chat-${randomUUID().slice(0, 8)}`, userId: app.userId };
    const context = await app.context();
    const model = services.model(agent.options.model).name;
    remark(
      ['bold', agent.name],
      ['dim', `, model ${model}, session ${session.id}. Ctrl-C stops a run, Ctrl-D leaves.`],
    );
    return new Chat(app, agent.type, session, context, files).hold();
  };
  // The transcript shows a tool's error, in its place.
  return withApp(file, flags, talk, { onError: (error, { callId }) => void (callId ?? printError(error)) });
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
    private readonly session: SessionRef,
    private readonly context: unknown,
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

  /** Shows where a stored session had got to, and takes up an approval that it waits on. */
  private async recall(): Promise<void> {
    const { session, app } = this;
    const { items = [] } = (await app.runner.sessions.read(session)) ?? {};
    const messages = items.filter(({ role, content }) => (role === 'user' || role === 'assistant') && content.length);
    for (const item of messages.slice(-RECALLED_MESSAGES))
      remark(['dim', `${item.role === 'user' ? '>' : ' '} ${preview(textOf(item))}`]);
    const [paused] = await app.runner.runs.list({ session, status: ['paused'] });
    if (paused) await this.guarded(() => this.settle(paused.runId, paused.approvals, app.agent(paused.agent).type));
  }

  private async send(text: string): Promise<void> {
    const { session, context, files, agent } = this;
    if (!this.prompt.isTerminal) print(`> ${text}`);
    const { signal } = this.controller;
    const { runId, approvals } = await this.show(
      this.app.runner.stream(agent, text, { session, context, files, signal }),
    );
    await this.settle(runId, approvals, agent);
  }

  /** Asks about each call that waits, and resumes, until the run is done. */
  private async settle(runId: string, approvals: readonly Approval[], agent: AgentClass): Promise<void> {
    if (!approvals.length) return;
    const { runner } = this.app;
    const { signal } = this.controller;
    const approve: string[] = [];
    const reject: { callId: string; reason?: string }[] = [];
    for (const { callId, toolName, arguments: args } of approvals) {
      print('  ', ['yellow', `? ${toolName} `], jsonText(args, { indent: '  ' }));
      const decision = await this.prompt.decision(toolName, signal);
      if (signal.aborted) await runner.runs.cancel(runId);
      signal.throwIfAborted();
      if (!decision) {
        this.exitCode = 1;
        return remark(`${toolName} still waits for approval. To decide, chat again with --session ${this.session.id}`);
      }
      if (decision.approved) approve.push(callId);
      else reject.push({ callId, reason: decision.reason });
    }
    const result = await this.show(
      runner.resumeStream(agent, runId, { context: this.context, approve, reject, signal }),
    );
    await this.settle(runId, result.approvals, agent);
  }

  private async show(stream: RunStream<unknown>): Promise<RunResult<unknown>> {
    try {
      for await (const event of stream) {
        if (event.type === 'run_started') this.files = [];
        this.transcript.show(event);
      }
    } finally {
      this.transcript.endLine();
    }
    const result = await stream.result;
    const { requests, totalTokens } = result.usage;
    if (result.status === 'done')
      remark(['dim', `  ${counted(requests, 'request')}, ${counted(totalTokens, 'token')}`]);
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
