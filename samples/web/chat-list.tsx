import { type ReactNode, useEffect, useState } from 'react';
import { request } from './request';

interface Chat {
  id: string;
  title: string;
}

interface Page {
  chats: Chat[];
  next?: string;
}

async function loadPages(count: number): Promise<Page> {
  const all: Page = { chats: [] };
  do {
    const query = all.next ? `?after=${encodeURIComponent(all.next)}` : '';
    const { chats, next }: Page = await (await request('GET', `/api/chat${query}`)).json();
    all.chats.push(...chats);
    all.next = next;
  } while (--count && all.next);
  return all;
}

/** @param version Grows when the open chat changes, which may change the list. */
export function ChatList({ openId, version, onOpen }: { openId: string; version: number; onOpen(): void }): ReactNode {
  const [{ chats, next }, setList] = useState<Page>({ chats: [] });
  const [pages, setPages] = useState(1);
  const [edits, setEdits] = useState(0);
  const [error, setError] = useState<string>();

  useEffect(() => {
    let isCurrent = true;
    loadPages(pages).then(
      (list) => isCurrent && setList(list),
      () => isCurrent && setError('The chats could not be loaded.'),
    );
    return () => void (isCurrent = false);
  }, [pages, version, edits]);

  function reload(): void {
    setError(undefined);
    setEdits((count) => count + 1);
  }

  async function change(method: string, id: string, body?: object): Promise<void> {
    try {
      await request(method, `/api/chat/${encodeURIComponent(id)}`, body);
      if (method === 'DELETE' && id === openId) location.hash = '';
      reload();
    } catch (failure) {
      setError(`That did not work. ${failure}`);
    }
  }

  function rename({ id, title }: Chat): void {
    const given = prompt('Rename this chat', title)?.trim();
    if (given) void change('PATCH', id, { title: given });
  }

  function erase({ id, title }: Chat): void {
    if (confirm(`Delete "${title}" for good?`)) void change('DELETE', id);
  }

  return (
    <ul>
      {error && (
        <li role="alert">
          {error} <button onClick={reload}>Reload</button>
        </li>
      )}
      {chats.map((chat) => (
        <li key={chat.id} aria-current={chat.id === openId}>
          <a href={`#${chat.id}`} onClick={onOpen}>
            {chat.title || 'Untitled'}
          </a>
          <button aria-label={`Rename ${chat.title}`} title="Rename" onClick={() => rename(chat)}>
            ✎
          </button>
          <button aria-label={`Delete ${chat.title}`} title="Delete" onClick={() => erase(chat)}>
            ×
          </button>
        </li>
      ))}
      {next && (
        <li>
          <button onClick={() => setPages(pages + 1)}>More chats</button>
        </li>
      )}
    </ul>
  );
}
