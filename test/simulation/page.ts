import { isDeepStrictEqual } from 'node:util';
import type { LiveUpdate, Message } from '../../src/http/live-protocol';
import { answerTo } from './app';
import type { Chat } from './records';
import { nameOf, type World } from './world';

/** A tab that stays open on a chat. It follows the live feed, and connects again whenever that is cut. */
export class Page {
  private messages: Message[] = [];

  constructor(
    private readonly world: World,
    readonly chat: Chat,
  ) {}

  async stayOpen() {
    const { world, chat } = this;
    for (; ; await world.clock.sleep(100)) {
      const replica = world.anyReplica();
      world.note(`a page of ${nameOf(chat)} connects to ${replica.name}`);
      const response = await replica.request(chat, 'GET', `/${chat.id}/live`);
      if (!response?.ok) continue;
      await replica.do(async () => {
        for await (const chunk of response.body!)
          for (const [, json] of String(Buffer.from(chunk)).matchAll(/^data: (.*)/gm)) this.apply(JSON.parse(json!));
      });
    }
  }

  checkAgainst(history: unknown) {
    const [live, loaded] = [JSON.stringify(this.messages), JSON.stringify(history)];
    if (!isDeepStrictEqual(JSON.parse(live), JSON.parse(loaded)))
      this.world.fail(`An open page has ${live}, and a reload ${loaded}.`);
  }

  private apply(update: LiveUpdate) {
    const known = (id: string) => this.messages.find((message) => message.id === id)!;
    if (update.type === 'state') return;
    if (update.type === 'chat')
      this.messages = update.messages.map((one) => (typeof one === 'string' ? known(one) : one));
    else {
      const parts = known(update.id).parts as Message['parts'][number][];
      const part = parts[update.index]!;
      parts[update.index] = update.type === 'part' ? update.part : { ...part, text: `${part.text}${update.text}` };
    }
    for (const { role, parts } of this.messages) {
      for (const { text } of role === 'assistant' ? parts.filter(({ type }) => type === 'text') : []) {
        const id = /with (\w*)/.exec(text as string)?.[1] ?? '';
        if (!answerTo(id).startsWith(text as string)) this.world.fail(`A page shows the garbled text "${text}".`);
      }
    }
  }
}
