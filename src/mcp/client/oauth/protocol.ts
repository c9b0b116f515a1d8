import type {
  OAuthClientProvider,
  StoredOAuthClientInformation,
  StoredOAuthTokens,
} from '@modelcontextprotocol/client';
import { UnreachableError } from '../../../core/errors';
import { clientSdk } from '../../sdk';
import type { Fetch, McpOAuthOptions } from '../options';

/* The MCP SDK implements OAuth. It keeps its state through an `OAuthClientProvider`, and ours keeps it in a plain object. */

/** All the requests of one step together may take this long. */
export const STEP_TIMEOUT_MS = 20_000;

/** Which authorisation server is used, and who the app is there. Every step after the first needs this. */
export interface Registration {
  authorizationServerUrl?: string;
  resourceMetadataUrl?: string;
  /** Absent if the app has a `clientId` of its own. */
  client?: StoredOAuthClientInformation;
}

/** What the SDK reads and writes in one step. */
export interface FlowState extends Registration {
  codeVerifier?: string;
  tokens?: StoredOAuthTokens;
  authorizationUrl?: URL;
  /** The authorisation server has said that the code, the refresh token or the client is not valid. */
  isRefused?: boolean;
}

export interface OAuthServer {
  readonly url: URL;
  readonly options: McpOAuthOptions;
  readonly fetch: Fetch | undefined;
}

interface StepInput {
  readonly scope?: string;
  readonly authorizationCode?: string;
  readonly iss?: string;
}

/**
 * Takes the step that the state and input call for: exchanges a code, refreshes tokens, or makes a link to sign in.
 * @returns The state afterwards. `isRefused` is set on it if trying again would not help.
 */
export async function takeStep(server: OAuthServer, before: FlowState, input: StepInput = {}): Promise<FlowState> {
  const state = { ...before };
  const signal = AbortSignal.timeout(STEP_TIMEOUT_MS);
  try {
    await clientSdk().auth(providerFor(state, server.options), {
      ...input,
      serverUrl: server.url,
      resourceMetadataUrl: state.resourceMetadataUrl ? new URL(state.resourceMetadataUrl) : undefined,
      fetchFn: (url, init) => (server.fetch ?? fetch)(url, { ...init, signal }),
    });
  } catch (error) {
    const sentSecret = Boolean(before.tokens ?? before.codeVerifier);
    if (!state.isRefused) throw signInFailure(server.url.host, reasonOf(error, sentSecret));
  }
  return state;
}

export function signInFailure(host: string, reason: string): UnreachableError {
  return new UnreachableError(`Signing in to the MCP server ${host} failed (${reason}).`);
}

/** The SDK's messages quote the server's response, which may quote the secret that was sent. */
function reasonOf(error: unknown, sentSecret: boolean): string {
  const { name, code, message } = error as Error & { code?: unknown };
  if (!sentSecret) return message.slice(0, 300);
  return typeof code === 'string' && /^[a-z_]{1,40}$/i.test(code) ? code : name;
}

function providerFor(state: FlowState, options: McpOAuthOptions): OAuthClientProvider {
  const { redirectUrl, clientId, clientSecret } = options;
  return {
    redirectUrl,
    clientMetadata: {
      client_name: new URL(redirectUrl).host,
      redirect_uris: [String(redirectUrl)],
      grant_types: ['authorization_code', 'refresh_token'],
      response_types: ['code'],
      token_endpoint_auth_method: 'none',
    },
    // The SDK's warnings quote the server's responses, which may hold secrets.
    sdkLogger: { warn() {} },
    clientInformation: () => (clientId ? { client_id: clientId, client_secret: clientSecret } : state.client),
    saveClientInformation(client) {
      // Keep only what later steps need, since all of it goes into the link's `state`.
      const { client_id, client_secret, issuer } = client;
      const { token_endpoint_auth_method } = client as { token_endpoint_auth_method?: string };
      if (!clientId) state.client = { client_id, client_secret, issuer, token_endpoint_auth_method };
    },
    discoveryState() {
      const { authorizationServerUrl } = state;
      return authorizationServerUrl ? { authorizationServerUrl } : undefined;
    },
    saveDiscoveryState({ authorizationServerUrl }) {
      state.authorizationServerUrl = authorizationServerUrl;
    },
    codeVerifier: () => state.codeVerifier!,
    saveCodeVerifier(codeVerifier) {
      state.codeVerifier = codeVerifier;
    },
    tokens: () => state.tokens,
    saveTokens(tokens) {
      state.tokens = tokens;
    },
    redirectToAuthorization(url) {
      state.authorizationUrl = url;
    },
    // This always throws. Otherwise the SDK would repeat the step, and send a refused code or token again.
    invalidateCredentials(what) {
      // A wrong `clientId` or `clientSecret` is the app's mistake, and must not cost the users their grants.
      state.isRefused = what === 'tokens' || !clientId;
      const code = what === 'tokens' ? 'invalid_grant' : 'invalid_client';
      throw Object.assign(new Error(code), { code });
    },
  };
}
