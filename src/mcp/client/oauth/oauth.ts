import { ConfigError } from '../../../core/errors';
import { digest } from '../../../core/ids';
import type { RunContext, ToolContext } from '../../../tool/context';
import { ask, type Question } from '../../../tool/question';
import { type Fetch, isHttpUrl, type McpOAuthOptions } from '../options';
import { type Challenge, NotSignedIn } from '../transport';
import { Cipher } from './cipher';
import { type Account, type Grant, StoredGrant } from './grants';
import { type FlowState, type OAuthServer, type Registration, signInFailure, takeStep } from './protocol';

const LINK_LIFETIME_MS = 86_400_000;
/** An authorisation server may delete a dynamically registered client without notice, so we register again this often. */
const CLIENT_LIFETIME_MS = 3_600_000;
const REMEMBERED_CODES = 10;

/**
 * A sign-in that has begun. Nothing is stored for it: it travels encrypted in the link's `state` parameter, and so
 * comes back to whichever replica gets the callback. It decrypts only for the tenant and user who began it.
 */
export interface SignIn extends Registration {
  readonly codeVerifier: string;
  /** The call that asked. */
  readonly runId: string;
  readonly callId: string;
  readonly expiresAt: number;
  /** The user's `lastErasure` when it began, so that an old link cannot bring an erased user's data back. */
  readonly erasure: number;
}

/** Gets, keeps and refreshes each user's tokens for one server. */
export class OAuth {
  readonly host: string;
  private readonly server: OAuthServer;
  private readonly cipher: Cipher;
  /** The key of a user's grant, which `exportUser` shows. */
  private readonly serverName: string;
  /** The client that this process last registered. It may ask only for the scopes that it registered with. */
  private registered?: { readonly client: Registration['client']; readonly scope?: string; readonly at: number };

  constructor(url: URL, options: McpOAuthOptions, fetch: Fetch | undefined) {
    this.host = url.host;
    this.server = { url, options, fetch };
    this.cipher = new Cipher(options.secret);
    // A query may hold a key, so only its digest goes into the name.
    this.serverName = url.origin + url.pathname + (url.search && `?${digest(url.search).slice(0, 12)}`);
  }

  /** Runs `work` with the user's access token. If the server refuses that, refreshes it and tries once more. */
  async withToken<T>(ctx: RunContext, work: (accessToken: string) => Promise<T>): Promise<T> {
    const stored = this.grantOf(accountOf(ctx));
    const grant = await stored.read();
    if (!grant) throw new NotSignedIn();
    const { access_token: token, refresh_token: refreshToken } = grant.tokens;
    if (refreshToken && (grant.expiresAt ?? Infinity) < Date.now()) return work(await this.refresh(stored, token));
    try {
      return await work(token);
    } catch (error) {
      if (!(error instanceof NotSignedIn) || error.challenge?.needsMoreScope || !refreshToken) throw error;
      return work(await this.refresh(stored, token));
    }
  }

  async storedToken(ctx: RunContext): Promise<{ readonly accessToken?: string }> {
    return { accessToken: (await this.grantOf(accountOf(ctx)).read())?.tokens.access_token };
  }

