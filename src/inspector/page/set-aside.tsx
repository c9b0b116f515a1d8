import type { JSX } from 'preact';
import type { RunSummary } from '../protocol';
import { ask, isOpen, linkTo, focusMainControl, useAction, useRun } from './client';
import { BlameBadge, line, Problem, Status, Time } from './parts';
import { isWaiting, type ToolStep } from './timeline';
import { Waiting } from './waiting';

/** What has become of a call since it was set aside, with any decision that it still needs. */
export function SetAside({ step }: { step: ToolStep }): JSX.Element {
  const { runId } = step.setAside!.outstanding;
  const { value: live, error } = useRun(runId);
  if (!live) return <Problem error={error} />;
  const { run, rows, progress } = live;
  const call = rows.find((one): one is ToolStep => one.kind === 'tool');
  return (
    <>
      {run.status === 'waiting' &&
        rows.filter(isWaiting).map((one) => <Waiting key={one.callId} runId={runId} step={one} />)}
      <div class="actions set-aside">
        {call?.blame ? <BlameBadge blame={call.blame} /> : <Status status={run.status} />}
        <span class="name faint code">{line(call?.result?.output ?? progress[step.callId] ?? '')}</span>
        <a href={linkTo('runs', runId)}>Inspect call</a>
        {isOpen(run) && <StopButton runId={runId} label="Withdraw" class="link" />}
      </div>
    </>
  );
}

/** A turn that has not begun. */
export function Queued({ run: { runId, title, at } }: { run: RunSummary }): JSX.Element {
  return (
    <div class="actions notice">
      <b>{at === undefined ? 'Queued' : ['Scheduled for ', <Time at={at} />]}</b>
      <span class="name">{line(title)}</span>
      <StopButton runId={runId} label="Withdraw" class="link" />
    </div>
  );
}

/** Stops a run, or withdraws one that is queued or set aside. */
export function StopButton({
  runId,
  label,
  class: name,
}: {
  runId: string;
  label: string;
  class: string;
}): JSX.Element {
  const { error, act } = useAction();
  const stop = (): void => {
    focusMainControl();
    act(() => ask('stop', { runId }));
  };
  return (
    <>
      <button class={name} onClick={stop}>
        {label}
      </button>
      <Problem error={error} />
    </>
  );
}
