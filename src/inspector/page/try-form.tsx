import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { CallView, ToolView } from '../protocol';
import { ask, uploadsOf, useAction } from './client';
import { argumentsOf, type Field, fieldsOf } from './fields';
import { Block, duration, Explanation, FilePicker, Json, Problem, Section } from './parts';

export function TryForm({ group, tool: { name, parameters } }: { group: number; tool: ToolView }): JSX.Element {
  const fields = fieldsOf(parameters);
  const [values, setValues] = useState(new Map<string, string>());
  const [raw, setRaw] = useState<string>();
  const [files, setFiles] = useState<File[]>([]);
  const [last, setLast] = useState<{ json: string; outcome: CallView }>();
  const { busy, error, act } = useAction();
  const call = (json: string, approved?: string): void => {
    setLast(undefined);
    act(async () => {
      const outcome = await ask('call', { group, name, arguments: json, approved, files: await uploadsOf(files) });
      setLast({ json, outcome });
    });
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    call(raw ?? argumentsOf(fields, values));
  };
  return (
    <form class="try" onSubmit={submit}>
      {raw === undefined ? (
        fields.map((field) => (
          <Input
            key={field.name}
            field={field}
            value={values.get(field.name) ?? ''}
            onValue={(value) => setValues((old) => new Map(old).set(field.name, value))}
          />
        ))
      ) : (
        <textarea
          class="code"
          aria-label="Arguments as JSON"
          value={raw}
          onInput={(event) => setRaw(event.currentTarget.value)}
        />
      )}
      <div class="actions">
        <button class="button primary" disabled={busy}>
          Run
        </button>
        <button
          type="button"
          class="button quiet"
          onClick={() => setRaw(raw === undefined ? argumentsOf(fields, values) : undefined)}
        >
          {raw === undefined ? 'Edit as JSON' : 'Back to the form'}
        </button>
        <FilePicker files={files} onPick={setFiles} />
      </div>
      <Problem error={error} />
      {last && (
        <Result
          outcome={last.outcome}
          onApprove={() => call(last.json, last.outcome.awaiting)}
          onReject={() => setLast(undefined)}
        />
      )}
    </form>
  );
}

function Input({ field, value, onValue }: { field: Field; value: string; onValue(value: string): void }): JSX.Element {
  const { name, control, type, required, description, choices, placeholder } = field;
  const shared = { name, value, onInput: (event: Event) => onValue((event.currentTarget as HTMLInputElement).value) };
  return (
    <label class="field">
      <span>
        <code>{name}</code>{' '}
        <span class="faint">
          {type}
          {required ? '' : ', optional'}
        </span>
      </span>
      {control === 'choice' ? (
        <select {...shared}>
          <option value="">{placeholder && `default: ${placeholder}`}</option>
          {choices.map((choice) => (
            <option value={choice}>{choice}</option>
          ))}
        </select>
      ) : control === 'number' ? (
        <input {...shared} inputMode="decimal" placeholder={placeholder} autocomplete="off" />
      ) : (
        <textarea {...shared} class={control === 'json' ? 'code' : ''} placeholder={placeholder} />
      )}
      {description && <span class="faint">{description}</span>}
    </label>
  );
}

function Result({
  outcome,
  onApprove,
  onReject,
}: {
  outcome: CallView;
  onApprove(): void;
  onReject(): void;
}): JSX.Element {
  const { awaiting, failure, output, error, ms } = outcome;
  if (awaiting !== undefined) {
    return (
      <div class="approval">
        <p>This call needs approval, and has not run.</p>
        <Json text={awaiting} />
        <div class="actions">
          <button type="button" class="button primary" onClick={onApprove}>
            Approve
          </button>
          <button type="button" class="button" onClick={onReject}>
            Reject
          </button>
        </div>
      </div>
    );
  }
  return (
    <output>
      <Explanation cause={failure} />
      <Section title={`What a model would read · ${duration(ms)}`}>
        <Json text={output} />
      </Section>
      {error && (
        <Section title="Error, hidden from a model">
          <Block text={error} />
        </Section>
      )}
    </output>
  );
}
