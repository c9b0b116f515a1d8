import { setTimeout } from 'node:timers/promises';
import type { Item, Model, ToolCall } from 'toolhand';
import { call } from 'toolhand/testing';

const WORD_MS = Number(process.env.WORD_MS ?? 45);

const RETURNS =
  'You can return anything within 30 days, opened or not. Pack it in the box that it came in, put the order number ' +
  'on the lid, and hand it in at any post office. Postage is on us. Once it arrives we pay you back within three ' +
  'working days, by the same means that you paid with. Loose tea that has been opened is the one exception: keep it, ' +
  'and we will send you another blend to try.';

/** Goes by the history alone, so that any process can take up any chat. */
function next(items: readonly Item[]): [text: string, call?: ToolCall] {
  const last = items.at(-1)!;
  const said = String(last.content);
  const asked = items.filter((item) => item.role === 'user' && !item.note).at(-1);
  const isSamovar = /samovar/i.test(String(asked?.content));
  const order = { orderId: isSamovar ? 'A-1002' : 'A-1001' };
  if (last.role !== 'tool') {
    if (/spen[td]|chart/i.test(said)) return ['', call('chartSpending')];
    if (/crack|broke|damage|dent|refund/i.test(said)) return ['', call('listOrders')];
    if (/return/i.test(said)) return [RETURNS];
    return ['I am a script, and know four things: your spending, a cracked teapot, a dented samovar and returns.'];
  }
  if (said.includes('already')) return ['That order has been refunded already.'];
  if (last.failed) return ['Very well, I have left the order as it is.'];
  switch (items.filter((item) => item.role === 'assistant').at(-1)!.calls![0]!.name) {
    case 'chartSpending':
      return ['You have spent 330 euros since January, and the most in May.'];
    case 'listOrders':
      return ['I am sorry about that. Let us put it right.', call('chooseRemedy', order)];
    case 'chooseRemedy':
      return said.includes('refund') ? ['', call('refund', order)] : ['A new one leaves our shop today.'];
    default:
      // The news of a call that was set aside ends with its result.
      return [`${said.split('\n').at(-1)} The money is on its way back.`];
  }
}

/** Stands in for a model, word by word. */
export const scripted: Model = {
  name: 'scripted',
  async respond({ items, onText, signal }) {
    const [text, call] = next(items);
    for (const word of text.match(/\S+\s*/g) ?? []) onText?.(await setTimeout(WORD_MS, word, { signal }));
    return { text, calls: call ? [call] : [], finish: 'stop' };
  },
};
