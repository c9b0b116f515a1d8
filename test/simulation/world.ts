import { type Commit, type LoggedEvent, type Store, StoreError, type ToolContext } from 'toolhand';
import { MemoryStore } from '../../src/store/memory';
import type { Outside, Visitor } from './app';
import { type Clock, inProcess } from './clock';
import type { Page } from './page';
import type { Random } from './random';
import type { Chat, Decision, Effect, Ending, Message, Removal, Saved } from './records';
import { Replica } from './replica';
import type { Sabotage } from './sabotage';
import { sqlInMemory } from './sql';

/** The same chat id for two users and two tenants, so that a mix-up shows. */
const CHATS: readonly Chat[] = [
  { id: 'c', userId: 'ann' },
  { id: 'c', userId: 'ann', tenantId: 'acme' },
  { id: 'c', userId: 'bob' },
  { id: 'd', userId: 'ann' },
];

export const nameOf = ({ tenantId = '', userId, id }: Chat) => `${tenantId}/${userId}/${id}`;

/** The store, the replicas, and a record of all that they and their users do. */
export class World implements Outside {
  readonly store: Store;
  readonly chats: readonly Chat[];
  /** Those that take requests. */
  readonly replicas: Replica[] = [];
  hasWorkers: boolean;
  /** The share of store operations that are slow. */
  readonly slowness: number;
  /** How far a replica's clock may be off. */
  readonly skewMs: number;
  /** The replica of each lease. */
  readonly holders = new Map<string, Replica>();
  outageUntil = 0;
  /** The last time at which a replica was frozen or cut off. */
  stalledUntil = 0;
  crashes = 0;
  /** By a crash or by closing. */
  exits = 0;
  /** Whether a store operation may have failed, or a live replica may have been taken for dead. */
  isShaken = false;

  readonly trace: string[] = [];
  readonly failures: string[] = [];
  readonly messages = new Map<string, Message>();
  readonly removals: Removal[] = [];
  readonly saved: Saved[] = [];
  readonly effects: Effect[] = [];
  readonly pages: Page[] = [];
  readonly endings: Ending[] = [];
  readonly decisions: Decision[] = [];
  readonly messageOfRun = new Map<string, Message>();
  private readonly causedRuns = new Set<string>();
  private started = 0;

  constructor(
    readonly clock: Clock,
    readonly random: Random,
    readonly sabotage?: Sabotage,
  ) {
    this.store = random.chance(0.25) ? sqlInMemory() : new MemoryStore();
    this.note(`the store is a ${this.store.constructor.name}`);
    this.chats = CHATS.slice(0, random.pick([1, 1, 2, 4]));
    this.hasWorkers = random.chance(0.7);
    this.skewMs = random.pick([0, 3000]);
    this.slowness = random.pick([0, 0.05, 0.3]);
    for (let count = random.pick([2, 2, 3]); count--;) this.replicas.push(this.startReplica());
  }

  /** Adds a line to the trace, and gives its moment. */
  note(text: string) {
    return this.trace.push(`${this.clock.now.toFixed(1).padStart(8)} ${text}`);
  }

  fail(text: string) {
    this.note(`BROKEN: ${text}`);
    this.failures.push(text);
  }

  anyReplica() {
    return this.random.pick(this.replicas);
  }

  replace(replica: Replica) {
    if (this.replicas.includes(replica)) this.replicas[this.replicas.indexOf(replica)] = this.startReplica();
  }

  /** Disarms the faults that have yet to strike. */
  calm() {
    for (const { traps } of this.replicas) traps.length = 0;
  }

  startWorkers() {
    if (this.hasWorkers) return;
    this.note('workers start');
    this.hasWorkers = true;
    for (const replica of this.replicas) replica.work();
  }

  newMessage(script: string, more: Pick<Message, 'chat' | 'dueMs' | 'replaces'>) {
    const id = `m${this.messages.size + 1}`;
    const message: Message = { id, text: `${id} ${script}`.trim(), sent: [], ...more };
    this.messages.set(id, message);
    return message;
  }

