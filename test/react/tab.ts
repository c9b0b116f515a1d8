import { ChatClient } from '../../src/react/client';
import type { AgentChatOptions } from '../../src/react/types';
import { textOf, until } from '../http/clients';
import { API } from '../http/desk';

const unsubscribes: (() => void)[] = [];
export const storage: Record<string, string> = {};
Object.assign(globalThis, { sessionStorage: storage });
afterEach(() => {
  for (const unsubscribe of unsubscribes.splice(0)) unsubscribe();
  for (const name of Object.keys(storage)) delete storage[name];
});

type Fault = 'none' | 'down' | 'no posts' | 'lost response';

/** The state behind the hook, as one browser tab has it. */
export function tab(
  app: { handler(request: Request): Promise<Response> },
  { user = 'ann', fault = 'none' as Fault, ...options } = {} as Partial<AgentChatOptions> & {
    user?: string;
    fault?: Fault;
  },
) {
  const client: ChatClient = new ChatClient({
    id: 'c1',
    api: API,
    headers: { user },
    async fetch(url, init): Promise<Response> {
      const isPost = init?.method === 'POST';
      if (page.fault === 'down' || (isPost && page.fault === 'no posts')) throw new TypeError('Failed to fetch');
      const response = await app.handler(new Request(url, init));
      if (isPost && page.fault === 'lost response') throw new TypeError('Failed to fetch');
      const body = response.body?.pipeThrough(new TransformStream(), { signal: init!.signal! });
      return new Response(body, response);
    },
    ...options,
  });
  const page = {
    fault,
    ...client.actions,
    get now() {
      return client.getSnapshot();
    },
    /** Each message's text and status. */
    get lines(): string[] {
      return client
        .getSnapshot()
        .messages.map((one) => `${textOf(one)}|${(one.metadata as { status?: string })?.status ?? ''}`);
    },
    get call() {
      return client
        .getSnapshot()
        .messages.flatMap(({ parts }) => parts)
        .findLast((part) => 'toolCallId' in part)!;
    },
    shows: (...lines: string[]): Promise<void> =>
      until(() => !page.now.isLoading && page.lines.join() === lines.join()).catch(() =>
        expect(page.lines).toEqual(lines),
      ),
  };
  queueMicrotask(() => unsubscribes.push(client.subscribe(() => {})));
  return page;
}
