import { Agent, BaseAgent, Ctx, type Model, Runner, Tool, type ToolContext, Toolset } from 'toolhand';
import { chatHandler } from 'toolhand/http';

@Toolset()
class Accounts {
  /** Read the balance. */
  @Tool({ readOnly: true })
  balance(@Ctx() { state }: ToolContext): number {
    return state.get('user:balance', 0);
  }

  /** Pay in. */
  @Tool()
  deposit(@Ctx() { state }: ToolContext): string {
    state.set('user:balance', state.get('user:balance', 0) + 1);
    return 'Paid in.';
  }
}

@Agent({ toolsets: [Accounts] })
class Teller extends BaseAgent {}

/** Scripted: a reading call, a writing call in the next reply, and then an answer. */
const model: Model = {
  name: 'scripted',
  async respond({ items }) {
    const name = ['balance', 'deposit'][((items.length - 1) % 6) / 2];
    return { text: name ? '' : 'Done.', calls: name ? [{ id: '', name, arguments: '{}' }] : [], finish: 'stop' };
  },
};

/** `send` posts a message to one chat, and gives its whole stream. */
export function teller(store: string) {
  const runner = new Runner({ model, store });
  const handler = chatHandler(runner, Teller, { auth: () => ({ userId: 'ann' }) });
  async function send(id: string): Promise<string> {
    const body = JSON.stringify({ id: 'c', messages: [{ id, role: 'user', parts: [{ type: 'text', text: 'Go' }] }] });
    const init = { method: 'POST', headers: { 'content-type': 'application/json' }, body };
    return (await handler(new Request('http://localhost/api/chat', init))).text();
  }
  return { runner, send };
}
