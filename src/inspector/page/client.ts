import { useEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../core/errors';
import type { Api, RunView, Upload } from '../protocol';
import { Timeline } from './timeline';

const FRAME_MS = 40;
const RETRY_MS = 2_000;
export const OFFLINE = 'The inspector has stopped. Start toolhand dev again, and open the URL that it prints.';

export async function ask<Name extends keyof Api>(
  name: Name,
  input: Parameters<Api[Name]>[0],
): Promise<Awaited<ReturnType<Api[Name]>>> {
  const response = await fetch(`/api/${name}${location.search}`, { method: 'POST', body: JSON.stringify(input) }).catch(
    () => undefined,
  );
  if (!response?.ok) throw new Error(response ? await response.text() : OFFLINE);
  return response.json();
}

const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** One request that waits for news serves every view. */
let change: Promise<void> | undefined;
let version: number | undefined;

function nextChange(): Promise<void> {
  return (change ??= ask('changes', { version })
    .then(
      (news) => void (version = news.version),
      () => sleep(RETRY_MS),
    )
    .then(() => (change = undefined)));
}

export interface Loaded<T> {
  readonly value?: T;
  readonly error?: string;
}

/**
 * Loads a value whenever `keys` change.
 * @param again Asked after each load. It gives the least pause before the next, which then waits for news.
 */
export function useLoad<T>(
  load: () => Promise<T>,
  keys: unknown[],
  again?: (value?: T) => number | undefined,
): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T>>({});
  useEffect(() => {
    let isWanted = true;
    void (async () => {
      while (isWanted) {
        const news = again && nextChange();
        const outcome: Loaded<T> = await load().then(
          (value) => ({ value }),
          (error) => ({ error: messageOf(error) }),
        );
        if (isWanted)
          setLoaded((old) =>
            outcome.error ? { ...old, ...outcome } : outcome.value === old.value && !old.error ? old : outcome,
          );
        const pause = again?.(outcome.value);
        if (pause === undefined) return;
        await Promise.all([news, sleep(pause)]);
      }
    })();
    return () => void (isWanted = false);
  }, keys);
  return loaded;
}

export interface LiveRun extends Omit<RunView, 'events'> {
  readonly timeline: Timeline;
}

/**
 * Follows a run, fetching only its new events. Give the component that uses this the run's id as its key.
 * @param status As last listed. A run that has ended is followed again only if this changes.
 */
export function useRun(runId: string, status?: string): Loaded<LiveRun> {
  const [timeline] = useState(() => new Timeline());
  const last = useRef<{ text: string; run: LiveRun }>(undefined);
  const load = async (): Promise<LiveRun> => {
    const skip = timeline.length;
    const { events, ...rest } = await ask('run', { runId, skip });
    for (const event of events.slice(timeline.length - skip)) timeline.add(event);
    // The same object, when nothing has changed, spares a render.
    const text = JSON.stringify([rest, timeline.length]);
    if (last.current?.text !== text) last.current = { text, run: { ...rest, timeline } };
    return last.current.run;
  };
  const hasEnded = (live?: LiveRun): boolean => live?.run.status === 'done' || live?.run.status === 'failed';
  return useLoad(load, [status], (live) => (hasEnded(live) ? undefined : FRAME_MS));
}

/** Something that a button sets off. */
export function useAction(): { busy: boolean; error?: string; act(work: () => Promise<unknown>): void } {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  const act = (work: () => Promise<unknown>): void => {
    setState({ busy: true });
    work().then(
      () => setState({ busy: false }),
      (error) => setState({ busy: false, error: messageOf(error) }),
    );
  };
  return { ...state, act };
}

export function uploadsOf(files: readonly File[]): Promise<Upload[]> {
  const read = (file: File): Promise<Upload> =>
    new Promise((resolve, reject) => {
      const reader = new FileReader();
      reader.onload = () => resolve({ name: file.name, base64: (reader.result as string).split('base64,')[1] ?? '' });
      reader.onerror = () => reject(reader.error);
      reader.readAsDataURL(file);
    });
  return Promise.all(files.map(read));
}

/** The parts of the address after `#`, so that a reload or a link keeps the place. */
export function useRoute(): string[] {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener('hashchange', () => setHash(location.hash)), []);
  return hash.slice(1).split('/').map(decodeURIComponent);
}

export function linkTo(...parts: readonly (string | number)[]): string {
  return `#${parts.map(encodeURIComponent).join('/')}`;
}
