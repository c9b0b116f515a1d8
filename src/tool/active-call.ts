import { Cancellation } from '../core/cancellation';
import type { CallEffects } from '../core/events';
import type { Media } from '../core/items';
import type { Class } from '../core/types';
import type { CallRecord } from '../log/thread';
import { Transaction } from '../state/transaction';
import type { BoundTool } from './definition';
import type { Host } from './host';
import type { Outcome, Returned } from './outcome';
import type { Question } from './question';

type Scheduled = NonNullable<CallEffects['scheduled']>;

const NONE: Scheduled = [];

/** What a tool can ask of the run. It takes effect only if the tool returns. */
export class Actions {
  /** The name of the agent that the tool asked for. */
  transferTo: string | undefined;
  /** Whether the tool asked for its result to be the final output. */
  skipsSummarization = false;
  #found: readonly string[] | undefined;
  #scheduled: Scheduled = NONE;
  #withdrew: string | undefined;
  readonly #host: Host;

  /** @internal */
  constructor(host: Host) {
    this.#host = host;
  }

  /** Hands the conversation to one of the agent's `handoffs`, once the other calls of this reply are done. */
  transferToAgent(agent: Class | string): void {
    this.transferTo = this.#host.handoffName(agent);
  }

  /** Makes this tool's result the final output, with no further model call. */
  skipSummarization(): void {
    this.skipsSummarization = true;
  }

  /** The turns that the tool has asked for with `ctx.schedule`. */
  get scheduled(): Scheduled {
    return this.#scheduled;
  }

  /** @internal */
  addScheduled(turns: Scheduled): void {
    this.#scheduled = [...this.#scheduled, ...turns];
  }

  /** @internal */
  noteWithdrawn(runId: string): void {
    this.#withdrew = runId;
  }

  /** @internal Makes deferred tools callable. */
  offer(toolNames: readonly string[]): void {
    this.#found = toolNames;
  }

  /** @internal Copies the actions that a nested call requested. */
  take({ transferTo, skipsSummarization, scheduled }: Actions): void {
    this.addScheduled(scheduled);
    this.transferTo = transferTo ?? this.transferTo;
    this.skipsSummarization ||= skipsSummarization;
  }

  /** @internal */
  clear(): void {
    this.transferTo = this.#found = this.#withdrew = undefined;
    this.#scheduled = NONE;
    this.skipsSummarization = false;
  }

  /** @internal */
  effectsFor(output: string): CallEffects | undefined {
    const { transferTo: transfer, skipsSummarization } = this;
    const [found, withdrew] = [this.#found, this.#withdrew];
    const scheduled = this.#scheduled.length ? this.#scheduled : undefined;
    if (!skipsSummarization && (transfer ?? found ?? scheduled ?? withdrew) === undefined) return undefined;
    return { transfer, final: skipsSummarization ? output : undefined, found, scheduled, withdrew };
  }
}

/** A call in progress, with its transaction and everything that it has requested so far. */
export class ActiveCall {
  readonly startedAt = Date.now();
  readonly actions: Actions;
  readonly cancellation: Cancellation;
  /** The cancellation of the run, or of the parent call. */
  readonly caller: Cancellation;
  /** Absent for a delegate or a script, whose inner calls have their own, and for a context outside any call. */
  readonly transaction?: Transaction;
  #quoted?: string[];
  #media?: Media[];
  #question?: Question;
  private children = 0;

  constructor(
    readonly host: Host,
    readonly record: CallRecord,
    tool?: BoundTool,
  ) {
    const { parent, ctx } = host;
    const { workspace, cancellation } = ctx.environment;
    this.actions = new Actions(host);
    this.caller = this.cancellation = parent?.cancellation ?? cancellation;
    if (!tool || tool.conduct) return;
    this.cancellation = new Cancellation();
    this.transaction = new Transaction(workspace, this, tool.definition.behaviour.readOnly, parent?.transaction);
  }

  /** The artifacts that hold oversized results of nested calls. */
  get quoted(): readonly string[] | undefined {
    return this.#quoted;
  }

  /** The pictures and documents that nested calls returned. */
  get media(): readonly Media[] | undefined {
    return this.#media;
  }

  /** Merges in the actions and media of a nested call that has returned. */
  adopt(child: ActiveCall, { media }: Returned): void {
    this.actions.take(child.actions);
    if (media) (this.#media ??= []).push(...media);
  }

  /** The question that the method returned. It is kept here while the hooks around the method finish. */
  get question(): Question | undefined {
    return this.#question;
  }

  ask(question: Question): void {
    this.#question = question;
  }

  noteOverflow(artifact: string): void {
    (this.#quoted ??= []).push(artifact);
    this.host.parent?.noteOverflow(artifact);
  }

  /** The id of the next nested call. It is deterministic, so a retry after a crash gets the same ids. */
  nextChildId(): string {
    return `${this.record.callId}/${++this.children}`;
  }

  /**
   * Runs `work` in this call's transaction, for code that uses state through `@Persist` or an injected `RunContext`.
   */
  inTransaction<T>(work: () => T): T {
    return this.host.ctx.environment.workspace.within(this.transaction, work);
  }

  withEffects(outcome: Outcome): Outcome {
    if (outcome.kind === 'waiting' && outcome.on !== 'question') return outcome;
    const artifacts = this.transaction?.artifactNames;
    const effects =
      outcome.kind === 'failed' ? undefined : this.actions.effectsFor('output' in outcome ? outcome.output : '');
    return effects || artifacts ? { ...outcome, artifacts, ...(effects && { effects }) } : outcome;
  }

  /** Rolls back the call's state, artifacts and actions. */
  async undo(): Promise<void> {
    this.actions.clear();
    this.#media = undefined;
    await this.transaction?.undo();
  }

  /**
   * Rolls the call back for good. A store error is reported and not thrown, so that it does not hide the call's
   * outcome.
   */
  async drop(): Promise<void> {
    const { callId, toolName } = this.record;
    await this.transaction?.drop().catch((error) => this.host.ctx.environment.report(error, { callId, toolName }));
  }
}
