import type { JSX } from 'preact';
import { linkTo, useAsk } from './client';
import { Links, Pager, usePaging } from './lists';
import { Badge, line, Problem, Time } from './parts';

const LIST_PAUSE_MS = 400;

export function newSessionId(): string {
  const id = `dev-${crypto.randomUUID().slice(0, 8)}`;
  sessionStorage.setItem('new', id);
  return id;
}

export function Conversations({ sessionId }: { sessionId: string }): JSX.Element {
  const paging = usePaging('conversations');
  const { value: page, error } = useAsk('conversations', { after: paging.after }, { again: () => LIST_PAUSE_MS });
  return (
    <nav class="list" aria-label="Conversations">
      <button class="button" onClick={() => (location.hash = linkTo('chat', newSessionId()))}>
        New chat
      </button>
      <Problem error={error} />
      <Links class="entries">
        {page?.items.map(({ id, title, updatedAt, isWaiting }) => (
          <a key={id} href={linkTo('chat', id)} aria-current={id === sessionId} class="entry run">
            <span class="name">{line(title || id)}</span>
            <span class="meta">
              {isWaiting && <Badge tone="warn">waiting</Badge>} <Time at={updatedAt} />
            </span>
          </a>
        ))}
      </Links>
      <Pager paging={paging} next={page?.next} />
    </nav>
  );
}

/** Says why a conversation that was asked for by its id is empty. */
export function Missing({ sessionId, userId }: { sessionId: string; userId?: string }): JSX.Element | null {
  const { value } = useAsk('runs', { text: sessionId });
  if (!value || sessionId === sessionStorage.getItem('new')) return null;
  const other = value.items.find((run) => run.sessionId === sessionId && run.userId !== userId);
  return (
    <p class="notice warn">
      {userId === undefined ? 'There is' : `The user ${userId} has`} no conversation <code>{line(sessionId)}</code>. A
      message begins it.{' '}
      {other && (
        <>
          Another user has one with this id: <a href={linkTo('runs', other.runId)}>see its runs</a>, or start toolhand
          dev with <code>{userFlag(other)}</code>.
        </>
      )}
    </p>
  );
}

export function userFlag({ userId }: { userId?: string }): string {
  return userId === undefined ? '--no-user' : `--user ${line(userId)}`;
}
