import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import type { PlacedBreak } from '../protocol';
import { linkTo, type LiveRun } from './client';
import { Links } from './lists';
import { Badge, BlameBadge, duration, isolated, line, number } from './parts';
import { isWaiting, type Step, type ToolStep } from './timeline';

export interface StepsProps {
  readonly live: LiveRun;
  readonly selected?: Step;
  readonly breaks: readonly PlacedBreak[];
}

export function titleOf(step: Step): string {
  return step.kind === 'model' ? step.agent : step.kind === 'tool' ? line(step.name) : step.title;
}

export function Steps({ live, selected, breaks }: StepsProps): JSX.Element {
  useEffect(
    () => void document.querySelector('.step[aria-current=true]')?.scrollIntoView({ block: 'nearest' }),
    [selected],
  );
  return (
    <Links class="steps">
      {live.rows.map((step) => (
        <Row key={step.position} step={step} live={live} selected={selected} breaks={breaks} />
      ))}
    </Links>
  );
}

function Row({ step, live, selected, breaks }: StepsProps & { step: Step }): JSX.Element {
  const isCurrent = step === selected;
  const { kind, start, end, blame, depth } = step;
  const whole = live.timeline.duration || 1;
  const isTimed = kind === 'model' || kind === 'tool';
  const isOpen = end === undefined && live.run.status === 'running';
  const bar = { '--from': start / whole, '--size': ((end ?? whole) - start) / whole };
  return (
    <a
      href={linkTo('runs', live.run.runId, step.position)}
      aria-current={isCurrent}
      data-main={isCurrent || undefined}
      class={`step ${kind}${blame?.isFailure ? ' failing' : ''}`}
    >
      <span class="label" style={{ '--depth': depth }}>
        <span class="dot" />
        <span class="title">{titleOf(step)}</span>
        <Marks step={step} />
        {breaks.some(({ position }) => position === step.position) && <Badge tone="warn">cache lost</Badge>}
        <span class={kind === 'tool' ? 'name faint code' : 'name faint'}>{isolated(line(gistOf(step, live)))}</span>
      </span>
      <span class="figure tokens">
        {kind === 'model' && step.reply && `${number(step.reply.usage.totalTokens)} tok`}
      </span>
      <span class="figure">{isTimed && end !== undefined && duration(end - start)}</span>
      <span class="track">{isTimed && <span class={isOpen ? 'bar open' : 'bar'} style={bar} />}</span>
    </a>
  );
}

/** A step's badges. Those for its outcome are always shown, and the others only if there is room. */
export function Marks({ step }: { step: Step }): JSX.Element {
  const { repaired, decision, answer, setAside, result }: Partial<ToolStep> = step.kind === 'tool' ? step : {};
  return (
    <>
      <BlameBadge blame={step.blame} />
      {isWaiting(step) && <Badge tone="warn">waiting</Badge>}
      {setAside && <Badge tone="accent">{setAside.isBackground ? 'background' : 'set aside'}</Badge>}
      <span class="marks">
        {result?.scheduled && <Badge>scheduled</Badge>}
        {decision?.approved && <Badge>{decision.edited ? 'edited' : 'approved'}</Badge>}
        {answer && <Badge>answered</Badge>}
        {result?.media && <Badge>media</Badge>}
        {repaired && <Badge tone="warn">repaired</Badge>}
        {result?.stateKeys && <Badge>state</Badge>}
        {(result?.artifacts || result?.overflow) && <Badge>artifact</Badge>}
      </span>
    </>
  );
}

function gistOf(step: Step, { drafts, progress }: LiveRun): string {
  if (step.kind === 'tool') return (!step.result && progress[step.callId]) || step.arguments;
  if (step.kind !== 'model') return step.text;
  const draft = drafts[step.thread];
  if (!step.reply) return step.end === undefined ? draft?.text || draft?.calls || draft?.reasoning || '…' : '';
  const { content, calls = [] } = step.reply.item;
  return content || (calls.length ? `calls ${calls.map(({ name }) => name).join(', ')}` : '');
}
