import { EventEmitter, once } from 'node:events';
import { inspect } from 'node:util';
import { isLive, type LoggedEvent, type RunEvent } from '../core/events';

const MAX_RUNS = 200;
const QUIET_MS = 1_500;

export interface Recording {
  /** Complete only if the run began in this process. */
  readonly events: LoggedEvent[];
  readonly drafts: Record<string, string>;
  readonly errors: Record<string, string>;
}

/** A hook that keeps what no store does: streamed text, hidden errors, and the runs that have no session. */
export class Recorder {
  readonly runs = new Map<string, Recording>();
  private version = 0;
  private readonly signals = new EventEmitter().setMaxListeners(0);

  onEvent(event: RunEvent): void {
    const { events, drafts, errors } = this.recordingOf(event.runId);
    const thread = event.delegateCallId ?? '';
    if (event.type === 'text_delta') drafts[thread] = (drafts[thread] ?? '') + event.delta;
    else if (event.type === 'tool_error') errors[event.callId] = inspect(event.error);
    else if (!isLive(event)) {
      events.push(event);
      delete drafts[thread];
    }
    this.signals.emit('change', ++this.version);
  }

  /** The current version, once it is not `known` or nothing has happened for a while. */
  async changeSince(known: number | undefined): Promise<number> {
    if (known === this.version) {
      await once(this.signals, 'change', { signal: AbortSignal.timeout(QUIET_MS) }).catch(() => {});
    }
    return this.version;
  }

  private recordingOf(runId: string): Recording {
    if (!this.runs.has(runId)) this.runs.set(runId, { events: [], drafts: {}, errors: {} });
    const recording = this.runs.get(runId)!;
    if (this.runs.size > MAX_RUNS) this.runs.delete(this.runs.keys().next().value!);
    return recording;
  }
}
