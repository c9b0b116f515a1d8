import { inspect } from 'node:util';
import { ConfigError } from '../core/errors';
import { isName, MAX_NAME_LENGTH, runLog, type SessionRef, sessionLog } from '../log/names';
import type { LogRef } from '../log/store';
import { checkOptions } from '../core/options';
import { checkSettings } from '../model/model';
import type { StartOptions } from './options';

/* Checks on what a caller passes to a run. */

export function checkId(id: string | undefined, option: string): void {
  if (!isName(id))
    throw new ConfigError(
      `${option} must be text of 1 to ${MAX_NAME_LENGTH} characters, not ${inspect(id, { maxStringLength: 40 })}.`,
    );
}

export function checkLimits(limits: Readonly<Record<string, number | undefined>>): void {
  for (const [option, limit = 1] of Object.entries(limits)) {
    if (typeof limit === 'number' && limit >= 1) continue;
    throw new ConfigError(`${option} must be a number of at least 1, not ${inspect(limit)}.`);
  }
}

export function checkPage({ limit, after }: { readonly limit?: number; readonly after?: string }): void {
  if (limit !== undefined && !(limit >= 0 && (Number.isInteger(limit) || limit === Infinity))) {
    throw new ConfigError(`limit must be a whole number, not ${inspect(limit)}.`);
  }
  if (after !== undefined && typeof after !== 'string')
    throw new ConfigError('after must be a cursor from the page before.');
}

/** A filter with `userId: undefined` is a mistake, and must not list everyone's data. */
export function userIn(filter: { readonly userId?: string }): string | undefined {
  if ('userId' in filter) checkId(filter.userId, 'userId');
  return filter.userId;
}

/** From one moment up to, but not including, another. */
export interface Period {
  readonly from?: Date;
  readonly to?: Date;
}

/** In milliseconds since the epoch. */
export function periodIn({ from, to }: Period): { readonly from?: number; readonly to?: number } {
  for (const [option, date] of Object.entries({ from, to })) {
    if (date !== undefined && !Number.isFinite(date?.getTime?.()))
      throw new ConfigError(`${option} must be a Date, not ${inspect(date)}.`);
  }
  return { from: from?.getTime(), to: to?.getTime() };
}

export function allTenantsIn({ allTenants = false }: { readonly allTenants?: boolean }, tenant: unknown): boolean {
  if (typeof allTenants !== 'boolean')
    throw new ConfigError(`allTenants must be true or false, not ${inspect(allTenants)}.`);
  if (allTenants && tenant)
    throw new ConfigError("One tenant's runner cannot see the others. Pass allTenants to the runner itself.");
  return allTenants;
}

/** The same as `userIn` for whoever asks about one run. */
export function checkAsker(asker: { readonly userId?: string }): { readonly userId?: string } {
  return 'userId' in asker ? { userId: userIn(asker) } : {};
}

export function logOfSession(session: SessionRef): LogRef {
  checkId(session?.id, 'session.id');
  if (session.userId !== undefined) checkId(session.userId, 'userId');
  return sessionLog(session);
}

/** The log that a new run belongs to. */
export function logOf(runId: string, options: StartOptions): LogRef {
  const { session, userId, maxTurns, maxRequests, tokenBudget, costBudget = 1, messageId, rewind, at } = options;
  if (at !== undefined && !Number.isFinite(at?.getTime?.()))
    throw new ConfigError(`at must be a Date, not ${inspect(at)}.`);
  if (typeof costBudget !== 'number' || !(costBudget > 0)) {
    throw new ConfigError(`costBudget must be a number of US dollars above 0, not ${inspect(costBudget)}.`);
  }
  if (messageId !== undefined) checkId(messageId, 'messageId');
  checkOptions('rewind', rewind, ['runId', 'keepCalls', 'dropsOnly']);
  if (rewind && !session) throw new ConfigError('rewind needs the session that has the run.');
  checkSettings('a run', options.modelSettings);
  checkLimits({ maxTurns, maxRequests, tokenBudget });
  checkId(runId, 'runId');
  const user = session?.userId ?? userId;
  if (user !== undefined) checkId(user, 'userId');
  if (session === undefined) return runLog(runId, user);
  checkId(session?.id, 'session.id');
  if (user !== (userId ?? user)) throw new ConfigError('userId and session.userId differ. Pass only one.');
  return sessionLog({ id: session.id, userId: user });
}
