import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, BaseAgent, Ctx, type Model, Tool, type ToolContext, Toolset } from '../../../src';

/** Notes something that happened outside the store, in a file that outlives a kill. */
export function witness(line: string): void {
  appendFileSync(process.env.LEDGER!, `${line}\n`);
}

@Toolset()
class Till {
  /** Must never happen twice. */
  @Tool()
  async charge(@Ctx() { state }: ToolContext, id: string): Promise<void> {
    witness(`charge ${id}`);
    await sleep(Math.random() * 100);
    state.set('charged', [...state.get<string[]>('charged', []), id]);
  }

  /** May be repeated. */
  @Tool({ idempotent: true })
  async sync(): Promise<void> {
    await sleep(Math.random() * 100);
  }
}

@Agent({ toolsets: [Till] })
export class Desk extends BaseAgent {}

/** Scripted: it charges, syncs and answers. A message is its own id. */
export const model: Model = {
  name: 'scripted',
  async respond({ items }) {
    await sleep(Math.random() * 100);
    const asked = items.findLastIndex(({ role }) => role === 'user');
    const calls = [
      { id: '', name: 'charge', arguments: JSON.stringify({ id: items[asked]!.content }) },
      { id: '', name: 'sync', arguments: '{}' },
    ].filter((_, turn) => turn === (items.length - asked - 1) / 2);
    return { text: calls.length ? '' : 'Done.', calls, finish: 'stop' };
  },
};
