import { useChat } from '@ai-sdk/react';
import {
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses as hasDecisions,
  lastAssistantMessageIsCompleteWithToolCalls as hasAnswers,
} from 'ai';
import { type ReactNode, type SubmitEvent, useEffect, useState, useSyncExternalStore } from 'react';
import { createRoot } from 'react-dom/client';
import { type ChatMessage, Message } from './message';
import './page.css';

declare const MODEL: string;

const API = '/api/chat';
const JSON_TYPE = { 'content-type': 'application/json' };
const IDEAS = ['How much have I spent this year?', 'My teapot arrived cracked.', 'How do returns work?'];

/** The server has the history, so only the last message is sent. */
const transport = new DefaultChatTransport<ChatMessage>({
  prepareSendMessagesRequest: ({ id, messages, trigger, messageId }) => ({
    body: { id, trigger, messageId, messages: messages.slice(-1) },
  }),
});

async function load(id: string): Promise<ChatMessage[]> {
  const response = await fetch(`${API}/${id}`);
  return response.ok ? response.json() : [];
}

function onHashChange(changed: () => void): () => void {
  addEventListener('hashchange', changed);
  return () => removeEventListener('hashchange', changed);
}

function App(): ReactNode {
  const chosen = useSyncExternalStore(onHashChange, () => location.hash.slice(1));
  const [chats, setChats] = useState<{ id: string; title: string }[]>([]);
  const [open, setOpen] = useState<{ id: string; messages: ChatMessage[] }>();
  const refresh = async (): Promise<void> => setChats((await (await fetch(API)).json()).chats);
  const erase = async (id: string): Promise<void> => {
    await fetch(`${API}/${id}`, { method: 'DELETE' });
    if (id === open?.id) location.hash = '';
    await refresh();
  };

  useEffect(() => {
    let isCurrent = true;
    if (chosen) void load(chosen).then((messages) => isCurrent && setOpen({ id: chosen, messages }));
    else location.replace(`#${crypto.randomUUID()}`);
    return () => void (isCurrent = false);
  }, [chosen]);

  return (
    <>
      <nav aria-label="Conversations">
        <h1>Support desk</h1>
        <a className="new" href="#">
          New chat
        </a>
        <ul>
          {chats.map(({ id, title }) => (
            <li key={id} aria-current={id === chosen}>
              <a href={`#${id}`}>{title}</a>
              <button aria-label={`Delete ${title}`} onClick={() => erase(id)}>
                ×
              </button>
            </li>
          ))}
        </ul>
        <footer>{MODEL}</footer>
      </nav>
      {open?.id === chosen && <Conversation key={open.id} {...open} onChange={refresh} />}
    </>
  );
}

function Conversation(props: { id: string; messages: ChatMessage[]; onChange(): void }): ReactNode {
  const { id, onChange } = props;
  const chat = useChat<ChatMessage>({
    id,
    messages: props.messages,
    transport,
    sendAutomaticallyWhen: (state) => hasDecisions(state) || hasAnswers(state),
  });
  const { messages, status, error } = chat;
  const [draft, setDraft] = useState('');
  const isBusy = status === 'submitted' || status === 'streaming';

  useEffect(() => void onChange(), [status]);
  useEffect(() => {
    // A last message of the user's means that its answer was under way. It may have ended since.
    if (messages.at(-1)?.role !== 'user') return;
    void chat.resumeStream().then(async () => {
      const stored = await load(id);
      chat.setMessages((shown) => (shown.length < stored.length ? stored : shown));
    });
  }, []);
  // Leaving stops only the reading. The run goes on, and is there on return.
  useEffect(() => () => void chat.stop(), []);

  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    if (isBusy || !draft.trim()) return;
    void chat.sendMessage({ text: draft });
    setDraft('');
  };
  const stop = (): unknown => fetch(`${API}/${id}/stop`, { method: 'POST', headers: JSON_TYPE });

  return (
    <main>
      <div className="scroller">
        <div className="messages" role="log" aria-busy={isBusy}>
          {!messages.length && (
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
            <Message key={message.id} message={message} chat={chat} />
          ))}
          {error && <p role="alert">That did not work: {error.message}</p>}
          {!isBusy && messages.length > 0 && messages.at(-1)!.metadata?.status !== 'paused' && (
            <button className="again" onClick={() => chat.regenerate()}>
              Regenerate
            </button>
          )}
        </div>
      </div>
      <form onSubmit={submit}>
        <input
          aria-label="Message"
          placeholder="Write a message"
          autoFocus
          value={draft}
          onChange={({ target }) => setDraft(target.value)}
        />
        {isBusy ? (
          <button key="stop" type="button" onClick={stop}>
            Stop
          </button>
        ) : (
          <button className="primary">Send</button>
        )}
      </form>
    </main>
  );
}

createRoot(document.getElementById('root')!).render(<App />);
