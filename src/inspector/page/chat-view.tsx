import type { JSX } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { AppView, RunSummary } from '../protocol';
import { ask, focusMainControl, uploadsOf, useAction, useAsk, useKept, useSaved } from './client';
import { Conversations, Missing } from './conversations';
import { Exchange } from './exchange';
import { Empty, FilePicker, Problem } from './parts';
import { Queued } from './set-aside';

const LIST_PAUSE_MS = 150;
const SHOWN_RUNS = 30;

interface Props {
  readonly app: AppView;
  readonly sessionId: string;
}

export function ChatView({ app, sessionId }: Props): JSX.Element {
  if (!app.agents.length)
    return <Empty title="No agent to talk to">{app.file} exports no class marked @Agent().</Empty>;
  return (
    <div class="panes talk">
      <Conversations sessionId={sessionId} />
      <Chat key={sessionId} app={app} sessionId={sessionId} />
    </div>
  );
}

function Chat({ app, sessionId }: Props): JSX.Element {
  const [limit, setLimit] = useState(SHOWN_RUNS);
  const { value: page, error } = useAsk('conversation', { sessionId, limit }, { again: () => LIST_PAUSE_MS });
  const [chosen, choose] = useKept<string | undefined>(`agent ${sessionId}`, undefined);
  const [maxTurns, setMaxTurns] = useKept('maxTurns', '');
  const [active, setActive] = useState<string>();
  const scroller = useRef<HTMLDivElement>(null);
  const runs = page?.items ?? [];
  const known = (name?: string): AppView['agents'][number] | undefined => app.agents.find((one) => one.name === name);
  // A conversation is continued through the agent that it began with, whoever has it by now.
  const entry = known(chosen) ?? known(runs[0]?.agent) ?? app.agents[0]!;
  const agent = (entry.name === runs[0]?.agent && known(active)) || entry;
  const hasLeft = (name: string): boolean => name === runs[0]?.agent && name !== (active ?? name);
  const newest = runs.find(({ status }) => status !== 'queued');
  const exchanges = useMemo(
    () =>
      runs
        .map((run) =>
          run.status === 'queued' ? (
            <Queued key={run.runId} run={run} />
          ) : (
            <Exchange key={run.runId} run={run} onAgent={run === newest ? setActive : undefined} />
          ),
        )
        .reverse(),
    [page],
  );
  return (
    <div class="chat">
      <div class="toolbar">
        <select
          aria-label="Agent"
          value={agent.name}
          onChange={({ currentTarget: { value } }) => choose(value === active ? undefined : value)}
        >
          {app.agents.map(({ name }) => (
            <option value={name} disabled={hasLeft(name)}>
              {hasLeft(name) ? `${name} (handed off)` : name}
            </option>
          ))}
        </select>
        <span class="name faint">
          {agent.model} · session <bdi>{sessionId}</bdi>
        </span>
        <label class="faint">
          Max turns{' '}
          <input
            inputMode="numeric"
            placeholder="20"
            value={maxTurns}
            onInput={(event) => setMaxTurns(event.currentTarget.value)}
          />
        </label>
      </div>
      <div class="scroller" ref={scroller}>
        <div class="conversation" role="log">
          {page?.next && (
            <button class="link" onClick={() => setLimit(limit + SHOWN_RUNS)}>
              Show earlier messages
            </button>
          )}
          {page?.items.length === 0 && (
            <>
              <Missing sessionId={sessionId} userId={app.userId} />
              <Empty title={agent.name}>{agent.description ?? 'Send a message to begin.'}</Empty>
            </>
          )}
          {exchanges}
          <Problem error={error} />
        </div>
      </div>
      <Composer
        listener={agent.name}
        sessionId={sessionId}
        working={runs.find(({ status }) => status === 'running')}
        onSend={async (text, files) => {
          if (!/^\s*\d*\s*$/.test(maxTurns)) throw new Error('Max turns must be a whole number.');
          const limits = maxTurns.trim() ? { maxTurns: Number(maxTurns) } : {};
          // The list is laid out from the bottom, so 0 is its end, where it then stays as the reply grows.
          scroller.current!.scrollTop = 0;
          await ask('send', { agent: entry.name, sessionId, text, files: await uploadsOf(files), ...limits });
        }}
      />
    </div>
  );
}

interface ComposerProps {
  readonly listener: string;
  readonly sessionId: string;
  readonly working?: RunSummary;
  onSend(text: string, files: readonly File[]): Promise<void>;
}

function Composer({ listener, sessionId, working, onSend }: ComposerProps): JSX.Element {
  const [text, setText] = useSaved(`draft ${sessionId}`, '');
  const [files, setFiles] = useKept<File[]>(`files ${sessionId}`, []);
  const { busy, error, act } = useAction();
  // Somebody who goes through the conversations with the keyboard keeps their place.
  useEffect(() => void (document.activeElement?.matches('.entry:focus-visible') || focusMainControl()), []);
  const canSend = !busy && !working && text.trim() !== '';
  const send = (event: Event): void => {
    event.preventDefault();
    if (!canSend) return;
    focusMainControl();
    act(async () => {
      await onSend(text, files);
      setText((now) => (now === text ? '' : now));
      setFiles([]);
    });
  };
  const stop = (): void => {
    focusMainControl();
    act(() => ask('stop', { runId: working!.runId }));
  };
  return (
    <form class="composer" onSubmit={send}>
      <Problem error={error} />
      <div class="box">
        <textarea
          data-main
          aria-label="Message"
          placeholder={`Message ${listener}`}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={(event) => event.key === 'Enter' && !event.shiftKey && !event.isComposing && send(event)}
        />
        <div class="actions">
          <FilePicker files={files} onPick={setFiles} />
          {working ? (
            <button type="button" class="button" onClick={stop}>
              Stop
            </button>
          ) : (
            <button class="button primary" disabled={!canSend}>
              Send
            </button>
          )}
        </div>
      </div>
    </form>
  );
}
