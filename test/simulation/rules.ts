import type { RunInfo } from 'toolhand';
import type { EventOf } from '../../src/log/thread';
import { BID_MS } from './app';
import type { Chat, Decision, Message, Removal, Saved } from './records';
import { MAX_TURNS } from './replica';
import type { World } from './world';

/* What must hold once everything has come to rest. Rules about one moment are checked at that moment, in the other files. */

/** What the store has of a chat in the end. */
export interface Kept {
  readonly runs: readonly RunInfo[];
  readonly charges: unknown;
  readonly successfulCharges: number;
  /** The model requests that are counted for its tenant. */
  readonly requests: number;
}

type Rule = (world: World, kept: ReadonlyMap<Chat, Kept>) => Iterable<string>;

const eventsOf = ({ saved }: World, message: Message, type: string) =>
  saved.filter((one) => one.isOwn && one.message === message && one.event.type === type);

const eventsOfCall = ({ saved }: World, callId: string, type: string) =>
  saved.filter(({ event }) => event.type === type && 'callId' in event && event.callId === callId);

/** Whether an edit, staff or the model have tried to withdraw something in the message's chat. */
const mayBeWithdrawn = ({ decisions, saved, removals }: World, { chat }: Message) =>
  removals.some(({ kind, chats }) => kind === 'edit' && chats.includes(chat!)) ||
  decisions.some(({ kind }) => kind === 'withdraw') ||
  saved.some(
    ({ event, message }) => message.chat === chat && 'toolName' in event && event.toolName === 'cancelPending',
  );

const removalsOf = ({ removals }: World, { chat }: Message, kind?: Removal['kind']) =>
  removals.filter((one) => one.chats.includes(chat!) && one.kind === (kind ?? one.kind));

/** Whether a Stop or a deletion was under way at any time after the message was sent. Stop leaves one that is not due. */
const mayBeRemoved = (world: World, message: Message, kind?: Removal['kind']) =>
  removalsOf(world, message, kind).some(({ done = Infinity }) => done > message.sent[0]!);

/** Whether the message had arrived before the removal began. */
const isReached = ({ arrived = Infinity }: Message, { kind, began }: Removal) => kind !== 'edit' && arrived < began;

/** A first copy may have been lost with its process before it was accepted. The second is then a new message. */
const mayBeNew = ({ isShaken, exits }: World, { sent }: Message) => sent.length > 1 && (isShaken || exits > 0);

const runOf = (kept: ReadonlyMap<Chat, Kept>, { chat, text }: Message) =>
  kept.get(chat!)?.runs.find(({ title }) => title === text);

