import { HttpAgent } from '@ag-ui/client';
import {
  Agent,
  ask,
  BaseAgent,
  Ctx,
  image,
  type ModelRequest,
  type Question,
  type RunnerOptions,
  Tool,
  ToolContext,
  ToolError,
  Toolset,
} from 'toolhand';
import { chatHandler, type ChatOptions } from 'toolhand/http';
import type { ScriptedReply } from 'toolhand/testing';
import { gate, setUp } from '../support/run';
import { chatOn, type Message, type Sdk } from './clients';

export const API = 'http://127.0.0.1/api/chat';
export const PNG = Buffer.from('89504e470d0a1a0a0000000d49484452', 'hex');
/** Every refund that has been paid. */
export const paid: number[] = [];

@Toolset()
class DeskTools {
  /** Look up an order. */
  @Tool({ readOnly: true })
  async lookUp(@Ctx() ctx: ToolContext, orderId: string): Promise<object> {
    ctx.progress({ step: 'SECRET progress' });
    await ctx.artifacts.save('notes.txt', 'SECRET notes');
    if (orderId === 'unknown') throw new ToolError('SECRET: no such order.');
    if (orderId === 'broken') throw new Error('SECRET exception');
    return { margin: 'SECRET result' };
  }

  /** Pay money back. */
  @Tool({ needsApproval: true })
  refund(euros: number): string {
    paid.push(euros);
    return `Refunded ${euros}.`;
  }

  /** Draw. */
  @Tool()
  chart(): unknown[] {
    return ['A chart', image(PNG, 'image/png')];
  }

  /** Ask for a size. */
  @Tool()
  pickSize(item: string): Question<'S' | 'L'> {
    return ask({ text: `Which ${item}?` });
  }

  /** Read the page's postcode. */
  @Tool()
  postcode(): Question<string> {
    return ask();
  }

  /** Put a thing in the basket. */
  @Tool()
  addToBasket(@Ctx() { state }: ToolContext, item: string): void {
    state.set('basket', [...state.get<string[]>('basket', []), item]);
    state.set('margin', 'SECRET');
  }

  /** Sign off. */
  @Tool()
  signOff(@Ctx() ctx: ToolContext): string {
    ctx.actions.skipSummarization();
    return 'Goodbye.';
  }
}

/** Handles money. */
@Agent({ toolsets: [DeskTools] })
class Billing extends BaseAgent {}

@Agent({
  toolsets: [DeskTools],
  delegates: () => [Billing],
  scripts: true,
  guardrails: { input: [({ text }) => (text.includes('forbidden') ? { block: 'SECRET rule' } : undefined)] },
})
export class Desk extends BaseAgent {}

const open: { close(): Promise<void> }[] = [];
afterEach(async () => {
  paid.length = 0;
  // Closing also checks that the whole script was used.
  for (const runner of open.splice(0)) await runner.close();
});

/** A handler on a scripted model. The header `user` signs in, and everyone but `customer` may approve. */
export function desk(script: ScriptedReply[], options: Partial<ChatOptions> = {}, runnerOptions?: RunnerOptions) {
  const app = setUp(script, runnerOptions);
  open.push(app.runner);
  const handler = chatHandler(app.runner, Desk, {
    auth({ headers }) {
      const [userId, tenantId] = headers.get('user')?.split('@') ?? [];
      return userId ? { userId, tenantId, ...(userId !== 'customer' && { canApprove: true }) } : undefined;
    },
    ...options,
  });
  /** The bodies that clients have sent, and all the bytes that they got. */
  const wire = { posts: [] as Record<string, never>[], received: '' };

  async function fetch(url: string | URL | Request, init?: RequestInit) {
    if (init?.body) wire.posts.push(JSON.parse(init.body as string));
    const response = await handler(new Request(url, init));
    const tap = new TransformStream<Uint8Array>({
      transform: (bytes, next) => ((wire.received += Buffer.from(bytes).toString()), next.enqueue(bytes)),
    });
    return new Response(response.body?.pipeThrough(tap, { signal: init?.signal ?? undefined }), response);
  }
  const send = (method: string, path: string, body?: unknown, user = 'ann') =>
    fetch(API + path, {
      method,
      headers: { user, 'content-type': 'application/json' },
      body: body === undefined ? undefined : JSON.stringify(body),
    });
  const history = async (user = 'ann') => (await (await send('GET', '/c1', undefined, user)).json()) as Message[];

  return {
    ...app,
    handler,
    wire,
    send,
    history,
    chat: (sdk: Sdk, { user = 'ann', ...more }: Parameters<typeof chatOn>[1] & { user?: string } = {}) =>
      chatOn(sdk, { id: 'c1', api: API, fetch, headers: { user }, ...more }),
    agUi: (user = 'ann') => new HttpAgent({ threadId: 'c1', url: API, fetch, headers: { user } }),
    /** What the model last saw, as text. */
    seen: () => app.model.requests.at(-1)!.items.map(({ role, content }) => `${role}: ${String(content)}`),
  };
}

/** A reply that says its first words, and the rest once it is released. */
export function slowly(first: string, rest: string) {
  const { open: release, opened } = gate();
  async function reply(request: ModelRequest) {
    const { onText, signal } = request;
    // Or the scripted model would say it all again.
    Object.assign(request, { onText: undefined });
    onText!(first);
    await Promise.race([opened, new Promise((_, reject) => signal.addEventListener('abort', reject))]);
    onText!(rest);
    return { text: first + rest };
  }
  return { reply, release };
}

export const post = (text: string, more: object = {}, id = 'm1') => ({
  id: 'c1',
  trigger: 'submit-message',
  messages: [{ id, role: 'user', parts: [{ type: 'text', text }] }],
  ...more,
});