  decide(kind: Decision['kind'], callId: string) {
    const decision: Decision = { kind, callId, ms: this.clock.now };
    this.note(`somebody tries to ${kind} ${callId}`);
    this.decisions.push(decision);
    return () => void (decision.done = this.note(`to ${kind} ${callId} has worked`));
  }

  /** The message that a text or a step comes from. */
  messageIn(text: string) {
    return this.messages.get(/^m\d+/.exec(text)![0])!;
  }

  noteCommit(replica: Replica, { log, runs = [], newRuns = [] }: Commit): Saved[] {
    if (!log?.events.length)
      for (const { record } of runs)
        this.note(`${replica.name} marks ${record.runId} ${record.failure ?? record.status}`);
    return (log?.events ?? []).map((text) => {
      const event = JSON.parse(text) as LoggedEvent;
      const isOwn = !this.causedRuns.has(event.runId);
      if (event.type === 'run_started' && isOwn)
        this.messageOfRun.set(event.runId, this.messageIn(event.input.at(-1)!.content as string));
      const message = this.messageOfRun.get(event.runId)!;
      for (const { runId } of newRuns.filter((one) => one.runId !== event.runId)) {
        this.causedRuns.add(runId);
        this.messageOfRun.set(runId, message);
      }
      const whose = isOwn ? message.id : `${message.id}>${event.runId}`;
      const { toolName = '', code = '', reason = '' } = event as { toolName?: string; code?: string; reason?: string };
      const moment = this.note(`${replica.name} saves ${whose} ${event.type} ${toolName} ${code}${reason}`);
      const saved = { moment, ms: this.clock.now, event, message, isOwn, isAcknowledged: false };
      this.saved.push(saved);
      return saved;
    });
  }

  noteError(replica: Replica, error: unknown) {
    this.note(`${replica.name} reports ${String(error)}`);
    const { code, cause } = error as { code?: string; cause?: unknown };
    const isOfStore = error instanceof StoreError || cause instanceof StoreError;
    const isOfDeletion = this.removals.some(({ kind }) => kind === 'delete') && /deleted|no run/.test(String(error));
    const isExpected =
      ['max_turns', 'crashed', 'guardrail'].includes(code!) ||
      /began with the model private|session has moved on/.test(String(error));
    if (!isExpected && !isOfDeletion && !(this.isShaken && (isOfStore || code === 'interrupted')))
      this.fail(`onError heard of ${(error as Error).stack}`);
  }

  take(mostMs: number) {
    return this.clock.sleep(this.random.between(0, mostMs));
  }

  soon() {
    return this.clock.date(this.random.between(0, 1500));
  }

  moderate(text: string) {
    this.messageIn(text).arrived ??= this.note(`a guardrail has ${text}`);
    return this.take(this.random.pick([5, 300]));
  }

  ask(model: string, texts: readonly string[]) {
    const chats = new Set(texts.map((text) => this.messageIn(text).chat));
    if (chats.size > 1) this.fail(`One request to the model mixes chats: ${texts.join(', ')}.`);
    if (chats.has(undefined) && model !== 'private') this.fail(`${texts[0]} went to another model than it began with.`);
  }

  act(step: string, { toolName, callId, idempotencyKey: key, context, userId, tenantId }: ToolContext<Visitor>) {
    const message = this.messageIn(step);
    const { chat } = message;
    this.note(`${toolName} acts for ${step}`);
    this.effects.push({ step, toolName, callId, key, message });
    if (context.userId !== chat?.userId || userId !== chat?.userId || tenantId !== chat?.tenantId)
      this.fail(`${step} ran as another user.`);
    const isApproved = this.decisions.some((one) => one.kind === 'approve' && one.callId === callId);
    if (['refund', 'payout', 'bid'].includes(toolName) && !isApproved) this.fail(`${step} ran without approval.`);
    const isSaved = ({ event, isAcknowledged }: Saved) =>
      isAcknowledged && event.type === 'tool_started' && event.callId === callId;
    if (chat && toolName !== 'look' && !this.saved.some(isSaved)) this.fail(`${step} ran before its start was saved.`);
    return this.take(this.random.pick([20, 20, 600]));
  }

  private startReplica() {
    return inProcess(undefined, () => new Replica(this, `p${++this.started}`));
  }
}