export const RULES: Record<string, Rule> = {
  *'An accepted message runs once'(world, kept) {
    for (const message of world.messages.values()) {
      const starts = eventsOf(world, message, 'run_started').length;
      if (starts > 1) yield `${message.id} began ${starts} times`;
      if (!message.accepted || mayBeRemoved(world, message)) continue;
      const run = runOf(kept, message);
      if (!run || (!starts && !run.failure)) yield `${message.id} was lost`;
    }
  },

  *'Messages run in the order in which they were accepted'(world) {
    const messages = [...world.messages.values()].filter(({ dueMs }) => dueMs === undefined);
    for (const first of messages) {
      for (const second of messages) {
        if (first.chat !== second.chat || !(first.accepted! < second.sent[0]!)) continue;
        const [began, next] = [first, second].map((one) => eventsOf(world, one, 'run_started')[0]?.moment);
        if (next! < began! && !mayBeRemoved(world, first, 'delete')) yield `${second.id} ran before ${first.id}`;
      }
    }
  },

  *'A scheduled turn waits for its time, and outlasts a Stop'(world, kept) {
    for (const message of world.messages.values()) {
      if (message.dueMs === undefined) continue;
      const [start] = eventsOf(world, message, 'run_started');
      if (start && start.ms < message.dueMs) yield `${message.id} began early`;
      const isOver = (one: Removal) => parseFloat(world.trace[one.done! - 1] ?? 'Infinity') < message.dueMs!;
      if (runOf(kept, message)?.failure === 'cancelled' && removalsOf(world, message).every(isOver))
        yield `${message.id} was stopped`;
    }
  },

  *'Nothing begins after a Stop or a deletion that reached it'(world) {
    for (const { moment, event, message, isOwn } of world.saved) {
      if (event.type !== 'run_started' && event.type !== 'tool_started') continue;
      const ends = (one: Removal) =>
        isReached(message, one) && (one.kind === 'delete' || (isOwn && message.dueMs === undefined));
      const removal = removalsOf(world, message).find((one) => ends(one) && one.done! < moment);
      if (removal && !mayBeNew(world, message)) yield `${message.id} has ${event.type} after a ${removal.kind}`;
    }
  },

  *'A deletion stays done'(world, kept) {
    for (const message of world.messages.values()) {
      const isDeleted = removalsOf(world, message, 'delete').some((one) => one.done && isReached(message, one));
      if (isDeleted && !mayBeNew(world, message) && runOf(kept, message)) yield `${message.id} is back`;
    }
  },

  *'A call that is not safe to repeat runs once, and any other keeps its key'(world) {
    for (const [index, effect] of world.effects.entries()) {
      const { step, toolName, key } = effect;
      const first = world.effects.slice(0, index).find((other) => other.step === step);
      if (!first || toolName === 'look' || (toolName === 'sync' && first.key === key)) continue;
      yield `${step} ran twice`;
    }
  },

  *'Every run ends, and no deploy or crash fails one'(world, kept) {
    for (const { runId, status, failure, title } of [...kept.values()].flatMap(({ runs }) => runs)) {
      if (status === 'queued' || status === 'running') yield `${runId} is still ${status}`;
      const message = world.messageOfRun.get(runId) ?? (title ? world.messageIn(title) : undefined);
      if (!failure || !message) continue;
      const [pauses, resumes] = ['run_paused', 'run_resumed'].map((type) => eventsOf(world, message, type).length);
      const excuses: Partial<Record<typeof failure, boolean>> = {
        cancelled: mayBeRemoved(world, message) || mayBeWithdrawn(world, message),
        superseded: pauses! > resumes!,
        max_turns: message.text.includes('loop'),
        app: message.replaces !== undefined,
        crashed: world.crashes >= 5,
      };
      if (!excuses[failure]) yield `${message.id} failed with ${failure}`;
    }
  },

  *'A decision that was confirmed holds'(world) {
    for (const { kind, callId, done } of world.decisions) {
      const [{ message }] = eventsOfCall(world, callId, 'approval_requested') as [Saved];
      const [start] = eventsOfCall(world, callId, 'tool_started');
      if (kind === 'withdraw' && start && start.moment > done!) yield `${callId} ran after it was withdrawn`;
      const isBehindOther = message.text.includes('refund+payout');
      if (
        kind === 'approve' &&
        done &&
        !start &&
        !isBehindOther &&
        !mayBeRemoved(world, message) &&
        !mayBeWithdrawn(world, message)
      )
        yield `${callId} never ran`;
    }
  },

  *"A user's message declines nothing that is for staff to decide"({ saved, decisions, messages }) {
    for (const { event, message } of saved) {
      if (event.type !== 'tool_finished' || event.toolName !== 'payout') continue;
      const isWithdrawn = decisions.some(({ kind, callId }) => kind === 'withdraw' && callId === event.callId);
      const isEdited = [...messages.values()].some(({ replaces }) => replaces === message);
      if (/declined|rejected/.test(event.reason!) && !isWithdrawn && !isEdited)
        yield `${event.callId} was ${event.reason}`;
    }
  },

  *'A deadline holds'(world) {
    for (const { event, message, ms } of world.saved) {
      if (event.type !== 'approval_requested' || event.toolName !== 'bid') continue;
      const { callId } = event;
      const isInTime = (one: Decision) => one.callId === callId && one.ms <= ms + BID_MS + 2 * world.skewMs;
      if (eventsOfCall(world, callId, 'tool_started').length && !world.decisions.some(isInTime))
        yield `${callId} was approved too late`;
      if (!eventsOfCall(world, callId, 'tool_finished').length && !mayBeRemoved(world, message, 'delete'))
        yield `${callId} never ended`;
    }
  },

  *'A call that was set aside ends in one turn, even after a Stop'(world) {
    for (const { event, message } of world.saved) {
      if (event.type !== 'call_set_aside') continue;
      const { callId, isBackground } = event;
      const turns = world.saved.filter((one) => one.event.type === 'run_started' && one.event.cause?.callId === callId);
      const isOver = isBackground || eventsOfCall(world, callId, 'tool_finished').length > 0;
      const isOwed = isOver && !mayBeRemoved(world, message, 'delete') && !mayBeWithdrawn(world, message);
      if (turns.length > 1 || (isOwed && !turns.length)) yield `${callId} has ${turns.length} turns`;
    }
  },

  *"A tool's reminder comes once, on time, and only if its call succeeded"(world) {
    for (const { toolName, callId, message } of world.effects) {
      if (toolName !== 'remind') continue;
      const result = eventsOfCall(world, callId, 'tool_finished')[0]?.event as EventOf<'tool_finished'> | undefined;
      const turns = world.saved.filter(({ event }) => event.type === 'run_started' && event.cause?.callId === callId);
      const owed = result && !result.failure ? 1 : 0;
      const mayBeGone = mayBeRemoved(world, message, 'delete') || mayBeWithdrawn(world, message);
      if (turns.length > owed || (turns.length < owed && !mayBeGone)) yield `${callId} has ${turns.length} turns`;
      else if (turns[0] && world.clock.date(turns[0].ms - world.clock.now).getTime() < result!.scheduled![0]!.at)
        yield `${callId} came early`;
    }
  },

  *'An edit withdraws what the dropped turn left waiting'(world) {
    for (const edit of world.messages.values()) {
      if (!edit.replaces || !eventsOf(world, edit, 'run_started').length) continue;
      for (const { event } of eventsOf(world, edit.replaces, 'approval_requested')) {
        const { callId } = event as EventOf<'approval_requested'>;
        if (!eventsOfCall(world, callId, 'tool_finished').length && !mayBeRemoved(world, edit.replaces, 'delete'))
          yield `${callId} still waits`;
      }
    }
  },

  *'Nothing is written to a run that has its answer'({ saved }) {
    const answered = new Set<string>();
    for (const { event } of saved) {
      if (answered.has(event.runId) && event.type.startsWith('run_')) yield `${event.runId} has ${event.type}`;
      if (event.type === 'run_finished') answered.add(event.runId);
    }
  },

  *'Recovery lifts no limit'(world) {
    for (const message of world.messages.values()) {
      const turns = eventsOf(world, message, 'model_replied').filter(({ event }) => !event.delegateCallId).length;
      if (turns > MAX_TURNS * eventsOf(world, message, 'run_started').length) yield `${message.id} took ${turns} turns`;
    }
  },

  *'State is saved with the result of its call'(world, kept) {
    // An edit drops calls from the history, and leaves their state.
    if (world.removals.some(({ kind }) => kind === 'edit')) return;
    for (const { charges = 0, successfulCharges } of kept.values())
      if (charges !== successfulCharges) yield `${successfulCharges} charges are counted as ${String(charges)}`;
  },

  *'Usage counts each saved request once, even after a deletion'({ saved }, kept) {
    for (const [{ tenantId }, { requests }] of kept) {
      // A stopped reply's request is in the `reply_dropped` before it.
      const isBilled = ({ event }: Saved) =>
        (event.type === 'model_replied' && !event.stopped) || event.type === 'reply_dropped';
      const made = saved.filter((one) => isBilled(one) && one.message.chat?.tenantId === tenantId).length;
      if (requests !== made) yield `${made} requests of ${tenantId} are counted as ${requests}`;
    }
  },

  *'A stream says how its run ended'(world) {
    for (const { runId, status, code } of world.endings) {
      const has = (type: string) => world.saved.some(({ event }) => event.runId === runId && event.type === type);
      // An answer that was paused when the next message came is shown as done.
      if (status === 'done' && !has('run_finished') && !has('run_paused')) yield `${runId} is shown as done`;
      if (status === 'paused' && !has('run_paused')) yield `${runId} is shown as paused`;
      if (code === 'interrupted' && !world.isShaken) yield `${runId} is shown as interrupted`;
    }
  },
};
