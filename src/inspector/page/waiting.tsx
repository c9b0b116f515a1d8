import type { JSX } from 'preact';
import type { OpenQuestion } from '../../core/events';
import { jsonText } from '../json-text';
import { visible } from '../visible';
import { ask, type LiveRun, focusMainControl, useAction, useSaved } from './client';
import { parse } from './fields';
import { useForm } from './form';
import { Json, Problem } from './parts';
import type { ToolStep } from './timeline';

/** What a paused run needs from a person for this call. */
export function Waiting({ runId, step }: { runId: string; step: ToolStep }): JSX.Element {
  return step.question ? <Question runId={runId} question={step.question} /> : <Approval runId={runId} step={step} />;
}

/** Says why an unfinished run cannot be followed, and offers to resume it if its process has died. */
export function Interruption({ live: { run, problem } }: { live: LiveRun }): JSX.Element {
  const { busy, error, send } = useDecision();
  if (run.status !== 'interrupted') return <Problem error={run.status === 'running' ? problem : undefined} />;
  const { runId } = run;
  return (
    <div class="approval">
      <p>The process that ran this has stopped. Resume the run, or send a new message to end it.</p>
      <div class="actions">
        <button class="button primary" aria-disabled={busy} onClick={() => send(() => ask('resume', { runId }))}>
          Resume
        </button>
      </div>
      <Problem error={error} />
    </div>
  );
}

/** Sends a decision once. After an error the focus stays, and after success it moves, since the card will disappear. */
function useDecision(): { busy: boolean; error?: string; send(work: () => Promise<unknown>): void } {
  const { busy, error, act } = useAction();
  return { busy, error, send: (work) => void (busy || act(() => work().then(focusMainControl))) };
}

function Approval({ runId, step: { callId, name, approval } }: { runId: string; step: ToolStep }): JSX.Element {
  const { busy, error, send } = useDecision();
  const [reason, setReason] = useSaved(`reason ${callId}`, '');
  const [edited, setEdited] = useSaved<string | undefined>(`edit ${callId}`, undefined);
  const approve = (): void =>
    send(() =>
      ask('decide', { runId, callId, approved: true, arguments: edited === undefined ? undefined : parse(edited) }),
    );
  const reject = (): void => send(() => ask('decide', { runId, callId, approved: false, reason }));
  return (
    <div class="approval">
      <p>
        <code>{name}</code> needs approval for these arguments{' '}
        <button
          class="link"
          onClick={() => setEdited(edited === undefined ? jsonText(approval!.arguments, { width: 0 }) : undefined)}
        >
          {edited === undefined ? 'Edit' : 'Discard the edit'}
        </button>
      </p>
      {edited === undefined ? (
        <Json text={JSON.stringify(approval!.arguments)} />
      ) : (
        <textarea
          class="code"
          aria-label="Arguments"
          value={edited}
          onInput={(event) => setEdited(event.currentTarget.value)}
        />
      )}
      <Details details={approval!.details} />
      <div class="actions">
        <button class="button primary" aria-disabled={busy} onClick={approve}>
          Approve
        </button>
        <button class="button" aria-disabled={busy} onClick={reject}>
          Reject
        </button>
        <input
          aria-label="Reason for a rejection"
          placeholder="Reason, which the model reads"
          value={reason}
          onInput={(event) => setReason(event.currentTarget.value)}
        />
      </div>
      <Problem error={error} />
    </div>
  );
}

function Question({ runId, question }: { runId: string; question: OpenQuestion }): JSX.Element {
  const { callId, toolName, details, schema = {} } = question;
  const { busy, error, send } = useDecision();
  // An answer that is no object is the one field of a form.
  const isObject = 'properties' in schema;
  const form = useForm(callId, isObject ? schema : { properties: { answer: schema }, required: ['answer'] });
  const submit = (event: Event): void => {
    event.preventDefault();
    send(() => {
      const given = parse(form.read()) as { answer?: unknown };
      return ask('answer', { runId, callId, value: isObject ? given : given.answer });
    });
  };
  const dismiss = (): void => send(() => ask('decide', { runId, callId, approved: false }));
  return (
    <form class="approval" onSubmit={submit}>
      <p>
        <code>{toolName}</code> asks a question
      </p>
      <Details details={details} />
      {form.inputs}
      <div class="actions">
        <button class="button primary" aria-disabled={busy}>
          Answer
        </button>
        <button type="button" class="button" aria-disabled={busy} onClick={dismiss}>
          Dismiss
        </button>
      </div>
      <Problem error={error} />
    </form>
  );
}

/** The details of a question or an approval. By convention, a `text` field is meant for a person to read. */
export function Details({ details }: { details: unknown }): JSX.Element | null {
  if (details === undefined) return null;
  const { text, ...rest } = (typeof details === 'string' ? { text: details } : Object(details)) as { text?: unknown };
  if (typeof text !== 'string') return <Json text={JSON.stringify(details)} />;
  return (
    <>
      <p class="description">{visible(text)}</p>
      {Object.keys(rest).length > 0 && <Json text={JSON.stringify(rest)} />}
    </>
  );
}
