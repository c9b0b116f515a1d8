import type { Approval, Bill, LoggedEvent } from '../core/events';
import { type Item, textOf } from '../core/items';
import { slice } from '../core/text';
import type { RunRecord } from './run-record';
import type { LogRef } from './store';

/* What a store keeps beside a log, so that runs and sessions can be listed without reading it. */

const TITLE_CHARS = 120;

/** A run's record once the event has been logged at `place`. */
export function recordAfter(
  event: LoggedEvent,
  record: RunRecord | undefined,
  { id: logId, userId, sessionId }: LogRef,
  place: Pick<RunRecord, 'checkpoint' | 'start'>,
  bills: () => readonly Bill[],
): RunRecord | undefined {
  const ended = (): RunRecord => ({ ...record!, ...waitingFor([]), bills: bills(), end: place.start + 1 });
  switch (event.type) {
    case 'run_started': {
      const { runId, entry: agent, at } = event;
      const accepted = record?.runId === runId ? record : { runId, logId, userId, sessionId, agent, createdAt: at };
      const title = titleOf(event.input);
      return { ...accepted, status: 'running', approvals: [], title, request: undefined, dueAt: undefined, ...place };
    }
    case 'tool_finished':
      return record?.crashes && !event.failure ? { ...record, crashes: undefined } : record;
    case 'run_paused':
      return { ...record!, status: 'paused', ...waitingFor(event.approvals, event.questions), bills: bills() };
    case 'call_set_aside': {
      const { callId, toolName, isBackground } = event;
      return { ...record!, setAside: [...(record!.setAside ?? []), { callId, toolName, isBackground }] };
    }
    case 'run_overtaken':
      return { ...ended(), status: 'paused', isOvertaken: true, request: undefined };
    case 'approval_decided':
    case 'question_answered': {
      const isOther = ({ callId }: Approval): boolean => callId !== event.callId;
      const rest = waitingFor(record!.approvals.filter(isOther), record!.questions?.filter(isOther));
      return { ...record!, ...rest, ...(record!.status !== 'paused' && { dueAt: undefined }) };
    }
    case 'run_resumed':
      return { ...record!, status: 'running', end: undefined, failure: undefined, dueAt: undefined };
    case 'run_finished':
      return { ...ended(), status: 'done' };
    case 'run_failed':
      return { ...ended(), status: 'failed', failure: event.code, request: undefined, crashes: undefined };
    default:
      return record;
  }
}

/** A paused run is due at the first of its deadlines. */
function waitingFor(
  approvals: RunRecord['approvals'],
  questions?: RunRecord['questions'],
): Pick<RunRecord, 'approvals' | 'questions' | 'dueAt'> {
  const deadlines = [...approvals, ...(questions ?? [])].flatMap(({ expiresAt }) => expiresAt ?? []);
  return { approvals, questions, dueAt: deadlines.length ? Math.min(...deadlines) : undefined };
}

/** The start of what the user said to begin a run. */
export function titleOf(input: readonly Item[]): string {
  const said = input.findLast((item) => item.role === 'user' && !item.note);
  return said ? slice(textOf(said).trimStart(), 0, TITLE_CHARS).replace(/\s+/g, ' ') : '';
}
