import type { ComponentChildren, JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Blame } from '../blame';
import { jsonText } from '../json-text';
import type { RunSummary } from '../protocol';
import { visible } from '../visible';

const SHOWN_CHARS = 20_000;
/** Up to 4,000 characters, ending at a line break if there is one. */
const PIECE = /[^]{1,4000}(?:\n|$)|[^]{1,4000}/gu;
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;

export function Badge({ tone = 'plain', children }: { tone?: string; children: ComponentChildren }): JSX.Element {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function BlameBadge({ blame }: { blame?: Blame }): JSX.Element | null {
  return blame ? (
    <span class={blame.isFailure ? 'badge bad failure' : 'badge plain'} title={blame.text}>
      {blame.label}
    </span>
  ) : null;
}

export function Explanation({ blame }: { blame?: Blame }): JSX.Element | null {
  return blame ? (
    <p class={blame.isFailure ? 'notice bad' : 'notice'}>
      <BlameBadge blame={blame} /> {blame.text}
    </p>
  ) : null;
}

export function Status({ status }: Pick<RunSummary, 'status'>): JSX.Element {
  const tones = {
    queued: 'plain',
    running: 'accent',
    waiting: 'warn',
    interrupted: 'warn',
    done: 'good',
    failed: 'bad',
    stopped: 'plain',
  };
  return <Badge tone={tones[status]}>{status}</Badge>;
}

/** Facts in a row, each laid out in its own direction. */
export function Facts({ children }: { children: readonly (string | false | undefined)[] }): JSX.Element {
  const facts = children.filter((fact) => typeof fact === 'string' && fact) as string[];
  return <p class="faint">{facts.map((fact, index) => [index > 0 && ' · ', <bdi>{line(fact)}</bdi>])}</p>;
}

/** A row of named figures. Those that are `undefined` are left out. */
export function Figures({ of: figures }: { of: Record<string, ComponentChildren> }): JSX.Element {
  const known = Object.entries(figures).filter(([, figure]) => figure !== undefined);
  return (
    <dl class="figures">
      {known.map(([name, figure]) => (
        <div>
          <dt>{name}</dt>
          <dd>{figure}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Wraps each right-to-left string of a JSON text in `<bdi>`, so that it does not reorder the code around it. */
export function isolated(code: string): ComponentChildren {
  if (!RIGHT_TO_LEFT.test(code)) return code;
  return code
    .split(/("(?:[^"\\\n]|\\.)*")/)
    .map((piece, index) => (index % 2 && RIGHT_TO_LEFT.test(piece) ? <bdi>{piece}</bdi> : piece));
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
  const content = useMemo(() => {
    const shown = visible(isCut ? text.slice(0, SHOWN_CHARS) : text);
    const layOut = prose ? String : isolated;
    if (isCut || text.length <= SHOWN_CHARS) return layOut(shown);
    return shown.match(PIECE)!.map((piece) => <span class="piece">{layOut(piece)}</span>);
  }, [text, prose, isCut]);
  return (
    <pre class={prose ? 'block prose' : 'block'}>
      {text ? content : <span class="faint">(empty)</span>}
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

interface TextSectionProps {
  readonly title: string;
  readonly text: string | false | undefined;
  /** By default the text is shown as code, exactly as it is. */
  readonly as?: 'json' | 'prose';
}

/** A section that holds one text. Without a text, nothing is shown. */
export function TextSection({ title, text, as }: TextSectionProps): JSX.Element | null {
  if (typeof text !== 'string') return null;
  return (
    <Section title={title}>
      {as === 'json' ? <Json text={text} /> : <Block text={text} prose={as === 'prose'} />}
    </Section>
  );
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

const times = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: 'numeric',
  minute: '2-digit',
});

export function Time({ at }: { at: number }): JSX.Element {
  return <time>{times.format(at)}</time>;
}

export function duration(ms: number): string {
  return ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
}

/** The start of a text, for a row that has room for one line. */
export function line(text: string): string {
  return visible(text.slice(0, 160));
}
