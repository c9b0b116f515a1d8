import type { ComponentChildren, JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { FailureCause } from '../../core/events';
import { jsonText } from '../json-text';
import type { RunSummary } from '../protocol';
import { visible } from '../visible';

const SHOWN_CHARS = 20_000;

const CAUSES: Record<FailureCause, string> = {
  model: "The model's choice, arguments or reply were at fault, or its call was refused.",
  tool: 'The tool threw, timed out or was interrupted.',
  result: 'The work was done, but its result could not be sent or saved.',
};

export function Badge({ tone = 'plain', children }: { tone?: string; children: ComponentChildren }): JSX.Element {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Failure({ cause }: { cause?: FailureCause }): JSX.Element | null {
  return cause ? (
    <span class="badge bad failure" title={CAUSES[cause]}>
      {cause}
    </span>
  ) : null;
}

export function Explanation({ cause }: { cause?: FailureCause }): JSX.Element | null {
  return cause ? (
    <p class="notice bad">
      <Failure cause={cause} /> {CAUSES[cause]}
    </p>
  ) : null;
}

export function Status({ run: { status, failure } }: { run: RunSummary }): JSX.Element {
  if (failure === 'aborted' || failure === 'cancelled') return <Badge>stopped</Badge>;
  const tones = { queued: 'plain', running: 'accent', paused: 'warn', done: 'good', failed: 'bad' };
  return <Badge tone={tones[status]}>{status}</Badge>;
}

export function Problem({ error }: { error?: string }): JSX.Element | null {
  return error ? (
    <p class="notice bad" role="alert">
      {visible(error)}
    </p>
  ) : null;
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): JSX.Element {
  return (
    <div class="empty">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function Section({ title, children }: { title: string; children: ComponentChildren }): JSX.Element {
  return (
    <section class="section">
      <h3>{title}</h3>
      {children}
    </section>
  );
}

/** Text exactly as it is. Past a size that would slow the page, the rest is behind a button. */
export function Block({ text, prose }: { text: string; prose?: boolean }): JSX.Element {
  const [isWhole, setWhole] = useState(false);
  const isCut = !isWhole && text.length > SHOWN_CHARS;
  return (
    <pre class={prose ? 'block prose' : 'block'}>
      {text ? visible(isCut ? text.slice(0, SHOWN_CHARS) : text) : <span class="faint">(empty)</span>}
      {isCut && (
        <button class="link" onClick={() => setWhole(true)}>
          Show all {number(text.length)} characters
        </button>
      )}
    </pre>
  );
}

/** JSON text laid out for reading, unless that would change more than its white space. */
export function Json({ text }: { text: string }): JSX.Element {
  try {
    const value: unknown = JSON.parse(text);
    if (JSON.stringify(value) === text) return <Block text={jsonText(value, { width: 52 })} />;
  } catch {
    // It is plain text, or JSON that a model got wrong.
  }
  return <Block text={text} />;
}

export function FilePicker({ files, onPick }: { files: readonly File[]; onPick(files: File[]): void }): JSX.Element {
  return (
    <span class="picker">
      <label class="button quiet">
        Attach
        <input
          type="file"
          multiple
          onChange={({ currentTarget }) => {
            onPick([...currentTarget.files!]);
            currentTarget.value = '';
          }}
        />
      </label>
      {files.map((file) => (
        <button
          type="button"
          class="badge plain"
          title="Remove"
          onClick={() => onPick(files.filter((one) => one !== file))}
        >
          {file.name} ×
        </button>
      ))}
    </span>
  );
}

const numbers = new Intl.NumberFormat('en');

export function number(count: number): string {
  return numbers.format(count);
}

export function duration(ms: number): string {
  return ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
}

/** The start of a text, for a row that has room for one line. */
export function line(text: string): string {
  return visible(text.slice(0, 160));
}
