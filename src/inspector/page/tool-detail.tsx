import type { JSX } from 'preact';
import type { FailureReason } from '../../core/events';
import { Artifacts, MediaList } from './artifacts';
import { linkTo, type LiveRun } from './client';
import { Badge, Block, Json, line, Section, TextSection, Time } from './parts';
import { SetAside } from './set-aside';
import { isWaiting, type ToolStep } from './timeline';
import { Details, Waiting } from './waiting';

const WITH_HIDDEN_ERROR: readonly (FailureReason | undefined)[] = ['exception', 'unsendable', 'unsaved'];

export function ToolDetail({ live, step }: { live: LiveRun; step: ToolStep }): JSX.Element {
  const { written, repaired, approval, decision, question, answer, result, callId } = step;
  const code = step.name === 'runScript' ? codeIn(step.arguments) : undefined;
  const { runId, status } = live.run;
  const error = live.errors[callId];
  return (
    <>
      {isWaiting(step) && status === 'waiting' && <Waiting runId={runId} step={step} />}
      {step.setAside && (
        <Section title="Since it was set aside">
          <SetAside step={step} />
        </Section>
      )}
      {decision && (
        <p>
          <Badge tone={decision.approved ? 'good' : 'warn'}>{decision.approved ? 'approved' : 'rejected'}</Badge>{' '}
          {decision.by && <bdi>by {line(decision.by)}</bdi>} <bdi>{line(decision.reason ?? '')}</bdi>
        </p>
      )}
      {code === undefined ? (
        <TextSection
          title={repaired || decision?.edited ? 'Arguments as written' : 'Arguments'}
          as="json"
          text={written}
        />
      ) : (
        <TextSection title="Script" text={code} />
      )}
      {approval?.details !== undefined && !isWaiting(step) && (
        <Section title="Shown for approval">
          <Details details={approval.details} />
        </Section>
      )}
      <TextSection title="Arguments as edited" as="json" text={decision?.edited?.written} />
      {question && !isWaiting(step) && (
        <Section title="Question">
          <Details details={question.details} />
          {answer && <Json text={JSON.stringify(answer.value)} />}
        </Section>
      )}
      <TextSection title="Arguments after repair" as="json" text={repaired} />
      <TextSection title="Error, hidden from the model" text={error} />
      {!error && WITH_HIDDEN_ERROR.includes(result?.reason) && (
        <Section title="Error, hidden from the model">
          <p class="faint">
            It is never stored. It went to onError in the process that made the call, which by default prints it with
            the reference below.
          </p>
        </Section>
      )}
      <TextSection title="Progress" as="json" text={!result && live.progress[callId]} />
      {result && (
        <Section title="What the model read">
          <Json text={result.output} />
          <MediaList runId={runId} media={result.media} />
        </Section>
      )}
      {result?.scheduled?.map((turn) => (
        <Section title="Scheduled">
          <a href={linkTo('runs', turn.runId)}>
            <Time at={turn.at} />
          </a>
          <Block prose text={turn.message} />
        </Section>
      ))}
      {result?.stateKeys && (
        <Section title="State changes">
          {result.stateKeys.map((key) => {
            const value = result.stateValues?.[key];
            return (
              <div class="item">
                <code>{line(key)}</code>
                {value ? (
                  <Json text={value} />
                ) : (
                  <p class="faint">{value === null ? 'Deleted.' : 'Changed. The value was not logged.'}</p>
                )}
              </div>
            );
          })}
        </Section>
      )}
      <Artifacts
        runId={runId}
        names={[question?.artifacts, result?.artifacts, result?.overflow].flatMap((names) => names ?? [])}
      />
    </>
  );
}

function codeIn(json: string): string | undefined {
  try {
    return (JSON.parse(json) as { code?: string }).code?.toString();
  } catch {
    return undefined;
  }
}
