import type { FileUIPart } from 'ai';
import { type ReactNode, type SubmitEvent, useEffect, useRef, useState } from 'react';
import { useAgentChat } from 'toolhand/react';
import type { WebDeskMessage } from './chat';
import { Message } from './message';

const IDEAS = [
  'How much have I spent this year?',
  'My teapot arrived cracked.',
  'My samovar arrived dented.',
  'How do returns work?',
];

interface Draft {
  text: string;
  files: (File | FileUIPart)[];
  /** The message that is being edited. */
  messageId?: string;
}

const EMPTY: Draft = { text: '', files: [] };

export function Conversation({ id, onChange }: { id: string; onChange(): void }): ReactNode {
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  const chat = useAgentChat<WebDeskMessage>({ id, body: { timeZone } });
  const { messages, status, error, isLoading, state } = chat;
  const [draft, setDraft] = useState(EMPTY);
  const scroller = useRef<HTMLDivElement>(null);
  const input = useRef<HTMLInputElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const isBusy = status === 'submitted' || status === 'streaming';
  const [asked, answer] = [messages.at(-2), messages.at(-1)];
  const canRegenerate = !isBusy && asked?.role === 'user' && answer?.role === 'assistant';

  useEffect(() => onChange(), [status, messages.length]);

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    if (!draft.text.trim() && !draft.files.length) return;
    void chat.sendMessage(draft);
    setDraft(EMPTY);
    scroller.current?.scrollTo({ top: 0 });
  }

  function edit({ id: messageId, parts }: WebDeskMessage): void {
    const text = parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n');
    setDraft({ messageId, text, files: parts.filter((part) => part.type === 'file') });
    input.current?.focus();
  }

  return (
    <main>
      <div className="scroller" ref={scroller}>
        <div className="messages" role="log" aria-busy={isBusy || isLoading}>
          {chat.hasOlder && <button onClick={chat.loadOlder}>Earlier messages</button>}
          {!isLoading && !messages.length && (
            <section className="welcome">
              <h2>Hello Sam. How can we help?</h2>
              {IDEAS.map((text) => (
                <button key={text} onClick={() => chat.sendMessage({ text })}>
                  {text}
                </button>
              ))}
            </section>
          )}
          {messages.map((message) => (
            <Message key={message.id} message={message} chat={chat} onEdit={() => edit(message)} />
          ))}
          {canRegenerate && answer.metadata?.status !== 'paused' && (
            <button className="quiet" onClick={() => chat.regenerate()}>
              Regenerate
            </button>
          )}
          {error && (
            <p role="alert">
              {error.message} <button onClick={chat.retry}>Reload the chat</button>
            </p>
          )}
        </div>
      </div>
      <div className="chips">
        {state?.refunded?.map(({ id, item, euros }) => (
          <small key={id}>
            Refunded: {item}, €{euros}
          </small>
        ))}
        {draft.messageId && <button onClick={() => setDraft(EMPTY)}>Cancel the edit</button>}
        {draft.files.map((file, index) => (
          <button key={index} onClick={() => setDraft({ ...draft, files: draft.files.toSpliced(index, 1) })}>
            Remove {file instanceof File ? file.name : file.filename}
          </button>
        ))}
      </div>
      <form onSubmit={submit}>
        <input
          ref={input}
          aria-label="Message"
          placeholder="Write a message"
          autoFocus
          value={draft.text}
          onChange={({ target }) => setDraft({ ...draft, text: target.value })}
        />
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ target }) => {
            setDraft({ ...draft, files: [...draft.files, ...(target.files ?? [])] });
            target.value = '';
          }}
        />
        {isBusy && (
          <button type="button" onClick={chat.stop}>
            Stop
          </button>
        )}
        <button type="button" onClick={() => picker.current?.click()}>
          Attach
        </button>
        <button className="primary">{draft.messageId ? 'Save' : 'Send'}</button>
      </form>
    </main>
  );
}
