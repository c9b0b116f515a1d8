/* The real clients, without React. */
import type * as Ai from 'ai' with { 'resolution-mode': 'import' };
import { buildSync } from 'esbuild';

const NAMES = [
  'AbstractChat',
  'DefaultChatTransport',
  'isToolUIPart',
  'lastAssistantMessageIsCompleteWithApprovalResponses',
  'lastAssistantMessageIsCompleteWithToolCalls',
  'validateUIMessages',
] as const;

export type Sdk = Pick<typeof Ai, (typeof NAMES)[number]>;
export type Message = Ai.UIMessage;

/** Version 7 is an ES module, which Jest cannot load, so each is bundled as it would be for a page. */
function bundled(name: string): Sdk {
  const stdin = { contents: `export { ${NAMES.join()} } from '${name}'`, resolveDir: __dirname };
  const [file] = buildSync({ stdin, bundle: true, write: false, globalName: 'sdk' }).outputFiles;
  return new Function(`${file!.text}; return sdk;`)() as Sdk;
}

export const [ai6, ai7] = [bundled('ai-6'), bundled('ai')];

type Options = Ai.HttpChatTransportInitOptions<Message> & Pick<Ai.ChatInit<Message>, 'id' | 'messages' | 'onToolCall'>;

/** What `useChat` gives, set to send decisions and answers by itself. */
export function chatOn(sdk: Sdk, { id, messages = [], onToolCall, ...transport }: Options) {
  const state: Ai.ChatState<Message> = {
    status: 'ready',
    error: undefined,
    messages,
    pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
    popMessage: () => (state.messages = state.messages.slice(0, -1)),
    replaceMessage: (index, message) => (state.messages = state.messages.with(index, structuredClone(message))),
    snapshot: (value) => structuredClone(value),
  };
  let finished = 0;

  class Chat extends sdk.AbstractChat<Message> {
    get calls() {
      return this.messages.flatMap(({ parts }) => parts.filter(sdk.isToolUIPart));
    }

    /** Decides every approval that is shown, and waits for the response that the client then asks for. */
    decide(approved: boolean, reason?: string) {
      return this.sending(async () => {
        for (const { state, approval } of this.calls)
          if (state === 'approval-requested') await this.addToolApprovalResponse({ id: approval.id, approved, reason });
      });
    }

    answer(output: unknown) {
      const { toolCallId } = this.calls.findLast(({ providerExecuted }) => !providerExecuted)!;
      return this.sending(async () => this.addToolOutput({ tool: '', toolCallId, output }));
    }

    async sending(act: () => Promise<void>) {
      const before = finished;
      await act();
      await until(() => finished > before);
    }
  }

  return new Chat({
    id,
    state,
    onToolCall,
    onFinish: () => finished++,
    transport: new sdk.DefaultChatTransport(transport),
    sendAutomaticallyWhen: (options) =>
      sdk.lastAssistantMessageIsCompleteWithApprovalResponses(options) ||
      sdk.lastAssistantMessageIsCompleteWithToolCalls(options),
  });
}

export function textOf(message: Message | undefined) {
  return message?.parts.map((part) => (part.type === 'text' ? part.text : '')).join('') ?? '';
}

export async function until(holds: () => unknown) {
  for (let tries = 0; !(await holds()); tries++) {
    if (tries > 2000) throw new Error(`This never held: ${String(holds)}`);
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
}
