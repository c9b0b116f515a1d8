import { ConfigError } from '../../core/errors';
import type { TurnCause } from '../../core/events';
import { digest } from '../../core/ids';
import type { Item } from '../../core/items';
import { titleOf } from '../../log/records';
import type { RunOrigin, RunRecord } from '../../log/run-record';
import type { LogRef } from '../../log/store';
import { RunArtifacts } from '../../state/artifacts';
import { itemsOf } from '../input-items';
import type { RunInput, RunOptions, UploadedFile } from '../options';

const MAX_REQUEST_BYTES = 50 * 2 ** 20;

export type Limits = Pick<RunOptions, 'maxTurns' | 'maxRequests' | 'tokenBudget' | 'costBudget'>;

/** What a new run is asked to do. */
export interface RunRequest extends Limits, Pick<RunOptions, 'messageId' | 'rewind' | 'files'> {
  readonly input: readonly Item[];
  /** The agents whose input guardrails have passed it. */
  readonly guardedBy?: readonly string[];
  /** The waiting calls that a user's message declines. By default, all that are the user's to decide. */
  readonly declines?: readonly string[];
  /** Set for a turn that a call brought about. */
  readonly cause?: TurnCause;
}

/** Files wait in the request, so that the run ahead on the session does not see them. */
type StoredFile = Omit<UploadedFile, 'data'> & { readonly base64: string };

export function requestOf(input: RunInput, options: RunOptions, declines?: readonly string[]): RunRequest {
  const { files, maxTurns, maxRequests, tokenBudget, costBudget, messageId, rewind } = options;
  return { input: itemsOf(input), files, maxTurns, maxRequests, tokenBudget, costBudget, messageId, rewind, declines };
}

/** The record of a run that has no events yet. */
export function newRecord(runId: string, agent: string, log: LogRef, origin: RunOrigin, at?: Date): RunRecord {
  const { id: logId, userId, sessionId } = log;
  // An app that erases a run may use its own `runId` again. A chat's client never means to send a request twice.
  const requestKey = origin.chat && digest(JSON.stringify([logId, origin.chat.fingerprint]));
  return {
    runId,
    logId,
    userId,
    sessionId,
    agent,
    status: 'reserved',
    origin,
    requestKey,
    dueAt: at?.getTime(),
    approvals: [],
    checkpoint: 0,
    start: 0,
    createdAt: Date.now(),
  };
}

/**
 * The record of a run that waits in line with its request.
 * @param isShown Whether its input may be shown already, because no guardrail still has to check it. Only then does the
 * record get a title.
 */
export async function queued(record: RunRecord, request: RunRequest, isShown: boolean): Promise<RunRecord> {
  // A trial save in memory rejects a bad file now, while there is a caller to tell, and detects its type.
  const trial = new RunArtifacts({ store: undefined, logId: undefined, userId: record.userId });
  const files: StoredFile[] = [];
  let bytes = Buffer.byteLength(JSON.stringify(request.input));
  for (const { data, ...file } of request.files ?? []) {
    const saved = (await trial.load(file.name, await trial.save(file.name, data, file.mimeType)))!;
    if ((bytes += saved.data.length) > MAX_REQUEST_BYTES) break;
    files.push({ ...file, mimeType: saved.mimeType, base64: Buffer.from(saved.data).toString('base64') });
  }
  if (bytes > MAX_REQUEST_BYTES) throw new ConfigError("A queued run's input and files are over the limit of 50 MiB.");
  const title = isShown ? titleOf(request.input) : undefined;
  return { ...record, status: 'queued', title, request: encodeRequest({ ...request, files }) };
}

/** JSON has no `Infinity`. */
function encodeRequest(request: Omit<RunRequest, 'files'> & { readonly files?: StoredFile[] }): string {
  return JSON.stringify(request, (_, value: unknown) => (value === Infinity ? Number.MAX_SAFE_INTEGER : value));
}

export function requestIn(record: RunRecord): RunRequest {
  const { files = [], ...request } = JSON.parse(record.request!) as Parameters<typeof encodeRequest>[0];
  return { ...request, files: files.map(({ base64, ...file }) => ({ ...file, data: Buffer.from(base64, 'base64') })) };
}
