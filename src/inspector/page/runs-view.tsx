import type { JSX } from 'preact';
import { useEffect, useMemo, useRef } from 'preact/hooks';
import type { RunSummary } from '../protocol';
import { ask, linkTo, type LiveRun, useLoad, useRun } from './client';
import { Badge, duration, Empty, Failure, line, number, Problem, Status } from './parts';
import { StepDetail, titleOf } from './step-detail';
import { isWaiting, type Step } from './timeline';

const LIST_PAUSE_MS = 400;
const times = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: 'numeric',
  minute: '2-digit',
});

export function RunsView({ route: [chosen, position] }: { route: readonly string[] }): JSX.Element {
  const { value: runs, error } = useLoad(
    () => ask('runs', {}),
    [],
    () => LIST_PAUSE_MS,
  );
  const runId = chosen ?? runs?.[0]?.runId;
  const status = runs?.find((run) => run.runId === runId)?.status;
  const view = useMemo(
    () => runId !== undefined && <RunPanes key={runId} runId={runId} status={status} position={position} />,
    [runId, status, position],
  );
  if (runs && !view)
    return <Empty title="No runs yet">Send a message in Chat. Runs that your app has stored show up here too.</Empty>;
  return (
    <div class="panes runs">
      <nav class="list" aria-label="Runs">
        <Problem error={error} />
        {runs?.map((run) => (
          <RunLink key={run.runId} run={run} isCurrent={run.runId === runId} />
        ))}
      </nav>
      {view}
    </div>
  );
}

function RunLink({ run, isCurrent }: { run: RunSummary; isCurrent: boolean }): JSX.Element {
  return (
    <a href={linkTo('runs', run.runId)} aria-current={isCurrent} class="entry run">
      <span class="name">{line(run.title) || run.runId}</span>
      <span class="meta">
        <Status run={run} /> <span class="name">{run.agent}</span> <time>{times.format(run.createdAt)}</time>
      </span>
    </a>
  );
}

function RunPanes({ runId, status, position }: { runId: string; status?: string; position?: string }): JSX.Element {
  const { value: live, error } = useRun(runId, status);
  if (!live)
    return (
      <div class="pane">
        <Problem error={error} />
      </div>
    );
  const { rows } = live.timeline;
  // Unless a step is chosen, the one that most needs a look.
  const selected =
    rows.find((step) => String(step.position) === position) ??
    rows.find(isWaiting) ??
    rows.findLast((step) => step.kind === 'failed') ??
    rows.find((step) => step.failure) ??
    rows.at(-1);
  return (
    <>
      <div class="pane">
        <Summary live={live} rows={rows} selected={selected} />
        <Steps live={live} rows={rows} selected={selected} />
      </div>
      <aside class="pane detail" aria-label="Step" key={selected?.position}>
        {selected && <StepDetail live={live} step={selected} />}
      </aside>
    </>
  );
}

interface RowsProps {
  readonly live: LiveRun;
  readonly rows: readonly Step[];
  readonly selected?: Step;
}

function Summary({ live: { run, timeline }, rows, selected }: RowsProps): JSX.Element {
  const failures = rows.filter((step) => step.failure);
  const next = failures[(failures.indexOf(selected!) + 1) % failures.length];
  const where = [run.agent, run.sessionId && `session ${run.sessionId}`, run.userId && `user ${run.userId}`];
  const figures = {
    Time: duration(timeline.duration),
    Requests: number(timeline.usage.requests),
    Calls: number(rows.filter(({ kind }) => kind === 'tool').length),
    'Tokens in': number(timeline.usage.inputTokens),
    'Tokens out': number(timeline.usage.outputTokens),
  };
  return (
    <header class="heading summary">
      <h2>
        <span class="name">{line(run.title) || run.runId}</span> <Status run={run} />
      </h2>
      <p class="faint">{line(where.filter(Boolean).join(' · '))}</p>
      <dl class="figures">
        {Object.entries(figures).map(([name, figure]) => (
          <div>
            <dt>{name}</dt>
            <dd>{figure}</dd>
          </div>
        ))}
        <div>
          <dt>Failures</dt>
          <dd>
            {next ? (
              <a class="bad" title="Go to the next failure" href={linkTo('runs', run.runId, next.position)}>
                {number(failures.length)}
              </a>
            ) : (
              0
            )}
          </dd>
        </div>
      </dl>
    </header>
  );
}

function Steps({ live, rows, selected }: RowsProps): JSX.Element {
  const list = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const row = list.current?.querySelector<HTMLElement>('[aria-current=true]');
    row?.scrollIntoView({ block: 'nearest' });
    if (list.current?.contains(document.activeElement)) row?.focus();
  }, [selected]);
  const onKeyDown = (event: KeyboardEvent): void => {
    const step = rows[rows.indexOf(selected!) + ({ ArrowUp: -1, ArrowDown: 1 }[event.key] ?? NaN)];
    if (!step) return;
    event.preventDefault();
    location.replace(linkTo('runs', live.run.runId, step.position));
  };
  return (
    <div class="steps" ref={list} onKeyDown={onKeyDown}>
      {rows.map((step) => (
        <Row key={step.position} live={live} step={step} isCurrent={step === selected} />
      ))}
    </div>
  );
}

function Row({ live, step, isCurrent }: { live: LiveRun; step: Step; isCurrent: boolean }): JSX.Element {
  const { kind, start, end, failure, depth } = step;
  const whole = live.timeline.duration || 1;
  const isTimed = kind === 'model' || kind === 'tool';
  const isOpen = end === undefined && live.run.status === 'running';
  const bar = { '--from': start / whole, '--size': ((end ?? whole) - start) / whole };
  return (
    <a
      href={linkTo('runs', live.run.runId, step.position)}
      aria-current={isCurrent}
      class={`step ${kind}${failure ? ' failing' : ''}`}
    >
      <span class="label" style={{ '--depth': depth }}>
        <span class="dot" />
        <span class="title">{titleOf(step)}</span>
        <Marks step={step} />
        <span class="name faint">{gistOf(step, live)}</span>
      </span>
      <span class="figure tokens">
        {kind === 'model' && step.reply && `${number(step.reply.usage.totalTokens)} tok`}
      </span>
      <span class="figure">{isTimed && end !== undefined && duration(end - start)}</span>
      <span class="track">{isTimed && <span class={isOpen ? 'bar open' : 'bar'} style={bar} />}</span>
    </a>
  );
}

export function Marks({ step }: { step: Step }): JSX.Element {
  const { repaired, decision, result } = step.kind === 'tool' ? step : ({} as Partial<Extract<Step, { kind: 'tool' }>>);
  return (
    <>
      <Failure cause={step.failure} />
      {isWaiting(step) && <Badge tone="warn">waiting</Badge>}
      {decision && <Badge>{decision.approved ? 'approved' : 'rejected'}</Badge>}
      {repaired && <Badge tone="warn">repaired</Badge>}
      {result?.stateKeys && <Badge>state</Badge>}
      {(result?.artifacts || result?.overflow) && <Badge>artifact</Badge>}
    </>
  );
}

function gistOf(step: Step, { drafts }: LiveRun): string {
  if (step.kind === 'tool') return line(step.written);
  if (step.kind !== 'model') return line(step.text);
  if (!step.reply) return step.end === undefined ? line(drafts[step.thread] ?? '…') : '';
  const { content, calls = [] } = step.reply.item;
  return line(content || `calls ${calls.map(({ name }) => name).join(', ')}`);
}
