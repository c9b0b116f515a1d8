import { type ReactNode, useEffect, useState, useSyncExternalStore } from 'react';
import { createRoot } from 'react-dom/client';
import { ChatList } from './chat-list';
import { Conversation } from './conversation';
import { Staff } from './staff';
import './page.css';

declare const MODEL: string;

function onHashChange(changed: () => void): () => void {
  addEventListener('hashchange', changed);
  return () => removeEventListener('hashchange', changed);
}

/** The open chat's id is the address's hash. */
function App(): ReactNode {
  const id = useSyncExternalStore(onHashChange, () => location.hash.slice(1));
  const [isListOpen, setListOpen] = useState(false);
  const [changes, setChanges] = useState(0);
  useEffect(() => {
    if (!id) location.replace(`#${crypto.randomUUID()}`);
    setListOpen(false);
  }, [id]);

  return (
    <>
      <nav aria-label="Conversations" data-open={isListOpen}>
        <h1>Support desk</h1>
        <button className="toggle" aria-expanded={isListOpen} onClick={() => setListOpen(!isListOpen)}>
          Chats
        </button>
        <a className="new" href="#">
          New chat
        </a>
        <ChatList openId={id} version={changes} onOpen={() => setListOpen(false)} />
        <footer>
          <span>{MODEL}</span>
          <a href="/staff" target="_blank">
            Staff page
          </a>
        </footer>
      </nav>
      {id && <Conversation key={id} id={id} onChange={() => setChanges((count) => count + 1)} />}
    </>
  );
}

// The first click of a double click often puts another control in its place, such as Stop after Send, or the next
// call's Approve. The second click must not reach it, and neither must a held Enter.
function ignore(event: Event): void {
  if (!(event.target instanceof Element && event.target.closest('a, button'))) return;
  event.preventDefault();
  event.stopPropagation();
}
addEventListener('click', (event) => event.detail > 1 && ignore(event), { capture: true });
addEventListener('keydown', (event) => event.repeat && event.key === 'Enter' && ignore(event), { capture: true });

createRoot(document.getElementById('root')!).render(location.pathname === '/staff' ? <Staff /> : <App />);
