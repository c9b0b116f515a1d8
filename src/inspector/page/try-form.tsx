import type { JSX } from 'preact';
import { DIRECT_BLAME } from '../blame';
import type { ToolView } from '../protocol';
import { Content } from './artifacts';
import { ask, focusMainControl, uploadsOf, useAction, useAsk, useKept } from './client';
import { useForm } from './form';
import { duration, Explanation, FilePicker, Json, line, Problem, Section, TextSection } from './parts';

const POLL_MS = 40;

export function TryForm({ group, tool }: { group: number; tool: ToolView }): JSX.Element {
  const { name, origin, parameters } = tool;
  const key = `${origin} ${name}`;
  const form = useForm(key, parameters);
  const [files, setFiles] = useKept<File[]>(`files ${key}`, []);
  const [last, setLast] = useKept<{ json: string; callId: string } | undefined>(`call ${key}`, undefined);
  const { busy, error, act } = useAction();
  const call = async (json: string, approved?: string): Promise<void> => {
    const { callId } = await ask('startCall', {
      group,
      name,
      arguments: json,
      approved,
      files: await uploadsOf(files),
    });
    setLast({ json, callId });
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    // A call that is at work would be out of reach once another took its place.
    if (!busy && !(event.currentTarget as Element).querySelector('[aria-busy]')) act(() => call(form.read()));
  };
  const decide = (approved?: string): void =>
    approved === undefined ? setLast(undefined) : act(() => call(last!.json, approved));
  return (
    <form class="try" onSubmit={submit}>
      {form.inputs}
      <div class="actions">
        <button class="button primary" data-main>
          Run
        </button>
        <button type="button" class="button quiet" onClick={() => act(form.toggle)}>
          {form.isJson ? 'Back to the form' : 'Edit as JSON'}
        </button>
        <FilePicker files={files} onPick={setFiles} />
      </div>
      <Problem error={error} />
      {last && !busy && <Result key={last.callId} callId={last.callId} onDecide={decide} />}
    </form>
  );
}

function Result({ callId, onDecide }: { callId: string; onDecide(approved?: string): void }): JSX.Element {
  const { value, error: problem } = useAsk(
    'call',
    { callId },
    { again: (now) => (now && !now.outcome ? POLL_MS : undefined) },
  );
  const stopping = useAction();
  const button = (label: string, onClick: () => void, style = 'button'): JSX.Element => (
    <button
      type="button"
      class={style}
      onClick={() => {
        focusMainControl();
        onClick();
      }}
    >
      {label}
    </button>
  );
  if (problem) return <Problem error={problem} />;
  if (!value?.outcome) {
    return (
      <div class="actions" aria-busy>
        <span class="faint working">{line(value?.progress ?? 'The tool is at work')}</span>
        {button('Stop', () => stopping.act(() => ask('stopCall', { callId })))}
        <Problem error={stopping.error} />
      </div>
    );
  }
  const { awaiting, reason, output, error, ms, media } = value.outcome;
  if (awaiting !== undefined) {
    return (
      <div class="approval">
        <p>This call needs approval, and has not run.</p>
        <Json text={awaiting} />
        <div class="actions">
          {button('Approve', () => onDecide(awaiting), 'button primary')}
          {button('Reject', () => onDecide())}
        </div>
      </div>
    );
  }
  return (
    <output>
      <Explanation blame={reason && DIRECT_BLAME[reason]} />
      <Section title={`What a model would read · ${duration(ms)}`}>
        <Json text={output} />
        {media?.map((file) => (
          <Content file={file} />
        ))}
      </Section>
      <TextSection title="Error, hidden from a model" text={error} />
    </output>
  );
}
