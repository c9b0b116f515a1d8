import type { JSX } from 'preact';
import { useLayoutEffect, useMemo } from 'preact/hooks';
import { dollars } from '../dollars';
import type { AppView, RunSummary } from '../protocol';
import { isOpen, linkTo, useAsk, useRun } from './client';
import { userFlag } from './conversations';
import { duration, Empty, Facts, Figures, line, number, Problem, Status, Time } from './parts';
import { RunList, useListing } from './run-list';
import { StopButton } from './set-aside';
import { StepDetail } from './step-detail';
import { Steps, type StepsProps } from './steps';
import { shownTenant } from './tenants';
import { isWaiting } from './timeline';
import { Interruption } from './waiting';

export function RunsView({ app, route: [chosen, position] }: { app: AppView; route: readonly string[] }): JSX.Element {
  const listing = useListing();
  const runs = listing.value?.items;
  const runId = chosen || runs?.[0]?.runId;
  // The address names the open run, so that a newer one cannot take its place.
  useLayoutEffect(() => {
    if (runId && !chosen) location.replace(linkTo('runs', runId));
  }, [runId, chosen]);
  const status = runs?.find((run) => run.runId === runId)?.status;
  const view = useMemo(
    () => runId && <RunPanes key={runId} app={app} runId={runId} status={status} position={position} />,
    [runId, status, position],
  );
  return (
    <div class="panes runs">
      <RunList app={app} listing={listing} runId={runId} />
      {view ||
        (runs && (
          <Empty title="No run to show">
            Send a message in Chat. Runs that your app has stored show up here too, each under its tenant.
          </Empty>
        ))}
    </div>
  );
}

interface PanesProps {
  readonly app: AppView;
  readonly runId: string;
  readonly status?: string;
  readonly position?: string;
}

function RunPanes({ app, runId, status, position }: PanesProps): JSX.Element {
  const { value: live, error } = useRun(runId, status);
  const { value: breaks = [] } = useAsk('cacheBreaks', { runId }, { key: live?.timeline.usage.requests });
  const waiting = live?.rows.find(isWaiting)?.position;
  // Likewise for a waiting call: if somebody else decides it, the next one must not appear under the same buttons.
  useLayoutEffect(() => {
    if (waiting !== undefined && position === undefined) location.replace(linkTo('runs', runId, waiting));
  }, [waiting, position]);
  if (!live)
    return (
      <div class="pane detail">
        <Problem error={error} />
      </div>
    );
  const { rows } = live;
  // Unless a step is chosen, the one that most needs a look.
  const selected =
    rows.find((step) => String(step.position) === position) ??
    rows.find(isWaiting) ??
    rows.findLast((step) => step.kind === 'failed') ??
    rows.find((step) => step.blame?.isFailure) ??
    rows.at(-1);
  const shown = { live, selected, breaks };
  const cacheBreak = breaks.find((one) => one.position === selected?.position);
  return (
    <>
      <div class="pane">
        <Summary app={app} {...shown} />
        <Steps {...shown} />
      </div>
      <aside class="pane detail" aria-label="Step" key={selected?.position}>
        {selected && <StepDetail live={live} step={selected} cacheBreak={cacheBreak} />}
      </aside>
    </>
  );
}

function Summary({ app, live, selected, breaks }: StepsProps & { app: AppView }): JSX.Element {
  const { run, timeline, rows } = live;
  /** The number of these steps, as a link to the next one after the selected step. */
  const countLink = (places: readonly { position: number }[], tone: string): JSX.Element | undefined => {
    const next = places[(places.findIndex(({ position }) => position === selected?.position) + 1) % places.length];
    return (
      next && (
        <a class={tone} data-repeatable title="Go to the next" href={linkTo('runs', run.runId, next.position)}>
          {number(places.length)}
        </a>
      )
    );
  };
  const { requests, inputTokens, outputTokens } = timeline.usage;
  const failures = rows.filter((step) => step.blame?.isFailure);
  const figures = {
    Time: duration(timeline.duration),
    Requests: number(requests),
    Calls: number(rows.filter(({ kind }) => kind === 'tool').length),
    'Tokens in': number(inputTokens),
    'Tokens out': number(outputTokens),
    Cost: dollars(timeline.cost),
    Failures: countLink(failures, 'bad') ?? 0,
    'Cache lost': countLink(breaks, 'warn'),
  };
  return (
    <header class="heading summary">
      <h2>
        <span class="name">{line(run.title) || run.runId}</span> <Status status={run.status} />
      </h2>
      <div class="actions">
        <Facts>{[run.agent, run.sessionId && `session ${run.sessionId}`, run.userId && `user ${run.userId}`]}</Facts>
        {run.at !== undefined && (
          <span class="faint">
            Scheduled for <Time at={run.at} />
          </span>
        )}
        {run.parentRunId && <a href={linkTo('runs', run.parentRunId)}>The run that made this call</a>}
        <Actions run={run} app={app} />
      </div>
      <Figures of={figures} />
      <Interruption live={live} />
    </header>
  );
}

function Actions({ run, app }: { run: RunSummary; app: AppView }): JSX.Element {
  const tenant = shownTenant(app);
  const { runId, sessionId } = run;
  if (tenant !== app.tenantId || (sessionId !== undefined && run.userId !== app.userId))
    return (
      <span class="faint">
        To continue it, start with <code>{(tenant ? `--tenant ${line(tenant)} ` : '') + userFlag(run)}</code>
      </span>
    );
  return (
    <>
      {sessionId !== undefined && <a href={linkTo('chat', sessionId)}>Continue in Chat</a>}
      {isOpen(run) && <StopButton runId={runId} label="Stop" class="button" />}
    </>
  );
}
