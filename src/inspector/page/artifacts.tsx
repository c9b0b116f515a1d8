import type { JSX } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { Media } from '../../core/items';
import type { FileView } from '../protocol';
import { useAsk } from './client';
import { Block, Facts, line, number, Problem, Section } from './parts';

interface Props {
  readonly runId: string;
  readonly name: string;
  /** By default the newest. */
  readonly version?: number;
}

export function Artifacts({ runId, names = [] }: { runId: string; names?: readonly string[] }): JSX.Element | null {
  if (!names.length) return null;
  return (
    <Section title="Artifacts">
      {[...new Set(names)].map((name) => (
        <Artifact key={name} runId={runId} name={name} />
      ))}
    </Section>
  );
}

/** The pictures and documents of a result. */
export function MediaList({ runId, media = [] }: { runId: string; media?: readonly Media[] }): JSX.Element {
  const shown = media.map(({ name, version }) => (
    <StoredMedia key={name} runId={runId} name={name} version={version} />
  ));
  return <>{shown}</>;
}

function StoredMedia(props: Props): JSX.Element {
  const { value, error } = useAsk('artifact', props);
  return value ? <Content file={value} /> : <Problem error={error} />;
}

function Artifact({ runId, name }: Props): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  return (
    <div class="item">
      <p>
        <code>{line(name)}</code>{' '}
        <button class="link" onClick={() => setOpen(!isOpen)}>
          {isOpen ? 'Close' : 'Open'}
        </button>
      </p>
      {isOpen && <Versions runId={runId} name={name} />}
    </div>
  );
}

function Versions({ runId, name }: Props): JSX.Element {
  const [chosen, choose] = useState<{ version: number; newest: number }>();
  const { value: file, error } = useAsk('artifact', { runId, name, version: chosen?.version });
  if (!file) return <Problem error={error} />;
  const { version, newest } = chosen ?? { version: file.version, newest: file.version };
  const versions = Array.from({ length: newest + 1 }, (_, index) => newest - index);
  return (
    <>
      <div class="actions">
        <select
          aria-label="Version"
          value={version}
          onChange={(event) => choose({ version: Number(event.currentTarget.value), newest })}
        >
          {versions.map((one) => (
            <option value={one}>{one === newest ? `Version ${one}, the newest` : `Version ${one}`}</option>
          ))}
        </select>
        {!error && <Facts>{[file.mimeType, `${number(file.size)} bytes`]}</Facts>}
      </div>
      {error ? <Problem error={error} /> : <Content file={file} />}
    </>
  );
}

export function Content({ file: { name, mimeType, base64, text } }: { file: FileView }): JSX.Element {
  const url = useMemo(() => {
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    // Never its own type, under which a browser might run it.
    return URL.createObjectURL(new Blob([bytes], { type: 'application/octet-stream' }));
  }, [base64]);
  useEffect(() => () => URL.revokeObjectURL(url), [url]);
  return (
    <div class="item">
      {isImage(mimeType) ? (
        <img class="picture" alt={name} src={`data:${mimeType};base64,${base64}`} />
      ) : (
        text !== undefined && <Block text={text} />
      )}
      <a class="download" href={url} download={name}>
        Download {line(name)}
      </a>
    </div>
  );
}

function isImage(mimeType: string): boolean {
  return /^image\/(png|jpeg|gif|webp|avif|svg\+xml)$/.test(mimeType);
}
