import type { Cancellation } from '../core/cancellation';
import { StateError } from '../core/errors';
import type { LogRef, Owner, Store } from './store';

export const MAX_NAME_LENGTH = 200;

/** Format 2 kept only a digest of a tenant's id. Until the id is known, lists give this and the digest in its place. */
export const UNNAMED_TENANT = 'toolhand-unnamed:';

/** A conversation. Two users' sessions are never the same one, whatever their ids. */
export interface SessionRef {
  readonly id: string;
  readonly userId?: string;
}

/** Who a run's state and artifacts belong to, and the store that has them. */
export interface Owners {
  /** Without one, everything stays in this process. */
  readonly store: Store | undefined;
  readonly tenantId?: string;
  /** For a tenant, the store that `store` was made from. */
  readonly rootStore?: Store;
  /** A run in the log. If a log with the same id lacks this run, the original was erased and the id was reused. */
  readonly runId?: string;
  readonly userId?: string;
  readonly sessionId?: string;
  /** Absent while the run has nothing in the store. */
  readonly logId: string | undefined;
  /** Ends any wait for the store. */
  readonly cancellation?: Cancellation;
}

/** The user id's length is part of the log's id, so that no two pairs of user and session give the same id. */
export function sessionLog({ id, userId }: SessionRef): LogRef {
  return { id: `session:${userId?.length ?? ''}:${userId ?? ''}:${id}`, sessionId: id, userId };
}

export function runLog(runId: string, userId: string | undefined): LogRef {
  return { id: `run:${runId}`, userId };
}

export function isName(name: unknown): name is string {
  return typeof name === 'string' && name !== '' && name.length <= MAX_NAME_LENGTH;
}

export function checkName(name: string, what: string): void {
  if (!isName(name)) throw new StateError(`${what} must be text of 1 to ${MAX_NAME_LENGTH} characters.`);
}

/** Whether other sessions can change the key too. */
export function isShared(key: string): boolean {
  return key.startsWith('user:') || key.startsWith('app:');
}

/** Who owns a state key or an artifact, by its prefix. `undefined` means that it stays in this process for now. */
export function ownerOf(name: string, owners: Owners): Owner | undefined {
  if (name.startsWith('temp:')) return undefined;
  if (name.startsWith('app:')) return owners.store && 'app';
  if (!name.startsWith('user:')) return owners.logId === undefined ? undefined : `log:${owners.logId}`;
  if (owners.userId !== undefined) return owners.store && `user:${owners.userId}`;
  throw new StateError(`${name} belongs to a user, but the run has none. Pass userId, or session: { id, userId }.`);
}

/** Everyone whose state a run can see. */
export function ownersOf({ store, logId, userId }: Owners): Owner[] {
  if (!store) return [];
  const all: Owner[] = ['app'];
  if (userId !== undefined) all.push(`user:${userId}`);
  if (logId !== undefined) all.push(`log:${logId}`);
  return all;
}
