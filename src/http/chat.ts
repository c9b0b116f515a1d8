import type { AgentClass } from '../agent/agent';
import { agentOf } from '../agent/definition';
import { ConfigError, DecisionError } from '../core/errors';
import { digest, newId } from '../core/ids';
import { readLog } from '../log/journal';
import { type SessionRef, sessionLog } from '../log/names';
import { RewindError } from '../log/rewind';
import type { RunRecord } from '../log/run-record';
import type { BaseRunner } from '../run/base-runner';
import type { Continuer } from '../run/line/advance';
import { stop } from '../run/line/cancel';
import { LineFullError } from '../run/line/queue';
import { FINAL_FAILURES } from '../run/line/resume';
import type { UploadedFile } from '../run/options';
import { GuardrailError, RunError } from '../run/result';
import type { RunInfo } from '../run/runs';
import { follow } from '../run/watch/follow';
import type { RunHandle } from '../run/watch/handle';
import type { Artifact } from '../state/artifacts';
import type { ChatOptions, ChatUser } from './options';
import { Problem } from './problem';
import type { Exchange, Intent, Reply, UserMessage } from './protocol';
import type { Answer } from './stream';
import {
  exchangeOf,
  failureOf,
  isUnderWay,
  messageIdOf,
  messageOf,
  shownVersion,
  type Turn,
  turnsOf,
  unbegunTurn,
} from './turns';
import { MAX_FILES, uploadOf } from './uploads';
import type { Policy } from './view';

/** Anybody who can sign in can start a run, so each has a bound: twenty turns with a history at its default limit. */
const TOKEN_BUDGET = 2_000_000;

const MAX_REASON = 2000;
/** A run that has been idle for longer is not continued just because its page is opened. */
const CONTINUE_WITHIN_MS = 600_000;
const SENT = 'This message has been sent already.';
const BLOCKED = 'A guardrail blocked this message.';
const NOT_WAITING = 'Nothing in this chat waits for that decision or answer.';

/** What a chat needs of a runner, and a `WorkerClient` has too. */
export type ChatRunner = Pick<BaseRunner, 'runs' | 'sessions' | 'services' | 'accept' | 'resumeStart'>;

/** What a request works with, once its user is known. */
export interface Setting {
  /** Of the user's tenant. */
  readonly runner: ChatRunner;
  /** Whether runs go to workers, and so never run in this process. */
  readonly isRemote: boolean;
  readonly agent: AgentClass;
  readonly options: ChatOptions;
  readonly user: ChatUser;
}

/** One conversation of one user, and all that a browser can do to it. */
export class Chat {
  private readonly session: Required<SessionRef>;
  private readonly runner: ChatRunner;
  private readonly logId: string;

  constructor(
    private readonly setting: Setting,
    id: string,
    readonly policy: Policy,
  ) {
    this.session = { id, userId: setting.user.userId };
    this.runner = setting.runner;
    this.logId = sessionLog(this.session).id;
  }

  post(intent: Intent, key: string | undefined): Promise<Answer> {
    if (intent.kind === 'attach') return this.attach();
    return intent.kind === 'replies' ? this.decide(intent.replies) : this.send(intent, key);
  }

  async history(): Promise<Exchange[]> {
    const turns = await this.shownTurns();
    if (!turns.length) await this.existing();
    return await Promise.all(turns.map((turn) => exchangeOf(turn, this.policy)));
  }

  /** The answer under way, or else the next one, from its start. */
  async current(): Promise<Answer | undefined> {
    const turns = await this.shownTurns();
    const turn = turns.find(isUnderWay);
    return turn && this.answerOf(turn.runId, turns);
  }

  /** @param version That of a tool's media. An upload goes by its name alone. */
  async file(name: string, version?: number): Promise<Artifact> {
    const shown = (await this.turns()).flatMap((turn) => shownVersion(turn, name, version, this.policy) ?? []).at(-1);
    const file = shown !== undefined && (await this.load(name, shown));
    if (!file) throw new Problem(404, 'This chat has no such file.');
    return file;
  }

