import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import { dollars } from '../dollars';
import type { RunSummary } from '../protocol';
import { visible } from '../visible';
import { MediaList } from './artifacts';
import { linkTo, type LiveRun, useRun } from './client';
import { BlameBadge, duration, isolated, line, number } from './parts';
import { SetAside } from './set-aside';
import { Marks } from './steps';
import { isWaiting, type Step } from './timeline';
import { Interruption, Waiting } from './waiting';

/** One run of a conversation. `onAgent` is told who has the conversation. */
export function Exchange({ run, onAgent }: { run: RunSummary; onAgent?(name?: string): void }): JSX.Element | null {
  const { value: live } = useRun(run.runId, run.status);
  useEffect(() => onAgent?.(live?.timeline.agent), [live?.timeline.agent]);
  if (!live) return null;
  const { rows, timeline } = live;
  const facts = [duration(timeline.duration), `${number(timeline.usage.totalTokens)} tokens`, dollars(timeline.cost)];
  return (
    <article class="exchange">
      {rows.map((step, index) => (
        <Utterance key={step.position} live={live} step={step} previous={rows[index - 1]} />
      ))}
      <Interruption live={live} />
      <p class="faint footnote">
        {facts.filter(Boolean).join(' · ')} · <a href={linkTo('runs', run.runId)}>Inspect run</a>
      </p>
    </article>
  );
}

function Utterance({ live, step, previous }: { live: LiveRun; step: Step; previous?: Step }): JSX.Element | null {
  const { runId, status } = live.run;
  const style = { '--depth': step.depth };
  const speech = (text: string, reasoning?: string, isOpen = false): JSX.Element => (
    <div class={`speech${step.depth ? ' aside' : ''}${isOpen ? ' open' : ''}`} style={style}>
      <span class="role">{step.agent}</span>
      {reasoning && (
        <details class="reasoning" open={isOpen}>
          <summary>Reasoning</summary>
          {visible(reasoning)}
        </details>
      )}
      <p>{visible(text)}</p>
    </div>
  );
  switch (step.kind) {
    case 'input':
      return <p class="bubble">{visible(step.text)}</p>;
    case 'model': {
      const draft = live.drafts[step.thread];
      if (step.end === undefined) return speech(draft?.text ?? '', draft?.reasoning, true);
      const { item, reasoning } = step.reply ?? {};
      return item?.content || reasoning ? speech(item!.content, reasoning) : null;
    }
    case 'answer':
      // Unless a tool's result was made the answer, it has been shown as the last reply.
      return previous?.kind === 'model' && !previous.depth ? null : speech(step.text);
    case 'tool': {
      if (isWaiting(step) && status === 'waiting') return <Waiting runId={runId} step={step} />;
      const outcome = step.result?.output ?? live.progress[step.callId];
      const link = linkTo('runs', runId, step.position);
      return (
        <>
          <a class={`call${step.blame?.isFailure ? ' failing' : ''}`} style={style} href={link}>
            <span class="label">
              <span class="dot" />
              <span class="title">{line(step.name)}</span>
              <Marks step={step} />
              <span class="name faint code">{isolated(line(step.arguments))}</span>
            </span>
            {outcome !== undefined && <span class="name faint code">{isolated(line(outcome))}</span>}
          </a>
          <MediaList runId={runId} media={step.result?.media} />
          {step.setAside && <SetAside step={step} />}
        </>
      );
    }
    case 'handoff':
      return <p class="divider">{step.text}</p>;
    default:
      return (
        <p class={step.blame?.isFailure ? 'notice bad' : 'notice'}>
          <BlameBadge blame={step.blame} /> <b>{step.title}.</b> {visible(step.text) || step.blame?.text}
        </p>
      );
  }
}
