import { inspect } from 'node:util';
import { ConfigError } from '../core/errors';
import type { WaitTerms } from '../core/events';
import { checkOptions } from '../core/options';
import { isRecord } from '../schema/parse';
import { serialize } from '../schema/serialize';

/** Who is to decide or answer, and by when. */
export interface WaitOptions {
  /** `'user'`, the default, is whoever is in the conversation. `'app'` is your own code, such as a staff page. */
  readonly from?: 'user' | 'app';
  /** After this long the call fails with the reason `expired`. By default it waits for good. */
  readonly expiresInMs?: number;
}

/**
 * What an approval rule gives: `false` to let the call run, and `true` or an object to have it approved first.
 * Approvers see `details`, as JSON. If the rule gives other details when the call is about to run, it does not run.
 */
export type ApprovalNeed = boolean | (WaitOptions & { readonly details?: unknown });

/**
 * Validates an `ApprovalNeed` or the options of `ask`, and converts them to the form that is logged.
 * @param source Names the rule or tool in error messages.
 */
export function termsOf(source: string, given: unknown): WaitTerms {
  if (given === true) return {};
  if (!isRecord(given)) {
    throw new ConfigError(
      `${source} gave ${inspect(given)}. It must give a boolean, or { from, details, expiresInMs }.`,
    );
  }
  checkOptions(`What ${source} gave`, given, ['from', 'details', 'expiresInMs']);
  const { from = 'user', details, expiresInMs = Infinity } = given;
  if (from !== 'user' && from !== 'app') {
    throw new ConfigError(`${source} gave from: ${inspect(from)}. It must be 'user' or 'app'.`);
  }
  if (typeof expiresInMs !== 'number' || !(expiresInMs > 0)) {
    throw new ConfigError(`${source} gave expiresInMs: ${inspect(expiresInMs)}. It must be a number above 0.`);
  }
  const expiresAt = Date.now() + Math.ceil(expiresInMs);
  return {
    ...(from === 'app' && { from }),
    ...(details !== undefined && { details: JSON.parse(serialize(details)) as unknown }),
    // A time too large for a `Date` means that there is no deadline.
    ...(new Date(expiresAt).toJSON() && { expiresAt }),
  };
}
