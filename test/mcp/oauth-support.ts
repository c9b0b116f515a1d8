import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';

export const redirectUrl = 'http://127.0.0.1/callback';

interface Seen {
  registrations: number;
  tokenRequests: string[];
  tokens: string[];
}

export async function startAuthorizationServer() {
  const child = fork(join(__dirname, 'fixtures/authorization-server.mjs'), { stdio: 'ignore', execArgv: [] });
  const [issuer] = (await once(child, 'message')) as [string];
  const control = async <T>(path: string) => (await (await fetch(`${issuer}/test/${path}`)).json()) as T;
  return {
    issuer,
    control,
    seen: () => control<Seen>('seen'),
    lookUp: (token: string) => control<{ accountId: string; aud: string; scope: string } | null>(`token/${token}`),
    async close() {
      child.kill();
      await once(child, 'exit');
    },
  };
}

/** Opens a link as a browser would, up to the address that it is sent back to. Without an account, it denies access. */
export async function browse(link: string, account = ''): Promise<string> {
  const cookies = new Map<string, string>();
  let url = link;
  while (!url.startsWith(redirectUrl)) {
    const headers = { 'x-account': account, cookie: [...cookies.values()].join('; ') };
    const response = await fetch(url, { redirect: 'manual', headers });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split('=')[0]!, cookie.split(';')[0]!);
    const location = response.headers.get('location');
    if (!location) throw new Error(`${response.status} ${await response.text()}`);
    url = new URL(location, url).href;
  }
  return url;
}
