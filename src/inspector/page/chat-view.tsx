import type { JSX } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { AppView, RunSummary } from '../protocol';
import { visible } from '../visible';
import { Approval } from './approval';
import { ask, linkTo, type LiveRun, uploadsOf, useAction, useLoad, useRun } from './client';
import { duration, Empty, FilePicker, line, number, Problem } from './parts';
import { Marks } from './runs-view';
import { isWaiting, type Step } from './timeline';

const LIST_PAUSE_MS = 150;

export function newSessionId(): string {
  return `dev-${crypto.randomUUID().slice(0, 8)}`;
}

export function ChatView({ app, sessionId }: { app: AppView; sessionId: string }): JSX.Element {
  const { value: runs = [], error } = useLoad(
    () => ask('runs', { sessionId }),
    [],
    () => LIST_PAUSE_MS,
  );
  const [chosen, choose] = useState<string>();
  const name = chosen ?? runs[0]?.agent;
  const agent = app.agents.find((one) => one.name === name) ?? app.agents[0];
  const key = runs.map(({ runId, status }) => runId + status).join();
  const exchanges = useMemo(() => runs.toReversed().map((run) => <Exchange key={run.runId} run={run} />), [key]);
  if (!agent) return <Empty title="No agent to talk to">{app.file} exports no class marked @Agent().</Empty>;
  return (
    <div class="chat">
      <div class="toolbar">
        <select aria-label="Agent" value={agent.name} onChange={(event) => choose(event.currentTarget.value)}>
          {app.agents.map((one) => (
            <option value={one.name}>{one.name}</option>
          ))}
        </select>
        <span class="name faint">
          {agent.model} · session {sessionId}
        </span>
        <button class="button" onClick={() => (location.hash = linkTo('chat', newSessionId()))}>
          New chat
        </button>
      </div>
      <div class="scroller">
        <div class="conversation" role="log">
          {runs.length ? (
            exchanges
          ) : (
            <Empty title={agent.name}>{agent.description ?? 'Send a message to begin.'}</Empty>
          )}
          <Problem error={error} />
        </div>
      </div>
      <Composer agent={agent.name} sessionId={sessionId} working={runs.find(({ status }) => status === 'running')} />
    </div>
  );
}

function Exchange({ run: { runId, status } }: { run: RunSummary }): JSX.Element | null {
  const { value: live } = useRun(runId, status);
  if (!live) return null;
  const { rows, usage } = live.timeline;
  return (
    <article class="exchange">
      {rows.map((step, index) => (
        <Utterance key={step.position} live={live} step={step} previous={rows[index - 1]} />
      ))}
      <p class="faint footnote">
        {duration(live.timeline.duration)} · {number(usage.totalTokens)} tokens ·{' '}
        <a href={linkTo('runs', runId)}>Inspect run</a>
      </p>
    </article>
  );
}

function Utterance({ live, step, previous }: { live: LiveRun; step: Step; previous?: Step }): JSX.Element | null {
  const { runId, status } = live.run;
  const style = { '--depth': step.depth };
  const speech = (text: string, isOpen = false): JSX.Element => (
    <div class={`speech${step.depth ? ' aside' : ''}${isOpen ? ' open' : ''}`} style={style}>
      <span class="role">{step.agent}</span>
      <p>{visible(text)}</p>
    </div>
  );
  switch (step.kind) {
    case 'input':
      return <p class="bubble">{visible(step.text)}</p>;
    case 'model':
      if (step.end === undefined) return speech(live.drafts[step.thread] ?? '', true);
      return step.reply?.item.content ? speech(step.reply.item.content) : null;
    case 'answer':
      // Unless a tool's result was made the answer, it has been shown as the last reply.
      return previous?.kind === 'model' && !previous.depth ? null : speech(step.text);
    case 'tool':
      if (isWaiting(step) && status === 'paused') return <Approval runId={runId} step={step} />;
      return (
        <a class={`call${step.failure ? ' failing' : ''}`} style={style} href={linkTo('runs', runId, step.position)}>
          <span class="label">
            <span class="dot" />
            <span class="title">{line(step.name)}</span>
            <Marks step={step} />
            <span class="name faint">{line(step.repaired ?? step.written)}</span>
          </span>
          {step.result && <span class="name faint">{line(step.result.output)}</span>}
        </a>
      );
    case 'handoff':
      return <p class="divider">{step.text}</p>;
    default:
      return (
        <p class={step.failure || step.kind === 'failed' ? 'notice bad' : 'notice'}>
          <Marks step={step} /> <b>{step.title}.</b> {visible(step.text)}
        </p>
      );
  }
}

function Composer({
  agent,
  sessionId,
  working,
}: {
  agent: string;
  sessionId: string;
  working?: RunSummary;
}): JSX.Element {
  const [text, setText] = useState('');
  const [files, setFiles] = useState<File[]>([]);
  const { busy, error, act } = useAction();
  useEffect(() => document.querySelector('textarea')?.focus(), []);
  const canSend = !busy && !working && text.trim() !== '';
  const send = (event: Event): void => {
    event.preventDefault();
    if (!canSend) return;
    act(async () => {
      await ask('send', { agent, sessionId, text, files: await uploadsOf(files) });
      setText((now) => (now === text ? '' : now));
      setFiles([]);
    });
  };
  return (
    <form class="composer" onSubmit={send}>
      <Problem error={error} />
      <div class="box">
        <textarea
          aria-label="Message"
          placeholder={`Message ${agent}`}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={(event) => event.key === 'Enter' && !event.shiftKey && !event.isComposing && send(event)}
        />
        <div class="actions">
          <FilePicker files={files} onPick={setFiles} />
          {working ? (
            <button type="button" class="button" onClick={() => act(() => ask('stop', { runId: working.runId }))}>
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