  async stop(): Promise<void> {
    if (!(await stop(this.runner.services, this.logId)).length) await this.existing();
  }

  async rename(title: string): Promise<void> {
    await this.existing();
    await this.runner.sessions.rename(this.session, title);
  }

  async erase(): Promise<void> {
    await this.stop();
    await this.runner.sessions.delete(this.session);
  }

  /** The run that is under way or paused. */
  private async open(): Promise<RunInfo | undefined> {
    return (await this.runner.runs.list({ session: this.session, status: ['running', 'paused'], limit: 1 }))[0];
  }

  /** Another user's chat looks exactly like one that does not exist. */
  private async existing(): Promise<void> {
    const runs = await this.runner.runs.list({ session: this.session, limit: 1 });
    if (!runs.length) throw new Problem(404, 'There is no such chat.');
  }

  /** The turns in the log, with the messages that wait in line or were stopped there. */
  private async shownTurns(): Promise<Turn[]> {
    const { store } = this.runner.services;
    // The runs are read first, so one that begins meanwhile is in both readings and not in neither.
    const runs = (await store.listRuns({ logId: this.logId })).reverse();
    const waiting = await Promise.all(runs.map((run) => (isShownUnbegun(run) ? store.getRun(run.runId) : undefined)));
    const turns = await this.turns();
    const places = new Map(turns.flatMap((turn) => turn.events.map(({ runId }) => [runId, turn] as const)));
    const shown = [...turns];
    let before: Turn | 'rewound' | undefined;
    for (const [index, run] of runs.entries()) {
      const record = waiting[index];
      if (places.has(run.runId)) before = places.get(run.runId);
      else if (!record?.request) before = run.end === run.start || run.status === 'queued' ? before : 'rewound';
      else if (record.status === 'queued') shown.push(unbegunTurn(record));
      else if (before !== 'rewound')
        shown.splice(before ? shown.indexOf(before) + 1 : 0, 0, (before = unbegunTurn(record)));
    }
    return shown;
  }

  private async turns(): Promise<Turn[]> {
    return turnsOf(await this.runner.sessions.events(this.session));
  }

  /** A regenerated answer begins with the calls that were kept from the runs before it. */
  private answerOf(runId: string, turns: readonly Turn[]): Answer {
    const earlier = turns.find((turn) => turn.runId === runId)?.events.filter((event) => event.runId !== runId);
    return { id: runId, earlier, follow: this.following(runId) };
  }

  private following(runId: string, after?: number): Answer['follow'] {
    const { services } = this.runner;
    const { userId } = this.session;
    const continuer = this.continuer();
    return async function* (signal) {
      let isBegun = after !== undefined;
      for await (const event of follow(services, runId, { userId, after, signal }, { continuer })) {
        isBegun = true;
        yield event;
      }
      const failure = isBegun ? undefined : (await services.store.getRun(runId))?.failure;
      if (failure) yield failureOf(runId, failure);
    };
  }

  /** Continues this handler's own runs that a deploy or a crash has left, with the context of this request's user. */
  private continuer(): Continuer | undefined {
    const { agent, user, options, isRemote } = this.setting;
    const entry = agentOf(agent);
    if (isRemote) return undefined;
    return async ({ agent: name, origin, managed, createdAt, dueAt = createdAt }, view) => {
      if (name !== entry.name || !origin?.chat || managed) return undefined;
      const [last] = view?.seq ? await readLog(this.runner.services.store, this.logId, view.seq - 1, view.seq) : [];
      if (Date.now() - Math.max(dueAt, last?.at ?? 0) > CONTINUE_WITHIN_MS) return undefined;
      return { entry, context: () => user.context, onWork: options.waitUntil };
    };
  }

  private async attach(): Promise<Answer> {
    const turns = await this.shownTurns();
    const history = await Promise.all(turns.map((turn) => exchangeOf(turn, this.policy)));
    const turn = turns.find(isUnderWay);
    if (turn) return { ...this.answerOf(turn.runId, turns), history };
    return { id: turns.at(-1)?.runId ?? '', history, seen: turns.at(-1)?.events };
  }

