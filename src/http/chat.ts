import type { AgentClass } from '../agent/agent';
import { agentOf, renamedIn } from '../agent/definition';
import { ConfigError } from '../core/errors';
import { readLog } from '../log/read';
import { type SessionRef, sessionLog } from '../log/names';
import type { BaseRunner } from '../run/base-runner';
import { reportFailure } from '../run/line/advance';
import type { Continuer } from '../run/line/takeover';
import { stop } from '../run/line/cancel';
import type { Services } from '../run/services';
import type { Followed } from '../run/watch/feed';
import { follow } from '../run/watch/follow';
import type { RunHandle } from '../run/watch/handle';
import { RunArtifacts } from '../state/artifacts';
import { landmarksOf } from './log-index';
import { type ChatOptions, type ChatUser, pathOf, revealOf } from './options';
import type { Policy } from './policy';
import { contextToResume } from './prepare';
import { HttpError, RefusedByApp } from './errors';
import type { Exchange } from './protocol';
import { readRevealed, type RevealedKey, revealedKeysOf } from './state';
import type { Answer } from './stream';
import { type Range, Transcript } from './transcript';
import { eventsOf, exchangeOf, failureOf, isUnderWay, sideEventsOf, type Turn } from './turns';

/** A run that has been idle for longer is not continued just because its page is opened. */
const CONTINUE_WITHIN_MS = 600_000;

/** What a chat needs of a runner. A `WorkerClient` has these too. */
export type ChatRunner = Pick<BaseRunner, 'runs' | 'sessions' | 'services' | 'accept' | 'resumeStart'>;

/** What a request works with, once its user is known. */
export interface Caller {
  /** The runner of the user's tenant. */
  readonly runner: ChatRunner;
  /** Whether runs go to workers, and so never run in this process. */
  readonly isRemote: boolean;
  readonly agent: AgentClass;
  readonly options: ChatOptions;
  readonly user: ChatUser;
}

/** One conversation of one user, for the length of a request. `send.ts` and `decide.ts` write to it. */
export class Chat {
  readonly session: Required<SessionRef>;
  readonly services: Services;
  readonly logId: string;
  readonly policy: Policy;
  readonly revealedKeys: readonly RevealedKey[];

  constructor(
    readonly caller: Caller,
    id: string,
  ) {
    this.session = { id, userId: caller.user.userId };
    this.services = caller.runner.services;
    this.logId = sessionLog(this.session).id;
    this.policy = policyOf(this);
    this.revealedKeys = revealedKeysOf(revealOf(caller.options).state ?? [], this.policy.agent.contextClass);
  }

  turns(range: Range): Promise<Turn[]> {
    return new Transcript(this.services, this.logId, range).read();
  }

  /** @param beforeId Ends the page just before the turn that has this message. */
  async history(limit: number, beforeId?: string): Promise<Exchange[]> {
    const landmarks = beforeId === undefined ? [] : await landmarksOf(this.services, this.logId);
    const found = landmarks.findLastIndex(({ messageId, runId }) => messageId === beforeId || runId === beforeId);
    const before = landmarks.findLast(({ messageId }, place) => place <= found && messageId !== undefined);
    if (beforeId !== undefined && !before) throw new HttpError(404, 'This chat has no such message.');
    const turns = await this.turns({ limit, before });
    if (!turns.length) await this.checkExists();
    const history = await Promise.all(turns.map((turn) => exchangeOf(turn, this.policy)));
    // The state goes with the newest answer, so a page of older turns has none.
    const last = before ? -1 : history.findLastIndex(({ updates }) => updates.length);
    const state = last < 0 ? undefined : await this.state();
    if (!state) return history;
    return history.with(last, { ...history[last]!, updates: [{ kind: 'state', state }, ...history[last]!.updates] });
  }

  /** The answer under way, or else the next in the queue. */
  async current(): Promise<Answer | undefined> {
    const turn = (await this.turns({ limit: 1 })).find(isUnderWay);
    if (turn) return this.answerOf(turn);
    // A call's outcome or a reminder is not shown before it begins. It is waited for only if this process can begin it.
    const [due] = await this.services.store.listRuns({ logId: this.logId, status: ['queued'], unheld: true, limit: 1 });
    return due && (await this.continuer()?.(due)) ? this.answerOf({ runId: due.runId, events: [] }) : undefined;
  }

  /** The whole chat, followed by the answer under way or by what the last answer waits for. */
  async attach(): Promise<Answer> {
    const turns = await this.turns({ limit: Infinity });
    const history = await Promise.all(turns.map((turn) => exchangeOf(turn, this.policy)));
    const turn = turns.find(isUnderWay);
    if (turn) return { ...this.answerOf(turn), history };
    const last = turns.at(-1);
    return { id: last?.runId ?? '', history, seen: last && eventsOf(last) };
  }