  /** Begins a sign-in, and gives the question that holds its link. */
  async ask(ctx: ToolContext, challenge: Challenge = {}): Promise<Question> {
    const account = accountOf(ctx);
    const erasure = await account.store.lastErasure(account.userId);
    const granted = challenge.needsMoreScope ? (await this.grantOf(account).read())?.tokens.scope : undefined;
    const wanted = challenge.needsMoreScope ? [granted, challenge.scope] : [];
    const scopes = [this.server.options.scope ?? challenge.scope, ...wanted].join(' ').match(/\S+/g);
    const scope = [...new Set(scopes)].join(' ') || undefined;

    const { registered } = this;
    const canReuse = registered && registered.scope === scope && Date.now() - registered.at < CLIENT_LIFETIME_MS;
    const client = canReuse ? registered.client : undefined;
    const before = { client, resourceMetadataUrl: challenge.resourceMetadataUrl?.href };
    const state = await takeStep(this.server, before, { scope });
    if (state.client !== client) this.registered = { client: state.client, scope, at: Date.now() };
    const url = state.authorizationUrl;
    // The page is going to show this address as a link, and it comes from another team's server.
    if (!url || !isHttpUrl(url)) throw signInFailure(this.host, 'the server gave no http or https address for it');

    const { runId, callId } = ctx;
    const expiresAt = Date.now() + LINK_LIFETIME_MS;
    const signIn: SignIn = {
      ...registrationIn(state),
      codeVerifier: state.codeVerifier!,
      runId,
      callId,
      expiresAt,
      erasure,
    };
    url.searchParams.set('state', this.cipher.encrypt(signIn, this.labelOfLink(account)));
    return ask({ text: `Sign in to ${this.host}.`, url: url.href }, { expiresInMs: LINK_LIFETIME_MS });
  }

  /** The sign-in that a callback's `state` stands for, if this user began it. */
  signInOf(account: Account, state: string): SignIn | undefined {
    return this.cipher.decrypt<SignIn>(state, this.labelOfLink(account));
  }

  /** Exchanges the code for tokens and stores them. A repeat does nothing. Gives false if the user has been erased. */
  async finish(account: Account, signIn: SignIn, authorizationCode: string, iss?: string): Promise<boolean> {
    const code = digest(authorizationCode);
    const exchange = async (old: Grant | undefined): Promise<Grant> => {
      const state = await takeStep(this.server, signIn, { authorizationCode, iss });
      if (!state.isRefused) return grantIn(state, [...(old?.usedCodes ?? []), code].slice(-REMEMBERED_CODES));
      this.registered = undefined;
      throw signInFailure(this.host, "the code or the app's registration has expired");
    };
    const guard = { erasure: { userId: account.userId, seen: signIn.erasure } };
    return (await this.grantOf(account).update((old) => !old?.usedCodes.includes(code), exchange, guard)) !== undefined;
  }

  /** Gives a new access token. The grant is deleted only if the authorisation server says that it is revoked. */
  private async refresh(stored: StoredGrant, staleToken: string): Promise<string> {
    const renewed = await stored.update(
      (grant) => grant?.tokens.access_token === staleToken,
      async (grant) => {
        const state = await takeStep(this.server, grant!);
        if (state.isRefused) return undefined;
        // When the token endpoint is down, the SDK does not throw. It makes a link to sign in again.
        if (state.authorizationUrl) throw signInFailure(this.host, 'the token could not be refreshed');
        return grantIn(state, grant!.usedCodes);
      },
    );
    if (renewed) return renewed.tokens.access_token;
    // The server may have revoked our registration as well, so the next sign-in registers again.
    this.registered = undefined;
    throw new NotSignedIn();
  }

  private grantOf(account: Account): StoredGrant {
    return new StoredGrant(account, this.serverName, this.cipher);
  }

  private labelOfLink({ tenantId, userId }: Account): unknown[] {
    return ['link', tenantId, userId, this.serverName];
  }
}

function accountOf({ userId, tenantId, environment: { store } }: RunContext): Account {
  if (userId === undefined) throw new NotSignedIn();
  if (!store) throw new ConfigError('mcpTools with oauth needs a store to keep tokens in. Use it in a run.');
  return { store, tenantId, userId };
}

function registrationIn({ authorizationServerUrl, resourceMetadataUrl, client }: Registration): Registration {
  return { authorizationServerUrl, resourceMetadataUrl, client };
}

function grantIn(state: FlowState, usedCodes: readonly string[]): Grant {
  const tokens = state.tokens!;
  const expiresAt = tokens.expires_in ? Date.now() + tokens.expires_in * 1000 : undefined;
  return { ...registrationIn(state), tokens, expiresAt, usedCodes };
}