  private async send({ message, ifKnown }: Extract<Intent, { kind: 'message' }>, key?: string): Promise<Answer> {
    // A new message needs no reading of the chat: the store refuses a second run with its id.
    const turns = ifKnown === 'refuse' ? [] : await this.turns();
    const turn = turns.find((one) => messageIdOf(one) === message.id);
    // Two copies of a request ask for one id, which only the first gets, even on another replica.
    const runId = `chat-${digest(JSON.stringify([this.session, turn ? [key ?? newId()] : message.id]))}`;
    if (turn && (await this.isTaken(runId))) throw new Problem(409, SENT);

    const before = turn && messageOf(turn, this.policy);
    const files = turn && ifKnown === 'regenerate' ? undefined : await this.filesOf(message, before);
    const keepCalls =
      !files || (ifKnown === 'either' && before?.text === message.text && (await this.has(before, files)));
    if (!keepCalls && !message.text.trim() && !files.length) throw new Problem(400, 'The message is empty.');
    const rewind = turn && { runId: keepCalls ? turn.runId : turn.start.runId, keepCalls };
    // An edit waits its turn instead, since a guardrail may yet refuse it.
    if (keepCalls && (await this.open())?.status === 'running') await this.stop();

    const { agent, options, user } = this.setting;
    const request = {
      ...options.limits,
      tokenBudget: options.limits?.tokenBudget ?? TOKEN_BUDGET,
      rewind,
      runId,
      session: this.session,
      context: user.context,
    };
    const said = keepCalls ? {} : { messageId: message.id, files };
    try {
      const input = (!keepCalls && message.text) || [];
      const chat = { continuer: this.continuer() };
      const { handle, isNew } = await this.runner.accept(agent, input, { ...request, ...said }, chat);
      if (!isNew) throw new Problem(409, SENT);
      this.keepAlive(handle);
    } catch (error) {
      if (error instanceof Problem) throw error;
      if (error instanceof RunError && error.code === 'cancelled')
        return { id: runId, earlier: [failureOf(runId, 'cancelled')] };
      if (error instanceof LineFullError) throw new Problem(429, 'Too many messages are waiting in this chat.');
      if (error instanceof GuardrailError) throw new Problem(422, BLOCKED);
      if (error instanceof ConfigError && (await this.isTaken(runId))) throw new Problem(409, SENT);
      if (!(error instanceof RewindError)) throw error;
      throw new Problem(409, 'This chat has changed meanwhile. Load it again.');
    }
    return this.answerOf(runId, keepCalls ? await this.turns() : []);
  }

  private async isTaken(runId: string): Promise<boolean> {
    return (await this.runner.services.store.getRun(runId)) !== undefined;
  }

  private async has(message: UserMessage, files: readonly UploadedFile[]): Promise<boolean> {
    const stored = await Promise.all(message.files.map(({ name }) => this.file(name!)));
    return (
      stored.length === files.length && files.every(({ data }, index) => Buffer.from(data).equals(stored[index]!.data))
    );
  }

  private async filesOf({ files }: UserMessage, before: UserMessage | undefined): Promise<UploadedFile[]> {
    if (files.length > MAX_FILES) throw new Problem(413, `A message can have at most ${MAX_FILES} files.`);
    return Promise.all(
      files.map(async (file) => {
        const name = before?.files.find(({ url }) => url === file.url)?.name;
        return name === undefined ? uploadOf(file) : this.kept(name);
      }),
    );
  }

  /** A file that an edit keeps is saved again, and under its own name only if that replaces nothing of a tool's. */
  private async kept(name: string): Promise<UploadedFile> {
    const { data, mimeType, version } = await this.file(name);
    const isBusy = (await this.open())?.status === 'running';
    return { name, data, mimeType, renameIfTaken: isBusy || (await this.load(name))?.version !== version };
  }

  private async load(name: string, version?: number): Promise<Artifact | undefined> {
    return (await this.runner.sessions.read(this.session))?.artifacts.load(name, version);
  }

