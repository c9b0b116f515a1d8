import { EventEmitter, once } from 'node:events';
import { inspect } from 'node:util';
import { messageOf } from '../core/errors';
import { isLive, type LoggedEvent, type RunEvent } from '../core/events';
import { RunError } from '../run/result';
import type { Followed } from '../run/watch/feed';
import type { Draft, Unlogged } from './protocol';

const MAX_RUNS = 200;
const QUIET_MS = 1_500;
const HEALTHY = { problem: undefined, isInterrupted: false };

export interface Recording extends Unlogged {
  /** Kept until the run is found in the store. */
  events?: LoggedEvent[];
  isFollowed?: boolean;
  /** The process that had the run has died. */
  isInterrupted?: boolean;
}

/**
 * Keeps in memory what the store does not have. As a hook, it records this process's hidden errors and its runs
 * without a session. By following a run of any process, it collects the text of replies that are still streaming.
 */
export class Recorder {
  readonly runs = new Map<string, Recording>();
  private version = 0;
  private readonly signals = new EventEmitter().setMaxListeners(0);

  /** @param parent Is told of every change too. */
  constructor(private readonly parent?: Recorder) {}

  onEvent(event: RunEvent): void {
    const recording = this.recordingOf(event.runId);
    recording.isInterrupted = false;
    if (event.type === 'tool_error') recording.errors[event.callId] = inspect(event.error);
    if (event.type === 'run_started') recording.events = [];
    if (isLive(event)) return;
    recording.events?.push(event);
    this.announce();
  }

  /** Reads a run's events up to its end or its pause, unless that is being done already. */
  async follow(runId: string, events: () => AsyncIterable<Followed>): Promise<void> {
    const recording = this.recordingOf(runId);
    if (recording.isFollowed) return;
    recording.isFollowed = true;
    try {
      for await (const event of events()) {
        Object.assign(recording, HEALTHY);
        applyTo(recording, event);
        this.announce();
      }
      Object.assign(recording, HEALTHY);
    } catch (error) {
      recording.problem = messageOf(error);
      recording.isInterrupted = error instanceof RunError && error.code === 'interrupted';
    }
    Object.assign(recording, { isFollowed: false, drafts: {} });
  }

  /** Keeps the stack and the causes of the error that ended a run. */
  failed(runId: string, error: unknown): void {
    this.recordingOf(runId).errors[''] = inspect(error, { depth: 4 });
    this.announce();
  }

  /** Tells the page to look again. */
  announce(): void {
    this.signals.emit('change', ++this.version);
    this.parent?.announce();
  }

  /** The current version, once it is not `known` or nothing has happened for a while. */
  async changeSince(known: number | undefined): Promise<number> {
    if (known === this.version) {
      await once(this.signals, 'change', { signal: AbortSignal.timeout(QUIET_MS) }).catch(() => {});
    }
    return this.version;
  }

  private recordingOf(runId: string): Recording {
    if (!this.runs.has(runId)) this.runs.set(runId, { drafts: {}, progress: {}, errors: {} });
    const recording = this.runs.get(runId)!;
    if (this.runs.size > MAX_RUNS) this.runs.delete(this.runs.keys().next().value!);
    return recording;
  }
}

function applyTo({ drafts, progress }: Unlogged, event: Followed): void {
  const thread = event.delegateCallId ?? '';
  const draft = (): Draft => (drafts[thread] ??= { agent: event.agent, text: '', reasoning: '', calls: '' });
  if (event.type === 'text_delta') draft().text += event.delta;
  else if (event.type === 'reasoning_delta') draft().reasoning += event.delta;
  else if (event.type === 'arguments_delta') draft().calls += event.delta;
  else if (event.type === 'tool_progress') progress[event.callId] = JSON.stringify(event.data);
  else delete drafts[thread];
}