  /** A turn's answer from its start. A regenerated one begins with the calls that were kept from earlier runs. */
  answerOf({ runId, events, sides }: Pick<Turn, 'runId' | 'events' | 'sides'>): Answer {
    const earlier = events.filter((event) => event.runId !== runId);
    return { id: runId, earlier, follow: (signal) => this.follow(runId, signal), later: sideEventsOf({ sides }) };
  }

  /** A run's events up to its end or its pause. Continues the run here if it has lost its process. */
  async *follow(runId: string, signal: AbortSignal, after?: number): AsyncGenerator<Followed> {
    const { services, session } = this;
    const options = { userId: session.userId, after, signal };
    let last: Followed['type'] | undefined;
    try {
      for await (const event of follow(services, runId, options, { continuer: this.continuer() })) {
        last = event.type;
        yield event;
      }
    } catch (error) {
      if (!(error instanceof ConfigError) || services.closed.aborted || (await services.store.getRun(runId)))
        throw error;
    }
    if (last === 'run_finished' || last === 'run_failed' || last === 'run_paused') return;
    // No event tells of the end of a run that has been deleted, or that never began.
    const record = await services.store.getRun(runId);
    const failure = record ? record.start === record.end && record.failure : 'cancelled';
    if (failure) yield { ...failureOf(runId, failure), seq: -1 };
  }

  /** The stored values of `reveal.state`, as JSON. Gives nothing without that option. */
  async state(): Promise<Record<string, unknown> | undefined> {
    if (!this.revealedKeys.length) return undefined;
    const owners = { store: this.services.store, logId: this.logId, userId: this.session.userId };
    return readRevealed(this.revealedKeys, owners, this.policy.agent.contextClass);
  }

  async stop(): Promise<void> {
    if (!(await stop(this.services, this.logId)).length) await this.checkExists();
  }

  async rename(title: string): Promise<void> {
    await this.checkExists();
    if (!(await this.services.store.renameLog(this.logId, title))) throw noSuchChat();
  }

  async erase(): Promise<void> {
    await this.stop();
    await this.caller.runner.sessions.erase(this.logId);
  }

  /** Continues this handler's own runs that a deploy or a crash has left, as this request's user. */
  continuer(): Continuer | undefined {
    const { caller, policy, services } = this;
    const entry = policy.agent;
    if (caller.isRemote) return undefined;
    return async ({ agent, logId, origin, managed, createdAt, dueAt = 0 }, view) => {
      if (agent !== entry.name || !origin?.chat || managed) return undefined;
      const [last] = view?.seq ? await readLog(services.store, logId, view.seq - 1, view.seq) : [];
      if (Date.now() - Math.max(createdAt, dueAt, last?.at ?? 0) > CONTINUE_WITHIN_MS) return undefined;
      try {
        const context = await contextToResume(caller, origin.chat.body);
        return { entry, context: () => context, onWork: caller.options.waitUntil };
      } catch (error) {
        if (error instanceof RefusedByApp) return undefined;
        throw error;
      }
    };
  }

  /** Gives `waitUntil` the end of a run. The runner does not report a failure that someone awaits, so this does. */
  keepAlive(run: RunHandle<unknown>): void {
    if (this.caller.isRemote) return;
    this.caller.options.waitUntil?.(run.result().catch((error) => reportFailure(this.services, run.runId, error)));
  }

  /** Another user's chat looks exactly like one that does not exist. */
  private async checkExists(): Promise<void> {
    if (!(await this.services.store.listRuns({ logId: this.logId, limit: 1 })).length) throw noSuchChat();
  }
}

function noSuchChat(): HttpError {
  return new HttpError(404, 'There is no such chat.');
}

function policyOf({ caller, session, services, logId }: Chat): Policy {
  const { tools = [], reasoning = false } = revealOf(caller.options);
  const { userId, canApprove } = caller.user;
  const agent = agentOf(caller.agent);
  const nameOf = (toolName: string): string => renamedIn(agent).get(toolName) ?? toolName;
  return {
    agent,
    userId,
    showsReasoning: reasoning,
    nameOf,
    artifacts: new RunArtifacts({ store: services.store, userId, sessionId: session.id, logId }),
    reveals: (toolName) => tools === true || tools.includes(nameOf(toolName)),
    canApprove(call) {
      if (call.from === 'app') return false;
      // Only `true` counts, so the promise that an async function returns approves nothing.
      const named = { ...call, toolName: nameOf(call.toolName) };
      return (typeof canApprove === 'function' ? canApprove(named) : canApprove) === true;
    },
    urlOf(name, query) {
      const url = `${pathOf(caller.options)}/${encodeURIComponent(session.id)}/files/${encodeURIComponent(name)}`;
      return query ? `${url}?${new URLSearchParams(query as Record<string, string>)}` : url;
    },
  };
}