  /** Only the ids of calls that wait in this chat count. What runs is what the log holds, never the client's copy. */
  private async decide(replies: readonly Reply[]): Promise<Answer> {
    const run = await this.open();
    const isOurs = run?.status === 'paused' && run.agent === agentOf(this.setting.agent).name;
    const waiting = isOurs ? [...run.approvals, ...(run.questions ?? [])] : [];
    const fresh = replies.filter((reply) => waiting.some(({ callId }) => callId === reply.callId));
    if (!run || !fresh.length) throw new Problem(409, NOT_WAITING);
    for (const reply of fresh) this.check(reply, run);

    // The client has the answer at least as far as the pause at which it could first say all this.
    const events = (await this.turns()).at(-1)?.events ?? [];
    const pauses = fresh.map(({ callId }) =>
      events.findIndex((event) => {
        return (
          event.type === 'run_paused' &&
          [...event.approvals, ...(event.questions ?? [])].some((one) => one.callId === callId)
        );
      }),
    );
    const seen = events.slice(0, Math.max(...pauses) + 1);
    await this.resume(run, fresh, 0);
    return { id: run.runId, seen, follow: this.following(run.runId, seen.at(-1)?.seq) };
  }

  private check({ callId, cancels, approves, reason = '', answers }: Reply, { approvals }: RunInfo): void {
    if (reason.length > MAX_REASON) throw new Problem(413, `A reason can have at most ${MAX_REASON} characters.`);
    const approval = approvals.find((one) => one.callId === callId);
    if (approval && !this.policy.canApprove(approval))
      throw new Problem(403, `The call of ${approval.toolName} waits for someone else to decide.`);
    if (cancels || (approval ? approves !== undefined : answers)) return;
    throw new Problem(
      422,
      approval ? 'This call waits for approved: true or false.' : 'This call waits for an answer.',
    );
  }

  /** @param reading Which of each reply's possible answers to try. */
  private async resume(run: RunInfo, replies: readonly Reply[], reading: number): Promise<void> {
    const { agent, user } = this.setting;
    const { userId, context } = user;
    const approve: string[] = [];
    const reject: { callId: string; reason?: string }[] = [];
    const given: Record<string, unknown> = {};
    for (const { callId, cancels, approves, reason, answers } of replies) {
      const isApproval = run.approvals.some((one) => one.callId === callId);
      if (cancels || (isApproval && !approves)) reject.push({ callId, reason });
      else if (isApproval) approve.push(callId);
      else given[callId] = answers![Math.min(reading, answers!.length - 1)];
    }
    try {
      this.keepAlive(
        await this.runner.resumeStart(agent, run.runId, {
          userId,
          by: userId,
          context,
          approve,
          reject,
          answers: given,
        }),
      );
    } catch (error) {
      if (error instanceof GuardrailError) throw new Problem(422, BLOCKED);
      if (error instanceof RunError && FINAL_FAILURES.includes(error.code)) throw new Problem(409, NOT_WAITING);
      if (!(error instanceof DecisionError)) throw error;
      if (error.code !== 'invalid') throw new Problem(409, NOT_WAITING);
      if (replies.some(({ answers = [] }) => reading + 1 < answers.length))
        return this.resume(run, replies, reading + 1);
      throw new Problem(422, error.message);
    }
  }

  /** Whoever asks for a run's result has to report its failure. */
  private keepAlive(run: RunHandle<unknown>): void {
    if (this.setting.isRemote) return;
    this.setting.options.waitUntil?.(
      run.result().catch((error: unknown) => {
        if (error instanceof RunError && (error.code === 'cancelled' || error.code === 'interrupted')) return;
        this.runner.services.report(error, { runId: run.runId });
      }),
    );
  }
}

/** Whether a run that has no events is a message to show: no guardrail has yet to see it, and a user sent it. */
function isShownUnbegun({ status, start, end, title, dueAt }: RunRecord): boolean {
  return (status === 'queued' || start === end) && title !== undefined && dueAt === undefined;
}
