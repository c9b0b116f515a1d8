import type { JSX } from 'preact';
import type { JsonSchema } from '../../core/types';
import { useSaved } from './client';
import { argumentsOf, type Field, fieldsOf, valueOf, valuesOf } from './fields';
import { Block } from './parts';

export interface Form {
  readonly inputs: JSX.Element;
  readonly isJson: boolean;
  /** What is typed, as the JSON text of an object. It and `toggle` throw if that would lose or change anything. */
  read(): string;
  /** Goes from the fields to JSON, or back. */
  toggle(): void;
}

type Entries = (readonly [name: string, value: string | null])[];

/** A form for an object of this schema. What is typed in it is kept under `key`. */
export function useForm(key: string, schema: JsonSchema): Form {
  const fields = fieldsOf(schema);
  const [typed, setTyped] = useSaved<Entries | string>(`form ${key}`, []);
  if (typeof typed === 'string') {
    const onInput = (event: Event): void => setTyped((event.currentTarget as HTMLTextAreaElement).value);
    const inputs = <textarea class="code" aria-label="JSON" value={typed} onInput={onInput} />;
    return { inputs, isJson: true, read: () => typed, toggle: () => setTyped([...valuesOf(fields, typed)]) };
  }
  const values = new Map(typed);
  const inputs = fields.map((field) => (
    <Input
      key={field.name}
      field={field}
      value={valueOf(field, values)}
      onValue={(value) => setTyped((old) => [...new Map(old as Entries).set(field.name, value)])}
    />
  ));
  const read = (): string => argumentsOf(fields, values);
  return { inputs: <>{inputs}</>, isJson: false, read, toggle: () => setTyped(read()) };
}

interface InputProps {
  readonly field: Field;
  readonly value: string | null;
  onValue(value: string | null): void;
}

function Input({ field, value, onValue }: InputProps): JSX.Element {
  const { name, control, type, required, nullable, description, choices, placeholder, shape } = field;
  const onInput = (event: Event): void => onValue((event.currentTarget as HTMLInputElement).value);
  const shared = { name, value: value ?? '', onInput };
  return (
    <div class="field">
      <label>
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
      </label>
      {control === 'text' && nullable && (
        <label class="check faint">
          <input type="checkbox" checked={value === null} onChange={() => onValue(value === null ? '' : null)} />
          Send null
        </label>
      )}
      {description && <span class="faint">{description}</span>}
      {shape && <Block text={shape} />}
    </div>
  );
}
