import { ConfigError, DecisionError, UnreachableError } from '../../../core/errors';
import { checkOptions } from '../../../core/options';
import type { BaseRunner } from '../../../run/base-runner';
import { checkId } from '../../../run/input';
import { storeDecisions } from '../../../run/line/stored-decisions';
import type { Decisions } from '../../../run/options';
import { sayOfMcp } from '../../prompts';
import type { OAuth } from './oauth';
import { signInFailure } from './protocol';

/** A web `Request`, Node's or a framework's request, or just the address that was requested. */
export type CallbackRequest = { readonly url?: string } | URL | string;

export interface CallbackOptions {
  /** The tenant's runner, if the app has tenants. */
  readonly runner: BaseRunner;
  /** The user whom your own authentication finds in this request. Never take it from the address. */
  readonly userId: string;
}

/** Handles the browser's return from the authorisation server. */
export async function handleCallback(
  oauth: OAuth,
  request: CallbackRequest,
  options: CallbackOptions,
): Promise<Response> {
  checkOptions('callback', options, ['runner', 'userId']);
  if (!options?.runner?.services) throw new ConfigError('callback needs { runner, userId }.');
  const { runner, userId } = options;
  checkId(userId, 'userId');
  const { store, tenant, report } = runner.services;
  const account = { store, tenantId: tenant?.id, userId };
  const address = typeof request === 'string' || 'href' in request ? String(request) : (request.url ?? '');
  const query = new URLSearchParams(/\?([^#]*)/.exec(address)?.[1]);

  const signIn = oauth.signInOf(account, query.get('state') ?? '');
  if (!signIn) return page(403, 'This sign-in link is not yours. Ask for your own in the chat.');
  const expired = page(410, 'This sign-in link has expired. Ask for a new one in the chat.');
  if (signIn.expiresAt < Date.now()) return expired;

  const { runId, callId } = signIn;
  if (query.get('error') === 'access_denied') {
    await decide(runner, runId, { reject: [{ callId, reason: sayOfMcp.signInDenied }] });
    return page(403, `You did not grant access to ${oauth.host}. You can close this page.`);
  }
  try {
    const code = query.get('code');
    const reason = /^\w{1,40}$/.exec(query.get('error') ?? '')?.[0] ?? 'no code';
    if (!code) throw signInFailure(oauth.host, reason);
    if (!(await oauth.finish(account, signIn, code, query.get('iss') ?? undefined))) return expired;
  } catch (error) {
    if (!(error instanceof UnreachableError)) throw error;
    report(error, { runId, callId });
    // The question stays open, so its link can be used again.
    return page(502, `Signing in to ${oauth.host} failed. Try the link again.`);
  }
  await decide(runner, runId, { answers: { [callId]: sayOfMcp.signedIn } });
  return page(200, `You are signed in to ${oauth.host}. You can close this page.`);
}

/** Answers or dismisses the question that held the link. The run is left for a worker or the chat page to continue. */
async function decide({ services }: BaseRunner, runId: string, decisions: Decisions): Promise<void> {
  const record = await services.store.getRun(runId);
  if (!record) return;
  await storeDecisions(services, undefined, record, decisions).catch((error: unknown) => {
    // The question may have been dismissed, or may have expired. The sign-in itself still counts.
    if (!(error instanceof DecisionError)) throw error;
  });
}

function page(status: number, text: string): Response {
  return new Response(text, { status, headers: { 'cache-control': 'no-store' } });
}
