import { Runner } from 'toolhand';
import { Bank, calling, Client, model } from './app';

/*
 * Made the dumps beside this file. In a project that has toolhand 0.1.0, run it with a store's location, then dump
 * that: `sqlite3 FILE .dump`, or `pg_dump --inserts --no-owner --no-comments URL`.
 */
async function main(store: string): Promise<void> {
  const runner = new Runner({ model, store, history: { maxTokens: 1000 } });
  const say = (input: string, options: object) => runner.run(Bank, input, { ...options, context: new Client() });
  const refund = calling(['topUp', { cents: 500 }], ['refund', { cents: 200 }]);

  await say(refund, { runId: 'paused', session: { id: 'paused', userId: 'ann' } });
  await say(calling(['Clerk', { input: refund }]), { runId: 'delegated', session: { id: 'delegated', userId: 'bob' } });
  await say(refund, { runId: 'sessionless', userId: 'cat' });
  await say(calling(['topUp', { cents: 1 }]), { runId: 'finished', session: { id: 'finished', userId: 'dan' } });
  for (let turn = 0; turn < 7; turn++)
    await say(`turn ${turn} ${'word '.repeat(150)}`, { session: { id: 'long', userId: 'eve' } });

  // The name as a Mac writes it, and the text as Excel does.
  const data = Buffer.from('name;price\r\nCaf\xe9;3,50 \x80\r\n', 'latin1');
  await say('Here it is', { session: { id: 'upload', userId: 'eve' }, files: [{ name: 'cafe\u0301.csv', data }] });
  await runner.close();
}

void main(process.argv[2]!);
