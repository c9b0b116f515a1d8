import type { RunInfo } from 'toolhand';
import type { Chat, Message, Removal, Saved } from './records';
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
  saved.filter((one) => one.message === message && one.event.type === type);

const removalsOf = ({ removals }: World, { chat }: Message, kind?: Removal['kind']) =>
  removals.filter((one) => one.chats.includes(chat!) && one.kind === (kind ?? one.kind));

/** Whether a Stop or a deletion was under way at any time after the message was sent. Stop leaves one that is not due. */
const mayBeRemoved = (world: World, message: Message, kind?: Removal['kind']) =>
  removalsOf(world, message, kind).some(({ done = Infinity }) => done > message.sent[0]!);

/** Whether the message had arrived before the removal began. A copy that comes after a deletion is a new message. */
const isReached = ({ arrived = Infinity, sent }: Message, { kind, began }: Removal) =>
  arrived < began && (kind === 'stop' || sent.length === 1);

const runOf = (kept: ReadonlyMap<Chat, Kept>, { chat, text }: Message) =>
  kept.get(chat!)?.runs.find(({ title }) => title === text);

export const RULES: Record<string, Rule> = {
  *'An accepted message runs once'(world, kept) {
    for (const message of world.messages.values()) {
      const starts = eventsOf(world, message, 'run_started').length;
      if (starts > 1 && !(message.sent.length > 1 && mayBeRemoved(world, message, 'delete')))
        yield `${message.id} began ${starts} times`;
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
    for (const { moment, event, message } of world.saved) {
      if (event.type !== 'run_started' && event.type !== 'tool_started') continue;
      const ends = (one: Removal) => isReached(message, one) && (one.kind === 'delete' || message.dueMs === undefined);
      const removal = removalsOf(world, message).find((one) => ends(one) && one.done! < moment);
      // The first copy may have been lost with its process before the Stop, and the second have come after it.
      const mayBeNew = message.sent.length > 1 && (world.isShaken || world.exits > 0);
      if (removal && !mayBeNew && !(message.sent.length > 1 && mayBeRemoved(world, message, 'delete')))
        yield `${message.id} has ${event.type} after a ${removal.kind}`;
    }
  },

  *'A deletion stays done'(world, kept) {
    for (const message of world.messages.values()) {
      const isDeleted = removalsOf(world, message, 'delete').some((one) => one.done && isReached(message, one));
      if (isDeleted && runOf(kept, message)) yield `${message.id} is back`;
    }
  },

  *'A call that is not safe to repeat runs once, and any other keeps its key'(world) {
    for (const [index, effect] of world.effects.entries()) {
      const { step, toolName, key, message } = effect;
      const first = world.effects.slice(0, index).find((other) => other.step === step);
      if (!first || toolName === 'look' || (toolName === 'sync' && first.key === key)) continue;
      const mayBeNew = message.sent.length > 1 && mayBeRemoved(world, message, 'delete');
      if (first.key === key || !mayBeNew) yield `${step} ran twice`;
    }
  },

  *'Every run ends, and no deploy or crash fails one'(world, kept) {
    for (const { runId, status, failure, title } of [...kept.values()].flatMap(({ runs }) => runs)) {
      if (status === 'queued' || status === 'running') yield `${runId} is still ${status}`;
      if (!failure || !title) continue;
      const message = world.messageIn(title);
      const [pauses, resumes] = ['run_paused', 'run_resumed'].map((type) => eventsOf(world, message, type).length);
      const excuses: Partial<Record<typeof failure, boolean>> = {
        cancelled: mayBeRemoved(world, message),
        superseded: pauses! > resumes!,
        max_turns: title.includes('loop'),
        crashed: world.crashes >= 5,
      };
      if (!excuses[failure]) yield `${message.id} failed with ${failure}`;
    }
  },

  *'An approval that was confirmed is acted on'(world) {
    for (const [callId, isConfirmed] of world.approved) {
      const about = world.saved.filter(({ event }) => 'callId' in event && event.callId === callId);
      if (!isConfirmed || about.some(({ event }) => event.type === 'tool_started')) continue;
      if (!about.length || !mayBeRemoved(world, about[0]!.message)) yield `${callId} never ran`;
    }
  },

  *'Recovery lifts no limit'(world) {
    for (const message of world.messages.values()) {
      const turns = eventsOf(world, message, 'model_replied').filter(({ event }) => !event.delegateCallId).length;
      if (turns > MAX_TURNS * eventsOf(world, message, 'run_started').length) yield `${message.id} took ${turns} turns`;
    }
  },

  *'State is saved with the result of its call'(_, kept) {
    for (const { charges = 0, successfulCharges } of kept.values())
      if (charges !== successfulCharges) yield `${successfulCharges} charges are counted as ${String(charges)}`;
  },

  *'Usage counts each saved request once, even after a deletion'({ saved }, kept) {
    for (const [{ tenantId }, { requests }] of kept) {
      const isBilled = ({ event }: Saved) => event.type === 'model_replied' || event.type === 'reply_dropped';
      const made = saved.filter((one) => isBilled(one) && one.message.chat?.tenantId === tenantId).length;
      if (requests !== made) yield `${made} requests of ${tenantId} are counted as ${requests}`;
    }
  },

  *'A stream says how its run ended'(world) {
    for (const { runId, status, code } of world.endings) {
      const message = world.messageOfRun.get(runId);
      const isSentAgain = message && message.sent.length > 1 && mayBeRemoved(world, message, 'delete');
      if (isSentAgain) continue;
      const has = (type: string) => message && eventsOf(world, message, type).length > 0;
      // An answer that was paused when the next message came is shown as done.
      if (status === 'done' && !has('run_finished') && !has('run_paused')) yield `${runId} is shown as done`;
      if (status === 'paused' && !has('run_paused')) yield `${runId} is shown as paused`;
      if (code === 'interrupted' && !world.isShaken) yield `${runId} is shown as interrupted`;
    }
  },
};
